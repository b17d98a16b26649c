/* Weighted sample quantiles, as R's default (type 7) computes them from repeated values. */
#ifndef OF_BASE_QUANTILES_H
#define OF_BASE_QUANTILES_H

#include "base/base.h"

constexpr int OF_MAX_QUANTILE_INTERVALS = 100;

/* Sets quantiles[k] to the quantile of order k / interval_count, for k from 0 to `interval_count`.
 * `weights` are frequencies, and may be nullptr. It reorders `values` and `weights`, and may
 * rescale `weights`. */
void of_compute_quantiles(double *values, double *weights, int64_t count, int64_t interval_count,
                          double *quantiles);

/* The same computation in steps, for values that are on disk or in shards. Each quantile is
 * interpolated between the values at two consecutive ranks. The value at a rank is the smallest
 * value whose cumulative weight exceeds the rank, or the maximum if there is none. */
typedef struct {
    int64_t interval_count;
    bool rescales_weights; /* the caller must rescale the weights to a mean of 1 */
    int rank_count;
    double ranks[2 * OF_MAX_QUANTILE_INTERVALS];       /* ascending */
    double rank_values[2 * OF_MAX_QUANTILE_INTERVALS]; /* set by the caller */
    int lower_rank_indices[OF_MAX_QUANTILE_INTERVALS]; /* by quantile: an index into `ranks` */
    double fractions[OF_MAX_QUANTILE_INTERVALS];       /* by quantile: the upper rank's weight */
} of_quantile_plan;

/* Lists the ranks that the quantiles of `count` values with `total_weight` require. */
void of_plan_quantiles(double count, double total_weight, int64_t interval_count,
                       of_quantile_plan *plan);
/* Sets all quantiles except the minimum and the maximum from plan->rank_values. */
void of_interpolate_quantiles(const of_quantile_plan *plan, double *quantiles);

#endif
