/* Estimands, which are functions of the coefficients, and their delta-method standard errors. */
#ifndef OF_EFFECTS_DELTA_METHOD_H
#define OF_EFFECTS_DELTA_METHOD_H

#include "base/task.h"
#include "model/model.h"

constexpr int OF_MAX_ESTIMANDS = 10'000; // of odds ratios, and of risks

typedef struct {
    int64_t count, coefficient_count;
    double *gradients; // for each estimand, its gradient in the coefficients and then its value
    const char **names;
    oddsfit_state *states; // ODDSFIT_FINITE, unless it is already known to have no estimate
} of_estimands;

/* Returns the gradient of estimand `index`. Its value follows, at [coefficient_count]. */
static inline double *of_get_estimand_gradient(const of_estimands *estimands, int64_t index)
{
    return estimands->gradients + index * (estimands->coefficient_count + 1);
}

/* Returns the state of a function of two estimands. Aliasing takes precedence, as in the fit. */
static inline oddsfit_state of_combine_states(oddsfit_state first, oddsfit_state second)
{
    return first == ODDSFIT_FINITE || second == ODDSFIT_ALIASED ? second : first;
}

/* Returns the number of target classes, for whose probabilities effects are reported. They are the
 * last classes: the event of a binomial model, or every class of a multinomial one. */
static inline int64_t of_count_target_classes(const oddsfit_model *model)
{
    return of_get_parameter_layout(&model->family, 0).eta_count;
}

/* Returns a copy of `name`. If `summary` has class names, it is "CLASS/name", where CLASS has
 * `index` among the last `count` classes. Returns null if memory ran out. */
const char *of_prefix_class_name(const oddsfit_summary *summary, int64_t index, int64_t count,
                                 const char *name, of_pool *pool);

/* Returns zeroed estimands. `pool` records any failure. */
of_estimands of_allocate_estimands(int64_t count, int64_t coefficient_count, of_pool *pool);

/* Appends `estimands` to one of the model's lists, with Wald tests and confidence intervals. */
[[nodiscard]] oddsfit_status of_append_delta_estimates(oddsfit_model *model, oddsfit_list list,
                                                       const of_estimands *estimands,
                                                       const of_task *task);

/* Makes the linear functions `contrasts` the model's ODDSFIT_CONTRASTS, which must be empty. On
 * entry each value is only the function's constant, and this adds gradient'beta to it. */
[[nodiscard]] oddsfit_status of_add_contrasts(oddsfit_model *model, const of_estimands *contrasts,
                                              const of_task *task);

#endif
