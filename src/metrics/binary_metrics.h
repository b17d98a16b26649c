/* All metrics of one list of scores with binary outcomes. */
#ifndef OF_METRICS_BINARY_METRICS_H
#define OF_METRICS_BINARY_METRICS_H

#include "family/link.h"
#include "metrics/score_sort.h"
#include "metrics/settings.h"

typedef struct {
    of_scored_outcome *items;
    int64_t count, capacity;
    const of_link *link; // the scores are its linear predictors; if null, they are probabilities
} of_score_list;

/* Fills in `out`, whose arrays `pool` owns. It sorts the items of `list`, and replaces each score
 * by the logit of its probability. */
[[nodiscard]] oddsfit_status of_compute_binary_metrics(of_score_list list,
                                                       const of_metric_settings *settings,
                                                       const of_task *task, of_pool *pool,
                                                       oddsfit_metrics *out);

#endif
