/* Number conversion through fast_float and std::to_chars, which have no C interface. */
#include "base/numbers.h"

#include <charconv>
#include <cmath>
#include <fast_float/fast_float.h>

__attribute__((flatten)) const char *of_scan_number(const char *text, const char *end,
                                                    double *value)
{
    if (end - text > 1 && text[0] == '+' && text[1] != '-') text++;
    const auto result = fast_float::from_chars(text, end, *value);
    /* A number that is out of range still yields 0 or infinity. */
    return result.ec == std::errc::invalid_argument || std::isnan(*value) ? nullptr : result.ptr;
}

bool of_parse_number(const char *text, int64_t length, double *value)
{
    return length > 0 && of_scan_number(text, text + length, value) == text + length;
}

__attribute__((flatten)) bool of_parse_number_with_mark(const char *text, int64_t length,
                                                        char decimal_mark, double *value)
{
    const char *end = text + length;
    if (length > 1 && text[0] == '+' && text[1] != '-') text++;
    const fast_float::parse_options options{fast_float::chars_format::general, decimal_mark};
    return length > 0 && fast_float::from_chars_advanced(text, end, *value, options).ptr == end &&
           !std::isnan(*value);
}

__attribute__((flatten)) int64_t of_parse_number_fields(const char **cursor, const char *end,
                                                        of_field_syntax syntax, int64_t max_count,
                                                        double *values, int64_t stride)
{
    const char *field = *cursor;
    const char *last_end = field;
    const fast_float::parse_options options{fast_float::chars_format::general, syntax.decimal_mark};
    int64_t parsed_count = 0;
    while (parsed_count < max_count) {
        const bool is_quoted = *field == '"';
        if (__builtin_expect(is_quoted, 0)) field++;
        /* The sign is unpredictable in data, so it is handled here without a branch. */
        const bool is_negative = *field == '-';
        const char *digits = field + is_negative;
        if (static_cast<unsigned char>(*digits - '0') > 9) break;
        double value = 0;
        const char *number_end = fast_float::from_chars_advanced(digits, end, value, options).ptr;
        if (std::isinf(value) || (is_quoted && *number_end++ != '"')) break;
        if (*number_end != syntax.separator && *number_end != syntax.line_break &&
            !(*number_end == '\r' && number_end[1] == '\n'))
            break;
        values[parsed_count++ * stride] = value * (1 - 2 * static_cast<int>(is_negative));
        last_end = number_end;
        if (*number_end != syntax.separator) break;
        field = number_end + 1;
    }
    *cursor = last_end;
    return parsed_count;
}

int of_format_number(double value, char *buffer)
{
    char *const limit = buffer + OF_NUMBER_SIZE - 1;
    const double magnitude = std::fabs(value);
    char *end = nullptr;
    if (magnitude < 1e15 && value == std::trunc(value)) /* much faster, and writes -0 as 0 */
        end = std::to_chars(buffer, limit, static_cast<int64_t>(value)).ptr;
    else if (magnitude >= 1e-4 && magnitude < 1e16)
        end = std::to_chars(buffer, limit, value, std::chars_format::fixed).ptr;
    else
        end = std::to_chars(buffer, limit, value).ptr;
    *end = '\0';
    return static_cast<int>(end - buffer);
}

double of_round_to_shortest_decimal(float value)
{
    char text[OF_NUMBER_SIZE];
    double decimal = value;
    fast_float::from_chars(text, std::to_chars(text, text + sizeof text, value).ptr, decimal);
    return decimal;
}
