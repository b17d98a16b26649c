/* Odds ratios and linear combinations, as weights on the coefficients. */
#ifndef OF_EFFECTS_CONTRASTS_H
#define OF_EFFECTS_CONTRASTS_H

#include "design/effect_variables.h"
#include "effects/delta_method.h"
#include "effects/settings.h"

/* Sets *out, in `pool`, to the odds ratios and combinations of `settings`, for of_add_contrasts. It
 * needs no data and no estimates: of `model` it reads only the family and the class names. */
[[nodiscard]] oddsfit_status of_build_contrasts(const of_effect_variables *variables,
                                                const oddsfit_model *model,
                                                const of_effect_settings *settings,
                                                const of_task *task, of_pool *pool,
                                                of_estimands *out);

/* Sets *out to a copy of the fitted `model` whose contrasts are those of `settings`, or to null on
 * failure. The copy borrows everything else from `model`. */
[[nodiscard]] oddsfit_status of_copy_model_with_contrasts(const oddsfit_model *model,
                                                          const of_effect_settings *settings,
                                                          const of_task *task, oddsfit_model **out);

#endif
