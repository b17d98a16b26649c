/* Each fold's training rows get a separate fit, with their own standardisation, so that no
 * information leaks from the held-out rows. */
#include "fit/cross_validation.h"

#include "backend/create.h"
#include "design/folds.h"
#include "design/store.h"
#include "fit/unpenalised.h"
#include "linalg/algebra.h"
#include "solver/penalised/path_solver.h"

typedef struct {
    const of_penalised_job *job;
    const bool *is_aliased;
    const double *lambdas;
    int64_t lambda_count;
    of_folds folds;
    double *losses;  // fold_count x lambda_count: the summed loss of the held-out rows
    double *weights; // the total weight of each fold's held-out rows
} cross_validation;

typedef struct {
    cross_validation *validation;
    int index;
    of_task task;
    of_pool pool;
    of_fold_view training_rows, held_out_rows;
    of_store held_out_copy;
    of_backend *training, *held_out;
    of_path_solver solver;
    double *beta, *theta; // scratch
} fold_state;

/* The path solver's callback. The two back ends standardise their columns differently. */
static oddsfit_status evaluate_held_out_loss(void *context, int64_t lambda_index,
                                             const of_path_solution *solution)
{
    const fold_state *fold = context;
    of_copy_vector(fold->training->coefficient_count, solution->theta, fold->beta);
    of_unstandardise_coefficients(fold->training, fold->beta);
    of_standardise_coefficients(fold->held_out, fold->beta, fold->theta);
    const of_pass_request request = {.kind = OF_PASS_LOSS, .theta = fold->theta};
    of_pass_result result = {};
    OF_TRY(of_run_pass(fold->held_out, &request, &result));
    fold->validation->losses[fold->index * fold->validation->lambda_count + lambda_index] =
        result.loss;
    return ODDSFIT_OK;
}

/* Fails if the training rows lack a class. */
static oddsfit_status check_training_classes(const fold_state *fold)
{
    const of_totals *totals = &fold->training->totals;
    const oddsfit_summary *summary = &fold->validation->job->model->summary;
    if (totals->event_row_count > 0 && totals->non_event_row_count > 0) return ODDSFIT_OK;
    const char *missing_class = totals->event_row_count == 0 ? summary->event : summary->other;
    for (int64_t k = 0; k < summary->n_labels; k++)
        if (totals->class_weights[k] == 0) missing_class = summary->labels[k];
    return OF_FAIL(
        fold->task.error, ODDSFIT_BAD_DATA,
        "cross-validation cannot leave out fold %d, which holds every row of the outcome "
        "'%.80s'; each class needs at least two rows, or two groups, so merge or drop it",
        fold->index + 1, missing_class);
}

/* Each shard assigns its own rows, so with few rows or groups a fold may be empty. */
static oddsfit_status create_remote_backends(fold_state *fold)
{
    const of_penalised_job *job = fold->validation->job;
    const of_fit_input *input = job->input;
    const of_backend_settings settings = {.family = job->model->family};
    of_fold_selection selection = {.fold_number = fold->index + 1};
    OF_TRY(of_create_remote_backend(input->shards, &input->source, &settings, selection,
                                    &fold->task, &fold->training));
    OF_TRY(check_training_classes(fold));
    selection.is_held_out = true;
    OF_TRY(of_create_remote_backend(input->shards, &input->source, &settings, selection,
                                    &fold->task, &fold->held_out));
    if (fold->held_out->totals.row_count > 0) return ODDSFIT_OK;
    return OF_FAIL(fold->task.error, ODDSFIT_BAD_DATA,
                   "there are too few %s to fill %d folds; use fewer folds",
                   input->fold_groups ? "groups" : "rows", fold->validation->folds.count);
}

/* The held-out rows are read once for each lambda, so they are copied, and evaluated on the CPU. */
static oddsfit_status create_local_backends(fold_state *fold)
{
    const of_penalised_job *job = fold->validation->job;
    const of_folds *folds = &fold->validation->folds;
    of_backend_settings settings = {.family = job->model->family, .device = job->settings->device};
    of_view_fold(&job->input->source, folds, fold->index, false, &fold->training_rows);
    of_view_fold(&job->input->source, folds, fold->index, true, &fold->held_out_rows);
    OF_TRY(of_create_backend(&fold->training_rows.source, &settings, &fold->task, &fold->training));
    OF_TRY(check_training_classes(fold));
    OF_TRY(of_fill_store(&fold->held_out_copy, &fold->held_out_rows.source,
                         (of_store_selection){.drops_zero_weight_rows = true}, &fold->task));
    settings.device = ODDSFIT_CPU;
    return of_create_backend(&fold->held_out_copy.source, &settings, &fold->task, &fold->held_out);
}

static oddsfit_status solve_fold_path(fold_state *fold)
{
    const cross_validation *validation = fold->validation;
    const of_penalised_job *job = validation->job;
    OF_TRY(job->input->shards ? create_remote_backends(fold) : create_local_backends(fold));
    validation->weights[fold->index] = of_get_total_weight(fold->held_out);
    fold->beta = OF_NEW(&fold->pool, double, fold->training->coefficient_count);
    fold->theta = OF_NEW(&fold->pool, double, fold->training->coefficient_count);
    if (fold->pool.has_failed) return of_fail_no_memory(fold->task.error);
    of_penalty penalty;
    OF_TRY(of_init_job_penalty(job, fold->training, &fold->task, &fold->pool, &penalty));
    of_fix_aliased_coefficients(&penalty, validation->is_aliased);
    const of_accuracy_level accuracy =
        of_is_path_small(fold->training) ? OF_ACCURACY_EXACT : OF_ACCURACY_FOLD;
    OF_TRY(of_create_path_solver(&fold->solver, fold->training, &penalty, &job->settings->solver,
                                 &fold->task, accuracy));
    return of_solve_path(&fold->solver, validation->lambdas, validation->lambda_count,
                         (of_path_callback){evaluate_held_out_loss, fold});
}

static oddsfit_status run_fold_job(void *validation, int index, of_task *task)
{
    fold_state fold = {.validation = validation, .index = index, .task = *task};
    const oddsfit_status status = solve_fold_path(&fold);
    of_free_path_solver(&fold.solver);
    of_destroy_backend(fold.training);
    of_destroy_backend(fold.held_out);
    of_free_store(&fold.held_out_copy);
    of_free_pool(&fold.pool);
    return status;
}

/* One thread for each fold avoids synchronisation, but multiplies the folds' memory. Relative to
 * sparse data, that memory is large sooner. */
static bool should_run_folds_concurrently(const of_penalised_job *job, int fold_count)
{
    const of_backend *backend = job->backend;
    const double max_pass_work = job->task->thread_count > 2 * fold_count ? 2e6
                                 : of_is_sparse(backend)                  ? 6e6
                                                                          : 2e7;
    return job->settings->device == ODDSFIT_CPU && backend->pass_work < max_pass_work &&
           backend->coefficient_count < 100'000;
}

static oddsfit_status run_folds(cross_validation *validation, of_pool *pool)
{
    const of_penalised_job *job = validation->job;
    const of_fit_input *input = job->input;
    const of_fold_settings settings = job->settings->regularisation.folds;
    const int fold_count = validation->folds.count = settings.fold_count;
    if (!input->shards)
        OF_TRY(of_assign_folds(&input->source, input->fold_groups, input->has_frequency_weights,
                               settings, job->task, pool, &validation->folds));
    validation->losses = OF_NEW(pool, double, (fold_count * validation->lambda_count));
    validation->weights = OF_NEW(pool, double, fold_count);
    if (pool->has_failed) return of_fail_no_memory(job->task->error);
    if (input->shards)
        return of_run_in_lockstep(input->shards, fold_count, run_fold_job, validation);
    return of_run_jobs(job->task, fold_count, should_run_folds_concurrently(job, fold_count),
                       run_fold_job, validation);
}

/* The folds' mean losses are weighted by the folds' total weights. */
static void average_folds(const cross_validation *validation, double *mean_losses,
                          double *std_errors)
{
    const int fold_count = validation->folds.count;
    const int64_t stride = validation->lambda_count;
    const double total_weight = of_get_total_weight(validation->job->backend);
    for (int64_t m = 0; m < validation->lambda_count; m++) {
        double mean = 0, variance = 0;
        for (int k = 0; k < fold_count; k++)
            mean += validation->losses[k * stride + m] / total_weight;
        for (int k = 0; k < fold_count; k++) {
            const double deviation =
                validation->losses[k * stride + m] / validation->weights[k] - mean;
            variance += validation->weights[k] / total_weight * deviation * deviation;
        }
        mean_losses[m] = mean;
        std_errors[m] = sqrt(variance / (fold_count - 1));
    }
}

oddsfit_status of_cross_validate(const of_penalised_job *job, const bool *is_aliased,
                                 const double *lambdas, int64_t lambda_count, double *mean_losses,
                                 double *std_errors)
{
    of_pool pool = {};
    cross_validation validation = {
        .job = job, .is_aliased = is_aliased, .lambdas = lambdas, .lambda_count = lambda_count};
    const oddsfit_status status = run_folds(&validation, &pool);
    if (status == ODDSFIT_OK) average_folds(&validation, mean_losses, std_errors);
    of_free_pool(&pool);
    return status;
}
