/* The bootstrap subtracts Efron's optimism from each metric: the mean difference between a refit's
 * metric on its own resample and on the original rows. Cross-validation evaluates each row with the
 * refit that held it out. */
#include "fit/validation.h"

#include "design/folds.h"
#include "design/resample.h"
#include "fit/fit.h"
#include "metrics/accumulator.h"

#include <math.h>

typedef struct {
    oddsfit_figures optimism;
    bool has_failed, is_separated;
} bootstrap_replicate;

typedef struct {
    const of_fit_settings *settings;
    const oddsfit_model *model;
    const of_task *task;
    of_pool pool;
    of_row_groups groups;       // the clusters or fold groups, numbered consecutively
    bool has_frequency_weights; // as in the original input
    of_fit_input refit_input;   // with all rows
    of_fit_settings refit_settings;
    bootstrap_replicate *replicates;
    of_folds folds;
    oddsfit_model **fold_models;
} validation_state;

/* Only what determines the estimates is kept. A refit repeats a choice of lambda by
 * cross-validation, and otherwise uses the model's lambda. */
static of_fit_settings make_refit_settings(const of_fit_settings *settings,
                                           const oddsfit_model *model)
{
    of_fit_settings refit = of_make_auxiliary_settings(settings);
    const of_regularisation_settings *original = &settings->regularisation;
    refit.solver.is_firth = settings->solver.is_firth;
    refit.solver.is_standardised = settings->solver.is_standardised;
    refit.regularisation = original->folds.fold_count > 0
                               ? *original
                               : (of_regularisation_settings){.lambda = model->summary.lambda,
                                                              .l1_ratio = original->l1_ratio,
                                                              .rules = original->rules,
                                                              .rule_count = original->rule_count};
    refit.regularisation.keeps_path_coefficients = false;
    return refit;
}

/* The caller frees *out, even after a failure. */
static oddsfit_status refit_model(const validation_state *state, const of_source *rows,
                                  const of_task *task, oddsfit_model **out)
{
    oddsfit_model *model = *out = of_create_model();
    if (!model) return of_fail_no_memory(task->error);
    const oddsfit_summary *original = &state->model->summary;
    model->terms = state->model->terms;
    model->summary.response = original->response;
    model->summary.labels = original->labels;
    model->summary.event = original->event;
    model->summary.other = original->other;
    of_fit_input input = state->refit_input;
    input.source = *rows;
    return of_fit_source(&input, &state->refit_settings, task, model);
}

static oddsfit_status evaluate_model(const validation_state *state, const oddsfit_model *model,
                                     const of_source *rows, const of_task *task,
                                     oddsfit_figures *out)
{
    oddsfit_metrics metrics = {};
    OF_TRY(
        of_compute_model_metrics(model, rows, &state->settings->metrics, task, nullptr, &metrics));
    *out = metrics.figures;
    return ODDSFIT_OK;
}

/* Draws resample `index` in `pool`, fits *model to it, and sets that replicate's optimism. */
static oddsfit_status compute_optimism(const validation_state *state, int index,
                                       const of_task *task, of_pool *pool, oddsfit_model **model)
{
    const of_source *original_rows = &state->refit_input.source;
    const uint64_t seed =
        of_mix_bits(of_mix_bits(state->settings->validation.seed) + (uint64_t)index);
    oddsfit_figures *optimism = &state->replicates[index].optimism, on_original;
    of_resample resample;
    of_draw_bootstrap_sample(original_rows, state->refit_input.fold_groups,
                             state->has_frequency_weights, seed, pool, &resample);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    OF_TRY(refit_model(state, &resample.source, task, model));
    OF_TRY(evaluate_model(state, *model, &resample.source, task, optimism));
    OF_TRY(evaluate_model(state, *model, original_rows, task, &on_original));
    for (int k = 0; k < OF_METRIC_COUNT; k++)
        *of_get_metric_field(optimism, k) -= *of_get_metric_field(&on_original, k);
    return ODDSFIT_OK;
}

/* A resample that lacks a class, or whose fit does not converge, is counted and skipped. */
static oddsfit_status run_bootstrap_job(void *context, int index, of_task *task)
{
    const validation_state *state = context;
    bootstrap_replicate *replicate = &state->replicates[index];
    oddsfit_model *model = nullptr;
    of_pool pool = {};
    const oddsfit_status status = compute_optimism(state, index, task, &pool, &model);
    replicate->is_separated = model && model->summary.separated;
    replicate->has_failed = status == ODDSFIT_BAD_DATA || status == ODDSFIT_NOT_CONVERGED;
    of_free_model(model);
    of_free_pool(&pool);
    return replicate->has_failed ? ODDSFIT_OK : status;
}

static oddsfit_status run_fold_job(void *context, int index, of_task *task)
{
    const validation_state *state = context;
    of_fold_view training_rows;
    of_view_fold(&state->refit_input.source, &state->folds, index, false, &training_rows);
    const oddsfit_status status =
        refit_model(state, &training_rows.source, task, &state->fold_models[index]);
    if (status != ODDSFIT_BAD_DATA || !task->error) return status;
    const oddsfit_error cause = *task->error;
    return OF_FAIL(task->error, status, "validation cannot leave out fold %d; without it, %.400s",
                   index + 1, cause.message);
}

/* With large data, concurrent refits would take too much memory. */
static bool should_refit_concurrently(const validation_state *state)
{
    const of_source *source = &state->refit_input.source;
    return state->settings->device == ODDSFIT_CPU && source->row_count <= 200'000 &&
           source->row_count * of_estimate_row_work(source) < 20'000'000 &&
           source->column_count < 2000;
}

/* Returns a metric's mean optimism over the replicates in which it is finite, or NaN unless those
 * are the majority. */
static double average_optimism(bootstrap_replicate *replicates, int count, int metric)
{
    double sum = 0, finite_count = 0;
    for (int k = 0; k < count; k++) {
        const double optimism = *of_get_metric_field(&replicates[k].optimism, metric);
        if (replicates[k].has_failed || !isfinite(optimism)) continue;
        sum += optimism;
        finite_count++;
    }
    return 2 * finite_count > count ? sum / finite_count : NAN;
}

/* Subtracts each metric's mean bootstrap optimism from its apparent value. Fails if half the refits
 * do. */
static oddsfit_status run_bootstrap(validation_state *state, oddsfit_validation *out)
{
    const int count = state->settings->validation.bootstrap_count;
    state->replicates = OF_NEW(&state->pool, bootstrap_replicate, count);
    if (!state->replicates) return of_fail_no_memory(state->task->error);
    OF_TRY(of_run_jobs(state->task, count, should_refit_concurrently(state), run_bootstrap_job,
                       state));
    out->corrected = state->model->metrics->figures;
    for (int metric = 0; metric < OF_METRIC_COUNT; metric++)
        *of_get_metric_field(&out->corrected, metric) -=
            average_optimism(state->replicates, count, metric);
    if (isnan(out->corrected.log_loss)) out->corrected.log_loss = INFINITY;
    for (int k = 0; k < count; k++) {
        out->n_failed += state->replicates[k].has_failed;
        out->n_separated += state->replicates[k].is_separated;
    }
    if (2 * out->n_failed < count) return ODDSFIT_OK;
    return OF_FAIL(state->task->error, ODDSFIT_BAD_DATA,
                   "most bootstrap resamples cannot be fitted, as when a class has only one or two "
                   "rows; merge rare classes, or remove " OF_CITE(bootstrap));
}

/* Pools the held-out predictions, except that the rank metrics are averaged over the folds. Holding
 * out an event lowers the predictions of its fold, so the pooled AUC of a weak model would fall far
 * below one half. */
static oddsfit_status evaluate_held_out_rows(const validation_state *state,
                                             of_metrics_accumulator *accumulator,
                                             oddsfit_figures *out)
{
    oddsfit_figures sums = {};
    double ranked_fold_count = 0;
    for (int k = 0; k < state->folds.count; k++) {
        of_fold_view held_out;
        oddsfit_figures fold_metrics;
        of_view_fold(&state->refit_input.source, &state->folds, k, true, &held_out);
        OF_TRY(
            of_accumulate_model_predictions(accumulator, state->fold_models[k], &held_out.source));
        OF_TRY(evaluate_model(state, state->fold_models[k], &held_out.source, state->task,
                              &fold_metrics));
        if (isnan(fold_metrics.auc)) continue;
        sums.auc += fold_metrics.auc;
        sums.ks += fold_metrics.ks;
        sums.average_precision += fold_metrics.average_precision;
        ranked_fold_count++;
    }
    oddsfit_metrics pooled;
    OF_TRY(of_finalize_metrics(accumulator, &state->model->summary, &accumulator->pool, &pooled));
    *out = pooled.figures;
    out->auc = sums.auc / ranked_fold_count;
    out->gini = 2 * out->auc - 1;
    out->ks = sums.ks / ranked_fold_count;
    out->average_precision = sums.average_precision / ranked_fold_count;
    return ODDSFIT_OK;
}

/* The seed is complemented, so that these folds differ from those that choose lambda. */
static oddsfit_status run_cross_validation(validation_state *state, oddsfit_validation *out)
{
    const of_validation_settings *settings = &state->settings->validation;
    OF_TRY(of_assign_folds(&state->refit_input.source, state->refit_input.fold_groups,
                           state->has_frequency_weights,
                           (of_fold_settings){settings->fold_count, ~settings->seed}, state->task,
                           &state->pool, &state->folds));
    state->fold_models = OF_NEW(&state->pool, oddsfit_model *, state->folds.count);
    if (!state->fold_models) return of_fail_no_memory(state->task->error);
    of_metrics_accumulator accumulator =
        of_make_metrics_accumulator(state->model, &state->settings->metrics, state->task);
    oddsfit_status status = of_run_jobs(state->task, state->folds.count,
                                        should_refit_concurrently(state), run_fold_job, state);
    if (status == ODDSFIT_OK)
        status = evaluate_held_out_rows(state, &accumulator, &out->cross_validated);
    for (int k = 0; k < state->folds.count; k++) {
        out->n_separated += state->fold_models[k] && state->fold_models[k]->summary.separated;
        of_free_model(state->fold_models[k]);
    }
    of_free_pool(&accumulator.pool);
    return status;
}

static oddsfit_status run_validation(validation_state *state, const of_fit_input *input,
                                     oddsfit_validation *out)
{
    const oddsfit_model *model = state->model;
    const of_row_groups *groups = input->clusters ? input->clusters : input->fold_groups;
    if (groups) OF_TRY(of_renumber_groups(groups, state->task, &state->pool, &state->groups));
    /* A resample's weights count copies of a row. They are not frequency weights for a refit's own
     * cross-validation, which must keep the copies in one fold. */
    state->refit_input =
        (of_fit_input){.source = input->source,
                       .start = model->summary.separated ? nullptr : model->beta,
                       .penalty_factors = input->penalty_factors,
                       .lower = input->lower,
                       .upper = input->upper,
                       .fold_groups = groups ? &state->groups : nullptr,
                       .has_frequency_weights = input->has_frequency_weights &&
                                                (model->weight_column || model->is_grouped)};
    if (out->bootstraps) OF_TRY(run_bootstrap(state, out));
    return out->folds ? run_cross_validation(state, out) : ODDSFIT_OK;
}

oddsfit_status of_validate_model(const of_fit_input *input, const of_fit_settings *settings,
                                 const of_task *task, oddsfit_model *model)
{
    oddsfit_validation *out = model->validation = OF_NEW(&model->pool, oddsfit_validation, 1);
    if (!out) return of_fail_no_memory(task->error);
    out->bootstraps = settings->validation.bootstrap_count;
    out->folds = settings->validation.fold_count;
    validation_state state = {.settings = settings,
                              .model = model,
                              .task = task,
                              .has_frequency_weights = input->has_frequency_weights,
                              .refit_settings = make_refit_settings(settings, model)};
    const oddsfit_status status = run_validation(&state, input, out);
    of_free_pool(&state.pool);
    return status;
}
