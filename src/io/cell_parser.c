/* Parses numbers with digit grouping, decimal commas, currency symbols and percent signs. */
#include "io/cell_parser.h"

#include "base/numbers.h"
#include "base/option_citation.h"
#include "base/unicode.h"

#include <string.h>

constexpr int MAX_CELL_LENGTH = 80;

/* The unparsed part of a cell, which shrinks from both ends. */
typedef struct {
    const char *start, *end;
} text_span;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Removes Unicode spaces from both ends. A final digit skips the slow test for a trailing space. */
static void trim_span(text_span *span)
{
    for (int size = 0; (size = of_get_space_length(span->start, span->end));) span->start += size;
    for (int size = 1; size <= 3 && size <= span->end - span->start && !is_digit(span->end[-1]);
         size++)
        if (of_get_space_length(span->end - size, span->end) == size) span->end -= size, size = 0;
}

/* Removes `affix` and adjacent spaces from the start or, with `is_suffix`, the end of `span`.
 * Returns false if it is not there. */
static bool strip_affix(text_span *span, const char *affix, bool is_suffix)
{
    if (span->start == span->end) return false;
    if (!is_suffix && *span->start != *affix) return false;
    const int64_t length = (int64_t)strlen(affix);
    if (span->end - span->start < length ||
        memcmp(is_suffix ? span->end - length : span->start, affix, (size_t)length) != 0)
        return false;
    if (is_suffix)
        span->end -= length;
    else
        span->start += length;
    trim_span(span);
    return true;
}

/* In the order of the unit bits of of_cell_formats. */
static const char *const UNIT_SYMBOLS[] = {
    "%",      "$",      "\u20ac", "\u00a3", "\u00a5", "\uffe5", "\u20b9", "\u20a9",  "\u20bd",
    "\u20ba", "\u20aa", "R$",     "CHF",    "USD",    "EUR",    "GBP",    "z\u0142", "kr"};

const char *of_get_unit_name(of_cell_formats formats)
{
    if (!(formats & OF_DECIMAL_MARKS)) return formats & OF_DATE_ORDERS ? "date" : "time";
    const of_cell_formats units = formats & OF_UNITS;
    return units && !(units & (units - 1)) ? UNIT_SYMBOLS[__builtin_ctz(units / OF_PERCENT)] : "";
}

/* Removes a leading or trailing unit symbol and returns its bit, or OF_CURRENCIES if there is none.
 */
static of_cell_formats strip_unit(text_span *span)
{
    for (int is_suffix = 0; is_suffix < 2; is_suffix++)
        for (size_t k = 0;
             k < sizeof UNIT_SYMBOLS / sizeof *UNIT_SYMBOLS && span->start < span->end &&
             !is_digit(*(is_suffix ? span->end - 1 : span->start));
             k++)
            if (strip_affix(span, UNIT_SYMBOLS[k], is_suffix))
                return (of_cell_formats)OF_PERCENT << k;
    return OF_CURRENCIES;
}

static bool strip_minus(text_span *span)
{
    return strip_affix(span, "-", false) || strip_affix(span, "\u2212", false);
}

/* Returns the length in bytes of the thousands separator at `position`, or 0. */
static int get_group_separator_length(const char *position, const char *end, char decimal_mark)
{
    if (*position == (decimal_mark == '.' ? ',' : '.') || *position == '\'') return 1;
    return end - position >= 3 && memcmp(position, "\u2019", 3) == 0
               ? 3
               : of_get_space_length(position, end);
}

/* Copies the integer part to *output without its group separators. Returns its end, or nullptr if
 * the grouping is invalid. Groups have three digits or, in the Indian system, two except for the
 * last. */
static const char *copy_integer_part(text_span span, char decimal_mark, char **output)
{
    const char *position = span.start, *first_separator = nullptr;
    for (int group_index = 0, middle_group_length = 0;; group_index++) {
        const char *group_start = position;
        while (position < span.end && is_digit(*position)) *(*output)++ = *position++;
        const int digit_count = (int)(position - group_start),
                  separator_length =
                      position < span.end
                          ? get_group_separator_length(position, span.end, decimal_mark)
                          : 0;
        if (separator_length == 0) return group_index == 0 || digit_count == 3 ? position : nullptr;
        if (group_index == 0) first_separator = position;
        if (group_index == 1) middle_group_length = digit_count == 2 && *position == ',' ? 2 : 3;
        if (group_index == 0 ? digit_count == 0 || digit_count > 3 || *group_start == '0'
                             : digit_count != middle_group_length || *position != *first_separator)
            return nullptr;
        position += separator_length;
    }
}

/* Parses an unsigned number without a unit. A percentage is scaled by appending an exponent to its
 * text, so that 68.1% equals 0.681 exactly. */
static bool parse_magnitude(text_span span, char decimal_mark, bool is_percentage, double *value)
{
    char plain[MAX_CELL_LENGTH + 4], *output = plain;
    const char *position = copy_integer_part(span, decimal_mark, &output);
    if (!position || (output == plain && (position == span.end || *position != decimal_mark)))
        return false;
    bool has_exponent = false;
    for (; position < span.end; position++) has_exponent |= (*output++ = *position) > '9';
    if (is_percentage && !has_exponent) output = stpcpy(output, "e-2");
    if (!of_parse_number_with_mark(plain, output - plain, decimal_mark, value)) return false;
    if (is_percentage && has_exponent) *value /= 100;
    return true;
}

/* Parses a number with an optional sign and unit, under each decimal mark in `candidates`. Zero is
 * valid as a percentage even without the symbol. */
static of_parsed_cell parse_formatted_number(text_span span, of_cell_formats candidates)
{
    of_parsed_cell cell = {};
    /* No number contains the mark LF, so this accepts only an integer or infinity. */
    if (of_parse_number_with_mark(span.start, span.end - span.start, '\n', cell.values))
        return (of_parsed_cell){OF_DECIMAL_MARKS | OF_CURRENCIES |
                                    (cell.values[0] == 0 ? OF_PERCENT : 0),
                                {cell.values[0], cell.values[0]}};
    bool is_negative = strip_minus(&span);
    if (!is_negative) strip_affix(&span, "+", false);
    of_cell_formats units = strip_unit(&span);
    /* Parentheses are the accounting notation for a negative amount. */
    const bool is_parenthesised =
        !is_negative && span.end - span.start > 2 && *span.start == '(' && span.end[-1] == ')';
    if (is_parenthesised) span.start++, span.end--;
    if (is_parenthesised && units == OF_CURRENCIES) units = strip_unit(&span);
    if (is_parenthesised && units == OF_CURRENCIES && span.end - span.start < 3)
        return cell; /* a cell such as (1) is more likely a label */
    is_negative = is_negative || is_parenthesised || strip_minus(&span);
    for (int k = 0; k < 2; k++) {
        const of_cell_formats notation = k ? OF_DECIMAL_COMMA : OF_DECIMAL_POINT;
        if (!(candidates & notation) ||
            !parse_magnitude(span, k ? ',' : '.', units == OF_PERCENT, &cell.values[k]))
            continue;
        cell.formats |=
            notation | units | (cell.values[k] == 0 && units == OF_CURRENCIES ? OF_PERCENT : 0);
        if (is_negative) cell.values[k] = -cell.values[k];
    }
    return cell;
}

of_parsed_cell of_parse_cell(const char *text, int64_t length, of_cell_formats candidates,
                             int years_from)
{
    text_span span = {text, text + length};
    trim_span(&span);
    if (span.start == span.end || span.end - span.start > MAX_CELL_LENGTH)
        return (of_parsed_cell){};
    const of_parsed_cell cell = candidates & OF_DECIMAL_MARKS
                                    ? parse_formatted_number(span, candidates)
                                    : (of_parsed_cell){};
    return cell.formats || !(candidates & OF_NOTATIONS & ~OF_DECIMAL_MARKS)
               ? cell
               : of_parse_date_time(span.start, span.end, years_from);
}

const char *of_explain_format_mismatch(const char *text)
{
    const int64_t length = (int64_t)strlen(text);
    const of_cell_formats formats = of_parse_cell(text, length, OF_NOTATIONS, 0).formats;
    if (formats & OF_DATE_ORDERS)
        return "no single date format matches the whole column; use one format, such as "
               "2024-01-31, and check " OF_CITE(dates);
    if (formats)
        return "no single decimal mark, currency or unit matches the whole column; use one format "
               "for all values, and check " OF_CITE(decimal);
    if (of_parse_cell(text, length, OF_DATE_ORDERS, 2000).formats)
        return "its century is not known; give the first year that two digits can mean, as "
               "in " OF_CITE_VALUE(years_from, "1950");
    return nullptr;
}
