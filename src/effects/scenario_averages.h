/* Probabilities, or their derivatives, averaged over the rows in counterfactual scenarios. */
#ifndef OF_EFFECTS_SCENARIO_AVERAGES_H
#define OF_EFFECTS_SCENARIO_AVERAGES_H

#include "design/source.h"
#include "effects/delta_method.h"

/* The quantity to average. It has one of two forms:
 * - The probability, after the columns of `replaced` are set to 0 and `replacement` is added. If
 *   `replacement` is null, the design's column `column` is set to 1 instead, unless that is -1.
 * - With `is_derivative`, the probability's derivative, where `replacement` is the derivative of
 * the design. If that is null, it is the derivative in the linear predictor with index `column`. */
typedef struct {
    bool is_derivative;
    const of_partial_design *replaced, *replacement;
    int64_t column;
} of_scenario;

/* Scenarios are made on demand, in ascending order and in batches. `pool` is freed after each
 * batch. On entry *out is the previous scenario of the same batch, for reuse, or else zeros. */
typedef struct {
    int64_t count;
    oddsfit_status (*make_scenario)(void *context, int64_t index, of_pool *pool, of_scenario *out);
    void *context;
} of_scenario_list;

/* Sets *out, in `pool`, to the averages and their gradients, for each scenario's target classes in
 * turn. Rows are weighted by their trials. Under separation the averages are limits, and
 * out->states marks those that are not unique. `model` has a reference class. */
[[nodiscard]] oddsfit_status of_average_scenarios(const oddsfit_model *model,
                                                  const of_source *source,
                                                  of_scenario_list scenarios, const of_task *task,
                                                  of_pool *pool, of_estimands *out);

#endif
