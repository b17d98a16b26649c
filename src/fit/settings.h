/* What a fit computes, and how. Arrays and strings are borrowed. */
#ifndef OF_FIT_SETTINGS_H
#define OF_FIT_SETTINGS_H

#include "design/settings.h"
#include "effects/settings.h"
#include "fit/traits.h"
#include "io/reader_settings.h"
#include "metrics/settings.h"
#include "solver/settings.h"

/* The elastic-net penalty and the bounds. All zeros request neither. */
typedef struct {
    double lambda; // for a default path: the smallest lambda, or 0
    double l1_ratio;
    const oddsfit_rule *rules; // penalty factors and bounds, by name
    int64_t rule_count;

    bool has_path;                // a sequence of lambdas is solved, as cross-validation needs too
    bool keeps_path_coefficients; // the model keeps those of each lambda
    const double *lambdas;        // nullptr: evenly spaced in the logarithm
    int64_t lambda_count;         // 0: the default
    of_fold_settings folds;       // with a positive fold_count, cross-validation chooses lambda
    bool uses_one_standard_error_rule;
} of_regularisation_settings;

/* These apply if the solver's settings have `needs_covariance`. */
typedef struct {
    oddsfit_covariance covariance;
    oddsfit_interval interval;
    double confidence_level;
    bool has_term_tests;
} of_inference_settings;

/* Internal validation. All zeros request none. */
typedef struct {
    int bootstrap_count, fold_count;
    uint64_t seed;
} of_validation_settings;

typedef struct {
    const of_link *link;
    oddsfit_device device;
    bool has_sampling_weights;
    bool has_plots;    // the model keeps the data of the report's plots
    double event_rate; // of the population, to which the intercept is corrected; or 0

    of_reader_settings reader;
    of_design_settings design;
    of_solver_settings solver;
    of_regularisation_settings regularisation;
    of_inference_settings inference;
    of_effect_settings effects;
    of_metric_settings metrics;
    of_validation_settings validation;

    /* Fails if the caller's options do not apply to such data. It is nullptr in an auxiliary fit.
     */
    oddsfit_status (*check_conflicts)(const void *context, const of_fit_traits *traits,
                                      oddsfit_error *error);
    const void *conflict_context;
} of_fit_settings;

static inline bool of_is_penalised(const of_fit_settings *settings)
{
    return settings->regularisation.lambda > 0 || settings->regularisation.has_path;
}

static inline bool of_requests_validation(const of_fit_settings *settings)
{
    return settings->validation.bootstrap_count > 0 || settings->validation.fold_count > 0;
}

/* Returns the settings of a plain maximum-likelihood fit that serves the fit of `settings`. */
static inline of_fit_settings of_make_auxiliary_settings(const of_fit_settings *settings)
{
    return (of_fit_settings){.link = settings->link, .device = settings->device};
}

#endif
