/* Lays out the columns of a batch in one reusable allocation. */
#include "io/batch_buffer.h"

bool of_reset_batch_buffer(of_batch_buffer *buffer, const of_column_request *requests,
                           int64_t column_count, int64_t row_count)
{
    of_pool *pool = &buffer->pool;
    of_parsed_batch *parsed = &buffer->parsed;
    if (!parsed->batch.columns) {
        parsed->batch.columns = OF_NEW(pool, of_batch_column, column_count);
        parsed->labels = OF_NEW(pool, of_dictionary, column_count);
        parsed->non_numeric_cells = OF_NEW(pool, of_cell_excerpt, column_count);
    }
    /* A stride of an odd number of cache lines maps the columns to different cache sets. */
    buffer->stride = of_round_up(row_count, 8) | 8;
    if (buffer->stride * (column_count + 1) > buffer->capacity) {
        of_free_allocation(pool, buffer->memory);
        buffer->capacity = buffer->stride * (column_count + 1) / 8 * 9;
        buffer->memory = of_allocate_bulk(pool, buffer->capacity * (int64_t)sizeof(double));
    }
    parsed->batch.row_count = 0;
    if (pool->has_failed) return false;
    for (int64_t k = 0; k < column_count; k++) {
        void *values = buffer->memory + k * buffer->stride;
        parsed->batch.columns[k] = requests[k].as_labels ? (of_batch_column){.codes = values}
                                                         : (of_batch_column){.numbers = values};
        parsed->labels[k].text.pool = pool;
        of_clear_dictionary(&parsed->labels[k]);
        parsed->non_numeric_cells[k].is_set = false;
    }
    parsed->batch.line_offsets = (void *)(buffer->memory + column_count * buffer->stride);
    return true;
}
