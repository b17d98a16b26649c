/* Formats paragraphs, counts and p-values. */
#include "report/text_format.h"

#include "base/unicode.h"
#include "report/escape.h"

#include <math.h>
#include <string.h>

constexpr int LINE_WIDTH = 100;

void of_flush_wrapped_paragraph(of_text *out, of_text *paragraph, int indent)
{
    if (paragraph->length == 0) return;
    of_make_printable(paragraph->bytes);
    int64_t width = 0;
    char *remainder = nullptr;
    for (char *word = strtok_r(paragraph->bytes, " ", &remainder); word;
         word = strtok_r(nullptr, " ", &remainder)) {
        const int64_t word_width = of_get_display_width(word);
        if (width > 0 && width + 1 + word_width > LINE_WIDTH) {
            of_append_format(out, "\n%*s", indent, "");
            width = indent;
        } else if (width > 0) {
            of_append_string(out, " ");
            width++;
        }
        of_append_string(out, word);
        width += word_width;
    }
    of_append_string(out, "\n");
    paragraph->length = 0;
}

void of_flush_paragraph(of_text *out, of_text *paragraph, of_markup markup)
{
    if (markup == OF_PLAIN_TEXT) of_flush_wrapped_paragraph(out, paragraph, 0);
    if (paragraph->length == 0) return;
    of_make_printable(paragraph->bytes);
    of_append_string(out, "<p>");
    of_write_html_text(out, paragraph->bytes);
    of_append_string(out, "</p>\n");
    paragraph->length = 0;
}

void of_write_count(of_text *out, double count, const char *noun)
{
    if (count != floor(count) || count >= 1e15) {
        of_append_format(out, "%.8g", count);
    } else {
        char digits[OF_CELL_SIZE];
        const int length = of_c_snprintf(digits, sizeof digits, "%.0f", count);
        for (int i = 0; i < length; i++)
            of_append_format(out, "%s%c", i > 0 && (length - i) % 3 == 0 ? "," : "", digits[i]);
    }
    if (noun) of_append_format(out, " %s%s", noun, count == 1 ? "" : "s");
}

void of_format_p_value(char cell[OF_CELL_SIZE], double p_value)
{
    if (p_value < 1e-300)
        of_c_snprintf(cell, OF_CELL_SIZE, "<1.0e-300");
    else
        of_c_snprintf(cell, OF_CELL_SIZE, p_value >= 1e-4 ? "%.4f" : "%.1e", p_value);
}
