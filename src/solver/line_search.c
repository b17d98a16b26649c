/* A backtracking line search that stays reliable when changes of the loss are rounding error. */
#include "linalg/algebra.h"
#include "solver/problem.h"

#include <math.h>

constexpr int MAX_TRIAL_COUNT = 100;

/* The Armijo condition or, once the change of the loss is within its rounding error, the equivalent
 * condition on the directional derivatives. */
bool of_is_step_acceptable(double loss, double new_loss, double length, double slope,
                           double new_slope)
{
    if (new_loss <= loss + 1e-4 * length * slope && new_loss < loss) return true;
    return new_loss <= loss + 1e-9 * fabs(loss) && new_slope <= -0.8 * slope;
}

/* The intersection of the tangents at the two ends. That is the midpoint for a parabola, and is the
 * minimum itself far from the optimum, where the logistic loss is nearly piecewise linear. */
double of_shorten_step(double loss, double new_loss, double length, double slope, double new_slope)
{
    if (!isfinite(new_loss)) return length / 16;
    const double intersection = (new_loss - loss - new_slope * length) / (slope - new_slope);
    if (!(new_slope > 0)) return length / 4;
    if (intersection > length / 2 && new_loss > 1e10 * (1 + fabs(loss)))
        return length / 16; // the loss grows exponentially, as under the complementary log-log link
    return fmin(fmax(intersection, 1e-4 * length), length / 2);
}

oddsfit_status of_run_line_search(of_problem *problem, of_objective objective, double length,
                                  bool with_hessian, of_line_search_result *result)
{
    const int64_t p = problem->p;
    of_point *current = &problem->current, *trial = &problem->trial;
    const double slope = of_dot(p, current->gradient, problem->step);
    *result = (of_line_search_result){};
    for (int attempt = 0; attempt < MAX_TRIAL_COUNT && slope < 0; attempt++) {
        of_copy_vector(p, current->theta, trial->theta);
        of_add_scaled(p, length, problem->step, trial->theta);
        if (memcmp(current->theta, trial->theta, (size_t)p * sizeof(double)) == 0) break;
        /* The first trial is usually accepted, so its pass forms the Hessian too. */
        OF_TRY(objective.evaluate(objective.context, trial, with_hessian && attempt == 0));
        const double new_slope = of_dot(p, trial->gradient, problem->step);
        if (!of_is_step_acceptable(current->loss, trial->loss, length, slope, new_slope)) {
            length = of_shorten_step(current->loss, trial->loss, length, slope, new_slope);
            continue;
        }
        const of_point previous = *current;
        *current = *trial;
        *trial = previous;
        *result = (of_line_search_result){length, new_slope / slope};
        if (attempt == 0) return ODDSFIT_OK;
        break;
    }
    return with_hessian ? objective.evaluate(objective.context, current, true) : ODDSFIT_OK;
}
