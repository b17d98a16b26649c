/* Vectorised exp and log1p, accurate to about one unit in the last place. */
#ifndef OF_KERNELS_ELEMENTARY_H
#define OF_KERNELS_ELEMENTARY_H

#include "kernels/vector.h"

#include <math.h>

/* Returns (exp(r) - 1 - r) / r^2 for |r| <= 0.35, by the Taylor series of exp up to r^13. */
INLINE vec compute_exp_remainder(vec r)
{
    const vec r2 = r * r;
    vec even = vec_splat(1.0 / 479001600), odd = vec_splat(1.0 / 6227020800);
    even = even * r2 + 1.0 / 3628800, odd = odd * r2 + 1.0 / 39916800;
    even = even * r2 + 1.0 / 40320, odd = odd * r2 + 1.0 / 362880;
    even = even * r2 + 1.0 / 720, odd = odd * r2 + 1.0 / 5040;
    even = even * r2 + 1.0 / 24, odd = odd * r2 + 1.0 / 120;
    even = even * r2 + 1.0 / 2, odd = odd * r2 + 1.0 / 6;
    return even + r * odd;
}

/* Returns exp(-x) for x >= -707, and 0 where it would be subnormal. The range reduction is
 * -x = k log 2 + r with |r| <= 0.35. */
INLINE vec compute_exp_negated(vec x)
{
    constexpr double ROUNDING_SHIFT =
        0x1.8p52; // adding it leaves the nearest integer in the low bits
    const vec shifted = ROUNDING_SHIFT - x * 0x1.71547652b82fep0;
    const vec k = shifted - ROUNDING_SHIFT;
    const vec r = (-x - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33;
    const vec exp_r = 1 + (r + r * r * compute_exp_remainder(r));
    typedef uint64_t unsigned_bits __attribute__((vector_size(sizeof(vec))));
    const unsigned_bits scaled = (unsigned_bits)exp_r + ((unsigned_bits)shifted << 52);
    return vec_select((vec_bits)(x > 707), vec_splat(0), (vec)scaled);
}

/* Returns log(1 + t) for t in [0, 1], as 2 atanh(t / (t + 2)) or log 2 + 2 atanh((t - 1) / (t +
 * 3)), whichever has the smaller argument s. Then |s| <= 0.172, and the series for atanh is short.
 */
INLINE vec compute_log1p_unit(vec t)
{
    const vec is_upper = vec_select((vec_bits)(t > 0.4142), vec_splat(1), vec_splat(0));
    const vec s = (t - is_upper) / (t + (2 + is_upper)), s2 = s * s, s4 = s2 * s2;
    vec even = vec_splat(2.0 / 19), odd = vec_splat(2.0 / 21);
    even = even * s4 + 2.0 / 15, odd = odd * s4 + 2.0 / 17;
    even = even * s4 + 2.0 / 11, odd = odd * s4 + 2.0 / 13;
    even = even * s4 + 2.0 / 7, odd = odd * s4 + 2.0 / 9;
    even = even * s4 + 2.0 / 3, odd = odd * s4 + 2.0 / 5;
    return s * (2 + s2 * (even + s2 * odd)) + is_upper * 0x1.62e42fefa39efp-1;
}

/* Returns log(1 + t) for any finite t >= 0. Above 1, 1 + t is split into 2^e m with m in [1, 2). */
INLINE vec compute_log1p(vec t)
{
    const vec_bits sum = (vec_bits)(1 + t), is_large = (vec_bits)(t > 1);
    const vec exponent = (vec)((sum >> 52) | (vec_bits)vec_splat(0x1p52)) - (0x1p52 + 1023);
    const vec mantissa = (vec)((sum & 0xfffffffffffff) | (vec_bits)vec_splat(1));
    return compute_log1p_unit(vec_select(is_large, mantissa - 1, t)) +
           vec_select(is_large, exponent * M_LN2, vec_splat(0));
}

#endif
