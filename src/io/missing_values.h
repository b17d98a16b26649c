/* Recognition of missing values. In each function, `missing_values` is the user's
 * nullptr-terminated list of markers, or nullptr for the default markers. */
#ifndef OF_IO_MISSING_VALUES_H
#define OF_IO_MISSING_VALUES_H

#include "base/base.h"

/* Returns true if a cell of a text column is blank or a marker. The default marker is an unquoted
 * NA. */
bool of_is_missing_label(const char *const *missing_values, const char *text, int64_t length,
                         bool is_quoted);
/* Returns true if a cell of a numeric column is empty or a marker, in any letter case. A marker
 * that is a number, such as -99, matches any spelling of that number. */
bool of_is_missing_number(const char *const *missing_values, const char *text, int64_t length);
/* Replaces the values that equal a numeric marker with NaN, and returns their count. With
 * `is_float32`, the markers are rounded to float before the comparison. */
int64_t of_replace_missing_numbers(const char *const *missing_values, bool is_float32,
                                   double *values, int64_t count);
/* Replaces with NaN the days since 1970 that a marker spells as an unambiguous date, such as
 * 1900-01-01, and returns their count. A marker that is a number never matches a date. */
int64_t of_replace_missing_dates(const char *const *missing_values, double *days, int64_t count);

#endif
