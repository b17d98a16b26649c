/* Inexpensive evidence for and against the existence of a maximum of the likelihood. */
#ifndef OF_SOLVER_EXISTENCE_H
#define OF_SOLVER_EXISTENCE_H

#include "solver/problem.h"

/* Sets problem->has_finite_optimum if the gradient at problem->current and the factored observed
 * information prove that a maximum exists. It overwrites problem->trial. */
[[nodiscard]] oddsfit_status of_try_existence_proof(of_problem *problem);

/* Tests whether problem->step resembles a separating direction: it raises some signed margins by
 * half of of_get_tail_step, and lowers none by a tenth of it. */
[[nodiscard]] oddsfit_status of_check_step_separates(const of_problem *problem, bool *separates);

/* Returns the signed margin beyond which the log odds of a row's own outcome exceed `log_odds`,
 * whichever that outcome is. */
double of_get_saturation_margin(const of_problem *problem, double log_odds);

/* Returns the typical increase of a separated row's margin in one Newton step, in the link's
 * lighter tail: 1 for the logit, 0.16 for the probit and 0.05 for the complementary log-log. */
double of_get_tail_step(const of_problem *problem);

#endif
