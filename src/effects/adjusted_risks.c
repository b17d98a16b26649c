/* Wald intervals are computed on a scale that keeps them in range, and are transformed back: the
 * logit for a risk and the logarithm for a ratio. A risk is a mean of probabilities, so this choice
 * does not depend on the model's link. */
#include "effects/adjusted_risks.h"

#include "effects/contrast_cells.h"
#include "effects/scenario_averages.h"
#include "linalg/algebra.h"

#include <math.h>

oddsfit_status of_parse_risk_specs(const of_counterfactual_data *data, const oddsfit_model *model,
                                   const of_effect_settings *settings, of_pool *pool,
                                   of_risk_plan *out)
{
    oddsfit_error *error = data->task->error;
    *out = (of_risk_plan){.specs = OF_NEW(pool, of_contrast_spec, settings->spec_count)};
    if (!out->specs) return of_fail_no_memory(error);
    for (int64_t k = 0, risk_count = 0; k < settings->spec_count; k++) {
        if (settings->specs[k].kind != ODDSFIT_ASK_RISKS) continue;
        of_contrast_spec *spec = &out->specs[out->spec_count++];
        OF_TRY(
            of_parse_contrast_spec(settings->specs[k].text, &data->variables, pool, spec, error));
        const char *name = spec->variable->name;
        if (!spec->has_explicit_values && of_is_indicator(data, spec->variable)) {
            spec->has_explicit_values = true; // the default shifts by 0 and 1 become those values
            spec->compared_values.items[0].is_shift = false;
            spec->compared_values.items[1].is_shift = false;
        }
        if (!spec->variable->factor && !spec->has_explicit_values)
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "'%.80s' is numeric, so give the values whose risks to compare, as in "
                           "'%.80s from 0 to 1' or '%.80s per 10'",
                           name, name, name);
        risk_count += of_count_target_classes(model) * spec->compared_values.count *
                      of_count_contrast_cells(spec);
        if (risk_count > OF_MAX_ESTIMANDS)
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "more than %d risks were requested; choose some levels, as in 'smoke at "
                           "race = 1, 2'",
                           OF_MAX_ESTIMANDS);
    }
    return ODDSFIT_OK;
}

/* The risks of one specification. Its scenarios are the compared values, for each cell in turn. */
typedef struct {
    oddsfit_model *model;
    const of_counterfactual_data *data;
    const of_contrast_spec *spec;
    of_pool pool;
    of_assignment *assignments; // of the scenario that was last selected
    of_id_list changed_terms;   // the terms and offsets that use an assigned variable
    of_estimands risks;
} risk_context;

static void select_scenario(const risk_context *context, int64_t scenario)
{
    const int64_t value_count = context->spec->compared_values.count;
    of_get_cell_assignments(context->spec, scenario % value_count, scenario / value_count,
                            context->assignments);
}

static oddsfit_status make_scenario(void *scenario_context, int64_t index, of_pool *pool,
                                    of_scenario *out)
{
    const risk_context *context = scenario_context;
    select_scenario(context, index);
    out->column = -1;
    of_counterfactual_spec spec = {.terms = context->changed_terms};
    if (!out->replaced)
        OF_TRY(of_make_counterfactual_design(context->data, spec, pool, &out->replaced));
    spec.assignments = context->assignments;
    spec.assignment_count = context->spec->condition_count + 1;
    return of_make_counterfactual_design(context->data, spec, pool, &out->replacement);
}

/* The context's pool records any failure. */
static void list_changed_terms(risk_context *context)
{
    const of_terms *terms = context->data->variables.terms;
    const int64_t term_count = terms->term_count + terms->offset_count;
    bool *is_changed = OF_NEW(&context->pool, bool, term_count);
    if (context->pool.has_failed) return;
    select_scenario(context, 0);
    for (int64_t k = 0; k <= context->spec->condition_count; k++) {
        const of_id_list *ids = &context->assignments[k].variable->terms;
        for (int64_t t = 0; t < ids->count; t++) is_changed[ids->items[t]] = true;
    }
    for (int64_t t = 0; t < term_count; t++)
        if (is_changed[t]) of_append_id(&context->changed_terms, t, &context->pool);
}

/* Adds `sign` times the gradient and the value of `risk`, on the interval scale of `list`. */
static void add_transformed_risk(oddsfit_list list, int64_t p, const double *risk, double sign,
                                 double *out)
{
    const double r = risk[p];
    double value = r, inverse_slope = 1;
    if (list == ODDSFIT_RISKS) value = log(r / (1 - r)), inverse_slope = r * (1 - r);
    if (list == ODDSFIT_RISK_RATIOS) value = log(r), inverse_slope = r;
    of_add_scaled(p, sign / inverse_slope, risk, out);
    out[p] += sign * value;
}

/* Transforms `estimate` back from the interval scale of `list`. A risk has no test. */
static void undo_transform(oddsfit_list list, oddsfit_coefficient *estimate)
{
    if (list == ODDSFIT_RISK_RATIOS) {
        estimate->estimate = exp(estimate->estimate);
        estimate->std_error *= estimate->estimate;
        estimate->ci_low = exp(estimate->ci_low), estimate->ci_high = exp(estimate->ci_high);
    } else if (list == ODDSFIT_RISKS) {
        const of_link *logit = of_find_link("logit");
        const of_link_values values = of_evaluate_link(logit, estimate->estimate);
        estimate->estimate = values.probability;
        estimate->std_error *= values.slope;
        estimate->ci_low = of_evaluate_link(logit, estimate->ci_low).probability;
        estimate->ci_high = of_evaluate_link(logit, estimate->ci_high).probability;
        estimate->z = estimate->p_value = NAN;
    }
}

/* Returns true if every coefficient of the compared variable is aliased, so that the model has no
 * information on its effect. */
static bool is_variable_aliased(const risk_context *context)
{
    const of_effect_variables *variables = &context->data->variables;
    const of_id_list *ids = &context->spec->variable->terms;
    for (int64_t k = 0; k < ids->count; k++) {
        const int64_t term = ids->items[k];
        if (term >= variables->terms->term_count) return false; // an offset
        for (int64_t j = variables->first_column[term]; j < variables->first_column[term + 1]; j++)
            if (context->model->coefficients[j].state != ODDSFIT_ALIASED) return false;
    }
    return true;
}

/* The indices in context->risks of one risk and of the base that it is compared with. */
typedef struct {
    int64_t index, base_index;
} risk_pair;

/* Under separation a risk can be exactly 0 or 1, where its logit or logarithm is infinite. Such a
 * risk or ratio has an estimate and no standard error. */
static void set_boundary_estimate(const risk_context *context, oddsfit_list list, risk_pair pair,
                                  oddsfit_coefficient *estimate)
{
    const of_estimands *risks = &context->risks;
    if (!context->model->summary.separated || list == ODDSFIT_RISK_DIFFERENCES ||
        risks->states[pair.index] != ODDSFIT_FINITE ||
        (list == ODDSFIT_RISK_RATIOS && risks->states[pair.base_index] != ODDSFIT_FINITE))
        return;
    const double *risk = of_get_estimand_gradient(risks, pair.index),
                 *base_risk = of_get_estimand_gradient(risks, pair.base_index);
    const int64_t p = risks->coefficient_count;
    if (list == ODDSFIT_RISKS ? of_norm(p, risk) == 0 : risk[p] == 0 && base_risk[p] > 0) {
        *estimate = of_make_empty_estimate(estimate->name, ODDSFIT_FINITE);
        estimate->estimate = fmin(1, risk[p]);
    } else if (list == ODDSFIT_RISK_RATIOS && risk[p] > 0 && base_risk[p] == 0) {
        *estimate = of_make_empty_estimate(estimate->name, ODDSFIT_PLUS_INFINITY);
    }
}

/* Appends the estimand of `list` for `pair` to `estimands`, on its interval scale. */
static void append_estimand(risk_context *context, oddsfit_list list, risk_pair pair,
                            of_estimands *estimands)
{
    const of_estimands *risks = &context->risks;
    const int64_t target_count = of_count_target_classes(context->model), k = estimands->count++;
    const bool is_comparison = list != ODDSFIT_RISKS;
    double *out = of_get_estimand_gradient(estimands, k);
    select_scenario(context, pair.index / target_count);
    estimands->names[k] = of_prefix_class_name(
        &context->model->summary, pair.index % target_count, target_count,
        of_format_cell_name(context->spec, context->assignments, is_comparison, &context->pool),
        &context->pool);
    add_transformed_risk(list, risks->coefficient_count,
                         of_get_estimand_gradient(risks, pair.index), 1, out);
    estimands->states[k] = risks->states[pair.index];
    if (!is_comparison) return;
    add_transformed_risk(list, risks->coefficient_count,
                         of_get_estimand_gradient(risks, pair.base_index), -1, out);
    estimands->states[k] = of_combine_states(estimands->states[k], risks->states[pair.base_index]);
}

/* Appends the risks, their differences or their ratios to the model's `list`. */
static oddsfit_status append_estimates(risk_context *context, oddsfit_list list)
{
    const of_estimands *risks = &context->risks;
    const int64_t target_count = of_count_target_classes(context->model),
                  value_count = context->spec->compared_values.count;
    of_pool *pool = &context->pool;
    of_estimands estimands = of_allocate_estimands(risks->count, risks->coefficient_count, pool);
    risk_pair *pairs = OF_NEW(pool, risk_pair, risks->count);
    estimands.count = 0;
    for (int64_t target = 0; target < target_count; target++) {
        for (int64_t s = 0; s < risks->count / target_count && !pool->has_failed; s++) {
            const int64_t base = s - s % value_count;
            if (list != ODDSFIT_RISKS && s == base) continue;
            pairs[estimands.count] =
                (risk_pair){s * target_count + target, base * target_count + target};
            append_estimand(context, list, pairs[estimands.count], &estimands);
        }
    }
    if (pool->has_failed) return of_fail_no_memory(context->data->task->error);
    const of_estimate_list *estimates = &context->model->estimate_lists[list];
    const int64_t first = estimates->count;
    OF_TRY(of_append_delta_estimates(context->model, list, &estimands, context->data->task));
    const bool is_aliased = is_variable_aliased(context);
    for (int64_t k = 0; k < estimands.count; k++) {
        oddsfit_coefficient *estimate = &estimates->items[first + k];
        undo_transform(list, estimate);
        set_boundary_estimate(context, list, pairs[k], estimate);
        if (is_aliased) *estimate = of_make_empty_estimate(estimate->name, ODDSFIT_ALIASED);
    }
    of_free_allocation(pool, estimands.gradients);
    return ODDSFIT_OK;
}

static oddsfit_status check_risks_are_finite(risk_context *context)
{
    const of_estimands *risks = &context->risks;
    for (int64_t k = 0; k < risks->count; k++) {
        if (isfinite(cblas_dasum((int)risks->coefficient_count + 1,
                                 of_get_estimand_gradient(risks, k), 1)))
            continue;
        select_scenario(context, k / of_count_target_classes(context->model));
        return OF_FAIL(
            context->data->task->error, ODDSFIT_BAD_ARGUMENT,
            "the risk for '%.200s' has no value, as a term is infinite or undefined there; choose "
            "other values",
            of_format_cell_name(context->spec, context->assignments, false, &context->pool));
    }
    return ODDSFIT_OK;
}

static oddsfit_status estimate_risks(risk_context *context, const of_source *source)
{
    const of_contrast_spec *spec = context->spec;
    const of_task *task = context->data->task;
    context->assignments = OF_NEW(&context->pool, of_assignment, spec->condition_count + 1);
    list_changed_terms(context);
    if (context->pool.has_failed) return of_fail_no_memory(task->error);
    const of_scenario_list scenarios = {spec->compared_values.count * of_count_contrast_cells(spec),
                                        make_scenario, context};
    OF_TRY(of_average_scenarios(context->model, source, scenarios, task, &context->pool,
                                &context->risks));
    OF_TRY(check_risks_are_finite(context));
    OF_TRY(append_estimates(context, ODDSFIT_RISKS));
    OF_TRY(append_estimates(context, ODDSFIT_RISK_DIFFERENCES));
    return append_estimates(context, ODDSFIT_RISK_RATIOS);
}

oddsfit_status of_add_adjusted_risks(oddsfit_model *model, const of_counterfactual_data *data,
                                     const of_source *source, const of_risk_plan *plan)
{
    oddsfit_status status = ODDSFIT_OK;
    for (int64_t k = 0; k < plan->spec_count && status == ODDSFIT_OK; k++) {
        risk_context context = {.model = model, .data = data, .spec = &plan->specs[k]};
        status = estimate_risks(&context, source);
        of_free_pool(&context.pool);
    }
    return status;
}
