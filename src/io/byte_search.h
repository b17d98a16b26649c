/* Vectorised searching and counting of bytes. */
#ifndef OF_IO_BYTE_SEARCH_H
#define OF_IO_BYTE_SEARCH_H

#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

constexpr int OF_SCAN_WIDTH = 16;

/* Returns a mask in which bit i is set if text[i] equals `byte`, for i below OF_SCAN_WIDTH. */
static inline unsigned of_match_byte(const char *text, char byte)
{
#ifdef __SSE2__
    const __m128i bytes = _mm_loadu_si128((const void *)text);
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte)));
#else
    unsigned mask = 0;
    for (int i = 0; i < OF_SCAN_WIDTH; i++) mask |= (unsigned)(text[i] == byte) << i;
    return mask;
#endif
}

/* Returns the first occurrence of `a` or `b`. There must be one, followed by OF_SCAN_WIDTH readable
 * bytes. */
static inline const char *of_find_either_byte(const char *text, char a, char b)
{
    for (;; text += OF_SCAN_WIDTH) {
        const unsigned mask = of_match_byte(text, a) | of_match_byte(text, b);
        if (mask) return text + __builtin_ctz(mask);
    }
}

/* Returns the number of occurrences of `byte` in [start, end). */
int64_t of_count_byte(const char *start, const char *end, char byte);

#endif
