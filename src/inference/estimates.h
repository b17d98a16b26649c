/* Conversions from the solver's standardised coordinates, theta, to the units of the data, and Wald
 * statistics. */
#ifndef OF_INFERENCE_ESTIMATES_H
#define OF_INFERENCE_ESTIMATES_H

#include "solver/problem.h"

/* Writes the weights w for which w'theta is coefficient j in the units of the data. */
void of_get_coefficient_weights(const of_backend *backend, int64_t j, double *weights);

/* Writes the weights w for which w'theta equals combination'beta. */
void of_get_combination_weights(const of_backend *backend, const double *combination,
                                double *weights);

/* Converts the root of the inverse Hessian from the problem's basis to theta, in place. */
void of_apply_basis_to_root(const of_problem *problem, const of_inverse_root *root);

/* Converts the root of a covariance of theta to the units of the data, in place. */
void of_unstandardise_root(const of_problem *problem, const of_inverse_root *root);

/* For an aliased column j, writes the combination of columns 0 to j that is zero on the active
 * rows. It is scaled so that on a typical row the magnitudes of its terms sum to 1. */
void of_get_null_direction(const of_problem *problem, int64_t j, double *direction);

/* Sets z, p_value and the Wald confidence interval from the estimate and its standard error. */
void of_set_wald_statistics(oddsfit_coefficient *coefficient, double critical_value);

#endif
