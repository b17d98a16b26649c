/* The SIMD vector type of the instruction set being compiled, and the operations on it that the
 * compiler's vector extensions lack or compile poorly. */
#ifndef OF_KERNELS_VECTOR_H
#define OF_KERNELS_VECTOR_H

#include "kernels/kernels.h"

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#ifdef OF_SANITIZED /* with a check on each access, unrolled tiles take minutes to compile */
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

/* A tile of TILE_ROWS by TILE_VECTORS accumulators, with its operands, fills the registers. */
#if defined(__AVX512F__)
#define LANES 8
#define TILE_ROWS 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#define X86(operation) _mm512_##operation
#elif defined(__AVX2__)
#define LANES 4
#define TILE_ROWS 4
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#define X86(operation) _mm256_##operation
#else
#define LANES 2
#define TILE_ROWS 4
#define EVEN_LANES 0, 2
#define ODD_LANES 1, 3
#define X86(operation) _mm_##operation
#endif
#define TILE_VECTORS 3
constexpr int64_t CACHE_LINE_BYTES = 64;

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef int64_t vec_bits __attribute__((vector_size(8 * LANES)));
typedef float vec_float32 __attribute__((vector_size(8 * LANES)));      /* 2 * LANES elements */
typedef float half_vec_float32 __attribute__((vector_size(4 * LANES))); /* LANES elements */

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vec_bits){__VA_ARGS__})
#endif

INLINE vec vec_splat(double value) { return value - (vec){0}; }
INLINE vec vec_select(vec_bits mask, vec if_true, vec if_false)
{
    return (vec)((mask & (vec_bits)if_true) | (~mask & (vec_bits)if_false));
}
INLINE vec vec_abs(vec v) { return (vec)((vec_bits)v & INT64_MAX); }

#ifdef __x86_64__
INLINE vec vec_max(vec a, vec b) { return X86(max_pd)(a, b); }
INLINE vec vec_sqrt(vec v) { return X86(sqrt_pd)(v); }
#else
INLINE vec vec_max(vec a, vec b) { return (vec)vmaxq_f64((float64x2_t)a, (float64x2_t)b); }
INLINE vec vec_sqrt(vec v) { return (vec)vsqrtq_f64((float64x2_t)v); }
#endif

INLINE vec vec_load(const double *address)
{
    vec v;
    memcpy(&v, address, sizeof v);
    return v;
}

INLINE void vec_store(double *address, vec v) { memcpy(address, &v, sizeof v); }

INLINE vec load_floats(const float *address)
{
    half_vec_float32 v;
    memcpy(&v, address, sizeof v);
#if LANES > 2
    return X86(cvtps_pd)(v);
#else
    return __builtin_convertvector(v, vec);
#endif
}

INLINE void store_floats(float *address, vec v)
{
#if LANES > 2
    const half_vec_float32 rounded = X86(cvtpd_ps)(v);
#else
    const half_vec_float32 rounded = __builtin_convertvector(v, half_vec_float32);
#endif
    memcpy(address, &rounded, sizeof rounded);
}

/* Converts the lower or upper half of `v` to float64. */
INLINE vec widen_half(vec_float32 v, bool is_upper)
{
#if LANES == 8
    return _mm512_cvtps_pd(is_upper ? _mm512_extractf32x8_ps(v, 1) : _mm512_castps512_ps256(v));
#elif LANES == 4
    return _mm256_cvtps_pd(is_upper ? _mm256_extractf128_ps(v, 1) : _mm256_castps256_ps128(v));
#else
    return is_upper ? (vec){v[2], v[3]} : (vec){v[0], v[1]};
#endif
}

/* Loads from a float32 or float64 array. `is_float32` is a constant in every caller, so each type
 * gets its own loop. */
INLINE vec load_typed(bool is_float32, const void *base, int64_t index)
{
    return is_float32 ? load_floats((const float *)base + index)
                      : vec_load((const double *)base + index);
}

/* Loads `count` elements and pads with zeros, for the end of an array that has no padding. */
INLINE vec load_partial(bool is_float32, const void *base, int64_t index, int64_t count)
{
    if (count >= LANES) return load_typed(is_float32, base, index);
    double lanes[LANES] = {};
    for (int64_t i = 0; i < count; i++)
        lanes[i] =
            is_float32 ? ((const float *)base)[index + i] : ((const double *)base)[index + i];
    return vec_load(lanes);
}

INLINE double sum_lanes(vec v)
{
    UNROLL
    for (int width = LANES; width > 1; width /= 2)
        v = SHUFFLE(v, v, EVEN_LANES) + SHUFFLE(v, v, ODD_LANES);
    return v[0];
}

/* Returns the vector whose lane i is the sum of the lanes of v[i]. Overwrites `v`. */
INLINE vec sum_each_vector(vec *v)
{
    UNROLL
    for (int count = LANES / 2; count >= 1; count /= 2) {
        UNROLL
        for (int64_t i = 0; i < count; i++)
            v[i] = SHUFFLE(v[2 * i], v[2 * i + 1], EVEN_LANES) +
                   SHUFFLE(v[2 * i], v[2 * i + 1], ODD_LANES);
    }
    return v[0];
}

/* Transposes LANES vectors in place. */
INLINE void transpose_square(vec *v)
{
    UNROLL
    for (int stage = 1; stage < LANES; stage *= 2) {
        vec next[LANES];
        UNROLL
        for (int64_t i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(v[2 * i], v[2 * i + 1], EVEN_LANES);
            next[i + LANES / 2] = SHUFFLE(v[2 * i], v[2 * i + 1], ODD_LANES);
        }
        UNROLL
        for (int i = 0; i < LANES; i++) v[i] = next[i];
    }
}

INLINE int64_t get_type_size(bool is_float32)
{
    return is_float32 ? sizeof(float) : sizeof(double);
}

/* The address need not be valid, so it is computed as an integer. */
INLINE void prefetch_l1(const void *base, int64_t bytes)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes));
}

/* As prefetch_l1, into the second-level cache. */
INLINE void prefetch_l2(const void *base, int64_t bytes)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes), 0, 2);
}

/* Returns a row of row-major data. An index past the end gives the last row. */
INLINE const void *get_row(bool is_float32, const of_dense_block *x, int64_t row)
{
    return (const char *)x->first_row +
           of_min(row, x->row_count - 1) * x->row_stride * get_type_size(is_float32);
}

/* Loads LANES rows from `first` by LANES slots from `slot`, in the data's layout: one vector for
 * each row, or one for each slot. */
INLINE void load_square(bool is_float32, bool is_row_major, bool is_full, const of_dense_block *x,
                        int64_t first, int64_t slot, vec *square)
{
    UNROLL
    for (int i = 0; i < LANES; i++) {
        if (is_row_major)
            square[i] = load_typed(is_float32, get_row(is_float32, x, first + i),
                                   of_min(slot, x->column_count - LANES));
        else
            square[i] = load_partial(is_float32, x->column[of_min(slot + i, x->column_count - 1)],
                                     first, is_full ? LANES : x->row_count - first);
    }
}

#endif
