/* Weighted sums of each column and of its square, for moments and for the Hessian's diagonal. */
#ifndef OF_KERNELS_MOMENTS_H
#define OF_KERNELS_MOMENTS_H

#include "kernels/vector.h"

typedef struct {
    vec first, second;
} moment_sums;

INLINE void add_moments(moment_sums *sums, vec z, vec weight)
{
    sums->first += z * weight;
    sums->second += z * weight * z;
}

INLINE void accumulate_row_major(bool is_float32, const of_dense_block *x, const double *centre,
                                 const double *scale, const double *weight, double *first,
                                 double *second)
{
    for (int64_t row = 0; row < x->row_count; row += OF_ROW_GROUP) {
        for (int64_t slot = 0; slot < x->column_count; slot += LANES) {
            const vec c = vec_load(centre + slot), s = vec_load(scale + slot);
            const int64_t column = of_min(slot, x->column_count - LANES);
            moment_sums sums = {vec_load(first + slot), vec_load(second + slot)};
            UNROLL
            for (int i = 0; i < OF_ROW_GROUP; i++)
                add_moments(&sums,
                            (load_typed(is_float32, get_row(is_float32, x, row + i), column) - c) *
                                s,
                            vec_splat(weight[row + i]));
            vec_store(first + slot, sums.first);
            vec_store(second + slot, sums.second);
        }
    }
}

INLINE void accumulate_column_major(bool is_float32, const of_dense_block *x, const double *centre,
                                    const double *scale, const double *weight, double *first,
                                    double *second)
{
    for (int64_t j = 0; j < x->column_count; j++) {
        moment_sums sums = {vec_splat(0), vec_splat(0)};
        for (int64_t row = 0; row < x->row_count; row += LANES)
            add_moments(
                &sums,
                (load_partial(is_float32, x->column[j], row, x->row_count - row) - centre[j]) *
                    scale[j],
                vec_load(weight + row));
        first[j] += sum_lanes(sums.first);
        second[j] += sum_lanes(sums.second);
    }
}

static void accumulate_moments(const of_dense_block *block, const double *centre,
                               const double *scale, const double *weight, double *first,
                               double *second)
{
    const of_dense_block x = *block;
    if (x.column && x.is_float32)
        accumulate_column_major(true, &x, centre, scale, weight, first, second);
    else if (x.column)
        accumulate_column_major(false, &x, centre, scale, weight, first, second);
    else if (x.is_float32)
        accumulate_row_major(true, &x, centre, scale, weight, first, second);
    else
        accumulate_row_major(false, &x, centre, scale, weight, first, second);
}

#endif
