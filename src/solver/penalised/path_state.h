/* The state of the path solver, and the steps that it shares with its strategies. */
#ifndef OF_SOLVER_PENALISED_PATH_STATE_H
#define OF_SOLVER_PENALISED_PATH_STATE_H

#include "solver/penalised/proximal.h"

typedef struct {
    const double *theta;
    const double *gradient; /* of the loss, at theta or one short step before it */
    double log_loss;
    int64_t iteration_count;
    bool is_at_iteration_limit;
} of_path_solution;

typedef struct {
    oddsfit_status (*receive_solution)(void *context, int64_t index,
                                       const of_path_solution *solution);
    void *context;
} of_path_callback;

/* It contains pointers to its own fields, so it must not be copied. */
typedef struct {
    of_backend *backend;
    of_penalty penalty;
    of_solver_settings settings;
    const of_task *task;
    of_accuracy_level accuracy;
    bool is_collinear;   /* as a working set's Hessian has shown */
    bool has_warm_start; /* `theta` is better than the intercept-only model */
    of_pool pool;

    double *theta, *gradient; /* the latest point */
    bool has_gradient;
    of_proximal_solver solver;

    of_backend *subset;
    int64_t working_set_size, *working_set;
    of_pool subset_pool;
} of_path_solver;

typedef struct {
    const double *lambdas;
    int64_t warm_up_count; /* the leading lambdas, which only provide a warm start */
    int64_t count, solved_count;
    of_path_callback callback;
} of_lambda_sequence;

/* Starts the solver on a copy of the working set. Leaves path->subset null if a pass on the copy
 * would cost more than `max_cost_fraction` of a full pass; 0 sets no limit. */
[[nodiscard]] oddsfit_status of_start_on_working_set(of_path_solver *path, double max_cost_fraction,
                                                     int64_t lambda_count);
/* Sets path->theta from the coefficients of the working set. */
void of_expand_subset_theta(const of_path_solver *path, const double *subset_theta);
/* Computes path->gradient at path->theta, unless it is known. */
[[nodiscard]] oddsfit_status of_compute_path_gradient(of_path_solver *path);

/* Starts the solver on all columns. */
[[nodiscard]] oddsfit_status of_start_on_all_columns(of_path_solver *path, int64_t lambda_count);
/* Solves the next lambda on all columns, and passes its solution to the callback. */
[[nodiscard]] oddsfit_status of_solve_next_lambda(of_path_solver *path,
                                                  of_lambda_sequence *sequence);

static inline of_path_solution of_summarise_solution(const of_proximal_solver *solver)
{
    return (of_path_solution){.log_loss = solver->log_loss,
                              .iteration_count = (int64_t)ceil(solver->iterations),
                              .is_at_iteration_limit = solver->is_at_iteration_limit};
}

static inline bool of_is_unpenalised(const of_penalty_term *term)
{
    return term->strength == 0 && !of_is_fixed(term);
}

#endif
