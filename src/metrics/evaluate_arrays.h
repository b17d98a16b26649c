/* Evaluation on arrays in memory. */
#ifndef OF_METRICS_EVALUATE_ARRAYS_H
#define OF_METRICS_EVALUATE_ARRAYS_H

#include "base/task.h"
#include "metrics/settings.h"

/* Computes the metrics of `model` on `data`. If `model` is null, data->x holds probabilities: one
 * column for the event, or one for each class. `pool` owns the arrays of `out`. */
[[nodiscard]] oddsfit_status of_evaluate_arrays(const oddsfit_model *model,
                                                const oddsfit_arrays *data,
                                                const of_metric_settings *settings,
                                                const of_task *task, of_pool *pool,
                                                oddsfit_metrics *out);

#endif
