/* The weights of a log odds ratio are the difference between two rows of the design, which differ
 * only in the compared variable. */
#include "effects/contrasts.h"

#include "design/coding.h"
#include "design/encode.h"
#include "effects/contrast_cells.h"
#include "formula/calculus.h"
#include "linalg/algebra.h"

#include <math.h>

typedef struct {
    const of_effect_variables *variables;
    const oddsfit_summary *summary;
    const of_task *task;
    of_pool *pool;
    int64_t predictor_count, column_count;
    of_estimands *contrasts; // its count is that of the contrasts built so far
} contrast_builder;

/* `ids` are the effect variables in one variable of a term that the odds ratio involves. Adds a
 * condition for each unassigned factor among them, and fails on an unassigned numeric column. A
 * computed factor comes first, and stands for its columns unless `spec` assigns one of those. */
static oddsfit_status condition_on_variables(const contrast_builder *builder,
                                             of_contrast_spec *spec, const of_id_list *ids)
{
    const of_effect_variable *items = builder->variables->items;
    of_range needed = {0, ids->count};
    if (ids->count > 0 && items[ids->items[0]].is_computed) {
        if (of_assigns_variable(spec, &items[ids->items[0]])) return ODDSFIT_OK;
        bool assigns_a_column = false;
        for (int64_t k = 1; k < ids->count; k++)
            assigns_a_column |= of_assigns_variable(spec, &items[ids->items[k]]);
        needed = assigns_a_column ? (of_range){1, ids->count} : (of_range){0, 1};
    }
    for (int64_t k = needed.first; k < needed.end; k++) {
        const of_effect_variable *other = &items[ids->items[k]];
        if (of_assigns_variable(spec, other)) continue;
        if (!other->factor)
            return OF_FAIL(builder->task->error, ODDSFIT_BAD_ARGUMENT,
                           "the odds ratio for '%.80s' depends on '%.80s'; give its values, as in "
                           "'%.100s at %.80s = VALUE, ...'",
                           spec->variable->name, other->name, spec->text, other->name);
        of_condition_on_all_levels(spec, other, builder->pool);
        if (builder->pool->has_failed) return of_fail_no_memory(builder->task->error);
    }
    return ODDSFIT_OK;
}

/* Returns true if the term or offset `term` is linear in the data column `name`. */
static bool is_term_linear(const of_terms *terms, int64_t term, const char *name)
{
    int degree = 0;
    for (int64_t k = 0; k < of_get_term_order(terms, term); k++) {
        const of_expr *expr =
            of_get_variable_or_offset(terms, of_get_term_variable(terms, term, k))->expr;
        degree += of_depends_on_column(expr, name) + !of_is_linear_in_column(expr, name);
    }
    return degree <= 1;
}

/* Adds a condition for each factor that the odds ratio depends on. Fails if it depends on a numeric
 * value that `spec` does not give. */
static oddsfit_status resolve_conditions(const contrast_builder *builder, of_contrast_spec *spec)
{
    const of_terms *terms = builder->variables->terms;
    const char *name = spec->variable->name;
    for (int64_t t = 0; t < spec->variable->terms.count; t++) {
        const int64_t term = spec->variable->terms.items[t];
        if (spec->compared_values.items[0].is_shift && !is_term_linear(terms, term, name))
            return OF_FAIL(builder->task->error, ODDSFIT_BAD_ARGUMENT,
                           "the log odds are not linear in '%.80s', so its odds ratio depends on "
                           "the starting value; give two values, as in '%.80s from 10 to 20'",
                           name, name);
        for (int64_t k = 0; k < of_get_term_order(terms, term); k++)
            OF_TRY(condition_on_variables(
                builder, spec,
                &builder->variables->ids_by_variable[of_get_term_variable(terms, term, k)]));
    }
    return ODDSFIT_OK;
}

typedef struct {
    const int64_t *columns; // the model's column for each column of the partial design
    double multiplier, *weights;
} scaled_row;

static void add_entry(void *context, int64_t column, double value)
{
    const scaled_row *row = context;
    row->weights[row->columns[column]] += row->multiplier * value;
}

/* Adds `multiplier` times the design row that `spec` describes to `weights`, and its offset to the
 * constant after them. `spec` assigns every variable, so the table needs no columns. */
static oddsfit_status add_design_row(const contrast_builder *builder, of_counterfactual_spec spec,
                                     double multiplier, double *weights)
{
    of_table table = {.task = builder->task,
                      .row_count = 1,
                      .batch_count = 1,
                      .batches = &(of_batch){.row_count = 1}};
    const of_counterfactual_data data = {
        .variables = *builder->variables, .table = &table, .task = builder->task};
    const of_partial_design *design = nullptr;
    oddsfit_status status = of_make_counterfactual_design(&data, spec, &table.pool, &design);
    void *scratch =
        status == ODDSFIT_OK ? OF_NEW(&table.pool, char, design->source.scratch_bytes) : nullptr;
    if (scratch) {
        of_block block;
        design->source.read_block(&design->source, 0, 1, scratch, &block);
        of_visit_row_entries(&design->source, nullptr, nullptr, &block, 0, add_entry,
                             &(scaled_row){design->columns, multiplier, weights});
        if (block.outcome.offset)
            weights[builder->contrasts->coefficient_count] += multiplier * *block.outcome.offset;
    } else if (status == ODDSFIT_OK) {
        status = of_fail_no_memory(builder->task->error);
    }
    of_free_pool(&table.pool);
    return status;
}

/* Adds the log odds ratio of `assignments` against the base value, for each linear predictor, and
 * overwrites assignments[0]. A change per unit is a multiple of the derivative, which avoids the
 * cancellation of a difference. */
static oddsfit_status add_odds_ratio(const contrast_builder *builder, const of_contrast_spec *spec,
                                     of_assignment *assignments)
{
    of_estimands *contrasts = builder->contrasts;
    double *weights = of_get_estimand_gradient(contrasts, contrasts->count);
    const char *name = of_format_cell_name(spec, assignments, true, builder->pool);
    of_counterfactual_spec row = {.terms = spec->variable->terms,
                                  .assignments = assignments,
                                  .assignment_count = spec->condition_count + 1};
    if (assignments[0].is_shift) {
        row.derivative_variable = spec->variable;
        assignments[0].is_shift = false;
        OF_TRY(add_design_row(builder, row, assignments[0].number, weights));
    } else {
        OF_TRY(add_design_row(builder, row, 1, weights));
        assignments[0] = spec->compared_values.items[0];
        OF_TRY(add_design_row(builder, row, -1, weights));
    }
    if (!isfinite(cblas_dasum((int)contrasts->coefficient_count + 1, weights, 1)))
        return OF_FAIL(
            builder->task->error, ODDSFIT_BAD_ARGUMENT,
            "'%.200s' has no value, as a term is infinite or undefined there; choose other values",
            name);
    for (int64_t m = 0; m < builder->predictor_count; m++, contrasts->count++) {
        if (m > 0)
            of_copy_vector(builder->column_count, weights,
                           of_get_estimand_gradient(contrasts, contrasts->count) +
                               m * builder->column_count);
        contrasts->names[contrasts->count] = of_prefix_class_name(
            builder->summary, m, builder->predictor_count, name, builder->pool);
    }
    return builder->pool->has_failed ? of_fail_no_memory(builder->task->error) : ODDSFIT_OK;
}

static oddsfit_status add_odds_ratios(const contrast_builder *builder, const of_contrast_spec *spec)
{
    of_assignment *assignments = OF_NEW(builder->pool, of_assignment, spec->condition_count + 1);
    if (!assignments) return of_fail_no_memory(builder->task->error);
    for (int64_t cell = 0; cell < of_count_contrast_cells(spec); cell++) {
        for (int64_t k = 1; k < spec->compared_values.count; k++) {
            of_get_cell_assignments(spec, k, cell, assignments);
            OF_TRY(add_odds_ratio(builder, spec, assignments));
        }
    }
    return ODDSFIT_OK;
}

static oddsfit_status add_combination(const contrast_builder *builder, const char *text)
{
    const oddsfit_summary *summary = builder->summary;
    of_estimands *contrasts = builder->contrasts;
    const int64_t prefix_count = summary->n_labels ? builder->predictor_count : 0;
    const char **names = of_format_column_names(
        builder->variables->terms,
        prefix_count ? summary->labels + summary->n_labels - prefix_count : nullptr, prefix_count,
        builder->pool);
    contrasts->names[contrasts->count] = of_copy_printable(builder->pool, text);
    if (builder->pool->has_failed) return of_fail_no_memory(builder->task->error);
    return of_parse_combination(text, names, contrasts->coefficient_count,
                                of_get_estimand_gradient(contrasts, contrasts->count++),
                                builder->task->error);
}

static oddsfit_status check_odds_ratios_exist(const of_family *family, oddsfit_error *error)
{
    if (of_has_capability(family, OF_ODDS_RATIOS)) return ODDSFIT_OK;
    return OF_FAIL(
        error, ODDSFIT_BAD_ARGUMENT,
        "an odds ratio is constant only under the logit link, and this model has the %s "
        "link; use " OF_CITE(combination) " for a contrast of the linear predictor, or "
                                          "fit with " OF_CITE(risks) " or " OF_CITE(margins),
        family->link->name);
}

oddsfit_status of_build_contrasts(const of_effect_variables *variables, const oddsfit_model *model,
                                  const of_effect_settings *settings, const of_task *task,
                                  of_pool *pool, of_estimands *out)
{
    const int64_t column_count = of_count_columns(variables->terms);
    const of_parameter_layout layout = of_get_parameter_layout(&model->family, column_count);
    const contrast_builder builder = {.variables = variables,
                                      .summary = &model->summary,
                                      .task = task,
                                      .pool = pool,
                                      .predictor_count = layout.predictor_count,
                                      .column_count = column_count,
                                      .contrasts = out};
    of_contrast_spec *specs = OF_NEW(pool, of_contrast_spec, settings->spec_count);
    if (!specs) return of_fail_no_memory(task->error);
    int64_t count = 0;
    for (int64_t k = 0; k < settings->spec_count && count <= OF_MAX_ESTIMANDS; k++) {
        count += settings->specs[k].kind == ODDSFIT_ASK_COMBINATION;
        if (settings->specs[k].kind != ODDSFIT_ASK_ODDS_RATIO) continue;
        OF_TRY(check_odds_ratios_exist(&model->family, task->error));
        OF_TRY(of_parse_contrast_spec(settings->specs[k].text, variables, pool, &specs[k],
                                      task->error));
        OF_TRY(resolve_conditions(&builder, &specs[k]));
        count += layout.predictor_count * (specs[k].compared_values.count - 1) *
                 of_count_contrast_cells(&specs[k]);
    }
    if (count > OF_MAX_ESTIMANDS)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "more than %d odds ratios were requested; choose some levels, as in 'smoke "
                       "at race = 1, 2'",
                       OF_MAX_ESTIMANDS);
    *out = of_allocate_estimands(count, layout.coefficient_count, pool);
    out->count = 0;
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t k = 0; k < settings->spec_count; k++) {
        if (settings->specs[k].kind == ODDSFIT_ASK_COMBINATION)
            OF_TRY(add_combination(&builder, settings->specs[k].text));
        if (settings->specs[k].kind == ODDSFIT_ASK_ODDS_RATIO)
            OF_TRY(add_odds_ratios(&builder, &specs[k]));
    }
    return ODDSFIT_OK;
}

/* Fails unless the covariance of `model` suffices for `settings`, without the data. */
static oddsfit_status check_covariance_suffices(const oddsfit_model *model,
                                                const of_effect_settings *settings,
                                                oddsfit_error *error)
{
    if (!model->covariance)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "odds ratios and combinations need standard errors, which a fit with a "
                       "penalty or bounds does not have");
    if (model->summary.firth || model->summary.interval == ODDSFIT_CI_PROFILE)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "this model has profile-likelihood intervals or tests, which need the data; "
                       "request the contrasts when you fit it");
    if (of_requests_risks(settings))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "risks are averages over the data; request them when you fit the model");
    return ODDSFIT_OK;
}

static oddsfit_status replace_contrasts(oddsfit_model *model, const of_effect_settings *settings,
                                        const of_task *task, of_pool *pool)
{
    of_terms terms;
    of_effect_variables variables;
    of_estimands contrasts;
    OF_TRY(of_restore_terms(&model->terms, pool, &terms, task->error));
    OF_TRY(of_find_effect_variables(&terms, pool, &variables, task->error));
    OF_TRY(of_build_contrasts(&variables, model, settings, task, pool, &contrasts));
    model->estimate_lists[ODDSFIT_CONTRASTS] = (of_estimate_list){};
    return of_add_contrasts(model, &contrasts, task);
}

oddsfit_status of_copy_model_with_contrasts(const oddsfit_model *model,
                                            const of_effect_settings *settings, const of_task *task,
                                            oddsfit_model **out)
{
    *out = nullptr;
    OF_TRY(check_covariance_suffices(model, settings, task->error));
    oddsfit_model *copy = of_create_model();
    if (!copy) return of_fail_no_memory(task->error);
    const of_pool copy_pool = copy->pool;
    *copy = *model;
    copy->pool = copy_pool;
    of_pool scratch = {};
    const oddsfit_status status = replace_contrasts(copy, settings, task, &scratch);
    of_free_pool(&scratch);
    return of_return_model(status, copy, out);
}
