/* The duality gap: an upper bound on the suboptimality of a penalised fit without the dense
 * Hessian. */
#ifndef OF_SOLVER_PENALISED_DUALITY_GAP_H
#define OF_SOLVER_PENALISED_DUALITY_GAP_H

#include "solver/penalised/proximal_state.h"

/* Returns the number of stiff coefficients that of_bound_duality_gap would eliminate, at one pass
 * each. */
int64_t of_count_stiff_coefficients(const of_proximal_solver *solver);

/* Estimates the gap at `current` without a pass. If there is no intercept and `eliminates_stiff` is
 * false, the estimate is a rigorous bound. */
double of_estimate_duality_gap(const of_proximal_solver *solver, bool eliminates_stiff);

/* Returns a looser bound from `max_squares`, or infinity if the model has none. */
double of_bound_gap_without_pass(const of_proximal_solver *solver);

/* Sets *gap to the bound at `current`, which may be infinite. If it exceeds `tolerance`, `current`
 * may move by a Newton step in the eliminated coefficients, and the gap is bounded there. Needs the
 * diagonal sums at `current`, and overwrites `trial`. */
[[nodiscard]] oddsfit_status of_bound_duality_gap(of_proximal_solver *solver, bool eliminates_stiff,
                                                  double tolerance, double *gap);

#endif
