/* Escapes names and labels for HTML, Markdown and CSV. */
#include "report/escape.h"

#include "design/levels.h"

#include <string.h>

void of_write_html_text(of_text *out, const char *text)
{
    for (; *text; text++) of_append_format(out, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
}

/* Returns true if the character at `cursor` would make a bare URL a link, as in GitHub's dialect.
 */
static bool is_autolink_trigger(const char *text, const char *cursor)
{
    return (*cursor == ':' && cursor[1] == '/') ||
           (*cursor == '.' && cursor - text >= 3 && strncmp(cursor - 3, "www", 3) == 0);
}

/* HTML characters become entities, because not every dialect accepts a backslash before them. */
void of_write_markdown_text(of_text *out, const char *text)
{
    for (const char *cursor = text; *cursor; cursor++) {
        if (strchr("<>&", *cursor))
            of_append_string(out, *cursor == '<' ? "&lt;" : *cursor == '>' ? "&gt;" : "&amp;");
        else if (is_autolink_trigger(text, cursor))
            of_append_format(out, "&#%d;", *cursor);
        else
            of_append_format(out, strchr("\\`*_[]{}|~^$@", *cursor) ? "\\%c" : "%c", *cursor);
    }
}

/* A spreadsheet evaluates a cell that starts like a formula, unless an apostrophe precedes it. Text
 * that already has such apostrophes needs one more, so that the escaping is reversible. */
static bool needs_formula_escape(const char *text)
{
    const char *unescaped = text + strspn(text, "'");
    return *unescaped && strchr("=+-@\t\r\n", *unescaped) &&
           !of_parse_numeric_label(unescaped, &(double){});
}

static bool is_printable_string(const char *text)
{
    for (int length = 0; (length = of_get_printable_length(text));) text += length;
    return !*text;
}

const char *of_escape_csv_field(const char *text, of_pool *pool)
{
    const bool needs_apostrophe = needs_formula_escape(text);
    const bool needs_quotes = strpbrk(text, ",\"\n\t") || strcmp(text, "NA") == 0;
    if (!needs_apostrophe && !needs_quotes && is_printable_string(text)) return text;
    of_text field = {.pool = pool};
    of_append_format(&field, "%s%s", needs_quotes ? "\"" : "", needs_apostrophe ? "'" : "");
    for (const char *cursor = text; *cursor;) {
        const bool is_whitespace =
            *cursor == '\n' || *cursor == '\t' || (*cursor == '\r' && cursor[1] == '\n');
        const int length = is_whitespace ? 1 : of_get_printable_length(cursor);
        if (length > 0)
            of_append_bytes(&field, cursor, length);
        else
            of_append_format(&field, "\\x%02x", (unsigned char)*cursor);
        if (*cursor == '"') of_append_string(&field, "\"");
        cursor += of_max(1, length);
    }
    of_append_string(&field, needs_quotes ? "\"" : "");
    return of_get_string(&field);
}
