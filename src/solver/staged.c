/* The staged solver, which fits large data in few passes. Fits to samples of increasing size reach
 * the neighbourhood of the optimum almost for free. L-BFGS on all rows then finishes,
 * preconditioned by a float32 Hessian from some of the rows.
 *
 * A sample only provides a start. Convergence is always tested on all rows, and any difficulty is
 * left to Newton's method. */
#include "linalg/algebra.h"
#include "solver/existence.h"
#include "solver/lbfgs.h"
#include "solver/optimisers.h"

#include <math.h>

constexpr int64_t MIN_LARGE_ENTRY_COUNT = 400'000;
constexpr int MAX_HESSIAN_COUNT = 8;
constexpr int MAX_STEP_COUNT = 100;
constexpr int SAMPLE_GROWTH = 8; // the ratio of the sizes of consecutive samples

/* The accuracy of a fit that need not be exact, in standard errors. */
constexpr double TOLERANCE = 1e-3;
/* An exact fit stops at this change of eta, so that Newton's method needs just one Hessian. */
constexpr double NEWTON_SWITCH_ETA_CHANGE = 5e-8;
/* The next step is assumed to be at most this multiple of what the convergence rate predicts. */
constexpr double RATE_SAFETY_FACTOR = 2;
/* If the ratio of consecutive step sizes exceeds this, a new Hessian is needed. */
constexpr double SLOW_CONVERGENCE_RATE = 0.35;

/* The fit to one sample, or to all rows. */
typedef struct {
    of_problem *problem;
    of_row_sample sample;
    int64_t hessian_stride; // the Hessian uses this fraction of the sample
    of_lbfgs lbfgs;
    double *prior_precisions, *null_theta; // the normal prior of a sample, and its mean
    bool has_prior;

    int step_count, hessian_count;
    double passes_since_hessian;
    double decrement;           // the size of the planned step, in standard errors
    double rate, previous_rate; // the last two ratios of consecutive decrements
    of_line_search_result search;
} stage_state;

/* Returns the number of rows that are as informative, per coefficient, as one balanced row. */
static double count_rows_per_unit(const of_problem *problem)
{
    const of_backend *backend = problem->backend;
    const double minority_count =
        (double)of_min(backend->totals.event_row_count, backend->totals.non_event_row_count);
    return (double)backend->column_count * fmax((double)backend->predictor_count,
                                                (double)backend->row_count / (2 * minority_count));
}

bool of_is_large_problem(const of_problem *problem)
{
    const of_backend *backend = problem->backend;
    const int64_t row_count =
        backend->totals.row_count - backend->excluded.count / backend->predictor_count;
    return row_count * (problem->p + 8) >= MIN_LARGE_ENTRY_COUNT && row_count >= 4 * problem->p;
}

/* A bordered Hessian is cheap to factor. Unless it is expensive to form, the staged solver gains
 * only if a small sample has enough rows of every level. */
bool of_is_staged_solver_faster(const of_problem *problem)
{
    constexpr double MAX_CHEAP_HESSIAN_COST = 4;
    constexpr double MIN_UNIT_COUNT = 1000;
    const of_backend *backend = problem->backend;
    return of_is_large_problem(problem) &&
           (problem->hessian.solver.matrix.structure == OF_HESSIAN_DENSE ||
            backend->hessian_cost > MAX_CHEAP_HESSIAN_COST ||
            (double)backend->row_count > MIN_UNIT_COUNT * count_rows_per_unit(problem));
}

static stage_state create_stage(of_problem *problem, of_pool *pool)
{
    return (stage_state){.problem = problem,
                         .lbfgs = of_create_lbfgs(problem->p, OF_LBFGS_PAIR_COUNT, pool),
                         .prior_precisions = OF_NEW(pool, double, problem->p),
                         .null_theta = OF_NEW(pool, double, problem->p)};
}

static double get_mean_frequency(const of_problem *problem)
{
    const of_totals *totals = &problem->backend->totals;
    return totals->frequency_sum / (double)totals->row_count;
}

/* Returns the tolerance on the decrement. With a penalty, it is a tenth of the distance that would
 * raise the objective by 1e-6 of its value. */
static double get_decrement_tolerance(const of_problem *problem)
{
    if (problem->ridge) return sqrt(2e-6 * problem->current.loss) / 10;
    return TOLERANCE * sqrt(of_get_unit_weight(problem));
}

/* Returns the fraction of the rows in the Hessian that minimises the total time. A Hessian from m
 * rows has a relative error of about sqrt(p / m), which is also the convergence rate. So more rows
 * cost time and save passes. */
static double choose_hessian_fraction(const of_problem *problem)
{
    const double p = (double)problem->p, row_count = (double)problem->backend->row_count;
    const double inexact_tolerance = problem->ridge ? sqrt(1e-6 * row_count) / 10 : TOLERANCE;
    const double target_decrement = problem->is_exact
                                        ? NEWTON_SWITCH_ETA_CHANGE / 10 * sqrt(row_count / p)
                                        : inexact_tolerance / 2 / RATE_SAFETY_FACTOR;
    double best_fraction = 1, min_cost = INFINITY;
    for (int pass_count = 2; pass_count < 24; pass_count++) {
        const double rate =
            fmin(0.25, pow(target_decrement / sqrt(SAMPLE_GROWTH * p), 1.0 / pass_count));
        const double fraction = 1 / (1 + rate * rate * row_count / count_rows_per_unit(problem));
        const double cost = pass_count + fraction * problem->backend->hessian_cost;
        if (cost < min_cost) min_cost = cost, best_fraction = fraction;
    }
    return best_fraction;
}

/* Prepares to fit one in `stride` of the rows. */
static void begin_stage(stage_state *stage, int64_t stride)
{
    const of_problem *problem = stage->problem;
    const double row_count = (double)problem->backend->row_count / (double)stride;
    const double hessian_row_count =
        fmax(8192, stride > 1 ? fmin(100 * count_rows_per_unit(problem), row_count / 2)
                              : row_count * choose_hessian_fraction(problem));
    const int64_t run_length = of_max(16, of_min(256, of_round_up((int64_t)row_count / 48, 16)));
    stage->sample = (of_row_sample){stride, stride > 1 ? run_length : 0};
    stage->hessian_stride = (int64_t)fmax(1, row_count / hessian_row_count + 0.3);
    stage->has_prior = false;
    stage->step_count = stage->hessian_count = 0;
    stage->search = (of_line_search_result){.length = 1};
}

/* A sample may be separated although the data is not. A weak normal prior, that no column changes
 * eta by much more than 2, keeps the sample's estimate finite. */
static void add_prior(stage_state *stage, of_point *point, bool with_hessian)
{
    const of_problem *problem = stage->problem;
    const double weight = get_mean_frequency(problem);
    double *precisions = stage->prior_precisions;
    for (int64_t j = 0; j < problem->p; j++) {
        const double magnitude = problem->hessian.max_magnitudes[j],
                     distance = point->theta[j] - stage->null_theta[j];
        if (!stage->has_prior) precisions[j] = weight * fmin(magnitude * magnitude, 16) / 8;
        point->loss += precisions[j] * distance * distance / 2;
        point->gradient[j] += precisions[j] * distance;
        if (with_hessian)
            *of_get_diagonal_entry(&problem->hessian.solver.matrix, j) += precisions[j];
    }
    stage->has_prior = true;
}

/* The stage's of_objective. A Hessian that enters no existence proof may have the lowest precision.
 */
static oddsfit_status evaluate_stage(void *context, of_point *point, bool with_hessian)
{
    stage_state *stage = context;
    const bool is_sampled = stage->sample.stride > 1;
    const of_pass_request request = {.kind = with_hessian ? OF_PASS_HESSIAN : OF_PASS_GRADIENT,
                                     .sample = stage->sample,
                                     .hessian = {.precision = stage->problem->is_exact || is_sampled
                                                                  ? OF_TF32_PRODUCTS
                                                                  : OF_FLOAT32_PRODUCTS,
                                                 .sample_stride = stage->hessian_stride}};
    OF_TRY(of_run_problem_pass(stage->problem, request, point));
    if (is_sampled) add_prior(stage, point, with_hessian);
    stage->passes_since_hessian++;
    return ODDSFIT_OK;
}

/* Factors the Hessian just formed, and restarts L-BFGS from it. */
static oddsfit_status factor_new_hessian(stage_state *stage)
{
    of_problem *problem = stage->problem;
    stage->lbfgs.pair_count = 0;
    stage->passes_since_hessian = 0;
    stage->hessian_count++;
    stage->decrement = NAN; // decrements from different Hessians give no rate
    stage->rate = NAN;
    if (stage->sample.stride > 1) return of_factor_hessian(&problem->hessian);
    OF_TRY(of_factor_with_refinement(problem, &problem->current));
    stage->hessian_stride = problem->hessian.sample_interval;
    return ODDSFIT_OK;
}

/* Sets problem->step by L-BFGS, and updates the decrement and the convergence rate. */
static void plan_step(stage_state *stage)
{
    const of_problem *problem = stage->problem;
    of_copy_scaled(problem->p, -1, problem->current.gradient, problem->step);
    of_solve_lbfgs(&stage->lbfgs, &problem->hessian, problem->step);
    const double decrement =
        sqrt(fmax(0, -of_dot(problem->p, problem->current.gradient, problem->step)));
    stage->previous_rate = stage->rate;
    stage->rate = decrement / stage->decrement;
    stage->decrement = decrement;
}

/* Returns the root mean square of the planned changes of eta, weighted by curvature. */
static double get_rms_eta_change(const stage_state *stage)
{
    return stage->decrement / sqrt(stage->problem->current.curvature);
}

/* Takes the planned step. It forms a new Hessian if progress is slow or the step is long, but not
 * before the passes since the last one have cost about as much as a Hessian does. */
static oddsfit_status take_step(stage_state *stage)
{
    of_problem *problem = stage->problem;
    const bool is_slow = stage->rate > SLOW_CONVERGENCE_RATE || stage->search.length < 1,
               is_long = get_rms_eta_change(stage) > 0.5;
    const int64_t stride =
        is_slow && !is_long ? of_max(1, stage->hessian_stride / 4) : stage->hessian_stride;
    const double cost = problem->backend->hessian_cost / (double)stride;
    const bool with_hessian = (is_slow || is_long) && cost <= 1 + 1.5 * stage->passes_since_hessian;
    if (with_hessian) stage->hessian_stride = stride;
    OF_TRY(of_run_line_search(problem, (of_objective){evaluate_stage, stage}, 1, with_hessian,
                              &stage->search));
    stage->step_count++;
    if (with_hessian) return factor_new_hessian(stage);
    if (stage->search.length > 0)
        of_add_lbfgs_pair(&stage->lbfgs, &problem->trial, &problem->current);
    return ODDSFIT_OK;
}

static bool has_stalled(const stage_state *stage)
{
    return !stage->problem->hessian.is_finite || !isfinite(stage->problem->current.loss) ||
           stage->search.length == 0 || stage->step_count >= MAX_STEP_COUNT ||
           stage->hessian_count > MAX_HESSIAN_COUNT;
}

/* The last step is taken without evaluation, once it is short or within the sampling error. */
static oddsfit_status fit_sample(stage_state *stage, bool *has_converged)
{
    of_problem *problem = stage->problem;
    const double sampling_error = sqrt(get_mean_frequency(problem) * (double)problem->p);
    OF_TRY(evaluate_stage(stage, &problem->current, true));
    OF_TRY(factor_new_hessian(stage));
    for (*has_converged = false; !has_stalled(stage);) {
        plan_step(stage);
        *has_converged = get_rms_eta_change(stage) < 0.25 || stage->decrement < sampling_error;
        if (*has_converged) break;
        OF_TRY(take_step(stage));
    }
    if (*has_converged) of_add_scaled(problem->p, 1, problem->step, problem->current.theta);
    return ODDSFIT_OK;
}

static oddsfit_status fit_samples(stage_state *stage)
{
    of_problem *problem = stage->problem;
    const double max_stride =
        fmin(of_get_max_sample_stride(problem->backend),
             (double)problem->backend->row_count / fmax(1024, 8 * count_rows_per_unit(problem)));
    const int64_t last_stride = max_stride >= SAMPLE_GROWTH ? SAMPLE_GROWTH : SAMPLE_GROWTH / 2;
    int64_t stride = last_stride;
    while ((double)(stride * SAMPLE_GROWTH) <= max_stride) stride *= SAMPLE_GROWTH;
    of_set_null_start(problem->backend, stage->null_theta);
    bool has_converged = true;
    for (; has_converged && stride >= last_stride && (double)stride <= max_stride;
         stride /= SAMPLE_GROWTH) {
        begin_stage(stage, stride);
        OF_TRY(fit_sample(stage, &has_converged));
    }
    if (!has_converged) of_set_null_start(problem->backend, problem->current.theta);
    return ODDSFIT_OK;
}

oddsfit_status of_start_from_samples(of_problem *problem)
{
    of_pool pool = {};
    stage_state stage = create_stage(problem, &pool);
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(problem->task->error) : fit_samples(&stage);
    of_free_pool(&pool);
    return status;
}

/* Estimates the largest fraction of a column's information that one row holds. If it is large, the
 * error in that column may shrink slowly, hidden by the errors in the others. */
static double estimate_max_leverage(const of_factored_hessian *hessian)
{
    double max_leverage = 0;
    for (int64_t j = 0; j < hessian->p; j++) {
        const double magnitude = hessian->basis_max_magnitudes[j];
        const double fraction =
            hessian->curvature / (double)hessian->row_count / hessian->diagonal[j];
        if (!hessian->is_omitted[j])
            max_leverage = fmax(max_leverage, fraction * magnitude * magnitude);
    }
    return max_leverage;
}

/* Returns true if the error after the planned step is within the tolerance. That error is the sum
 * of a geometric series: the size of the step times rate / (1 - rate). */
static bool is_last_step(const stage_state *stage)
{
    const of_problem *problem = stage->problem;
    const double rate = fmax(fmax(stage->rate, stage->previous_rate),
                             sqrt(estimate_max_leverage(&problem->hessian)));
    const double error_ratio =
        isnan(stage->rate) ? 4 : fmin(4, RATE_SAFETY_FACTOR * rate / (1 - fmin(rate, 0.9)));
    if (problem->is_exact)
        return error_ratio * of_bound_eta_change(&problem->hessian, problem->step) <=
               NEWTON_SWITCH_ETA_CHANGE;
    return error_ratio * stage->decrement <= get_decrement_tolerance(problem);
}

/* If the samples' start is worse than equal class probabilities, tries the intercept-only model. */
static oddsfit_status replace_bad_start(stage_state *stage)
{
    of_problem *problem = stage->problem;
    const double class_count = (double)problem->backend->family.class_count;
    const double start_loss = problem->current.loss;
    if (start_loss <= log(class_count) * of_get_total_weight(problem->backend)) return ODDSFIT_OK;
    of_set_null_start(problem->backend, stage->null_theta);
    OF_TRY(of_try_start(problem, stage->null_theta));
    return problem->current.loss == start_loss ? ODDSFIT_OK
                                               : evaluate_stage(stage, &problem->current, true);
}

/* The last stage: preconditioned L-BFGS on all rows. It leaves `outcome` unchanged if Newton's
 * method must finish. */
static oddsfit_status fit_all_rows(stage_state *stage, of_solver_outcome *outcome)
{
    of_problem *problem = stage->problem;
    begin_stage(stage, 1);
    OF_TRY(evaluate_stage(stage, &problem->current, true));
    OF_TRY(replace_bad_start(stage));
    OF_TRY(factor_new_hessian(stage));
    while (!has_stalled(stage) && problem->hessian.weak_count == 0) {
        OF_TRY(of_count_iteration(problem));
        plan_step(stage);
        if (is_last_step(stage)) {
            if (!problem->is_exact) OF_TRY(of_try_existence_proof(problem));
            if (!problem->is_exact && problem->has_finite_optimum) *outcome = OF_OPTIMUM_FOUND;
            of_add_scaled(problem->p, 1, problem->step, problem->current.theta);
            problem->current.loss -= stage->decrement * stage->decrement / 2;
            return ODDSFIT_OK;
        }
        if (!problem->has_finite_optimum && stage->search.slope_ratio > 0.2 &&
            of_bound_eta_change(&problem->hessian, problem->step) >
                0.5 * of_get_tail_step(problem)) {
            bool is_diverging = false;
            OF_TRY(of_check_step_separates(problem, &is_diverging));
            if (is_diverging) *outcome = OF_DIVERGING;
            if (is_diverging) return ODDSFIT_OK;
        }
        OF_TRY(take_step(stage));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_run_quasi_newton(of_problem *problem, of_solver_outcome *outcome)
{
    of_pool pool = {};
    stage_state stage = create_stage(problem, &pool);
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(problem->task->error) : fit_all_rows(&stage, outcome);
    of_free_pool(&pool);
    return status;
}
