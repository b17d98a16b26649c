/* The parts of a pass that work on packed panels: the matrix X'WX, and the leverages.
 *
 * A block's dense columns, followed by the substitute columns, are multiplied by the square roots
 * of the row weights and packed into panels, whose Gram matrix a kernel adds up in register tiles.
 * The sums for coded columns are weighted counts. A weighting is one set of row weights W: a
 * binomial model has one, and a multinomial model one for each axis or pair of classes.
 *
 * No row has two levels of one factor, so the source's largest factor needs only a diagonal among
 * its own columns. A thread's memory is therefore linear in that factor's level count. */
#ifndef OF_BACKEND_CPU_HESSIAN_H
#define OF_BACKEND_CPU_HESSIAN_H

#include "backend/cpu/sweep.h"

typedef struct {
    of_hessian_request hessian; /* without forms_matrix, only its basis may be set */
    bool forms_matrix;
    bool is_bordered;           /* whether the result will be */
    const double *inverse_root; /* for leverages, as in of_firth_request; or nullptr */
    of_row_sample sample;
} of_panel_request;

/* Where a column's sums are in an of_hessian_sums. */
typedef struct {
    enum { OF_CONSTANT_COLUMN, OF_SPARSE_COLUMN, OF_DENSE_COLUMN } kind;
    int64_t index; /* among the sparse columns, or the slot of a dense one */
} of_column_position;

/* X'WX for one weighting and one range of rows, by the kinds of the two columns. The sparse columns
 * are the coded ones, and then one that receives the rows without an entry in a coded term. */
typedef struct {
    double *dense_dense;  /* slot_count x dense_stride; the lower triangle is defined */
    double *sparse_dense; /* sparse_count x slot_count */
    /* sparse_count x sparse_stride, without the columns of the largest factor. A product is in the
     * row of that factor's column, if it has one, and otherwise in the lower triangle. The factor's
     * diagonal equals its entries of constant_sparse. */
    double *sparse_sparse;
    double *constant_dense, *constant_sparse, constant_constant;
    double *dense_max_magnitudes, *sparse_max_magnitudes;
    int64_t row_count;
} of_hessian_sums;

/* One thread's buffers. */
typedef struct {
    alignas(64) of_panels panels;
    double *multipliers; /* of each coded term's entries, for a block's rows */
    double *substitute_values;
    const void **substitute_columns; /* the addresses of those */
    of_sparse_entries *entries;      /* for each coded term, and then for the constant */
    of_hessian_sums *sums;           /* for each weighting: the copy that the thread adds to */
} of_hessian_workspace;

typedef struct {
    const of_cpu *cpu;
    of_panel_request request;
    int64_t slot_count; /* of the dense and substitute columns */
    int64_t dense_stride, sparse_count, sparse_stride;
    of_range factor;     /* the sparse columns of the largest factor; it may be empty */
    int64_t factor_term; /* its index among the coded terms, or -1 */
    int64_t weighting_count;
    /* The pass has copy_count * threads_per_copy threads. Thread k adds to copy k % copy_count of
     * the sums, for the weightings w with w % threads_per_copy == k / copy_count. Threads share a
     * copy only if there is no memory for one each. */
    int copy_count, threads_per_copy;
    of_hessian_workspace *workspaces;

    of_packed_vectors *substitutes;               /* basis.count for each weighting in turn */
    double *substitute_centre, *substitute_scale; /* zeros and ones */
    of_column_position *original_positions;       /* for each column */
    of_column_position *positions;                /* for each coefficient, in the changed basis */
    int64_t root_row_length;                      /* the rows of inverse_root, by position: */
    double *root_dense_rows, *root_sparse_rows;   /* the constant's follows the sparse ones */
} of_hessian_accumulator;

/* Returns the column of sparse_sparse for a sparse column that is not in the largest factor. */
static inline int64_t of_get_compact_index(of_range factor, int64_t sparse_index)
{
    return sparse_index < factor.end ? sparse_index : sparse_index - (factor.end - factor.first);
}

/* hessian_layout.c: chooses the threads, and allocates and clears their sums. */
[[nodiscard]] oddsfit_status of_prepare_hessian(of_cpu *cpu, const of_panel_request *request,
                                                of_pool *pool, of_hessian_accumulator *accumulator);

/* The next two take a panel block on which the family has been evaluated. */

/* Adds the block to the thread's sums. It may overwrite the workspace's curvature and half_skew. */
void of_accumulate_hessian(const of_hessian_accumulator *accumulator, const of_block_visit *visit);

/* Returns the leverages of a binomial block's rows, in the workspace's scratch vector. */
const double *of_compute_leverages(const of_hessian_accumulator *accumulator,
                                   const of_block_visit *visit);

/* hessian_merge.c: adds the copies of the sums in order, and assembles the Hessian from them. */
void of_merge_hessian(const of_hessian_accumulator *accumulator, of_hessian_result *result);

#endif
