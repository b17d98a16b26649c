/* Escapes names and labels for HTML, Markdown and CSV. */
#ifndef OF_REPORT_ESCAPE_H
#define OF_REPORT_ESCAPE_H

#include "base/numbers.h"
#include "base/text.h"

#include <math.h>

/* The result is also safe in a quoted attribute and in SVG. */
void of_write_html_text(of_text *out, const char *text);

void of_write_markdown_text(of_text *out, const char *text);

/* Returns `text` as a CSV field, in `pool` if it needs escaping. Distinct texts stay distinct.
 * Line breaks and tabs are quoted, and any other unprintable byte is written as \xHH. */
const char *of_escape_csv_field(const char *text, of_pool *pool);

/* Writes `value` and a comma at `cursor`, in at most OF_NUMBER_SIZE bytes, and returns the next
 * position. NaN gives an empty field. */
static inline char *of_write_csv_number(char *cursor, double value)
{
    if (!isnan(value)) cursor += of_format_number(value, cursor);
    *cursor = ',';
    return cursor + 1;
}

#endif
