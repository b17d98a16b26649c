/* Encodes labels with two distinct values as bytes of 0 and 1, by their bit patterns, in one pass
 * and without sorting. */
#include "binding.h"

constexpr Py_ssize_t MIN_PARALLEL_ROWS = 1 << 19;

/* Always inlined with a constant `size`, so that each size gets a specialised loop. */
[[gnu::always_inline]] static inline uint64_t load_bits(const char *values, size_t size,
                                                        Py_ssize_t row)
{
    uint64_t bits = 0;
    memcpy(&bits, values + (size_t)row * size, size);
    return bits;
}

/* Returns false if a value differs from those of both `other_row` and `event_row`. */
[[gnu::always_inline]] static inline bool
encode_items_of_size(const char *values, size_t size, Py_ssize_t first, Py_ssize_t end,
                     Py_ssize_t other_row, Py_ssize_t event_row, uint8_t *restrict classes)
{
    const uint64_t other = load_bits(values, size, other_row),
                   difference = other ^ load_bits(values, size, event_row);
    const int discriminating_bit = __builtin_ctzll(difference);
    uint64_t invalid_bits = 0;
    for (Py_ssize_t i = first; i < end; i++) {
        const uint64_t change = load_bits(values, size, i) ^ other,
                       is_event = change >> discriminating_bit & 1;
        invalid_bits |= change ^ (difference & -is_event);
        classes[i] = (uint8_t)is_event;
    }
    return invalid_bits == 0;
}

static bool encode_range(const Py_buffer *y, Py_ssize_t first, Py_ssize_t end, Py_ssize_t other_row,
                         Py_ssize_t event_row, uint8_t *classes)
{
    switch (y->itemsize) {
    case 1: return encode_items_of_size(y->buf, 1, first, end, other_row, event_row, classes);
    case 2: return encode_items_of_size(y->buf, 2, first, end, other_row, event_row, classes);
    case 4: return encode_items_of_size(y->buf, 4, first, end, other_row, event_row, classes);
    default: return encode_items_of_size(y->buf, 8, first, end, other_row, event_row, classes);
    }
}

static bool encode_in_parallel(const Py_buffer *y, Py_ssize_t other_row, Py_ssize_t event_row,
                               int thread_count, uint8_t *classes)
{
    const Py_ssize_t row_count = y->len / y->itemsize;
    if (row_count < MIN_PARALLEL_ROWS)
        return encode_range(y, 0, row_count, other_row, event_row, classes);
    if (thread_count <= 0) thread_count = oddsfit_get_default_thread_count();
    bool has_two_values = true;
#pragma omp parallel for num_threads(thread_count) reduction(& : has_two_values)
    for (int part = 0; part < thread_count; part++)
        has_two_values &=
            encode_range(y, row_count * part / thread_count, row_count * (part + 1) / thread_count,
                         other_row, event_row, classes);
    return has_two_values;
}

/* Returns 0 if all values are equal. */
static Py_ssize_t find_first_different_row(const Py_buffer *y)
{
    for (Py_ssize_t at = y->itemsize; at < y->len; at += y->itemsize)
        if (memcmp(y->buf, (const char *)y->buf + at, (size_t)y->itemsize) != 0)
            return at / y->itemsize;
    return 0;
}

PyObject *encode_binary_labels(python_call *call, PyObject *args)
{
    PyObject *labels = nullptr, *out = nullptr;
    int thread_count = 0;
    if (!PyArg_ParseTuple(args, "OOi", &labels, &out, &thread_count)) return nullptr;
    void *classes = nullptr;
    const Py_buffer *y = borrow_buffer(call, labels, PyBUF_C_CONTIGUOUS);
    if (!y || !borrow_vector(call, out, y->len / y->itemsize, 1, PyBUF_WRITABLE, &classes))
        return nullptr;
    const Py_ssize_t second = find_first_different_row(y);
    if (second == 0 || y->itemsize > 8 || 8 % y->itemsize != 0 || !classes) Py_RETURN_NONE;
    PyObject *first_label = PySequence_GetItem(labels, 0),
             *second_label = PySequence_GetItem(labels, second);
    const int is_ascending = first_label && second_label
                                 ? PyObject_RichCompareBool(first_label, second_label, Py_LT)
                                 : -1;
    Py_XDECREF(first_label);
    Py_XDECREF(second_label);
    if (is_ascending < 0) return nullptr;
    const Py_ssize_t other_row = is_ascending ? 0 : second, event_row = second - other_row;
    if (!encode_in_parallel(y, other_row, event_row, thread_count, classes)) Py_RETURN_NONE;
    return Py_BuildValue("[nn]", other_row, event_row);
}
