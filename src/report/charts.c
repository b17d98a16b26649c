/* The ROC, calibration, effect, loss and regularisation-path plots of the HTML report. */
#include "report/charts.h"

#include "report/escape.h"
#include "report/svg.h"

#include <math.h>
#include <stdlib.h>

constexpr int64_t MAX_PATH_LINES = 30;
constexpr int64_t MAX_PATH_POINTS = 200;
constexpr int64_t MAX_MARKED_ITERATIONS = 30;
constexpr double ROW_DODGE = 0.17; // separates a level's prediction from its observed rate

/* Appends `class_name` to `title`, unless it is null. */
static const char *format_title(const char *title, const char *class_name, of_pool *pool)
{
    const char *full_title =
        class_name ? of_format_string(pool, "%s: %s", title, class_name) : title;
    return full_title ? full_title : title;
}

static void draw_roc_curve(of_text *out, const oddsfit_metrics *metrics, const char *class_name)
{
    of_point *points = OF_NEW(out->pool, of_point, metrics->n_roc);
    if (!points || metrics->n_roc == 0) return;
    for (int64_t k = 0; k < metrics->n_roc; k++)
        points[k] =
            (of_point){metrics->roc[k].false_positive_rate, metrics->roc[k].true_positive_rate};
    of_chart chart = {.out = out,
                      .title = format_title("ROC curve", class_name, out->pool),
                      .x = {.title = "False positive rate", .high = 1},
                      .y = {.title = "True positive rate", .high = 1}};
    of_begin_chart(&chart);
    of_draw_segment(&chart, (of_point){0, 0}, (of_point){1, 1}, OF_DASHED_LINE, OF_GREY);
    of_draw_polyline(&chart, points, metrics->n_roc, OF_THICK_LINE, OF_BLUE);
    of_end_chart(&chart);
}

static void draw_calibration_curve(of_text *out, const oddsfit_metrics *metrics,
                                   const char *class_name)
{
    of_point *points = OF_NEW(out->pool, of_point, metrics->n_groups);
    if (!points) return;
    double max_rate = 0;
    for (int64_t k = 0; k < metrics->n_groups; k++) {
        const oddsfit_risk_group *group = &metrics->groups[k];
        points[k] = (of_point){group->expected / group->n, group->observed / group->n};
        max_rate = fmax(max_rate, fmax(points[k].x, points[k].y));
    }
    of_chart chart = {.out = out,
                      .title = format_title("Calibration by decile", class_name, out->pool),
                      .x = {.title = "Mean predicted probability", .high = max_rate},
                      .y = {.title = "Observed rate", .high = max_rate}};
    of_begin_chart(&chart);
    of_draw_segment(&chart, (of_point){0, 0}, (of_point){max_rate, max_rate}, OF_DASHED_LINE,
                    OF_GREY);
    of_draw_polyline(&chart, points, metrics->n_groups, OF_THIN_LINE, OF_BLUE);
    for (int64_t k = 0; k < metrics->n_groups; k++)
        of_draw_marker(&chart, points[k], OF_FILLED_CIRCLE, OF_BLUE);
    of_end_chart(&chart);
}

void of_draw_metric_plots(of_text *out, const oddsfit_metrics *metrics)
{
    const int64_t pair_count = metrics->by_label ? metrics->n_labels : metrics->n_groups > 0;
    for (int64_t k = 0; k < pair_count; k++) {
        const oddsfit_metrics *binary = metrics->by_label ? &metrics->by_label[k] : metrics;
        const char *class_name = metrics->by_label ? binary->labels[1] : nullptr;
        draw_roc_curve(out, binary, class_name);
        draw_calibration_curve(out, binary, class_name);
    }
}

/* Each level is a row of the chart, so the probability axis is horizontal. */
static void draw_factor_effect(of_text *out, const of_effect_plot *plot, of_axis probability_axis)
{
    const char **levels = OF_NEW(out->pool, const char *, plot->point_count);
    if (!levels) return;
    for (int64_t k = 0; k < plot->point_count; k++) levels[k] = plot->points[k].level;
    of_chart chart = {.out = out,
                      .title = plot->name,
                      .x = probability_axis,
                      .row_names = levels,
                      .row_count = plot->point_count};
    of_begin_chart(&chart);
    for (int64_t k = 0; k < plot->point_count; k++) {
        const of_effect_point *point = &plot->points[k];
        const double y = point->x - ROW_DODGE;
        of_draw_segment(&chart, (of_point){point->low, y}, (of_point){point->high, y},
                        OF_THICK_LINE, OF_BLUE);
        of_draw_marker(&chart, (of_point){point->probability, y}, OF_FILLED_CIRCLE, OF_BLUE);
    }
    for (int64_t k = 0; k < plot->bin_count; k++) {
        const of_effect_bin *bin = &plot->bins[k];
        const double y = bin->x + ROW_DODGE;
        of_draw_marker(&chart, (of_point){bin->fitted, y}, OF_CROSS, OF_GREY);
        of_draw_marker(&chart, (of_point){bin->observed, y}, OF_OPEN_CIRCLE, OF_ORANGE);
    }
    of_end_chart(&chart);
}

/* Sets the two vertices at `index` of a band's outline, which runs forwards along the lower edge
 * and back along the upper edge. `outline` has 2 * point_count vertices. */
static void set_band_vertices(of_point *outline, int64_t point_count, int64_t index, double x,
                              double low, double high)
{
    outline[index] = (of_point){x, low};
    outline[2 * point_count - 1 - index] = (of_point){x, high};
}

static void draw_numeric_effect(of_text *out, const of_effect_plot *plot, of_axis probability_axis)
{
    const int64_t count = plot->point_count;
    of_point *line = OF_NEW(out->pool, of_point, count),
             *band = OF_NEW(out->pool, of_point, 2 * count);
    if (!line || !band) return;
    of_chart chart = {
        .out = out, .title = plot->name, .x = of_make_empty_axis(""), .y = probability_axis};
    for (int64_t k = 0; k < count; k++) {
        const of_effect_point *point = &plot->points[k];
        line[k] = (of_point){point->x, point->probability};
        set_band_vertices(band, count, k, point->x, point->low, point->high);
        of_extend_axis(&chart.x, point->x);
    }
    for (int64_t k = 0; k < plot->bin_count; k++) of_extend_axis(&chart.x, plot->bins[k].x);
    of_begin_chart(&chart);
    of_draw_polyline(&chart, band, 2 * count, OF_FILLED_BAND, OF_BLUE);
    of_draw_polyline(&chart, line, count, OF_THICK_LINE, OF_BLUE);
    for (int64_t k = 0; k < plot->bin_count; k++) {
        const of_effect_bin *bin = &plot->bins[k];
        of_draw_marker(&chart, (of_point){bin->x, bin->fitted}, OF_CROSS, OF_GREY);
        of_draw_marker(&chart, (of_point){bin->x, bin->observed}, OF_OPEN_CIRCLE, OF_ORANGE);
    }
    of_end_chart(&chart);
}

void of_draw_effect_plots(of_text *out, const of_plots *plots)
{
    of_axis axis = {.title = "Probability"};
    for (int64_t i = 0; i < plots->effect_plot_count; i++) {
        const of_effect_plot *plot = &plots->effect_plots[i];
        for (int64_t k = 0; k < plot->point_count; k++)
            of_extend_axis(&axis, fmax(plot->points[k].probability, plot->points[k].high));
        for (int64_t k = 0; k < plot->bin_count; k++)
            of_extend_axis(&axis, fmax(plot->bins[k].observed, plot->bins[k].fitted));
    }
    for (int64_t i = 0; i < plots->effect_plot_count; i++)
        if (!plots->effect_plots[i].is_factor)
            draw_numeric_effect(out, &plots->effect_plots[i], axis);
    for (int64_t i = 0; i < plots->effect_plot_count; i++)
        if (plots->effect_plots[i].is_factor)
            draw_factor_effect(out, &plots->effect_plots[i], axis);
}

/* Extends both axes to include `points`, begins the chart, and draws a line through the points. */
static void begin_line_chart(of_chart *chart, const of_point *points, int64_t point_count)
{
    for (int64_t k = 0; k < point_count; k++) {
        of_extend_axis(&chart->x, points[k].x);
        of_extend_axis(&chart->y, points[k].y);
    }
    of_begin_chart(chart);
    of_draw_polyline(chart, points, point_count, OF_THICK_LINE, OF_BLUE);
}

void of_draw_loss_plot(of_text *out, const of_plots *plots)
{
    const int64_t count = plots->loss_count;
    of_point *points = OF_NEW(out->pool, of_point, count);
    if (!points || count == 0) return;
    for (int64_t k = 0; k < count; k++)
        points[k] = (of_point){(double)plots->losses[k].iteration, plots->losses[k].loss};
    of_chart chart = {.out = out,
                      .title = "Loss by iteration",
                      .x = of_make_empty_axis("Iteration"),
                      .y = of_make_empty_axis("Mean log loss")};
    chart.x.has_integer_ticks = true;
    begin_line_chart(&chart, points, count);
    for (int64_t k = 0; count <= MAX_MARKED_ITERATIONS && k < count; k++)
        of_draw_marker(&chart, points[k], OF_FILLED_CIRCLE, OF_BLUE);
    of_end_chart(&chart);
}

/* An evenly spaced subset of a model's path. */
typedef struct {
    const oddsfit_model *model;
    const oddsfit_path_point *points; // by descending lambda
    int64_t point_count;
    of_axis lambda_axis;
    of_point *line, *band; // scratch for point_count and 2 * point_count vertices
} path_sample;

/* Draws a vertical line at the model's lambda, and ends the chart. */
static void end_path_chart(const of_chart *chart, const oddsfit_path *path)
{
    const double x = log10(path->points[path->chosen].lambda);
    of_draw_segment(chart, (of_point){x, chart->y.low}, (of_point){x, chart->y.high},
                    OF_DASHED_LINE, OF_ORANGE);
    of_end_chart(chart);
}

static void draw_path_loss(of_text *out, const path_sample *sample)
{
    const oddsfit_path *path = &sample->model->path;
    const int64_t count = sample->point_count;
    of_chart chart = {.out = out,
                      .title = path->folds ? "Cross-validation loss and standard error"
                                           : "Deviance along the path",
                      .x = sample->lambda_axis,
                      .y = of_make_empty_axis(path->folds ? "Held-out log loss" : "Deviance")};
    for (int64_t k = 0; k < count; k++) {
        const oddsfit_path_point *point = &sample->points[k];
        const double x = log10(point->lambda);
        sample->line[k] = (of_point){x, path->folds ? point->cv_loss : point->deviance};
        set_band_vertices(sample->band, count, k, x, point->cv_loss - point->cv_error,
                          point->cv_loss + point->cv_error);
    }
    for (int64_t k = 0; k < 2 * count; k++) of_extend_axis(&chart.y, sample->band[k].y);
    begin_line_chart(&chart, sample->line, count);
    of_draw_polyline(&chart, sample->band, 2 * count, OF_FILLED_BAND, OF_BLUE);
    end_path_chart(&chart, path);
}

/* Writes the indices of the first slopes to become nonzero as lambda decreases, and returns their
 * count. */
static int64_t find_entering_slopes(const path_sample *sample, int64_t indices[MAX_PATH_LINES])
{
    const oddsfit_model *model = sample->model;
    const int64_t column_count =
        of_max(1, model->summary.n_coefficients / model->summary.n_predictors);
    int64_t count = 0;
    for (int64_t i = 0; i < sample->point_count; i++) {
        const oddsfit_path_point *point = &sample->points[i];
        for (int64_t entry = 0; entry < point->n_entries && count < MAX_PATH_LINES; entry++) {
            const int64_t index = point->indices[entry];
            int64_t k = 0;
            while (k < count && indices[k] != index) k++;
            if (k == count && index % column_count >= model->terms.has_intercept)
                indices[count++] = index;
        }
    }
    return count;
}

/* Draws the coefficient at `index`, divided by its largest magnitude because the coefficients have
 * different units. The line's tooltip is the coefficient's name. */
static void draw_coefficient_line(const of_chart *chart, const path_sample *sample, int64_t index,
                                  const char *colour)
{
    of_point *line = sample->line;
    double max_magnitude = 0;
    for (int64_t i = 0; i < sample->point_count; i++) {
        const oddsfit_path_point *point = &sample->points[i];
        line[i] = (of_point){log10(point->lambda), 0};
        for (int64_t entry = 0; entry < point->n_entries && point->indices[entry] <= index; entry++)
            if (point->indices[entry] == index) line[i].y = point->estimates[entry];
        max_magnitude = fmax(max_magnitude, fabs(line[i].y));
    }
    for (int64_t i = 0; i < sample->point_count; i++) line[i].y /= max_magnitude;
    const char *name = of_copy_printable(chart->out->pool, sample->model->coefficients[index].name);
    of_append_string(chart->out, "<g><title>");
    of_write_html_text(chart->out, name ? name : "");
    of_append_string(chart->out, "</title>");
    of_draw_polyline(chart, line, sample->point_count, OF_THIN_LINE, colour);
    of_append_string(chart->out, "</g>");
}

static void draw_coefficient_paths(of_text *out, const path_sample *sample)
{
    static const char *const COLOURS[] = {OF_BLUE,   OF_ORANGE, "#2a9259",
                                          "#9558b2", "#c23b55", OF_GREY};
    constexpr int64_t colour_count = sizeof COLOURS / sizeof *COLOURS;
    int64_t indices[MAX_PATH_LINES];
    const int64_t count = find_entering_slopes(sample, indices);
    if (count == 0) return;
    of_chart chart = {.out = out,
                      .title = count < MAX_PATH_LINES ? "Coefficients along the path"
                                                      : "The first 30 coefficients to enter",
                      .x = sample->lambda_axis,
                      .y = {.title = "Fraction of largest magnitude", .low = -1, .high = 1}};
    of_begin_chart(&chart);
    for (int64_t k = 0; k < count; k++)
        draw_coefficient_line(&chart, sample, indices[k], COLOURS[k % colour_count]);
    end_path_chart(&chart, &sample->model->path);
}

static int compare_lambda_descending(const void *left, const void *right)
{
    return of_compare_descending(&((const oddsfit_path_point *)left)->lambda,
                                 &((const oddsfit_path_point *)right)->lambda);
}

void of_draw_path_plots(of_text *out, const oddsfit_model *model)
{
    const oddsfit_path *path = &model->path;
    if (path->count < 2) return;
    const int64_t count = of_min(path->count, MAX_PATH_POINTS);
    oddsfit_path_point *points = OF_NEW(out->pool, oddsfit_path_point, path->count);
    path_sample sample = {.model = model,
                          .points = points,
                          .point_count = count,
                          .lambda_axis = of_make_empty_axis("Lambda (dashed line: selected value)"),
                          .line = OF_NEW(out->pool, of_point, count),
                          .band = OF_NEW(out->pool, of_point, 2 * count)};
    if (out->pool->has_failed) return;
    sample.lambda_axis.is_logarithmic = true;
    for (int64_t k = 0; k < path->count; k++) {
        points[k] = path->points[k];
        of_extend_axis(&sample.lambda_axis, log10(points[k].lambda));
    }
    qsort(points, (size_t)path->count, sizeof *points, compare_lambda_descending);
    for (int64_t k = 0; k < count; k++) points[k] = points[k * (path->count - 1) / (count - 1)];
    draw_coefficient_paths(out, &sample);
    draw_path_loss(out, &sample);
}
