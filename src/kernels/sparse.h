/* Products of compressed sparse rows, and of their transpose, with vectors. One vector uses scalar
 * loads, which are faster than gather instructions. Several vectors fill the SIMD lanes. */
#ifndef OF_KERNELS_SPARSE_H
#define OF_KERNELS_SPARSE_H

#include "kernels/vector.h"

constexpr int ENTRY_GROUP = 8;
constexpr int64_t PREFETCH_DISTANCE = 512; // in entries

INLINE double get_entry(bool is_float32, const void *values, int64_t entry)
{
    return is_float32 ? ((const float *)values)[entry] : ((const double *)values)[entry];
}

INLINE void multiply_one_vector(bool is_float32, of_sparse_block x, int64_t row_count,
                                const double *beta, double *eta)
{
    for (int64_t i = 0; i < row_count; i++) {
        const int64_t end = x.start[i + 1];
        double sum[4] = {};
        int64_t entry = x.start[i];
        for (; entry + ENTRY_GROUP <= end; entry += ENTRY_GROUP) {
            prefetch_l1(x.value, (entry + PREFETCH_DISTANCE) * get_type_size(is_float32));
            prefetch_l1(x.index, (entry + PREFETCH_DISTANCE) * (int64_t)sizeof *x.index);
            UNROLL
            for (int k = 0; k < ENTRY_GROUP; k++)
                sum[k % 4] += get_entry(is_float32, x.value, entry + k) * beta[x.index[entry + k]];
        }
        for (; entry < end; entry++)
            sum[0] += get_entry(is_float32, x.value, entry) * beta[x.index[entry]];
        eta[i] += (sum[0] + sum[1]) + (sum[2] + sum[3]);
    }
}

INLINE void multiply_transposed_one_vector(bool is_float32, of_sparse_block x, int64_t row_count,
                                           const double *residual, double *restrict sums)
{
    for (int64_t i = 0; i < row_count; i++) {
        const int64_t end = x.start[i + 1];
        const double r = residual[i];
        int64_t entry = x.start[i];
        for (; entry + ENTRY_GROUP <= end; entry += ENTRY_GROUP) {
            UNROLL
            for (int k = 0; k < ENTRY_GROUP; k++)
                sums[x.index[entry + k]] += get_entry(is_float32, x.value, entry + k) * r;
        }
        for (; entry < end; entry++)
            sums[x.index[entry]] += get_entry(is_float32, x.value, entry) * r;
    }
}

/* Lanes past the last vector hold the next column's coefficients, and are ignored. */
INLINE void multiply_interleaved(bool is_float32, of_sparse_block x, int64_t row_count,
                                 const double *beta, of_vectors eta)
{
    for (int64_t i = 0; i < row_count; i++) {
        for (int64_t k = 0; k < eta.count; k += LANES) {
            const int64_t end = x.start[i + 1];
            vec even = vec_splat(0), odd = vec_splat(0);
            int64_t entry = x.start[i];
            for (; entry + 2 <= end; entry += 2) {
                even += vec_load(beta + x.index[entry] * eta.count + k) *
                        get_entry(is_float32, x.value, entry);
                odd += vec_load(beta + x.index[entry + 1] * eta.count + k) *
                       get_entry(is_float32, x.value, entry + 1);
            }
            if (entry < end)
                even += vec_load(beta + x.index[entry] * eta.count + k) *
                        get_entry(is_float32, x.value, entry);
            even += odd;
            for (int64_t lane = 0; lane < of_min(LANES, eta.count - k); lane++)
                of_get_vector(eta, k + lane)[i] += even[lane];
        }
    }
}

/* Lanes past the last vector add 0 to the next column's sums. */
INLINE void multiply_transposed_interleaved(bool is_float32, of_sparse_block x, int64_t row_count,
                                            of_vectors residual, double *restrict sums)
{
    for (int64_t i = 0; i < row_count; i++) {
        for (int64_t k = 0; k < residual.count; k += LANES) {
            vec r = vec_splat(0);
            for (int64_t lane = 0; lane < of_min(LANES, residual.count - k); lane++)
                r[lane] = of_get_vector(residual, k + lane)[i];
            for (int64_t entry = x.start[i], end = x.start[i + 1]; entry < end; entry++) {
                double *out = sums + x.index[entry] * residual.count + k;
                vec_store(out, vec_load(out) + r * get_entry(is_float32, x.value, entry));
            }
        }
    }
}

static void multiply_sparse(const of_sparse_block *x, int64_t row_count, const double *beta,
                            of_vectors eta)
{
    if (eta.count == 1 && x->is_float32)
        multiply_one_vector(true, *x, row_count, beta, eta.values);
    else if (eta.count == 1)
        multiply_one_vector(false, *x, row_count, beta, eta.values);
    else if (x->is_float32)
        multiply_interleaved(true, *x, row_count, beta, eta);
    else
        multiply_interleaved(false, *x, row_count, beta, eta);
}

static void multiply_transposed_sparse(const of_sparse_block *x, int64_t row_count,
                                       of_vectors residual, double *sums)
{
    if (residual.count == 1 && x->is_float32)
        multiply_transposed_one_vector(true, *x, row_count, residual.values, sums);
    else if (residual.count == 1)
        multiply_transposed_one_vector(false, *x, row_count, residual.values, sums);
    else if (x->is_float32)
        multiply_transposed_interleaved(true, *x, row_count, residual, sums);
    else
        multiply_transposed_interleaved(false, *x, row_count, residual, sums);
}

#endif
