/* Solves a descending sequence of lambdas with warm starts, on a subset of the columns where that
 * is faster. */
#ifndef OF_SOLVER_PENALISED_PATH_SOLVER_H
#define OF_SOLVER_PENALISED_PATH_SOLVER_H

#include "solver/penalised/path_state.h"

/* Starts at the intercept-only model. Call of_free_path_solver afterwards, even after a failure. */
[[nodiscard]] oddsfit_status of_create_path_solver(of_path_solver *path, of_backend *backend,
                                                   const of_penalty *penalty,
                                                   const of_solver_settings *settings,
                                                   const of_task *task, of_accuracy_level accuracy);
void of_free_path_solver(of_path_solver *path);

/* Sets the starting point from unstandardised coefficients. */
void of_set_path_start(of_path_solver *path, const double *coefficients);

/* Moves to the solution for an infinite lambda, and sets *max_lambda to the smallest lambda at
 * which the lasso has that solution. */
[[nodiscard]] oddsfit_status of_find_max_lambda(of_path_solver *path, double *max_lambda);

/* Passes the solution at each of the descending `lambdas` to `callback`. */
[[nodiscard]] oddsfit_status of_solve_path(of_path_solver *path, const double *lambdas,
                                           int64_t count, of_path_callback callback);

#endif
