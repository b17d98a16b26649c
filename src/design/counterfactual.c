/* Rewrites terms by substitution and by the product rule, and builds their source. */
#include "design/counterfactual.h"

#include "formula/calculus.h"

#include <math.h>
#include <string.h>

typedef struct {
    const of_counterfactual_data *data;
    const of_counterfactual_spec *spec;
    of_pool *pool;
    of_terms *terms; /* the rewritten terms, which share no variables with each other */
    of_factor *factors;
    int64_t *columns, column_count; /* the model's column for each new column */
} term_rewriter;

static oddsfit_status check_allocations(const term_rewriter *rewriter)
{
    return rewriter->pool->has_failed ? of_fail_no_memory(rewriter->data->task->error) : ODDSFIT_OK;
}

/* Returns null if `variable` has no assignment. */
static const of_assignment *find_assignment(const of_counterfactual_spec *spec,
                                            const of_effect_variable *variable)
{
    for (int64_t k = 0; k < spec->assignment_count; k++)
        if (spec->assignments[k].variable == variable) return &spec->assignments[k];
    return nullptr;
}

/* Returns `expr` with the assigned columns replaced. In arithmetic, a level is its number or NaN.
 */
static of_expr *apply_assignments(const term_rewriter *rewriter, of_expr *expr)
{
    for (int64_t k = 0; k < rewriter->spec->assignment_count; k++) {
        const of_assignment *assignment = &rewriter->spec->assignments[k];
        const of_effect_variable *variable = assignment->variable;
        double number = assignment->number;
        if (variable->factor &&
            !of_parse_numeric_label(variable->factor->levels[assignment->level], &number))
            number = NAN;
        if (!variable->is_computed)
            expr = of_substitute_column(expr, variable->name, number, assignment->is_shift,
                                        rewriter->pool);
    }
    return expr;
}

/* Gives every row the assigned level. The level is found by name, because another factor() of the
 * same column may order the levels differently. */
static oddsfit_status make_constant_factor(const term_rewriter *rewriter,
                                           const of_variable *variable,
                                           const of_assignment *assignment, of_factor *factor)
{
    const char *const *assigned_levels = assignment->variable->factor->levels;
    int32_t level = variable->levels == assigned_levels ? (int32_t)assignment->level : 0;
    while (level < variable->level_count - 1 &&
           strcmp(variable->levels[level], assigned_levels[assignment->level]) != 0)
        level++;
    *factor = (of_factor){-1, OF_NEW(rewriter->pool, int32_t, 1)};
    OF_TRY(check_allocations(rewriter));
    *factor->level_of_code = level;
    return ODDSFIT_OK;
}

/* Evaluates the rewritten expression of a computed factor into a new column of the table. */
static oddsfit_status recompute_factor(const term_rewriter *rewriter, const of_variable *variable,
                                       of_factor *factor)
{
    of_table *table = rewriter->data->table;
    OF_TRY(of_make_label_column(table, variable, &factor->column));
    OF_TRY(of_match_levels(variable, table, factor, rewriter->pool));
    const of_dictionary *labels = &table->columns[factor->column].labels;
    for (int64_t code = 0; code < labels->count; code++)
        if (factor->level_of_code[code] < 0)
            return OF_FAIL(rewriter->data->task->error, ODDSFIT_BAD_DATA,
                           "at the requested values, '%.100s' would be '%.40s', a level that the "
                           "fit never saw; choose other values",
                           variable->name, of_get_label(labels, code));
    return ODDSFIT_OK;
}

/* `variable` is the rewritten copy of the model's variable v. */
static oddsfit_status rewrite_factor(const term_rewriter *rewriter, int64_t v,
                                     const of_variable *variable, of_factor *factor)
{
    const of_counterfactual_data *data = rewriter->data;
    const int64_t id = data->variables.ids_by_variable[v].items[0];
    const of_assignment *assignment = find_assignment(rewriter->spec, &data->variables.items[id]);
    if (assignment) return make_constant_factor(rewriter, variable, assignment, factor);
    if (variable->expr != data->variables.terms->variables[v].expr || !data->factors)
        return recompute_factor(rewriter, variable, factor);
    *factor = data->factors[v];
    return ODDSFIT_OK;
}

/* Appends the model's term t. Unless `differentiated_index` is -1, that variable of the term is
 * replaced by `derivative`. For a basis, the chain rule gives its differentiated columns times
 * `derivative`. */
static oddsfit_status append_term(term_rewriter *rewriter, int64_t t, int64_t differentiated_index,
                                  of_expr *derivative)
{
    const of_terms *model_terms = rewriter->data->variables.terms;
    const of_term *term = &model_terms->terms[t];
    of_pool *pool = rewriter->pool;
    of_terms *terms = rewriter->terms;
    of_term *new_term = &terms->terms[terms->term_count++];
    *new_term = (of_term){.variables = OF_NEW(pool, int64_t, term->order + 1),
                          .has_all_levels = OF_NEW(pool, bool, term->order + 1)};
    for (int64_t k = 0; k < term->order + (derivative != nullptr) && !pool->has_failed; k++) {
        const int64_t index = terms->variable_count;
        of_variable *variable = &terms->variables[index];
        *variable = k < term->order ? model_terms->variables[term->variables[k]]
                                    : (of_variable){.expr = derivative};
        if (k == differentiated_index && !variable->basis.width) continue;
        variable->is_differentiated = k == differentiated_index;
        variable->expr = apply_assignments(rewriter, variable->expr);
        new_term->has_all_levels[new_term->order] = k < term->order && term->has_all_levels[k];
        new_term->variables[new_term->order++] = terms->variable_count++;
        if (variable->is_factor && !pool->has_failed)
            OF_TRY(
                rewrite_factor(rewriter, term->variables[k], variable, &rewriter->factors[index]));
    }
    const int64_t *first_column = rewriter->data->variables.first_column;
    for (int64_t j = first_column[t]; j < first_column[t + 1]; j++)
        rewriter->columns[rewriter->column_count++] = j;
    return check_allocations(rewriter);
}

/* For a derivative, the product rule gives one new term for each variable that depends on it. */
static oddsfit_status append_term_or_offset(term_rewriter *rewriter, int64_t t)
{
    const of_terms *model_terms = rewriter->data->variables.terms;
    const of_effect_variable *derivative_variable = rewriter->spec->derivative_variable;
    const bool is_offset = t >= model_terms->term_count;
    if (!derivative_variable && !is_offset) return append_term(rewriter, t, -1, nullptr);
    for (int64_t k = 0; k < of_get_term_order(model_terms, t); k++) {
        const of_variable *variable =
            of_get_variable_or_offset(model_terms, of_get_term_variable(model_terms, t, k));
        of_expr *expr = variable->expr;
        if (derivative_variable)
            expr = of_differentiate_expression(of_get_numeric_argument(expr),
                                               derivative_variable->name, rewriter->pool);
        if (!expr || variable->is_factor || rewriter->pool->has_failed) continue;
        if (is_offset)
            rewriter->terms->offsets[rewriter->terms->offset_count++] =
                (of_variable){.expr = apply_assignments(rewriter, expr)};
        else
            OF_TRY(append_term(rewriter, t, k, expr));
    }
    return check_allocations(rewriter);
}

/* Allocates the rewriter's arrays for the largest result that the specification can have. */
static void allocate_terms(term_rewriter *rewriter)
{
    const of_counterfactual_spec *spec = rewriter->spec;
    const of_terms *model_terms = rewriter->data->variables.terms;
    const int64_t *first_column = rewriter->data->variables.first_column;
    of_pool *pool = rewriter->pool;
    int64_t term_count = 0, variable_count = 0, column_count = 1;
    for (int64_t k = 0; k < spec->terms.count; k++) {
        const int64_t t = spec->terms.items[k], order = of_get_term_order(model_terms, t),
                      copy_count = spec->derivative_variable ? order : 1;
        term_count += copy_count;
        variable_count += copy_count * (order + 1);
        if (t < model_terms->term_count)
            column_count += copy_count * (first_column[t + 1] - first_column[t]);
    }
    const of_terms terms = {.has_intercept = spec->response && model_terms->has_intercept,
                            .variables = OF_NEW(pool, of_variable, variable_count),
                            .terms = OF_NEW(pool, of_term, term_count),
                            .offsets = OF_NEW(pool, of_variable, model_terms->offset_count)};
    if ((rewriter->terms = OF_NEW(pool, of_terms, 1))) *rewriter->terms = terms;
    rewriter->factors = OF_NEW(pool, of_factor, variable_count);
    rewriter->columns = OF_NEW(pool, int64_t, column_count);
    rewriter->column_count = terms.has_intercept;
}

oddsfit_status of_make_counterfactual_design(const of_counterfactual_data *data,
                                             of_counterfactual_spec spec, of_pool *pool,
                                             const of_partial_design **out)
{
    term_rewriter rewriter = {.data = data, .spec = &spec, .pool = pool};
    of_partial_design *design = OF_NEW(pool, of_partial_design, 1);
    allocate_terms(&rewriter);
    OF_TRY(check_allocations(&rewriter));
    for (int64_t k = 0; k < spec.terms.count; k++)
        OF_TRY(append_term_or_offset(&rewriter, spec.terms.items[k]));
    *design = (of_partial_design){.columns = rewriter.columns, .terms = rewriter.terms};
    *out = design;
    return of_make_table_source(data->table, rewriter.terms, rewriter.factors, spec.response, pool,
                                &design->source);
}

bool of_is_indicator(const of_counterfactual_data *data, const of_effect_variable *variable)
{
    if (variable->factor || data->table->columns[variable->column].has_labels) return false;
    double scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = data->table}; of_advance_chunk(&chunk);) {
        const double *values = of_get_batch_numbers(chunk.batch, variable->column, chunk.first_row,
                                                    chunk.row_count, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (values[i] != 0 && values[i] != 1) return false;
    }
    return true;
}
