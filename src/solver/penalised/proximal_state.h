/* The state of the proximal solver, which its stopping rules share. */
#ifndef OF_SOLVER_PENALISED_PROXIMAL_STATE_H
#define OF_SOLVER_PENALISED_PROXIMAL_STATE_H

#include "solver/penalised/hessian_approximation.h"

typedef enum {
    OF_ACCURACY_WARM_START, /* a fit to a sample or at a larger lambda, which only starts another */
    OF_ACCURACY_DEFAULT,    /* within 1e-6 of the minimum objective, in relative terms */
    OF_ACCURACY_FOLD,       /* as the default, without a pass after the last step */
    OF_ACCURACY_PATH,       /* as for a fold, and tighter where that is cheap */
    OF_ACCURACY_EXACT       /* to rounding error */
} of_accuracy_level;

constexpr int OF_MAX_RECORDED_STEPS = 512;
constexpr int OF_PATH_HISTORY_LENGTH = 3;

/* It contains pointers to its own fields, so it must not be copied. */
typedef struct {
    of_backend *backend;
    const of_solver_settings *settings;
    const of_task *task;
    of_pool pool;
    of_penalty penalty;
    of_accuracy_level accuracy;
    of_row_sample sample;
    of_hessian_approximation approximation;
    of_lbfgs lbfgs;

    of_point current, trial; /* `loss` includes the penalty, and `gradient` its L2 part */
    bool is_evaluated;
    double *target;
    of_point path_history[OF_PATH_HISTORY_LENGTH]; /* unpenalised `current` at recent lambdas,
                                                      latest first */
    int64_t path_history_length;

    double predicted_decrease; /* of the objective, for the step to `target` */
    bool is_step_projected;    /* onto a bound or 0, so predicted_decrease is unreliable */
    bool is_gap_bounded; /* the gap met its tolerance at an earlier point, and so does at `current`
                          */
    double remaining_fraction;               /* the last ratio of consecutive predicted decreases */
    int64_t step_count, max_step_count;      /* at this lambda, and the maximum over all */
    double decreases[OF_MAX_RECORDED_STEPS]; /* of the objective; a ring buffer */
    double gap_estimate;                     /* of the duality gap, at the last step */
    double max_gap_estimate; /* the rigorous bound is attempted only below this estimate */

    /* The solution at this lambda is `target`. */
    double log_loss;
    double iterations;         /* a step that reuses the Hessian counts as a fraction */
    double earlier_iterations; /* those that the caller spent on the start */
    double reported_iteration;
    bool is_at_iteration_limit; /* only if the settings accept an unconverged fit */
} of_proximal_solver;

#endif
