/* Converts Arrow arrays to columns of numbers or of label codes, and applies the missing-value
 * markers. */
#include "io/arrow/chunk.h"

#include "base/unicode.h"
#include "io/missing_values.h"

#include <float.h>
#include <math.h>

constexpr int INVALID_CODE = -2;

/* Consecutive rows of one column within one record batch. */
typedef struct {
    of_arrow_chunk *chunk;
    const of_arrow_selection *selection;
    const of_arrow_field *field;
    const struct ArrowArray *record, *array;
    int64_t column;
    int64_t first_row, row_count; /* in `record` */
    int64_t output_row;           /* in the batch */
} column_segment;

static bool is_null_row(const column_segment *segment, int64_t i)
{
    return of_is_arrow_null(segment->record, segment->first_row + i);
}

/* Returns the index in the column's array of row `i`. A record batch's offset applies to its
 * children too. */
static int64_t get_array_index(const column_segment *segment, int64_t i)
{
    return segment->record->offset + segment->first_row + i;
}

/* Returns the dictionary index of row `i`, -1 for a null, or INVALID_CODE. */
static int64_t get_dictionary_index(const column_segment *segment, int64_t i)
{
    if (of_is_arrow_null(segment->array, get_array_index(segment, i))) return -1;
    const int64_t index =
        of_get_arrow_key(segment->field->indices, segment->array, get_array_index(segment, i));
    return index >= 0 && index < segment->array->dictionary->length ? index : INVALID_CODE;
}

/* Returns false if a dictionary index is invalid. */
static bool convert_numbers(const column_segment *segment)
{
    double *numbers =
        segment->chunk->buffer.parsed.batch.columns[segment->column].numbers + segment->output_row;
    if (!segment->field->has_dictionary)
        of_read_arrow_numbers(segment->field->values, segment->array, get_array_index(segment, 0),
                              segment->row_count, numbers);
    for (int64_t i = 0; segment->field->has_dictionary && i < segment->row_count; i++) {
        const int64_t index = get_dictionary_index(segment, i);
        if (index == INVALID_CODE) return false;
        numbers[i] = NAN;
        if (index >= 0)
            of_read_arrow_numbers(segment->field->values, segment->array->dictionary, index, 1,
                                  &numbers[i]);
    }
    for (int64_t i = 0; of_may_have_arrow_nulls(segment->record) && i < segment->row_count; i++)
        if (is_null_row(segment, i)) numbers[i] = NAN;
    return true;
}

/* Replaces the values that match a marker with NaN, and returns their count. A numeric marker does
 * not match a date, a duration or a boolean, which are not written as numbers. */
static int64_t replace_missing_values(const column_segment *segment, bool is_float32,
                                      double *values, int64_t count)
{
    const of_arrow_type type = segment->field->values;
    if (type.is_date)
        return of_replace_missing_dates(segment->selection->missing_values, values, count);
    if (type.units_per_day > 0 || type.kind == OF_ARROW_BOOLEAN) return 0;
    return of_replace_missing_numbers(segment->selection->missing_values, is_float32, values,
                                      count);
}

static bool is_missing_label(const column_segment *segment, const char *label, int64_t length)
{
    double value = 0;
    if (!of_is_arrow_text(segment->field->values) && segment->selection->missing_values &&
        of_parse_number(label, length, &value))
        return replace_missing_values(segment, false, &value, 1) > 0;
    return of_is_missing_label(segment->selection->missing_values, label, length, true);
}

/* Interns the label of a value without counting a use. Returns its code, -1 if it is missing, or
 * INVALID_CODE. */
static int32_t intern_value(const column_segment *segment, const struct ArrowArray *array,
                            int64_t array_index)
{
    of_dictionary *labels = &segment->chunk->buffer.parsed.labels[segment->column];
    char label_buffer[OF_ARROW_LABEL_SIZE];
    int64_t length = 0;
    const char *label =
        of_get_arrow_label(segment->field->values, array, array_index, label_buffer, &length);
    if (!label || length == 0) return -1;
    const bool is_missing = is_missing_label(segment, label, length);
    /* A text column retains its markers as unused labels, from which the design infers whether the
     * column is numeric. */
    if (is_missing && (label == label_buffer || segment->field->is_ordered)) return -1;
    const int64_t previous_count = labels->count;
    const int32_t code = of_intern_bytes(labels, label, length);
    if (code < 0 || (code == previous_count && !of_is_valid_utf8(label, length)))
        return INVALID_CODE;
    labels->entries[code].use_count--;
    return is_missing ? -1 : code;
}

/* As intern_value, but it formats the label only for the first value with each `key`. */
static int32_t intern_cached_value(const column_segment *segment, int64_t key,
                                   const struct ArrowArray *array, int64_t array_index)
{
    of_arrow_chunk *chunk = segment->chunk;
    const int64_t previous_count = chunk->keys.count;
    const int32_t entry = of_intern_bytes(&chunk->keys, (const char *)&key, sizeof key);
    if (entry < previous_count) return entry < 0 ? INVALID_CODE : chunk->codes[entry];
    chunk->codes = of_grow_array(&chunk->buffer.pool, chunk->codes, &chunk->code_capacity,
                                 previous_count + 1, sizeof entry);
    return chunk->buffer.pool.has_failed
               ? INVALID_CODE
               : (chunk->codes[entry] = intern_value(segment, array, array_index));
}

/* Returns the code of row `i`, as intern_value does. */
static int32_t intern_row(const column_segment *segment, int64_t i)
{
    const of_arrow_type type = segment->field->values;
    const int64_t array_index = get_array_index(segment, i);
    if (is_null_row(segment, i) || type.kind == OF_ARROW_NULL) return -1;
    if (segment->field->has_dictionary) {
        const int64_t index = get_dictionary_index(segment, i);
        return index < 0 ? (int32_t)index
                         : intern_cached_value(segment, index, segment->array->dictionary, index);
    }
    if (of_is_arrow_text(type) || type.kind == OF_ARROW_DECIMAL)
        return intern_value(segment, segment->array, array_index);
    return of_is_arrow_null(segment->array, array_index)
               ? -1
               : intern_cached_value(segment, of_get_arrow_key(type, segment->array, array_index),
                                     segment->array, array_index);
}

/* Returns false if a label or a dictionary index is invalid, or an allocation fails. */
static bool convert_labels(const column_segment *segment)
{
    of_parsed_batch *parsed = &segment->chunk->buffer.parsed;
    of_batch_column *column = &parsed->batch.columns[segment->column];
    segment->chunk->keys.text.pool = &segment->chunk->buffer.pool;
    of_clear_dictionary(&segment->chunk->keys);
    /* Codes follow the order of first appearance, so the labels of an ordered dictionary are
     * interned before any row. */
    for (int64_t k = 0; segment->field->is_ordered && segment->first_row == 0 &&
                        k < segment->array->dictionary->length;
         k++)
        if (intern_value(segment, segment->array->dictionary, k) == INVALID_CODE) return false;
    for (int64_t i = 0; i < segment->row_count; i++) {
        const int32_t code = column->codes[segment->output_row + i] = intern_row(segment, i);
        if (code == INVALID_CODE) return false;
        if (code < 0)
            column->missing_count++;
        else
            parsed->labels[segment->column].entries[code].use_count++;
    }
    return true;
}

/* Applies the missing-value markers to a converted column, and counts its missing and infinite
 * values. */
static void finalize_numbers(const column_segment *segment, int64_t row_count,
                             of_batch_column *column)
{
    replace_missing_values(segment, of_is_arrow_float32(segment->field->values), column->numbers,
                           row_count);
    for (int64_t i = 0; i < row_count; i++) {
        if (fabs(column->numbers[i]) <= DBL_MAX) continue;
        column->missing_count += isnan(column->numbers[i]) != 0;
        column->has_infinity = column->has_infinity || isinf(column->numbers[i]);
    }
}

void of_convert_arrow_chunk(of_arrow_chunk *chunk, const of_arrow_selection *selection,
                            const struct ArrowArray *records, int64_t first_row, int64_t row_count)
{
    of_batch *batch = &chunk->buffer.parsed.batch;
    chunk->invalid_column = -1;
    if (!of_reset_batch_buffer(&chunk->buffer, selection->requests, selection->column_count,
                               row_count))
        return;
    batch->row_count = row_count;
    for (int32_t i = 0; i < row_count; i++) batch->line_offsets[i] = i;
    for (int64_t k = 0; k < selection->column_count; k++) {
        const of_column_request request = selection->requests[k];
        column_segment segment = {.chunk = chunk,
                                  .selection = selection,
                                  .field = &selection->fields[request.field],
                                  .record = records,
                                  .column = k,
                                  .first_row = first_row};
        for (; segment.output_row < row_count;
             segment.output_row += segment.row_count, segment.record++, segment.first_row = 0) {
            segment.array = segment.record->children[request.field];
            segment.row_count =
                of_min(row_count - segment.output_row, segment.record->length - segment.first_row);
            if (request.as_labels ? convert_labels(&segment) : convert_numbers(&segment)) continue;
            chunk->invalid_column = k;
            return;
        }
        if (!request.as_labels) finalize_numbers(&segment, row_count, &batch->columns[k]);
    }
}
