/* A table of strings, and its writers for plain text, Markdown, CSV, HTML and LaTeX. */
#ifndef OF_REPORT_TEXT_TABLE_H
#define OF_REPORT_TEXT_TABLE_H

#include "report/text_format.h"

/* Opens the element that contains an HTML fragment. The MathJax classes stop notebooks from
 * typesetting a name with dollar signs as mathematics. */
#define OF_HTML_CONTAINER "<div class=\"oddsfit tex2jax_ignore mathjax_ignore\">\n"

typedef struct {
    int64_t column_count;
    int64_t text_column_count; // the first columns, which are left-aligned and hold names
    int64_t cell_count, capacity;
    const char **cells; // row-major, starting with the header
} of_text_table;

/* Appends a printable copy of `text`. `pool` records a failure. */
void of_append_cell(of_text_table *table, const char *text, of_pool *pool);

/* Appends `cell` like of_append_cell, and clears it. */
void of_flush_cell(of_text_table *table, of_text *cell);

/* In plain text, an empty header is omitted. */
void of_write_text_table(of_text *out, const of_text_table *table, of_markup markup);

/* Writes the table in one of the ODDSFIT_FORMAT_PAPER_ formats. Except in CSV, `note` follows. */
void of_write_table_document(of_text *out, const of_text_table *table, const char *note,
                             oddsfit_format format);

#endif
