#include "solver/penalised/hessian_approximation.h"

#include "linalg/algebra.h"
#include "solver/penalised/class_axes.h"

constexpr int64_t MAX_DENSE_SIZE = 10'000;
constexpr int64_t MAX_BLOCK_ELEMENTS = 1 << 26;
constexpr double MIN_SAMPLE_ROWS = 8192;
constexpr double PASSES_IF_COLLINEAR = 400;
/* Class blocks that cost at most this many passes are taken without trying the correlations. */
constexpr double MAX_CHEAP_BLOCKS_COST = 4;
constexpr double STEP_WORK =
    30000; /* the cost of a step without its pass, in the units of pass_work */

/* Fractions of the diagonal, which exceed the Hessian's rounding error in each precision. */
constexpr double FLOAT32_DAMPING = 1e-6;
constexpr double FLOAT64_DAMPING = 1e-13;
constexpr double MIN_DAMPING = 1e-15;
/* With a smaller pivot, damping and float32 rounding can hide a direction that has not converged.
 */
constexpr double MIN_FLOAT32_PIVOT = 1e-4;

/* Returns the sampling interval for a Hessian that costs `cost` passes on all rows. A cheap one is
 * not sampled. */
static int64_t choose_sample_interval(const of_backend *backend, double cost)
{
    const double min_row_count = fmax(MIN_SAMPLE_ROWS, 16 * (double)backend->column_count);
    const double minority_count =
        (double)of_min(backend->totals.event_row_count, backend->totals.non_event_row_count);
    const double effective_row_count =
        fmin((double)backend->row_count, 2 * minority_count * (double)backend->predictor_count);
    return (int64_t)fmax(1, fmin(cost / 2, effective_row_count / min_row_count));
}

/* Returns the cost of copying and factoring a matrix of order `size`. */
static double estimate_cholesky_cost(const of_backend *backend, int64_t size)
{
    const double p = (double)size;
    return p * p * (10 + p / 40) / backend->pass_work;
}

static double estimate_dense_cost(const of_backend *backend, int64_t interval)
{
    if (backend->coefficient_count > MAX_DENSE_SIZE) return INFINITY;
    return backend->hessian_cost / (double)interval +
           estimate_cholesky_cost(backend, backend->coefficient_count);
}

static double estimate_sampled_dense_cost(const of_backend *backend)
{
    return estimate_dense_cost(backend, choose_sample_interval(backend, backend->hessian_cost));
}

static double estimate_blocks_cost(const of_hessian_approximation *approximation, int64_t interval)
{
    const of_backend *backend = approximation->backend;
    const int64_t width = backend->column_count;
    if (!approximation->class_pairs || backend->class_count * width * width > MAX_BLOCK_ELEMENTS)
        return INFINITY;
    return (double)(backend->class_count - 1) *
           (backend->axis_cost / (double)interval + estimate_cholesky_cost(backend, width));
}

/* A sample of m rows inflates the condition number by about 1 + 4 sqrt(width / m). */
static int64_t choose_correlation_sample(const of_backend *backend)
{
    return (int64_t)fmax(1, fmin(backend->axis_cost,
                                 (double)backend->row_count / (double)backend->column_count / 256));
}

/* Infinite unless the correlations can be added to the diagonal. */
static double estimate_correlation_cost(const of_hessian_approximation *approximation)
{
    const of_backend *backend = approximation->backend;
    if (!approximation->class_pairs || approximation->preconditioner.correlation.matrix ||
        !backend->has_intercept || of_is_sparse(backend) || backend->column_count > MAX_DENSE_SIZE)
        return INFINITY;
    return (1 + backend->axis_cost) / (double)choose_correlation_sample(backend) +
           2 * estimate_cholesky_cost(backend, backend->column_count);
}

bool of_is_dense_hessian_cheap(const of_backend *backend, int64_t lambda_count)
{
    const double cost = estimate_sampled_dense_cost(backend);
    /* Sparse columns overlap little, so the diagonal usually does well. */
    const double passes = of_is_sparse(backend) ? 5 : 20;
    return cost <= passes * (double)of_min(lambda_count, 5) || cost * backend->pass_work < 2e6;
}

static void adopt_dense_hessian(of_hessian_approximation *approximation)
{
    approximation->kind = OF_APPROXIMATION_DENSE;
    approximation->sample_interval =
        choose_sample_interval(approximation->backend, approximation->backend->hessian_cost);
    approximation->quadratic =
        of_create_quadratic_model(approximation->penalty, approximation->task, approximation->pool);
}

of_hessian_approximation of_create_approximation(of_backend *backend, const of_penalty *penalty,
                                                 const of_task *task, of_workload_hint hint,
                                                 bool is_float64, of_pool *pool)
{
    of_hessian_approximation approximation = {
        .backend = backend,
        .penalty = penalty,
        .task = task,
        .pool = pool,
        .is_float64 = is_float64,
        .needs_refresh = true,
        .sample_interval = 1,
        .column_statistics = OF_NEW(pool, double, 3 * backend->coefficient_count)};
    if (of_is_dense_hessian_cheap(backend, hint.lambda_count) ||
        (hint.is_collinear && estimate_sampled_dense_cost(backend) < PASSES_IF_COLLINEAR)) {
        adopt_dense_hessian(&approximation);
        return approximation;
    }
    approximation.preconditioner = of_create_preconditioner(backend, penalty, task, pool);
    approximation.diagonal = (of_diagonal_sums){
        .with_constant = OF_NEW(pool, double, backend->coefficient_count),
        .squares = OF_NEW(pool, double, backend->coefficient_count),
        .totals = OF_NEW(pool, double, backend->predictor_count),
        .class_pairs = backend->class_count
                           ? OF_NEW(pool, double, (backend->class_count * backend->class_count))
                           : nullptr};
    if (penalty->is_symmetric && !of_is_nonsmooth(penalty))
        approximation.class_pairs =
            OF_NEW(pool, double, (backend->class_count * backend->class_count));
    return approximation;
}

static void request_diagonal(const of_diagonal_sums *diagonal, of_pass_request *request,
                             of_pass_result *result)
{
    request->kind = OF_PASS_HESSIAN_DIAGONAL;
    request->hessian.includes_class_pairs = diagonal->class_pairs != nullptr;
    result->diagonal =
        (of_diagonal_result){diagonal->squares, diagonal->with_constant, diagonal->totals};
    result->class_pairs = diagonal->class_pairs;
}

/* Extends a gradient pass, so that it also computes the sums for the current kind of approximation.
 */
static void request_refresh(of_hessian_approximation *approximation, of_pass_request *request,
                            of_pass_result *result)
{
    const int64_t p = approximation->backend->coefficient_count;
    if (approximation->kind == OF_APPROXIMATION_DIAGONAL) {
        request_diagonal(&approximation->diagonal, request, result);
        return;
    }
    request->kind = OF_PASS_HESSIAN;
    request->hessian.precision =
        approximation->is_float64 ? OF_FLOAT64_PRODUCTS : OF_FLOAT32_PRODUCTS;
    request->hessian.sample_stride =
        approximation->sample_interval / of_max(1, request->sample.stride);
    result->hessian =
        (of_hessian_result){.matrix = approximation->quadratic.hessian,
                            .original_diagonal = approximation->column_statistics,
                            .max_magnitudes = approximation->column_statistics + p,
                            .basis_max_magnitudes = approximation->column_statistics + 2 * p};
    if (approximation->kind == OF_APPROXIMATION_DENSE) return;
    approximation->preconditioner.axis_count =
        of_choose_class_axes(approximation->backend->class_count, approximation->class_pairs,
                             approximation->preconditioner.axes);
    request->hessian.precision = OF_TF32_PRODUCTS;
    request->hessian.includes_class_pairs = true;
    result->class_pairs = approximation->class_pairs;
    request->hessian.axes = approximation->preconditioner.axes;
    request->hessian.axis_count = approximation->preconditioner.axis_count;
    result->hessian.matrix = approximation->preconditioner.blocks;
}

/* Returns true if a few rows hold so much of a column's curvature that a sample misestimates it. */
static bool has_high_leverage_rows(const of_hessian_approximation *approximation,
                                   const of_pass_result *result)
{
    const double mean_curvature =
        result->hessian.curvature /
        (double)(result->hessian.row_count * approximation->backend->predictor_count);
    for (int64_t j = 0; j < approximation->backend->coefficient_count; j++) {
        const double sampled_curvature =
            result->hessian.original_diagonal[j] +
            of_get_l2_weight(approximation->penalty, j) / (double)approximation->sample_interval;
        if (!of_is_fixed(&approximation->penalty->terms[j]) &&
            sampled_curvature <= 4 * mean_curvature * result->hessian.max_magnitudes[j] *
                                     result->hessian.max_magnitudes[j])
            return true;
    }
    return false;
}

/* Derives `max_squares` from a pass at the intercept-only model. With a canonical link, a row's
 * curvature is then a constant times its weight, and it is largest at eta = 0. */
static void record_max_squares(of_hessian_approximation *approximation,
                               const of_pass_request *request, const of_pass_result *result)
{
    const of_backend *backend = approximation->backend;
    if (backend->class_count || !of_has_capability(&backend->family, OF_CANONICAL_LINK) ||
        backend->has_offset || !backend->has_intercept || request->sample.stride > 1 ||
        approximation->diagonal.max_squares || !(result->curvature > 0))
        return;
    for (int64_t j = 1; j < backend->coefficient_count; j++)
        if (request->theta[j] != 0) return;
    approximation->diagonal.max_squares =
        OF_NEW(approximation->pool, double, backend->coefficient_count);
    if (approximation->diagonal.max_squares)
        of_copy_scaled(backend->coefficient_count,
                       of_get_total_weight(backend) *
                           of_evaluate_link(backend->family.link, 0).slope / result->curvature,
                       result->diagonal.squares, approximation->diagonal.max_squares);
}

/* Updates the approximation from a pass, whose sums `sample_scale` scales up to all rows. */
static oddsfit_status apply_refresh(of_hessian_approximation *approximation,
                                    const of_pass_request *request, const of_pass_result *result,
                                    double sample_scale)
{
    const int64_t p = approximation->backend->coefficient_count;
    approximation->needs_refresh = false;
    approximation->cost_since_refresh = approximation->eta_change = 0;
    approximation->curvature = sample_scale * result->curvature;
    if (approximation->kind == OF_APPROXIMATION_DIAGONAL) {
        const int64_t class_count = approximation->backend->class_count;
        record_max_squares(approximation, request, result);
        of_copy_in_parallel(approximation->task->thread_count, p, result->diagonal.with_constant,
                            approximation->preconditioner.mean);
        of_copy_in_parallel(approximation->task->thread_count, p, result->diagonal.squares,
                            approximation->preconditioner.variance);
        of_copy_vector(approximation->backend->predictor_count, result->diagonal.constant,
                       approximation->preconditioner.total);
        if (approximation->class_pairs)
            of_copy_vector(class_count * class_count, result->class_pairs,
                           approximation->class_pairs);
        if (!of_update_diagonal(&approximation->preconditioner, sample_scale))
            return of_fail_on_overflow(approximation->task);
        return of_add_ridge_to_diagonal(&approximation->preconditioner);
    }
    sample_scale *= (double)result->row_count / (double)of_max(1, result->hessian.row_count);
    if (approximation->kind == OF_APPROXIMATION_CLASS_BLOCKS)
        return of_factor_class_blocks(&approximation->preconditioner, sample_scale);
    for (int64_t j = 0; j < p; j++) {
        approximation->needs_refresh |= !isfinite(result->hessian.original_diagonal[j]);
        if (sample_scale != 1) of_scale_vector(j + 1, sample_scale, result->hessian.matrix + j * p);
    }
    if (approximation->needs_refresh && approximation->is_float64)
        return of_fail_on_overflow(approximation->task);
    approximation->is_float64 |= approximation->needs_refresh;
    if (approximation->sample_interval > 1 && request->sample.stride <= 1 &&
        has_high_leverage_rows(approximation, result))
        approximation->sample_interval = 1, approximation->needs_refresh = true;
    of_update_quadratic_model(&approximation->quadratic,
                              approximation->has_min_damping ? MIN_DAMPING
                              : approximation->is_float64    ? FLOAT64_DAMPING
                                                             : FLOAT32_DAMPING);
    return ODDSFIT_OK;
}

oddsfit_status of_evaluate_and_refresh(of_hessian_approximation *approximation,
                                       of_row_sample sample, of_point *point)
{
    of_backend *backend = approximation->backend;
    do {
        of_pass_request request = {
            .kind = OF_PASS_GRADIENT, .theta = point->theta, .sample = sample};
        of_pass_result result = {.gradient = point->gradient};
        if (approximation->needs_refresh)
            request_refresh(approximation, &request, &result);
        else if (approximation->diagonal.is_requested)
            request_diagonal(&approximation->diagonal, &request, &result);
        approximation->diagonal.is_current = request.kind == OF_PASS_HESSIAN_DIAGONAL;
        approximation->diagonal.is_requested = false;
        OF_TRY(of_run_pass(backend, &request, &result));
        const double sample_scale = (double)backend->row_count / (double)result.row_count;
        if (sample_scale != 1)
            of_scale_vector(backend->coefficient_count, sample_scale, point->gradient);
        point->loss = sample_scale * result.loss;
        point->curvature = sample_scale * result.curvature;
        if (!isfinite(point->loss) ||
            !of_has_finite_norm(backend->coefficient_count, point->gradient)) {
            point->loss = INFINITY;
            break;
        }
        if (approximation->needs_refresh)
            OF_TRY(apply_refresh(approximation, &request, &result, sample_scale));
    } while (approximation->needs_refresh);
    return of_check_cancellation(approximation->task);
}

oddsfit_status of_measure_diagonal(of_hessian_approximation *approximation, const double *theta,
                                   double *scratch_gradient)
{
    of_pass_request request = {.theta = theta};
    of_pass_result result = {.gradient = scratch_gradient};
    request_diagonal(&approximation->diagonal, &request, &result);
    approximation->diagonal.is_current = true;
    return of_run_pass(approximation->backend, &request, &result);
}

bool of_has_collinear_columns(const of_hessian_approximation *approximation)
{
    return approximation->kind == OF_APPROXIMATION_DENSE &&
           approximation->quadratic.min_pivot < 0.02 && !of_is_sparse(approximation->backend);
}

bool of_is_approximation_inaccurate(const of_hessian_approximation *approximation)
{
    return !approximation->is_float64 && approximation->quadratic.min_pivot < MIN_FLOAT32_PIVOT;
}

bool of_is_damping_dominant(const of_hessian_approximation *approximation)
{
    return approximation->is_float64 &&
           approximation->quadratic.min_pivot < 10 * approximation->quadratic.damping;
}

oddsfit_status of_adapt_approximation_to_lambda(of_hessian_approximation *approximation,
                                                double curvature)
{
    if (approximation->kind == OF_APPROXIMATION_DIAGONAL)
        return of_add_ridge_to_diagonal(&approximation->preconditioner);
    if (approximation->kind != OF_APPROXIMATION_DENSE ||
        !(curvature > 0 && approximation->curvature > 0))
        return ODDSFIT_OK;
    of_rescale_quadratic_model(&approximation->quadratic, curvature / approximation->curvature);
    approximation->curvature = curvature;
    return ODDSFIT_OK;
}

void of_record_step_cost(of_hessian_approximation *approximation, double eta_change,
                         bool is_avoidable)
{
    const double cost =
        1 + (STEP_WORK + approximation->quadratic.work_done) / approximation->backend->pass_work;
    approximation->quadratic.work_done = 0;
    approximation->eta_change += eta_change;
    approximation->cost_since_refresh += is_avoidable * cost;
    approximation->cost_at_lambda += is_avoidable * cost;
}

double of_get_iteration_fraction(const of_hessian_approximation *approximation)
{
    if (approximation->kind != OF_APPROXIMATION_DENSE) return 1.0 / 64;
    return approximation->needs_refresh
               ? 1
               : 1 / fmax(4, estimate_dense_cost(approximation->backend,
                                                 approximation->sample_interval));
}

static void schedule_dense_refresh(of_hessian_approximation *approximation, bool is_slow)
{
    if (of_is_approximation_inaccurate(approximation))
        approximation->is_float64 = approximation->needs_refresh = true;
    if (is_slow && approximation->cost_at_lambda > 6 && !approximation->has_min_damping &&
        of_is_damping_dominant(approximation))
        approximation->has_min_damping = approximation->needs_refresh = true;
    const bool has_moved_far = approximation->eta_change > 0.5;
    const int64_t interval = is_slow && !has_moved_far
                                 ? of_max(1, approximation->sample_interval / 4)
                                 : approximation->sample_interval;
    const double cost = estimate_dense_cost(approximation->backend, interval);
    approximation->needs_refresh |=
        is_slow || has_moved_far
            ? cost <= 2 + (is_slow && has_moved_far ? 4 : 1.5) * approximation->cost_since_refresh
            : approximation->eta_change > 0.02 && 2.5 * cost <= approximation->cost_since_refresh;
    if (approximation->needs_refresh) approximation->sample_interval = interval;
}

bool of_switch_to_dense_hessian(of_hessian_approximation *approximation, double max_cost)
{
    if (!(estimate_sampled_dense_cost(approximation->backend) < max_cost)) return false;
    adopt_dense_hessian(approximation);
    approximation->needs_refresh = true;
    return true;
}

/* A few stiff columns always get a block. If there are many, the stiffest get one once the fit is
 * slow. */
oddsfit_status of_update_stiff_block(of_hessian_approximation *approximation)
{
    constexpr int STAGE_COUNT = 3;
    static const double MIN_PASSES[STAGE_COUNT] = {0, 30, 60};
    if (approximation->kind == OF_APPROXIMATION_DENSE ||
        approximation->stiff_stage == STAGE_COUNT ||
        approximation->cost_at_lambda < MIN_PASSES[approximation->stiff_stage])
        return ODDSFIT_OK;
    const int stage = approximation->stiff_stage++;
    const bool is_diagonal = approximation->kind == OF_APPROXIMATION_DIAGONAL &&
                             !approximation->preconditioner.correlation.matrix;
    /* Solving with the block should cost less than a pass. */
    const double count_within_budget = sqrt(approximation->backend->pass_work /
                                            (double)(8 * approximation->backend->predictor_count));
    const of_stiff_selection selection = {
        .min_stiffness = stage == 2 && is_diagonal ? 100 : OF_HIGH_STIFFNESS,
        .max_count = stage == 0 ? 32 : (int64_t)of_clamp_value(count_within_budget, 64, 256),
        .truncate = stage > 0};
    return of_select_stiff_columns(&approximation->preconditioner.stiff_block,
                                   approximation->backend, selection, approximation->task,
                                   approximation->pool);
}

oddsfit_status of_schedule_refresh(of_hessian_approximation *approximation, bool is_slow)
{
    const of_backend *backend = approximation->backend;
    const int64_t interval =
        choose_sample_interval(backend, backend->axis_cost * (double)backend->class_count);
    /* Blocks save fewer passes over the correlations than over the diagonal alone. */
    const double blocks_factor = approximation->preconditioner.correlation.matrix ? 2 : 0.5;
    if (approximation->kind == OF_APPROXIMATION_DENSE) {
        schedule_dense_refresh(approximation, is_slow);
    } else if (approximation->cost_at_lambda >= 3 * estimate_sampled_dense_cost(backend)) {
        adopt_dense_hessian(approximation);
        approximation->needs_refresh = true;
    } else if (approximation->kind == OF_APPROXIMATION_CLASS_BLOCKS) {
        approximation->needs_refresh |=
            approximation->eta_change > 0.5 &&
            approximation->cost_since_refresh >=
                estimate_blocks_cost(approximation, approximation->sample_interval) / 2;
    } else if (approximation->cost_at_lambda >= estimate_correlation_cost(approximation) / 2 &&
               estimate_blocks_cost(approximation, interval) > MAX_CHEAP_BLOCKS_COST) {
        OF_TRY(of_measure_correlation(approximation->backend, choose_correlation_sample(backend),
                                      approximation->task, approximation->pool,
                                      &approximation->preconditioner.correlation));
        OF_TRY(of_add_ridge_to_diagonal(&approximation->preconditioner));
    } else if (approximation->cost_at_lambda >=
               blocks_factor * estimate_blocks_cost(approximation, interval)) {
        of_allocate_class_blocks(&approximation->preconditioner, approximation->pool);
        approximation->kind = OF_APPROXIMATION_CLASS_BLOCKS;
        approximation->sample_interval = interval;
        approximation->needs_refresh = true;
    } else {
        approximation->needs_refresh |=
            approximation->eta_change > 1 && approximation->cost_since_refresh >= 6;
    }
    return approximation->pool->has_failed ? of_fail_no_memory(approximation->task->error)
                                           : ODDSFIT_OK;
}
