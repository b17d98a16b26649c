/* The translation of the public options into of_prediction_settings. */
#ifndef OF_API_PREDICT_SETTINGS_H
#define OF_API_PREDICT_SETTINGS_H

#include "predict/settings.h"

/* The result borrows options->keep. */
static inline of_prediction_settings
of_translate_prediction_settings(const oddsfit_options *options)
{
    return (of_prediction_settings){.confidence_level =
                                        options->prediction_limits ? options->level : 0,
                                    .has_contributions = options->contributions,
                                    .passthrough_columns = options->keep};
}

#endif
