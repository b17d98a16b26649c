#include "solver/penalised/path_solver.h"

#include "linalg/algebra.h"
#include "solver/penalised/row_space.h"
#include "solver/penalised/screening.h"

constexpr double WARM_UP_RATIO = 4; // between consecutive warm-up lambdas
constexpr double MAX_WARM_UP_COUNT = 20;

oddsfit_status of_create_path_solver(of_path_solver *path, of_backend *backend,
                                     const of_penalty *penalty, const of_solver_settings *settings,
                                     const of_task *task, of_accuracy_level accuracy)
{
    *path = (of_path_solver){.backend = backend,
                             .penalty = *penalty,
                             .settings = *settings,
                             .task = task,
                             .accuracy = accuracy};
    path->theta = OF_NEW(&path->pool, double, backend->coefficient_count);
    path->gradient = OF_NEW(&path->pool, double, backend->coefficient_count);
    path->working_set = OF_NEW(&path->pool, int64_t, backend->column_count);
    if (path->pool.has_failed) return of_fail_no_memory(task->error);
    of_set_null_start(backend, path->theta);
    for (int64_t j = 0; j < backend->coefficient_count; j++)
        path->theta[j] += of_get_penalty_minimizer(&penalty->terms[j]);
    return ODDSFIT_OK;
}

void of_free_path_solver(of_path_solver *path)
{
    of_free_pool(&path->solver.pool);
    of_destroy_backend(path->subset);
    of_free_pool(&path->subset_pool);
    of_free_pool(&path->pool);
}

void of_set_path_start(of_path_solver *path, const double *coefficients)
{
    for (int64_t j = 0; j < path->backend->coefficient_count; j++)
        if (!(fabs(coefficients[j]) < 1e100)) return;
    of_standardise_coefficients(path->backend, coefficients, path->theta);
    of_make_feasible(&path->penalty, path->theta);
    path->has_warm_start = true;
}

/* Returns the smallest lambda at which the L1 term keeps every penalised coefficient at its value.
 */
static double compute_max_lambda(of_path_solver *path)
{
    double max_lambda = 0;
    of_set_lambda(&path->penalty, 0);
    for (int64_t j = 0; j < path->penalty.coefficient_count; j++) {
        const double slope =
            fabs(of_get_min_subgradient(&path->penalty, j, path->theta[j], path->gradient[j]));
        const double strength = path->penalty.terms[j].strength;
        if (strength > 0 && slope > max_lambda * strength) max_lambda = slope / strength;
    }
    return max_lambda;
}

oddsfit_status of_find_max_lambda(of_path_solver *path, double *max_lambda)
{
    const of_backend *backend = path->backend;
    path->working_set_size = 0;
    for (int64_t j = 0; j < backend->column_count; j++)
        if (of_is_unpenalised(&path->penalty.terms[j]) ||
            of_get_penalty_minimizer(&path->penalty.terms[j]) != 0)
            path->working_set[path->working_set_size++] = j;
    if (path->working_set_size > backend->has_intercept ||
        (path->working_set_size > 0 && backend->has_offset)) {
        OF_TRY(of_start_on_working_set(path, 0, 1));
        for (int64_t j = 0; j < path->subset->coefficient_count; j++)
            if (path->solver.penalty.terms[j].strength > 0)
                of_fix_coefficient(&path->solver.penalty.terms[j]);
        path->solver.accuracy = OF_ACCURACY_EXACT;
        OF_TRY(of_solve_at_lambda(&path->solver, 0));
        of_expand_subset_theta(path, path->solver.target);
    }
    path->has_warm_start = true;
    OF_TRY(of_compute_path_gradient(path));
    *max_lambda = compute_max_lambda(path);
    return ODDSFIT_OK;
}

/* Prepends larger lambdas to a lasso far below its maximum lambda. They keep the active set small
 * and its Hessian well conditioned. With many rows for each coefficient, samples give a better
 * start. */
static oddsfit_status prepend_warm_up_lambdas(of_path_solver *path, of_lambda_sequence *sequence,
                                              of_pool *pool)
{
    const of_backend *backend = path->backend;
    if (path->has_warm_start || (backend->row_count > 500 * backend->coefficient_count &&
                                 of_is_dense_hessian_cheap(backend, 1)))
        return ODDSFIT_OK;
    OF_TRY(of_compute_path_gradient(path));
    const double log_ratio =
        log(compute_max_lambda(path) / (path->penalty.l1_ratio * sequence->lambdas[0]));
    sequence->warm_up_count =
        log_ratio > 0 ? (int64_t)fmin(MAX_WARM_UP_COUNT, log_ratio / log(WARM_UP_RATIO) - 0.5) : 0;
    if (of_is_sparse(backend) && sequence->warm_up_count < 3)
        sequence->warm_up_count = 0; /* the working-set copies would cost more */
    double *lambdas = OF_NEW(pool, double, sequence->warm_up_count + sequence->count);
    if (!lambdas) return of_fail_no_memory(path->task->error);
    for (int64_t k = 0; k < sequence->warm_up_count; k++)
        lambdas[k] = sequence->lambdas[0] * exp(log_ratio * (double)(sequence->warm_up_count - k) /
                                                (double)(sequence->warm_up_count + 1));
    of_copy_vector(sequence->count, sequence->lambdas, lambdas + sequence->warm_up_count);
    sequence->lambdas = lambdas;
    sequence->count += sequence->warm_up_count;
    path->has_warm_start = true;
    return ODDSFIT_OK;
}

/* Solves on working sets or in the row space where that is faster, and the remaining lambdas on all
 * columns. */
static oddsfit_status solve_sequence(of_path_solver *path, of_lambda_sequence *sequence,
                                     of_pool *pool)
{
    const of_backend *backend = path->backend;
    /* Copying a working set from sparse rows costs several passes, which a single lambda does not
     * repay unless the columns are very sparse. */
    const bool skips_screening = of_is_sparse(backend) && path->accuracy != OF_ACCURACY_EXACT &&
                                 sequence->count == 1 &&
                                 backend->mean_row_entries * (double)backend->row_count >
                                     12 * (double)backend->coefficient_count;
    if (path->penalty.l1_ratio > 0 && sequence->lambdas[0] > 0 && !skips_screening) {
        OF_TRY(prepend_warm_up_lambdas(path, sequence, pool));
        const bool is_long_path = sequence->count - sequence->warm_up_count > 10 &&
                                  path->accuracy != OF_ACCURACY_EXACT && backend->column_count > 24;
        if (is_long_path || !of_is_dense_hessian_cheap(backend, 1))
            OF_TRY(of_solve_on_working_sets(path, sequence, pool));
    }
    if (!of_is_nonsmooth(&path->penalty) && sequence->lambdas[0] > 0)
        OF_TRY(of_solve_in_row_space(path, sequence, pool));
    if (sequence->solved_count == sequence->count) return ODDSFIT_OK;
    OF_TRY(of_start_on_all_columns(path, sequence->count - sequence->warm_up_count));
    if (!path->has_warm_start)
        OF_TRY(of_warm_start_on_samples(&path->solver, sequence->lambdas[sequence->solved_count]));
    while (sequence->solved_count < sequence->count) OF_TRY(of_solve_next_lambda(path, sequence));
    return ODDSFIT_OK;
}

oddsfit_status of_solve_path(of_path_solver *path, const double *lambdas, int64_t count,
                             of_path_callback callback)
{
    of_pool pool = {};
    const oddsfit_status status = solve_sequence(
        path, &(of_lambda_sequence){.lambdas = lambdas, .count = count, .callback = callback},
        &pool);
    of_free_pool(&pool);
    return status;
}
