/* A view of a subset of a source's columns. */
#include "design/view.h"

typedef struct {
    of_source parent;
    int64_t *parent_dense_index; /* for each dense column of the view */
    int32_t *coded_index;        /* in the view, for each coded index of the parent */
} column_subset_view;

/* The scratch holds the parent's scratch, the pointers to the dense columns, the coded terms, and a
 * vector of indices for each coded term. */
static void read_block(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block)
{
    const column_subset_view *view = source->context;
    const void **columns = (void *)((char *)scratch + view->parent.scratch_bytes);
    of_coded_term *coded = (of_coded_term *)(columns + source->dense_count);
    int32_t *index = (int32_t *)(coded + source->coded_term_count);
    of_read_parent_block(source, &view->parent, first_row, row_count, scratch, block);
    for (int64_t j = 0; j < source->dense_count; j++)
        columns[j] = block->dense.column[view->parent_dense_index[j]];
    for (int64_t t = 0; t < source->coded_term_count; t++, index += source->max_block_rows) {
        for (int64_t i = 0; i < block->dense.row_count; i++)
            index[i] = view->coded_index[block->coded[t].index[i]];
        coded[t] = (of_coded_term){index, block->coded[t].value};
    }
    block->dense.column_count = source->dense_count;
    block->dense.column = columns;
    block->coded = coded;
}

/* Returns the columns of the parent's largest factor that are among the view's `coded_count`. */
static of_factor_term restrict_largest_factor(const column_subset_view *view, int64_t coded_count)
{
    const of_factor_term parent_factor = view->parent.largest_factor;
    of_factor_term factor = {.coded_term = parent_factor.coded_term};
    for (int64_t j = 0; j < parent_factor.column_count; j++) {
        const int32_t index = view->coded_index[parent_factor.first_coded + j];
        if (index < coded_count && factor.column_count++ == 0) factor.first_coded = index;
    }
    return factor;
}

of_source of_view_columns(const of_source *parent, const int64_t *columns, int64_t column_count,
                          of_pool *pool)
{
    column_subset_view *view = OF_NEW(pool, column_subset_view, 1);
    int64_t *parent_dense_index = OF_NEW(pool, int64_t, column_count);
    int32_t *coded_index = OF_NEW(pool, int32_t, parent->coded_count + 1);
    int64_t *dense_column = OF_NEW(pool, int64_t, column_count);
    int64_t *coded_column = OF_NEW(pool, int64_t, column_count);
    of_source source = of_make_null_source(parent);
    if (pool->has_failed) return source;
    *view = (column_subset_view){*parent, parent_dense_index, coded_index};
    for (int64_t j = 0, k = 0; j < parent->dense_count; j++) {
        while (k < column_count && columns[k] < parent->dense_column[j]) k++;
        if (k == column_count || columns[k] != parent->dense_column[j]) continue;
        parent_dense_index[source.dense_count] = j;
        dense_column[source.dense_count++] = k;
    }
    source.coded_count = column_count - parent->has_intercept - source.dense_count;
    for (int64_t j = 0, k = 0, next_index = 0; j < parent->coded_count; j++) {
        while (k < column_count && columns[k] < parent->coded_column[j]) k++;
        const bool is_selected = k < column_count && columns[k] == parent->coded_column[j];
        coded_index[j] = (int32_t)(is_selected ? next_index : source.coded_count);
        if (is_selected) coded_column[next_index++] = k;
    }
    coded_index[parent->coded_count] = (int32_t)source.coded_count; /* a row without an entry */
    source.context = view;
    source.read_block = read_block;
    source.column_count = column_count;
    source.dense_column = dense_column;
    source.coded_column = coded_column;
    source.coded_term_count = source.coded_count ? parent->coded_term_count : 0;
    source.largest_factor = restrict_largest_factor(view, source.coded_count);
    source.scratch_bytes += of_round_up(
        8 * source.dense_count + (16 + 4 * source.max_block_rows) * source.coded_term_count, 64);
    return source;
}
