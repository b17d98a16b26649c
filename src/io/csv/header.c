/* Reads the header of delimited text, manages the window of complete lines, and reports syntax
 * errors. */
#include "base/unicode.h"
#include "io/csv/state.h"

#include <inttypes.h>

constexpr int MAX_FIELD_COUNT = 1000000;
constexpr int MIN_SAMPLE_ROW_COUNT = 8;

static oddsfit_status fail_on_line(const of_csv_reader *reader, int64_t line, const char *message)
{
    return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA, "%s, line %" PRId64 ": %s",
                   reader->base.name, line, message);
}

/* Returns the description of an error in one field, which completes "field N ". */
static const char *describe_field_error(of_csv_status status)
{
    if (status == OF_CSV_INVALID_UTF8)
        return "is not UTF-8 text; name the file's encoding, such as windows-1252 or utf-16, "
               "with " OF_CITE(encoding) ", or save it as CSV UTF-8";
    if (status == OF_CSV_UNCLOSED_QUOTE)
        return "opens a quote that is never closed; close or remove it";
    return "has text after its closing quote; inside quotes, write a quote as \"\"";
}

static const char *get_field_count_hint(bool has_extra_fields)
{
    if (has_extra_fields)
        return "put double quotes around text that contains the separator, "
               "or check " OF_CITE(sep) " and " OF_CITE(skip);
    return "give each column a value or an empty field, or remove the line if it is a note";
}

oddsfit_status of_fail_csv_syntax(of_csv_reader *reader, of_csv_status status, int64_t line,
                                  int64_t field)
{
    const int64_t header_field_count = reader->base.field_count;
    const char *message = nullptr;
    if (status == OF_CSV_WRONG_FIELD_COUNT)
        message = of_format_string(
            reader->pool, "the row has %" PRId64 " field%s, but the header has %" PRId64 "; %s",
            field, field == 1 ? "" : "s", header_field_count,
            OF_SPELL(get_field_count_hint(field > header_field_count)));
    else if (status != OF_CSV_NO_MEMORY)
        message = of_format_string(reader->pool, "field %" PRId64 " %s", field + 1,
                                   OF_SPELL(describe_field_error(status)));
    return message ? fail_on_line(reader, line, message) : of_fail_no_memory(reader->task->error);
}

oddsfit_status of_fill_csv_window(of_csv_reader *reader, int64_t length, const char **end)
{
    of_input *input = reader->input;
    OF_TRY(of_fill_input(input, length));
    char *line_end = input->bytes + of_min(input->length, length);
    if (input->is_at_end && input->length <= length && input->length > 0 &&
        line_end[-1] != reader->plan.line_break)
        *line_end++ = reader->plan.line_break;
    while (line_end > input->bytes && line_end[-1] != reader->plan.line_break) line_end--;
    *end = line_end;
    return ODDSFIT_OK;
}

oddsfit_status of_grow_csv_window(const of_csv_reader *reader, int64_t *length)
{
    if (*length >= OF_CSV_MAX_ROW_SIZE)
        return fail_on_line(
            reader, reader->line,
            "the row is longer than the limit of 64 MiB; look for a quote that is never closed");
    *length *= 4;
    return ODDSFIT_OK;
}

/* Parses the header at `cursor` into normalized names. An unnamed field other than the first
 * becomes "column N". */
static of_csv_status parse_field_names(of_csv_reader *reader, of_csv_cursor *cursor)
{
    of_text unescaped = {.pool = reader->pool};
    int64_t capacity = 0;
    const char **names = nullptr;
    of_text normalized = {.pool = reader->pool};
    for (reader->base.field_count = 0; reader->base.field_count <= MAX_FIELD_COUNT;) {
        const bool is_row_name_field =
            reader->base.field_count == 0 && reader->dialect.has_row_names;
        of_field_view field = {.text = ""};
        const of_field_status status =
            is_row_name_field ? OF_FIELD_OK : of_read_field(cursor, &field);
        if (status != OF_FIELD_OK)
            return status == OF_FIELD_UNCLOSED ? OF_CSV_UNCLOSED_QUOTE : OF_CSV_TEXT_AFTER_QUOTE;
        of_unescape_quotes(&field, &unescaped);
        if (!of_is_valid_utf8(field.text, field.length)) return OF_CSV_INVALID_UTF8;
        const char *name =
            field.length > 0 || reader->base.field_count == 0
                ? of_format_string(reader->pool, "%.*s", (int)field.length, field.text)
                : of_format_string(reader->pool, "column %" PRId64, reader->base.field_count + 1);
        const char *normalized_name = name ? of_normalize_string(&normalized, name, true) : nullptr;
        if (normalized_name != name) name = of_copy_string(reader->pool, normalized_name);
        reader->base.field_names = names = of_grow_array(reader->pool, names, &capacity,
                                                         reader->base.field_count + 1, sizeof name);
        if (reader->pool->has_failed) return OF_CSV_NO_MEMORY;
        names[reader->base.field_count++] = name;
        if (!is_row_name_field && *cursor->position++ != cursor->separator) break;
    }
    return OF_CSV_OK;
}

/* Returns CR if the first line break outside quotes is a bare CR, and otherwise LF. */
static char detect_line_break(const of_input *input)
{
    bool is_quoted = false;
    for (int64_t i = 0; i < input->length; i++) {
        is_quoted ^= input->bytes[i] == '"';
        if (is_quoted || (input->bytes[i] != '\r' && input->bytes[i] != '\n')) continue;
        while (input->bytes[i] == '\r') i++;
        return i == input->length || input->bytes[i] == '\n' ? '\n' : '\r';
    }
    return '\n';
}

/* Infers the dialect from the first `length` bytes, and sets *cursor to the start of the header.
 * The cursor is at its end if the window has too few rows for the inference. */
static oddsfit_status locate_header(of_csv_reader *reader, int64_t length, of_csv_cursor *cursor)
{
    of_input *input = reader->input;
    OF_TRY(of_fill_input(input, length));
    reader->plan.line_break = detect_line_break(input);
    *cursor = (of_csv_cursor){.line_break = reader->plan.line_break, .line = 1};
    OF_TRY(of_fill_csv_window(reader, length, &cursor->end));
    cursor->position = input->bytes + (strncmp(input->bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    const int64_t line_count = of_count_byte(input->bytes, cursor->end, cursor->line_break);
    const bool is_window_final =
        (input->is_at_end && input->length <= length) || length >= OF_CSV_MAX_ROW_SIZE;
    if (cursor->position > cursor->end ||
        (line_count < input->settings.header_line + MIN_SAMPLE_ROW_COUNT && !is_window_final))
        cursor->position = cursor->end;
    of_pool scratch = {};
    reader->dialect = of_infer_csv_dialect(*cursor, &input->settings, &scratch);
    *cursor = reader->dialect.header;
    const bool has_failed = scratch.has_failed;
    of_free_pool(&scratch);
    return has_failed ? of_fail_no_memory(reader->task->error) : ODDSFIT_OK;
}

oddsfit_status of_read_csv_header(of_csv_reader *reader)
{
    const of_input *input = reader->input;
    for (int64_t length = OF_CSV_FIRST_WINDOW_SIZE;;) {
        of_csv_cursor cursor;
        OF_TRY(locate_header(reader, length, &cursor));
        reader->line = cursor.line;
        const bool is_window_final = input->is_at_end && input->length <= length;
        if (cursor.position >= cursor.end && is_window_final)
            return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA,
                           "%s is empty%s; it needs a line of column names, and then the rows",
                           reader->base.name,
                           input->settings.header_line > 1
                               ? OF_SPELL(" after the lines of " OF_CITE(skip))
                               : "");
        if (memchr(input->bytes, 0, (size_t)of_min(input->length, 8)))
            return of_fail_csv_syntax(reader, OF_CSV_INVALID_UTF8, 1, 0);
        reader->quotes_text = cursor.position < cursor.end &&
                              (*cursor.position == '"' || strstr(cursor.position, "\"NA\""));
        const of_csv_status status = cursor.position < cursor.end
                                         ? parse_field_names(reader, &cursor)
                                         : OF_CSV_UNCLOSED_QUOTE;
        if (status == OF_CSV_UNCLOSED_QUOTE && !is_window_final) {
            OF_TRY(of_grow_csv_window(reader, &length));
            continue;
        }
        if (status != OF_CSV_OK)
            return of_fail_csv_syntax(reader, status, reader->line, reader->base.field_count);
        if (reader->base.field_count > MAX_FIELD_COUNT)
            return fail_on_line(reader, reader->line,
                                "the header exceeds the limit of 1,000,000 columns");
        reader->data_offset = input->offset + of_min(cursor.position - input->bytes, input->length);
        reader->data_line = cursor.line + 1;
        return ODDSFIT_OK;
    }
}
