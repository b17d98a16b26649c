/* Drops unusable rows from a design's table, and records which rows they were. */
#include "design/complete_cases.h"

#include <inttypes.h>
#include <string.h>

/* The table is processed in slices of about this many rows, to bound the memory for the flags. */
constexpr int64_t SLICE_ROWS = 1 << 20;

static oddsfit_status reject_empty_table(const of_design *design, int64_t read_row_count)
{
    const of_table *table = &design->table;
    const of_missing_count *largest = design->missing_counts;
    if (read_row_count == 0)
        return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA, "%s has column names but no rows",
                       table->name);
    if (design->dropped_row_count < read_row_count || !largest)
        return OF_FAIL(
            table->task->error, ODDSFIT_BAD_DATA,
            "every complete row of %s has a weight or a total count of 0; check those columns",
            table->name);
    for (int64_t k = 0; k < design->incomplete_column_count; k++)
        if (design->missing_counts[k].row_count > largest->row_count)
            largest = &design->missing_counts[k];
    return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                   "every row of %s has a missing value; '%.80s' is missing in %" PRId64
                   " of %" PRId64 " rows, so remove it from the formula or impute its values",
                   table->name, largest->column, largest->row_count, read_row_count);
}

/* `flags` covers the remaining rows of `slice`, and `record` all rows that it originally had. */
static oddsfit_status drop_and_record(of_table *slice, const uint8_t *flags, of_dropped_rows record)
{
    for (int64_t row = 0, remaining_row = 0; record.flags && row < record.row_count; row++)
        if (!record.flags[row]) record.flags[row] = flags[remaining_row++];
    return of_drop_flagged_rows(slice, flags);
}

/* `slice` has consecutive batches of the table, from `first_row` of the rows that were read. */
static oddsfit_status drop_slice_rows(of_design *design, const bool *is_incomplete,
                                      int64_t first_row, of_table *slice, uint8_t *flags)
{
    uint8_t *recorded_flags = design->dropped_rows.flags;
    const of_dropped_rows record = {slice->row_count,
                                    recorded_flags ? recorded_flags + first_row : nullptr};
    if (design->incomplete_column_count > 0) {
        memset(flags, 0, (size_t)slice->row_count);
        for (int64_t k = 0; k < slice->column_count; k++)
            if (is_incomplete[k]) of_flag_missing_rows(slice, k, 1, flags);
        for (int64_t row = 0; row < slice->row_count; row++)
            if (flags[row])
                design->dropped_hash ^= (int64_t)(of_mix_bits((uint64_t)(first_row + row)) >> 11);
        OF_TRY(drop_and_record(slice, flags, record));
        design->dropped_row_count += record.row_count - slice->row_count;
    }
    if (!design->response.weights && !design->response.successes) return ODDSFIT_OK;
    memset(flags, 0, (size_t)slice->row_count);
    OF_TRY(of_flag_zero_weight_rows(&design->response, slice, flags));
    return drop_and_record(slice, flags, record);
}

static oddsfit_status drop_rows(of_design *design, const bool *is_incomplete)
{
    of_table *table = &design->table;
    for (int64_t b = 0, first_row = 0; b < table->batch_count;) {
        of_table slice = *table;
        slice.batches += b;
        slice.row_count = slice.batch_count = 0;
        for (; b < table->batch_count && slice.row_count < SLICE_ROWS; slice.batch_count++)
            slice.row_count += table->batches[b++].row_count;
        const int64_t row_count = slice.row_count;
        uint8_t *flags = of_allocate_bulk(&design->scratch, row_count);
        if (!flags) return of_fail_no_memory(table->task->error);
        OF_TRY(drop_slice_rows(design, is_incomplete, first_row, &slice, flags));
        of_free_allocation(&design->scratch, flags);
        table->row_count -= row_count - slice.row_count;
        first_row += row_count;
    }
    return ODDSFIT_OK;
}

/* Merges the labels and the counts of the remaining rows over all shards. */
static oddsfit_status merge_remaining_rows(of_design *design, of_label_reduction request)
{
    of_reduction *reduction = design->table.reduction;
    reduction->global_row_count = design->table.row_count;
    design->dropped_hash >>= 21; /* to 32 bits, so that the sum over the shards is exact */
    request.counters = (int64_t *[]){&reduction->global_row_count, &design->dropped_row_count,
                                     &design->dropped_hash};
    request.counter_count = 3;
    return of_merge_shard_levels(&design->table, request);
}

oddsfit_status of_drop_incomplete_rows(of_design *design, const bool *is_incomplete,
                                       of_label_reduction level_columns, of_pool *pool)
{
    of_table *table = &design->table;
    const int64_t read_row_count = of_get_global_row_count(table);
    design->missing_counts = OF_NEW(pool, of_missing_count, table->column_count);
    if (design->settings.records_dropped_rows)
        design->dropped_rows =
            (of_dropped_rows){read_row_count, OF_NEW(&design->scratch, uint8_t, read_row_count)};
    for (int64_t k = 0; design->missing_counts && k < table->column_count; k++)
        if (is_incomplete[k])
            design->missing_counts[design->incomplete_column_count++] = (of_missing_count){
                of_copy_string(pool, table->columns[k].name), table->columns[k].missing_count};
    if (design->scratch.has_failed || pool->has_failed)
        return of_fail_no_memory(table->task->error);
    if (design->incomplete_column_count > 0 || design->response.weights ||
        design->response.successes) {
        OF_TRY(drop_rows(design, is_incomplete));
        if (table->reduction) OF_TRY(merge_remaining_rows(design, level_columns));
    }
    return of_get_global_row_count(table) > 0 ? ODDSFIT_OK
                                              : reject_empty_table(design, read_row_count);
}
