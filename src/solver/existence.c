/* A proof that the maximum exists, from the Newton equation.
 *
 * Let s be +1 or -1 by outcome, and let r > 0 and c be the size of the first and second derivatives
 * of a row's weighted loss in eta. The gradient is g = -sum r s x. Let H = sum c x x' over any of
 * the rows, and H d = -g. Then the vectors s x, weighted by r - c s x'd, sum to zero. If all those
 * weights are positive and H has full rank, no direction raises some margins and lowers none.
 *
 * The link bounds |d log c / d eta| by a constant K, which is 1 for the logit. Since r is the
 * integral of c over the tail, c <= K r, and so r changes by at most a factor exp(K |change of
 * eta|). It therefore suffices that K exp(K drift) |x'd| < 1 on the rows of H, where `drift` is the
 * largest change of their eta since H was formed. The test requires 1/2, and adds a bound on the
 * rounding error of x'd, because on separated data d soon is nothing but rounding error.
 *
 * With several classes the same holds for each row and other class, with the range of the changes
 * of a row's linear predictors in place of |x'd|. */
#include "solver/existence.h"

#include "linalg/algebra.h"

#include <float.h>
#include <math.h>

/* Bounds the rounding error of x'd. An entry of g or H has an error of about epsilon times the loss
 * times its columns' largest magnitudes, which H^-1 magnifies by at most the product of standard
 * deviations below. Returns infinity if H is too inaccurate for that. */
static double bound_rounding_error(of_problem *problem)
{
    of_factored_hessian *hessian = &problem->hessian;
    double *variances = hessian->scratch;
    double row_deviation = 0, error_deviation = 0, level_deviation = 0, inflation = 0;
    of_invert_hessian(hessian);
    of_compute_root_variances(&hessian->inverse_root, variances);
    for (int64_t j = 0; j < problem->p; j++) {
        const double deviation = sqrt(variances[j]);
        inflation += hessian->diagonal[j] * variances[j];
        /* A row has a 1 in at most one column of the block, and adds an error to that one alone. */
        if (of_is_in_range(problem->basis.block, j)) {
            level_deviation = fmax(level_deviation, deviation);
            continue;
        }
        row_deviation += hessian->basis_max_magnitudes[j] * deviation;
        error_deviation +=
            of_sum_combination_terms(&problem->basis, j, hessian->max_magnitudes) * deviation;
    }
    /* Float32 products have independent errors, which the variance inflation factors magnify. */
    if (hessian->is_float32 && inflation * FLT_EPSILON > 0.05) return INFINITY;
    return 16 * DBL_EPSILON * problem->current.loss * hessian->sample_scale *
           (row_deviation + level_deviation) * (error_deviation + level_deviation);
}

/* Computes the largest |x'v| exactly, with a pass over the Hessian's rows. */
static oddsfit_status measure_eta_change(const of_problem *problem, const double *v,
                                         double *eta_change)
{
    const of_factored_hessian *hessian = &problem->hessian;
    of_margin_range margins;
    OF_TRY(of_compute_margin_range(problem, hessian->theta, v, hessian->sample_interval, &margins));
    *eta_change =
        problem->backend->class_count ? margins.max - margins.min : fmax(-margins.min, margins.max);
    return ODDSFIT_OK;
}

static bool proves_existence(double rate, double drift, double eta_change)
{
    return rate * exp(rate * drift) * eta_change < 0.5;
}

oddsfit_status of_try_existence_proof(of_problem *problem)
{
    const of_factored_hessian *hessian = &problem->hessian;
    const int64_t p = problem->p;
    if (problem->has_finite_optimum || of_is_hessian_singular(hessian)) return ODDSFIT_OK;
    double *step = problem->trial.gradient, *displacement = problem->trial.theta;
    of_copy_scaled(p, hessian->sample_scale, problem->current.gradient, step);
    of_solve_hessian(hessian, step);
    of_copy_vector(p, problem->current.theta, displacement);
    of_add_scaled(p, -1, hessian->theta, displacement);

    const double rate = problem->backend->family.link->max_curvature_rate; // K
    const double rounding = bound_rounding_error(problem);
    if (!(rate * rounding < 0.25)) return ODDSFIT_OK;
    double eta_change = of_bound_eta_change(hessian, step);
    double drift = of_bound_eta_change(hessian, displacement);
    if (!proves_existence(rate, drift, eta_change + rounding) && rate * drift > 1)
        OF_TRY(measure_eta_change(problem, displacement, &drift));
    if (!proves_existence(rate, drift, eta_change + rounding))
        OF_TRY(measure_eta_change(problem, step, &eta_change));
    problem->has_finite_optimum = proves_existence(rate, drift, eta_change + rounding);
    return ODDSFIT_OK;
}

oddsfit_status of_check_step_separates(const of_problem *problem, bool *separates)
{
    const double tail_step = of_get_tail_step(problem);
    of_margin_range margins;
    OF_TRY(of_compute_margin_range(problem, problem->current.theta, problem->step, 1, &margins));
    *separates = margins.max > 0.5 * tail_step && margins.min > -0.1 * tail_step;
    return ODDSFIT_OK;
}

/* Returns the signed margin at which an event, or a non-event, has the given log odds. */
static double compute_margin(const of_problem *problem, bool is_event, double log_odds)
{
    const of_link *link = problem->backend->family.link;
    return is_event ? of_apply_link(link, 1, exp(-log_odds))
                    : -of_apply_link(link, exp(-log_odds), 1);
}

double of_get_saturation_margin(const of_problem *problem, double log_odds)
{
    return fmax(compute_margin(problem, true, log_odds), compute_margin(problem, false, log_odds));
}

/* In a tail, a Newton step divides the loss by e, and so adds 1 to the log odds. */
double of_get_tail_step(const of_problem *problem)
{
    constexpr double TAIL_LOG_ODDS = 20;
    double step = INFINITY;
    for (int is_event = 0; is_event < 2; is_event++)
        step = fmin(step, compute_margin(problem, is_event, TAIL_LOG_ODDS + 1) -
                              compute_margin(problem, is_event, TAIL_LOG_ODDS));
    return step;
}
