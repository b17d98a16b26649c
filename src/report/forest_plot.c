/* The forest plot. Each row is a separate SVG element next to its name, so that names can wrap on a
 * narrow screen and printed pages can break between rows. Horizontal positions are percentages. */
#include "report/forest_plot.h"

#include "design/coding.h"
#include "report/coefficient_table.h"
#include "report/escape.h"
#include "report/svg.h"

#include <math.h>

constexpr int MAX_ROWS = 400;
constexpr int MAX_ROWS_WITH_ONE_AXIS = 15;
constexpr double MIN_TICK_SPACING = 12; // in percent

/* The axis covers at least the first distance from 0, and at most the second. On a logarithmic
 * axis they are in decades. An arrow marks a value beyond the axis. */
constexpr double MIN_AXIS_EXTENT = 0.11;
constexpr double MAX_AXIS_EXTENT = 3;

static const char NAME_START[] =
    "<div style=\"display: flex; align-items: center; break-inside: avoid; font-size: 13px\">"
    "<div style=\"flex: 0 0 34%; text-align: right; overflow-wrap: anywhere; line-height: 1.15\">";
static const char PLOT_START[] = "</div><svg height=\"20\" font-size=\"11\" fill=\"currentColor\" "
                                 "style=\"flex: 1; min-width: 0\">";
static const char ROW_END[] = "</svg></div>\n";

/* Converts a coefficient to its coordinate on `axis`. */
static double get_coordinate(of_axis axis, double coefficient)
{
    return axis.is_logarithmic ? coefficient / M_LN10 : coefficient;
}

/* The axis runs from 7% to 93%, which leaves space for the arrows. */
static double get_percent_position(of_axis axis, double coordinate)
{
    return 7 + 86 * fmax(0, fmin(1, (coordinate - axis.low) / (axis.high - axis.low)));
}

/* Always labels the null value, and omits the labels that would overlap another. */
static void write_axis_row(of_text *out, of_axis axis)
{
    const double null_position = get_percent_position(axis, 0);
    double ticks[OF_MAX_TICKS], previous_position = -100;
    of_append_format(out, "%s%s%s", NAME_START, axis.title, PLOT_START);
    for (int k = 0, count = of_compute_ticks(axis, ticks); k < count; k++) {
        const double position = get_percent_position(axis, ticks[k]);
        if (ticks[k] != 0 && (position - previous_position < MIN_TICK_SPACING ||
                              fabs(position - null_position) < MIN_TICK_SPACING))
            continue;
        previous_position = position;
        of_append_format(out, "<text x=\"%.1f%%\" y=\"14\" text-anchor=\"middle\">", position);
        of_write_tick_label(out, axis, ticks[k]);
        of_append_string(out, "</text>");
    }
    of_append_string(out, ROW_END);
}

/* Labels a coefficient that is not finite, on the side of its sign or else on the wider side. */
static void write_state_label(of_text *out, of_axis axis, oddsfit_state state)
{
    const char *const texts[] = {[ODDSFIT_ALIASED] = "aliased",
                                 [ODDSFIT_PLUS_INFINITY] = "to infinity \u2192",
                                 [ODDSFIT_MINUS_INFINITY] =
                                     axis.is_logarithmic ? "\u2190 to 0" : "\u2190 to -infinity",
                                 [ODDSFIT_UNDETERMINED] = "undetermined"};
    const bool is_left = state == ODDSFIT_MINUS_INFINITY ||
                         (state != ODDSFIT_PLUS_INFINITY && get_percent_position(axis, 0) > 50);
    of_append_format(out,
                     "<text x=\"%s\" y=\"14\" text-anchor=\"%s\" fill=\"" OF_ORANGE "\">%s</text>",
                     is_left ? "4%" : "98%", is_left ? "start" : "end", texts[state]);
}

static void write_estimate_row(of_text *out, of_axis axis, const oddsfit_coefficient *coefficient)
{
    const char *name = of_copy_printable(out->pool, coefficient->name);
    const double estimate = get_coordinate(axis, coefficient->estimate),
                 low = get_coordinate(axis, coefficient->ci_low),
                 high = get_coordinate(axis, coefficient->ci_high),
                 null_position = get_percent_position(axis, 0);
    of_append_string(out, NAME_START);
    of_write_html_text(out, name ? name : "");
    of_append_format(out, "%s<line x1=\"%.1f%%\" x2=\"%.1f%%\" y2=\"20\" stroke=\"" OF_GREY "\"/>",
                     PLOT_START, null_position, null_position);
    if (coefficient->state != ODDSFIT_FINITE) write_state_label(out, axis, coefficient->state);
    if (low <= high)
        of_append_format(out,
                         "<line x1=\"%.1f%%\" x2=\"%.1f%%\" y1=\"10\" y2=\"10\" stroke=\"" OF_BLUE
                         "\" stroke-width=\"2\"/>",
                         get_percent_position(axis, low), get_percent_position(axis, high));
    if (estimate >= axis.low && estimate <= axis.high)
        of_append_format(out, "<circle cx=\"%.1f%%\" cy=\"10\" r=\"3.5\" fill=\"" OF_BLUE "\"/>",
                         get_percent_position(axis, estimate));
    if (fmin(low, estimate) < axis.low)
        of_append_string(out, "<text x=\"7%\" y=\"14\" text-anchor=\"end\" fill=\"" OF_BLUE
                              "\">\u2190</text>");
    if (fmax(high, estimate) > axis.high)
        of_append_string(out, "<text x=\"93%\" y=\"14\" fill=\"" OF_BLUE "\">\u2192</text>");
    of_append_string(out, ROW_END);
}

/* Returns a flag for each coefficient, or null if memory ran out. Intercepts and the columns of
 * splines and polynomials are not effects, so they are not plotted. */
static const bool *find_plotted_coefficients(const oddsfit_model *model, of_pool *pool)
{
    const of_terms *terms = &model->terms;
    const int64_t count = model->summary.n_coefficients;
    const int64_t column_count = count / model->summary.n_predictors;
    const double min_magnitude = of_make_coefficient_filter(model, pool).min_magnitude;
    bool *is_plotted = OF_NEW(pool, bool, count);
    if (!is_plotted) return nullptr;
    for (int64_t j = 0; j < count; j++)
        is_plotted[j] = j % column_count >= terms->has_intercept &&
                        !(fabs(model->coefficients[j].estimate) < min_magnitude);
    for (int64_t t = 0, column = terms->has_intercept; t < terms->term_count; t++) {
        const bool has_basis = of_has_basis_variable(terms, &terms->terms[t]);
        for (int64_t end = column + of_get_term_width(terms, &terms->terms[t]); column < end;
             column++)
            for (int64_t j = column; has_basis && j < count; j += column_count)
                is_plotted[j] = false;
    }
    return is_plotted;
}

static of_axis make_axis(const oddsfit_coefficient *const *rows, int64_t row_count,
                         bool has_odds_ratios)
{
    of_axis axis = {.title = has_odds_ratios ? "Odds ratio" : "Coefficient",
                    .low = -MIN_AXIS_EXTENT,
                    .high = MIN_AXIS_EXTENT,
                    .is_logarithmic = has_odds_ratios};
    for (int64_t k = 0; k < row_count; k++) {
        of_extend_axis(&axis, get_coordinate(axis, rows[k]->estimate));
        of_extend_axis(&axis, get_coordinate(axis, rows[k]->ci_low));
        of_extend_axis(&axis, get_coordinate(axis, rows[k]->ci_high));
    }
    if (axis.high - axis.low > 2) axis.low = floor(axis.low), axis.high = ceil(axis.high);
    // The same coefficients reach the limit on both kinds of axis, up to rounding to an integer.
    const double max_extent = has_odds_ratios ? MAX_AXIS_EXTENT : ceil(MAX_AXIS_EXTENT * M_LN10);
    axis.low = fmax(axis.low, -max_extent);
    axis.high = fmin(axis.high, max_extent);
    return axis;
}

void of_draw_forest_plot(of_text *out, const oddsfit_model *model)
{
    const bool *is_plotted = find_plotted_coefficients(model, out->pool);
    const oddsfit_coefficient *rows[MAX_ROWS];
    int64_t total_count = 0;
    for (int64_t j = 0; is_plotted && j < model->summary.n_coefficients; j++)
        if (is_plotted[j] && total_count++ < MAX_ROWS)
            rows[total_count - 1] = &model->coefficients[j];
    if (total_count == 0) return;
    const int64_t row_count = of_min(total_count, MAX_ROWS);
    const of_axis axis =
        make_axis(rows, row_count, of_has_capability(&model->family, OF_ODDS_RATIOS));

    of_append_format(
        out,
        "<h2>%ss</h2>\n<p>Each estimate is for an increase of one unit, or relative to "
        "the reference level",
        axis.title);
    if (model->covariance)
        of_append_format(out, ", with its %.6g%% confidence interval", 100 * model->summary.level);
    if (total_count > MAX_ROWS) of_append_format(out, ". The plot shows the first %d", MAX_ROWS);
    of_append_string(out, ".</p>\n<div class=\"forest\" style=\"max-width: 700px\">\n");
    write_axis_row(out, axis);
    for (int64_t k = 0; k < row_count; k++) write_estimate_row(out, axis, rows[k]);
    if (row_count > MAX_ROWS_WITH_ONE_AXIS) write_axis_row(out, axis);
    of_append_string(out, "</div>\n");
}
