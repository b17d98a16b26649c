/* What the caller chooses about a solver. {} is a plain maximum-likelihood subproblem. */
#ifndef OF_SOLVER_SETTINGS_H
#define OF_SOLVER_SETTINGS_H

#include <stdint.h>

typedef struct {
    bool uses_gradient_descent;
    bool is_firth;
    bool is_exact;         // converge to rounding error, however large the data is
    bool needs_covariance; // the same, and finish with the factored expected information
    bool is_standardised;  // penalties and margins measure the columns in standardised units
    bool accepts_unconverged;
    double learning_rate;   // of gradient descent; 0 selects a line search
    int64_t max_iterations; // 0 selects the solver's default
} of_solver_settings;

#endif
