/* The bases of poly() and ns(): orthonormal polynomials and natural cubic splines, as in R. */
#ifndef OF_FORMULA_BASIS_H
#define OF_FORMULA_BASIS_H

#include "base/base.h"

constexpr int OF_MAX_POLY_DEGREE = 25;
constexpr int OF_MAX_SPLINE_DF = 100;

typedef struct {
    int64_t width; /* the number of basis functions; 0 for a variable that has no basis */

    /* poly(): the three-term recurrence q[0] = 1 / norms[0],
     * norms[k + 1] q[k + 1] = (x - centres[k]) q[k] - norms[k] q[k - 1]. */
    double *centres, *norms;

    /* ns(): width + 1 ascending knots, of which the first and the last are the boundary knots. */
    double *knots;
    /* Interval k lies to the right of k knots. For each interval and basis function, `cubics` has
     * the 4 coefficients of a cubic in (x - origins[k]) * inverse_lengths[k], which is linear in
     * the two outer intervals. */
    double *cubics, *origins, *inverse_lengths;

    /* The combination of the basis functions that is linear in x, up to a factor. */
    double *linear_coefficients;
} of_term_basis;

/* Computes the remaining fields from `centres` and `norms`, or from `knots`. Returns false if those
 * are invalid or if an allocation fails. */
bool of_finalize_term_basis(of_term_basis *basis, of_pool *pool);

/* Writes basis function k, or its derivative, at the `count` values of `x` to out + k * stride. The
 * derivatives of polynomials use 2 further columns of `out` as scratch. */
void of_evaluate_term_basis(const of_term_basis *basis, bool is_derivative, const double *x,
                            int64_t count, double *out, int64_t stride);

#endif
