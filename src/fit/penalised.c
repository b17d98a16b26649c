/* Chooses the lambdas, solves them in descending order, and stores the path and the chosen point.
 */
#include "fit/penalised.h"

#include "fit/cross_validation.h"
#include "fit/unpenalised.h"
#include "linalg/algebra.h"
#include "solver/penalised/path_solver.h"

#include <stdlib.h>

constexpr int64_t DEFAULT_LAMBDA_COUNT = 100;

typedef struct {
    const of_penalised_job *job;
    const of_regularisation_settings *settings;
    of_penalised_result *result;
    of_task task;
    of_pool pool;
    of_penalty penalty;
    of_path_solver solver;

    int64_t lambda_count;
    double *lambdas;                    // descending
    int64_t chosen_index;               // in `lambdas`
    oddsfit_path_point *points;         // in the caller's order
    oddsfit_path_point **sorted_points; // in the order of `lambdas`
    double *beta;                       // of the latest solution
} path_state;

/* Spaces the lambdas evenly in the logarithm, from the largest at which the lasso has a nonzero
 * coefficient. Ridge has no such lambda, so its path starts where the coefficients are tiny. */
static oddsfit_status set_default_lambdas(path_state *path)
{
    const of_regularisation_settings *settings = path->settings;
    const of_backend *backend = path->job->backend;
    double lasso_max = 0;
    OF_TRY(of_find_max_lambda(&path->solver, &lasso_max));
    if (!(lasso_max > 0)) lasso_max = 1;
    const double min_ratio = backend->totals.row_count > backend->column_count ? 1e-4 : 1e-2;
    const double min_lambda = settings->lambda > 0
                                  ? settings->lambda
                                  : min_ratio * lasso_max / fmax(settings->l1_ratio, 0.1);
    double max_lambda = lasso_max / fmax(settings->l1_ratio, 1e-3);
    if (max_lambda <= min_lambda) max_lambda = 10 * min_lambda;
    const int64_t last = path->lambda_count - 1;
    for (int64_t k = 0; k < last; k++)
        path->points[k].lambda =
            max_lambda * pow(min_lambda / max_lambda, (double)k / (double)last);
    path->points[last].lambda = min_lambda;
    return ODDSFIT_OK;
}

/* For qsort on pointers to points. Equal lambdas keep their order. */
static int compare_descending_lambda(const void *left, const void *right)
{
    const oddsfit_path_point *a = *(oddsfit_path_point *const *)left,
                             *b = *(oddsfit_path_point *const *)right;
    if (a->lambda != b->lambda) return a->lambda > b->lambda ? -1 : 1;
    return (a > b) - (a < b);
}

/* Creates a point for each lambda, and sorts them. The smallest lambda is chosen for now. */
static oddsfit_status create_points(path_state *path)
{
    const of_regularisation_settings *settings = path->settings;
    const int64_t count = !settings->has_path      ? 1
                          : settings->lambda_count ? settings->lambda_count
                                                   : DEFAULT_LAMBDA_COUNT;
    path->lambda_count = count;
    path->chosen_index = count - 1;
    path->lambdas = OF_NEW(&path->pool, double, count);
    path->sorted_points = OF_NEW(&path->pool, oddsfit_path_point *, count);
    path->points = OF_NEW(&path->job->model->pool, oddsfit_path_point, count);
    if (path->pool.has_failed || !path->points) return of_fail_no_memory(path->task.error);
    for (int64_t k = 0; k < count; k++) {
        path->points[k] = (oddsfit_path_point){.lambda = settings->lambdas ? settings->lambdas[k]
                                                                           : settings->lambda,
                                               .cv_loss = NAN,
                                               .cv_error = NAN};
        path->sorted_points[k] = &path->points[k];
    }
    if (settings->has_path && !settings->lambdas) OF_TRY(set_default_lambdas(path));
    qsort(path->sorted_points, (size_t)count, sizeof(oddsfit_path_point *),
          compare_descending_lambda);
    for (int64_t k = 0; k < count; k++) path->lambdas[k] = path->sorted_points[k]->lambda;
    return ODDSFIT_OK;
}

/* Chooses the lambda of minimum cross-validated loss, or the largest within one standard error. */
static oddsfit_status choose_by_cross_validation(path_state *path)
{
    double *losses = OF_NEW(&path->pool, double, path->lambda_count);
    double *std_errors = OF_NEW(&path->pool, double, path->lambda_count);
    if (path->pool.has_failed) return of_fail_no_memory(path->task.error);
    OF_TRY(of_cross_validate(path->job, path->result->is_aliased, path->lambdas, path->lambda_count,
                             losses, std_errors));
    int64_t best = 0, simplest = 0;
    for (int64_t k = 0; k < path->lambda_count; k++) {
        path->sorted_points[k]->cv_loss = losses[k];
        path->sorted_points[k]->cv_error = std_errors[k];
        if (losses[k] < losses[best]) best = k;
    }
    while (losses[simplest] > losses[best] + std_errors[best]) simplest++;
    path->chosen_index = path->settings->uses_one_standard_error_rule ? simplest : best;
    oddsfit_path *model_path = &path->job->model->path;
    model_path->folds = path->settings->folds.fold_count;
    model_path->best = path->sorted_points[best] - path->points;
    model_path->simplest = path->sorted_points[simplest] - path->points;
    return ODDSFIT_OK;
}

/* Stores the nonzero entries of path->beta in `point`, with capacity for every intercept. */
static oddsfit_status store_nonzero_entries(const path_state *path, oddsfit_path_point *point)
{
    of_pool *pool = &path->job->model->pool;
    const int64_t capacity = point->n_nonzero + path->job->backend->predictor_count;
    int64_t *indices = OF_NEW(pool, int64_t, capacity);
    double *estimates = OF_NEW(pool, double, capacity);
    if (pool->has_failed) return of_fail_no_memory(path->task.error);
    for (int64_t j = 0; j < path->penalty.coefficient_count; j++) {
        if (path->beta[j] == 0) continue;
        indices[point->n_entries] = j;
        estimates[point->n_entries++] = path->beta[j];
    }
    point->indices = indices;
    point->estimates = estimates;
    return ODDSFIT_OK;
}

static void store_chosen_solution(path_state *path, double lambda, const of_path_solution *solution)
{
    oddsfit_summary *summary = &path->job->model->summary;
    const double total_weight = of_get_total_weight(path->job->backend);
    of_set_lambda(&path->penalty, lambda);
    of_copy_vector(path->penalty.coefficient_count, path->beta, path->result->beta);
    path->result->log_loss = solution->log_loss;
    summary->lambda = lambda;
    summary->l1_ratio = lambda > 0 ? path->penalty.l1_ratio : 0;
    summary->iterations = solution->iteration_count;
    summary->objective =
        (solution->log_loss + of_evaluate_penalty(&path->penalty, solution->theta)) / total_weight;
    summary->optimality =
        of_compute_kkt_violation(&path->penalty, solution->theta, solution->gradient, total_weight);
}

/* The path solver's callback for lambdas[index]. */
static oddsfit_status store_solution(void *context, int64_t index, const of_path_solution *solution)
{
    path_state *path = context;
    const of_backend *backend = path->job->backend;
    oddsfit_path_point *point = path->sorted_points[index];
    point->n_nonzero = point->n_entries = 0;
    of_copy_vector(backend->coefficient_count, solution->theta, path->beta);
    of_unstandardise_coefficients(backend, path->beta);
    if (path->penalty.is_symmetric && backend->has_intercept)
        of_centre_column_classes(&path->penalty, 0, path->beta);
    for (int64_t first = 0; first < backend->coefficient_count; first += backend->column_count)
        for (int64_t j = backend->has_intercept; j < backend->column_count; j++)
            point->n_nonzero += path->beta[first + j] != 0;
    point->iterations = solution->iteration_count;
    point->deviance = of_compute_deviance(&backend->totals, solution->log_loss);
    path->job->model->summary.converged &= !solution->is_at_iteration_limit;
    if (index == path->chosen_index) store_chosen_solution(path, point->lambda, solution);
    return path->settings->keeps_path_coefficients ? store_nonzero_entries(path, point)
                                                   : ODDSFIT_OK;
}

/* The callback for a sequence that starts at the chosen lambda. */
static oddsfit_status store_refitted_solution(void *context, int64_t index,
                                              const of_path_solution *solution)
{
    const path_state *path = context;
    return store_solution(context, path->chosen_index + index, solution);
}

static oddsfit_status create_solver(path_state *path, of_accuracy_level accuracy)
{
    return of_create_path_solver(&path->solver, path->job->backend, &path->penalty,
                                 &path->job->settings->solver, &path->task, accuracy);
}

/* Solves the chosen lambda again, so that the model is as accurate as a fit of that lambda only. */
static oddsfit_status refit_chosen_lambda(path_state *path)
{
    of_free_path_solver(&path->solver);
    OF_TRY(create_solver(path, OF_ACCURACY_EXACT));
    of_set_path_start(&path->solver, path->result->beta);
    return of_solve_path(&path->solver, &path->lambdas[path->chosen_index], 1,
                         (of_path_callback){store_refitted_solution, path});
}

/* Solves at one lambda or along a path, and cross-validates if folds are requested. */
static oddsfit_status fit_path(path_state *path)
{
    const of_penalised_job *job = path->job;
    const bool has_path = path->task.is_quiet = path->settings->has_path;
    OF_TRY(of_init_job_penalty(job, job->backend, &path->task, &path->pool, &path->penalty));
    OF_TRY(of_check_free_columns(job, &path->penalty, path->result->is_aliased));
    of_fix_aliased_coefficients(&path->penalty, path->result->is_aliased);

    const bool is_exact = of_requires_exact_fit(job->backend, &job->settings->solver);
    of_accuracy_level accuracy = is_exact ? OF_ACCURACY_EXACT : OF_ACCURACY_DEFAULT;
    if (has_path && !of_is_path_small(job->backend))
        accuracy = job->settings->solver.needs_covariance ? OF_ACCURACY_PATH : OF_ACCURACY_FOLD;
    OF_TRY(create_solver(path, accuracy));
    if (job->input->start && !has_path) of_set_path_start(&path->solver, job->input->start);
    OF_TRY(create_points(path));
    if (path->settings->folds.fold_count > 0) OF_TRY(choose_by_cross_validation(path));

    path->beta = OF_NEW(&path->pool, double, path->penalty.coefficient_count);
    if (!path->beta) return of_fail_no_memory(path->task.error);
    job->model->summary.converged = true;
    OF_TRY(of_solve_path(&path->solver, path->lambdas, path->lambda_count,
                         (of_path_callback){store_solution, path}));
    if (has_path) {
        job->model->path.count = path->lambda_count;
        job->model->path.points = path->points;
        job->model->path.chosen = path->sorted_points[path->chosen_index] - path->points;
    }
    if (accuracy == OF_ACCURACY_PATH && is_exact) OF_TRY(refit_chosen_lambda(path));
    return of_check_bounded_columns(job, &path->penalty, path->result->beta);
}

oddsfit_status of_fit_penalised(const of_penalised_job *job, of_penalised_result *out)
{
    path_state path = {
        .job = job, .settings = &job->settings->regularisation, .result = out, .task = *job->task};
    const oddsfit_status status = fit_path(&path);
    of_free_path_solver(&path.solver);
    of_free_pool(&path.pool);
    return status;
}
