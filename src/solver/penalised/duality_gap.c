/* The residuals at theta are a dual point, and with g the loss's gradient and h the penalty,
 *     F(theta) - min F <= sum over j of max over x of g_j (theta_j - x) + h_j(theta_j) - h_j(x).
 * With v_j the minimal subgradient of F, a ridge rho_j bounds a term by v_j^2 / (2 rho_j). A lasso
 * lambda_j bounds it by v_j theta_j + e lambda_j |x_j|, where e is the largest relative excess of a
 * |g_j| over lambda_j; and the sum of lambda_j |x_j| at the optimum is at most F(theta).
 *
 * A term without a penalty is infinite unless v_j = 0, and a stiff column's is huge. So a set S of
 * coefficients is eliminated: the intercepts, and if necessary the stiff ones. Let A be the Hessian
 * of F on S, A d = v_S and nu^2 = v_S'd. Subtract from the residuals their linear response to the
 * step d. If d changes eta little (MAX_ETA_CHANGE), they are still derivatives of the loss, and
 * so dual feasible. Then v_S is 0, the dual objective loses at most 2 nu^2,
 * and by the Cauchy-Schwarz inequality any other g_j changes by at most nu sqrt(H_jj). */
#include "solver/penalised/duality_gap.h"

#include "linalg/algebra.h"

/* A step that changes eta by this much, divided by the link's max_curvature_rate, changes each
 * row's curvature by a factor under 2. A is then still valid at the end of the step. */
constexpr double MAX_ETA_CHANGE = 0.5;
constexpr double DIFFERENCE_STEP = 1e-3; /* in standard errors */
/* Whitened, A is near the identity. A smaller pivot is rounding error, as along the shift of all
 * classes or between duplicate columns, and its slope is divided by NULL_CURVATURE instead. */
constexpr double MIN_EXACT_PIVOT = 1e-10;
constexpr double MIN_DIFFERENCED_PIVOT = 1e-4;
constexpr double NULL_CURVATURE = 1e-8;

/* How the gradient at the dual point differs from the one at theta. */
typedef struct {
    const of_proximal_solver *solver;
    bool eliminates_stiff;
    /* g_j less couplings[j] times its intercept's entry of `step`; nullptr for no shift. */
    const double *couplings, *step;
    double nu; /* each g_j is then uncertain by nu sqrt(diagonal[j]) */
    const double *diagonal;
} dual_point;

static bool is_stiff(const of_proximal_solver *solver, int64_t predictor, int64_t position)
{
    const of_stiff_block *block = &solver->approximation.preconditioner.stiff_block;
    const int64_t j = predictor * solver->backend->column_count + block->columns[position];
    return block->stiffness[position] > OF_HIGH_STIFFNESS &&
           of_is_smooth_at(&solver->penalty, j, solver->current.theta[j]);
}

int64_t of_count_stiff_coefficients(const of_proximal_solver *solver)
{
    int64_t count = 0;
    for (int64_t k = 0; k < solver->backend->predictor_count; k++)
        for (int64_t m = 0; m < solver->approximation.preconditioner.stiff_block.count; m++)
            count += is_stiff(solver, k, m);
    return count;
}

/* Two bounds on the sum of the terms: one prefers the ridge, and the other the lasso. */
typedef struct {
    double sum[2], max_excess[2];
} gap_terms;

/* Adds coefficient j's term, given that the smooth part's slope is within `radius` of `slope`. */
static inline void add_term(const of_penalty *penalty, int64_t j, double value, double slope,
                            double radius, gap_terms *terms)
{
    double size = fabs(of_get_min_subgradient(penalty, j, value, slope + radius));
    if (radius > 0)
        size = fmax(size, fabs(of_get_min_subgradient(penalty, j, value, slope - radius)));
    if (size == 0) return;
    const of_penalty_term *term = &penalty->terms[j];
    const double ridge = of_get_l2_weight(penalty, j), lasso = of_get_l1_weight(penalty, j);
    const double ridge_bound =
        ridge > 0 ? size * size / (2 * ridge) : size * (term->upper - term->lower);
    for (int kind = 0; kind < 2; kind++) {
        if (lasso == 0 || (kind == 0 && ridge > 0)) {
            terms->sum[kind] += ridge_bound;
            continue;
        }
        const bool is_feasible = slope > 0 ? term->lower < 0 : term->upper > 0;
        const double excess = (is_feasible ? fabs(slope) : 0) + radius - lasso;
        terms->sum[kind] += slope * value + (lasso + radius) * fabs(value);
        if (excess > terms->max_excess[kind] * lasso) terms->max_excess[kind] = excess / lasso;
    }
}

/* Sums the gap's terms over `columns` of every predictor, except the eliminated coefficients. */
static gap_terms sum_terms(const dual_point *dual, of_range columns)
{
    const of_proximal_solver *solver = dual->solver;
    const of_stiff_block *block = &solver->approximation.preconditioner.stiff_block;
    const int64_t stiff_count = dual->eliminates_stiff ? block->count : 0;
    gap_terms terms = {};
    for (int64_t k = 0; k < solver->backend->predictor_count; k++) {
        const int64_t first = k * solver->backend->column_count;
        const double shift = dual->couplings ? dual->step[first] : 0;
        for (int64_t column = of_max(columns.first, solver->backend->has_intercept), m = 0;
             column < columns.end; column++) {
            while (m < stiff_count && block->columns[m] < column) m++;
            if (m < stiff_count && block->columns[m] == column && is_stiff(solver, k, m)) continue;
            const int64_t j = first + column;
            add_term(&solver->penalty, j, solver->current.theta[j],
                     solver->current.gradient[j] -
                         (dual->couplings ? shift * dual->couplings[j] : 0),
                     dual->nu > 0 ? dual->nu * sqrt(dual->diagonal[j]) : 0, &terms);
        }
    }
    return terms;
}

/* Returns the smaller of the two bounds at the dual point, without the elimination's own terms. */
static double sum_gap(const dual_point *dual)
{
    constexpr int MAX_PART_COUNT = 64;
    const of_proximal_solver *solver = dual->solver;
    const int64_t width = solver->backend->column_count;
    const int part_count =
        (int)of_min(MAX_PART_COUNT, of_count_vector_parts(solver->task->thread_count,
                                                          solver->penalty.coefficient_count));
    gap_terms parts[MAX_PART_COUNT];
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++)
        parts[part] = sum_terms(dual, of_get_range(width, part, part_count));
    double gap = INFINITY;
    for (int kind = 0; kind < 2; kind++) {
        double sum = 0, max_excess = 0;
        for (int part = 0; part < part_count; part++) {
            sum += parts[part].sum[kind];
            max_excess = fmax(max_excess, parts[part].max_excess[kind]);
        }
        gap = fmin(gap, sum + max_excess * solver->current.loss);
    }
    return gap;
}

double of_estimate_duality_gap(const of_proximal_solver *solver, bool eliminates_stiff)
{
    const double *means =
        solver->backend->has_intercept ? solver->approximation.preconditioner.mean : nullptr;
    return sum_gap(
        &(dual_point){solver, eliminates_stiff, means, solver->current.gradient, 0, nullptr});
}

double of_bound_gap_without_pass(const of_proximal_solver *solver)
{
    const double *max_squares = solver->approximation.diagonal.max_squares,
                 slope = solver->current.gradient[0];
    if (!max_squares || !(fabs(slope) < MAX_ETA_CHANGE * solver->current.curvature))
        return INFINITY;
    const double nu = fabs(slope) / sqrt(solver->current.curvature);
    return sum_gap(&(dual_point){solver, false, nullptr, nullptr, nu, max_squares}) + nu * nu;
}

/* The eliminated set S in whitened coordinates: the intercepts, and then the stiff block's active
 * coefficients. */
typedef struct {
    of_proximal_solver *solver;
    const of_stiff_block *block; /* its count is 0 if S contains only intercepts */
    int64_t size, intercept_count;
    double *matrix; /* A, and then its Cholesky factor */
    double *vector, *pivots;
    bool *is_null;
    double *step; /* d, for all coefficients */
} elimination_state;

static bool is_one_intercept(const elimination_state *elimination)
{
    return elimination->size == 1 && elimination->intercept_count == 1;
}

static double get_intercept_scale(const elimination_state *elimination, int64_t predictor)
{
    return 1 / sqrt(fmax(elimination->solver->approximation.diagonal.totals[predictor], 1e-300));
}

static void whiten_gradient(const elimination_state *elimination, const double *gradient,
                            double *vector)
{
    const of_backend *backend = elimination->solver->backend;
    for (int64_t k = 0; k < elimination->intercept_count; k++)
        *vector++ = gradient[k * backend->column_count] * get_intercept_scale(elimination, k);
    of_whiten_stiff_gradient(elimination->block, gradient);
    for (int64_t i = 0; i < backend->predictor_count * elimination->block->count; i++)
        if (elimination->block->is_active[i]) *vector++ = elimination->block->vectors[i];
}

/* Sets `step` from `vector`. */
static void unwhiten_step(const elimination_state *elimination)
{
    const of_backend *backend = elimination->solver->backend;
    const double *vector = elimination->vector;
    of_clear_in_parallel(elimination->solver->task->thread_count, backend->coefficient_count,
                         elimination->step);
    for (int64_t k = 0; k < elimination->intercept_count; k++)
        elimination->step[k * backend->column_count] =
            *vector++ * get_intercept_scale(elimination, k);
    for (int64_t i = 0; i < backend->predictor_count * elimination->block->count; i++)
        elimination->block->vectors[i] = elimination->block->is_active[i] ? *vector++ : 0;
    of_add_stiff_step(elimination->block, elimination->step);
}

/* Evaluates `trial` at `current` minus `step`. */
static oddsfit_status evaluate_step(const elimination_state *elimination)
{
    of_proximal_solver *solver = elimination->solver;
    of_point *trial = &solver->trial;
    for (int64_t j = 0; j < solver->penalty.coefficient_count; j++)
        trial->theta[j] = solver->current.theta[j] - elimination->step[j];
    of_pass_result result = {.gradient = trial->gradient};
    OF_TRY(of_run_pass(solver->backend,
                       &(of_pass_request){.kind = OF_PASS_GRADIENT, .theta = trial->theta},
                       &result));
    trial->loss = result.loss, trial->curvature = result.curvature;
    of_add_penalty(&solver->penalty, 1, trial->theta, &trial->loss, trial->gradient);
    return of_check_cancellation(solver->task);
}

static void fill_intercept_hessian(const elimination_state *elimination)
{
    const of_backend *backend = elimination->solver->backend;
    const int64_t class_count = backend->class_count,
                  first = class_count - backend->predictor_count;
    const double *pairs = elimination->solver->approximation.diagonal.class_pairs;
    for (int64_t l = 0; l < elimination->size; l++) {
        for (int64_t k = 0; k < l; k++)
            elimination->matrix[k + l * elimination->size] =
                -pairs[first + k + (first + l) * class_count] *
                get_intercept_scale(elimination, k) * get_intercept_scale(elimination, l);
        elimination->matrix[l + l * elimination->size] = 1;
    }
}

/* Fills A by finite differences of the gradient, as no pass gives the Hessian of some columns at
 * the eta of all. Whitening keeps the differences accurate on nearly collinear columns. */
static oddsfit_status difference_hessian(const elimination_state *elimination)
{
    const of_proximal_solver *solver = elimination->solver;
    const double length = DIFFERENCE_STEP * sqrt(of_get_total_weight(solver->backend) /
                                                 (double)solver->backend->totals.row_count);
    for (int64_t i = 0; i < elimination->size; i++) {
        of_clear_vector(elimination->size, elimination->vector);
        elimination->vector[i] = length;
        unwhiten_step(elimination);
        OF_TRY(evaluate_step(elimination));
        of_add_scaled(solver->penalty.coefficient_count, -1, solver->current.gradient,
                      solver->trial.gradient);
        whiten_gradient(elimination, solver->trial.gradient,
                        elimination->matrix + i * elimination->size);
        of_scale_vector(elimination->size, -1 / length,
                        elimination->matrix + i * elimination->size);
    }
    return ODDSFIT_OK;
}

static oddsfit_status factor_hessian(elimination_state *elimination, of_pool *pool)
{
    const of_task *task = elimination->solver->task;
    const bool is_differenced = elimination->size > elimination->intercept_count;
    elimination->matrix = OF_NEW(pool, double, (elimination->size * elimination->size));
    elimination->vector = OF_NEW(pool, double, elimination->size);
    elimination->pivots = OF_NEW(pool, double, elimination->size);
    elimination->is_null = OF_NEW(pool, bool, elimination->size);
    elimination->step = OF_NEW(pool, double, elimination->solver->penalty.coefficient_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    if (is_differenced)
        OF_TRY(difference_hessian(elimination));
    else
        fill_intercept_hessian(elimination);
    for (int64_t i = 0; i < elimination->size; i++)
        elimination->vector[i] = is_differenced ? MIN_DIFFERENCED_PIVOT : MIN_EXACT_PIVOT;
    return of_factor_cholesky(elimination->size, elimination->matrix, elimination->size,
                              elimination->vector, task, elimination->pivots, elimination->is_null);
}

/* Computes the range of the changes that `step` makes to eta. */
static oddsfit_status measure_eta_change(const elimination_state *elimination, double *eta_change)
{
    of_backend *backend = elimination->solver->backend;
    of_pass_result result = {};
    for (int64_t k = 0; k < elimination->intercept_count; k++) {
        result.margins.min = fmin(result.margins.min, elimination->step[k * backend->column_count]);
        result.margins.max = fmax(result.margins.max, elimination->step[k * backend->column_count]);
    }
    if (elimination->size > elimination->intercept_count)
        OF_TRY(of_run_pass(backend,
                           &(of_pass_request){.kind = OF_PASS_MARGIN_RANGE,
                                              .theta = elimination->solver->current.theta,
                                              .margin.direction = elimination->step},
                           &result));
    *eta_change = result.margins.max - result.margins.min;
    return ODDSFIT_OK;
}

/* Sets `step` to d, and *gap to the bound, or to NaN if d is too long. */
static oddsfit_status eliminate_coefficients(const elimination_state *elimination, double *gap)
{
    const of_proximal_solver *solver = elimination->solver;
    for (int64_t j = 0; j < solver->penalty.coefficient_count; j++)
        elimination->step[j] =
            solver->current.gradient[j] +
            copysign(of_get_l1_weight(&solver->penalty, j), solver->current.theta[j]);
    whiten_gradient(elimination, elimination->step, elimination->vector);
    of_solve_triangle(elimination->size, elimination->matrix, elimination->size, true,
                      elimination->vector);
    double null_terms = 0, eta_change = 0;
    for (int64_t i = 0; i < elimination->size; i++) {
        if (!elimination->is_null[i]) continue;
        null_terms += elimination->vector[i] * elimination->vector[i] / NULL_CURVATURE;
        elimination->vector[i] = 0;
    }
    const double nu = of_norm(elimination->size, elimination->vector);
    of_solve_triangle(elimination->size, elimination->matrix, elimination->size, false,
                      elimination->vector);
    unwhiten_step(elimination);
    OF_TRY(measure_eta_change(elimination, &eta_change));
    /* For a single intercept, the diagonal sums give the change in the gradient exactly. */
    const dual_point dual =
        is_one_intercept(elimination)
            ? (dual_point){solver,
                           false,
                           solver->approximation.diagonal.with_constant,
                           elimination->step,
                           0,
                           nullptr}
            : (dual_point){solver, elimination->block->count > 0,         nullptr, nullptr,
                           nu,     solver->approximation.diagonal.squares};
    *gap = eta_change * solver->backend->family.link->max_curvature_rate <= MAX_ETA_CHANGE
               ? sum_gap(&dual) + 2 * nu * nu + null_terms
               : NAN;
    return ODDSFIT_OK;
}

/* Returns true if `step` keeps each coefficient on its side of 0 and inside its bounds. */
static bool stays_smooth(const elimination_state *elimination)
{
    const of_proximal_solver *solver = elimination->solver;
    for (int64_t j = 0; j < solver->penalty.coefficient_count; j++) {
        const double value = solver->current.theta[j], moved = value - elimination->step[j];
        if (elimination->step[j] != 0 &&
            !of_is_smooth_at(&solver->penalty, j,
                             of_project_onto_orthant(&solver->penalty, j, value, moved)))
            return false;
    }
    return true;
}

/* The Cauchy-Schwarz terms are pessimistic, so one Newton step on S, which nearly removes them, is
 * tried before the bound is rejected. */
static oddsfit_status bound_gap(elimination_state *elimination, double tolerance, of_pool *pool,
                                double *gap)
{
    of_proximal_solver *solver = elimination->solver;
    OF_TRY(factor_hessian(elimination, pool));
    OF_TRY(eliminate_coefficients(elimination, gap));
    if (!(*gap > tolerance) || is_one_intercept(elimination) || !stays_smooth(elimination))
        return ODDSFIT_OK;
    OF_TRY(evaluate_step(elimination));
    if (!(solver->trial.loss <= solver->current.loss * (1 + 1e-10))) return ODDSFIT_OK;
    const of_point previous = solver->current;
    solver->current = solver->trial;
    solver->trial = previous;
    solver->approximation.diagonal.is_current = false;
    return eliminate_coefficients(elimination, gap);
}

oddsfit_status of_bound_duality_gap(of_proximal_solver *solver, bool eliminates_stiff,
                                    double tolerance, double *gap)
{
    const int64_t predictor_count = solver->backend->predictor_count;
    elimination_state elimination = {
        .solver = solver,
        .block = eliminates_stiff ? &solver->approximation.preconditioner.stiff_block
                                  : &(of_stiff_block){.backend = solver->backend},
        .intercept_count = solver->backend->has_intercept ? predictor_count : 0};
    elimination.size =
        elimination.intercept_count + (eliminates_stiff ? of_count_stiff_coefficients(solver) : 0);
    for (int64_t k = 0; k < predictor_count; k++)
        for (int64_t m = 0; m < elimination.block->count; m++)
            of_activate_stiff_column(elimination.block, k, m, is_stiff(solver, k, m));
    of_pool pool = {};
    const oddsfit_status status = bound_gap(&elimination, tolerance, &pool, gap);
    of_free_pool(&pool);
    if (isnan(*gap)) *gap = INFINITY;
    return status;
}
