/* Chooses, among the separating directions, the one that predicts new rows. */
#ifndef OF_SOLVER_MAX_MARGIN_H
#define OF_SOLVER_MAX_MARGIN_H

#include "solver/separation/subspace.h"
#include "solver/solution.h"

/* Replaces solution->direction, which lies in `space`, by one close to the maximum margin over the
 * space's constraining rows. `max_magnitudes` holds each standardised column's largest magnitude.
 * The states must be final. */
[[nodiscard]] oddsfit_status of_maximise_margin(const of_problem *problem, const of_subspace *space,
                                                const double *max_magnitudes, of_pool *pool,
                                                of_solution *solution);

#endif
