/* Profile likelihood. The profile of an objective in a linear combination of the coefficients is
 * the objective's minimum with that combination fixed. A confidence interval ends where the profile
 * exceeds its minimum by z^2 / 2, and its increase at 0 gives the likelihood-ratio test. */
#ifndef OF_INFERENCE_PROFILE_H
#define OF_INFERENCE_PROFILE_H

#include "solver/constrained.h"

typedef struct {
    of_minimiser minimiser;
    bool is_convex;       // near the estimate; if not, a multistart looks for other local minima
    bool is_small_sample; // the data has few rows, or little information
    double *estimate;     // theta at the unconstrained minimum
    double min_loss;
    of_inverse_root root; // of the covariance of theta at the estimate

    /* The profile that is being traced. */
    const oddsfit_coefficient *coefficient;
    double *combination;  // the weights of theta in the profiled value
    double *tangent;      // the derivative of the constrained minimiser in that value
    double *start, *step; // scratch
    double shift;         // of the profiled value from its estimate
    bool may_be_multimodal;
} of_profiler;

/* problem->current must be the minimum of `objective`. Profiling moves problem->current, and
 * changes problem->hessian. */
[[nodiscard]] oddsfit_status of_init_profiler(of_profiler *profiler, of_problem *problem,
                                              of_objective objective, bool is_convex);

/* Sets the confidence interval of profiler->combination in `coefficient`, which has its estimate
 * and standard error, and the likelihood-ratio p-value if `computes_test`. A value that cannot be
 * found is NaN. */
[[nodiscard]] oddsfit_status of_profile_combination(of_profiler *profiler, double critical_value,
                                                    bool computes_test,
                                                    oddsfit_coefficient *coefficient);

/* Sets `statistic` to twice the objective's increase when `count` independent combinations of theta
 * are all 0, or to NaN. The combinations are consecutive vectors, and are overwritten. */
[[nodiscard]] oddsfit_status of_test_combinations_by_profile(of_profiler *profiler,
                                                             double *combinations, int64_t count,
                                                             double *statistic);

#endif
