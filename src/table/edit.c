/* In-place changes to a table: adding and converting columns, and removing rows. */
#include "table/table.h"

#include <math.h>
#include <omp.h>
#include <string.h>

constexpr int MIN_CELLS_PER_THREAD = 25000;

oddsfit_status of_add_label_column(of_table *table, const char *name)
{
    of_pool *pool = &table->pool;
    const int64_t column = table->column_count;
    /* A shard already has the column if an earlier call added it. */
    if (column < table->saved_column_count) {
        table->columns[table->column_count++].name = name;
        return ODDSFIT_OK;
    }
    table->columns = of_grow_array(pool, table->columns, &table->column_capacity, column + 1,
                                   sizeof(of_table_column));
    for (of_batch *batch = table->batches;
         batch < table->batches + table->batch_count && !pool->has_failed; batch++) {
        batch->columns = of_grow_array(pool, batch->columns, &batch->column_capacity, column + 1,
                                       sizeof(of_batch_column));
        if (pool->has_failed) break;
        batch->columns[column] =
            batch->spill ? (of_batch_column){.packed = of_allocate_packed_codes(batch)}
                         : (of_batch_column){.codes = OF_NEW(pool, int32_t, batch->row_count)};
    }
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    table->columns[table->column_count++] =
        (of_table_column){.name = name, .has_labels = true, .labels.text.pool = pool};
    return ODDSFIT_OK;
}

void of_set_chunk_codes(const of_table_chunk *chunk, int64_t column, const int32_t *codes)
{
    const of_batch_column *batch_column = &chunk->batch->columns[column];
    if (chunk->batch->spill)
        of_store_codes(chunk->batch, batch_column->packed, chunk->first_row, chunk->row_count,
                       codes);
    else
        memcpy(batch_column->codes + chunk->first_row, codes,
               (size_t)chunk->row_count * sizeof *codes);
}

void of_set_labels_missing(of_table *table, int64_t column, const bool *is_missing)
{
    of_table_column *table_column = &table->columns[column];
    int32_t new_codes[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes =
            of_get_batch_codes(chunk.batch, column, chunk.first_row, chunk.row_count, new_codes);
        int32_t missing_count = 0;
        for (int64_t i = 0; i < chunk.row_count; i++) {
            const bool becomes_missing = codes[i] >= 0 && is_missing[codes[i]];
            if (becomes_missing)
                table_column->labels.entries[codes[i]].use_count--, missing_count++;
            new_codes[i] = becomes_missing ? -1 : codes[i];
        }
        table_column->missing_count += missing_count;
        chunk.batch->columns[column].missing_count += missing_count;
        if (missing_count > 0) of_set_chunk_codes(&chunk, column, new_codes);
    }
}

/* Replaces the codes of `column` in one batch with values[code]. */
static void convert_batch(of_table *table, of_batch *batch, int64_t column, const double *values)
{
    double *numbers = OF_NEW(&table->pool, double, batch->row_count);
    if (!numbers) return;
    of_batch_column batch_column = {.numbers = numbers};
    int32_t scratch[OF_CHUNK_ROWS];
    for (int64_t first = 0; first < batch->row_count; first += OF_CHUNK_ROWS) {
        const int64_t row_count = of_min(OF_CHUNK_ROWS, batch->row_count - first);
        const int32_t *codes = of_get_batch_codes(batch, column, first, row_count, scratch);
        for (int64_t i = 0; i < row_count; i++) {
            const double value = numbers[first + i] = codes[i] < 0 ? NAN : values[codes[i]];
            batch_column.missing_count += isnan(value) != 0;
            batch_column.has_infinity |= isinf(value) != 0;
        }
    }
    if (batch->spill) {
        batch_column.packed = of_append_numbers(batch, numbers);
        of_free_allocation(&table->pool, numbers);
    }
    table->columns[column].missing_count += batch_column.missing_count;
    batch->columns[column] = batch_column;
}

oddsfit_status of_replace_labels_with_numbers(of_table *table, int64_t column, const double *values)
{
    table->columns[column] = (of_table_column){
        .name = table->columns[column].name, .type = OF_NUMERIC, .labels.text.pool = &table->pool};
    for (int64_t b = 0; b < table->batch_count; b++)
        convert_batch(table, &table->batches[b], column, values);
    return table->pool.has_failed ? of_fail_no_memory(table->task->error)
                                  : of_check_spill_file(table);
}

void of_flag_missing_rows(const of_table *table, int64_t column, uint8_t flag, uint8_t *flags)
{
    const bool has_labels = table->columns[column].has_labels;
    double number_scratch[OF_CHUNK_ROWS];
    int32_t code_scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table};
         table->columns[column].missing_count > 0 && of_advance_chunk(&chunk);) {
        if (chunk.batch->columns[column].missing_count == 0) continue;
        const int32_t *codes = has_labels ? of_get_batch_codes(chunk.batch, column, chunk.first_row,
                                                               chunk.row_count, code_scratch)
                                          : nullptr;
        const double *numbers = has_labels
                                    ? nullptr
                                    : of_get_batch_numbers(chunk.batch, column, chunk.first_row,
                                                           chunk.row_count, number_scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (has_labels ? codes[i] < 0 : isnan(numbers[i])) flags[chunk.table_row + i] = flag;
    }
}

/* Decrements the use count of the label of each flagged row. */
static void subtract_label_uses(const of_table *table, const of_batch *batch, int64_t column,
                                const uint8_t *flags)
{
    int32_t scratch[OF_CHUNK_ROWS];
    for (int64_t first = 0; first < batch->row_count; first += OF_CHUNK_ROWS) {
        const int64_t row_count = of_min(OF_CHUNK_ROWS, batch->row_count - first);
        const int32_t *codes = of_get_batch_codes(batch, column, first, row_count, scratch);
        for (int64_t i = 0; i < row_count; i++) {
            if (!flags[first + i] || codes[i] < 0) continue;
#pragma omp atomic
            table->columns[column].labels.entries[codes[i]].use_count--;
        }
    }
}

/* Moves the values of the unflagged rows to the front without branches, and returns their count. */
static int64_t compact_integers(int32_t *values, const uint8_t *flags, int64_t row_count)
{
    int64_t retained_count = 0;
    for (int64_t i = 0; i < row_count; i++)
        values[retained_count] = values[i], retained_count += !flags[i];
    return retained_count;
}

/* Removes the flagged rows of one batch. `buffer` receives the batch if it is on disk. */
static void drop_from_batch(const of_table *table, of_batch *batch, const uint8_t *flags,
                            char *buffer)
{
    uint8_t combined_flags = 0;
    for (int64_t i = 0; i < batch->row_count; i++) combined_flags |= flags[i];
    if (!combined_flags) return;
    of_batch loaded = *batch;
    if (batch->spill) of_load_batch(batch, buffer, &loaded);
    for (int64_t k = 0; k < table->column_count; k++)
        if (table->columns[k].has_labels) subtract_label_uses(table, &loaded, k, flags);
    if (batch->spill) {
        of_drop_packed_rows(batch, table->column_count, buffer, flags);
        return;
    }
    for (const of_batch_column *batch_column = batch->columns;
         batch_column < batch->columns + table->column_count; batch_column++) {
        double *numbers = batch_column->numbers;
        for (int64_t i = 0, retained_count = 0; numbers && i < loaded.row_count; i++)
            numbers[retained_count] = numbers[i], retained_count += !flags[i];
        if (batch_column->codes) compact_integers(batch_column->codes, flags, batch->row_count);
    }
    batch->row_count = compact_integers(batch->line_offsets, flags, batch->row_count);
}

oddsfit_status of_drop_flagged_rows(of_table *table, const uint8_t *flags)
{
    of_pool pool = {};
    const int part_count =
        (int)of_min(of_max(1, table->batch_count),
                    of_count_task_parts(table->task, table->row_count * table->column_count,
                                        MIN_CELLS_PER_THREAD));
    const int team_size = of_get_team_size(part_count);
    int64_t *first_rows = OF_NEW(&pool, int64_t, table->batch_count + 1);
    char *buffers = of_allocate_bulk(&pool, team_size * table->max_packed_size);
    const int64_t batch_count = pool.has_failed ? 0 : table->batch_count;
    for (int64_t b = 0; b < batch_count; b++)
        first_rows[b + 1] = first_rows[b] + table->batches[b].row_count;
#pragma omp parallel for schedule(dynamic) num_threads(team_size)
    for (int64_t b = 0; b < batch_count; b++)
        drop_from_batch(table, &table->batches[b], flags + first_rows[b],
                        buffers + omp_get_thread_num() * table->max_packed_size);
    for (int64_t b = 0; b < batch_count; b++)
        table->row_count -= first_rows[b + 1] - first_rows[b] - table->batches[b].row_count;
    const bool has_failed = pool.has_failed;
    of_free_pool(&pool);
    return has_failed ? of_fail_no_memory(table->task->error) : of_check_spill_file(table);
}
