/* The metrics that depend only on the order of the scores. */
#ifndef OF_METRICS_RANK_METRICS_H
#define OF_METRICS_RANK_METRICS_H

#include "metrics/score_sort.h"
#include "metrics/settings.h"

constexpr int OF_DECILE_COUNT = 10;

/* Sets the AUC with its interval, the Gini coefficient, the Kolmogorov-Smirnov statistic, the
 * average precision and the ROC curve in `out`, if both classes have weight. Decile k of the sorted
 * `items` ends before decile_ends[k]. `pool` owns the curve, and records any failure. */
void of_compute_rank_metrics(const of_scored_outcome *items, int64_t count,
                             const of_metric_settings *settings, const of_task *task, of_pool *pool,
                             int64_t decile_ends[OF_DECILE_COUNT], oddsfit_metrics *out);

#endif
