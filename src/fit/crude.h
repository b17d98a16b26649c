/* Crude (unadjusted) estimates: each term's coefficients in a fit to the same rows that omits the
 * other data columns. */
#ifndef OF_FIT_CRUDE_H
#define OF_FIT_CRUDE_H

#include "design/counterfactual.h"
#include "fit/input.h"
#include "fit/settings.h"

/* Fills the list ODDSFIT_CRUDE with an estimate for each coefficient except the intercepts. */
[[nodiscard]] oddsfit_status of_add_crude_estimates(oddsfit_model *model,
                                                    const of_counterfactual_data *data,
                                                    const of_response *response,
                                                    const of_fit_input *input,
                                                    const of_fit_settings *settings);

#endif
