/* A view that expands a source's coded columns into dense ones, block by block. */
#include "design/view.h"

#include <string.h>

/* One row of a column-major block whose first column is the source's `first_column`. */
typedef struct {
    double *values;
    int64_t stride, first_column;
} dense_row;

static void add_entry(void *context, int64_t column, double value)
{
    const dense_row *row = context;
    if (column >= row->first_column)
        row->values[(column - row->first_column) * row->stride] += value;
}

/* The scratch holds the parent's scratch, the pointers to the columns, and then their values. */
static void read_block(const of_source *source, int64_t first_row, int64_t max_row_count,
                       void *scratch, of_block *block)
{
    const of_source *parent = source->context;
    of_read_parent_block(source, parent, first_row, of_min(max_row_count, source->max_block_rows),
                         scratch, block);
    if (source->dense_count == 0) return;
    const int64_t row_count = block->outcome.row_count, column_count = source->dense_count;
    const void **columns = (void *)((char *)scratch + parent->scratch_bytes);
    double *values = (double *)(columns + column_count);
    memset(values, 0, (size_t)(row_count * column_count) * sizeof *values);
    for (int64_t j = 0; j < column_count; j++) columns[j] = values + j * row_count;
    for (int64_t i = 0; i < row_count; i++)
        of_visit_row_entries(parent, nullptr, nullptr, block, i, add_entry,
                             &(dense_row){values + i, row_count, source->has_intercept});
    *block = (of_block){
        .outcome = block->outcome,
        .dense = {.row_count = row_count, .column_count = column_count, .column = columns}};
}

of_source of_view_as_dense(const of_source *parent, of_pool *pool)
{
    of_source source = of_make_null_source(parent);
    int64_t *dense_column = OF_NEW(pool, int64_t, parent->column_count);
    source.column_count = parent->column_count;
    source.dense_count = parent->column_count - parent->has_intercept;
    for (int64_t j = 0; dense_column && j < source.dense_count; j++)
        dense_column[j] = j + parent->has_intercept;
    source.context = parent;
    source.read_block = read_block;
    source.dense_column = dense_column;
    source.is_row_major = source.is_float32 = false;
    source.max_block_rows =
        of_min(parent->max_block_rows, of_choose_block_rows(parent->row_count, source.dense_count));
    source.scratch_bytes += of_round_up(8 * source.dense_count * (1 + source.max_block_rows), 64);
    return source;
}
