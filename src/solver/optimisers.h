/* The methods that maximise the likelihood of the active rows. Each starts from
 * problem->current.theta, and leaves its result in problem->current. */
#ifndef OF_SOLVER_OPTIMISERS_H
#define OF_SOLVER_OPTIMISERS_H

#include "solver/problem.h"

typedef enum : uint8_t {
    OF_UNFINISHED,
    OF_OPTIMUM_FOUND,
    OF_DIVERGING // there may be no maximum; problem->step is the direction of the divergence
} of_solver_outcome;

/* In staged.c. */

/* Returns true if the data is so large that saving passes matters. */
bool of_is_large_problem(const of_problem *problem);

/* Returns true if samples and quasi-Newton steps are likely to be faster than Newton's method. */
bool of_is_staged_solver_faster(const of_problem *problem);

/* Finds a start by fitting samples of increasing size. */
[[nodiscard]] oddsfit_status of_start_from_samples(of_problem *problem);

/* L-BFGS, preconditioned by an approximate Hessian. It leaves *outcome unchanged if Newton's method
 * must finish, as in every exact fit. */
[[nodiscard]] oddsfit_status of_run_quasi_newton(of_problem *problem, of_solver_outcome *outcome);

/* In newton.c: runs of_run_quasi_newton if that is faster, and then Newton's method if needed. */
[[nodiscard]] oddsfit_status of_find_maximum(of_problem *problem, of_solver_outcome *outcome);

/* In gradient_descent.c. */
[[nodiscard]] oddsfit_status of_run_gradient_descent(of_problem *problem,
                                                     of_solver_outcome *outcome);

#endif
