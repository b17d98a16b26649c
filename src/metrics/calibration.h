/* The calibration intercept and slope (Cox 1958). */
#ifndef OF_METRICS_CALIBRATION_H
#define OF_METRICS_CALIBRATION_H

#include "metrics/score_sort.h"

/* Sets the calibration intercept and slope of `out`, each to NaN if it has no finite estimate. The
 * scores of `items` are the logits of the predicted probabilities, in ascending order. */
[[nodiscard]] oddsfit_status of_fit_calibration(const of_scored_outcome *items, int64_t count,
                                                const of_task *task, oddsfit_figures *out);

#endif
