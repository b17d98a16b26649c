/* Finds the maximum of the likelihood, or the separation that prevents one. */
#ifndef OF_SOLVER_SOLVE_H
#define OF_SOLVER_SOLVE_H

#include "solver/problem.h"
#include "solver/ridge.h"
#include "solver/solution.h"

/* Starts from `theta` if its loss is lower than that of the intercept-only model. */
[[nodiscard]] oddsfit_status of_set_warm_start(of_problem *problem, const double *theta);

/* Leaves the estimate in problem->current. If problem->is_exact, problem->hessian is factored at
 * the estimate, and if the settings need a covariance, it is the expected information. Under
 * separation, both are those of the rows that are not perfectly predicted. */
[[nodiscard]] oddsfit_status of_solve_problem(of_problem *problem, of_solution *solution);

#endif
