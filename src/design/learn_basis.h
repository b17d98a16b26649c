/* Learns the knots of ns() and the recurrence coefficients of poly() from the rows of a fit. */
#ifndef OF_DESIGN_LEARN_BASIS_H
#define OF_DESIGN_LEARN_BASIS_H

#include "design/evaluate.h"

/* Sets variable->basis, in `pool`, if `variable` is a call of ns() or poly(). The frequency
 * `weights` may be null. */
[[nodiscard]] oddsfit_status of_learn_term_basis(of_variable *variable, const of_table *table,
                                                 const of_expr *weights, of_pool *pool);

#endif
