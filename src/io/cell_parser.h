/* Parsing of formatted numbers, dates and times. A cell may be valid in several formats, and a
 * column is parsed in a format in which all its cells are valid. */
#ifndef OF_IO_CELL_PARSER_H
#define OF_IO_CELL_PARSER_H

#include "base/base.h"

/* A bit set of notations and units. A format is one notation together with one unit. */
typedef unsigned of_cell_formats;
enum {
    OF_DECIMAL_POINT = 1,
    OF_DECIMAL_COMMA = 2,
    OF_DAY_FIRST = 4,
    OF_MONTH_FIRST = 8,
    OF_TIME_OF_DAY = 16,
    OF_RATIO = 32, /* such as a titre of 1:20, which resembles a time but has no numeric value */
    OF_NOTATIONS = 63,
    OF_DECIMAL_MARKS = OF_DECIMAL_POINT | OF_DECIMAL_COMMA,
    OF_DATE_ORDERS = OF_DAY_FIRST | OF_MONTH_FIRST,
    /* One notation of each pair that can be confused. The other three are the alternatives. */
    OF_PRIMARY_NOTATIONS = OF_DECIMAL_POINT | OF_DAY_FIRST | OF_TIME_OF_DAY,

    OF_PERCENT = 64,
    OF_CURRENCIES = 0xffff80, /* one bit for each currency; a cell without a symbol has all */
    OF_UNITS = OF_PERCENT | OF_CURRENCIES
};

/* Returns true if the set has at least one notation and one unit. */
static inline bool of_has_valid_format(of_cell_formats formats)
{
    return (formats & OF_NOTATIONS) && (formats & OF_UNITS);
}

typedef struct {
    of_cell_formats formats; /* in which the cell is valid; 0 if there is none */
    double values[2];        /* in the primary notation, and in its alternative */
} of_parsed_cell;

/* Parses a cell as a number if `candidates` has a decimal mark, and otherwise, or if that fails, as
 * a date or time if `candidates` has another notation. Dates are in days since 1970-01-01, and
 * times are fractions of a day. `years_from` is as in of_reader_settings. */
of_parsed_cell of_parse_cell(const char *text, int64_t length, of_cell_formats candidates,
                             int years_from);

/* As of_parse_cell, for a date, a time or both, without leading or trailing spaces. */
of_parsed_cell of_parse_date_time(const char *text, const char *end, int years_from);

/* Returns the reason, with a hint, why a cell that resembles a number or a date is invalid in its
 * column's format, or nullptr for any other text. The result cites options, so pass it to OF_SPELL.
 */
const char *of_explain_format_mismatch(const char *text);

/* Returns the unit of a column with these formats, as of_column_format spells it. */
const char *of_get_unit_name(of_cell_formats formats);

#endif
