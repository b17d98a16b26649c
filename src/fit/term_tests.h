/* Type II tests, in which each term is tested after all other terms except those that contain it,
 * and tests of each spline or polynomial against a linear term. */
#ifndef OF_FIT_TERM_TESTS_H
#define OF_FIT_TERM_TESTS_H

#include "inference/profile.h"
#include "model/model.h"

/* Adds the tests to the model's summary. `problem` is at the model's estimates. The hypotheses that
 * are not tested by a refit use `profiler`, or the Wald test if that is nullptr. */
[[nodiscard]] oddsfit_status of_test_terms(const of_problem *problem, of_profiler *profiler,
                                           oddsfit_model *model);

#endif
