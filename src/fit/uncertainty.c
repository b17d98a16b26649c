/* Runs the variance estimator, and then the Wald tests, contrasts, term tests and profiles. */
#include "fit/uncertainty.h"

#include "base/distributions.h"
#include "effects/diagnostics.h"
#include "fit/term_tests.h"
#include "inference/estimates.h"
#include "inference/profile.h"
#include "inference/variance.h"
#include "model/covariance_matrix.h"
#include "solver/firth.h"

static oddsfit_covariance choose_covariance(const of_fit_input *input,
                                            const of_fit_settings *settings)
{
    if (input->clusters) return ODDSFIT_COV_CLUSTERED;
    if (settings->inference.covariance) return settings->inference.covariance;
    return settings->has_sampling_weights ? ODDSFIT_COV_HC0 : ODDSFIT_COV_MODEL;
}

static oddsfit_interval choose_interval(const of_fit_settings *settings)
{
    if (settings->inference.interval) return settings->inference.interval;
    return settings->solver.is_firth ? ODDSFIT_CI_PROFILE : ODDSFIT_CI_WALD;
}

/* Finds the aliased columns' linear relations on `all_rows`, and copies them to the problem's
 * basis. */
static oddsfit_status copy_alias_relations(of_backend *all_rows, const oddsfit_model *model,
                                           of_pool *scratch, of_problem *problem)
{
    const of_task task = of_make_quiet_task(problem->task);
    of_problem full_problem;
    OF_TRY(of_create_problem(&full_problem, all_rows, &(of_solver_settings){}, &task, scratch));
    OF_TRY(of_find_rank(&full_problem, full_problem.current.theta));
    for (int64_t j = 0; j < problem->p; j++) {
        const double *relation = full_problem.basis.combinations[j];
        if (model->coefficients[j].state == ODDSFIT_ALIASED && relation &&
            !of_set_basis_column(&problem->basis, j, relation))
            return of_fail_no_memory(task.error);
    }
    return ODDSFIT_OK;
}

/* Under separation the solver's basis describes the active rows, and lacks the linear relations
 * that make columns aliased on all rows. Estimability depends on those relations. */
static oddsfit_status restore_alias_relations(of_problem *problem, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (!summary->separated || summary->n_parameters == summary->n_coefficients) return ODDSFIT_OK;
    const of_column_subset all_columns = {.count = problem->backend->column_count,
                                          .forces_reference_class = true};
    of_backend *all_rows = nullptr;
    of_pool scratch = {};
    oddsfit_status status = of_create_subset_backend(problem->backend, all_columns, &all_rows);
    if (status == ODDSFIT_OK) status = copy_alias_relations(all_rows, model, &scratch, problem);
    of_destroy_backend(all_rows);
    of_free_pool(&scratch);
    return status;
}

/* Adds a null direction for each column that is aliased on the active rows, unless its whole main
 * effect is omitted. The direction of a separated level is that level's axis, which a compact root
 * holds in its diagonal. */
static oddsfit_status add_null_directions(const of_problem *problem, oddsfit_model *model)
{
    const int64_t p = problem->p;
    const bool *is_omitted = of_find_omitted_main_effects(model, problem->pool);
    bool *needs_entries = OF_NEW(problem->pool, bool, p);
    double *direction = OF_NEW(problem->pool, double, p);
    if (problem->pool->has_failed) return of_fail_no_memory(problem->task->error);
    for (int64_t j = 0; j < p; j++) {
        if (!problem->basis.is_aliased[j] || is_omitted[j]) continue;
        of_get_null_direction(problem, j, direction);
        for (int64_t k = 0; k < j; k++) needs_entries[j] |= direction[k] != 0;
    }
    OF_TRY(of_densify_root_columns(model->covariance, needs_entries, &model->pool,
                                   problem->task->error));
    for (int64_t j = 0; j < p; j++) {
        if (!problem->basis.is_aliased[j] || is_omitted[j]) continue;
        of_get_null_direction(problem, j, direction);
        of_set_null_direction(model->covariance, j, direction);
    }
    return ODDSFIT_OK;
}

/* Sets model->covariance, without null directions. The diagnostics are added here, because they use
 * the model-based covariance whichever estimator is chosen. */
static oddsfit_status estimate_covariance(of_problem *problem, const of_fit_input *input,
                                          const of_fit_settings *settings, oddsfit_model *model)
{
    const of_variance_settings variance = {settings->has_sampling_weights, input->clusters};
    const of_variance_ops *estimator = of_get_variance_estimator(model->summary.covariance);
    of_covariance *covariance = model->covariance = OF_NEW(&model->pool, of_covariance, 1);
    if (!covariance) return of_fail_no_memory(problem->task->error);
    if (settings->effects.has_diagnostics) {
        const of_variance_ops *model_based = of_get_variance_estimator(ODDSFIT_COV_MODEL);
        OF_TRY(model_based->estimate_covariance(&variance, problem, &model->pool, covariance));
        OF_TRY(of_add_diagnostics(model, &input->source, input->dropped_rows, problem->task));
        if (estimator == model_based) return ODDSFIT_OK;
        of_free_allocation(&model->pool, covariance->root.dense);
    }
    OF_TRY(estimator->estimate_covariance(&variance, problem, &model->pool, covariance));
    model->summary.n_clusters = covariance->cluster_count;
    return ODDSFIT_OK;
}

static oddsfit_status add_wald_statistics(const of_problem *problem, oddsfit_model *model)
{
    double *std_errors = OF_NEW(problem->pool, double, problem->p);
    if (!std_errors) return of_fail_no_memory(problem->task->error);
    of_compute_standard_errors(model->covariance, problem->task->thread_count, std_errors);
    const double critical_value = of_get_normal_critical_value(model->summary.level);
    for (int64_t j = 0; j < problem->p; j++) {
        oddsfit_coefficient *coefficient = &model->coefficients[j];
        if (coefficient->state != ODDSFIT_FINITE) continue;
        coefficient->std_error = std_errors[j];
        of_set_wald_statistics(coefficient, critical_value);
    }
    return ODDSFIT_OK;
}

/* An of_objective that keeps the Hessian of the estimate. */
static oddsfit_status evaluate_loss_only(void *problem, of_point *point, bool)
{
    return of_evaluate_log_loss(problem, point, false);
}

/* If no row's linear predictor moves far within the intervals, the Hessian at the estimate is
 * accurate along every profile, and even Firth's objective is convex there. */
static oddsfit_status init_profiler(of_profiler *profiler, of_problem *problem, bool is_firth)
{
    const bool is_well_determined = of_is_well_determined(&problem->hessian);
    const of_objective objective = {is_firth             ? of_evaluate_firth_loss
                                    : is_well_determined ? evaluate_loss_only
                                                         : of_evaluate_factored_log_loss,
                                    problem};
    return of_init_profiler(profiler, problem, objective, is_well_determined || !is_firth);
}

/* Profiles profiler->combination, whose Wald statistics are in `estimate`. With Firth's method the
 * p-value is the likelihood-ratio test's, even if the interval stays Wald's. */
static oddsfit_status profile_estimate(of_profiler *profiler, const oddsfit_summary *summary,
                                       oddsfit_coefficient *estimate)
{
    if (estimate->state != ODDSFIT_FINITE || !(estimate->std_error > 0)) return ODDSFIT_OK;
    oddsfit_coefficient profiled = *estimate;
    OF_TRY(of_profile_combination(profiler, of_get_normal_critical_value(summary->level),
                                  summary->firth, &profiled));
    estimate->p_value = profiled.p_value;
    if (summary->interval == ODDSFIT_CI_PROFILE) *estimate = profiled;
    return ODDSFIT_OK;
}

/* Profiles each coefficient and each contrast. */
static oddsfit_status add_profiles(of_profiler *profiler, const of_estimands *contrasts,
                                   oddsfit_model *model)
{
    const of_backend *backend = profiler->minimiser.problem->backend;
    for (int64_t j = 0; j < backend->coefficient_count; j++) {
        of_get_coefficient_weights(backend, j, profiler->combination);
        OF_TRY(profile_estimate(profiler, &model->summary, &model->coefficients[j]));
    }
    for (int64_t k = 0; k < contrasts->count; k++) {
        of_get_combination_weights(backend, of_get_estimand_gradient(contrasts, k),
                                   profiler->combination);
        OF_TRY(profile_estimate(profiler, &model->summary,
                                &model->estimate_lists[ODDSFIT_CONTRASTS].items[k]));
    }
    return ODDSFIT_OK;
}

/* Whether a spline or polynomial has more than one column, and so has a test of nonlinearity. */
static bool has_nonlinear_basis(const of_terms *terms)
{
    for (int64_t v = 0; v < terms->variable_count; v++)
        if (terms->variables[v].basis.width > 1) return true;
    return false;
}

oddsfit_status of_add_uncertainty(of_problem *problem, const of_fit_input *input,
                                  const of_fit_settings *settings, oddsfit_model *model)
{
    oddsfit_summary *summary = &model->summary;
    summary->covariance = choose_covariance(input, settings);
    summary->interval = choose_interval(settings);
    OF_TRY(restore_alias_relations(problem, model));
    OF_TRY(estimate_covariance(problem, input, settings, model));
    OF_TRY(add_wald_statistics(problem, model));
    OF_TRY(of_add_covariance_matrix(model, problem->task));
    OF_TRY(add_null_directions(problem, model));
    /* 53 bits survive any JSON parser. */
    model->fingerprint.outcome_hash =
        (int64_t)(of_mix_bits(problem->backend->totals.fingerprint) >> 11);
    OF_TRY(of_add_contrasts(model, &input->contrasts, problem->task));

    const bool has_term_tests = settings->inference.has_term_tests;
    const bool has_profiles = summary->firth || summary->interval == ODDSFIT_CI_PROFILE;
    const bool needs_profiler =
        has_profiles || (has_term_tests && summary->covariance == ODDSFIT_COV_MODEL &&
                         has_nonlinear_basis(&model->terms));
    of_profiler profiler;
    if (needs_profiler) OF_TRY(init_profiler(&profiler, problem, summary->firth));
    if (has_term_tests) OF_TRY(of_test_terms(problem, needs_profiler ? &profiler : nullptr, model));
    return has_profiles ? add_profiles(&profiler, &input->contrasts, model) : ODDSFIT_OK;
}
