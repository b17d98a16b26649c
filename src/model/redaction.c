/* Suppresses or merges the small groups of a model, and removes the values of single rows. */
#include "model/redaction.h"

#include "base/tail_mean.h"
#include "design/coding.h"

#include <math.h>
#include <string.h>

/* Returns nullptr if `items` is nullptr or memory ran out. */
static void *copy_array(const void *items, int64_t count, size_t item_size, of_pool *pool)
{
    void *copy = items ? of_allocate_array(pool, count, item_size) : nullptr;
    return copy ? memcpy(copy, items, (size_t)count * item_size) : nullptr;
}

/* Sets the size of each group to suppress to -1. Totals are published, so if the small groups
 * together are still too small, the smallest other group is suppressed with them. */
static void mark_suppressed_groups(double *sizes, int64_t count)
{
    double suppressed_size = 0, *smallest = nullptr;
    for (double *size = sizes; size < sizes + count; size++) {
        if (*size < 0) {
            suppressed_size = INFINITY; /* an earlier save has chosen the groups */
        } else if (*size < OF_MIN_GROUP_SIZE) {
            suppressed_size += *size;
            *size = -1;
        } else if (!smallest || *size < *smallest) {
            smallest = size;
        }
    }
    if (smallest && suppressed_size > 0 && suppressed_size < OF_MIN_GROUP_SIZE) *smallest = -1;
}

static double *redact_level_counts(const of_variable *variable, int64_t class_count, of_pool *pool)
{
    const int64_t size = variable->level_count * class_count;
    double *counts = copy_array(variable->class_counts, size, sizeof *counts, pool),
           *level_sizes = counts ? OF_NEW(pool, double, variable->level_count) : nullptr;
    if (!level_sizes) return nullptr;
    for (int64_t k = 0; k < size; k++) level_sizes[k / class_count] += counts[k];
    mark_suppressed_groups(level_sizes, variable->level_count);
    for (int64_t k = 0; k < size; k++)
        if (level_sizes[k / class_count] < 0) counts[k] = OF_SUPPRESSED_COUNT;
    return counts;
}

static double *redact_indicator_counts(const oddsfit_model *model, of_pool *pool)
{
    const int64_t class_count = model->family.class_count,
                  column_count = of_count_columns(&model->terms);
    const double total = model->summary.events + model->summary.non_events;
    double *counts =
        copy_array(model->terms.indicator_counts, column_count * class_count, sizeof *counts, pool);
    for (int64_t j = 0; counts && j < column_count; j++) {
        double *column_counts = counts + j * class_count, size = 0;
        for (int64_t k = 0; k < class_count; k++) size += column_counts[k];
        if (size < OF_MIN_GROUP_SIZE || total - size < OF_MIN_GROUP_SIZE)
            for (int64_t k = 0; k < class_count; k++) column_counts[k] = OF_SUPPRESSED_COUNT;
    }
    return counts;
}

static of_terms redact_terms(const oddsfit_model *model, of_pool *pool)
{
    of_terms terms = model->terms;
    terms.indicator_counts = redact_indicator_counts(model, pool);
    terms.variables = copy_array(terms.variables, terms.variable_count, sizeof(of_variable), pool);
    for (int64_t v = 0; terms.variables && v < terms.variable_count; v++)
        terms.variables[v].class_counts =
            redact_level_counts(&terms.variables[v], model->family.class_count, pool);
    if (!model->has_row_ranges) return terms;
    terms.column_formats =
        copy_array(terms.column_formats, terms.column_format_count, sizeof(of_column_format), pool);
    for (int64_t k = 0; terms.column_formats && k < terms.column_format_count; k++)
        terms.column_formats[k].low = terms.column_formats[k].high = NAN;
    return terms;
}

/* Merges adjacent groups until each has `min_size`. The last ones join their predecessor. */
static const oddsfit_risk_group *merge_risk_groups(const oddsfit_risk_group *groups, int64_t *count,
                                                   double min_size, of_pool *pool)
{
    oddsfit_risk_group *merged = OF_NEW(pool, oddsfit_risk_group, *count);
    double remaining_size = 0;
    int64_t last = 0;
    for (int64_t k = 0; k < *count; k++) remaining_size += groups[k].n;
    for (int64_t k = 0; merged && k < *count; remaining_size -= groups[k++].n) {
        last += merged[last].n >= min_size && remaining_size >= min_size;
        merged[last].n += groups[k].n;
        merged[last].observed += groups[k].observed;
        merged[last].expected += groups[k].expected;
    }
    *count = merged && *count > 0 && merged[0].n >= min_size ? last + 1 : 0;
    return merged;
}

/* With sampling weights, the groups' sizes are sums of weights, and `row_count` converts them to
 * rows. Otherwise it is 0. */
static void merge_calibration_groups(oddsfit_metrics *metrics, double row_count, of_pool *pool)
{
    double total_weight = 0;
    for (int64_t k = 0; k < metrics->n_groups; k++) total_weight += metrics->groups[k].n;
    const double min_size = OF_MIN_GROUP_SIZE * (row_count > 0 ? total_weight / row_count : 1);
    metrics->groups = merge_risk_groups(metrics->groups, &metrics->n_groups, min_size, pool);
}

static oddsfit_metrics *redact_metrics(const oddsfit_model *model, of_pool *pool)
{
    oddsfit_metrics *metrics = copy_array(model->metrics, 1, sizeof *metrics, pool);
    if (!metrics) return nullptr;
    const double row_count = model->summary.sampling_weights ? model->summary.n : 0;
    oddsfit_metrics *by_class =
        copy_array(metrics->by_label, metrics->n_labels, sizeof *by_class, pool);
    merge_calibration_groups(metrics, row_count, pool);
    for (int64_t k = 0; by_class && k < metrics->n_labels; k++)
        merge_calibration_groups(&by_class[k], row_count, pool);
    metrics->by_label = by_class;
    return metrics;
}

static oddsfit_diagnostics *redact_diagnostics(const oddsfit_model *model, of_pool *pool)
{
    oddsfit_diagnostics *diagnostics = copy_array(model->diagnostics, 1, sizeof *diagnostics, pool);
    if (!diagnostics) return nullptr;
    diagnostics->largest_leverage = diagnostics->largest_cooks = NAN;
    diagnostics->influential_row = 0;
    diagnostics->groups =
        merge_risk_groups(diagnostics->groups, &diagnostics->n_groups, OF_MIN_GROUP_SIZE, pool);
    return diagnostics;
}

static of_effect_bin merge_bins(of_effect_bin first, of_effect_bin second)
{
    const double weight = first.weight + second.weight, a = first.weight / weight,
                 b = second.weight / weight;
    return (of_effect_bin){
        a * first.x + b * second.x, weight, a * first.observed + b * second.observed,
        a * first.fitted + b * second.fitted, first.group_size + second.group_size};
}

/* Merges adjacent bins in place until each has OF_MIN_GROUP_SIZE rows. */
static void merge_small_bins(of_effect_plot *plot)
{
    of_effect_bin *bins = plot->bins;
    int64_t count = 0;
    for (int64_t k = 0; k < plot->bin_count; k++) {
        if (count > 0 && bins[count - 1].group_size < OF_MIN_GROUP_SIZE)
            bins[count - 1] = merge_bins(bins[count - 1], bins[k]);
        else
            bins[count++] = bins[k];
    }
    if (count > 0 && bins[count - 1].group_size < OF_MIN_GROUP_SIZE) {
        count--;
        if (count > 0) bins[count - 1] = merge_bins(bins[count - 1], bins[count]);
    }
    plot->bin_count = count;
}

static void remove_small_levels(of_effect_plot *plot, of_pool *pool)
{
    double *sizes = OF_NEW(pool, double, plot->bin_count);
    if (!sizes) return;
    int64_t count = 0;
    for (int64_t k = 0; k < plot->bin_count; k++) sizes[k] = plot->bins[k].group_size;
    mark_suppressed_groups(sizes, plot->bin_count);
    for (int64_t k = 0; k < plot->bin_count; k++)
        if (sizes[k] >= 0) plot->bins[count++] = plot->bins[k];
    plot->bin_count = count;
}

static of_plots *redact_plots(const of_plots *original, of_pool *pool)
{
    of_plots *plots = copy_array(original, 1, sizeof *plots, pool);
    if (!plots) return nullptr;
    plots->effect_plots = OF_NEW(pool, of_effect_plot, original->effect_plot_count);
    plots->effect_plot_count = 0;
    for (int64_t k = 0; k < original->effect_plot_count && !pool->has_failed; k++) {
        of_effect_plot plot = original->effect_plots[k];
        plots->omitted_plot_count += plot.has_row_values;
        plot.bins = copy_array(plot.bins, plot.bin_count, sizeof(of_effect_bin), pool);
        if (plot.has_row_values || !plot.bins) continue;
        if (plot.is_factor)
            remove_small_levels(&plot, pool);
        else
            merge_small_bins(&plot);
        plots->effect_plots[plots->effect_plot_count++] = plot;
    }
    return plots;
}

oddsfit_model of_redact_model(const oddsfit_model *model, of_pool *pool)
{
    oddsfit_model redacted = *model;
    redacted.terms = redact_terms(model, pool);
    redacted.metrics = redact_metrics(model, pool);
    redacted.diagnostics = redact_diagnostics(model, pool);
    redacted.plots = redact_plots(model->plots, pool);
    return redacted;
}
