/* Frequency weights count observations, so model-based standard errors need integer weights.
 * Sampling weights that are taken as counts shrink them by the square root of the mean weight. */
#ifndef OF_DESIGN_WEIGHTS_H
#define OF_DESIGN_WEIGHTS_H

#include <math.h>

/* The tolerance accepts the rounding error of a count computed as a proportion times a total. */
static inline bool of_is_fractional_weight(double weight)
{
    constexpr double RELATIVE_TOLERANCE = 1e-12;
    return weight > 0 && fabs(weight - rint(weight)) > RELATIVE_TOLERANCE * weight;
}

#endif
