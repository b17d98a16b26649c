/* Records the loss at the solver's iterations, for the report's convergence plot. */
#ifndef OF_FIT_LOSS_RECORDER_H
#define OF_FIT_LOSS_RECORDER_H

#include "base/task.h"
#include "model/model.h"

typedef struct {
    oddsfit_progress_fn *progress; // the caller's callback, which still receives every report
    void *progress_context;
    of_plots *plots;
    int64_t interval; // between the recorded iterations
} of_loss_recorder;

/* Creates model->plots, and makes `recorder`, which must outlive the fit, the task's callback. */
[[nodiscard]] oddsfit_status of_record_losses(of_loss_recorder *recorder, of_task *task,
                                              oddsfit_model *model);

#endif
