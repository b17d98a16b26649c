/* Exact, locale-independent conversions between decimal text and doubles. */
#ifndef OF_BASE_NUMBERS_H
#define OF_BASE_NUMBERS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The buffer size that of_format_number needs. */
constexpr int OF_NUMBER_SIZE = 32;

/* Returns true if all `length` bytes form one number. It accepts "inf" and rejects "nan". */
bool of_parse_number(const char *text, int64_t length, double *value);

/* As of_parse_number, with `decimal_mark` in place of the point. */
bool of_parse_number_with_mark(const char *text, int64_t length, char decimal_mark, double *value);

/* Parses the number at the start of `text`. Returns its end, or nullptr if there is no number. */
const char *of_scan_number(const char *text, const char *end, double *value);

typedef struct {
    char separator, line_break, decimal_mark;
} of_field_syntax;

/* Parses up to `max_count` consecutive fields of one line into values[0], values[stride], and so
 * on. It stops at a field that is not a plain finite number, quoted or not. Returns the number of
 * fields parsed, and advances *cursor to the end of the last. A line break must precede `end`. */
int64_t of_parse_number_fields(const char **cursor, const char *end, of_field_syntax syntax,
                               int64_t max_count, double *values, int64_t stride);

/* Writes the shortest text that parses back to `value`, without an exponent from 1e-4 to 1e16.
 * `buffer` has OF_NUMBER_SIZE bytes. Returns the length of the text. */
int of_format_number(double value, char *buffer);

/* Returns the double nearest to the shortest decimal that rounds to `value`: 0.2 for 0.2f. */
double of_round_to_shortest_decimal(float value);

#ifdef __cplusplus
}
#endif

#endif
