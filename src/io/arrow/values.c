/* Decodes Arrow's physical layouts: integers, floats, decimals, temporal types and strings. */
#include "io/arrow/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int STRING_VIEW_SIZE = 16;
constexpr int MAX_INLINE_LENGTH = 12;
constexpr int SECONDS_PER_DAY = 86400;
/* 10^22 is the largest power of ten that a double represents exactly. */
constexpr int MAX_EXACT_POWER = 22;

/* The format is "d:precision,scale", followed by ",bits" unless the width is 128 bits. */
static of_arrow_type parse_decimal_type(const char *format)
{
    const char *comma = strchr(format, ',');
    char *rest = nullptr;
    const long scale = comma ? strtol(comma + 1, &rest, 10) : 0,
               bits = rest && *rest == ',' ? strtol(rest + 1, nullptr, 10) : 128;
    if (!comma || labs(scale) > 300 || (bits != 32 && bits != 64 && bits != 128 && bits != 256))
        return (of_arrow_type){};
    return (of_arrow_type){.kind = OF_ARROW_DECIMAL, .width = (int)bits / 8, .scale = (int)scale};
}

/* The format is "td" for dates, "ts" for timestamps or "tD" for durations, followed by the unit. */
static of_arrow_type parse_temporal_type(const char *format)
{
    static const char units[] = "smun";
    if (strcmp(format, "tdD") == 0)
        return (of_arrow_type){
            .kind = OF_ARROW_SIGNED, .width = 4, .units_per_day = 1, .is_date = true};
    const char *unit =
        format[1] && strchr("dsD", format[1]) && format[2] ? strchr(units, format[2]) : nullptr;
    if (!unit) return (of_arrow_type){};
    return (of_arrow_type){.kind = OF_ARROW_SIGNED,
                           .width = 8,
                           .units_per_day = SECONDS_PER_DAY * pow(1000, (double)(unit - units)),
                           .is_date = format[1] != 'D'};
}

of_arrow_type of_parse_arrow_type(const char *format)
{
    static const struct {
        const char *format;
        int kind, width;
    } simple_types[] = {
        {"n", OF_ARROW_NULL, 0},        {"b", OF_ARROW_BOOLEAN, 0},  {"c", OF_ARROW_SIGNED, 1},
        {"s", OF_ARROW_SIGNED, 2},      {"i", OF_ARROW_SIGNED, 4},   {"l", OF_ARROW_SIGNED, 8},
        {"C", OF_ARROW_UNSIGNED, 1},    {"S", OF_ARROW_UNSIGNED, 2}, {"I", OF_ARROW_UNSIGNED, 4},
        {"L", OF_ARROW_UNSIGNED, 8},    {"e", OF_ARROW_FLOAT, 2},    {"f", OF_ARROW_FLOAT, 4},
        {"g", OF_ARROW_FLOAT, 8},       {"u", OF_ARROW_STRING, 4},   {"U", OF_ARROW_STRING, 8},
        {"vu", OF_ARROW_STRING_VIEW, 0}};
    for (size_t k = 0; k < sizeof simple_types / sizeof *simple_types; k++)
        if (strcmp(format, simple_types[k].format) == 0)
            return (of_arrow_type){.kind = simple_types[k].kind, .width = simple_types[k].width};
    if (format[0] == 'd') return parse_decimal_type(format);
    return format[0] == 't' ? parse_temporal_type(format) : (of_arrow_type){};
}

/* Reads element `index` of a buffer of little-endian integers, which need not be aligned. */
static inline int64_t read_integer(const void *buffer, int width, bool is_signed, int64_t index)
{
    uint64_t bits = 0;
    const char *source = (const char *)buffer + index * width;
    switch (width) {
    case 1: memcpy(&bits, source, 1); break;
    case 2: memcpy(&bits, source, 2); break;
    case 4: memcpy(&bits, source, 4); break;
    default: memcpy(&bits, source, 8); return (int64_t)bits;
    }
    const uint64_t sign = is_signed ? (uint64_t)1 << (8 * width - 1) : 0;
    return (int64_t)((bits ^ sign) - sign);
}

int64_t of_get_arrow_key(of_arrow_type type, const struct ArrowArray *array, int64_t index)
{
    if (type.kind == OF_ARROW_BOOLEAN)
        return of_get_arrow_bit(array->buffers[1], array->offset + index);
    return read_integer(array->buffers[1], type.width, type.kind == OF_ARROW_SIGNED,
                        array->offset + index);
}

static double decode_float16(int64_t bits)
{
    const int exponent = (int)(bits >> 10 & 31);
    const double fraction = (double)(bits & 1023);
    const double magnitude = exponent == 31  ? fraction > 0 ? NAN : INFINITY
                             : exponent == 0 ? fraction * 0x1p-24
                                             : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Writes a decimal with all its digits, because an identifier may have more than a double
 * preserves, and returns the length. Its magnitude must exceed 1 unless the scale is 0. */
static int64_t format_decimal(of_arrow_type type, const void *buffer, int64_t index,
                              bool is_negative, char *text)
{
    const int64_t word_count = type.width / 4;
    uint32_t magnitude[8];
    memcpy(magnitude, (const char *)buffer + index * type.width, (size_t)type.width);
    for (int64_t k = 0, carry = 1; is_negative && k < word_count; k++) {
        magnitude[k] = ~magnitude[k] + (uint32_t)carry;
        carry = carry && magnitude[k] == 0;
    }
    char digits[OF_ARROW_LABEL_SIZE];
    int digit_count = 0, zero_count = 0; /* `digits` starts with the least significant digit */
    for (int64_t top_word = word_count - 1; top_word >= 0;) { /* each division yields 9 digits */
        uint64_t remainder = 0;
        for (int64_t k = top_word; k >= 0; k--) {
            remainder = remainder << 32 | magnitude[k];
            magnitude[k] = (uint32_t)(remainder / 1'000'000'000), remainder %= 1'000'000'000;
        }
        while (top_word >= 0 && magnitude[top_word] == 0) top_word--;
        for (int k = 0; k < 9 && (top_word >= 0 || remainder > 0 || digit_count == 0);
             k++, remainder /= 10)
            digits[digit_count++] = (char)('0' + remainder % 10);
    }
    while (zero_count < type.scale && zero_count < digit_count && digits[zero_count] == '0')
        zero_count++;
    int64_t length = 0;
    if (is_negative) text[length++] = '-';
    while (digit_count-- > zero_count) {
        if (digit_count + 1 == type.scale) text[length++] = '.';
        text[length++] = digits[digit_count];
    }
    text[length] = '\0';
    return length;
}

/* A decimal is a little-endian two's complement integer divided by 10^scale, and `power` is
 * 10^|scale|. If both are exact as doubles, the quotient is correctly rounded. Otherwise the
 * decimal's text is parsed. */
static double read_decimal(of_arrow_type type, const void *buffer, int64_t index, double power)
{
    const int64_t word_count = type.width / 4;
    double value = (double)read_integer(buffer, 4, true, index * word_count + word_count - 1);
    for (int64_t k = word_count - 2; k >= 0; k--)
        value = value * 0x1p32 + (double)read_integer(buffer, 4, false, index * word_count + k);
    if (fabs(value) < 0x1p53 && abs(type.scale) <= MAX_EXACT_POWER)
        return type.scale >= 0 ? value / power : value * power;
    char text[OF_ARROW_LABEL_SIZE + 8];
    const int64_t length =
        format_decimal((of_arrow_type){.width = type.width}, buffer, index, value < 0, text);
    of_parse_number(text, length + snprintf(text + length, 8, "e%d", -type.scale), &value);
    return value;
}

static void read_floats(of_arrow_type type, const char *source, int64_t count, double *numbers)
{
    if (type.width == 8) memcpy(numbers, source, (size_t)count * sizeof *numbers);
    for (int64_t i = 0; type.width == 4 && i < count; i++) {
        float value = 0;
        memcpy(&value, source + 4 * i, sizeof value);
        numbers[i] = value;
    }
    for (int64_t i = 0; type.width == 2 && i < count; i++)
        numbers[i] = decode_float16(read_integer(source, 2, false, i));
}

void of_read_arrow_numbers(of_arrow_type type, const struct ArrowArray *array, int64_t first,
                           int64_t count, double *numbers)
{
    if (type.kind == OF_ARROW_NULL) {
        for (int64_t i = 0; i < count; i++) numbers[i] = NAN;
        return;
    }
    if (type.kind == OF_ARROW_FLOAT) {
        read_floats(type, (const char *)array->buffers[1] + (array->offset + first) * type.width,
                    count, numbers);
    } else if (type.kind == OF_ARROW_DECIMAL) {
        const double power = pow(10, abs(type.scale));
        for (int64_t i = 0; i < count; i++)
            numbers[i] = read_decimal(type, array->buffers[1], array->offset + first + i, power);
    } else if (type.kind == OF_ARROW_UNSIGNED && type.width == 8) {
        for (int64_t i = 0; i < count; i++)
            numbers[i] = (double)(uint64_t)of_get_arrow_key(type, array, first + i);
    } else {
        for (int64_t i = 0; i < count; i++)
            numbers[i] = (double)of_get_arrow_key(type, array, first + i);
    }
    /* Databases store an infinite date as the largest integer of its type. */
    const double infinite_date = type.width == 4 ? INT32_MAX : 0x1p63;
    for (int64_t i = 0; type.units_per_day > 0 && i < count; i++)
        numbers[i] = fabs(numbers[i]) >= infinite_date ? copysign(INFINITY, numbers[i])
                                                       : numbers[i] / type.units_per_day;
    for (int64_t i = 0; of_may_have_arrow_nulls(array) && i < count; i++)
        if (of_is_arrow_null(array, first + i)) numbers[i] = NAN;
}

/* Returns a string of either layout; `index` includes the array's offset. A view has a length, and
 * then either the inline bytes or a prefix, a buffer index and an offset. */
static const char *get_string_value(of_arrow_type type, const struct ArrowArray *array,
                                    int64_t index, int64_t *length)
{
    if (type.kind == OF_ARROW_STRING) {
        const int64_t start = read_integer(array->buffers[1], type.width, true, index);
        *length = read_integer(array->buffers[1], type.width, true, index + 1) - start;
        return *length > 0 ? (const char *)array->buffers[2] + start : "";
    }
    const char *view = (const char *)array->buffers[1] + index * STRING_VIEW_SIZE;
    *length = read_integer(view, 4, true, 0);
    if (*length <= MAX_INLINE_LENGTH) return view + 4;
    return (const char *)array->buffers[2 + read_integer(view, 4, true, 2)] +
           read_integer(view, 4, true, 3);
}

const char *of_get_arrow_label(of_arrow_type type, const struct ArrowArray *array, int64_t index,
                               char label_buffer[OF_ARROW_LABEL_SIZE], int64_t *length)
{
    if (type.kind == OF_ARROW_NULL || of_is_arrow_null(array, index)) return nullptr;
    if (of_is_arrow_text(type)) return get_string_value(type, array, array->offset + index, length);
    double value = 0;
    of_read_arrow_numbers(type, array, index, 1, &value);
    if (of_is_arrow_float32(type)) value = of_round_to_shortest_decimal((float)value);
    const bool is_large = fabs(value) >= 1e15; /* the double may have lost digits */
    if (type.kind == OF_ARROW_BOOLEAN)
        *length = snprintf(label_buffer, OF_NUMBER_SIZE, "%s", value > 0 ? "True" : "False");
    else if (type.kind == OF_ARROW_UNSIGNED && is_large)
        *length = snprintf(label_buffer, OF_NUMBER_SIZE, "%" PRIu64,
                           (uint64_t)of_get_arrow_key(type, array, index));
    else if (type.kind == OF_ARROW_SIGNED && type.units_per_day == 0 && is_large)
        *length = snprintf(label_buffer, OF_NUMBER_SIZE, "%" PRId64,
                           of_get_arrow_key(type, array, index));
    else if (type.kind == OF_ARROW_DECIMAL && type.scale >= 0 && is_large)
        *length =
            format_decimal(type, array->buffers[1], array->offset + index, value < 0, label_buffer);
    else
        *length = of_format_number(value, label_buffer);
    return isnan(value) ? nullptr : label_buffer;
}
