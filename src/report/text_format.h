/* Formats paragraphs, counts and p-values. */
#ifndef OF_REPORT_TEXT_FORMAT_H
#define OF_REPORT_TEXT_FORMAT_H

#include "base/text.h"

typedef enum : uint8_t { OF_PLAIN_TEXT, OF_HTML } of_markup;

constexpr int OF_CELL_SIZE = 32; // bytes for one formatted number

/* Writes `paragraph` as printable text, wrapped to the line width, and then clears it. Lines after
 * the first are indented by `indent` spaces. An empty paragraph writes nothing. */
void of_flush_wrapped_paragraph(of_text *out, of_text *paragraph, int indent);

/* Like of_flush_wrapped_paragraph without an indent, or writes a <p> element for OF_HTML. */
void of_flush_paragraph(of_text *out, of_text *paragraph, of_markup markup);

/* Writes `count` with thousands separators. `noun`, unless it is null, follows in the singular or
 * with a plural s. */
void of_write_count(of_text *out, double count, const char *noun);

void of_format_p_value(char cell[OF_CELL_SIZE], double p_value);

#endif
