/* Products of a dense block, and of its transpose, with one vector.
 *
 * A gradient pass computes both while the block is in cache. Each prefetches half of a later block,
 * so that memory is busy throughout. Columns are centred before they are multiplied, because
 * correcting the sums afterwards cancels when the means are large. */
#ifndef OF_KERNELS_VECTOR_PRODUCTS_H
#define OF_KERNELS_VECTOR_PRODUCTS_H

#include "kernels/vector.h"

constexpr int COLUMN_GROUP = 4;

/* Prefetches half as many bytes as one vector from each row of a group, and returns the offset
 * that follows them. */
INLINE int64_t prefetch_rows(bool is_float32, const of_dense_block *x, int64_t offset)
{
    const int64_t bytes = get_type_size(is_float32) * OF_ROW_GROUP * LANES / 2;
    UNROLL
    for (int64_t line = 0; line < bytes; line += CACHE_LINE_BYTES)
        prefetch_l1(x->first_row, offset + line);
    return offset + bytes;
}

/* Adds to eta for OF_ROW_GROUP rows at a time, with one accumulator for each row. */
INLINE void multiply_row_major(bool is_float32, const of_dense_block *x, const double *centre,
                               const double *beta, double *eta)
{
    const int64_t row_bytes = x->row_stride * get_type_size(is_float32),
                  last_load_column = x->column_count - LANES;
    for (int64_t first = 0; first < x->row_count; first += OF_ROW_GROUP) {
        const void *row[OF_ROW_GROUP];
        vec sum[OF_ROW_GROUP];
        UNROLL
        for (int i = 0; i < OF_ROW_GROUP; i++)
            row[i] = get_row(is_float32, x, first + i), sum[i] = vec_splat(0);
        int64_t prefetch_position = (x->prefetch_offset + first / 2) * row_bytes;
        for (int64_t slot = 0; slot < x->column_count; slot += LANES) {
            const vec c = vec_load(centre + slot), b = vec_load(beta + slot);
            const int64_t column = of_min(slot, last_load_column);
            prefetch_position = prefetch_rows(is_float32, x, prefetch_position);
            UNROLL
            for (int i = 0; i < OF_ROW_GROUP; i++)
                sum[i] += (load_typed(is_float32, row[i], column) - c) * b;
        }
        UNROLL
        for (int i = 0; i < OF_ROW_GROUP; i += LANES)
            vec_store(eta + first + i, vec_load(eta + first + i) + sum_each_vector(sum + i));
    }
}

/* Adds OF_ROW_GROUP rows at a time to `sums`, each times its residual. */
INLINE void multiply_transposed_row_major(bool is_float32, const of_dense_block *x,
                                          const double *centre, const double *residual,
                                          double *sums)
{
    const int64_t row_bytes = x->row_stride * get_type_size(is_float32),
                  last_load_column = x->column_count - LANES;
    for (int64_t first = 0; first < x->row_count; first += OF_ROW_GROUP) {
        const void *row[OF_ROW_GROUP];
        vec r[OF_ROW_GROUP];
        UNROLL
        for (int i = 0; i < OF_ROW_GROUP; i++)
            row[i] = get_row(is_float32, x, first + i), r[i] = vec_splat(residual[first + i]);
        int64_t prefetch_position = (x->prefetch_offset + (x->row_count + first) / 2) * row_bytes;
        for (int64_t slot = 0; slot < x->column_count; slot += LANES) {
            const vec c = vec_load(centre + slot);
            const int64_t column = of_min(slot, last_load_column);
            vec sum[2] = {vec_splat(0), vec_splat(0)};
            prefetch_position = prefetch_rows(is_float32, x, prefetch_position);
            UNROLL
            for (int i = 0; i < OF_ROW_GROUP; i++)
                sum[i % 2] += (load_typed(is_float32, row[i], column) - c) * r[i];
            vec_store(sums + slot, vec_load(sums + slot) + (sum[0] + sum[1]));
        }
    }
}

/* Adds `count` columns from `first`, each times its coefficient, to eta. */
INLINE void multiply_column_group(bool is_float32, int count, const of_dense_block *x,
                                  int64_t first, const double *centre, const double *beta,
                                  double *eta)
{
    const int64_t row_count = x->row_count, prefetch_offset = x->prefetch_offset;
    const void *column[COLUMN_GROUP];
    vec c[COLUMN_GROUP], b[COLUMN_GROUP];
    UNROLL
    for (int j = 0; j < count; j++)
        column[j] = x->column[first + j], c[j] = vec_splat(centre[first + j]),
        b[j] = vec_splat(beta[first + j]);
    int64_t row = 0;
    for (; row + LANES <= row_count; row += LANES) {
        vec sum = vec_load(eta + row);
        UNROLL
        for (int j = 0; j < count; j++) {
            if (j < (count + 1) / 2)
                prefetch_l1(column[j], (prefetch_offset + row) * get_type_size(is_float32));
            sum += (load_typed(is_float32, column[j], row) - c[j]) * b[j];
        }
        vec_store(eta + row, sum);
    }
    if (row == row_count) return;
    for (int j = 0; j < count; j++)
        vec_store(eta + row,
                  vec_load(eta + row) +
                      (load_partial(is_float32, column[j], row, row_count - row) - c[j]) * b[j]);
}

/* Adds the dot products of `count` columns from `first` with the residuals to `sums`. */
INLINE void multiply_transposed_column_group(bool is_float32, int count, const of_dense_block *x,
                                             int64_t first, const double *centre,
                                             const double *residual, double *sums)
{
    const int64_t row_count = x->row_count, prefetch_offset = x->prefetch_offset;
    const void *column[COLUMN_GROUP];
    vec c[COLUMN_GROUP], sum[COLUMN_GROUP];
    UNROLL
    for (int j = 0; j < count; j++)
        column[j] = x->column[first + j], c[j] = vec_splat(centre[first + j]),
        sum[j] = vec_splat(0);
    int64_t row = 0;
    for (; row + LANES <= row_count; row += LANES) {
        const vec r = vec_load(residual + row);
        UNROLL
        for (int j = 0; j < count; j++) {
            if (j >= (count + 1) / 2)
                prefetch_l1(column[j], (prefetch_offset + row) * get_type_size(is_float32));
            sum[j] += (load_typed(is_float32, column[j], row) - c[j]) * r;
        }
    }
    UNROLL
    for (int j = 0; j < count; j++) {
        if (row < row_count)
            sum[j] += (load_partial(is_float32, column[j], row, row_count - row) - c[j]) *
                      vec_load(residual + row);
        sums[first + j] += sum_lanes(sum[j]);
    }
}

INLINE void multiply_typed(bool is_float32, const of_dense_block *x, const double *centre,
                           const double *beta, double *eta)
{
    if (!x->column) {
        multiply_row_major(is_float32, x, centre, beta, eta);
        return;
    }
    int64_t j = 0;
    for (; j + COLUMN_GROUP <= x->column_count; j += COLUMN_GROUP)
        multiply_column_group(is_float32, COLUMN_GROUP, x, j, centre, beta, eta);
    for (; j < x->column_count; j++) multiply_column_group(is_float32, 1, x, j, centre, beta, eta);
}

INLINE void multiply_transposed_typed(bool is_float32, const of_dense_block *x,
                                      const double *centre, const double *residual, double *sums)
{
    if (!x->column) {
        multiply_transposed_row_major(is_float32, x, centre, residual, sums);
        return;
    }
    int64_t j = 0;
    for (; j + COLUMN_GROUP <= x->column_count; j += COLUMN_GROUP)
        multiply_transposed_column_group(is_float32, COLUMN_GROUP, x, j, centre, residual, sums);
    for (; j < x->column_count; j++)
        multiply_transposed_column_group(is_float32, 1, x, j, centre, residual, sums);
}

static void multiply_vector(const of_dense_block *block, const double *centre, const double *beta,
                            double constant, double *eta)
{
    const of_dense_block x = *block; /* a local copy, which stores cannot alias */
    for (int64_t i = 0; i < x.row_count; i += LANES) vec_store(eta + i, vec_splat(constant));
    if (x.column_count > 0 && x.is_float32)
        multiply_typed(true, &x, centre, beta, eta);
    else if (x.column_count > 0)
        multiply_typed(false, &x, centre, beta, eta);
    for (int64_t i = x.row_count; i < of_round_up(x.row_count, OF_ROW_GROUP); i++) eta[i] = 0;
}

static void multiply_transposed_vector(const of_dense_block *block, const double *centre,
                                       const double *residual, double *sums)
{
    const of_dense_block x = *block;
    if (x.column_count == 0) return;
    if (x.is_float32)
        multiply_transposed_typed(true, &x, centre, residual, sums);
    else
        multiply_transposed_typed(false, &x, centre, residual, sums);
}

#endif
