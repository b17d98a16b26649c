/* The squared norm of each packed row times a matrix. These are the leverages if the matrix is a
 * square root of the inverse Hessian. */
#ifndef OF_KERNELS_NORMS_H
#define OF_KERNELS_NORMS_H

#include "kernels/panels.h"

typedef struct {
    const of_panels *panels;
    const of_sparse_entries *entries;
    int64_t entry_count;
    of_row_transform transform;
} norm_job;

/* For TILE_ROWS rows from `first`, adds the squares of `vector_count` vectors of the product,
 * starting at `column`. */
INLINE void accumulate_norm_tile(int vector_count, const norm_job *job, int64_t first,
                                 int64_t column, vec *squares)
{
    vec sum[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int v = 0; v < vector_count; v++) sum[i][v] = vec_splat(0);
    }
    for (int64_t slot = 0; slot < job->panels->slot_count; slot++) {
        const double *values = (const void *)get_slot_address(false, job->panels, slot);
        const double *matrix = job->transform.dense + slot * job->transform.width + column;
        UNROLL
        for (int64_t i = 0; i < TILE_ROWS; i++) {
            UNROLL
            for (int64_t v = 0; v < vector_count; v++)
                sum[i][v] += vec_load(matrix + v * LANES) * values[(first + i) * LANES];
        }
    }
    for (int64_t t = 0; t < job->entry_count; t++) {
        const of_sparse_entries entries = job->entries[t];
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            const int64_t row = of_min(first + i, job->panels->row_count - 1);
            const double *matrix =
                column + (entries.index
                              ? job->transform.sparse + entries.index[row] * job->transform.width
                              : job->transform.constant);
            UNROLL
            for (int64_t v = 0; v < vector_count; v++)
                sum[i][v] += vec_load(matrix + v * LANES) * entries.multiplier[row];
        }
    }
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int v = 0; v < vector_count; v++) squares[i] += sum[i][v] * sum[i][v];
    }
}

static void compute_squared_norms(const of_panels *panels, const of_sparse_entries *entries,
                                  int64_t entry_count, const of_row_transform *transform,
                                  double *norm)
{
    const norm_job job = {panels, entries, entry_count, *transform};
    const int64_t tile_width = (int64_t)TILE_VECTORS * LANES, width = transform->width;
    for (int64_t first = 0; first < panels->row_count; first += TILE_ROWS) {
        vec squares[TILE_ROWS];
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) squares[i] = vec_splat(0);
        int64_t column = 0;
        for (; column + tile_width <= width; column += tile_width)
            accumulate_norm_tile(TILE_VECTORS, &job, first, column, squares);
        for (; column < width; column += LANES)
            accumulate_norm_tile(1, &job, first, column, squares);
        UNROLL
        for (int i = 0; i < TILE_ROWS; i += LANES)
            vec_store(norm + first + i, sum_each_vector(squares + i));
    }
}

#endif
