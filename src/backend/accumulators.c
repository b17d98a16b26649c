/* Adds the dense, coded and sparse parts of a block to the accumulators, and merges those. */
#include "backend/accumulators.h"

#include <string.h>

constexpr int64_t REPLICA_COUNT = 4;
constexpr int64_t MAX_REPLICATED_COLUMNS = 10'000; // the replicas of more would not stay in cache

of_gradient_accumulator of_create_gradient_accumulator(const of_column_layout *layout,
                                                       int64_t count, of_pool *pool)
{
    const of_source *source = layout->source;
    const bool has_replicas =
        count == 1 && source->coded_term_count > 0 && source->coded_count < MAX_REPLICATED_COLUMNS;
    of_gradient_accumulator accumulator = {of_create_packed_vectors(layout, count, pool),
                                           has_replicas ? REPLICA_COUNT : 1};
    if (has_replicas)
        accumulator.sums.coded = OF_NEW(pool, double, (source->coded_count + 1) * REPLICA_COUNT);
    return accumulator;
}

void of_clear_gradient_accumulator(const of_gradient_accumulator *accumulator,
                                   const of_column_layout *layout)
{
    const size_t bytes = (size_t)accumulator->sums.count * sizeof(double);
    memset(accumulator->sums.constant, 0, bytes);
    memset(accumulator->sums.dense, 0, (size_t)layout->slot_count * bytes);
    memset(accumulator->sums.coded, 0,
           (size_t)((layout->source->coded_count + 1) * accumulator->replica_count) * bytes);
}

/* A column's sums are `stride` apart. `replica_count` is a power of two. */
static inline void accumulate_coded_term(of_coded_term term, int64_t row_count,
                                         const double *residual, int64_t stride,
                                         int64_t replica_count, double *sums)
{
    for (int64_t i = 0; i < row_count; i++)
        sums[term.index[i] * stride + (i & (replica_count - 1))] +=
            term.value ? residual[i] * term.value[i] : residual[i];
}

void of_accumulate_columns(const of_gradient_accumulator *accumulator,
                           const of_column_layout *layout, const of_block *block, double *residual)
{
    const of_packed_vectors *sums = &accumulator->sums;
    const of_vectors vectors = {residual, sums->count, OF_VECTOR_STRIDE};
    const int64_t row_count = block->dense.row_count;
    if (sums->count == 1)
        layout->kernels->multiply_transposed_vector(&block->dense, layout->centre, residual,
                                                    sums->dense);
    else
        layout->kernels->multiply_transposed_vectors(
            &block->dense, layout->centre, vectors,
            (of_vectors){sums->dense, sums->count, layout->slot_count});
    if (block->sparse.start)
        layout->kernels->multiply_transposed_sparse(&block->sparse, row_count, vectors,
                                                    sums->coded);
    for (int64_t t = 0; t < layout->source->coded_term_count; t++) {
        if (accumulator->replica_count == REPLICA_COUNT)
            accumulate_coded_term(block->coded[t], row_count, residual, REPLICA_COUNT,
                                  REPLICA_COUNT, sums->coded);
        for (int64_t k = 0; accumulator->replica_count == 1 && k < sums->count; k++)
            accumulate_coded_term(block->coded[t], row_count, of_get_vector(vectors, k),
                                  sums->count, 1, sums->coded + k);
    }
}

/* Sums in OF_ROW_GROUP lanes, which vectorises. `values` is padded with zeros. */
static double sum_padded_vector(int64_t row_count, const double *values)
{
    double sums[OF_ROW_GROUP] = {}, sum = 0;
    for (int64_t first = 0; first < row_count; first += OF_ROW_GROUP)
        for (int i = 0; i < OF_ROW_GROUP; i++) sums[i] += values[first + i];
    for (int i = 0; i < OF_ROW_GROUP; i++) sum += sums[i];
    return sum;
}

void of_accumulate_constant(const of_gradient_accumulator *accumulator, int64_t row_count,
                            const double *residual)
{
    for (int64_t k = 0; k < accumulator->sums.count; k++)
        accumulator->sums.constant[k] +=
            sum_padded_vector(row_count, residual + k * OF_VECTOR_STRIDE);
}

/* Returns the slice's part of the dense or coded columns. Slice 0 also merges the constant. */
static of_range get_slice_range(int64_t column_count, of_column_slice slice)
{
    return of_get_range(column_count, slice.index, slice.count);
}

void of_merge_gradient_accumulator(const of_gradient_accumulator *accumulator,
                                   const of_column_layout *layout, of_column_slice slice,
                                   double *gradient)
{
    const of_source *source = layout->source;
    const of_packed_vectors *sums = &accumulator->sums;
    const int64_t column_count = source->column_count,
                  stride = sums->count * accumulator->replica_count;
    const of_range dense = get_slice_range(source->dense_count, slice),
                   coded = get_slice_range(source->coded_count, slice);
    for (int64_t k = 0; k < sums->count; k++) {
        if (source->has_intercept && slice.index == 0)
            gradient[k * column_count] += sums->constant[k];
        for (int64_t j = dense.first; j < dense.end; j++) {
            const int64_t slot = layout->slot[j];
            gradient[k * column_count + source->dense_column[j]] +=
                sums->dense[k * layout->slot_count + slot] * layout->scale[slot];
        }
    }
    const int64_t step = accumulator->replica_count > 1 ? 0 : column_count;
    for (int64_t j = coded.first; j < coded.end; j++)
        for (int64_t k = 0; k < stride; k++)
            gradient[k * step + source->coded_column[j]] += sums->coded[j * stride + k];
}

of_moment_accumulator of_create_moment_accumulator(const of_column_layout *layout, int64_t count,
                                                   of_pool *pool)
{
    return (of_moment_accumulator){
        .count = count,
        .total = OF_NEW(pool, double, count),
        .first = OF_NEW(pool, double, (count * layout->slot_count)),
        .second = OF_NEW(pool, double, (count * layout->slot_count)),
        .coded = OF_NEW(pool, double, 2 * count * (layout->source->coded_count + 1)),
        .row_weights = OF_NEW(pool, double, count)};
}

static inline void add_entry_moments(double *restrict sums, int64_t count,
                                     const double *restrict weight, double value)
{
    for (int64_t k = 0; k < count; k++) sums[k] += weight[k] * value;
    for (int64_t k = 0; k < count; k++) sums[count + k] += weight[k] * value * value;
}

/* Adds the moments of the coded terms and sparse rows. It is inlined for the case count = 1. */
[[gnu::always_inline]] static inline void
accumulate_entry_moments(const of_moment_accumulator *accumulator, int64_t count,
                         int64_t term_count, const of_block *block, const double *weights)
{
    const of_sparse_block x = block->sparse;
    double *coded = accumulator->coded, single_weight = 0,
           *weight = count == 1 ? &single_weight : accumulator->row_weights;
    for (int64_t i = 0; i < block->dense.row_count; i++) {
        for (int64_t k = 0; k < count; k++) weight[k] = weights[k * OF_VECTOR_STRIDE + i];
        for (const of_coded_term *term = block->coded;
             term_count > 0 && term < block->coded + term_count; term++)
            add_entry_moments(coded + 2 * count * term->index[i], count, weight,
                              term->value ? term->value[i] : 1);
        if (!x.start) continue;
        for (int64_t entry = x.start[i]; entry < x.start[i + 1]; entry++)
            add_entry_moments(coded + 2 * count * x.index[entry], count, weight,
                              of_get_sparse_value(&x, entry));
    }
}

void of_accumulate_moments(const of_moment_accumulator *accumulator, const of_column_layout *layout,
                           const double *centre, const of_block *block, const double *weights)
{
    for (int64_t k = 0; k < accumulator->count; k++) {
        const double *weight = weights + k * OF_VECTOR_STRIDE;
        layout->kernels->accumulate_moments(&block->dense, centre, layout->scale, weight,
                                            accumulator->first + k * layout->slot_count,
                                            accumulator->second + k * layout->slot_count);
        accumulator->total[k] += sum_padded_vector(block->dense.row_count, weight);
    }
    if (layout->source->coded_count == 0) return;
    if (accumulator->count == 1)
        accumulate_entry_moments(accumulator, 1, layout->source->coded_term_count, block, weights);
    else
        accumulate_entry_moments(accumulator, accumulator->count, layout->source->coded_term_count,
                                 block, weights);
}

void of_merge_moment_accumulator(const of_moment_accumulator *accumulator,
                                 const of_column_layout *layout, of_column_slice slice,
                                 double *first, double *second)
{
    const of_source *source = layout->source;
    const int64_t count = accumulator->count, column_count = source->column_count;
    const of_range dense = get_slice_range(source->dense_count, slice),
                   coded = get_slice_range(source->coded_count, slice);
    for (int64_t k = 0; k < count; k++) {
        if (source->has_intercept && slice.index == 0)
            first[k * column_count] += accumulator->total[k],
                second[k * column_count] += accumulator->total[k];
        for (int64_t j = dense.first; j < dense.end; j++) {
            const int64_t from = k * layout->slot_count + layout->slot[j],
                          to = k * column_count + source->dense_column[j];
            first[to] += accumulator->first[from];
            second[to] += accumulator->second[from];
        }
    }
    for (int64_t j = coded.first; j < coded.end; j++) {
        for (int64_t k = 0, to = source->coded_column[j]; k < count; k++, to += column_count) {
            first[to] += accumulator->coded[2 * count * j + k];
            second[to] += accumulator->coded[2 * count * j + count + k];
        }
    }
}
