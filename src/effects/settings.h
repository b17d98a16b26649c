/* The effects and diagnostics that a fit computes. All zeros request none. */
#ifndef OF_EFFECTS_SETTINGS_H
#define OF_EFFECTS_SETTINGS_H

#include "base/base.h"

typedef struct {
    const oddsfit_question *specs; // the texts that specify odds ratios, combinations and risks
    int64_t spec_count;
    bool has_marginal_effects, has_diagnostics, has_crude_estimates;
} of_effect_settings;

static inline bool of_requests_risks(const of_effect_settings *settings)
{
    for (int64_t k = 0; k < settings->spec_count; k++)
        if (settings->specs[k].kind == ODDSFIT_ASK_RISKS) return true;
    return false;
}

/* Returns true if `settings` request anything besides diagnostics. */
static inline bool of_requests_effects(const of_effect_settings *settings)
{
    return settings->has_marginal_effects || settings->has_crude_estimates ||
           settings->spec_count > 0;
}

#endif
