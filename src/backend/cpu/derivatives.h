/* Evaluates the family on a block: from the linear predictors to the loss and its derivatives. */
#ifndef OF_BACKEND_CPU_DERIVATIVES_H
#define OF_BACKEND_CPU_DERIVATIVES_H

#include "backend/cpu/sweep.h"

/* Zeroes the sums of workspace->derivatives, and directs its vectors to the workspace's. Call it
 * before a sweep that uses the functions below. */
static inline void of_reset_derivatives(of_cpu_workspace *workspace, bool use_expected_information)
{
    workspace->derivatives = (of_derivatives){.residual = workspace->residual,
                                              .curvature = workspace->curvature,
                                              .probability = workspace->probability,
                                              .use_expected_information = use_expected_information};
}

/* Evaluates the family at the linear predictors in the workspace's `eta`. Returns the residuals: a
 * vector for each linear predictor that has coefficients. */
double *of_evaluate_linear_predictors(const of_block_visit *visit);

/* The same, after computing the linear predictors from cpu->theta. */
double *of_compute_residuals(const of_block_visit *visit);

/* Returns the class probabilities of a multinomial block, after of_compute_residuals. */
static inline of_vectors of_get_class_probabilities(const of_block_visit *visit)
{
    return (of_vectors){visit->workspace->probability, visit->cpu->base.class_count,
                        OF_VECTOR_STRIDE};
}

#endif
