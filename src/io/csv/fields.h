/* Splits delimited text into fields (RFC 4180). The text must end with a line break, followed by
 * OF_INPUT_PADDING readable bytes. */
#ifndef OF_IO_CSV_FIELDS_H
#define OF_IO_CSV_FIELDS_H

#include "base/text.h"
#include "io/byte_search.h"

#include <string.h>

typedef struct {
    const char *position, *end;
    char separator;  /* ' ' stands for any run of blanks */
    char line_break; /* '\n', or '\r' in a file that has only those */
    int64_t line;    /* incremented at each line break */
} of_csv_cursor;

typedef struct {
    const char *text; /* without the enclosing quotes or, if unquoted, without outer blanks */
    int64_t length;
    bool is_quoted, has_doubled_quotes;
} of_field_view;

typedef enum { OF_FIELD_OK, OF_FIELD_UNCLOSED, OF_FIELD_TEXT_AFTER_QUOTE } of_field_status;

/* Returns true for a space, and for a tab or CR that is not a delimiter in this file. */
static inline bool of_is_blank(const of_csv_cursor *cursor, char c)
{
    return c == ' ' || (c == '\t' && cursor->separator != '\t') ||
           (c == '\r' && cursor->line_break != '\r');
}

static inline void of_skip_blanks(of_csv_cursor *cursor)
{
    while (of_is_blank(cursor, *cursor->position)) cursor->position++;
}

/* Advances from the end of a field's text to the separator or line break that terminates it. In a
 * run of separating spaces, that is the last space. */
static inline void of_skip_to_field_end(of_csv_cursor *cursor)
{
    const char *start = cursor->position;
    of_skip_blanks(cursor);
    if (cursor->separator == ' ' && cursor->position > start &&
        *cursor->position != cursor->line_break)
        cursor->position--;
}

/* As of_read_field, with the cursor at an opening quote. */
static inline of_field_status of_read_quoted_field(of_csv_cursor *cursor, of_field_view *field)
{
    *field = (of_field_view){.text = cursor->position + 1, .is_quoted = true};
    for (const char *position = field->text;; position++) {
        if (position >= cursor->end) return OF_FIELD_UNCLOSED;
        position = of_find_either_byte(position, '"', cursor->line_break);
        if (*position != '"') {
            cursor->line++;
        } else if (position[1] == '"') {
            field->has_doubled_quotes = true;
            position++;
        } else {
            field->length = position - field->text;
            cursor->position = position + 1;
            of_skip_to_field_end(cursor);
            return *cursor->position == cursor->separator || *cursor->position == cursor->line_break
                       ? OF_FIELD_OK
                       : OF_FIELD_TEXT_AFTER_QUOTE;
        }
    }
}

/* Reads one field, and leaves the cursor on the separator or line break that terminates it. A quote
 * inside an unquoted field is an ordinary character. */
static inline of_field_status of_read_field(of_csv_cursor *cursor, of_field_view *field)
{
    of_skip_blanks(cursor);
    if (*cursor->position == '"') return of_read_quoted_field(cursor, field);
    const char *start = cursor->position,
               *end = of_find_either_byte(start, cursor->separator, cursor->line_break);
    cursor->position = end;
    if (cursor->separator == ' ') of_skip_to_field_end(cursor);
    while (end > start && of_is_blank(cursor, end[-1])) end--;
    *field = (of_field_view){.text = start, .length = end - start};
    return OF_FIELD_OK;
}

/* Skips up to `count` fields that each end in a separator and contain no quote. Returns the number
 * skipped. */
static inline int64_t of_skip_plain_fields(of_csv_cursor *cursor, int64_t count)
{
    int64_t skipped_count = 0;
    if (cursor->separator == ' ' || *cursor->position == '"') return 0;
    for (const char *position = cursor->position;; position += OF_SCAN_WIDTH) {
        const unsigned stop_mask =
            of_match_byte(position, '"') | of_match_byte(position, cursor->line_break);
        for (unsigned separator_mask =
                 of_match_byte(position, cursor->separator) & (stop_mask - 1) & ~stop_mask;
             separator_mask; separator_mask &= separator_mask - 1) {
            cursor->position = position + __builtin_ctz(separator_mask) + 1;
            if (++skipped_count == count) return skipped_count;
        }
        if (stop_mask) return skipped_count;
    }
}

/* Returns the line break that ends the line at `position` if all its fields are empty, and
 * otherwise nullptr. */
static inline const char *of_find_empty_row_end(const of_csv_cursor *cursor, const char *position)
{
    while (*position == cursor->separator || of_is_blank(cursor, *position) ||
           (*position == '"' && position[1] == '"' && position[2] != '"'))
        position += 1 + (*position == '"');
    return *position == cursor->line_break ? position : nullptr;
}

/* Replaces each doubled quote with a single one, in a copy of the field in `scratch`. */
static inline void of_unescape_quotes(of_field_view *field, of_text *scratch)
{
    if (!field->has_doubled_quotes) return;
    scratch->length = 0;
    if (scratch->capacity <= field->length + OF_SCAN_WIDTH &&
        !of_reserve_text(scratch, field->length + OF_SCAN_WIDTH))
        return;
    char *output = scratch->bytes;
    for (const char *position = field->text, *end = position + field->length; position < end;) {
        const unsigned quote_mask = of_match_byte(position, '"');
        const int64_t copied_length =
            of_min(end - position, quote_mask ? __builtin_ctz(quote_mask) + 1 : OF_SCAN_WIDTH);
        memcpy(output, position, OF_SCAN_WIDTH);
        output += copied_length;
        position += copied_length + (quote_mask != 0);
    }
    field->text = scratch->bytes;
    field->length = output - scratch->bytes;
}

#endif
