/* Formats estimates with their standard errors, tests and confidence intervals. In plain text, each
 * column is aligned on its decimal point. */
#include "report/coefficient_table.h"

#include "base/unicode.h"
#include "report/escape.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t MAX_ROWS_WITH_ZEROS = 100;
constexpr int64_t MAX_NONZERO_ROWS = 10'000;
constexpr int64_t TRUNCATED_ROW_COUNT = 50;

typedef enum : uint8_t {
    ESTIMATE,
    STD_ERROR,
    Z_STATISTIC,
    P_VALUE,
    ODDS_RATIO,
    CI_LOW,
    CI_HIGH,
    COLUMN_COUNT
} table_column;

typedef struct {
    const char *name;
    char cells[COLUMN_COUNT][OF_CELL_SIZE];
    const char *state_text; // replaces the numbers, unless it is null
} table_row;

typedef struct {
    int before_point, from_point; // in characters
} cell_width;

typedef struct {
    table_row header, *rows;
    int64_t row_count;
    cell_width widths[COLUMN_COUNT]; // 0 for an empty column, which is omitted
    int64_t name_width;
} estimate_table;

/* Formats exp(log_ratio) with four significant digits. If `estimate` and its standard error are
 * small, the ratio is close to 1, and gets more digits. */
static void format_ratio(char *cell, double log_ratio, const oddsfit_coefficient *estimate)
{
    const double ratio = exp(log_ratio);
    const double magnitude = fmax(fabs(estimate->estimate), estimate->std_error);
    const int extra_digits =
        magnitude > 0 ? (int)fmin(6, fmax(0, -floor(log10(magnitude)) - 2)) : 0;
    if (fabs(log_ratio) > 700)
        of_c_snprintf(cell, OF_CELL_SIZE, "exp(%.4g)", log_ratio);
    else if (ratio >= 1000 && ratio < 1e6)
        of_c_snprintf(cell, OF_CELL_SIZE, "%.0f", ratio);
    else
        of_c_snprintf(cell, OF_CELL_SIZE, "%#.*g",
                      4 + extra_digits - (extra_digits > 0 && ratio < 1), ratio);
}

static void format_number(char *cell, double value)
{
    const bool is_integer = value == 0 || (fabs(value) >= 999.95 && fabs(value) < 1e6);
    of_c_snprintf(cell, OF_CELL_SIZE, is_integer ? "%.0f" : "%#.4g", value);
}

static bool is_on_link_scale(int list)
{
    return list == OF_COEFFICIENT_LIST || list == ODDSFIT_CONTRASTS || list == ODDSFIT_CRUDE;
}

/* Returns the text for an estimate without a finite value, or null. `is_derived` means a function
 * of the coefficients, such as a contrast. */
static const char *get_state_text(oddsfit_state state, bool is_derived)
{
    static const char *const TEXTS[] = {[ODDSFIT_ALIASED] = "aliased (omitted)",
                                        [ODDSFIT_PLUS_INFINITY] = "+infinity",
                                        [ODDSFIT_MINUS_INFINITY] = "-infinity",
                                        [ODDSFIT_UNDETERMINED] = "undetermined"};
    if (is_derived && state != ODDSFIT_FINITE && state != ODDSFIT_PLUS_INFINITY)
        return "not estimable";
    return TEXTS[state];
}

/* With `has_odds_ratio`, the confidence interval is that of the odds ratio. */
static void format_row(const oddsfit_coefficient *estimate, int list, bool has_odds_ratio,
                       table_row *row)
{
    const bool is_derived = list != OF_COEFFICIENT_LIST && list != ODDSFIT_CRUDE;
    row->state_text = get_state_text(estimate->state, is_derived);
    if (row->state_text) return;
    format_number(row->cells[ESTIMATE], estimate->estimate);
    if (has_odds_ratio) format_ratio(row->cells[ODDS_RATIO], estimate->estimate, estimate);
    if (isnan(estimate->std_error)) return;
    format_number(row->cells[STD_ERROR], estimate->std_error);
    const double endpoints[] = {estimate->ci_low, estimate->ci_high};
    for (int k = 0; k < 2; k++) {
        if (isnan(endpoints[k]))
            of_c_snprintf(row->cells[CI_LOW + k], OF_CELL_SIZE, "?");
        else if (has_odds_ratio)
            format_ratio(row->cells[CI_LOW + k], endpoints[k], estimate);
        else
            format_number(row->cells[CI_LOW + k], endpoints[k]);
    }
    if (is_derived && isnan(estimate->z)) return;
    of_c_snprintf(row->cells[Z_STATISTIC], OF_CELL_SIZE, fabs(estimate->z) < 1e6 ? "%.2f" : "%.2e",
                  estimate->z);
    if (isnan(estimate->p_value))
        of_c_snprintf(row->cells[P_VALUE], OF_CELL_SIZE, "?");
    else
        of_format_p_value(row->cells[P_VALUE], estimate->p_value);
}

/* A cell such as exp(712.3) is aligned on its bracket. */
static cell_width measure_cell(const char *cell)
{
    const int before_point = (int)strcspn(cell, cell[0] == 'e' ? "(" : ".,");
    return (cell_width){before_point, (int)strlen(cell) - before_point};
}

static void extend_widths(estimate_table *table, const table_row *row)
{
    table->name_width = of_max(table->name_width, of_get_display_width(row->name));
    for (int k = 0; k < COLUMN_COUNT; k++) {
        const cell_width cell = measure_cell(row->cells[k]);
        cell_width *column = &table->widths[k];
        column->before_point = (int)of_max(column->before_point, cell.before_point);
        column->from_point = (int)of_max(column->from_point, cell.from_point);
    }
}

static bool is_column_shown(const estimate_table *table, int column)
{
    return table->widths[column].before_point > 0;
}

of_coefficient_filter of_make_coefficient_filter(const oddsfit_model *model, of_pool *pool)
{
    const int64_t count = model->summary.n_coefficients;
    of_coefficient_filter filter = {.shown_count = count};
    if (count <= MAX_ROWS_WITH_ZEROS || !of_is_penalised_or_bounded(&model->summary)) return filter;
    for (int64_t j = 0; j < count; j++)
        filter.omitted_zero_count += model->coefficients[j].estimate == 0;
    filter.shown_count -= filter.omitted_zero_count;
    filter.min_magnitude = DBL_TRUE_MIN;
    double *magnitudes =
        filter.shown_count > MAX_NONZERO_ROWS ? OF_NEW(pool, double, count) : nullptr;
    if (!magnitudes) return filter;
    for (int64_t j = 0; j < count; j++) magnitudes[j] = fabs(model->beta[j]);
    qsort(magnitudes, (size_t)count, sizeof *magnitudes, of_compare_descending);
    filter.shown_count = TRUNCATED_ROW_COUNT;
    filter.min_magnitude = magnitudes[TRUNCATED_ROW_COUNT - 1];
    of_free_allocation(pool, magnitudes);
    return filter;
}

/* Returns false if memory ran out. */
static bool build_table(estimate_table *table, const oddsfit_model *model, int list, of_pool *pool)
{
    const bool is_coefficients = list == OF_COEFFICIENT_LIST;
    const of_estimate_list estimates =
        is_coefficients ? (of_estimate_list){.count = model->summary.n_coefficients,
                                             .items = model->coefficients}
                        : model->estimate_lists[list];
    const of_coefficient_filter filter =
        is_coefficients ? of_make_coefficient_filter(model, pool)
                        : (of_coefficient_filter){.shown_count = estimates.count};
    const bool has_odds_ratios =
        is_on_link_scale(list) && of_has_capability(&model->family, OF_ODDS_RATIOS);
    *table = (estimate_table){
        .header = {.name = "", .cells = {"Estimate", "Std. error", "z", "p-value", "Odds ratio"}},
        .rows = OF_NEW(pool, table_row, filter.shown_count),
        .widths[ESTIMATE].before_point = 1};
    if (!table->rows) return false;
    const double percent = 100 * model->summary.level;
    of_c_snprintf(table->header.cells[CI_LOW], OF_CELL_SIZE, "%.6g%% CI low", percent);
    of_c_snprintf(table->header.cells[CI_HIGH], OF_CELL_SIZE, "%.6g%% CI high", percent);
    for (int64_t j = 0; j < estimates.count && table->row_count < filter.shown_count; j++) {
        if (fabs(estimates.items[j].estimate) < filter.min_magnitude) continue;
        table_row *row = &table->rows[table->row_count++];
        if (!(row->name = of_copy_printable(pool, estimates.items[j].name))) return false;
        format_row(&estimates.items[j], list, has_odds_ratios, row);
        extend_widths(table, row);
    }
    return true;
}

/* Removes trailing spaces first. */
static void end_line(of_text *out)
{
    while (out->length > 0 && out->bytes[out->length - 1] == ' ') out->length--;
    of_append_string(out, "\n");
}

static void write_plain_row(of_text *out, const estimate_table *table, const table_row *row)
{
    of_append_format(out, "%s%*s", row->name,
                     (int)(table->name_width - of_get_display_width(row->name)), "");
    if (row->state_text) of_append_format(out, "  %s", row->state_text);
    for (int k = 0; k < COLUMN_COUNT && !row->state_text; k++) {
        const cell_width cell = measure_cell(row->cells[k]), column = table->widths[k];
        if (is_column_shown(table, k))
            of_append_format(out, "  %*s%s%*s", column.before_point - cell.before_point, "",
                             row->cells[k], column.from_point - cell.from_point, "");
    }
    end_line(out);
}

/* Widens each column to fit its title. */
static void write_plain_table(of_text *out, estimate_table *table)
{
    of_append_format(out, "%*s", (int)table->name_width, "");
    for (int k = 0; k < COLUMN_COUNT; k++) {
        if (!is_column_shown(table, k)) continue;
        const char *title = table->header.cells[k];
        cell_width *column = &table->widths[k];
        column->before_point =
            (int)of_max(column->before_point, (int)strlen(title) - column->from_point);
        of_append_format(out, "  %*s", column->before_point + column->from_point, title);
    }
    end_line(out);
    for (int64_t j = 0; j < table->row_count; j++) write_plain_row(out, table, &table->rows[j]);
}

static void write_html_row(of_text *out, const estimate_table *table, const table_row *row,
                           const char *cell_tag)
{
    of_append_string(out, "<tr><th style=\"text-align: left\">");
    of_write_html_text(out, row->name);
    of_append_string(out, "</th>");
    for (int k = 0; k < COLUMN_COUNT; k++) {
        if (!is_column_shown(table, k)) continue;
        of_append_format(out, "<%s style=\"text-align: right\">", cell_tag);
        of_write_html_text(out, k == ESTIMATE && row->state_text ? row->state_text : row->cells[k]);
        of_append_format(out, "</%s>", cell_tag);
    }
    of_append_string(out, "</tr>\n");
}

static void write_html_table(of_text *out, estimate_table *table)
{
    of_append_string(out, "<table>\n<thead>\n");
    write_html_row(out, table, &table->header, "th");
    of_append_string(out, "</thead>\n<tbody>\n");
    for (int64_t j = 0; j < table->row_count; j++)
        write_html_row(out, table, &table->rows[j], "td");
    of_append_string(out, "</tbody>\n</table>\n");
}

void of_write_estimate_table(of_text *out, const oddsfit_model *model, int list, of_markup markup)
{
    estimate_table table;
    if (build_table(&table, model, list, out->pool))
        (markup == OF_HTML ? write_html_table : write_plain_table)(out, &table);
}

void of_write_list_title(of_text *out, const oddsfit_model *model, oddsfit_list list)
{
    static const char *const TITLES[OF_ESTIMATE_LIST_COUNT] = {
        "Contrasts of the ",
        "Average marginal effects on the probability",
        "Adjusted risks: the mean predicted probability if every observation had these values",
        "Risk differences",
        "Risk ratios",
        "Crude estimates, not adjusted for the other covariates"};
    of_append_string(out, TITLES[list]);
    if (list == ODDSFIT_CONTRASTS) of_append_string(out, model->family.link->scale_name);
    if (is_on_link_scale(list)) return;
    if (model->summary.firth || model->summary.interval == ODDSFIT_CI_PROFILE)
        of_append_string(out, " (delta method, not profile likelihood)");
    if (model->summary.separated) of_append_string(out, " (limiting values under separation)");
}
