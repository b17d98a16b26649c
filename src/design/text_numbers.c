/* Classifies the labels of a text column, and converts the column to numbers. */
#include "design/text_numbers.h"

#include "base/numbers.h"
#include "base/option_citation.h"
#include "base/unicode.h"
#include "io/missing_values.h"

#include <math.h>

/* A number with a leading zero, such as 01, is probably an identifier. */
typedef enum { NUMBER = 1, MARKER = 2, OTHER_TEXT = 4, PADDED_NUMBER = 8 } label_kind;

/* Sets *value to the label's number, or to NaN if it is missing or is not a number. */
static label_kind parse_label(const of_table *table, int64_t column, int32_t code, double *value)
{
    const of_dictionary *labels = &table->columns[column].labels;
    const char *const *missing_values = table->reader_settings.missing_values;
    const char *text = of_get_label(labels, code);
    int64_t length = labels->entries[code].length;
    const bool is_missing_label = of_is_missing_label(missing_values, text, length, true);
    of_trim_spaces(&text, &length);
    const bool is_number = of_parse_number(text, length, value),
               is_missing = is_missing_label ||
                            (missing_values && of_is_missing_number(missing_values, text, length));
    if (!is_number || is_missing) *value = NAN;
    if (!is_number) return is_missing ? MARKER : OTHER_TEXT;
    return length > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9' && !is_missing
               ? PADDED_NUMBER
               : NUMBER;
}

bool of_has_only_numbers_and_markers(const of_table *table, int64_t column)
{
    if (table->columns[column].type != OF_TEXT) return false;
    unsigned kinds = 0;
    for (int32_t code = 0; code < table->columns[column].labels.count && !(kinds & OTHER_TEXT);
         code++)
        kinds |= parse_label(table, column, code, &(double){});
    return kinds == (NUMBER | MARKER);
}

static oddsfit_status convert_column(of_table *table, int64_t column_index)
{
    const of_table_column *column = &table->columns[column_index];
    double *values = OF_NEW(&table->pool, double, column->labels.count);
    if (!values) return of_fail_no_memory(table->task->error);
    for (int32_t code = 0; code < column->labels.count; code++)
        if (parse_label(table, column_index, code, &values[code]) == OTHER_TEXT &&
            column->labels.entries[code].use_count > 0)
            return OF_FAIL_AT(
                table, of_find_label_line(table, column_index, code),
                "'%.80s' must hold numbers, but has the text '%.40s'; convert the "
                "column or, if the text means a missing value, name it with " OF_CITE(na),
                column->name, of_get_label(&column->labels, code));
    OF_TRY(of_replace_labels_with_numbers(table, column_index, values));
    of_free_allocation(&table->pool, values);
    return ODDSFIT_OK;
}

oddsfit_status of_convert_text_columns(const of_selection *selection, of_table *table)
{
    for (int64_t k = 0; k < selection->request_count; k++) {
        if (table->columns[k].type != OF_TEXT || !table->columns[k].has_labels) continue;
        const uint8_t uses = of_get_column_uses(selection, k);
        if ((uses & OF_USE_NUMBERS) ||
            ((uses & (OF_USE_EITHER | OF_USE_BY_DOT)) && of_has_only_numbers_and_markers(table, k)))
            OF_TRY(convert_column(table, k));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_reject_text_in_arithmetic(const of_selection *selection)
{
    for (int64_t k = 0; k < selection->request_count; k++) {
        const int64_t field = selection->requests[k].field;
        if (selection->requests[k].is_arithmetic &&
            of_get_field_type(selection->stream, field) == OF_TEXT)
            return OF_FAIL(selection->error, ODDSFIT_BAD_DATA,
                           "the column '%.80s' must hold numbers, but holds text; convert it first",
                           selection->stream->field_names[field]);
    }
    return ODDSFIT_OK;
}
