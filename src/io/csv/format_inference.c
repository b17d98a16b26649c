/* Narrows the decimal mark, date order and unit of each column, and describes the result. */
#include "io/csv/format_inference.h"

#include <inttypes.h>

constexpr int MAX_LISTED_NAMES = 4;

of_format_inference of_start_format_inference(const of_csv_dialect *dialect,
                                              const of_reader_settings *settings)
{
    const of_cell_formats date_orders = settings->date_order == ODDSFIT_DAY_FIRST ? OF_DAY_FIRST
                                        : settings->date_order                    ? OF_MONTH_FIRST
                                                                                  : OF_DATE_ORDERS;
    /* Semicolons suggest a locale with decimal commas, so there the point is no default. */
    const bool follows_other_columns = dialect->header.separator == ';';
    of_cell_formats marks = follows_other_columns && dialect->decimal_marks ? dialect->decimal_marks
                            : follows_other_columns || (dialect->decimal_marks & OF_DECIMAL_COMMA)
                                ? OF_DECIMAL_MARKS
                                : OF_DECIMAL_POINT;
    if (settings->decimal_mark)
        marks = settings->decimal_mark == '.' ? OF_DECIMAL_POINT : OF_DECIMAL_COMMA;
    return (of_format_inference){
        .allowed_formats = marks | date_orders | OF_TIME_OF_DAY | OF_RATIO | OF_UNITS,
        .may_switch_mark = !settings->decimal_mark && marks != OF_DECIMAL_MARKS};
}

/* In the order of the bits of of_cell_formats. */
static const char *const NOTATION_NAMES[] = {".", ",", "dmy", "mdy"};

/* A date order always carries over. A decimal mark carries over only to a file with the same
 * separator; a file of one column has no separator, so there a recorded comma merely becomes
 * possible. */
void of_apply_recorded_format(of_format_inference *inference, const of_column_format *format,
                              const char *separator)
{
    for (int k = 0; k < 4; k++)
        if (strcmp(format->notation, NOTATION_NAMES[k]) == 0)
            inference->recorded_notations = 1U << k;
    const bool has_same_separator = separator && strcmp(separator, format->separator) == 0;
    if (inference->recorded_notations == OF_DECIMAL_COMMA && inference->may_switch_mark &&
        (has_same_separator || !separator)) {
        inference->allowed_formats |= OF_DECIMAL_MARKS;
        inference->may_switch_mark = false;
    }
    if (!has_same_separator) inference->recorded_notations &= OF_DATE_ORDERS;
}

void of_get_inferred_format(const of_format_inference *inference, of_column_format *format)
{
    if (!inference->has_emitted_values) return;
    const of_cell_formats marks = inference->allowed_formats & OF_DECIMAL_MARKS;
    const of_cell_formats notations = marks ? marks : inference->allowed_formats & OF_DATE_ORDERS;
    for (int k = 0; k < 4; k++)
        if (notations == 1U << k) format->notation = NOTATION_NAMES[k];
    format->unit = of_get_unit_name(inference->allowed_formats);
}

char of_get_fast_path_mark(const of_format_inference *inference)
{
    static const char marks[] = {0, [OF_DECIMAL_POINT] = '.', [OF_DECIMAL_COMMA] = ',',
                                 [OF_DECIMAL_MARKS] = OF_INTEGERS_ONLY_MARK};
    return marks[inference->uses_slow_path || !(inference->allowed_formats & OF_CURRENCIES)
                     ? 0
                     : inference->allowed_formats & OF_DECIMAL_MARKS];
}

/* Returns true if `formats` has both a primary and an alternative notation. */
static bool is_ambiguous(of_cell_formats formats)
{
    return (formats & OF_PRIMARY_NOTATIONS) && (formats & OF_NOTATIONS & ~OF_PRIMARY_NOTATIONS);
}

/* Switches the column to the other decimal mark, if `cell` is a number under that mark and the
 * present mark is only a default. */
static of_recovery_action apply_non_numeric_cell(of_format_inference *inference,
                                                 const of_cell_excerpt *cell)
{
    const of_cell_formats formats =
        of_parse_cell(cell->text, (int64_t)strlen(cell->text), OF_DECIMAL_MARKS, 0).formats;
    inference->has_non_numeric_cell = true;
    if (!inference->may_switch_mark || !(formats & OF_DECIMAL_MARKS) ||
        (formats & inference->allowed_formats & OF_DECIMAL_MARKS) ||
        !(inference->allowed_formats & OF_DECIMAL_MARKS))
        return OF_ACCEPT_CHUNK;
    const bool has_emitted_values = inference->has_emitted_values;
    *inference = (of_format_inference){.allowed_formats = (formats & OF_DECIMAL_MARKS) | OF_UNITS};
    return has_emitted_values ? OF_RESTART_STREAM : OF_REPARSE_CHUNK;
}

of_recovery_action of_apply_format_evidence(of_format_inference *inference,
                                            const of_csv_chunk *chunk, int64_t column, int64_t line)
{
    const of_parsed_batch *parsed = &chunk->buffer.parsed;
    const of_format_evidence *evidence = &chunk->evidence[column];
    /* A cell that took the fast path is a plain number, which excludes all other formats. */
    const of_cell_formats formats =
        evidence->formats &
        (evidence->cell_count < parsed->batch.row_count ? OF_DECIMAL_MARKS | OF_CURRENCIES : ~0U);
    if (parsed->non_numeric_cells[column].is_set && !inference->ambiguous_cell.is_set)
        return apply_non_numeric_cell(inference, &parsed->non_numeric_cells[column]);
    inference->has_non_numeric_cell |= parsed->non_numeric_cells[column].is_set;
    if (!of_has_valid_format(formats & inference->allowed_formats)) {
        inference->uses_slow_path = true; /* to locate the invalid cell */
        return OF_REPARSE_CHUNK;
    }
    inference->allowed_formats &= formats;
    inference->has_formatted_cell |= evidence->has_formatted_cell;
    if (evidence->ambiguous_cell.is_set && !inference->ambiguous_cell.is_set) {
        inference->ambiguous_cell = evidence->ambiguous_cell;
        inference->ambiguous_cell.row =
            line + parsed->batch.line_offsets[evidence->ambiguous_cell.row];
    }
    inference->ambiguous_cell.is_set &= is_ambiguous(inference->allowed_formats);
    return !evidence->ambiguous_cell.is_set   ? OF_ACCEPT_CHUNK
           : inference->ambiguous_cell.is_set ? OF_LOOK_AHEAD
                                              : OF_REPARSE_CHUNK;
}

oddsfit_status of_resolve_ambiguous_format(of_format_inference *inference,
                                           of_cell_formats other_marks, char separator,
                                           const of_stream *stream, int64_t field,
                                           oddsfit_error *error)
{
    const bool follows_other_columns =
        (inference->allowed_formats & OF_DECIMAL_MARKS) && separator == ';' &&
        (other_marks == OF_DECIMAL_POINT || other_marks == OF_DECIMAL_COMMA);
    const of_cell_formats recorded_notations =
        inference->recorded_notations & inference->allowed_formats;
    /* A column with non-numeric cells is not numeric, so its format does not matter. */
    if (follows_other_columns || recorded_notations || inference->has_non_numeric_cell) {
        inference->allowed_formats &= (follows_other_columns ? other_marks
                                       : recorded_notations  ? recorded_notations
                                                             : OF_PRIMARY_NOTATIONS) |
                                      OF_UNITS;
        inference->ambiguous_cell.is_set = false;
        return ODDSFIT_OK;
    }
    const char *hint =
        inference->allowed_formats & OF_DECIMAL_MARKS
            ? "file shows whether that mark is a decimal mark or a thousands separator; "
              "give " OF_CITE_VALUE(decimal, ".") " or " OF_CITE_VALUE(decimal, ",")
        : inference->allowed_formats & OF_DATE_ORDERS
            ? "column shows whether the day or the month comes first; "
              "give " OF_CITE_VALUE(dates, "dmy") " or " OF_CITE_VALUE(dates, "mdy")
            : "column shows whether those are times or ratios; put it in factor(), or "
              "write times "
              "as 01:20";
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "%s, line %" PRId64 ": '%.60s' has '%s', and nothing in the %s", stream->name,
                   inference->ambiguous_cell.row, stream->field_names[field],
                   inference->ambiguous_cell.text, OF_SPELL(hint));
}

/* Returns the description of a column's format, or nullptr if it is plain numbers with
 * `default_mark`. */
static const char *get_format_name(const of_format_inference *inference,
                                   of_cell_formats default_mark)
{
    const of_cell_formats notations = inference->allowed_formats & OF_NOTATIONS,
                          marks = notations & OF_DECIMAL_MARKS;
    if (!inference->has_emitted_values) return nullptr;
    if (!marks)
        return notations == OF_DAY_FIRST     ? "dates with the day first"
               : notations == OF_MONTH_FIRST ? "dates with the month first"
               : notations & OF_DATE_ORDERS  ? "dates"
                                             : "times of day";
    if (!(inference->allowed_formats & OF_CURRENCIES))
        return marks == OF_DECIMAL_COMMA ? "percentages with a decimal comma" : "percentages";
    if (inference->has_formatted_cell)
        return marks == OF_DECIMAL_COMMA ? "formatted numbers with a decimal comma"
                                         : "formatted numbers";
    if (marks == OF_DECIMAL_MARKS || marks == default_mark) return nullptr;
    return marks == OF_DECIMAL_COMMA ? "decimal commas" : "decimal points";
}

/* Appends one clause for each format, which lists its columns, in order of first occurrence. */
static void describe_columns(const of_format_inference *inferences, const of_csv_plan *plan,
                             of_cell_formats default_mark, const of_stream *stream,
                             of_text *description)
{
    of_dictionary described_formats = {.text.pool = description->pool};
    for (const of_column_request *request = plan->requests, *end = request + plan->column_count;
         request < end; request++) {
        const char *format_name = request->as_labels
                                      ? nullptr
                                      : get_format_name(&inferences[request->field], default_mark);
        const int64_t previous_count = described_formats.count;
        if (!format_name || of_intern_string(&described_formats, format_name) < previous_count)
            continue;
        int64_t count = 0;
        of_append_string(description, format_name);
        for (const of_column_request *other = request; other < end; other++)
            if (!other->as_labels &&
                get_format_name(&inferences[other->field], default_mark) == format_name &&
                count++ < MAX_LISTED_NAMES)
                of_append_format(description, "%s%.40s", count > 1 ? ", " : " in ",
                                 stream->field_names[other->field]);
        if (count > MAX_LISTED_NAMES)
            of_append_format(description, " and %" PRId64 " more", count - MAX_LISTED_NAMES);
        of_append_string(description, "; ");
    }
}

void of_describe_csv_format(const of_csv_dialect *dialect, const of_format_inference *inferences,
                            const of_csv_plan *plan, const of_stream *stream, of_text *description)
{
    static const char separators[] = ";\t| ", *const names[] = {"semicolons", "tabs", "bars",
                                                                "spaces"};
    const char *separator_entry = strchr(separators, plan->separator);
    const bool has_decimal_commas =
        plan->separator == ';' && dialect->decimal_marks == OF_DECIMAL_COMMA;
    if (separator_entry && plan->field_count > 1)
        of_append_format(description, "%s between fields; ", names[separator_entry - separators]);
    if (dialect->title_row_count > 0)
        of_append_format(description, "column names on line %" PRId64 "; ", dialect->header.line);
    if (dialect->has_row_names) of_append_string(description, "row names first; ");
    if (has_decimal_commas) of_append_string(description, "decimal commas; ");
    describe_columns(inferences, plan, has_decimal_commas ? OF_DECIMAL_COMMA : OF_DECIMAL_POINT,
                     stream, description);
}
