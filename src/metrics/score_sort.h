/* Predicted scores paired with binary outcomes, and their parallel sort. */
#ifndef OF_METRICS_SCORE_SORT_H
#define OF_METRICS_SCORE_SORT_H

#include "base/task.h"

typedef struct {
    double score;  // increases with the event's probability; never NaN
    double weight; // positive for events, and negative for non-events
} of_scored_outcome;

/* Sorts `items` by ascending score. */
[[nodiscard]] oddsfit_status of_sort_by_score(of_scored_outcome *items, int64_t count,
                                              const of_task *task);

#endif
