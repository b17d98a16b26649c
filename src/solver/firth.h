/* Firth's estimate: the minimum of loss - log det(H) / 2, where H is the Fisher information. It is
 * always finite, and has no bias of order 1 / n (Firth 1993, Biometrika 80; Heinze and Schemper
 * 2002, Statistics in Medicine 21). The family must have the capability OF_FIRTH. */
#ifndef OF_SOLVER_FIRTH_H
#define OF_SOLVER_FIRTH_H

#include "solver/problem.h"

/* The penalised loss, as an of_objective. It always leaves the Hessian factored at the point. */
[[nodiscard]] oddsfit_status of_evaluate_firth_loss(void *problem, of_point *point,
                                                    bool with_hessian);

/* Leaves the estimate in problem->current. */
[[nodiscard]] oddsfit_status of_solve_firth(of_problem *problem);

/* Returns the term to add to the penalised loss to express it in the original columns' units. */
double of_get_firth_scale_correction(const of_problem *problem);

#endif
