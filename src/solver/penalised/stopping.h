/* The stopping rules of the proximal solver. Each is called after the next step has been computed.
 */
#ifndef OF_SOLVER_PENALISED_STOPPING_H
#define OF_SOLVER_PENALISED_STOPPING_H

#include "solver/penalised/proximal_state.h"

/* The progress of the steps at the current lambda. */
typedef struct {
    double predicted_decrease, step_length; /* of the last step */
    double min_decrease;
    int64_t min_decrease_step;
    bool has_stalled; /* and the approximation has been recomputed since */
} of_step_history;

typedef enum {
    OF_NOT_CONVERGED,
    OF_NEEDS_NEW_STEP, /* not converged, and the test has changed `current` or the approximation */
    OF_CONVERGED
} of_convergence;

/* Tests for convergence, which may take passes. `is_stalled` is the result of of_detect_stall. */
[[nodiscard]] oddsfit_status of_test_convergence(of_proximal_solver *solver,
                                                 const of_step_history *history, bool is_stalled,
                                                 of_convergence *convergence);
/* Returns true if two more steps at the present rate would converge, so that a new Hessian would
 * not repay its cost. */
bool of_is_nearly_converged(const of_proximal_solver *solver, const of_step_history *history);
/* Updates `history`, and returns true if the predicted decreases are rounding error and have
 * stopped shrinking. */
bool of_detect_stall(const of_proximal_solver *solver, of_step_history *history);
/* Returns true if the computed step may give the solution without a pass that evaluates it. */
bool of_can_skip_final_pass(const of_proximal_solver *solver);

#endif
