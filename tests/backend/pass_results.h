/* Pass results for the back ends' tests, with all arrays in one block for comparisons. */
#ifndef PASS_RESULTS_H
#define PASS_RESULTS_H

#include "backend/backend.h"

/* The fields that a pass does not write stay 0. */
typedef struct {
    of_pass_result result;
    double *values; /* the arrays, followed by the scalars once flatten_scalars has run */
    int64_t value_count;
} flat_result;

constexpr int64_t SCALAR_COUNT = 9;

/* Allocates the arrays for every kind of pass. Axes' blocks must fit in a p x p matrix. */
static inline flat_result create_flat_result(const of_backend *backend, of_pool *pool)
{
    const int64_t p = backend->coefficient_count,
                  count = p * (p + 9) + backend->class_count * backend->class_count + SCALAR_COUNT;
    double *values = OF_NEW(pool, double, count), *matrix = values + 9 * p;
    return (flat_result){.values = values,
                         .value_count = count,
                         .result = {.gradient = values,
                                    .hessian = {.matrix = matrix,
                                                .original_diagonal = values + p,
                                                .max_magnitudes = values + 2 * p,
                                                .basis_max_magnitudes = values + 3 * p},
                                    .diagonal = {values + 4 * p, values + 5 * p, values + 6 * p},
                                    .moments = {values + 7 * p, values + 8 * p},
                                    .scores.matrix = matrix,
                                    .class_pairs = matrix + p * p}};
}

static inline void flatten_scalars(const flat_result *flat)
{
    const of_pass_result *result = &flat->result;
    const double scalars[SCALAR_COUNT] = {result->loss,
                                          result->curvature,
                                          (double)result->row_count,
                                          result->hessian.curvature,
                                          (double)result->hessian.row_count,
                                          result->margins.min,
                                          result->margins.max,
                                          (double)result->scores.cluster_count,
                                          result->scores.has_unit_leverage};
    for (int64_t k = 0; k < SCALAR_COUNT; k++)
        flat->values[flat->value_count - SCALAR_COUNT + k] = scalars[k];
}

/* Returns `count` reproducible values, uniform in (-amplitude, amplitude). */
static inline double *create_noise(int64_t count, double amplitude, uint64_t seed, of_pool *pool)
{
    double *values = OF_NEW(pool, double, count);
    for (int64_t k = 0; k < count; k++)
        values[k] =
            amplitude * ((double)(of_mix_bits((seed << 32) + (uint64_t)k) >> 11) * 0x1p-52 - 1);
    return values;
}

#endif
