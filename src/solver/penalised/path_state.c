#include "solver/penalised/path_state.h"

#include "linalg/algebra.h"

/* Returns the index, among all coefficients, of the working set's coefficient j. */
static int64_t get_full_index(const of_path_solver *path, int64_t j)
{
    return j / path->working_set_size * path->backend->column_count +
           path->working_set[j % path->working_set_size];
}

void of_expand_subset_theta(const of_path_solver *path, const double *subset_theta)
{
    of_clear_vector(path->backend->coefficient_count, path->theta);
    for (int64_t j = 0; j < path->subset->coefficient_count; j++)
        path->theta[get_full_index(path, j)] = subset_theta[j];
}

static oddsfit_status start_solver(of_path_solver *path, of_backend *backend,
                                   const of_penalty *penalty, int64_t lambda_count,
                                   const double *theta)
{
    of_free_pool(&path->solver.pool);
    OF_TRY(of_init_proximal_solver(&path->solver, backend, penalty, &path->settings, path->task,
                                   path->accuracy,
                                   (of_workload_hint){lambda_count, path->is_collinear}));
    of_set_proximal_start(&path->solver, theta);
    return ODDSFIT_OK;
}

oddsfit_status of_start_on_working_set(of_path_solver *path, double max_cost_fraction,
                                       int64_t lambda_count)
{
    of_backend *backend = path->backend;
    of_free_pool(&path->solver.pool);
    of_free_pool(&path->subset_pool);
    OF_TRY(of_create_subset_backend(
        backend,
        (of_column_subset){path->working_set, path->working_set_size, false, max_cost_fraction},
        &path->subset));
    if (!path->subset) return ODDSFIT_OK;
    of_penalty penalty = path->penalty;
    penalty.coefficient_count = path->subset->coefficient_count;
    penalty.column_count = path->working_set_size;
    penalty.terms = OF_NEW(&path->subset_pool, of_penalty_term, penalty.coefficient_count);
    double *theta = OF_NEW(&path->subset_pool, double, penalty.coefficient_count);
    if (path->subset_pool.has_failed) return of_fail_no_memory(path->task->error);
    for (int64_t j = 0; j < penalty.coefficient_count; j++) {
        penalty.terms[j] = path->penalty.terms[get_full_index(path, j)];
        theta[j] = path->theta[get_full_index(path, j)];
    }
    return start_solver(path, path->subset, &penalty, lambda_count, theta);
}

oddsfit_status of_compute_path_gradient(of_path_solver *path)
{
    of_pass_result result = {.gradient = path->gradient};
    if (!path->has_gradient)
        OF_TRY(of_run_pass(path->backend,
                           &(of_pass_request){.kind = OF_PASS_GRADIENT, .theta = path->theta},
                           &result));
    path->has_gradient = true;
    return of_has_finite_norm(path->backend->coefficient_count, path->gradient)
               ? ODDSFIT_OK
               : of_fail_on_overflow(path->task);
}

oddsfit_status of_start_on_all_columns(of_path_solver *path, int64_t lambda_count)
{
    of_destroy_backend(path->subset);
    path->subset = nullptr;
    return start_solver(path, path->backend, &path->penalty, lambda_count, path->theta);
}

oddsfit_status of_solve_next_lambda(of_path_solver *path, of_lambda_sequence *sequence)
{
    const int64_t index = sequence->solved_count++ - sequence->warm_up_count;
    path->solver.accuracy = index < 0 ? OF_ACCURACY_WARM_START : path->accuracy;
    OF_TRY(of_solve_at_lambda(&path->solver, sequence->lambdas[sequence->warm_up_count + index]));
    if (index < 0) return ODDSFIT_OK;
    of_path_solution solution = of_summarise_solution(&path->solver);
    of_get_loss_gradient(&path->solver, path->gradient);
    solution.theta = path->solver.target;
    solution.gradient = path->gradient;
    return sequence->callback.receive_solution(sequence->callback.context, index, &solution);
}
