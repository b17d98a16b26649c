/* Matches cells and values against the markers of missing values. */
#include "io/missing_values.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "io/cell_parser.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* Returns true if `text` equals one of the `markers` under `compare`. */
static bool is_listed(const char *const *markers, const char *text, int64_t length,
                      int (*compare)(const char *, const char *, size_t))
{
    for (; *markers; markers++)
        if (strlen(*markers) == (size_t)length && compare(*markers, text, (size_t)length) == 0)
            return true;
    return false;
}

static bool is_ascii_graphic(char byte) { return byte > ' ' && !(byte & 0x80); }

bool of_is_missing_label(const char *const *missing_values, const char *text, int64_t length,
                         bool is_quoted)
{
    if (missing_values && is_listed(missing_values, text, length, strncmp)) return true;
    if (length > 0 && !(is_ascii_graphic(text[0]) && is_ascii_graphic(text[length - 1])))
        of_trim_spaces(&text, &length);
    if (length == 0) return true;
    if (missing_values) return is_listed(missing_values, text, length, strncmp);
    return length == 2 && !is_quoted && text[0] == 'N' && text[1] == 'A';
}

bool of_is_missing_number(const char *const *missing_values, const char *text, int64_t length)
{
    static const char *const default_markers[] = {"NA", "N/A", "#N/A", "NaN", "NULL", ".", nullptr};
    if (length == 0 ||
        is_listed(missing_values ? missing_values : default_markers, text, length, strncasecmp))
        return true;
    double value = 0;
    return missing_values && of_parse_number(text, length, &value) &&
           of_replace_missing_numbers(missing_values, false, &value, 1);
}

int64_t of_replace_missing_numbers(const char *const *missing_values, bool is_float32,
                                   double *values, int64_t count)
{
    int64_t replaced_count = 0;
    for (; missing_values && *missing_values; missing_values++) {
        double marker_value = 0;
        if (!of_parse_number(*missing_values, (int64_t)strlen(*missing_values), &marker_value))
            continue;
        if (is_float32 && fabs(marker_value) <= FLT_MAX) marker_value = (float)marker_value;
        for (int64_t i = 0; i < count; i++)
            if (values[i] == marker_value) values[i] = NAN, replaced_count++;
    }
    return replaced_count;
}

int64_t of_replace_missing_dates(const char *const *missing_values, double *days, int64_t count)
{
    int64_t replaced_count = 0;
    for (; missing_values && *missing_values; missing_values++) {
        const of_parsed_cell date =
            of_parse_cell(*missing_values, (int64_t)strlen(*missing_values), OF_DATE_ORDERS, 0);
        const of_cell_formats orders = date.formats & OF_DATE_ORDERS;
        if (!orders || (orders == OF_DATE_ORDERS && date.values[0] != date.values[1])) continue;
        for (int64_t i = 0; i < count; i++)
            if (days[i] == date.values[orders == OF_MONTH_FIRST]) days[i] = NAN, replaced_count++;
    }
    return replaced_count;
}
