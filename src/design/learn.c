/* The steps from a formula and a stream to a source. With shards, the coordinator and every shard
 * run the same steps in the same order: see table/reduction.h. */
#include "design/learn.h"

#include "design/ambiguity.h"
#include "design/coding.h"
#include "design/column_formats.h"
#include "design/complete_cases.h"
#include "design/group_column.h"
#include "design/indicators.h"
#include "design/learn_basis.h"
#include "design/level_counts.h"
#include "design/scales.h"
#include "design/text_numbers.h"

#include <string.h>

/* A spreadsheet may export this many columns, nearly all of which are empty and dropped later. */
constexpr int64_t MAX_SPREADSHEET_COLUMNS = 16'384;

typedef struct {
    of_design *design;
    const of_task *task;
    of_pool *pool, *scratch;
    of_selection selection;
    of_expr *group_name;              /* or null */
    of_label_reduction level_columns; /* whose labels the shards merge */
} design_learner;

/* A row index has an empty name, or the name that pandas gives its index in Arrow data. */
static bool is_row_index(const char *name)
{
    constexpr char PANDAS_PREFIX[] = "__index_level_";
    return !name[0] || strncmp(name, PANDAS_PREFIX, sizeof PANDAS_PREFIX - 1) == 0;
}

/* Expands the right side into terms. '.' stands for every unselected field except a row index. */
static oddsfit_status expand_predictors(design_learner *learner, of_expr *predictors)
{
    const of_stream *stream = learner->selection.stream;
    const char **dot_names = OF_NEW(learner->scratch, const char *, stream->field_count);
    int64_t dot_count = 0;
    if (!dot_names) return of_fail_no_memory(learner->task->error);
    for (int64_t field = 0; field < stream->field_count; field++)
        if (!learner->selection.uses[field] && !is_row_index(stream->field_names[field]))
            dot_names[dot_count++] = stream->field_names[field];
    OF_TRY(of_resolve_names(&learner->selection, predictors));
    const int64_t max_term_count =
        learner->design->settings.is_penalised
            ? OF_MAX_TERM_COUNT
            : of_max(OF_MAX_UNPENALISED_COEFFICIENTS,
                     dot_count <= MAX_SPREADSHEET_COLUMNS ? dot_count : 0);
    return of_expand_terms(predictors, dot_names, dot_count, max_term_count, learner->pool,
                           &learner->design->terms, learner->task->error);
}

static oddsfit_status select_term_columns(design_learner *learner)
{
    const of_terms *terms = &learner->design->terms;
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_variable *variable = &terms->variables[v];
        if (strcmp(variable->name, learner->design->response.variable.name) == 0)
            return OF_FAIL(
                learner->task->error, ODDSFIT_BAD_ARGUMENT,
                "'%.80s' is the response, so it cannot be a predictor too; remove it after '~'",
                variable->name);
        OF_TRY(of_select_expression(&learner->selection, variable->expr,
                                    variable->expr->is_from_dot ? OF_USE_BY_DOT : OF_USE_EITHER));
    }
    for (int64_t k = 0; k < terms->offset_count; k++)
        OF_TRY(of_select_expression(&learner->selection, terms->offsets[k].expr, OF_USE_NUMBERS));
    return ODDSFIT_OK;
}

static oddsfit_status select_columns(design_learner *learner, const of_formula *formula,
                                     of_stream *stream)
{
    const of_design_settings *settings = &learner->design->settings;
    of_selection *selection = &learner->selection;
    OF_TRY(of_init_selection(selection, stream, learner->scratch, learner->task->error));
    OF_TRY(of_select_response(&learner->design->response, formula->response,
                              settings->weight_column, selection, learner->pool));
    learner->design->response.has_sampling_weights = settings->has_sampling_weights;
    if (settings->group_column) {
        learner->group_name = OF_NEW(learner->scratch, of_expr, 1);
        if (!learner->group_name) return of_fail_no_memory(learner->task->error);
        *learner->group_name = (of_expr){.operation = OF_NAME, .text = settings->group_column};
        OF_TRY(of_select_expression(selection, learner->group_name, OF_USE_LABELS));
    }
    OF_TRY(expand_predictors(learner, formula->predictors));
    OF_TRY(select_term_columns(learner));
    return of_finalize_selection(selection);
}

oddsfit_status of_select_design_columns(const of_formula *formula, of_stream *stream,
                                        const of_design_settings *settings, const of_task *task,
                                        of_pool *pool, of_selection *out)
{
    of_design *design = OF_NEW(pool, of_design, 1);
    if (!design) return of_fail_no_memory(task->error);
    design->settings = *settings;
    design_learner learner = {.design = design, .task = task, .pool = pool, .scratch = pool};
    OF_TRY(select_columns(&learner, formula, stream));
    *out = learner.selection;
    return ODDSFIT_OK;
}

static bool has_non_numeric_cell(const of_table *table)
{
    for (int64_t k = 0; k < table->column_count; k++)
        if (table->columns[k].non_numeric_cell.is_set) return true;
    return false;
}

/* Reads the stream from its start. Stops early if the stream needs a restart, or if the first
 * batches have a non-numeric cell in a column that was requested as numbers. */
static oddsfit_status try_read_table(const design_learner *learner)
{
    const of_selection *selection = &learner->selection;
    of_stream *stream = selection->stream;
    of_table *table = &learner->design->table;
    OF_TRY(stream->select_columns(stream, selection->requests, selection->request_count));
    OF_TRY(
        of_init_table(table, stream, selection->requests, selection->request_count, learner->task));
    table->may_spill = true;
    for (bool has_more = true, is_first = true; has_more && !stream->needs_restart;
         is_first = false) {
        OF_TRY(of_read_table_batches(table, stream, &has_more));
        OF_TRY(of_reject_non_numeric_cells(selection, table));
        if (is_first && has_non_numeric_cell(table)) break;
    }
    return ODDSFIT_OK;
}

/* A column of unknown type is read as numbers, and again as labels if it has a non-numeric cell.
 * Such a cell is usually in the first batches, where a restart is cheap. Columns that have one
 * later are collected for a single restart at the end. */
static oddsfit_status read_table(design_learner *learner)
{
    const of_selection *selection = &learner->selection;
    of_table *table = &learner->design->table;
    of_cell_excerpt *cells = OF_NEW(learner->scratch, of_cell_excerpt, selection->request_count);
    if (!cells) return of_fail_no_memory(learner->task->error);
    for (bool needs_reading = true; needs_reading;) {
        of_free_table(table);
        OF_TRY(try_read_table(learner));
        needs_reading = selection->stream->needs_restart || has_non_numeric_cell(table);
        for (int64_t k = 0; k < table->column_count; k++) {
            if (!table->columns[k].non_numeric_cell.is_set) continue;
            OF_TRY(of_reject_text_among_numbers(table, k));
            cells[k] = table->columns[k].non_numeric_cell;
            selection->requests[k].as_labels = true;
        }
    }
    for (int64_t k = 0; k < table->column_count; k++) table->columns[k].non_numeric_cell = cells[k];
    OF_TRY(of_convert_text_columns(selection, table));
    return of_report_inferred_format(
        selection->stream, table->spill ? "kept on disk, to save memory" : nullptr, learner->task,
        learner->pool, &learner->design->input_description);
}

static oddsfit_status open_sharded_table(const design_learner *learner)
{
    const of_selection *selection = &learner->selection;
    of_stream *stream = selection->stream;
    of_design *design = learner->design;
    OF_TRY(of_reject_text_in_arithmetic(selection));
    if (!design->reduction->shard)
        OF_TRY(stream->select_columns(stream, selection->requests, selection->request_count));
    OF_TRY(of_init_table(&design->table, stream, selection->requests, selection->request_count,
                         learner->task));
    return of_begin_reduction(design->reduction, &design->table);
}

/* Returns whether `variable` is just the name of a column of labels. */
static bool is_label_column_name(const of_table *table, const of_variable *variable)
{
    return variable->expr->operation == OF_NAME &&
           table->columns[variable->expr->column].has_labels;
}

/* Returns whether `variable` is a factor although neither factor() nor its column's type says so.
 */
static bool is_implicit_factor(const of_table *table, const of_variable *variable)
{
    return is_label_column_name(table, variable) &&
           table->columns[variable->expr->column].type != OF_CATEGORIES;
}

/* Returns whether only '.' selects `column`, and all its values are missing. */
static bool is_empty_dot_column(const design_learner *learner, int64_t column)
{
    const of_table *table = &learner->design->table;
    return of_get_column_uses(&learner->selection, column) == OF_USE_BY_DOT &&
           table->columns[column].missing_count == of_get_global_row_count(table);
}

/* Lists the columns whose labels are levels or classes. It omits a column that only identifies
 * groups, which may have too many labels to merge. */
static oddsfit_status list_level_columns(design_learner *learner)
{
    const of_design *design = learner->design;
    const of_table *table = &design->table;
    int64_t *columns = OF_NEW(learner->scratch, int64_t, table->column_count);
    bool *is_listed = OF_NEW(learner->scratch, bool, table->column_count);
    if (learner->scratch->has_failed) return of_fail_no_memory(learner->task->error);
    for (int64_t v = -1; v < design->terms.variable_count; v++) {
        const of_variable *variable =
            v < 0 ? &design->response.variable : &design->terms.variables[v];
        const of_expr *expr = of_unwrap_factor(variable->expr);
        if (expr->operation != OF_NAME || !table->columns[expr->column].has_labels) continue;
        if (!is_listed[expr->column]) columns[learner->level_columns.column_count++] = expr->column;
        is_listed[expr->column] = true;
    }
    learner->level_columns.columns = columns;
    return ODDSFIT_OK;
}

/* Merges the labels, the missing-value counts and the row counts of all shards in one round. */
static oddsfit_status merge_column_summaries(design_learner *learner)
{
    of_table *table = &learner->design->table;
    int64_t **counters = OF_NEW(learner->scratch, int64_t *, table->column_count + 1);
    OF_TRY(list_level_columns(learner));
    table->reduction->global_row_count = table->row_count;
    counters[table->column_count] = &table->reduction->global_row_count;
    for (int64_t k = 0; k < table->column_count; k++)
        counters[k] = &table->columns[k].missing_count;
    of_label_reduction request = learner->level_columns;
    request.counters = counters;
    request.counter_count = table->column_count + 1;
    return of_merge_shard_levels(table, request);
}

/* Normalises the labels, rejects columns that mix numbers and text, and removes the variables of
 * empty columns that only '.' selects. */
static oddsfit_status resolve_column_types(design_learner *learner)
{
    of_table *table = &learner->design->table;
    of_terms *terms = &learner->design->terms;
    int64_t *index_map = OF_NEW(learner->scratch, int64_t, terms->variable_count);
    if (!index_map) return of_fail_no_memory(learner->task->error);
    for (int64_t k = 0; k < table->column_count; k++)
        if (table->columns[k].has_labels) OF_TRY(of_normalize_labels(table, k, learner->scratch));
    if (table->reduction) OF_TRY(merge_column_summaries(learner));
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_expr *expr = terms->variables[v].expr;
        if (is_implicit_factor(table, &terms->variables[v]))
            OF_TRY(of_reject_mixed_column(table, expr->column));
        if (expr->is_from_dot && is_empty_dot_column(learner, expr->column)) index_map[v] = -1;
    }
    of_remove_variables(terms, index_map);
    return ODDSFIT_OK;
}

static oddsfit_status drop_incomplete_rows(const design_learner *learner)
{
    const of_table *table = &learner->design->table;
    bool *is_incomplete = OF_NEW(learner->scratch, bool, table->column_count);
    if (!is_incomplete) return of_fail_no_memory(learner->task->error);
    for (int64_t k = 0; k < table->column_count; k++)
        is_incomplete[k] = table->columns[k].missing_count > 0 && !is_empty_dot_column(learner, k);
    return of_drop_incomplete_rows(learner->design, is_incomplete, learner->level_columns,
                                   learner->pool);
}

/* Learns the parameters of scale(), poly() and ns(), and checks that all values are finite. */
static oddsfit_status learn_numeric_variables(const design_learner *learner)
{
    const of_table *table = &learner->design->table;
    const of_terms *terms = &learner->design->terms;
    const of_expr *weights = of_get_frequency_weights(&learner->design->response);
    OF_TRY(of_check_finite_columns(table));
    for (int64_t k = 0; k < terms->variable_count + terms->offset_count; k++)
        OF_TRY(of_learn_scales(of_get_variable_or_offset(terms, k), table, weights, learner->pool));
    for (int64_t v = 0; v < terms->variable_count; v++)
        OF_TRY(of_learn_term_basis(&terms->variables[v], table, weights, learner->pool));
    return of_check_finite_variables(terms, table);
}

/* Does nothing if `variable` is numeric. */
static oddsfit_status learn_factor(const design_learner *learner, of_variable *variable,
                                   of_factor *factor)
{
    of_table *table = &learner->design->table;
    const of_response *response = &learner->design->response;
    if (variable->expr->operation != OF_FACTOR && !of_is_logical(variable->expr) &&
        !is_label_column_name(table, variable))
        return ODDSFIT_OK;
    const bool has_individual_rows = !of_get_frequency_weights(response) && !response->successes;
    if (is_implicit_factor(table, variable))
        OF_TRY(of_reject_ambiguous_labels(table, variable->expr->column, has_individual_rows,
                                          learner->scratch));
    OF_TRY(of_make_label_column(table, variable, &factor->column));
    OF_TRY(of_learn_levels(variable, table, factor->column, learner->pool, learner->scratch));
    OF_TRY(of_match_levels(variable, table, factor, learner->scratch));
    return of_reject_merged_ids(table, factor, variable->level_count, true, learner->scratch);
}

static oddsfit_status learn_factors(const design_learner *learner)
{
    of_design *design = learner->design;
    design->factors = OF_NEW(learner->scratch, of_factor, design->terms.variable_count);
    if (!design->factors) return of_fail_no_memory(learner->task->error);
    for (int64_t v = 0; v < design->terms.variable_count; v++)
        OF_TRY(learn_factor(learner, &design->terms.variables[v], &design->factors[v]));
    return of_choose_coding(&design->terms, learner->task->error);
}

/* The candidates are the numeric main effects. A factor's levels have `class_counts` instead. */
static oddsfit_status count_indicator_terms(const design_learner *learner)
{
    of_design *design = learner->design;
    const of_source *source = &design->source;
    of_terms *terms = &design->terms;
    if (design->settings.is_penalised || source->column_count > OF_MAX_UNPENALISED_COEFFICIENTS)
        return ODDSFIT_OK;
    bool *is_candidate = OF_NEW(learner->scratch, bool, source->column_count + 1);
    if (!is_candidate) return of_fail_no_memory(learner->task->error);
    for (int64_t t = 0, column = terms->has_intercept; t < terms->term_count; t++) {
        const of_term *term = &terms->terms[t];
        is_candidate[column] = term->order == 1 && !of_has_basis_variable(terms, term) &&
                               !terms->variables[term->variables[0]].is_factor;
        column += of_get_term_width(terms, term);
    }
    return of_count_indicator_classes(source, is_candidate, design->settings.has_sampling_weights,
                                      learner->task, learner->pool, &terms->indicator_counts);
}

oddsfit_status of_learn_formula_design(of_design *design, const of_formula *formula,
                                       of_stream *stream, const of_design_settings *settings,
                                       const of_task *task, of_pool *pool)
{
    design->settings = *settings;
    of_table *table = &design->table;
    of_pool *scratch = &design->scratch;
    design_learner learner = {.design = design, .task = task, .pool = pool, .scratch = scratch};
    OF_TRY(select_columns(&learner, formula, stream));
    OF_TRY(design->reduction ? open_sharded_table(&learner) : read_table(&learner));
    OF_TRY(resolve_column_types(&learner));
    OF_TRY(drop_incomplete_rows(&learner));
    if (settings->requires_integer_weights)
        OF_TRY(of_check_integer_weights(&design->response, table));
    OF_TRY(learn_numeric_variables(&learner));
    OF_TRY(of_learn_response(&design->response, table, settings, pool, scratch));
    OF_TRY(learn_factors(&learner));
    OF_TRY(of_check_coefficient_count(&design->terms, 1, true, task->error));
    if (learner.group_name) OF_TRY(of_prepare_group_column(design, learner.group_name));

    /* The caller merges the following summaries over the shards in the next round, so no step from
     * here on may start a round. */
    OF_TRY(of_learn_column_formats(&design->terms, &learner.selection, table, pool));
    OF_TRY(of_make_table_source(table, &design->terms, design->factors, &design->response, scratch,
                                &design->source));
    if (learner.group_name && !design->reduction) OF_TRY(of_assign_group_ids(design));
    OF_TRY(count_indicator_terms(&learner));
    if (!settings->needs_level_counts) return ODDSFIT_OK;
    return of_count_level_classes(&design->terms, design->factors, table, &design->source,
                                  settings->has_sampling_weights, pool);
}

void of_free_design(of_design *design)
{
    of_free_table(&design->table);
    of_free_pool(&design->scratch);
}
