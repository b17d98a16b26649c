/* Access to the values of one Arrow array. Indices are relative to the array's own offset. */
#ifndef OF_IO_ARROW_VALUES_H
#define OF_IO_ARROW_VALUES_H

#include "base/numbers.h"
#include "oddsfit/arrow.h"

typedef struct {
    enum {
        OF_ARROW_UNSUPPORTED,
        OF_ARROW_NULL,
        OF_ARROW_BOOLEAN,
        OF_ARROW_SIGNED,
        OF_ARROW_UNSIGNED,
        OF_ARROW_FLOAT,
        OF_ARROW_DECIMAL,
        OF_ARROW_STRING,
        OF_ARROW_STRING_VIEW
    } kind;
    int width;            /* in bytes, of a value or of a string's offset */
    double units_per_day; /* for dates, timestamps and durations, which are read as days; or 0 */
    bool is_date;         /* a date or a timestamp */
    int scale;            /* of a decimal */
} of_arrow_type;

/* Parses a format string of the Arrow C data interface. */
of_arrow_type of_parse_arrow_type(const char *format);

static inline bool of_is_arrow_text(of_arrow_type type)
{
    return type.kind == OF_ARROW_STRING || type.kind == OF_ARROW_STRING_VIEW;
}

static inline bool of_is_arrow_float32(of_arrow_type type)
{
    return type.kind == OF_ARROW_FLOAT && type.width == 4;
}

static inline bool of_get_arrow_bit(const void *bitmap, int64_t index)
{
    return ((const uint8_t *)bitmap)[index / 8] >> (index % 8) & 1;
}

/* An array without buffers has the null type. Any other array needs a validity bitmap for nulls. */
static inline bool of_may_have_arrow_nulls(const struct ArrowArray *array)
{
    return array->null_count != 0 && (array->n_buffers == 0 || array->buffers[0]);
}

static inline bool of_is_arrow_null(const struct ArrowArray *array, int64_t index)
{
    return of_may_have_arrow_nulls(array) &&
           (array->n_buffers == 0 || !of_get_arrow_bit(array->buffers[0], array->offset + index));
}

/* Converts `count` values of any type except text to doubles. A null becomes NaN. */
void of_read_arrow_numbers(of_arrow_type type, const struct ArrowArray *array, int64_t first,
                           int64_t count, double *numbers);

/* Returns the value of an integer or a boolean, or the bits of a float. */
int64_t of_get_arrow_key(of_arrow_type type, const struct ArrowArray *array, int64_t index);

constexpr int OF_ARROW_LABEL_SIZE = 80; /* a 256-bit decimal has up to 77 digits */

/* Returns the value as a label, or nullptr for a null or NaN. Text points into the array, and other
 * types are formatted in `label_buffer`. */
const char *of_get_arrow_label(of_arrow_type type, const struct ArrowArray *array, int64_t index,
                               char label_buffer[OF_ARROW_LABEL_SIZE], int64_t *length);

#endif
