/* The row weights W of each weighting of a Hessian. Each function writes them to the workspace's
 * curvature, with zeros after the last row. */
#ifndef OF_BACKEND_CPU_HESSIAN_WEIGHTS_H
#define OF_BACKEND_CPU_HESSIAN_WEIGHTS_H

#include "backend/cpu/sweep.h"

/* Applies the request's weighting and damping to a binomial block's curvature. */
void of_compute_binomial_weights(const of_hessian_request *request, const of_block_visit *visit);

/* The next two also overwrite half_skew, with values that are not 0 in the rows that are live
 * although their W is 0. */

/* W = weight * the variance of the axis's entries under the row's class probabilities. */
void of_compute_axis_weights(const of_block_visit *visit, const double *axis);

/* W = weight * P(a) * P(b), before the request's weighting and damping. */
void of_compute_pair_weights(const of_hessian_request *request, const of_block_visit *visit,
                             int64_t a, int64_t b);

#endif
