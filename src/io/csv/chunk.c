/* The row parser for delimited text. */
#include "io/csv/chunk.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "io/missing_values.h"

#include <math.h>

/* Clears the evidence and the batch. A row takes at least one line, and one byte for each
 * separator, which bounds the row count; the last row may be incomplete. Returns false if an
 * allocation fails. */
static bool reset_chunk(of_csv_chunk *chunk, const of_csv_plan *plan)
{
    const int64_t line_count = of_count_byte(chunk->start, chunk->end, plan->line_break);
    const int64_t max_row_count =
        1 + of_min(line_count, (chunk->end - chunk->start) / of_max(1, plan->field_count - 1));
    chunk->unescaped.pool = &chunk->buffer.pool;
    if (!chunk->evidence)
        chunk->evidence = OF_NEW(&chunk->buffer.pool, of_format_evidence, plan->column_count);
    for (int64_t k = 0; chunk->evidence && k < plan->column_count; k++)
        chunk->evidence[k] = (of_format_evidence){.formats = plan->allowed_formats[k]};
    return of_reset_batch_buffer(&chunk->buffer, plan->requests, plan->column_count, max_row_count);
}

/* Copies the start of `field`, cut at a character boundary, into `excerpt` unless that is already
 * set. */
static void record_first_cell(of_cell_excerpt *excerpt, int64_t row, of_field_view field)
{
    int64_t length = of_min(field.length, sizeof excerpt->text - 1);
    while (length > 0 && length < field.length && (field.text[length] & 0xc0) == 0x80) length--;
    if (excerpt->is_set) return;
    *excerpt = (of_cell_excerpt){.is_set = true, .row = row};
    memcpy(excerpt->text, field.text, (size_t)length);
}

/* The slow path: parses `field` in the formats that `evidence` still allows, and narrows them.
 * Returns false if the cell is valid in none. */
static bool parse_formatted_cell(of_format_evidence *evidence, const of_csv_plan *plan, int64_t row,
                                 of_field_view field, double *value)
{
    const of_parsed_cell cell =
        of_parse_cell(field.text, field.length, evidence->formats, plan->years_from);
    const of_cell_formats formats = cell.formats & evidence->formats;
    if (!of_has_valid_format(formats)) return false;
    const bool has_primary = formats & OF_PRIMARY_NOTATIONS,
               has_alternative = formats & OF_NOTATIONS & ~OF_PRIMARY_NOTATIONS;
    if (has_primary && has_alternative && cell.values[0] != cell.values[1])
        record_first_cell(&evidence->ambiguous_cell, row, field);
    evidence->formats = formats;
    evidence->has_formatted_cell =
        evidence->has_formatted_cell ||
        !of_parse_number_with_mark(field.text, field.length, has_primary ? '.' : ',', value);
    *value = cell.values[!has_primary];
    return true;
}

/* Stores one cell of a numeric column. After the column's first non-numeric cell, the slow path is
 * skipped, because the caller will reject the column or read it again. */
static of_csv_status store_number(of_csv_chunk *chunk, const of_csv_plan *plan,
                                  of_field_action action, of_field_view field)
{
    of_batch_column *batch_column = &chunk->buffer.parsed.batch.columns[action.column];
    of_cell_excerpt *non_numeric_cell = &chunk->buffer.parsed.non_numeric_cells[action.column];
    const int64_t row = chunk->buffer.parsed.batch.row_count;
    while (field.length > 0 && field.text[0] == ' ') field.text++, field.length--;
    while (field.length > 0 && field.text[field.length - 1] == ' ') field.length--;
    double *value = &batch_column->numbers[row];
    const bool is_plain =
        action.decimal_mark &&
        of_parse_number_with_mark(field.text, field.length, action.decimal_mark, value);
    chunk->evidence[action.column].cell_count += !is_plain;
    const bool is_skipped =
        !is_plain && (non_numeric_cell->is_set ||
                      of_is_missing_number(plan->missing_values, field.text, field.length));
    if (is_plain || (!is_skipped && parse_formatted_cell(&chunk->evidence[action.column], plan, row,
                                                         field, value))) {
        batch_column->has_infinity = batch_column->has_infinity || isinf(*value);
        return OF_CSV_OK;
    }
    *value = NAN;
    batch_column->missing_count++;
    if (!is_skipped) record_first_cell(non_numeric_cell, row, field);
    return is_skipped || of_is_valid_utf8(field.text, field.length) ? OF_CSV_OK
                                                                    : OF_CSV_INVALID_UTF8;
}

/* Stores one cell of a column of labels. Only a new label is validated as UTF-8. */
static of_csv_status store_label(of_csv_chunk *chunk, const of_csv_plan *plan, int64_t column,
                                 of_field_view field)
{
    of_batch_column *batch_column = &chunk->buffer.parsed.batch.columns[column];
    of_dictionary *labels = &chunk->buffer.parsed.labels[column];
    int32_t *code = &batch_column->codes[chunk->buffer.parsed.batch.row_count];
    of_unescape_quotes(&field, &chunk->unescaped);
    if (of_is_missing_label(plan->missing_values, field.text, field.length,
                            field.is_quoted || plan->is_na_a_level[column]) &&
        !plan->requests[column].is_verbatim) {
        *code = -1;
        batch_column->missing_count++;
        return OF_CSV_OK;
    }
    const int64_t previous_count = labels->count;
    *code = of_intern_bytes(labels, field.text, field.length);
    if (*code < 0) return OF_CSV_NO_MEMORY;
    return *code < previous_count || of_is_valid_utf8(field.text, field.length)
               ? OF_CSV_OK
               : OF_CSV_INVALID_UTF8;
}

/* The fast path: parses a run of plain numbers. Returns the number of fields consumed. */
static int64_t parse_number_run(of_csv_chunk *chunk, of_csv_cursor *cursor, of_field_action action)
{
    double *values = chunk->buffer.memory + action.column * chunk->buffer.stride +
                     chunk->buffer.parsed.batch.row_count;
    if (!action.decimal_mark || action.decimal_mark == cursor->separator ||
        action.has_verbatim_copy)
        return 0;
    const int64_t consumed_count = of_parse_number_fields(
        &cursor->position, cursor->end,
        (of_field_syntax){cursor->separator, cursor->line_break, action.decimal_mark},
        action.run_length, values, chunk->buffer.stride);
    if (consumed_count > 0) of_skip_to_field_end(cursor);
    return consumed_count;
}

/* Reads one field in any syntax, and applies `action` to it. */
static of_csv_status parse_field(of_csv_chunk *chunk, const of_csv_plan *plan,
                                 of_csv_cursor *cursor, of_field_action action)
{
    of_field_view field;
    const of_field_status status = of_read_field(cursor, &field);
    if (status != OF_FIELD_OK)
        return status == OF_FIELD_UNCLOSED ? OF_CSV_UNCLOSED_QUOTE : OF_CSV_TEXT_AFTER_QUOTE;
    const of_csv_status copy_status =
        action.has_verbatim_copy ? store_label(chunk, plan, action.column + 1, field) : OF_CSV_OK;
    if (copy_status != OF_CSV_OK) return copy_status;
    if (action.kind == OF_READ_NUMBER) return store_number(chunk, plan, action, field);
    if (action.kind == OF_EXPECT_EMPTY && field.length > 0) {
        chunk->error_field = plan->field_count;
        return OF_CSV_WRONG_FIELD_COUNT;
    }
    return action.kind == OF_READ_LABEL ? store_label(chunk, plan, action.column, field)
                                        : OF_CSV_OK;
}

/* Parses the row at `cursor` by the plan's actions, and leaves the cursor after its line break. */
static of_csv_status parse_row(of_csv_chunk *chunk, const of_csv_plan *plan, of_csv_cursor *cursor)
{
    for (int64_t field = 0;;) {
        const of_field_action action =
            field < plan->field_count ? plan->actions[field]
                                      : (of_field_action){.kind = OF_SKIP_FIELD, .run_length = 1};
        int64_t consumed_count = 0;
        if (action.kind == OF_SKIP_FIELD) {
            consumed_count = of_skip_plain_fields(cursor, action.run_length);
            field += consumed_count;
            if (consumed_count == action.run_length) continue;
            consumed_count = 0;
        } else if (action.kind == OF_READ_NUMBER) {
            consumed_count = parse_number_run(chunk, cursor, action);
        }
        chunk->error_field = field;
        const of_csv_status status =
            consumed_count ? OF_CSV_OK : parse_field(chunk, plan, cursor, action);
        if (status != OF_CSV_OK) return status;
        field += consumed_count ? consumed_count : 1;
        if (*cursor->position++ == cursor->separator) continue;
        cursor->line++;
        chunk->error_field = field;
        return field == plan->field_count || (field == plan->field_count - 1 &&
                                              plan->actions[field].kind == OF_EXPECT_EMPTY)
                   ? OF_CSV_OK
                   : OF_CSV_WRONG_FIELD_COUNT;
    }
}

/* Skips the line at `cursor` if it is not a row, and returns whether it did. In a file of one
 * column, an empty line is a missing value. */
static bool skip_empty_line(const of_csv_plan *plan, of_csv_cursor *cursor)
{
    of_skip_blanks(cursor);
    const char *end =
        plan->field_count > 1 ? of_find_empty_row_end(cursor, cursor->position) : nullptr;
    if (!end || (plan->keeps_empty_rows &&
                 of_count_byte(cursor->position, end, cursor->separator) == plan->field_count - 1))
        return false;
    cursor->position = end + 1;
    cursor->line++;
    return true;
}

/* Parses the chunk from its start, up to its end or the first error. */
static void parse_rows(of_csv_chunk *chunk, const of_csv_plan *plan)
{
    of_batch *batch = &chunk->buffer.parsed.batch;
    of_csv_cursor cursor = {.position = chunk->start,
                            .end = chunk->end,
                            .separator = plan->separator,
                            .line_break = plan->line_break};
    chunk->status = reset_chunk(chunk, plan) ? OF_CSV_OK : OF_CSV_NO_MEMORY;
    while (chunk->status == OF_CSV_OK) {
        chunk->parsed_end = cursor.position;
        chunk->line_count = cursor.line;
        if (cursor.position == cursor.end) break;
        if (skip_empty_line(plan, &cursor)) continue;
        batch->line_offsets[batch->row_count] = (int32_t)cursor.line;
        chunk->status = parse_row(chunk, plan, &cursor);
        batch->row_count += chunk->status == OF_CSV_OK;
    }
}

void of_parse_csv_chunk(of_csv_chunk *chunk, const of_csv_plan *plan)
{
    parse_rows(chunk, plan);
    if (chunk->status == OF_CSV_UNCLOSED_QUOTE) {
        /* The incomplete row has already changed the dictionaries and counts, so parse the complete
         * rows again. */
        const int64_t field = chunk->error_field;
        chunk->end = chunk->parsed_end;
        parse_rows(chunk, plan);
        chunk->status = OF_CSV_UNCLOSED_QUOTE;
        chunk->error_field = field;
    }
    if (chunk->buffer.pool.has_failed) chunk->status = OF_CSV_NO_MEMORY;
    for (int64_t k = 0; k < plan->column_count && chunk->status != OF_CSV_NO_MEMORY; k++) {
        of_batch_column *batch_column = &chunk->buffer.parsed.batch.columns[k];
        /* A numeric marker must not match the value of a percentage, a date or a time. */
        const of_cell_formats formats = chunk->evidence[k].formats;
        if (batch_column->numbers && (formats & OF_DECIMAL_MARKS) && (formats & OF_CURRENCIES))
            batch_column->missing_count += (int32_t)of_replace_missing_numbers(
                plan->missing_values, false, batch_column->numbers,
                chunk->buffer.parsed.batch.row_count);
    }
}
