/* Minimises the loss plus a penalty, within bounds, for a sequence of lambdas.
 *
 * Each step minimises a local model: the gradient, a Hessian approximation with L-BFGS corrections,
 * and the exact penalty. With the dense Hessian this is the proximal Newton method, and with a
 * diagonal it is a variant of OWL-QN. The curvature information carries over to the next lambda. */
#ifndef OF_SOLVER_PENALISED_PROXIMAL_H
#define OF_SOLVER_PENALISED_PROXIMAL_H

#include "solver/penalised/proximal_state.h"

/* Copies `penalty` but borrows its terms and `settings`. The caller frees solver->pool, even after
 * a failure. */
[[nodiscard]] oddsfit_status
of_init_proximal_solver(of_proximal_solver *solver, of_backend *backend, const of_penalty *penalty,
                        const of_solver_settings *settings, const of_task *task,
                        of_accuracy_level accuracy, of_workload_hint hint);
/* Sets the starting point. The next solve projects it onto the bounds. */
void of_set_proximal_start(of_proximal_solver *solver, const double *theta);
/* Improves the starting point by fits to growing samples, if there are many rows. */
[[nodiscard]] oddsfit_status of_warm_start_on_samples(of_proximal_solver *solver, double lambda);
/* Minimises the objective at `lambda`, starting from the previous solution. */
[[nodiscard]] oddsfit_status of_solve_at_lambda(of_proximal_solver *solver, double lambda);

/* Writes the gradient of the unpenalised loss at `current`. */
void of_get_loss_gradient(const of_proximal_solver *solver, double *gradient);

#endif
