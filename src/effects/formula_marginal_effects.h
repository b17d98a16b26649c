/* The average marginal effects of a formula's data columns, through every term that uses them. */
#ifndef OF_EFFECTS_FORMULA_MARGINAL_EFFECTS_H
#define OF_EFFECTS_FORMULA_MARGINAL_EFFECTS_H

#include "design/counterfactual.h"
#include "model/model.h"

/* Appends them to the model's ODDSFIT_MARGINS: the change from the first level to each other level
 * of a factor, that from 0 to 1 of an indicator, and the derivative in any other numeric column.
 * `source` is the design of `data`. */
[[nodiscard]] oddsfit_status of_add_formula_marginal_effects(oddsfit_model *model,
                                                             const of_counterfactual_data *data,
                                                             const of_source *source);

#endif
