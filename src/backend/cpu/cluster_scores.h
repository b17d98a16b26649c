/* Sums the rows' score contributions by cluster. */
#ifndef OF_BACKEND_CPU_CLUSTER_SCORES_H
#define OF_BACKEND_CPU_CLUSTER_SCORES_H

#include "backend/cpu/sweep.h"

/* The time that a row takes, relative to a gradient pass. */
constexpr double OF_SCORE_PASS_COST = 3;

/* Writes the score rows (backend/score_rows.h) at cpu->theta of the clusters in `range`. The memory
 * that a thread needs besides `scores` is bounded, whatever the number of clusters. */
[[nodiscard]] oddsfit_status of_sum_scores_by_cluster(const of_cpu *cpu,
                                                      const of_row_groups *clusters, of_range range,
                                                      double *scores);

#endif
