/* A block of rows of the design matrix: the unit that sources produce and kernels consume. */
#ifndef OF_KERNELS_BLOCK_H
#define OF_KERNELS_BLOCK_H

#include "base/base.h"

enum {
    OF_BLOCK_ROWS = 1024,
    OF_MAX_CLASS_COUNT = 1000,
    OF_MIN_ROW_MAJOR_WIDTH = 8 /* narrower data must be column-major */
};

/* A borrowed dense matrix, either row-major (`first_row`) or column-major (`column`). */
typedef struct {
    int64_t row_count, column_count;
    bool is_float32; /* otherwise float64 */
    const void *const *column;
    const void *first_row;
    int64_t row_stride;
    int64_t prefetch_offset; /* in rows, to the block to prefetch; 0 if unknown */
} of_dense_block;

static inline int64_t of_get_element_size(bool is_float32) { return is_float32 ? 4 : 8; }

static inline double of_get_dense_value(const of_dense_block *x, int64_t row, int64_t column)
{
    const void *base = x->column ? x->column[column] : x->first_row;
    const int64_t index = x->column ? row : row * x->row_stride + column;
    return x->is_float32 ? ((const float *)base)[index] : ((const double *)base)[index];
}

/* A term with at most one nonzero entry in each row, such as a factor or its interaction. */
typedef struct {
    const int32_t *index; /* a coded column of the source, or coded_count for no entry */
    const double *value;  /* null means 1 */
} of_coded_term;

/* Compressed sparse rows: row i has the entries from start[i] up to start[i + 1], in distinct
 * columns. */
typedef struct {
    const int64_t *start; /* null if the block has no sparse rows */
    const int32_t *index; /* a coded column of the source, or coded_count for no entry */
    const void *value;
    bool is_float32;
} of_sparse_block;

static inline double of_get_sparse_value(const of_sparse_block *x, int64_t entry)
{
    return x->is_float32 ? ((const float *)x->value)[entry] : ((const double *)x->value)[entry];
}

/* The outcomes of a block. A binomial row represents weight * successes events and weight *
 * failures non-events. A multinomial row represents `weight` observations of its class. */
typedef struct {
    int64_t row_count;
    const double *successes;
    const double *failures; /* null means 1 - successes */
    const double *weights;  /* null means 1 */
    const double *offset;   /* null means 0 */
    const int32_t *classes; /* multinomial only; replaces successes and failures */
} of_outcome;

/* Returns the outcomes of `count` rows from row `first`. */
static inline of_outcome of_slice_outcome(const of_outcome *outcome, int64_t first, int64_t count)
{
    return (of_outcome){count,
                        outcome->successes ? outcome->successes + first : nullptr,
                        outcome->failures ? outcome->failures + first : nullptr,
                        outcome->weights ? outcome->weights + first : nullptr,
                        outcome->offset ? outcome->offset + first : nullptr,
                        outcome->classes ? outcome->classes + first : nullptr};
}

static inline double of_get_weight(const of_outcome *outcome, int64_t row)
{
    return outcome->weights ? outcome->weights[row] : 1;
}

static inline double of_get_failures(const of_outcome *outcome, int64_t row)
{
    return outcome->failures ? outcome->failures[row] : 1 - outcome->successes[row];
}

/* Returns the number of observations that `row` represents. */
static inline double of_get_weighted_trials(const of_outcome *outcome, int64_t row)
{
    if (outcome->classes) return of_get_weight(outcome, row);
    return of_get_weight(outcome, row) * (outcome->successes[row] + of_get_failures(outcome, row));
}

typedef struct {
    of_outcome outcome;
    of_dense_block dense;
    const of_coded_term *coded;
    of_sparse_block sparse;
} of_block;

#endif
