/* Working-set screening for the lasso. */
#ifndef OF_SOLVER_PENALISED_SCREENING_H
#define OF_SOLVER_PENALISED_SCREENING_H

#include "solver/penalised/path_state.h"

/* Solves as many lambdas of `sequence` as this method speeds up, which may be none. The solver on
 * all columns takes the rest. */
[[nodiscard]] oddsfit_status of_solve_on_working_sets(of_path_solver *path,
                                                      of_lambda_sequence *sequence, of_pool *pool);

#endif
