/* The translation of the public options into of_effect_settings. */
#ifndef OF_API_EFFECTS_SETTINGS_H
#define OF_API_EFFECTS_SETTINGS_H

#include "effects/settings.h"

/* The result borrows options->questions. */
static inline of_effect_settings of_translate_effect_settings(const oddsfit_options *options)
{
    return (of_effect_settings){.specs = options->questions,
                                .spec_count = options->n_questions,
                                .has_marginal_effects = options->margins,
                                .has_diagnostics = options->diagnostics,
                                .has_crude_estimates = options->crude};
}

#endif
