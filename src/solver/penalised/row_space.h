/* Ridge regression in the row space, for far more columns than rows. */
#ifndef OF_SOLVER_PENALISED_ROW_SPACE_H
#define OF_SOLVER_PENALISED_ROW_SPACE_H

#include "solver/penalised/path_state.h"

/* Solves as many lambdas of `sequence` as this method speeds up, which may be none. The solver on
 * all columns takes the rest. */
[[nodiscard]] oddsfit_status of_solve_in_row_space(of_path_solver *path,
                                                   of_lambda_sequence *sequence, of_pool *pool);

#endif
