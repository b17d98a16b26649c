/* Weighted quantiles by a quickselect that finds several ranks at once. */
#include "base/quantiles.h"

#include <math.h>

/* Absorbs the rounding error in sums of fractional weights. */
constexpr double RANK_TOLERANCE = 1e-6;

typedef struct {
    double *values, *weights;
    const double *ranks; /* ascending, from 0 */
    double *rank_values;
} rank_search;

/* A branchless Lomuto partition of [first, end): moves the values below `pivot`, and with
 * `includes_equal` those equal to it, to the front. Returns their end, and sets *weight to their
 * total weight. */
static int64_t partition_values(const rank_search *search, int64_t first, int64_t end, double pivot,
                                bool includes_equal, double *weight)
{
    double *values = search->values, *weights = search->weights;
    int64_t split = first;
    for (int64_t i = first; i < end; i++) {
        const double value = values[i];
        values[i] = values[split], values[split] = value;
        if (weights) {
            const double moved_weight = weights[i];
            weights[i] = weights[split], weights[split] = moved_weight;
        }
        split += includes_equal ? value <= pivot : value < pivot;
    }
    *weight = weights ? 0 : (double)(split - first);
    for (int64_t i = first; weights && i < split; i++) *weight += weights[i];
    return split;
}

/* Finds the values at the ranks from index `first_rank` to before `end_rank`, among the values in
 * [first, end). `weight_below` is the total weight of all smaller values. */
static void find_ranks(const rank_search *search, int64_t first, int64_t end, double weight_below,
                       int first_rank, int end_rank)
{
    while (first_rank < end_rank) {
        const uint64_t pivot_offset =
            of_mix_bits((uint64_t)(first ^ end << 32)) % (uint64_t)(end - first);
        const double pivot = search->values[first + (int64_t)pivot_offset];
        double smaller_weight = 0, equal_weight = 0;
        const int64_t split = partition_values(search, first, end, pivot, false, &smaller_weight);
        int split_rank = first_rank;
        while (split_rank < end_rank && split > first &&
               search->ranks[split_rank] < weight_below + smaller_weight)
            split_rank++;
        find_ranks(search, first, split, weight_below, first_rank, split_rank);
        if (split_rank == end_rank) return;
        first = partition_values(search, split, end, pivot, true, &equal_weight);
        weight_below += smaller_weight + equal_weight;
        for (first_rank = split_rank;
             first_rank < end_rank && (search->ranks[first_rank] < weight_below || first == end);
             first_rank++)
            search->rank_values[first_rank] = pivot;
    }
}

void of_plan_quantiles(double count, double total_weight, int64_t interval_count,
                       of_quantile_plan *plan)
{
    plan->interval_count = interval_count;
    /* Weights with a mean below 1 are not frequencies, and would bias the quantiles towards the
     * minimum. */
    plan->rescales_weights = total_weight < count;
    plan->rank_count = 0;
    double *ranks = plan->ranks;
    for (int64_t k = 1; k < interval_count; k++) {
        const double fractional_rank =
                         (fmax(total_weight, count) - 1) * (double)k / (double)interval_count,
                     rank = floor(fractional_rank) + RANK_TOLERANCE;
        if (plan->rank_count == 0 || rank > ranks[plan->rank_count - 1])
            ranks[plan->rank_count++] = rank;
        if (plan->rank_count == 1 || rank == ranks[plan->rank_count - 1])
            ranks[plan->rank_count++] = floor(fractional_rank) + 1 + RANK_TOLERANCE;
        plan->lower_rank_indices[k] = plan->rank_count - 2;
        plan->fractions[k] = fractional_rank - floor(fractional_rank);
    }
}

void of_interpolate_quantiles(const of_quantile_plan *plan, double *quantiles)
{
    for (int64_t k = 1; k < plan->interval_count; k++) {
        const double *pair = plan->rank_values + plan->lower_rank_indices[k];
        quantiles[k] = pair[0] + plan->fractions[k] * (pair[1] - pair[0]);
    }
}

void of_compute_quantiles(double *values, double *weights, int64_t count, int64_t interval_count,
                          double *quantiles)
{
    double total_weight = weights ? 0 : (double)count, min_value = values[0], max_value = values[0];
    for (int64_t i = 0; i < count; i++) {
        total_weight += weights ? weights[i] : 0;
        min_value = values[i] < min_value ? values[i] : min_value;
        max_value = values[i] > max_value ? values[i] : max_value;
    }
    of_quantile_plan plan;
    of_plan_quantiles((double)count, total_weight, interval_count, &plan);
    for (int64_t i = 0; weights && plan.rescales_weights && i < count; i++)
        weights[i] = weights[i] / total_weight * (double)count;
    find_ranks(&(rank_search){values, weights, plan.ranks, plan.rank_values}, 0, count, 0, 0,
               plan.rank_count);
    of_interpolate_quantiles(&plan, quantiles);
    quantiles[0] = min_value, quantiles[interval_count] = max_value;
}
