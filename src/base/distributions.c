/* The normal and chi-square distributions, computed from erfc. */
#include "base/distributions.h"

#include <math.h>

double of_get_normal_p_value(double z) { return erfc(fabs(z) * M_SQRT1_2); }

/* Newton's method on log p(z), where p is the two-sided p-value. That function is concave, so the
 * iteration converges monotonically from a start to the right of the root. */
double of_get_normal_critical_value(double level)
{
    const double log_tail = log1p(-level);
    double z = sqrt(-2 * log_tail);
    for (int iteration = 0; iteration < 50; iteration++) {
        const double p = of_get_normal_p_value(z),
                     density = M_2_SQRTPI * M_SQRT1_2 * exp(-z * z / 2);
        const double step = (log(p) - log_tail) * p / density;
        z += step;
        if (fabs(step) < 1e-15 * z) break;
    }
    return z;
}

/* With h = x / 2, raising df by 2 from 2a adds the term h^a exp(-h) / Gamma(a + 1) to the p-value.
 * The sum starts from 0 for an even df, and from erfc(sqrt(h)) for an odd one. */
double of_get_chi_square_p_value(double x, int64_t df)
{
    if (!(x > 0)) return x == 0 ? 1 : NAN;
    const double h = x / 2, odd = (double)(df % 2);
    double p = odd * erfc(sqrt(h)), log_term = odd * log(sqrt(h) * M_2_SQRTPI) - h;
    for (int64_t k = 1; k <= df / 2; k++) {
        p += exp(log_term);
        log_term += log(h / ((double)k + odd / 2));
    }
    return fmin(1, p);
}
