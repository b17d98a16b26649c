/* One metric for each of many coefficient vectors, such as those of a regularisation path. */
#ifndef OF_METRICS_PATH_METRICS_H
#define OF_METRICS_PATH_METRICS_H

#include "base/task.h"
#include "family/link.h"

typedef struct {
    oddsfit_metric metric;
    const of_link *link;    // for binary outcomes
    double min_probability; // the log loss clips probabilities to this distance from 0 and 1
} of_path_metric_settings;

/* Sets values[k] to the metric of point k on `data`, or to NaN if it is undefined. A point has an
 * intercept and the slopes: once, or with data->labels once for each class. `data` has no offset
 * and no failures. The values do not depend on the thread count. */
[[nodiscard]] oddsfit_status of_compute_path_metric(const double *points, int64_t point_count,
                                                    const oddsfit_arrays *data,
                                                    const of_path_metric_settings *settings,
                                                    const of_task *task, double *values);

#endif
