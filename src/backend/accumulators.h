/* One thread's sums over blocks of rows, in the kernels' layout: X'r for a gradient, and the
 * weighted moments of the columns. */
#ifndef OF_BACKEND_ACCUMULATORS_H
#define OF_BACKEND_ACCUMULATORS_H

#include "backend/packed_vectors.h"
#include "base/parallel.h"

/* X'r for each of sums.count vectors r over the rows. */
typedef struct {
    of_packed_vectors sums;
    /* The number of sums for each coded column, to which consecutive rows add in rotation. Such
     * rows often have the same level, and their additions to one sum could not be pipelined. */
    int64_t replica_count;
} of_gradient_accumulator;

/* Returns zero sums for `count` vectors. Check pool->has_failed. */
of_gradient_accumulator of_create_gradient_accumulator(const of_column_layout *layout,
                                                       int64_t count, of_pool *pool);
void of_clear_gradient_accumulator(const of_gradient_accumulator *accumulator,
                                   const of_column_layout *layout);

/* The first adds X' residual for all columns but the constant, and the second for the constant.
 * The residual vectors are OF_VECTOR_STRIDE apart, and padded with zeros to OF_ROW_GROUP rows. */
void of_accumulate_columns(const of_gradient_accumulator *accumulator,
                           const of_column_layout *layout, const of_block *block, double *residual);
void of_accumulate_constant(const of_gradient_accumulator *accumulator, int64_t row_count,
                            const double *residual);

/* Part `index` of `count` parts of the columns, for one thread of a parallel merge. */
typedef struct {
    int index, count;
} of_column_slice;
constexpr of_column_slice OF_ALL_COLUMNS = {0, 1};

/* Adds the sums of the standardised columns in `slice` to `gradient`, which has column_count
 * consecutive entries for each vector. */
void of_merge_gradient_accumulator(const of_gradient_accumulator *accumulator,
                                   const of_column_layout *layout, of_column_slice slice,
                                   double *gradient);

/* The sums of the standardised columns and of their squares, under `count` vectors of weights. */
typedef struct {
    int64_t count;
    double *total;          /* the sum of each vector of weights */
    double *first, *second; /* of the dense columns: by slot, for each vector of weights */
    double *coded;          /* for each coded column, `count` sums and then `count` of squares */
    double *row_weights;    /* scratch */
} of_moment_accumulator;

/* Returns zero sums. Check pool->has_failed. */
of_moment_accumulator of_create_moment_accumulator(const of_column_layout *layout, int64_t count,
                                                   of_pool *pool);

/* Adds the block's moments about `centre`, which is by slot. `weights` is laid out as residuals
 * are. */
void of_accumulate_moments(const of_moment_accumulator *accumulator, const of_column_layout *layout,
                           const double *centre, const of_block *block, const double *weights);

/* Adds the sums of the columns in `slice` to `first`, and those of their squares to `second`. Both
 * have column_count consecutive entries for each vector of weights. */
void of_merge_moment_accumulator(const of_moment_accumulator *accumulator,
                                 const of_column_layout *layout, of_column_slice slice,
                                 double *first, double *second);

#endif
