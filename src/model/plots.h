/* The data of the report's plots that the estimates do not determine. Its size is independent of
 * the row count. */
#ifndef OF_MODEL_PLOTS_H
#define OF_MODEL_PLOTS_H

#include "base/base.h"

/* The solver's mean log loss at one iteration. */
typedef struct {
    int64_t iteration;
    double loss;
} of_loss_record;

/* A predicted probability and its confidence interval, with the other covariates at their medians
 * or most frequent levels. */
typedef struct {
    const char *level; // "" for a numeric covariate
    double x, probability, low, high;
} of_effect_point;

/* The rows with one level, or in one decile: their weight, and their mean x, outcome and
 * prediction. */
typedef struct {
    double x, weight, observed, fitted;
    double group_size; // not saved: the rows in a decile, or the observations of a level
} of_effect_bin;

/* The effect plot of one covariate. For a factor, x is the index of a level in `points`. */
typedef struct {
    const char *name;
    bool is_factor;
    bool has_row_values; // its axis ends at values of single rows, so it is not saved
    int64_t point_count, bin_count;
    of_effect_point *points;
    of_effect_bin *bins;
} of_effect_plot;

typedef struct {
    int64_t loss_count, effect_plot_count;
    int64_t omitted_plot_count; // covariates without an effect plot
    of_loss_record *losses;
    of_effect_plot *effect_plots;
} of_plots;

#endif
