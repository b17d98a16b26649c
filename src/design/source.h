/* A design matrix and its outcomes, which any number of threads can read in blocks of rows, in any
 * order. Its columns are the intercept (column 0, if there is one), the dense columns and the coded
 * columns. A block stores the coded columns either as coded terms or as sparse rows. */
#ifndef OF_DESIGN_SOURCE_H
#define OF_DESIGN_SOURCE_H

#include "kernels/block.h"

/* A coded term that consists only of factors, so that each row has a 1 in at most one of its
 * columns. They are the consecutive columns that start at coded_column[first_coded]. */
typedef struct {
    int64_t coded_term;   /* its index in of_block.coded */
    int64_t first_coded;  /* the index of its first column among the coded columns */
    int64_t column_count; /* 0 if there is no such term */
} of_factor_term;

/* With fewer columns than this, a dense factorisation of the Hessian takes a negligible time. */
constexpr int64_t OF_MIN_LARGE_FACTOR_COLUMNS = 256;

typedef struct of_source of_source;
struct of_source {
    const void *context;
    int64_t row_count, column_count;
    bool has_intercept, has_offset;
    /* If it is 0, the outcomes are successes and failures. Otherwise they are class indices. */
    int64_t class_count;

    int64_t dense_count, coded_count;
    const int64_t *dense_column, *coded_column; /* their indices among all columns, ascending */
    int64_t coded_term_count;
    of_factor_term largest_factor; /* the one with the most columns */
    int64_t entry_count;           /* of the sparse rows */
    bool is_row_major, is_float32; /* the layout and the type of a block's dense columns */

    int64_t memory_budget; /* the bytes that a copy of the data may take; 0 for no limit */
    int64_t max_block_rows;
    int64_t scratch_bytes;
    /* Reads at least 1 and at most `row_count` rows from `first_row`. The block may point into
     * `scratch`, which belongs to the calling thread and is zeroed before its first use. */
    void (*read_block)(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block);
};

/* A subset of a model's terms on the same rows, possibly at other values or differentiated. */
typedef struct {
    of_source source;
    const int64_t *columns; /* the model's column for each column of `source`; they may repeat */
    const struct of_terms *terms;
} of_partial_design;

/* Returns the source of the null model: the same rows with only the intercept and the offset. */
static inline of_source of_make_null_source(const of_source *source)
{
    of_source null_source = *source;
    null_source.column_count = source->has_intercept;
    null_source.dense_count = null_source.coded_count = 0;
    null_source.coded_term_count = null_source.entry_count = 0;
    null_source.largest_factor.column_count = 0;
    return null_source;
}

/* Reads a block of `parent` for `view`. If `view` is a null source, it reads only the outcomes. */
static inline void of_read_parent_block(const of_source *view, const of_source *parent,
                                        int64_t first_row, int64_t row_count, void *scratch,
                                        of_block *block)
{
    const of_source outcomes = of_make_null_source(parent),
                    *source = view->dense_count + view->coded_count > 0 ? parent : &outcomes;
    source->read_block(source, first_row, row_count, scratch, block);
}

/* Calls `visit_entry` with each stored entry of row i. The dense entries are standardised unless
 * `centre` is null. Inlining this function lets the compiler inline `visit_entry` too. */
static inline __attribute__((always_inline)) void of_visit_row_entries(
    const of_source *source, const double *centre, const double *scale, const of_block *block,
    int64_t i, void (*visit_entry)(void *context, int64_t column, double value), void *context)
{
    const of_dense_block dense = block->dense;
    const of_sparse_block x = block->sparse;
    if (source->has_intercept) visit_entry(context, 0, 1);
    /* Row-major doubles in consecutive columns have their own loop, which compilers vectorise. */
    const int64_t dense_count = source->dense_count,
                  first = dense_count ? source->dense_column[0] : 0;
    const bool is_contiguous = centre && dense_count && !dense.column && !dense.is_float32 &&
                               source->dense_column[dense_count - 1] == first + dense_count - 1;
    for (int64_t j = first; is_contiguous && j < first + dense_count; j++)
        visit_entry(
            context, j,
            (((const double *)dense.first_row)[i * dense.row_stride + j - first] - centre[j]) *
                scale[j]);
    for (int64_t j = 0; !is_contiguous && j < dense_count; j++) {
        const int64_t column = source->dense_column[j];
        const double value = of_get_dense_value(&dense, i, j);
        visit_entry(context, column, centre ? (value - centre[column]) * scale[column] : value);
    }
    for (int64_t t = 0; t < source->coded_term_count; t++) {
        const of_coded_term term = block->coded[t];
        if (term.index[i] < source->coded_count)
            visit_entry(context, source->coded_column[term.index[i]],
                        term.value ? term.value[i] : 1);
    }
    for (int64_t entry = x.start ? x.start[i] : 0; x.start && entry < x.start[i + 1]; entry++)
        if (x.index[entry] < source->coded_count)
            visit_entry(context, source->coded_column[x.index[entry]],
                        of_get_sparse_value(&x, entry));
}

/* Estimates the time to multiply a row by a vector, in units of one dense column. Reading the
 * outcome and evaluating the link cost about 8 units. */
static inline int64_t of_estimate_row_work(const of_source *source)
{
    return 8 + source->dense_count + 8 * source->coded_term_count +
           3 * source->entry_count / of_max(1, source->row_count);
}

/* Returns `max_block_rows` for a source whose scratch has `vector_count` doubles for each row.
 * Wide sources get shorter blocks, so that the scratch stays in the cache. */
static inline int64_t of_choose_block_rows(int64_t row_count, int64_t vector_count)
{
    return of_min(vector_count > 64 ? OF_BLOCK_ROWS / 4 : OF_BLOCK_ROWS,
                  of_round_up(row_count + 1, 8));
}

#endif
