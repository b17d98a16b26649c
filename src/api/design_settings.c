/* Translates the public options to the settings of design/. */
#include "api/design_settings.h"

#include "api/option_queries.h"

/* Returns true if the fit would report standard errors that treat the weights as counts, and the
 * caller has not chosen the covariance. */
static bool requires_integer_weights(const oddsfit_options *options)
{
    return options->standard_errors && !of_has_penalty(options) && !options->sampling_weights &&
           options->covariance == ODDSFIT_COV_DEFAULT && options->n_rules == 0;
}

of_design_settings of_translate_design_settings(const oddsfit_options *options)
{
    return (of_design_settings){.event = options->event,
                                .encodes_classes = options->multinomial,
                                .weight_column = options->weights,
                                .has_sampling_weights = options->sampling_weights,
                                .requires_integer_weights = requires_integer_weights(options),
                                .group_column =
                                    options->cluster ? options->cluster : options->fold_group,
                                .has_fold_groups = options->fold_group != nullptr,
                                .folds = of_translate_fold_settings(options),
                                .is_penalised = of_has_penalty(options),
                                .needs_level_counts = !of_has_penalty(options) || options->plots,
                                .records_dropped_rows = options->diagnostics};
}

of_fold_settings of_translate_fold_settings(const oddsfit_options *options)
{
    return (of_fold_settings){.fold_count = options->folds, .seed = options->seed};
}
