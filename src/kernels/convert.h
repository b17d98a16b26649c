/* Converts strided numbers of any type to the float32 or float64 that the other kernels read. */
#ifndef OF_KERNELS_CONVERT_H
#define OF_KERNELS_CONVERT_H

#include "kernels/vector.h"

INLINE double get_number(oddsfit_type type, const void *from, int64_t index)
{
    switch (type) {
    case ODDSFIT_FLOAT32: return ((const float *)from)[index];
    case ODDSFIT_INT8: return ((const int8_t *)from)[index];
    case ODDSFIT_UINT8: return ((const uint8_t *)from)[index];
    case ODDSFIT_INT16: return ((const int16_t *)from)[index];
    case ODDSFIT_UINT16: return ((const uint16_t *)from)[index];
    case ODDSFIT_INT32: return ((const int32_t *)from)[index];
    case ODDSFIT_INT64: return (double)((const int64_t *)from)[index];
    default: return ((const double *)from)[index];
    }
}

/* The compiler vectorises this loop when it is inlined with a constant type and a stride of 1. */
INLINE void convert_strided(oddsfit_type type, const void *restrict from, int64_t stride,
                            int64_t count, void *restrict to)
{
    for (int64_t i = 0; i < count; i++) {
        if (of_is_exact_in_float32(type))
            ((float *)to)[i] = (float)get_number(type, from, i * stride);
        else
            ((double *)to)[i] = get_number(type, from, i * stride);
    }
}

INLINE void convert_type(oddsfit_type type, const void *from, int64_t stride, int64_t count,
                         void *to)
{
    if (stride == 1)
        convert_strided(type, from, 1, count, to);
    else
        convert_strided(type, from, stride, count, to);
}

static void convert_values(oddsfit_type type, const void *from, int64_t stride, int64_t count,
                           void *to)
{
    switch (type) {
    case ODDSFIT_FLOAT32: convert_type(ODDSFIT_FLOAT32, from, stride, count, to); break;
    case ODDSFIT_INT8: convert_type(ODDSFIT_INT8, from, stride, count, to); break;
    case ODDSFIT_UINT8: convert_type(ODDSFIT_UINT8, from, stride, count, to); break;
    case ODDSFIT_INT16: convert_type(ODDSFIT_INT16, from, stride, count, to); break;
    case ODDSFIT_UINT16: convert_type(ODDSFIT_UINT16, from, stride, count, to); break;
    case ODDSFIT_INT32: convert_type(ODDSFIT_INT32, from, stride, count, to); break;
    case ODDSFIT_INT64: convert_type(ODDSFIT_INT64, from, stride, count, to); break;
    default: convert_type(ODDSFIT_FLOAT64, from, stride, count, to);
    }
}

#endif
