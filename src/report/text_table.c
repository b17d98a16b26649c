/* Writes a table of strings as plain text, Markdown, CSV, HTML or LaTeX. */
#include "report/text_table.h"

#include "base/unicode.h"
#include "report/escape.h"
#include "report/latex.h"

void of_append_cell(of_text_table *table, const char *text, of_pool *pool)
{
    table->cells =
        of_grow_array(pool, table->cells, &table->capacity, table->cell_count + 1, sizeof text);
    text = pool->has_failed ? nullptr : of_copy_printable(pool, text);
    if (text) table->cells[table->cell_count++] = text;
}

void of_flush_cell(of_text_table *table, of_text *cell)
{
    of_append_cell(table, cell->length ? cell->bytes : "", cell->pool);
    cell->length = 0;
}

static bool is_text_cell(const of_text_table *table, int64_t index)
{
    return index % table->column_count < table->text_column_count;
}

static bool is_row_end(const of_text_table *table, int64_t index)
{
    return (index + 1) % table->column_count == 0;
}

/* Returns the display width of each column, or null if memory ran out. */
static int64_t *measure_columns(const of_text_table *table, int64_t min_width, of_pool *pool)
{
    int64_t *widths = OF_NEW(pool, int64_t, table->column_count);
    for (int64_t k = 0; widths && k < table->cell_count; k++) {
        int64_t *width = &widths[k % table->column_count];
        *width = of_max(of_max(min_width, *width), of_get_display_width(table->cells[k]));
    }
    return widths;
}

static void write_padded_cell(of_text *out, const of_text_table *table, int64_t index,
                              const int64_t *widths)
{
    const char *text = table->cells[index];
    const int padding = (int)(widths[index % table->column_count] - of_get_display_width(text));
    const bool is_text = is_text_cell(table, index);
    of_append_format(out, "%*s%s%*s", is_text ? 0 : padding, "", text, is_text ? padding : 0, "");
}

static void write_plain_table(of_text *out, const of_text_table *table)
{
    const int64_t *widths = measure_columns(table, 0, out->pool);
    bool has_header = false;
    for (int64_t k = 0; k < table->column_count; k++) has_header |= table->cells[k][0] != '\0';
    for (int64_t k = has_header ? 0 : table->column_count; widths && k < table->cell_count; k++) {
        write_padded_cell(out, table, k, widths);
        of_append_string(out, is_row_end(table, k) ? "\n" : "  ");
    }
}

static void write_html_table(of_text *out, const of_text_table *table)
{
    of_append_string(out, "<table>\n<thead>\n");
    for (int64_t k = 0; k < table->cell_count; k++) {
        const char *tag = k < table->column_count ? "th" : "td";
        of_append_format(out, "%s<%s style=\"text-align: %s\">",
                         k % table->column_count ? "" : "<tr>", tag,
                         is_text_cell(table, k) ? "left" : "right");
        of_write_html_text(out, table->cells[k]);
        of_append_format(out, "</%s>%s%s", tag, is_row_end(table, k) ? "</tr>\n" : "",
                         k == table->column_count - 1 ? "</thead>\n<tbody>\n" : "");
    }
    of_append_string(out, "</tbody>\n</table>\n");
}

void of_write_text_table(of_text *out, const of_text_table *table, of_markup markup)
{
    if (!out->pool->has_failed)
        (markup == OF_HTML ? write_html_table : write_plain_table)(out, table);
}

/* A spreadsheet would parse a formatted estimate such as "-0.5 (-0.9 to -0.1)" as a formula. A
 * leading space prevents that, and is less visible than the apostrophe that protects names. */
static void write_csv_document(of_text *out, const of_text_table *table)
{
    for (int64_t k = 0; k < table->cell_count; k++) {
        const char *cell = table->cells[k], *field = of_escape_csv_field(cell, out->pool);
        if (!is_text_cell(table, k) && field[0] == '\'')
            of_append_format(out, " %s", cell);
        else
            of_append_string(out, field);
        of_append_string(out, is_row_end(table, k) ? "\n" : ",");
    }
}

/* Writes the row of dashes below the header. A final colon aligns a column to the right. */
static void write_markdown_delimiter_row(of_text *out, const of_text_table *table,
                                         const int64_t *widths)
{
    for (int64_t column = 0; column < table->column_count; column++) {
        of_append_string(out, "| ");
        for (int64_t i = 1; i < widths[column]; i++) of_append_string(out, "-");
        of_append_string(out, is_text_cell(table, column) ? "- " : ": ");
    }
    of_append_string(out, "|\n");
}

/* The cells are padded, so that the source is also readable as plain text. */
static void write_markdown_document(of_text *out, const of_text_table *table, const char *note)
{
    of_text_table escaped = {.column_count = table->column_count,
                             .text_column_count = table->text_column_count};
    of_text cell = {.pool = out->pool};
    for (int64_t k = 0; k < table->cell_count; k++) {
        (is_text_cell(table, k) ? of_write_markdown_text : of_append_string)(&cell,
                                                                             table->cells[k]);
        of_flush_cell(&escaped, &cell);
    }
    const int64_t *widths = measure_columns(&escaped, 3, out->pool);
    for (int64_t k = 0; widths && k < escaped.cell_count; k++) {
        of_append_string(out, "| ");
        write_padded_cell(out, &escaped, k, widths);
        of_append_string(out, is_row_end(table, k) ? " |\n" : " ");
        if (k == table->column_count - 1) write_markdown_delimiter_row(out, table, widths);
    }
    of_append_string(out, "\n");
    of_write_markdown_text(out, note);
    of_append_string(out, "\n");
}

static void write_html_document(of_text *out, const of_text_table *table, const char *note)
{
    of_append_string(out, "<meta charset=\"utf-8\">\n" OF_HTML_CONTAINER);
    write_html_table(out, table);
    of_append_string(out, "<p>");
    of_write_html_text(out, note);
    of_append_string(out, "</p>\n</div>\n");
}

static void write_latex_document(of_text *out, const of_text_table *table, const char *note)
{
    of_append_string(out, "\\begin{tabular}{");
    for (int64_t k = 0; k < table->column_count; k++)
        of_append_string(out, is_text_cell(table, k) ? "l" : "r");
    of_append_string(out, "}\n\\hline\n");
    for (int64_t k = 0; k < table->cell_count; k++) {
        of_write_latex_text(out, table->cells[k]);
        of_append_string(out, is_row_end(table, k) ? " \\\\\n" : " & ");
        if (k == table->column_count - 1) of_append_string(out, "\\hline\n");
    }
    of_append_string(out, "\\hline\n\\end{tabular}\n\n{\\footnotesize ");
    of_write_latex_text(out, note);
    of_append_string(out, "\\par}\n");
}

void of_write_table_document(of_text *out, const of_text_table *table, const char *note,
                             oddsfit_format format)
{
    if (out->pool->has_failed) return;
    switch (format) {
    case ODDSFIT_FORMAT_PAPER_CSV: write_csv_document(out, table); break;
    case ODDSFIT_FORMAT_PAPER_HTML: write_html_document(out, table, note); break;
    case ODDSFIT_FORMAT_PAPER_LATEX: write_latex_document(out, table, note); break;
    default: write_markdown_document(out, table, note);
    }
}
