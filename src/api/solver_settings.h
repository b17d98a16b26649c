/* Translates the public options into the solver's settings. */
#ifndef OF_API_SOLVER_SETTINGS_H
#define OF_API_SOLVER_SETTINGS_H

#include "oddsfit.h"
#include "solver/settings.h"

/* `options` must have been checked, with every field set. */
static inline of_solver_settings of_translate_solver_settings(const oddsfit_options *options)
{
    return (of_solver_settings){.uses_gradient_descent = options->solver == ODDSFIT_SOLVER_GD,
                                .is_firth = options->firth,
                                .is_exact = options->exact,
                                .needs_covariance = options->standard_errors,
                                .is_standardised = options->standardize,
                                .accepts_unconverged = options->accept_unconverged,
                                .learning_rate = options->learning_rate,
                                .max_iterations = options->max_iterations};
}

#endif
