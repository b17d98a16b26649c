/* Ridge regression with far more columns than rows. The solution lies in the row space, whose
 * dimension is at most the row count, so it is computed there. The solver on all columns then
 * verifies each solution, and corrects any rounding error. */
#include "solver/penalised/row_space.h"

#include "linalg/algebra.h"

constexpr int64_t MAX_ROW_COUNT = 5000;
constexpr int64_t ROWS_PER_PASS = 30; // computing the basis costs one pass for this many rows

static bool is_row_space_beneficial(const of_path_solver *path, int64_t lambda_count)
{
    const of_backend *backend = path->backend;
    for (int64_t j = backend->has_intercept; j < backend->column_count; j++) {
        const of_penalty_term *term = &path->penalty.terms[j];
        if (of_is_unpenalised(term) || of_get_penalty_minimizer(term) != 0) return false;
    }
    const int64_t passes_saved = (path->has_warm_start ? 0 : 40) + 10 * lambda_count;
    return backend->column_count >= 3 * backend->row_count && backend->row_count <= MAX_ROW_COUNT &&
           backend->row_count < ROWS_PER_PASS * passes_saved &&
           !of_is_dense_hessian_cheap(backend, 1);
}

/* Starts `solver` in a basis of the row space in which every column has the same ridge. */
static oddsfit_status start_in_row_space(of_path_solver *path, of_pool *pool,
                                         of_backend **row_space, of_proximal_solver *solver)
{
    of_backend *backend = path->backend;
    double *weights = OF_NEW(pool, double, backend->column_count);
    if (!weights) return of_fail_no_memory(path->task->error);
    for (int64_t j = 0; j < backend->column_count; j++) {
        const of_penalty_term *term = &path->penalty.terms[j];
        if (term->strength > 0) weights[j] = 1 / sqrt(term->strength * term->unit);
    }
    OF_TRY(of_create_row_space_backend(backend, weights, row_space));
    if (!*row_space) return ODDSFIT_OK;
    of_penalty penalty = path->penalty;
    penalty.coefficient_count = (*row_space)->coefficient_count;
    penalty.column_count = (*row_space)->column_count;
    if (!(penalty.terms = OF_NEW(pool, of_penalty_term, penalty.coefficient_count)))
        return of_fail_no_memory(path->task->error);
    for (int64_t j = 0; j < penalty.coefficient_count; j++)
        penalty.terms[j] =
            (of_penalty_term){!of_is_intercept(*row_space, j), 1, -INFINITY, INFINITY};
    const of_accuracy_level accuracy =
        path->accuracy == OF_ACCURACY_EXACT ? OF_ACCURACY_EXACT : OF_ACCURACY_PATH;
    OF_TRY(of_init_proximal_solver(solver, *row_space, &penalty, &path->settings, path->task,
                                   accuracy, (of_workload_hint){.lambda_count = 1}));
    of_set_null_start(*row_space, solver->current.theta);
    return ODDSFIT_OK;
}

static oddsfit_status solve_and_verify(of_path_solver *path, of_lambda_sequence *sequence,
                                       of_pool *pool, of_backend **row_space,
                                       of_proximal_solver *solver)
{
    OF_TRY(start_in_row_space(path, pool, row_space, solver));
    if (*row_space) OF_TRY(of_start_on_all_columns(path, 1));
    while (*row_space && sequence->solved_count < sequence->count) {
        OF_TRY(of_solve_at_lambda(solver, sequence->lambdas[sequence->solved_count]));
        OF_TRY(of_map_from_row_space(*row_space, solver->target, path->theta));
        of_set_proximal_start(&path->solver, path->theta);
        path->solver.earlier_iterations = solver->iterations;
        OF_TRY(of_solve_next_lambda(path, sequence));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_solve_in_row_space(of_path_solver *path, of_lambda_sequence *sequence,
                                     of_pool *pool)
{
    if (!is_row_space_beneficial(path, sequence->count)) return ODDSFIT_OK;
    of_backend *row_space = nullptr;
    of_proximal_solver solver = {};
    const oddsfit_status status = solve_and_verify(path, sequence, pool, &row_space, &solver);
    of_free_pool(&solver.pool);
    of_destroy_backend(row_space);
    return status;
}
