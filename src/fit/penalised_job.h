/* What the steps of a fit with a penalty or bounds share. */
#ifndef OF_FIT_PENALISED_JOB_H
#define OF_FIT_PENALISED_JOB_H

#include "fit/input.h"
#include "fit/settings.h"
#include "solver/penalised/penalty.h"

typedef struct {
    const of_fit_input *input;
    const of_fit_settings *settings;
    of_backend *backend; // on all rows
    const of_column_constraints *constraints;
    const of_task *task;
    oddsfit_model *model;
} of_penalised_job;

/* Creates the job's penalty for `backend`, which has all the rows or the training rows of a fold.
 */
[[nodiscard]] static inline oddsfit_status of_init_job_penalty(const of_penalised_job *job,
                                                               of_backend *backend,
                                                               const of_task *task, of_pool *pool,
                                                               of_penalty *out)
{
    const of_regularisation_settings *regularisation = &job->settings->regularisation;
    const of_penalty_settings settings = {.lambda =
                                              regularisation->has_path ? 1 : regularisation->lambda,
                                          .l1_ratio = regularisation->l1_ratio,
                                          .is_standardised = job->settings->solver.is_standardised};
    return of_init_penalty(out, backend, &settings, job->constraints, task, pool);
}

/* Whether the data is small enough to solve every lambda of a path to rounding error. */
static inline bool of_is_path_small(const of_backend *backend)
{
    return backend->row_count * backend->column_count < 250'000;
}

#endif
