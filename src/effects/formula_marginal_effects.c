/* Lists the marginal effects of a formula, and builds the scenarios that they need. */
#include "effects/formula_marginal_effects.h"

#include "effects/marginal_effects.h"

typedef struct {
    const of_counterfactual_data *data;
    of_assignment *assignments; // one for each scenario; a shift stands for the derivative
    of_marginal_effect_spec *specs;
    int64_t scenario_count, spec_count;
} effect_plan;

/* Returns the term of `variable` if it is an untransformed main effect and is in no other term, and
 * otherwise null. */
static const of_term *find_standalone_term(const of_effect_variables *variables,
                                           const of_effect_variable *variable)
{
    const of_term *term = &variables->terms->terms[variable->terms.items[0]];
    if (variable->terms.count > 1 || term->order > 1) return nullptr;
    const of_variable *term_variable = &variables->terms->variables[term->variables[0]];
    return term_variable == variable->factor || term_variable->expr->operation == OF_NAME ? term
                                                                                          : nullptr;
}

/* A variable's levels are consecutive scenarios, which share the design that they replace. A level
 * of a standalone term needs no replacement design, because it is at most one column of ones. */
static oddsfit_status make_scenario(void *context, int64_t index, of_pool *pool, of_scenario *out)
{
    const effect_plan *plan = context;
    const of_assignment *assignment = &plan->assignments[index];
    const of_effect_variable *variable = assignment->variable;
    const of_effect_variables *variables = &plan->data->variables;
    const of_partial_design *replaced = assignment->level > 0 ? out->replaced : nullptr;
    *out = (of_scenario){.is_derivative = assignment->is_shift, .replaced = replaced, .column = -1};
    of_counterfactual_spec spec = {.terms = variable->terms};
    if (out->is_derivative) {
        spec.derivative_variable = variable;
        return of_make_counterfactual_design(plan->data, spec, pool, &out->replacement);
    }
    if (!replaced) OF_TRY(of_make_counterfactual_design(plan->data, spec, pool, &out->replaced));
    const of_term *term = find_standalone_term(variables, variable);
    if (!term) {
        spec.assignments = assignment, spec.assignment_count = 1;
        return of_make_counterfactual_design(plan->data, spec, pool, &out->replacement);
    }
    const bool has_reference_level = !variable->factor || !term->has_all_levels[0];
    if (assignment->level >= has_reference_level)
        out->column = variables->first_column[variable->terms.items[0]] + assignment->level -
                      has_reference_level;
    return ODDSFIT_OK;
}

static void plan_factor_effects(effect_plan *plan, const of_effect_variable *variable,
                                of_pool *pool)
{
    const of_variable *factor = variable->factor;
    const int64_t base_scenario = plan->scenario_count;
    for (int64_t level = 0; factor->level_count > 1 && level < factor->level_count; level++) {
        if (level > 0)
            plan->specs[plan->spec_count++] = (of_marginal_effect_spec){
                of_format_string(pool, "%s[%s]", variable->name, factor->levels[level]),
                plan->scenario_count, base_scenario, -1};
        plan->assignments[plan->scenario_count++] =
            (of_assignment){.variable = variable, .level = level};
    }
}

static void plan_numeric_effect(effect_plan *plan, const of_effect_variable *variable)
{
    const of_effect_variables *variables = &plan->data->variables;
    of_marginal_effect_spec *spec = &plan->specs[plan->spec_count++];
    *spec = (of_marginal_effect_spec){variable->name, -1, -1, -1};
    if (of_is_indicator(plan->data, variable)) {
        spec->base_scenario = plan->scenario_count, spec->scenario = spec->base_scenario + 1;
        for (int value = 0; value < 2; value++)
            plan->assignments[plan->scenario_count++] =
                (of_assignment){.variable = variable, .level = value, .number = value};
    } else if (find_standalone_term(variables, variable)) {
        spec->column = variables->first_column[variable->terms.items[0]];
    } else {
        spec->scenario = plan->scenario_count;
        plan->assignments[plan->scenario_count++] =
            (of_assignment){.variable = variable, .is_shift = true};
    }
}

oddsfit_status of_add_formula_marginal_effects(oddsfit_model *model,
                                               const of_counterfactual_data *data,
                                               const of_source *source)
{
    const of_effect_variables *variables = &data->variables;
    of_pool pool = {};
    int64_t capacity = 0;
    for (int64_t k = 0; k < variables->count; k++)
        capacity += variables->items[k].factor ? variables->items[k].factor->level_count : 2;
    effect_plan plan = {.data = data,
                        .assignments = OF_NEW(&pool, of_assignment, capacity),
                        .specs = OF_NEW(&pool, of_marginal_effect_spec, capacity)};
    for (int64_t k = 0; k < variables->count && !pool.has_failed; k++) {
        if (variables->items[k].factor)
            plan_factor_effects(&plan, &variables->items[k], &pool);
        else if (variables->items[k].has_slope)
            plan_numeric_effect(&plan, &variables->items[k]);
    }
    const of_scenario_list scenarios = {plan.scenario_count, make_scenario, &plan};
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(data->task->error)
                        : of_add_marginal_effects(model, source, plan.specs, plan.spec_count,
                                                  scenarios, data->task);
    of_free_pool(&pool);
    return status;
}
