/* Each plot varies one data column, with the others at their medians or most frequent levels. The
 * observed rows are averaged in bins: the deciles of a numeric column, or a factor's levels. */
#include "metrics/effect_plots.h"

#include "base/quantiles.h"
#include "base/tail_mean.h"
#include "effects/delta_method.h"
#include "metrics/prediction_grid.h"

#include <math.h>
#include <stdlib.h>

constexpr int64_t MAX_PLOTS = 200;
constexpr int64_t MAX_PLOTTED_LEVELS = 20;
constexpr int CURVE_POINT_COUNT = 41;
constexpr int BIN_COUNT = 10;
constexpr int64_t MAX_SAMPLE_SIZE = 20'000;
constexpr int PERCENTILE_COUNT = 100;

typedef struct {
    oddsfit_model *model;
    const of_design *design;
    const of_metric_settings *settings;
    const of_task *task;
    of_pool pool;
    of_effect_variables variables;
    of_grid_value *reference_values; // for each variable
    int64_t target_count;            // of the plotted classes: the event, or every class

    /* For each row. An outcome is the weight of its events, or the index of its class. */
    double *trials, *outcomes, *fitted_probabilities;
    double *sample_values, *sample_weights;
} plot_context;

/* The horizontal axis of one data column's plots. */
typedef struct {
    int64_t column, bin_count, point_count;
    const of_factor *factor; // null for a numeric column
    int32_t *bin_by_level;   // -1 for a level that is not plotted
    double bin_upper_edges[BIN_COUNT];
    bool has_row_values; // the ends of the axis are the values of single rows
    of_grid_value points[CURVE_POINT_COUNT];
} plot_axis;

/* Fills the context's arrays that have an entry for each row. */
static oddsfit_status read_outcomes_and_predict(plot_context *context)
{
    const of_source *source = &context->design->source, outcomes = of_make_null_source(source);
    of_pool *pool = &context->pool;
    context->trials = OF_NEW(pool, double, source->row_count);
    context->outcomes = OF_NEW(pool, double, source->row_count);
    context->fitted_probabilities =
        OF_NEW(pool, double, (source->row_count * context->target_count));
    void *scratch = OF_NEW(pool, char, source->scratch_bytes);
    if (pool->has_failed) return of_fail_no_memory(context->task->error);
    of_block block;
    for (int64_t row = 0; row < source->row_count;) {
        outcomes.read_block(&outcomes, row, source->row_count - row, scratch, &block);
        const of_outcome *outcome = &block.outcome;
        for (int64_t i = 0; i < outcome->row_count; i++, row++) {
            context->trials[row] = of_get_weighted_trials(outcome, i);
            context->outcomes[row] = outcome->classes
                                         ? outcome->classes[i]
                                         : of_get_weight(outcome, i) * outcome->successes[i];
        }
    }
    return of_predict_source(context->model, source, &(of_prediction_settings){}, context->task,
                             pool, (oddsfit_scores){.probability = context->fitted_probabilities},
                             &(bool){});
}

/* Takes a systematic sample of a numeric column, and returns its size. */
static int64_t sample_column(const plot_context *context, int64_t column)
{
    const of_table *table = &context->design->table;
    const int64_t stride = of_ceil_div(table->row_count, MAX_SAMPLE_SIZE);
    double scratch[OF_CHUNK_ROWS];
    int64_t count = 0;
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *values =
            of_get_batch_numbers(chunk.batch, column, chunk.first_row, chunk.row_count, scratch);
        for (; count * stride < chunk.table_row + chunk.row_count; count++) {
            context->sample_values[count] = values[count * stride - chunk.table_row];
            context->sample_weights[count] = context->trials[count * stride];
        }
    }
    return count;
}

/* Sets the bins and the points of a numeric axis, and returns the column's median. The axis ends at
 * the means of the two tails, unless there are so few rows that the tails would cover half of them.
 * With over 1,000 rows each tail has 2% of the sample, because outliers would compress the rest. */
static double build_numeric_axis(const plot_context *context, plot_axis *axis)
{
    const int64_t count = sample_column(context, axis->column);
    double percentiles[PERCENTILE_COUNT + 1];
    of_compute_quantiles(context->sample_values, context->sample_weights, count, PERCENTILE_COUNT,
                         percentiles);
    const bool trims_outliers = context->design->table.row_count > 1000 &&
                                percentiles[1] < percentiles[25] &&
                                percentiles[75] < percentiles[99];
    axis->has_row_values = count < 4 * (int64_t)OF_MIN_GROUP_SIZE;
    const int64_t tail_size = axis->has_row_values ? 1
                              : trims_outliers     ? count / 50
                                                   : OF_MIN_GROUP_SIZE;
    static_assert(MAX_SAMPLE_SIZE / 50 <= OF_MAX_TAIL_SIZE);
    const double low = of_compute_tail_mean(context->sample_values, count, tail_size, -1),
                 high = of_compute_tail_mean(context->sample_values, count, tail_size, 1);
    for (int k = 0; k < BIN_COUNT; k++) {
        const double edge = percentiles[(k + 1) * PERCENTILE_COUNT / BIN_COUNT];
        // With few distinct values, an edge at the maximum would bin it with the value below.
        axis->bin_upper_edges[k] = edge == percentiles[PERCENTILE_COUNT]
                                       ? nextafter(edge, k < BIN_COUNT - 1 ? -INFINITY : INFINITY)
                                       : edge;
    }
    constexpr int LAST = CURVE_POINT_COUNT - 1;
    for (int k = 1; k < LAST; k++)
        axis->points[k].number = low / LAST * (LAST - k) + high / LAST * k;
    axis->points[0].number = low, axis->points[LAST].number = high;
    axis->bin_count = BIN_COUNT, axis->point_count = CURVE_POINT_COUNT;
    return percentiles[50];
}

/* Gives a factor's most frequent levels a point and a bin each, in the order of the levels. Returns
 * the most frequent level. */
static const char *build_factor_axis(plot_context *context, const of_variable *factor,
                                     plot_axis *axis)
{
    const int64_t class_count = context->model->family.class_count,
                  level_count = factor->level_count;
    double *sizes = OF_NEW(&context->pool, double, 2 * level_count);
    axis->factor = &context->design->factors[factor - context->variables.terms->variables];
    axis->bin_by_level = OF_NEW(&context->pool, int32_t, level_count);
    if (context->pool.has_failed) return "";
    double *sorted_sizes = sizes + level_count;
    for (int64_t k = 0; factor->class_counts && k < level_count * class_count; k++)
        sorted_sizes[k / class_count] = sizes[k / class_count] += factor->class_counts[k];
    qsort(sorted_sizes, (size_t)level_count, sizeof *sorted_sizes, of_compare_descending);
    const int64_t plotted_count = of_min(MAX_PLOTTED_LEVELS, level_count);
    const double min_size = sorted_sizes[plotted_count - 1];
    int64_t mode = 0, remaining_ties = 0;
    for (int64_t k = 0; k < plotted_count; k++) remaining_ties += sorted_sizes[k] == min_size;
    for (int64_t k = 0; k < level_count; k++) {
        if (sizes[k] > sizes[mode]) mode = k;
        const bool is_plotted =
            sizes[k] > min_size || (sizes[k] == min_size && remaining_ties-- > 0);
        axis->bin_by_level[k] = is_plotted ? (int32_t)axis->point_count : -1;
        if (!is_plotted) continue;
        axis->points[axis->point_count] =
            (of_grid_value){factor->levels[k], (double)axis->point_count};
        axis->point_count++;
    }
    axis->bin_count = axis->point_count;
    return factor->levels[mode];
}

/* Returns the value that `variable` has in the plots of the other variables. */
static of_grid_value build_axis(plot_context *context, const of_effect_variable *variable,
                                plot_axis *axis)
{
    *axis = (plot_axis){.column = variable->column};
    return variable->factor
               ? (of_grid_value){.level = build_factor_axis(context, variable->factor, axis)}
               : (of_grid_value){.number = build_numeric_axis(context, axis)};
}

/* Sets the bins of `plot` to the weighted means of their rows, and removes the empty ones. */
static void fill_bins(const plot_context *context, const plot_axis *axis, int64_t target,
                      of_effect_plot *plot)
{
    const bool has_class_indices = context->design->source.class_count > 0;
    const of_factor *factor = axis->factor;
    double number_scratch[OF_CHUNK_ROWS];
    int32_t code_scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = &context->design->table}; of_advance_chunk(&chunk);) {
        const double *x = factor ? nullptr
                                 : of_get_batch_numbers(chunk.batch, axis->column, chunk.first_row,
                                                        chunk.row_count, number_scratch);
        const int32_t *codes =
            factor ? of_get_batch_codes(chunk.batch, factor->column, chunk.first_row,
                                        chunk.row_count, code_scratch)
                   : nullptr;
        for (int64_t i = 0, row = chunk.table_row; i < chunk.row_count; i++, row++) {
            int32_t k = codes ? axis->bin_by_level[factor->level_of_code[codes[i]]] : 0;
            for (int edge = 0; x && edge < BIN_COUNT - 1; edge++)
                k += x[i] > axis->bin_upper_edges[edge];
            if (k < 0) continue;
            of_effect_bin *bin = &plot->bins[k];
            const double weight = context->trials[row], outcome = context->outcomes[row];
            bin->group_size += x || context->settings->has_sampling_weights ? 1 : weight;
            bin->weight += weight, bin->x += weight * (x ? x[i] : k);
            bin->observed += has_class_indices ? weight * (outcome == (double)target) : outcome;
            bin->fitted +=
                weight * context->fitted_probabilities[row * context->target_count + target];
        }
    }
    for (int64_t k = 0; k < axis->bin_count; k++) {
        of_effect_bin bin = plot->bins[k];
        if (!(bin.weight > 0)) continue;
        bin.x /= bin.weight, bin.observed /= bin.weight, bin.fitted /= bin.weight;
        plot->bins[plot->bin_count++] = bin;
    }
}

/* Adds one plot of variable `index` for each target class. */
static oddsfit_status add_variable_plots(plot_context *context, int64_t index,
                                         const plot_axis *axis)
{
    oddsfit_model *model = context->model;
    const bool has_intervals = of_supports_prediction_intervals(model);
    const of_prediction_settings settings = {
        .confidence_level = has_intervals ? context->settings->confidence_level : 0};
    const int64_t column_count = of_count_prediction_columns(model, &settings);
    double *probabilities = OF_NEW(&context->pool, double, (CURVE_POINT_COUNT * column_count));
    if (!probabilities) return of_fail_no_memory(context->task->error);
    const of_prediction_grid grid = {&context->variables, context->reference_values, index,
                                     axis->point_count, axis->points};
    OF_TRY(of_predict_grid(model, grid, &settings, context->task, probabilities));
    for (int64_t target = 0; target < context->target_count; target++) {
        of_effect_plot *plot = &model->plots->effect_plots[model->plots->effect_plot_count++];
        *plot = (of_effect_plot){
            .name = of_prefix_class_name(&model->summary, target, context->target_count,
                                         context->variables.items[index].name, &model->pool),
            .is_factor = axis->factor != nullptr,
            .has_row_values = axis->has_row_values,
            .point_count = axis->point_count,
            .points = OF_NEW(&model->pool, of_effect_point, axis->point_count),
            .bins = OF_NEW(&model->pool, of_effect_bin, axis->bin_count)};
        if (model->pool.has_failed) return of_fail_no_memory(context->task->error);
        for (int64_t k = 0; k < axis->point_count; k++) {
            const double *p = probabilities + k * column_count + target;
            plot->points[k] =
                (of_effect_point){axis->factor ? axis->points[k].level : "", axis->points[k].number,
                                  p[0], has_intervals ? p[1] : NAN, has_intervals ? p[2] : NAN};
        }
        fill_bins(context, axis, target, plot);
    }
    return ODDSFIT_OK;
}

/* Returns false if every coefficient of the terms that use `variable` is 0, as under a lasso. */
static bool has_effect(const plot_context *context, const of_effect_variable *variable)
{
    const oddsfit_model *model = context->model;
    const int64_t column_count = context->design->source.column_count,
                  *first_column = context->variables.first_column;
    for (int64_t k = 0; k < variable->terms.count; k++) {
        const int64_t term = variable->terms.items[k];
        if (term >= model->terms.term_count) break; // the rest are offsets
        for (int64_t first = 0; first < model->summary.n_coefficients; first += column_count)
            for (int64_t j = first_column[term]; j < first_column[term + 1]; j++)
                if (model->coefficients[first + j].estimate != 0) return true;
    }
    return false;
}

static oddsfit_status add_all_plots(plot_context *context)
{
    of_plots *plots = context->model->plots;
    of_pool *pool = &context->pool;
    oddsfit_error *error = context->task->error;
    const of_effect_variables *variables = &context->variables;
    OF_TRY(of_find_effect_variables(&context->design->terms, pool, &context->variables, error));
    plot_axis *axes = OF_NEW(pool, plot_axis, MAX_PLOTS + 1); // the last is for unplotted variables
    context->reference_values = OF_NEW(pool, of_grid_value, variables->count);
    context->sample_values = OF_NEW(pool, double, MAX_SAMPLE_SIZE);
    context->sample_weights = OF_NEW(pool, double, MAX_SAMPLE_SIZE);
    plots->effect_plots = OF_NEW(&context->model->pool, of_effect_plot, MAX_PLOTS);
    if (pool->has_failed || !plots->effect_plots) return of_fail_no_memory(error);
    OF_TRY(read_outcomes_and_predict(context));
    // Each grid has a column for every variable, so a wide model gets fewer plots.
    const int64_t max_count =
        of_min(MAX_PLOTS / context->target_count, of_max(5, 250'000 / (variables->count + 1)));
    int64_t plotted_variables[MAX_PLOTS], count = 0;
    for (int64_t k = 0; k < variables->count; k++) {
        if (variables->items[k].is_computed) continue;
        context->reference_values[k] = build_axis(context, &variables->items[k], &axes[count]);
        if (pool->has_failed) return of_fail_no_memory(error);
        if (!has_effect(context, &variables->items[k])) continue;
        if (count < max_count)
            plotted_variables[count++] = k;
        else
            plots->omitted_plot_count++;
    }
    for (int64_t k = 0; k < count; k++)
        OF_TRY(add_variable_plots(context, plotted_variables[k], &axes[k]));
    return ODDSFIT_OK;
}

oddsfit_status of_add_effect_plots(oddsfit_model *model, const of_design *design,
                                   const of_metric_settings *settings, const of_task *task)
{
    plot_context context = {.model = model,
                            .design = design,
                            .settings = settings,
                            .task = task,
                            .target_count = of_count_target_classes(model)};
    const oddsfit_status status = add_all_plots(&context);
    of_free_pool(&context.pool);
    return status;
}
