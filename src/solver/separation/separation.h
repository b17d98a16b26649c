/* The exact test for separation. */
#ifndef OF_SOLVER_SEPARATION_H
#define OF_SOLVER_SEPARATION_H

#include "solver/problem.h"
#include "solver/solution.h"

/* Continues after an optimiser has ended with OF_DIVERGING. It excludes the perfectly predicted
 * rows, if there are any, fits the others, and completes `solution`, whose states must already mark
 * the aliased columns. */
[[nodiscard]] oddsfit_status of_resolve_separation(of_problem *problem, of_solution *solution);

#endif
