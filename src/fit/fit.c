/* Chooses the solver for a fit, runs it, and stores the estimates and the fit statistics. */
#include "fit/fit.h"

#include "backend/create.h"
#include "design/coding.h"
#include "fit/penalised.h"
#include "fit/rules.h"
#include "fit/uncertainty.h"
#include "linalg/algebra.h"
#include "solver/firth.h"
#include "solver/penalised/hessian_approximation.h"
#include "solver/solve.h"

#include <float.h>
#include <math.h>

/* One back end and its solver. */
typedef struct {
    const of_fit_input *input;
    const of_fit_settings *settings;
    const of_task *task;
    of_pool pool;
    of_backend *backend;
    of_problem problem;
    of_solution solution;
    int64_t interaction_column_count; // they are the last columns
    bool is_at_iteration_limit;
} fit_state;

static void free_fit_state(fit_state *fit)
{
    of_destroy_backend(fit->backend);
    of_free_pool(&fit->pool);
}

/* `source` is the input's, or its null source. */
static oddsfit_status create_backend(fit_state *fit, const of_source *source, of_family family)
{
    const of_backend_settings settings = {.family = family,
                                          .device = fit->settings->device,
                                          .needs_fingerprint =
                                              fit->settings->solver.needs_covariance &&
                                              !of_is_penalised(fit->settings)};
    if (!fit->input->shards) return of_create_backend(source, &settings, fit->task, &fit->backend);
    return of_create_remote_backend(fit->input->shards, source, &settings, (of_fold_selection){},
                                    fit->task, &fit->backend);
}

/* Minimises the loss plus `ridge`, from the coefficients `start`. Both may be nullptr. */
static oddsfit_status solve_smooth_problem(fit_state *fit, const of_penalty *ridge,
                                           const double *start)
{
    of_problem *problem = &fit->problem;
    OF_TRY(of_create_problem(problem, fit->backend, &fit->settings->solver, fit->task, &fit->pool));
    problem->maximises_margin = true;
    problem->hessian.first_product_column =
        of_min(problem->hessian.first_product_column,
               fit->backend->column_count - fit->interaction_column_count);
    if (start) {
        of_standardise_coefficients(fit->backend, start, problem->step);
        OF_TRY(of_set_warm_start(problem, problem->step));
    }
    if (ridge) OF_TRY(of_set_ridge(problem, ridge));
    const oddsfit_status status = of_solve_problem(problem, &fit->solution);
    fit->is_at_iteration_limit = status == ODDSFIT_NOT_CONVERGED &&
                                 fit->settings->solver.accepts_unconverged &&
                                 problem->iteration_count > problem->max_iterations;
    return fit->is_at_iteration_limit ? of_evaluate_log_loss(problem, &problem->current, false)
                                      : status;
}

/* Fits the model of the offset and the intercept, if there is one. */
static oddsfit_status fit_offset_null_model(const fit_state *fit, of_family family, double *loss)
{
    const of_fit_settings settings = of_make_auxiliary_settings(fit->settings);
    const of_task task = of_make_quiet_task(fit->task);
    const of_source source = of_make_null_source(&fit->input->source);
    fit_state null_fit = {.input = fit->input, .settings = &settings, .task = &task};
    oddsfit_status status = create_backend(&null_fit, &source, family);
    if (status == ODDSFIT_OK) status = solve_smooth_problem(&null_fit, nullptr, nullptr);
    *loss = null_fit.problem.current.loss;
    free_fit_state(&null_fit);
    return status;
}

/* The null model has the intercept, if there is one, and the offset. */
static oddsfit_status compute_null_loss(const fit_state *fit, const of_family *family,
                                        const of_totals *totals, double *loss)
{
    const of_source *source = &fit->input->source;
    if (source->has_offset) return fit_offset_null_model(fit, *family, loss);
    const double outcome_weights[] = {totals->non_event_weight, totals->event_weight};
    const double *class_weights = source->class_count ? totals->class_weights : outcome_weights;
    *loss = source->has_intercept ? of_get_null_loss(family, class_weights)
                                  : of_get_zero_predictor_loss(family, class_weights);
    return ODDSFIT_OK;
}

/* Sets the sample sizes, the deviances and the information criteria. `loss` has no penalty. */
static oddsfit_status set_fit_statistics(const fit_state *fit, const of_totals *totals, double loss,
                                         oddsfit_model *model)
{
    oddsfit_summary *summary = &model->summary;
    double null_loss = 0;
    OF_TRY(compute_null_loss(fit, &model->family, totals, &null_loss));
    summary->standardized = summary->lambda > 0 && fit->settings->solver.is_standardised;
    summary->level = fit->settings->inference.confidence_level;
    const bool counts_rows = summary->sampling_weights;
    summary->n = counts_rows ? (double)totals->row_count : totals->frequency_sum;
    summary->events = counts_rows ? (double)totals->event_row_count : totals->event_weight;
    summary->non_events =
        counts_rows ? (double)totals->non_event_row_count : totals->non_event_weight;
    for (int64_t j = 0; j < summary->n_coefficients; j++)
        summary->n_parameters += model->coefficients[j].state != ODDSFIT_ALIASED;
    summary->deviance = of_compute_deviance(totals, loss);
    summary->null_deviance = of_compute_deviance(totals, null_loss);
    summary->log_likelihood = totals->saturated_log_likelihood - summary->deviance / 2;
    summary->aic = 2 * (double)summary->n_parameters - 2 * summary->log_likelihood;
    summary->bic = log(summary->n) * (double)summary->n_parameters - 2 * summary->log_likelihood;
    summary->pseudo_r2 = 1 - loss / null_loss;
    if (of_is_penalised_or_bounded(summary) || counts_rows) summary->aic = summary->bic = NAN;
    return ODDSFIT_OK;
}

/* A perfectly predicted row has a margin of at least 1 along the direction. The tolerance covers
 * the margins of the other rows, and the rounding error of applying the direction to uncentred
 * values. */
static oddsfit_status store_separating_direction(const fit_state *fit, oddsfit_model *model)
{
    const of_backend *backend = fit->backend;
    double *direction = OF_NEW(&model->pool, double, backend->coefficient_count);
    if (!direction) return of_fail_no_memory(fit->task->error);
    of_copy_vector(backend->coefficient_count, fit->solution.direction, direction);
    of_unstandardise_coefficients(backend, direction);
    double magnitude = 0;
    for (int64_t j = 0; j < backend->coefficient_count; j++) {
        if (fit->solution.states[j] == ODDSFIT_FINITE) direction[j] = 0;
        magnitude +=
            fabs(direction[j]) * (fabs(backend->centre[j]) +
                                  (1 + fit->problem.hessian.max_magnitudes[j]) / backend->scale[j]);
    }
    model->separating_direction = direction;
    model->finite_point_distance = fit->solution.distance;
    model->separation_tolerance =
        fmin(0.5, 4 * fit->solution.max_active_margin + 64 * DBL_EPSILON * magnitude);
    return ODDSFIT_OK;
}

/* Sets the state of coefficient j and, if it is finite, its estimate from model->beta. */
static void set_coefficient(oddsfit_model *model, int64_t j, oddsfit_state state)
{
    oddsfit_coefficient *coefficient = &model->coefficients[j];
    coefficient->state = state;
    if (state != ODDSFIT_FINITE) return;
    coefficient->estimate = model->beta[j];
    coefficient->odds_ratio = of_get_odds_ratio(model, model->beta[j]);
}

static oddsfit_status store_estimates(const fit_state *fit, oddsfit_model *model)
{
    of_copy_vector(fit->problem.p, fit->problem.current.theta, model->beta);
    of_unstandardise_coefficients(fit->backend, model->beta);
    for (int64_t j = 0; j < fit->problem.p; j++) set_coefficient(model, j, fit->solution.states[j]);
    return fit->solution.is_separated ? store_separating_direction(fit, model) : ODDSFIT_OK;
}

/* The gradient is from before the last step, so `optimality` is an overestimate. */
static void set_ridge_statistics(const fit_state *fit, const of_penalty *ridge,
                                 oddsfit_summary *summary)
{
    const of_problem *problem = &fit->problem;
    const double total_weight = of_get_total_weight(fit->backend);
    summary->objective = problem->current.loss / total_weight;
    summary->optimality = 0;
    for (int64_t j = 0; j < problem->p; j++)
        if (!problem->basis.is_aliased[j])
            summary->optimality =
                fmax(summary->optimality,
                     fabs(problem->current.gradient[j]) / (ridge->terms[j].unit * total_weight));
}

static int64_t count_interaction_columns(const of_terms *terms)
{
    int64_t count = 0;
    for (int64_t t = 0; t < terms->term_count; t++)
        if (terms->terms[t].order > 1) count += of_get_term_width(terms, &terms->terms[t]);
    return count;
}

/* Fits a smooth objective by Newton's method or gradient descent: the likelihood alone, with
 * Firth's penalty, or with `ridge` if that is not nullptr. */
static oddsfit_status fit_smooth_objective(fit_state *fit, const of_penalty *ridge,
                                           oddsfit_model *model)
{
    const of_fit_settings *settings = fit->settings;
    oddsfit_summary *summary = &model->summary;
    of_problem *problem = &fit->problem;
    OF_TRY(of_allocate_coefficients(model, fit->task->error));
    fit->interaction_column_count = count_interaction_columns(&model->terms);
    OF_TRY(solve_smooth_problem(fit, ridge, fit->input->start));
    summary->converged = !fit->is_at_iteration_limit;
    if (summary->converged && of_is_hessian_singular(&problem->hessian))
        return OF_FAIL(fit->task->error, ODDSFIT_NOT_CONVERGED,
                       "the fit did not converge: some coefficients depend only on rows whose "
                       "probabilities round to 0 or 1; look for extreme offsets or outliers");
    summary->firth = settings->solver.is_firth;
    summary->lambda = settings->regularisation.lambda;
    summary->separated = fit->solution.is_separated;
    summary->n_predicted = summary->sampling_weights ? (double)fit->backend->excluded.count
                                                     : fit->backend->excluded.frequency_sum;
    summary->iterations = of_max(0, of_min(problem->iteration_count - 1, problem->max_iterations));
    if (ridge) set_ridge_statistics(fit, ridge, summary);

    const double firth_penalty = summary->firth && summary->converged
                                     ? -of_get_hessian_log_determinant(&problem->hessian) / 2
                                     : 0;
    const double loss = problem->current.loss - firth_penalty -
                        of_compute_ridge_penalty(problem, problem->current.theta);
    OF_TRY(store_estimates(fit, model));
    OF_TRY(set_fit_statistics(fit, &fit->backend->totals, loss, model));
    if (summary->firth)
        summary->log_likelihood -= firth_penalty + of_get_firth_scale_correction(problem);
    if (!settings->solver.needs_covariance || !summary->converged || ridge) return ODDSFIT_OK;
    return of_add_uncertainty(problem, fit->input, settings, model);
}

/* Fits by the proximal solver. With a million columns the coefficients take significant memory, so
 * the back end is destroyed before they are allocated. */
static oddsfit_status fit_proximal(fit_state *fit, const of_penalised_job *job)
{
    oddsfit_model *model = job->model;
    const int64_t column_count = fit->backend->column_count,
                  class_count = fit->backend->class_count;
    of_penalised_result result = {.beta =
                                      OF_NEW(&fit->pool, double, fit->backend->coefficient_count),
                                  .is_aliased = OF_NEW(&fit->pool, bool, column_count)};
    of_totals totals = fit->backend->totals;
    totals.class_weights = OF_NEW(&fit->pool, double, class_count);
    if (fit->pool.has_failed) return of_fail_no_memory(fit->task->error);
    if (class_count)
        of_copy_vector(class_count, fit->backend->totals.class_weights, totals.class_weights);
    OF_TRY(of_fit_penalised(job, &result));
    of_destroy_backend(fit->backend);
    fit->backend = nullptr;

    OF_TRY(of_allocate_coefficients(model, fit->task->error));
    for (int64_t j = 0; j < model->summary.n_coefficients; j++) {
        model->beta[j] = result.beta[j] + 0.0; // -0 becomes 0
        set_coefficient(model, j,
                        result.is_aliased[j % column_count] ? ODDSFIT_ALIASED : ODDSFIT_FINITE);
    }
    return set_fit_statistics(fit, &totals, result.log_loss, model);
}

/* Stores the size of each class, and fails if one is empty. */
static oddsfit_status count_classes(const fit_state *fit, oddsfit_model *model)
{
    const of_totals *totals = &fit->backend->totals;
    oddsfit_summary *summary = &model->summary;
    double *counts = OF_NEW(&model->pool, double, summary->n_labels);
    if (!counts) return of_fail_no_memory(fit->task->error);
    for (int64_t k = 0; k < summary->n_labels; k++) {
        counts[k] =
            (summary->sampling_weights ? totals->class_row_counts : totals->class_weights)[k];
        if (counts[k] == 0)
            return OF_FAIL(fit->task->error, ODDSFIT_BAD_DATA,
                           "the class '%.80s' has no rows of positive weight; remove it",
                           summary->labels[k]);
    }
    if (summary->n_labels) summary->label_counts = counts;
    if (totals->event_row_count > 0 && totals->non_event_row_count > 0) return ODDSFIT_OK;
    return OF_FAIL(fit->task->error, ODDSFIT_BAD_DATA,
                   "the response %.200s has only one class, as the rows used have no %s; a fit "
                   "needs both outcomes",
                   summary->response, totals->event_row_count == 0 ? "events" : "non-events");
}

oddsfit_status of_check_input_conflicts(const of_fit_input *input, const of_fit_settings *settings,
                                        const of_column_constraints *constraints,
                                        const oddsfit_model *model, oddsfit_error *error)
{
    if (!settings->check_conflicts) return ODDSFIT_OK;
    const of_fit_traits traits = {.family = &model->family,
                                  .has_intercept = input->source.has_intercept,
                                  .has_offset = input->source.has_offset,
                                  .has_weights = model->weight_column != nullptr,
                                  .is_grouped = model->is_grouped,
                                  .has_clusters = input->clusters != nullptr,
                                  .has_penalty_factors = constraints->factor != nullptr,
                                  .has_bounds = constraints->lower || constraints->upper};
    return settings->check_conflicts(settings->conflict_context, &traits, error);
}

/* A single ridge penalty on one linear predictor is a smooth objective. Newton's method suits it if
 * the Hessian is cheap. */
static bool is_smooth_ridge(const fit_state *fit)
{
    const of_regularisation_settings *regularisation = &fit->settings->regularisation;
    return fit->backend->predictor_count == 1 && regularisation->l1_ratio == 0 &&
           !regularisation->has_path &&
           (fit->settings->solver.uses_gradient_descent ||
            of_is_dense_hessian_cheap(fit->backend, 1));
}

/* Validates the settings against the data, solves, and fills in the model. */
static oddsfit_status run_fit(fit_state *fit, oddsfit_model *model)
{
    const of_fit_settings *settings = fit->settings;
    const of_source *source = &fit->input->source;
    const bool is_penalised = of_is_penalised(settings);
    oddsfit_summary *summary = &model->summary;
    oddsfit_error *error = fit->task->error;
    of_set_model_family(model, settings->link, source->class_count, is_penalised);
    summary->sampling_weights = settings->has_sampling_weights;
    if (summary->n_labels) {
        summary->other = summary->labels[0];
        summary->event = summary->labels[summary->n_labels - 1];
    }
    OF_TRY(of_check_coefficient_count(&model->terms, summary->n_predictors,
                                      is_penalised && !settings->solver.uses_gradient_descent,
                                      error));
    of_column_constraints constraints;
    OF_TRY(of_resolve_constraints(fit->input, &settings->regularisation, &model->terms, &fit->pool,
                                  &constraints, error));
    OF_TRY(of_check_input_conflicts(fit->input, settings, &constraints, model, error));
    OF_TRY(create_backend(fit, source, model->family));
    OF_TRY(count_classes(fit, model));
    summary->bounded = constraints.lower || constraints.upper;
    const bool has_constraints = constraints.factor || summary->bounded;
    if (!is_penalised && !has_constraints) return fit_smooth_objective(fit, nullptr, model);

    const of_penalised_job job = {fit->input,   settings,  fit->backend,
                                  &constraints, fit->task, model};
    if (has_constraints || !is_smooth_ridge(fit)) return fit_proximal(fit, &job);
    of_penalty ridge;
    OF_TRY(of_init_job_penalty(&job, fit->backend, fit->task, &fit->pool, &ridge));
    of_set_lambda(&ridge, settings->regularisation.lambda);
    return fit_smooth_objective(fit, &ridge, model);
}

oddsfit_status of_fit_source(const of_fit_input *input, const of_fit_settings *settings,
                             const of_task *task, oddsfit_model *model)
{
    fit_state fit = {.input = input, .settings = settings, .task = task};
    const oddsfit_status status = run_fit(&fit, model);
    free_fit_state(&fit);
    return status;
}
