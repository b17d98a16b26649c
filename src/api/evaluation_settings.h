/* The translation of the public options into of_metric_settings. */
#ifndef OF_API_EVALUATION_SETTINGS_H
#define OF_API_EVALUATION_SETTINGS_H

#include "metrics/settings.h"

static inline of_metric_settings of_translate_metric_settings(const oddsfit_options *options)
{
    return (of_metric_settings){.threshold = options->threshold,
                                .confidence_level = options->level,
                                .has_sampling_weights = options->sampling_weights};
}

#endif
