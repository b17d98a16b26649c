/* The table of estimates for a paper. It has a row for each level of each term, with the counts and
 * the odds ratios, or the coefficients if the link has no odds ratios. */
#include "report/publication_table.h"

#include "design/coding.h"
#include "report/model_description.h"
#include "report/specification_notes.h"
#include "report/standard_error_warnings.h"
#include "report/text_table.h"

#include <math.h>

/* Values of table_row.column for a row without a coefficient. */
constexpr int64_t REFERENCE_LEVEL = -1;
constexpr int64_t NO_COEFFICIENT = -2;

typedef struct {
    const oddsfit_model *model;
    of_parameter_layout layout;
    int64_t column_count; // of the design matrix
    of_pool *pool;
    of_text_table table;
    of_text cell;      // the unfinished cell
    int64_t predictor; // the linear predictor whose rows are being built
    bool has_counts, has_crude_estimates, has_intervals, has_odds_ratios;
} table_builder;

/* Any pointer may be null. */
typedef struct {
    const char *variable, *level;
    const double *class_counts;
    int64_t column; // of the design matrix, or REFERENCE_LEVEL or NO_COEFFICIENT
    const oddsfit_coefficient *contrast;
    const oddsfit_term_test *test;
} table_row;

static void flush_cell(table_builder *builder) { of_flush_cell(&builder->table, &builder->cell); }

static void append_text_cell(table_builder *builder, const char *text)
{
    of_append_cell(&builder->table, text ? text : "", builder->pool);
}

static void append_p_value_cell(table_builder *builder, double p_value)
{
    if (!isnan(p_value))
        of_append_format(&builder->cell, p_value < 0.001 ? "<0.001" : "%.3f", p_value);
    flush_cell(builder);
}

/* Returns the number of decimals that shows two significant digits of `magnitude`, from 2 to 10. */
static int count_decimals(double magnitude)
{
    return (int)fmin(10, fmax(2, 1 - floor(log10(magnitude))));
}

/* Writes exp(log_ratio), which is `estimate` or one of its confidence limits. A small ratio, or a
 * narrow interval near 1, gets more than two decimals. */
static void write_odds_ratio(of_text *out, double log_ratio, const oddsfit_coefficient *estimate)
{
    const double ratio = exp(log_ratio);
    const double width = isnan(estimate->std_error)
                             ? fabs(ratio - 1)
                             : exp(estimate->ci_high) - exp(estimate->ci_low);
    const double resolution =
        width > 0 && fabs(estimate->estimate) < 0.5 ? fmin(ratio, width) : ratio;
    if (isnan(ratio))
        of_append_string(out, "?");
    else if (fabs(log_ratio) > 700)
        of_append_format(out, "exp(%.4g)", log_ratio);
    else if (ratio >= 1e5 || ratio < 1e-4)
        of_append_format(out, "%.1e", ratio);
    else
        of_append_format(out, "%.*f", ratio >= 100 ? 0 : count_decimals(resolution), ratio);
}

/* Writes `value`, which is `estimate` or one of its confidence limits. All three get the decimals
 * that resolve the standard error, or the estimate if it has no standard error. */
static void write_coefficient(of_text *out, double value, const oddsfit_coefficient *estimate)
{
    const double resolution =
        estimate->std_error > 0 ? estimate->std_error : fabs(estimate->estimate);
    if (isnan(value))
        of_append_string(out, "?");
    else if (value == 0)
        of_append_string(out, "0");
    else if (fabs(value) >= 1e5 || resolution < 1e-6)
        of_append_format(out, "%.2e", value);
    else
        of_append_format(out, "%.*f", count_decimals(resolution), value);
}

static void write_estimate(table_builder *builder, const oddsfit_coefficient *estimate)
{
    const char *const state_texts[] = {
        [ODDSFIT_ALIASED] = "not estimable",
        [ODDSFIT_PLUS_INFINITY] =
            builder->has_odds_ratios ? "infinite (separation)" : "infinity (separation)",
        [ODDSFIT_MINUS_INFINITY] =
            builder->has_odds_ratios ? "0 (separation)" : "-infinity (separation)",
        [ODDSFIT_UNDETERMINED] = "not estimable (separation)"};
    of_text *cell = &builder->cell;
    if (estimate->state != ODDSFIT_FINITE) {
        of_append_string(cell, state_texts[estimate->state]);
        return;
    }
    auto write_value = builder->has_odds_ratios ? write_odds_ratio : write_coefficient;
    write_value(cell, estimate->estimate, estimate);
    if (!builder->has_intervals) return;
    of_append_string(cell, " (");
    write_value(cell, estimate->ci_low, estimate);
    of_append_string(cell, " to ");
    write_value(cell, estimate->ci_high, estimate);
    of_append_string(cell, ")");
}

/* Appends the cells of `estimate`, which may be null, and of its p-value. */
static void append_estimate_cells(table_builder *builder, const table_row *row,
                                  const oddsfit_coefficient *estimate)
{
    if (row->column == REFERENCE_LEVEL)
        of_append_format(&builder->cell, "%d (reference)", builder->has_odds_ratios ? 1 : 0);
    if (estimate) write_estimate(builder, estimate);
    flush_cell(builder);
    if (builder->has_intervals) append_p_value_cell(builder, estimate ? estimate->p_value : NAN);
}

/* Returns true if coefficient `index` is part of the linear dependence of a later aliased column.
 * Omitting that column then changes the coefficient's meaning. */
static bool is_confounded_with_aliased_column(const oddsfit_model *model, int64_t index)
{
    for (int64_t k = index + 1; model->covariance && k < model->summary.n_coefficients; k++)
        if (model->covariance->is_null_direction[k] &&
            model->coefficients[k].state == ODDSFIT_ALIASED &&
            of_get_root_entry(model->covariance, index, k) != 0)
            return true;
    return false;
}

/* Returns the coefficient of `column` in the current predictor, relative to the first class. */
static oddsfit_coefficient get_adjusted_estimate(const table_builder *builder, int64_t column)
{
    const oddsfit_model *model = builder->model;
    const int64_t index = builder->predictor * builder->column_count + column;
    oddsfit_coefficient estimate = model->coefficients[index];
    if (of_has_coefficients_for_every_class(model)) estimate.estimate -= model->beta[column];
    if (estimate.state == ODDSFIT_FINITE && is_confounded_with_aliased_column(model, index)) {
        estimate.state = ODDSFIT_ALIASED;
        estimate.p_value = NAN;
    }
    return estimate;
}

/* The list of crude estimates omits the intercept of each predictor. */
static const oddsfit_coefficient *get_crude_estimate(const table_builder *builder, int64_t column)
{
    const int64_t index = builder->predictor * (builder->column_count - 1) + column - 1;
    return &builder->model->estimate_lists[ODDSFIT_CRUDE].items[index];
}

/* Appends the count of the class `event` and the total count. `class_counts` may be null. */
static void append_count_cells(table_builder *builder, const double *class_counts, int64_t event)
{
    double total = 0;
    for (int64_t k = 0; class_counts && k < builder->model->family.class_count; k++)
        total += class_counts[k];
    if (class_counts) of_write_count(&builder->cell, class_counts[event], nullptr);
    flush_cell(builder);
    if (class_counts) of_write_count(&builder->cell, total, nullptr);
    flush_cell(builder);
}

static void append_row(table_builder *builder, table_row row)
{
    const oddsfit_summary *summary = &builder->model->summary;
    const int64_t event = builder->layout.first_class + builder->predictor;
    const bool has_coefficient = row.column >= 0;
    if (summary->n_labels) append_text_cell(builder, row.contrast ? "" : summary->labels[event]);
    append_text_cell(builder, row.variable);
    append_text_cell(builder, row.level);
    if (builder->has_counts) append_count_cells(builder, row.class_counts, event);
    if (builder->has_crude_estimates)
        append_estimate_cells(builder, &row,
                              has_coefficient ? get_crude_estimate(builder, row.column) : nullptr);
    const oddsfit_coefficient adjusted =
        has_coefficient ? get_adjusted_estimate(builder, row.column) : (oddsfit_coefficient){};
    append_estimate_cells(builder, &row, has_coefficient ? &adjusted : row.contrast);
    if (summary->n_term_tests)
        append_p_value_cell(builder, row.test && builder->predictor == 0 ? row.test->p_value : NAN);
}

/* Returns the class counts at `index` of `counts`, or null if `counts` is null. */
static const double *find_class_counts(const table_builder *builder, const double *counts,
                                       int64_t index)
{
    return counts ? counts + index * builder->model->family.class_count : nullptr;
}

static const double *drop_suppressed_counts(const double *class_counts)
{
    return class_counts && class_counts[0] == OF_SUPPRESSED_COUNT ? nullptr : class_counts;
}

/* For a column of 0s and 1s, the row has the counts of the observations with the value 1. */
static void append_numeric_row(table_builder *builder, table_row row)
{
    const double *counts =
        find_class_counts(builder, builder->model->terms.indicator_counts, row.column);
    if (counts && !isnan(counts[0])) {
        row.level = "1 vs 0";
        row.class_counts = drop_suppressed_counts(counts);
    }
    append_row(builder, row);
}

/* In these two functions, `row` describes the term and its first column. Only the first row shows
 * the term's name and its test. */

static void append_factor_rows(table_builder *builder, const of_term *term, table_row row)
{
    const of_variable *factor = &builder->model->terms.variables[term->variables[0]];
    const int64_t first_column = row.column, first_level = !term->has_all_levels[0];
    for (int64_t k = 0; k < factor->level_count; k++, row.variable = nullptr, row.test = nullptr) {
        row.column = k < first_level ? REFERENCE_LEVEL : first_column + k - first_level;
        row.level = factor->levels[k];
        row.class_counts =
            drop_suppressed_counts(find_class_counts(builder, factor->class_counts, k));
        append_row(builder, row);
    }
}

static void append_interaction_rows(table_builder *builder, const of_term *term, table_row row)
{
    const of_terms *terms = &builder->model->terms;
    const int64_t term_width = of_get_term_width(terms, term);
    for (int64_t j = 0; j < term_width;
         j++, row.column++, row.variable = nullptr, row.test = nullptr) {
        of_text levels = {.pool = builder->pool};
        for (int64_t k = 0, remainder = j; k < term->order; k++) {
            const of_variable *variable = &terms->variables[term->variables[k]];
            const int64_t width = of_get_variable_width(terms, term, k);
            if (variable->is_factor)
                of_append_format(&levels, "%s%s", levels.length ? ", " : "",
                                 variable->levels[remainder % width + !term->has_all_levels[k]]);
            remainder /= width;
        }
        row.level = of_get_string(&levels);
        append_row(builder, row);
    }
}

/* The coefficients of a spline or a polynomial have no individual meaning, so such a term gets one
 * row without an estimate. */
static void append_term_rows(table_builder *builder, const of_term *term, table_row row)
{
    const of_terms *terms = &builder->model->terms;
    of_text name = {.pool = builder->pool};
    of_write_term_name(&name, terms, term, false);
    row.variable = of_get_string(&name);
    if (term->order > 1) row.class_counts = nullptr;
    if (of_has_basis_variable(terms, term)) {
        row.level = "nonlinear term";
        row.column = NO_COEFFICIENT;
        append_row(builder, row);
    } else if (term->order > 1) {
        append_interaction_rows(builder, term, row);
    } else if (terms->variables[term->variables[0]].is_factor) {
        append_factor_rows(builder, term, row);
    } else {
        append_numeric_row(builder, row);
    }
}

static void append_predictor_rows(table_builder *builder)
{
    const oddsfit_summary *summary = &builder->model->summary;
    const of_terms *terms = &builder->model->terms;
    const double binary_counts[] = {summary->non_events, summary->events};
    table_row row = {.class_counts = summary->n_labels ? summary->label_counts : binary_counts,
                     .column = terms->has_intercept};
    for (int64_t t = 0; t < terms->term_count + terms->numbered_column_count; t++) {
        row.test = summary->n_term_tests ? &summary->term_tests[t] : nullptr;
        if (terms->term_count) {
            append_term_rows(builder, &terms->terms[t], row);
        } else {
            row.variable = of_format_term_title(terms, t, builder->pool);
            append_numeric_row(builder, row);
        }
        row.column += of_get_term_width_at(terms, t);
    }
}

static void append_estimate_titles(table_builder *builder, const char *title, const char *p_title)
{
    of_append_string(&builder->cell, title);
    if (builder->has_intervals)
        of_append_format(&builder->cell, " (%.6g%% CI)", 100 * builder->model->summary.level);
    flush_cell(builder);
    if (builder->has_intervals) append_text_cell(builder, p_title);
}

/* Also sets the table's column counts. */
static void append_header(table_builder *builder)
{
    const oddsfit_summary *summary = &builder->model->summary;
    const bool is_ratio = builder->has_odds_ratios;
    if (summary->n_labels) append_text_cell(builder, "Outcome");
    append_text_cell(builder, "Variable");
    append_text_cell(builder, "Level");
    builder->table.text_column_count = builder->table.cell_count;
    if (builder->has_counts) {
        append_text_cell(builder, "Events");
        append_text_cell(builder, "N");
    }
    if (builder->has_crude_estimates) {
        append_estimate_titles(builder, is_ratio ? "Crude OR" : "Crude coefficient", "Crude p");
        append_estimate_titles(builder, is_ratio ? "Adjusted OR" : "Adjusted coefficient", "p");
    } else {
        append_estimate_titles(builder, is_ratio ? "Odds ratio" : "Coefficient", "p");
    }
    if (summary->n_term_tests) append_text_cell(builder, "p for term");
    builder->table.column_count = builder->table.cell_count;
}

static void describe_sample(of_text *note, const oddsfit_model *model)
{
    if (!of_has_capability(&model->family, OF_ODDS_RATIOS))
        of_append_format(note, "%s regression. ", model->family.link->title);
    of_describe_response(note, model);
    if (model->summary.n_dropped > 0) {
        of_append_string(note, ", after excluding ");
        of_write_count(note, (double)model->summary.n_dropped, "row");
        of_append_string(note, " with missing values");
    }
    of_append_string(note, ".");
    if (of_has_coefficients_for_every_class(model))
        of_append_format(note, " Odds are relative to %s.", model->summary.labels[0]);
    if (of_is_penalised_or_bounded(&model->summary))
        of_append_string(note, " The estimates are penalised or bounded, so they have no "
                               "confidence intervals.");
}

static void describe_interactions(of_text *note, const oddsfit_model *model)
{
    const of_terms *terms = &model->terms;
    bool has_interaction = false, has_treatment_coding = true;
    for (int64_t t = 0; t < terms->term_count; t++) {
        const of_term *term = &terms->terms[t];
        for (int64_t k = 0; term->order > 1 && k < term->order; k++) {
            has_interaction = true;
            has_treatment_coding &= !term->has_all_levels[k] && !of_has_basis_variable(terms, term);
        }
    }
    if (!has_interaction) return;
    if (has_treatment_coding)
        of_append_string(note, "The estimate for a variable in an interaction applies where the "
                               "other variables, as the formula transforms them, are 0 or at their "
                               "reference levels.");
    else
        of_append_string(note, "The estimates for an interaction and for its variables depend on "
                               "the coding; use contrasts to estimate their effects.");
}

static void describe_missing_intercept(of_text *note, const oddsfit_model *model)
{
    if (!model->terms.has_intercept)
        of_append_format(
            note, "Without an intercept, a factor that has no reference level shows %s.",
            of_has_capability(&model->family, OF_ODDS_RATIOS) ? "odds, not odds ratios"
                                                              : "an intercept for each level");
}

static void describe_estimator(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (!summary->converged)
        of_append_string(note, "The fit did not converge, so these values are not the estimates.");
    if (!summary->separated) return;
    of_append_string(note, "The data is separated: the likelihood has no finite maximum, and ");
    of_write_count(note, summary->n_predicted, nullptr);
    of_append_string(note, " of ");
    of_write_count(note, summary->n, of_get_observation_noun(model));
    of_append_string(note, summary->n_labels
                               ? " have a class with probability 0. Finite estimates are the "
                                 "limits as the likelihood approaches its supremum."
                               : " are perfectly predicted. Finite estimates are those of the fit "
                                 "to the others.");
}

/* Returns the note below the table, or null if memory ran out. */
static const char *format_note(const oddsfit_model *model, of_pool *pool)
{
    static void (*const SENTENCE_WRITERS[])(of_text *, const oddsfit_model *) = {
        describe_interactions,       describe_missing_intercept, describe_estimator,
        of_describe_standard_errors, of_warn_of_overdispersion,  of_warn_of_percentage_units};
    of_text note = {.pool = pool};
    describe_sample(&note, model);
    for (size_t k = 0; k < sizeof SENTENCE_WRITERS / sizeof *SENTENCE_WRITERS; k++) {
        of_text sentences = {.pool = pool};
        SENTENCE_WRITERS[k](&sentences, model);
        if (sentences.length > 0) of_append_format(&note, " %s", sentences.bytes);
    }
    return of_copy_printable(pool, of_get_string(&note));
}

void of_write_publication_table(of_text *out, const oddsfit_model *model, oddsfit_format format)
{
    const int64_t column_count = model->summary.n_coefficients / model->summary.n_predictors;
    table_builder builder = {.model = model,
                             .layout = of_get_parameter_layout(&model->family, column_count),
                             .column_count = column_count,
                             .pool = out->pool,
                             .cell.pool = out->pool,
                             .has_counts = model->summary.lambda == 0,
                             .has_crude_estimates = model->estimate_lists[ODDSFIT_CRUDE].count > 0,
                             .has_intervals = model->covariance != nullptr,
                             .has_odds_ratios = of_has_capability(&model->family, OF_ODDS_RATIOS)};
    append_header(&builder);
    // The first class is the table's reference, even if it has coefficients.
    for (builder.predictor = 1 - builder.layout.first_class;
         builder.predictor < builder.layout.predictor_count && !out->pool->has_failed;
         builder.predictor++)
        append_predictor_rows(&builder);
    const of_estimate_list *contrasts = &model->estimate_lists[ODDSFIT_CONTRASTS];
    for (int64_t k = 0; k < contrasts->count; k++)
        append_row(&builder, (table_row){.variable = k == 0 ? "Contrasts" : nullptr,
                                         .level = contrasts->items[k].name,
                                         .column = NO_COEFFICIENT,
                                         .contrast = &contrasts->items[k]});
    of_write_table_document(out, &builder.table, format_note(model, out->pool), format);
}
