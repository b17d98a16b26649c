/* Adds the covariance, standard errors, confidence intervals and tests to a fitted model. */
#ifndef OF_FIT_UNCERTAINTY_H
#define OF_FIT_UNCERTAINTY_H

#include "fit/input.h"
#include "fit/settings.h"
#include "solver/problem.h"

/* `model` has its estimates and its summary. `problem` is at those estimates, and is moved. */
[[nodiscard]] oddsfit_status of_add_uncertainty(of_problem *problem, const of_fit_input *input,
                                                const of_fit_settings *settings,
                                                oddsfit_model *model);

#endif
