/* Adjusted risks by marginal standardisation: the mean probability if every row had a given value.
 * Also their differences and ratios. */
#ifndef OF_EFFECTS_ADJUSTED_RISKS_H
#define OF_EFFECTS_ADJUSTED_RISKS_H

#include "effects/contrast_spec.h"
#include "effects/settings.h"
#include "model/model.h"

typedef struct {
    int64_t spec_count;
    of_contrast_spec *specs;
} of_risk_plan;

/* Parses the specifications of risks in `settings`, into `pool`. It reads only the family of
 * `model`, so it can precede the fit. */
[[nodiscard]] oddsfit_status of_parse_risk_specs(const of_counterfactual_data *data,
                                                 const oddsfit_model *model,
                                                 const of_effect_settings *settings, of_pool *pool,
                                                 of_risk_plan *out);

/* Appends the risks of `plan`, their differences and their ratios to the model's lists. `source` is
 * the design of `data`. */
[[nodiscard]] oddsfit_status of_add_adjusted_risks(oddsfit_model *model,
                                                   const of_counterfactual_data *data,
                                                   const of_source *source,
                                                   const of_risk_plan *plan);

#endif
