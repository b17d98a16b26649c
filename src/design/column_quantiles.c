/* On one machine, the values are copied and selected in memory. Shards use radix selection: each
 * round merges a histogram that determines one more byte of the sort key at each rank, so eight
 * rounds give the values exactly. */
#include "design/column_quantiles.h"

#include "base/quantiles.h"
#include "table/reduction.h"

#include <math.h>
#include <string.h>

constexpr int64_t BIN_COUNT = 256;
constexpr int MAX_RANK_COUNT = 2 * OF_MAX_QUANTILE_INTERVALS + 2;

typedef struct {
    const of_expr *expr, *weights;
    const of_table *table;
    double weight_scale;
    int rank_count;
    double ranks[MAX_RANK_COUNT];      /* minus the weight of the keys below the prefix */
    uint64_t prefixes[MAX_RANK_COUNT]; /* the known leading bytes of the key at each rank */
    double *histograms;                /* for each rank */
} radix_search;

/* For each rank, sums the weights of the keys that have its prefix, by their byte at `shift`. */
static void fill_histograms(const radix_search *search, int shift)
{
    const uint64_t prefix_mask = shift == 56 ? 0 : ~(uint64_t)0 << (shift + 8);
    double scratch[2][OF_CHUNK_ROWS];
    memset(search->histograms, 0, (size_t)(search->rank_count * BIN_COUNT) * sizeof(double));
    for (of_table_chunk chunk = {.table = search->table}; of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(search->expr, &chunk, scratch[0]);
        const double *weights =
            search->weights ? of_evaluate_chunk(search->weights, &chunk, scratch[1]) : nullptr;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            const uint64_t key = of_encode_sort_key(values[i]);
            const uint8_t bin = (uint8_t)(key >> shift);
            for (int64_t k = 0; k < search->rank_count; k++)
                if ((key & prefix_mask) == search->prefixes[k])
                    search->histograms[k * BIN_COUNT + bin] += weights ? weights[i] : 1;
        }
    }
}

/* Appends the bin that contains rank k, or else the last non-empty bin, to its prefix. */
static void extend_prefix(radix_search *search, int64_t k, int shift)
{
    const double *histogram = search->histograms + k * BIN_COUNT;
    int64_t last_bin = BIN_COUNT - 1, bin = 0;
    while (last_bin > 0 && histogram[last_bin] == 0) last_bin--;
    for (; bin < last_bin &&
           !(histogram[bin] > 0 && search->weight_scale * histogram[bin] > search->ranks[k]);
         bin++)
        search->ranks[k] -= search->weight_scale * histogram[bin];
    search->prefixes[k] |= (uint64_t)bin << shift;
}

static oddsfit_status sum_weights(const of_expr *weights, const of_table *table, double *total)
{
    double scratch[OF_CHUNK_ROWS];
    *total = 0;
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(weights, &chunk, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++) *total += values[i];
    }
    return of_all_reduce_sums(table, total, 1);
}

/* Finds the quantiles by a radix search on histograms, so no values leave the shards. */
static oddsfit_status select_in_shards(const of_expr *expr, const of_expr *weights,
                                       const of_table *table, int64_t interval_count, of_pool *pool,
                                       double *quantiles)
{
    const double row_count = (double)of_get_global_row_count(table);
    double total_weight = row_count;
    if (weights) OF_TRY(sum_weights(weights, table, &total_weight));
    of_quantile_plan plan;
    of_plan_quantiles(row_count, total_weight, interval_count, &plan);
    radix_search search = {.expr = expr,
                           .weights = weights,
                           .table = table,
                           .weight_scale = plan.rescales_weights ? row_count / total_weight : 1,
                           .rank_count = plan.rank_count + 2};
    memcpy(search.ranks, plan.ranks, (size_t)plan.rank_count * sizeof(double));
    /* Two extra ranks select the minimum and the maximum. */
    search.ranks[plan.rank_count] = -1;
    search.ranks[plan.rank_count + 1] = INFINITY;
    const int64_t bin_count = search.rank_count * BIN_COUNT;
    if (!(search.histograms = OF_NEW(pool, double, bin_count)))
        return of_fail_no_memory(table->task->error);
    for (int shift = 56; shift >= 0; shift -= 8) {
        fill_histograms(&search, shift);
        OF_TRY(of_all_reduce_sums(table, search.histograms, bin_count));
        for (int k = 0; k < search.rank_count; k++) extend_prefix(&search, k, shift);
    }
    for (int k = 0; k < plan.rank_count; k++)
        plan.rank_values[k] = of_decode_sort_key(search.prefixes[k]);
    of_interpolate_quantiles(&plan, quantiles);
    quantiles[0] = of_decode_sort_key(search.prefixes[plan.rank_count]);
    quantiles[interval_count] = of_decode_sort_key(search.prefixes[plan.rank_count + 1]);
    return ODDSFIT_OK;
}

/* Returns the values of `expr` in all rows, or null if the allocation fails. */
static double *copy_values(const of_expr *expr, const of_table *table, of_pool *pool)
{
    double scratch[OF_CHUNK_ROWS];
    double *values = of_allocate_bulk(pool, table->row_count * (int64_t)sizeof *values);
    for (of_table_chunk chunk = {.table = table}; values && of_advance_chunk(&chunk);)
        memcpy(values + chunk.table_row, of_evaluate_chunk(expr, &chunk, scratch),
               (size_t)chunk.row_count * sizeof *values);
    return values;
}

static oddsfit_status select_in_memory(const of_expr *expr, const of_expr *weights,
                                       const of_table *table, int64_t interval_count, of_pool *pool,
                                       double *quantiles)
{
    double *values = copy_values(expr, table, pool);
    double *weight_values = weights ? copy_values(weights, table, pool) : nullptr;
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    of_compute_quantiles(values, weight_values, table->row_count, interval_count, quantiles);
    return ODDSFIT_OK;
}

oddsfit_status of_compute_column_quantiles(const of_expr *expr, const of_expr *weights,
                                           const of_table *table, int64_t interval_count,
                                           double *quantiles)
{
    of_pool pool = {};
    const oddsfit_status status = (table->reduction ? select_in_shards : select_in_memory)(
        expr, weights, table, interval_count, &pool, quantiles);
    of_free_pool(&pool);
    return status;
}
