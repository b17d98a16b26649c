/* Joint tests that several linear combinations of the coefficients are 0. */
#ifndef OF_EFFECTS_HYPOTHESIS_H
#define OF_EFFECTS_HYPOTHESIS_H

#include "inference/profile.h"
#include "model/model.h"

typedef struct {
    int64_t constraint_count;
    double *constraints; // consecutive vectors, each with a weight for every coefficient
} of_hypothesis;

/* Reduces `hypothesis` to the combinations of its constraints that are orthogonal to the null
 * `direction` of an aliased column. This removes at most one constraint. */
void of_restrict_to_estimable(of_hypothesis *hypothesis, int64_t coefficient_count,
                              const double *direction);

/* Sets *statistic to the chi-square statistic, or to NaN: the profile likelihood ratio, or the Wald
 * statistic if `profiler` is null. The constraints involve only finite coefficients, and are
 * overwritten. `pool` provides scratch memory. */
[[nodiscard]] oddsfit_status of_test_hypothesis(const oddsfit_model *model, of_profiler *profiler,
                                                of_hypothesis hypothesis, const of_task *task,
                                                of_pool *pool, double *statistic);

#endif
