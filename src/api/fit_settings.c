/* Collects the settings of a fit and of each layer below it. */
#include "api/fit_settings.h"

#include "api/design_settings.h"
#include "api/effects_settings.h"
#include "api/evaluation_settings.h"
#include "api/option_conflicts.h"
#include "api/option_queries.h"
#include "api/reader_settings.h"
#include "api/solver_settings.h"

static oddsfit_status check_conflicts(const void *options, const of_fit_traits *traits,
                                      oddsfit_error *error)
{
    return of_check_fit_conflicts(options, traits, error);
}

of_fit_settings of_translate_fit_settings(const oddsfit_options *options)
{
    return (of_fit_settings){
        .link = of_get_link((int)options->link),
        .device = options->device,
        .has_sampling_weights = options->sampling_weights,
        .has_plots = options->plots,
        .event_rate = options->event_rate,
        .reader = of_translate_reader_settings(options),
        .design = of_translate_design_settings(options),
        .solver = of_translate_solver_settings(options),
        .regularisation = {.lambda = options->lambda,
                           .l1_ratio = options->l1_ratio,
                           .rules = options->rules,
                           .rule_count = options->n_rules,
                           .has_path = of_has_path(options),
                           .keeps_path_coefficients = options->path || options->plots,
                           .lambdas = options->lambdas,
                           .lambda_count = options->n_lambdas,
                           .folds = of_translate_fold_settings(options),
                           .uses_one_standard_error_rule = options->one_standard_error},
        .inference = {.covariance = options->covariance,
                      .interval = options->interval,
                      .confidence_level = options->level,
                      .has_term_tests = options->term_tests},
        .effects = of_translate_effect_settings(options),
        .metrics = of_translate_metric_settings(options),
        .validation = {.bootstrap_count = options->bootstraps,
                       .fold_count = options->validation_folds,
                       .seed = options->seed},
        .check_conflicts = check_conflicts,
        .conflict_context = options};
}
