/* Reproducible data for the C tests. */
#ifndef SIMULATE_H
#define SIMULATE_H

#include "base/base.h"

#include <math.h>

static inline double draw_uniform(uint64_t *state)
{
    return (double)(of_mix_bits(++*state) >> 11) * 0x1p-53;
}

/* Returns row-major float64 data whose outcome depends on the first column. */
static inline oddsfit_arrays simulate_arrays(int64_t row_count, int64_t column_count, of_pool *pool)
{
    double *x = OF_NEW(pool, double, (row_count * column_count)),
           *y = OF_NEW(pool, double, row_count);
    uint64_t state = 0;
    for (int64_t i = 0; i < row_count; i++) {
        for (int64_t j = 0; j < column_count; j++)
            x[i * column_count + j] = 4 * draw_uniform(&state) - 2 + (double)j;
        y[i] = draw_uniform(&state) < 1 / (1 + exp(-x[i * column_count]));
    }
    return (oddsfit_arrays){
        .size = sizeof(oddsfit_arrays),
        .x = {x, ODDSFIT_FLOAT64, row_count, column_count, column_count, 1, nullptr},
        .y = y};
}

/* An oddsfit_write_fn that ignores its input. */
static inline bool discard_output(const char *bytes, size_t length, void *context)
{
    (void)bytes, (void)length, (void)context;
    return true;
}

#endif
