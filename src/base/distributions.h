/* Tail probabilities and quantiles of the standard normal and chi-square distributions. */
#ifndef OF_BASE_DISTRIBUTIONS_H
#define OF_BASE_DISTRIBUTIONS_H

#include <stdint.h>

/* Returns the two-sided p-value P(|Z| > |z|), with full relative accuracy down to 1e-300. */
double of_get_normal_p_value(double z);
/* Returns the z for which P(|Z| < z) equals the confidence level `level`. */
double of_get_normal_critical_value(double level);
/* Returns P(X > x) for a chi-square variable X with `df` degrees of freedom. */
double of_get_chi_square_p_value(double x, int64_t df);

#endif
