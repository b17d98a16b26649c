/* Appends the batches of a stream to a table, and spills the table to disk when it exceeds its
 * memory budget. */
#include "table/table.h"

#include "base/descriptor.h"
#include "base/resources.h"

#include <errno.h>
#include <inttypes.h>
#include <omp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

constexpr int64_t MIN_SLAB_SIZE = 64 << 10;
constexpr int64_t MAX_SLAB_SIZE = 64 << 20;
/* A table up to this size does not query the available memory. */
constexpr int64_t NEGLIGIBLE_TABLE_SIZE = 4 << 20;
/* The fraction of the memory budget that a table may use. The fit needs the rest. */
constexpr double MAX_BUDGET_FRACTION = 0.6;

/* Returns memory for `count` elements, or nullptr. Slabs grow with the table, so that there are few
 * of them and little of the last one is unused. */
static void *allocate_from_slab(of_table *table, int64_t count, size_t size)
{
    const int64_t byte_count = of_round_up(count * (int64_t)size, 64);
    if (byte_count > table->slab_free_size) {
        int64_t slab_size = of_max(MIN_SLAB_SIZE, of_min(table->allocated_size / 8, MAX_SLAB_SIZE));
        if (slab_size > OF_HUGE_PAGE_SIZE) slab_size -= slab_size % OF_HUGE_PAGE_SIZE;
        slab_size = of_max(slab_size, byte_count);
        char *slab = of_allocate_bulk(&table->cell_pool, slab_size);
        if (!slab) return nullptr;
        table->slab = slab;
        table->slab_free_size = table->slab_size = slab_size;
    }
    table->slab += byte_count;
    table->slab_free_size -= byte_count;
    table->allocated_size += byte_count;
    return table->slab - byte_count;
}

oddsfit_status of_init_table(of_table *table, const of_stream *stream,
                             const of_column_request *requests, int64_t column_count,
                             const of_task *task)
{
    *table = (of_table){.task = task,
                        .name = stream->name,
                        .location_unit = stream->location_unit,
                        .has_decimal_commas = stream->has_decimal_commas,
                        .reader_settings = stream->settings,
                        .column_count = column_count,
                        .column_capacity = column_count};
    table->columns = OF_NEW(&table->pool, of_table_column, column_count);
    table->batches = OF_NEW(&table->pool, of_batch, 0);
    if (table->pool.has_failed) return of_fail_no_memory(task->error);
    for (int64_t k = 0; k < column_count; k++)
        table->columns[k] = (of_table_column){.name = stream->field_names[requests[k].field],
                                              .type = of_get_field_type(stream, requests[k].field),
                                              .has_labels = requests[k].as_labels,
                                              .labels.text.pool = &table->pool};
    return ODDSFIT_OK;
}

oddsfit_status of_reset_table(of_table *table, const of_stream *stream,
                              const of_column_request *requests, int64_t column_count,
                              const of_task *task)
{
    of_table previous = *table;
    of_free_pool(&previous.pool);
    const oddsfit_status status = of_init_table(table, stream, requests, column_count, task);
    table->reuses_slab = true;
    table->cell_pool = previous.cell_pool, table->slab = previous.slab;
    table->slab_free_size = previous.slab_free_size, table->slab_size = previous.slab_size;
    return status;
}

/* Merges a batch's labels into the table's, and returns the map from batch codes to table codes, or
 * nullptr. The map's element -1 is -1, so missing values need no branch. */
static int32_t *merge_labels(of_dictionary *table_labels, const of_dictionary *batch_labels,
                             of_pool *scratch)
{
    int32_t *code_map = OF_NEW(scratch, int32_t, batch_labels->count + 1);
    if (!code_map) return nullptr;
    code_map[0] = -1;
    of_merge_dictionary(table_labels, batch_labels, code_map + 1);
    return code_map + 1;
}

/* The serial part of appending a batch: allocates `target`, updates the columns' counts, and sets
 * the code map of each column of labels. */
static void allocate_batch(of_table *table, const of_parsed_batch *source, of_batch *target,
                           int32_t **code_maps, of_pool *scratch)
{
    const int64_t row_count = source->batch.row_count;
    *target = source->batch;
    target->line_offsets = allocate_from_slab(table, row_count, sizeof(int32_t));
    target->columns =
        OF_NEW(&table->pool, of_batch_column, (target->column_capacity = table->column_count));
    for (int64_t k = 0; k < table->column_count && target->columns; k++) {
        of_table_column *column = &table->columns[k];
        of_batch_column *batch_column = &target->columns[k];
        *batch_column = source->batch.columns[k];
        column->missing_count += batch_column->missing_count;
        if (column->has_labels) {
            batch_column->codes = allocate_from_slab(table, row_count, sizeof(int32_t));
            code_maps[k] = merge_labels(&column->labels, &source->labels[k], scratch);
            continue;
        }
        batch_column->numbers = allocate_from_slab(table, row_count, sizeof(double));
        if (column->non_numeric_cell.is_set || !source->non_numeric_cells[k].is_set) continue;
        column->non_numeric_cell = source->non_numeric_cells[k];
        column->non_numeric_cell.row =
            of_get_row_line(&source->batch, source->non_numeric_cells[k].row);
    }
    table->row_count += row_count;
}

/* The parallel part of appending a batch: copies the numbers, and translates the codes. */
static void copy_batch(const of_table *table, const of_batch *source, int32_t *const *code_maps,
                       const of_batch *target)
{
    memcpy(target->line_offsets, source->line_offsets, (size_t)source->row_count * sizeof(int32_t));
    for (int64_t k = 0; k < table->column_count; k++) {
        if (table->columns[k].has_labels)
            for (int64_t i = 0; i < source->row_count; i++)
                target->columns[k].codes[i] = code_maps[k][source->columns[k].codes[i]];
        else
            memcpy(target->columns[k].numbers, source->columns[k].numbers,
                   (size_t)source->row_count * sizeof(double));
    }
}

/* Writes the batches from `first_batch` onwards to the spill file. */
static oddsfit_status spill_batches(of_table *table, int64_t first_batch)
{
    of_pool scratch = {};
    int64_t max_row_count = 0;
    for (int64_t b = first_batch; b < table->batch_count; b++)
        max_row_count = of_max(max_row_count, table->batches[b].row_count);
    const int64_t buffer_size = of_get_max_packed_size(max_row_count, table->column_count);
    const int team_size =
        of_get_team_size(of_count_task_parts(table->task, table->batch_count - first_batch, 1));
    char *buffers = of_allocate_bulk(&scratch, team_size * buffer_size);
    if (!buffers) return of_fail_no_memory(table->task->error);
#pragma omp parallel for schedule(dynamic) num_threads(team_size)
    for (int64_t b = first_batch; b < table->batch_count; b++)
        of_spill_batch(table->spill, &table->batches[b], table->column_count,
                       buffers + omp_get_thread_num() * buffer_size);
    for (int64_t b = first_batch; b < table->batch_count; b++)
        table->max_packed_size = of_max(table->max_packed_size, table->batches[b].packed_size);
    of_free_pool(&scratch);
    return of_check_spill_file(table);
}

static oddsfit_status start_spilling(of_table *table)
{
    of_spill *spill = OF_NEW(&table->pool, of_spill, 1);
    if (!spill) return of_fail_no_memory(table->task->error);
    OF_TRY(of_open_temporary_file(&spill->descriptor, table->task->error));
    table->spill = spill;
    return spill_batches(table, 0);
}

/* Starts spilling if `batches` would exceed the memory budget. A table that has been spilled or
 * reset uses the same slab for every read, so that slab is then emptied. */
static oddsfit_status prepare_storage(of_table *table, const of_parsed_batch *batches,
                                      int64_t batch_count)
{
    int64_t byte_count = 0;
    for (int64_t b = 0; b < batch_count; b++)
        for (int64_t k = -1; k < table->column_count; k++) /* column -1 is the line offsets */
            byte_count += of_round_up(
                batches[b].batch.row_count * (k < 0 || table->columns[k].has_labels ? 4 : 8), 64);
    const int64_t required_size = table->allocated_size + byte_count;
    if (table->may_spill && !table->memory_budget)
        table->memory_budget = table->reader_settings.memory_budget;
    if (table->may_spill && !table->memory_budget && required_size > NEGLIGIBLE_TABLE_SIZE)
        table->memory_budget = of_max(1, of_get_available_memory("") + table->allocated_size);
    const bool starts_spilling =
        !table->spill && table->memory_budget &&
        (double)required_size > MAX_BUDGET_FRACTION * (double)table->memory_budget;
    if (starts_spilling) OF_TRY(start_spilling(table));
    if (!table->spill && !table->reuses_slab) return ODDSFIT_OK;
    if (starts_spilling || byte_count > table->slab_size) {
        of_free_pool(&table->cell_pool);
        table->slab_free_size = table->allocated_size = 0;
        if (!allocate_from_slab(table, byte_count + byte_count / 4, 1))
            return of_fail_no_memory(table->task->error);
    }
    table->slab -= table->slab_size - table->slab_free_size;
    table->slab_free_size = table->slab_size;
    table->allocated_size = 0;
    return ODDSFIT_OK;
}

oddsfit_status of_read_table_batches(of_table *table, of_stream *stream, bool *has_more)
{
    const of_parsed_batch *batches = nullptr;
    int64_t batch_count = 0;
    OF_TRY(stream->read_batches(stream, &batches, &batch_count));
    *has_more = batch_count > 0;
    if (batch_count == 0) return ODDSFIT_OK;
    OF_TRY(prepare_storage(table, batches, batch_count));
    of_pool scratch = {};
    const int64_t first_batch = table->batch_count, column_count = table->column_count;
    int32_t **code_maps = OF_NEW(&scratch, int32_t *, (batch_count * column_count));
    table->batches = of_grow_array(&table->pool, table->batches, &table->batch_capacity,
                                   first_batch + batch_count, sizeof(of_batch));
    for (int64_t b = 0; b < batch_count && code_maps && !table->pool.has_failed; b++)
        allocate_batch(table, &batches[b], &table->batches[table->batch_count++],
                       code_maps + b * column_count, &scratch);
    const bool has_failed =
        scratch.has_failed || table->pool.has_failed || table->cell_pool.has_failed;
    if (!has_failed) {
#pragma omp parallel for num_threads(                                                              \
        of_get_team_size(of_min(table->task->thread_count, batch_count)))
        for (int64_t b = 0; b < batch_count; b++)
            copy_batch(table, &batches[b].batch, code_maps + b * column_count,
                       &table->batches[first_batch + b]);
    }
    of_free_pool(&scratch);
    if (has_failed) return of_fail_no_memory(table->task->error);
    return table->spill ? spill_batches(table, first_batch) : ODDSFIT_OK;
}

void of_free_table(of_table *table)
{
    if (table->spill && !table->spill->path) close(table->spill->descriptor);
    table->spill = nullptr;
    of_free_pool(&table->cell_pool);
    of_free_pool(&table->pool);
}

oddsfit_status of_check_spill_file(const of_table *table)
{
    if (!table->spill || !table->spill->error_number) return ODDSFIT_OK;
    errno = table->spill->error_number;
    return of_fail_spill_file(table->spill, table->task->error);
}

/* In cross-validation each thread may hold two copies at once. */
int64_t of_get_copy_memory_budget(const of_table *table)
{
    return table->memory_budget ? of_max(1, (table->memory_budget - table->allocated_size) /
                                                (2 * table->task->thread_count + 2))
                                : 0;
}

bool of_advance_chunk(of_table_chunk *chunk)
{
    const of_table *table = chunk->table;
    if (table->batch_count == 0) return false;
    if (!chunk->batch) chunk->batch = table->batches;
    chunk->first_row += chunk->row_count;
    chunk->table_row += chunk->row_count;
    while (chunk->first_row == chunk->batch->row_count) {
        if (++chunk->batch == table->batches + table->batch_count) return false;
        chunk->first_row = 0;
    }
    chunk->row_count = of_min(OF_CHUNK_ROWS, chunk->batch->row_count - chunk->first_row);
    return true;
}

void of_set_table_error_message(const of_table *table, int64_t line, const char *format, ...)
{
    oddsfit_error detail;
    va_list arguments;
    va_start(arguments, format);
    of_c_vsnprintf(detail.message, sizeof detail.message, format, arguments);
    va_end(arguments);
    if (line < 0)
        of_set_error_message(table->task->error, "%s: %s", table->name, detail.message);
    else
        of_set_error_message(table->task->error, "%s, %s %" PRId64 ": %s", table->name,
                             table->location_unit, line, detail.message);
}

int64_t of_find_label_line(const of_table *table, int64_t column, int32_t code)
{
    int32_t scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes =
            of_get_batch_codes(chunk.batch, column, chunk.first_row, chunk.row_count, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (codes[i] == code) return of_get_row_line(chunk.batch, chunk.first_row + i);
    }
    return -1;
}
