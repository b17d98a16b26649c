/* Finds the separating direction of maximum margin, which is the limit of a ridge fit's direction
 * as lambda goes to 0.
 *
 * In coordinates where the norm is Euclidean, it minimises |u| subject to a'u >= 1 for the margins
 * a of each excluded row. That is a least-distance problem: if r is the residual of (0, 1) from
 * the cone of the vectors (a, h), for any h > 0, then u is a multiple of -r without its last entry.
 * It is solved on a working set, which the rows of smallest margin join until it is nearly optimal.
 */
#include "solver/separation/max_margin.h"

#include "linalg/algebra.h"
#include "linalg/nnls.h"
#include "solver/penalised/penalty.h"

#include <lapack.h>

constexpr int MAX_ROUND_COUNT = 100;
constexpr double MARGIN_FRACTION = 0.95; // of the maximum, at which the search stops
constexpr double MIN_RANGE_RATIO = 1e-4; // between columns, which limits the condition number

typedef struct {
    const of_problem *problem;
    of_pool *pool;
    double *ranges; // for each of one predictor's columns: the norm is that of theta times these
    of_subspace space;
    double *factor;     // R, where R'R is the norm's matrix in the space; nullptr for the identity
    double *generators; // the vectors (a, h), scaled to length 1
    double height;      // h
    int64_t generator_count, generator_capacity;
} margin_problem;

/* Columns are measured in their own units or, if the settings are standardised, in units of their
 * largest deviation. The intercept's weight is small compared with theirs. */
static void choose_norm(const margin_problem *context, const double *max_magnitudes)
{
    const of_backend *backend = context->problem->backend;
    double max_range = 0, square_sum = 0;
    for (int64_t j = backend->has_intercept; j < backend->column_count; j++)
        max_range = fmax(max_range, max_magnitudes[j] / backend->scale[j]);
    for (int64_t j = backend->has_intercept; j < backend->column_count; j++) {
        const double range = max_magnitudes[j] > 0 ? max_magnitudes[j] : 1;
        const double relative_range =
            context->problem->settings.is_standardised || max_range == 0
                ? 1
                : of_clamp_value(range / backend->scale[j] / max_range, MIN_RANGE_RATIO, 1);
        context->ranges[j] = range / relative_range;
        square_sum += relative_range * relative_range;
    }
    if (backend->has_intercept) context->ranges[0] = 1 / sqrt(1 + square_sum);
}

/* A multinomial norm is that of the coefficients less their mean over the K classes, so that the
 * reference class does not matter. Its matrix on the others is I - 11'/K, and this is the a for
 * which I + a 11' is that matrix to the given power. */
static double get_class_coupling(const of_backend *backend, double power)
{
    return backend->class_count
               ? (pow((double)backend->class_count, -power) - 1) / (double)backend->predictor_count
               : 0;
}

/* Under complete separation every direction is allowed, and an orthonormal basis is known. */
static oddsfit_status set_full_space(margin_problem *context, const bool *is_omitted)
{
    const of_backend *backend = context->problem->backend;
    const int64_t p = backend->coefficient_count, column_count = backend->column_count;
    const double coupling = get_class_coupling(backend, -0.5);
    context->space = (of_subspace){.p = p, .row_count = backend->excluded.count};
    for (int64_t j = 0; j < p; j++) context->space.count += !is_omitted[j];
    context->space.matrix = OF_NEW(context->pool, double, (p * context->space.count));
    if (!context->space.matrix) return of_fail_no_memory(context->problem->task->error);
    for (int64_t j = 0, k = 0; j < p; j++) {
        if (is_omitted[j]) continue;
        for (int64_t i = j % column_count; i < p; i += column_count)
            if (!is_omitted[i])
                context->space.matrix[i * context->space.count + k] =
                    ((i == j) + coupling) / context->ranges[j % column_count];
        k++;
    }
    return ODDSFIT_OK;
}

/* Sets the space to all directions that change neither an active row nor a finite coefficient. */
static oddsfit_status set_full_null_space(margin_problem *context, const oddsfit_state *states,
                                          const bool *is_omitted)
{
    const of_problem *problem = context->problem;
    of_problem full_problem;
    OF_TRY(of_create_problem(&full_problem, problem->backend, &problem->settings, problem->task,
                             context->pool));
    full_problem.hessian.first_product_column = problem->hessian.first_product_column;
    OF_TRY(of_find_rank(&full_problem, full_problem.current.theta));
    OF_TRY(of_find_null_space(&full_problem, is_omitted, context->pool, &context->space));
    for (int64_t j = 0; j < problem->p; j++)
        if (states[j] == ODDSFIT_FINITE &&
            of_get_coefficient_effects(&context->space, problem->backend, j, full_problem.step))
            of_restrict_subspace(&context->space, full_problem.step, 1);
    return ODDSFIT_OK;
}

/* Computes the Cholesky factor of the norm's matrix in the space. */
static oddsfit_status factor_norm(margin_problem *context, bool *is_definite)
{
    const of_backend *backend = context->problem->backend;
    const int64_t p = backend->coefficient_count, column_count = backend->column_count,
                  k = context->space.count;
    const double coupling = get_class_coupling(backend, 0.5);
    double *weighted = OF_NEW(context->pool, double, (p * k));
    context->factor = OF_NEW(context->pool, double, (k * k));
    if (context->pool->has_failed) return of_fail_no_memory(context->problem->task->error);
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = j % column_count; i < p; i += column_count)
            of_add_scaled(k, ((i == j) + coupling) * context->ranges[j % column_count],
                          context->space.matrix + i * k, weighted + j * k);
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, (int)k, (int)p, 1, weighted, (int)k, 0,
                context->factor, (int)k);
    for (int64_t j = 0; j < k; j++) context->factor[j + j * k] *= 1 + 1e-12;
    const lapack_int order = (lapack_int)k;
    lapack_int info = 0;
    LAPACK_dpotrf("U", &order, context->factor, &order, &info);
    *is_definite = info == 0;
    of_free_allocation(context->pool, weighted);
    return ODDSFIT_OK;
}

/* Adds the rows whose margin along u is below `threshold` to the generators, and finds their
 * minimum margin. */
static oddsfit_status add_rows(margin_problem *context, double *rows, int64_t count,
                               const double *u, double threshold, double *min_margin)
{
    const int64_t k = context->space.count;
    context->generators =
        of_grow_array(context->pool, context->generators, &context->generator_capacity,
                      (context->generator_count + count) * (k + 1), sizeof(double));
    if (context->pool->has_failed) return of_fail_no_memory(context->problem->task->error);
    *min_margin = INFINITY;
    for (double *row = rows; row < rows + count * k; row += k) {
        if (context->factor) of_solve_triangle(k, context->factor, k, true, row);
        const double margin = of_dot(k, row, u), length = of_norm(k, row);
        *min_margin = fmin(*min_margin, margin);
        if (margin >= threshold) continue;
        if (context->height == 0) context->height = length / 100;
        double *generator = context->generators + context->generator_count++ * (k + 1);
        of_copy_vector(k, row, generator);
        generator[k] = context->height;
        of_scale_vector(k + 1, 1 / hypot(length, context->height), generator);
    }
    return ODDSFIT_OK;
}

/* Replaces `direction` by each solution that separates all the rows with a larger margin. */
static oddsfit_status solve_min_norm_problem(margin_problem *context, double *direction)
{
    of_backend *backend = context->problem->backend;
    const int64_t p = backend->coefficient_count, k = context->space.count;
    const int64_t count = of_min(context->space.row_count, 256 + 2 * k);
    of_nnls nnls = of_create_nnls(k + 1, context->pool);
    double *rows = OF_NEW(context->pool, double, (count * k)),
           *target = OF_NEW(context->pool, double, k + 1);
    double *u = OF_NEW(context->pool, double, 2 * k), *candidate = OF_NEW(context->pool, double, p);
    if (context->pool->has_failed) return of_fail_no_memory(context->problem->task->error);
    target[k] = 1;
    of_copy_vector(p, direction, candidate);
    double working_margin = INFINITY, best_margin = 0;
    for (int round = 0; round < MAX_ROUND_COUNT; round++) {
        double margin = 0;
        OF_TRY(of_check_cancellation(context->problem->task));
        if (round > 0 && count == context->space.row_count) {
            margin = working_margin;
        } else {
            OF_TRY(of_fetch_constraining_rows(&context->space, backend, candidate, count,
                                              of_get_subspace_directions(&context->space), rows));
            OF_TRY(add_rows(context, rows, count, u, 0.99 * working_margin, &margin));
        }
        if (margin > best_margin) best_margin = margin, of_copy_vector(p, candidate, direction);
        if (margin >= MARGIN_FRACTION * working_margin ||
            !of_solve_nnls(&nnls, context->generators, context->generator_count, k + 1, target))
            break;
        of_copy_scaled(k, -1 / of_norm(k, nnls.residual), nnls.residual, u);
        working_margin = INFINITY;
        for (int64_t i = 0; i < context->generator_count; i++) {
            const double *generator = context->generators + i * (k + 1);
            working_margin =
                fmin(working_margin, of_dot(k, generator, u) * context->height / generator[k]);
        }
        if (!(working_margin > OF_ALIASING_TOLERANCE * context->height) || isinf(working_margin))
            break;
        of_copy_vector(k, u, u + k);
        if (context->factor) of_solve_triangle(k, context->factor, k, false, u + k);
        for (int64_t j = 0; j < p; j++)
            candidate[j] = of_dot(k, context->space.matrix + j * k, u + k);
    }
    return ODDSFIT_OK;
}

oddsfit_status of_maximise_margin(const of_problem *problem, const of_subspace *space,
                                  const double *max_magnitudes, of_pool *pool,
                                  of_solution *solution)
{
    const of_backend *backend = problem->backend;
    if (space->row_count == 0) return ODDSFIT_OK;
    margin_problem context = {.problem = problem,
                              .pool = pool,
                              .space = *space,
                              .ranges = OF_NEW(pool, double, backend->column_count)};
    bool *is_omitted = OF_NEW(pool, bool, problem->p);
    if (pool->has_failed) return of_fail_no_memory(problem->task->error);
    choose_norm(&context, max_magnitudes);
    /* With more columns than rows, whether a column is aliased depends only on its position. */
    const bool is_wide = backend->column_count > backend->totals.row_count;
    int64_t aliased_count = 0;
    for (int64_t j = 0; j < problem->p; j++) {
        const bool is_aliased = solution->states[j] == ODDSFIT_ALIASED;
        aliased_count += is_aliased;
        is_omitted[j] = is_aliased && !(is_wide && max_magnitudes[j % backend->column_count] > 0);
    }
    bool is_definite = true;
    if (space->count + aliased_count == problem->p) {
        OF_TRY(set_full_space(&context, is_omitted));
    } else {
        if (is_wide) OF_TRY(set_full_null_space(&context, solution->states, is_omitted));
        if (context.space.count < 2) return ODDSFIT_OK;
        OF_TRY(factor_norm(&context, &is_definite));
    }
    return is_definite ? solve_min_norm_problem(&context, solution->direction) : ODDSFIT_OK;
}
