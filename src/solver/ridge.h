/* A ridge penalty on a problem that has one linear predictor. With it, the objective always has
 * exactly one minimum. */
#ifndef OF_SOLVER_RIDGE_H
#define OF_SOLVER_RIDGE_H

#include "solver/penalised/penalty.h"
#include "solver/problem.h"

/* Adds `penalty`, which must be smooth, to the problem. Its Hessian becomes dense. */
[[nodiscard]] oddsfit_status of_set_ridge(of_problem *problem, const of_penalty *penalty);

/* After aliasing is decided, restores each aliased column that the penalty can determine. */
void of_restore_penalised_columns(of_problem *problem);

/* Moves the solution along the null vectors of the aliased columns to minimise the penalty. */
void of_minimise_ridge_in_null_space(of_problem *problem);

#endif
