/* The set of rows that the separation check has excluded. The CUDA kernels read the same bits. */
#ifndef OF_BACKEND_EXCLUSION_MASK_H
#define OF_BACKEND_EXCLUSION_MASK_H

#include "base/base.h"

/* Bit row * bits_per_row + k excludes class k from the row. A binomial row has one bit, which
 * excludes the row itself. */
typedef struct {
    uint8_t *bits; /* nullptr until the first exclusion */
    int64_t bits_per_row;
} of_exclusion_mask;

static inline int64_t of_count_mask_bytes(const of_exclusion_mask *mask, int64_t row_count)
{
    return of_ceil_div(row_count * mask->bits_per_row, 8);
}

/* `mask->bits` must not be nullptr. */
static inline bool of_is_excluded(const of_exclusion_mask *mask, int64_t row, int64_t class_index)
{
    const int64_t bit = row * mask->bits_per_row + class_index;
    return mask->bits[bit / 8] >> (bit % 8) & 1;
}

/* No other thread may use the same byte of the mask. */
static inline void of_toggle_exclusion(const of_exclusion_mask *mask, int64_t row,
                                       int64_t class_index)
{
    const int64_t bit = row * mask->bits_per_row + class_index;
    mask->bits[bit / 8] ^= (uint8_t)(1U << (bit % 8));
}

/* Returns false only if these rows have no exclusion. It tests complete bytes, which may extend to
 * adjacent rows. */
static inline bool of_may_have_exclusions(const of_exclusion_mask *mask, int64_t first_row,
                                          int64_t row_count)
{
    if (!mask->bits) return false;
    uint8_t any_bits = 0;
    const int64_t end_byte = of_count_mask_bytes(mask, first_row + row_count);
    for (int64_t byte = first_row * mask->bits_per_row / 8; byte < end_byte; byte++)
        any_bits |= mask->bits[byte];
    return any_bits != 0;
}

#endif
