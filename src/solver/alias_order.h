/* Restores the left-to-right rule for aliased columns after a bordered factorisation. */
#ifndef OF_SOLVER_ALIAS_ORDER_H
#define OF_SOLVER_ALIAS_ORDER_H

#include "solver/basis.h"

/* On entry, the aliased columns of `basis` are those that depend on columns earlier in the
 * elimination order. On return they are those that depend on columns to their left, and `theta` is
 * 0 in them. `is_exact` tells whether every dependency holds to rounding error.
 *
 * Sets *is_ambiguous if the result would depend on a tolerance. The columns that had null vectors
 * are then no longer aliased, and a dense factorisation must decide. */
[[nodiscard]] oddsfit_status of_reorder_aliases(of_basis *basis, bool is_exact, double *theta,
                                                bool *is_ambiguous, oddsfit_error *error);

#endif
