/* Average marginal effects on the probabilities. */
#ifndef OF_EFFECTS_MARGINAL_EFFECTS_H
#define OF_EFFECTS_MARGINAL_EFFECTS_H

#include "effects/scenario_averages.h"

/* The average in `scenario`, minus that in `base_scenario` unless that is -1. If `scenario` is -1,
 * it is the derivative in the design's `column`, on which no other column may depend. */
typedef struct {
    const char *name;
    int64_t scenario, base_scenario, column;
} of_marginal_effect_spec;

/* Appends the effects `specs` on each target class to the model's ODDSFIT_MARGINS. */
[[nodiscard]] oddsfit_status of_add_marginal_effects(oddsfit_model *model, const of_source *source,
                                                     const of_marginal_effect_spec *specs,
                                                     int64_t spec_count, of_scenario_list scenarios,
                                                     const of_task *task);

/* Appends the effect of each column of a model that was fitted to a matrix: a discrete change if
 * model->terms.indicator_counts shows that it has only 0 and 1, and otherwise the derivative. */
[[nodiscard]] oddsfit_status
of_add_matrix_marginal_effects(oddsfit_model *model, const of_source *source, const of_task *task);

#endif
