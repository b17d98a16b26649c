/* Derivatives of the class probabilities in the linear predictors, for marginal effects.
 *
 * They are computed for the target classes, which are the last layout.eta_count: the event of a
 * binomial model, or every class of a multinomial one. All vectors are eta.stride apart. A Jacobian
 * has layout.predictor_count vectors for each target class in turn. */
#ifndef OF_FAMILY_PROBABILITY_DERIVATIVES_H
#define OF_FAMILY_PROBABILITY_DERIVATIVES_H

#include "family/family.h"

typedef struct {
    const of_family *family;
    const of_kernels *kernels;
    int64_t row_count;
    of_vectors eta;
    const double *probabilities; // what of_predict_block wrote for `eta`
    const double *weights;       // of the rows; they multiply the Jacobians
} of_probability_block;

/* Writes weight * dp[k] / d eta[m]. */
void of_compute_probability_jacobian(const of_probability_block *block, double *jacobian);

/* `direction` has a vector d[m] for each linear predictor. Writes the directional derivatives
 * v[k] = sum_m d[m] dp[k] / d eta[m] to `slopes`, and weight * dv[k] / d eta[m] to `jacobian`. */
void of_compute_probability_slopes(const of_probability_block *block, const double *direction,
                                   double *slopes, double *jacobian);

#endif
