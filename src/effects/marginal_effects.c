/* Combines scenario averages into marginal effects. The derivative in a column that is a term by
 * itself is its coefficient times the derivative in eta, so all such columns share one scenario for
 * each linear predictor. */
#include "effects/marginal_effects.h"

#include "design/coding.h"
#include "design/indicators.h"
#include "linalg/algebra.h"

#include <math.h>

/* The derivatives in the linear predictors, followed by the caller's scenarios. */
typedef struct {
    int64_t predictor_count;
    of_scenario_list requested;
} extended_scenarios;

static oddsfit_status make_extended_scenario(void *context, int64_t index, of_pool *pool,
                                             of_scenario *out)
{
    const extended_scenarios *scenarios = context;
    if (index >= scenarios->predictor_count)
        return scenarios->requested.make_scenario(scenarios->requested.context,
                                                  index - scenarios->predictor_count, pool, out);
    *out = (of_scenario){.is_derivative = true, .column = index};
    return ODDSFIT_OK;
}

/* Adds the gradient and the value of one effect on `target` to `out`, and returns its state. */
static oddsfit_state combine_averages(const oddsfit_model *model, const of_estimands *averages,
                                      const of_marginal_effect_spec *spec, int64_t target,
                                      double *out)
{
    const int64_t p = averages->coefficient_count, predictor_count = model->summary.n_predictors,
                  target_count = of_count_target_classes(model);
    const int64_t scenarios[] = {spec->scenario, spec->base_scenario};
    oddsfit_state state = ODDSFIT_FINITE;
    for (int k = 0; k < 2 && scenarios[k] >= 0; k++) {
        const int64_t index = (predictor_count + scenarios[k]) * target_count + target;
        of_add_scaled(p + 1, k ? -1 : 1, of_get_estimand_gradient(averages, index), out);
        state = of_combine_states(state, averages->states[index]);
    }
    for (int64_t m = 0; spec->scenario < 0 && m < predictor_count; m++) {
        const int64_t j = m * (p / predictor_count) + spec->column;
        const double *eta_derivative =
            of_get_estimand_gradient(averages, m * target_count + target);
        of_add_scaled(p + 1, model->beta[j], eta_derivative, out);
        out[j] += eta_derivative[p]; // the product rule
    }
    // If only perfectly predicted rows have a slope, the fitted probability is a step function.
    const bool is_step =
        model->summary.separated && spec->base_scenario < 0 && of_norm(p, out) == 0;
    return is_step ? ODDSFIT_UNDETERMINED : state;
}

/* Averages the scenarios over the rows, and turns the averages into effects with delta-method
 * standard errors. */
static oddsfit_status estimate_effects(oddsfit_model *model, const of_source *source,
                                       const of_marginal_effect_spec *specs, int64_t spec_count,
                                       of_scenario_list scenarios, const of_task *task,
                                       of_pool *pool)
{
    const int64_t target_count = of_count_target_classes(model);
    extended_scenarios extended = {model->summary.n_predictors, scenarios};
    const of_scenario_list all_scenarios = {extended.predictor_count + scenarios.count,
                                            make_extended_scenario, &extended};
    of_estimands averages;
    OF_TRY(of_average_scenarios(model, source, all_scenarios, task, pool, &averages));
    const of_estimands effects =
        of_allocate_estimands(target_count * spec_count, averages.coefficient_count, pool);
    for (int64_t k = 0; k < effects.count && !pool->has_failed; k++) {
        const of_marginal_effect_spec *spec = &specs[k % spec_count];
        const int64_t target = k / spec_count;
        effects.names[k] =
            of_prefix_class_name(&model->summary, target, target_count, spec->name, pool);
        effects.states[k] =
            combine_averages(model, &averages, spec, target, of_get_estimand_gradient(&effects, k));
    }
    if (pool->has_failed) return of_fail_no_memory(task->error);
    return of_append_delta_estimates(model, ODDSFIT_MARGINS, &effects, task);
}

oddsfit_status of_add_marginal_effects(oddsfit_model *model, const of_source *source,
                                       const of_marginal_effect_spec *specs, int64_t spec_count,
                                       of_scenario_list scenarios, const of_task *task)
{
    if (spec_count == 0) return ODDSFIT_OK;
    of_pool pool = {};
    const oddsfit_status status =
        estimate_effects(model, source, specs, spec_count, scenarios, task, &pool);
    of_free_pool(&pool);
    return status;
}

typedef struct {
    const of_source *source;
    int64_t count, *columns;
} indicator_list;

/* Scenarios 2k and 2k + 1 set the k-th indicator column to 0 and to 1. */
static oddsfit_status make_indicator_scenario(void *context, int64_t index, of_pool *pool,
                                              of_scenario *out)
{
    const indicator_list *indicators = context;
    const int64_t column = indicators->columns[index / 2];
    const of_partial_design *replaced = index % 2 && out->replaced
                                            ? out->replaced
                                            : of_view_column(indicators->source, column, pool);
    *out = (of_scenario){.replaced = replaced, .column = index % 2 ? column : -1};
    return ODDSFIT_OK;
}

oddsfit_status of_add_matrix_marginal_effects(oddsfit_model *model, const of_source *source,
                                              const of_task *task)
{
    of_pool pool = {};
    const int64_t first_column = source->has_intercept,
                  spec_count = source->column_count - first_column;
    const char **names = of_format_column_names(&model->terms, nullptr, 0, &pool);
    of_marginal_effect_spec *specs = OF_NEW(&pool, of_marginal_effect_spec, spec_count);
    indicator_list indicators = {source, 0, OF_NEW(&pool, int64_t, spec_count)};
    for (int64_t j = first_column; !pool.has_failed && j < source->column_count; j++) {
        of_marginal_effect_spec *spec = &specs[j - first_column];
        *spec = (of_marginal_effect_spec){names[j], -1, -1, j};
        if (isnan(model->terms.indicator_counts[j * model->family.class_count])) continue;
        spec->base_scenario = 2 * indicators.count, spec->scenario = spec->base_scenario + 1;
        indicators.columns[indicators.count++] = j;
    }
    const of_scenario_list scenarios = {2 * indicators.count, make_indicator_scenario, &indicators};
    const oddsfit_status status =
        pool.has_failed
            ? of_fail_no_memory(task->error)
            : of_add_marginal_effects(model, source, specs, spec_count, scenarios, task);
    of_free_pool(&pool);
    return status;
}
