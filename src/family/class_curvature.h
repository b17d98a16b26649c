/* The second derivatives of the multinomial loss in the linear predictors.
 *
 * For one row they are weight * (diag(p) - p p'), which is too large to store, so these functions
 * compute the parts that a pass needs from the block's class `probabilities`. */
#ifndef OF_FAMILY_CLASS_CURVATURE_H
#define OF_FAMILY_CLASS_CURVATURE_H

#include "kernels/kernels.h"

/* Writes the diagonal entry of class k, weight * p[k] * (1 - p[k]), with zeros after the last row.
 */
void of_compute_class_curvature(const of_outcome *outcome, of_vectors probabilities, int64_t k,
                                double *curvature);

/* Writes the second derivative along `axis`, which is weight * the variance of the axis's entries
 * under p, and writes their `mean`. The variance is a difference of moments, which is accurate
 * enough for a preconditioner. */
void of_compute_axis_curvature(const of_outcome *outcome, of_vectors probabilities,
                               const double *axis, double *restrict mean,
                               double *restrict curvature);

/* Writes the curvature of the class pair, weight * p[a] * p[b], and the magnitude of the pair's
 * term in the residual, which is 0 unless the row's class is a or b. */
void of_compute_pair_curvature(const of_outcome *outcome, of_vectors probabilities, int64_t a,
                               int64_t b, double *restrict residual, double *restrict curvature);

#endif
