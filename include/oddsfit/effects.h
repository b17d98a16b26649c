/* Quantities derived from a model: contrasts, marginal effects, adjusted risks, model comparisons
 * and diagnostics. As in results.h, returned pointers are valid until the model is freed. */
#ifndef ODDSFIT_EFFECTS_H
#define ODDSFIT_EFFECTS_H

#include "results.h"

typedef enum {
    ODDSFIT_CONTRASTS, /* the requested odds ratios and combinations, as linear predictors */
    ODDSFIT_MARGINS,   /* average marginal effects on the probability */
    ODDSFIT_RISKS,     /* intervals are computed on the log odds of the risk; no test */
    ODDSFIT_RISK_DIFFERENCES,
    ODDSFIT_RISK_RATIOS, /* tests and intervals are computed on the log of the ratio */
    ODDSFIT_CRUDE        /* each slope, unadjusted for the other data columns */
} oddsfit_list;

/* Returns the estimates of one kind that the options requested, and stores their number in *count.
 * An estimate that the data does not determine is ODDSFIT_ALIASED or, under separation or where a
 * transform is not differentiable, ODDSFIT_UNDETERMINED. Under separation, marginal effects and
 * risks are limiting values, and a risk ratio may be ODDSFIT_PLUS_INFINITY. */
ODDSFIT_API const oddsfit_coefficient *oddsfit_model_estimates(const oddsfit_model *model,
                                                               oddsfit_list list, int64_t *count);

/* Estimates the contrasts in options->questions without the data; risks are not supported. *out is
 * the same model with these contrasts. It borrows from `model`, so the caller frees it first. */
ODDSFIT_API oddsfit_status oddsfit_model_ask(const oddsfit_model *model,
                                             const oddsfit_options *options, oddsfit_model **out,
                                             oddsfit_error *err);

/* Computes the likelihood-ratio test between two models, in either order. It fails if they were
 * fitted to different rows or, unless `assume_nested`, if their terms do not show that one is
 * nested in the other. The test's name is the smaller model's formula. */
ODDSFIT_API oddsfit_status oddsfit_compare(const oddsfit_model *a, const oddsfit_model *b,
                                           bool assume_nested, oddsfit_term_test *out,
                                           oddsfit_error *err);

typedef struct {
    const char *name;
    int64_t df;
    double vif; /* variance inflation factor; for df > 1, Fox and Monette's generalised one */
} oddsfit_inflation;

typedef struct {
    double n, observed, expected; /* numbers of observations, of events, and of expected events */
} oddsfit_risk_group;

/* For a row with a frequency weight, these are the values of each of its observations. */
typedef struct {
    double probability, deviance, pearson, leverage, cooks;
} oddsfit_residuals;

typedef struct {
    int64_t n_terms;
    const oddsfit_inflation *inflation;
    int64_t n_groups; /* deciles of the fitted probability; fewer than 10 if there are ties */
    const oddsfit_risk_group *groups;
    oddsfit_term_test hosmer_lemeshow;
    double largest_leverage, largest_cooks;
    int64_t influential_row;       /* the row with the largest Cook's distance, counted from 1 */
    int64_t n_rows;                /* all rows that were read; 0 in a loaded model */
    const oddsfit_residuals *rows; /* NaN for a row that was dropped */
} oddsfit_diagnostics;

/* Returns NULL unless options.diagnostics was set. */
ODDSFIT_API const oddsfit_diagnostics *oddsfit_model_diagnostics(const oddsfit_model *model);

#endif
