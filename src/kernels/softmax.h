/* The loss, residuals and probabilities of a block of multinomial rows, from one linear predictor
 * for each class.
 *
 * All derive from t = exp(eta - max eta), which cannot overflow. The t of the observed class is
 * summed separately, so that a nearly certain row keeps the digits of its loss and residual. */
#ifndef OF_KERNELS_SOFTMAX_H
#define OF_KERNELS_SOFTMAX_H

#include "kernels/elementary.h"

/* Stores each class's t for one vector of rows, and returns max eta. */
INLINE vec exponentiate_classes(of_vectors eta, int64_t row, double *out)
{
    vec max_eta = vec_load(eta.values + row);
    for (int64_t k = 1; k < eta.count; k++)
        max_eta = vec_max(max_eta, vec_load(of_get_vector(eta, k) + row));
    for (int64_t k = 0; k < eta.count; k++)
        vec_store(out + k * eta.stride + row,
                  compute_exp_negated(max_eta - vec_load(of_get_vector(eta, k) + row)));
    return max_eta;
}

static void compute_softmax(of_vectors eta, int64_t row_count, double *probability)
{
    for (int64_t row = 0; row < row_count; row += LANES) {
        vec total = vec_splat(0);
        exponentiate_classes(eta, row, probability);
        for (int64_t k = 0; k < eta.count; k++)
            total += vec_load(probability + k * eta.stride + row);
        for (int64_t k = 0; k < eta.count; k++)
            vec_store(probability + k * eta.stride + row,
                      vec_load(probability + k * eta.stride + row) / total);
    }
}

typedef struct {
    vec loss, curvature;
} multinomial_sums;

/* One vector of rows, whose observed classes are `observed`. */
INLINE void evaluate_multinomial_vector(of_vectors eta, int64_t row, vec observed, vec weight,
                                        const of_derivatives *out, multinomial_sums *sums)
{
    const vec max_eta = exponentiate_classes(eta, row, out->probability);
    vec observed_t = vec_splat(0), observed_eta = max_eta, other_t = vec_splat(0),
        pair_sum = vec_splat(0);
    for (int64_t k = 0; k < eta.count; k++) {
        const vec t = vec_load(out->probability + k * eta.stride + row);
        const vec_bits is_observed = (vec_bits)(observed == (double)k);
        pair_sum += t * (observed_t + other_t);
        observed_t = vec_select(is_observed, t, observed_t);
        observed_eta = vec_select(is_observed, vec_load(of_get_vector(eta, k) + row), observed_eta);
        other_t += vec_select(is_observed, vec_splat(0), t);
    }
    const vec inverse_total = 1 / (observed_t + other_t);
    for (int64_t k = 0; k < eta.count; k++) {
        const vec t = vec_load(out->probability + k * eta.stride + row);
        vec_store(out->probability + k * eta.stride + row, t * inverse_total);
        vec_store(out->residual + k * eta.stride + row,
                  weight * inverse_total *
                      vec_select((vec_bits)(observed == (double)k), -other_t, t));
    }
    sums->loss += weight * ((max_eta - observed_eta) + compute_log1p((observed_t - 1) + other_t));
    sums->curvature += weight * pair_sum * inverse_total * inverse_total;
}

static void evaluate_multinomial(const of_outcome *outcome, of_vectors eta,
                                 of_derivatives *derivatives)
{
    const of_outcome in = *outcome;
    const of_derivatives out = *derivatives;
    const int64_t end = of_round_up(in.row_count, OF_ROW_GROUP);
    double classes[OF_BLOCK_ROWS], weights[OF_BLOCK_ROWS];
    for (int64_t i = 0; i < in.row_count; i++)
        classes[i] = in.classes[i], weights[i] = of_get_weight(&in, i);
    for (int64_t i = in.row_count; i < end; i++) classes[i] = weights[i] = 0;
    multinomial_sums sums = {};
    for (int64_t row = 0; row < end; row += LANES)
        evaluate_multinomial_vector(eta, row, vec_load(classes + row), vec_load(weights + row),
                                    &out, &sums);
    derivatives->loss += sum_lanes(sums.loss);
    derivatives->curvature_sum += sum_lanes(sums.curvature);
}

#endif
