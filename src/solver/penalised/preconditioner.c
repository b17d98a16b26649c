#include "solver/penalised/preconditioner.h"

#include "linalg/algebra.h"

#include <stdlib.h>

constexpr int MAX_ACTIVE_SET_ROUNDS = 3;

of_preconditioner of_create_preconditioner(const of_backend *backend, const of_penalty *penalty,
                                           const of_task *task, of_pool *pool)
{
    const int64_t p = backend->coefficient_count;
    of_preconditioner preconditioner = {.backend = backend,
                                        .penalty = penalty,
                                        .task = task,
                                        .mean = OF_NEW(pool, double, p),
                                        .variance = OF_NEW(pool, double, p),
                                        .inverse = OF_NEW(pool, double, p),
                                        .total = OF_NEW(pool, double, backend->predictor_count),
                                        .step_scale = 1,
                                        .step = OF_NEW(pool, double, p),
                                        .diagonal_target = OF_NEW(pool, double, p),
                                        .active_indices = OF_NEW(pool, int64_t, p)};
    preconditioner.stiff_block = (of_stiff_block){.backend = backend,
                                                  .penalty = penalty,
                                                  .mean = preconditioner.mean,
                                                  .variance = preconditioner.variance,
                                                  .total = preconditioner.total};
    return preconditioner;
}

void of_allocate_class_blocks(of_preconditioner *preconditioner, of_pool *pool)
{
    const int64_t class_count = preconditioner->backend->class_count,
                  width = preconditioner->backend->column_count;
    preconditioner->axes = OF_NEW(pool, double, (class_count * class_count));
    preconditioner->blocks =
        of_allocate_bulk(pool, class_count * width * width * (int64_t)sizeof(double));
    preconditioner->rotated = OF_NEW(pool, double, (class_count * width));
    preconditioner->is_omitted = OF_NEW(pool, bool, (class_count * width));
}

bool of_update_diagonal(of_preconditioner *preconditioner, double sample_scale)
{
    const of_backend *backend = preconditioner->backend;
    bool is_finite = true;
    for (int64_t first = 0; first < backend->coefficient_count; first += backend->column_count) {
        double *mean = preconditioner->mean + first, *variance = preconditioner->variance + first;
        double *total = &preconditioner->total[first / backend->column_count];
        const double inverse_total = *total > 0 ? 1 / *total : 0;
        *total *= sample_scale;
        for (int64_t j = 0; j < backend->column_count; j++) {
            const double with_constant = mean[j], square = variance[j];
            is_finite &= isfinite(square);
            mean[j] = j >= backend->has_intercept ? with_constant * inverse_total : 0;
            variance[j] = sample_scale * (square - (1 - 1e-8) * mean[j] * with_constant) + 1e-100;
        }
    }
    preconditioner->step_scale = 1;
    return is_finite;
}

/* The Hessian of the loss has a rank of at most one for each row. If more columns than that have
 * more curvature than their ridge, most directions have only the ridge's. The ridge is then
 * inflated, to keep the steps out of those directions. */
oddsfit_status of_add_ridge_to_diagonal(const of_preconditioner *preconditioner)
{
    const of_penalty *penalty = preconditioner->penalty;
    const double rank = (double)(preconditioner->backend->totals.row_count *
                                 preconditioner->backend->predictor_count) /
                        2;
    double inflation = 1;
    of_invalidate_stiff_factors(&preconditioner->stiff_block);
    for (bool exceeds_rank = true; exceeds_rank;) {
        double effective_rank = 0;
        for (int64_t j = 0; j < penalty->coefficient_count; j++) {
            const double ridge = inflation * of_get_l2_weight(penalty, j);
            preconditioner->inverse[j] =
                of_is_fixed(&penalty->terms[j]) ? 0 : 1 / (preconditioner->variance[j] + ridge);
            if (ridge > 0)
                effective_rank += preconditioner->variance[j] * preconditioner->inverse[j];
        }
        exceeds_rank = effective_rank > rank && !of_is_nonsmooth(penalty);
        inflation *= fmax(2, effective_rank / rank);
    }
    if (!preconditioner->correlation.matrix) return ODDSFIT_OK;
    return of_factor_correlation(&preconditioner->correlation, preconditioner->variance,
                                 preconditioner->inverse);
}

oddsfit_status of_factor_class_blocks(of_preconditioner *preconditioner, double sample_scale)
{
    const int64_t width = preconditioner->backend->column_count;
    double *min_pivot = preconditioner->rotated, *pivot = min_pivot + width;
    for (int64_t k = 0; k < preconditioner->axis_count; k++) {
        double *block = preconditioner->blocks + k * width * width;
        for (int64_t j = 0; j < width; j++) {
            of_scale_vector(j + 1, sample_scale, block + j * width);
            block[j + j * width] =
                block[j + j * width] * (1 + 1e-5) + of_get_l2_weight(preconditioner->penalty, j);
            min_pivot[j] = of_is_fixed(&preconditioner->penalty->terms[j]) ? INFINITY : 0;
        }
        OF_TRY(of_factor_cholesky(width, block, width, min_pivot, preconditioner->task, pivot,
                                  preconditioner->is_omitted + k * width));
    }
    return ODDSFIT_OK;
}

/* Rotates `v` onto the class axes, solves with each axis's block, and rotates it back. */
static void solve_blocks(const of_preconditioner *preconditioner, double *v)
{
    const int64_t width = preconditioner->backend->column_count;
    const int w = (int)width, class_count = (int)preconditioner->backend->class_count,
              axis_count = (int)preconditioner->axis_count;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, w, axis_count, class_count, 1, v, w,
                preconditioner->axes, class_count, 0, preconditioner->rotated, w);
#pragma omp parallel for num_threads(of_get_team_size(                                             \
        of_count_task_parts(preconditioner->task, axis_count * width * width, 100000)))
    for (int64_t k = 0; k < axis_count; k++) {
        const double *block = preconditioner->blocks + k * width * width;
        double *segment = preconditioner->rotated + k * width;
        of_solve_triangle(width, block, width, true, segment);
        for (int64_t j = 0; j < width; j++)
            if (preconditioner->is_omitted[k * width + j]) segment[j] = 0;
        of_solve_triangle(width, block, width, false, segment);
    }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, w, class_count, axis_count, 1,
                preconditioner->rotated, w, preconditioner->axes, class_count, 0, v, w);
}

/* By the Sherman-Morrison formula, the rank-one term acts as an intercept with the returned slope.
 * It covers the active coefficients from `first_active` up to `end`. */
static double compute_rank_one_slope(const of_preconditioner *preconditioner, of_active_set active,
                                     int64_t first_active, int64_t end, int64_t first,
                                     const double *v)
{
    const double total = preconditioner->total[first / preconditioner->backend->column_count];
    double numerator = 0, denominator = 0;
    for (int64_t k = first_active; k < end; k++) {
        const int64_t j = of_get_active_index(active, k);
        numerator += preconditioner->mean[j] * preconditioner->inverse[j] * v[j];
        denominator +=
            preconditioner->mean[j] * preconditioner->inverse[j] * preconditioner->mean[j];
    }
    return total * numerator / (1 + total * denominator);
}

/* Applies the inverse of the centred diagonal. The active indices ascend, so each predictor's
 * follow its intercept. */
static void solve_diagonal(const of_preconditioner *preconditioner, of_active_set active, double *v)
{
    const of_backend *backend = preconditioner->backend;
    for (int64_t first = 0, k = 0; first < backend->coefficient_count;
         first += backend->column_count) {
        const int64_t first_active = k;
        while (k < active.count && of_get_active_index(active, k) < first + backend->column_count)
            k++;
        const double constant =
            backend->has_intercept
                ? v[first]
                : compute_rank_one_slope(preconditioner, active, first_active, k, first, v);
        double shift = 0;
        for (int64_t m = first_active; m < k; m++) {
            const int64_t j = of_get_active_index(active, m);
            v[j] = (v[j] - preconditioner->mean[j] * constant) * preconditioner->inverse[j];
            shift += preconditioner->mean[j] * v[j];
        }
        if (backend->has_intercept) v[first] -= shift;
    }
}

/* As solve_diagonal, with the correlations between the two square roots of the diagonal. */
static void solve_correlated(const of_preconditioner *preconditioner, double *v)
{
    const int64_t width = preconditioner->backend->column_count,
                  count = preconditioner->backend->coefficient_count;
    for (int64_t first = 0; first < count; first += width)
        for (int64_t j = first + 1; j < first + width; j++)
            v[j] = (v[j] - preconditioner->mean[j] * v[first]) * sqrt(preconditioner->inverse[j]);
    of_solve_correlation(&preconditioner->correlation, v);
    for (int64_t first = 0; first < count; first += width) {
        for (int64_t j = first + 1; j < first + width; j++)
            v[j] *= sqrt(preconditioner->inverse[j]);
        v[first] = v[first] * preconditioner->inverse[first] -
                   of_dot(width - 1, preconditioner->mean + first + 1, v + first + 1);
    }
}

static int compare_indices(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void restrict_stiff_block(const of_stiff_block *block, of_active_set active)
{
    for (int64_t k = 0; k < block->backend->predictor_count; k++) {
        for (int64_t m = 0; m < block->count; m++) {
            const int64_t j = k * block->backend->column_count + block->columns[m];
            of_activate_stiff_column(
                block, k, m,
                !active.indices ||
                    bsearch(&j, active.indices, (size_t)active.count, sizeof j, compare_indices));
        }
    }
}

/* Multiplies `v` by the inverse of the preconditioner, on the active set. */
static void apply_preconditioner(const of_preconditioner *preconditioner, of_active_set active,
                                 double *v)
{
    restrict_stiff_block(&preconditioner->stiff_block, active);
    of_whiten_stiff_gradient(&preconditioner->stiff_block, v);
    if (preconditioner->axis_count > 0)
        solve_blocks(preconditioner, v);
    else if (preconditioner->correlation.matrix)
        solve_correlated(preconditioner, v);
    else
        solve_diagonal(preconditioner, active, v);
    of_add_stiff_step(&preconditioner->stiff_block, v);
}

/* Sets step_scale to s'y / y'P^-1 y for the newest L-BFGS pair. Overwrites `work`. */
static void update_step_scale(of_preconditioner *preconditioner, const of_lbfgs *lbfgs,
                              of_active_set active, double *work)
{
    if (lbfgs->pair_count == 0) return;
    const int64_t k = (lbfgs->pair_count - 1) % lbfgs->capacity;
    const double *change = lbfgs->gradient_changes + k * lbfgs->p;
    of_copy_vector(lbfgs->p, change, work);
    apply_preconditioner(preconditioner, active, work);
    const double step_scale = lbfgs->curvature[k] / of_dot_active(active, change, work);
    if (step_scale > 0 && isfinite(step_scale)) preconditioner->step_scale = step_scale;
}

/* Sets `target` by a diagonal step, and returns the coefficients that it leaves nonzero and inside
 * their bounds. The others stay where it put them, as their clipping would distort the joint step.
 */
static of_active_set choose_active_set(const of_preconditioner *preconditioner,
                                       const of_point *current, double *target)
{
    const of_backend *backend = preconditioner->backend;
    const of_penalty *penalty = preconditioner->penalty;
    of_active_set active = {0, preconditioner->active_indices};
    for (int64_t first = 0; first < backend->coefficient_count; first += backend->column_count) {
        const double constant = backend->has_intercept ? current->gradient[first] : 0;
        for (int64_t j = first; j < first + backend->column_count; j++) {
            const double value = target[j] = current->theta[j];
            const double slope = of_get_min_subgradient(
                penalty, j, value, current->gradient[j] - preconditioner->mean[j] * constant);
            if (slope != 0)
                target[j] = of_project_onto_orthant(penalty, j, value != 0 ? value : -slope,
                                                    value - preconditioner->step_scale *
                                                                preconditioner->inverse[j] * slope);
            if (of_is_smooth_at(penalty, j, target[j]))
                preconditioner->active_indices[active.count++] = j;
        }
    }
    return active;
}

/* The L-BFGS two-loop recursion on the active set, in place. */
static void apply_lbfgs_inverse(of_preconditioner *preconditioner, of_lbfgs *lbfgs,
                                of_active_set active, double *v, double *work)
{
    of_run_lbfgs_first_loop(lbfgs, active, v);
    update_step_scale(preconditioner, lbfgs, active, work);
    apply_preconditioner(preconditioner, active, v);
    for (int64_t k = 0; k < active.count; k++)
        v[of_get_active_index(active, k)] *= preconditioner->step_scale;
    of_run_lbfgs_second_loop(lbfgs, active, v);
}

/* Removes from the active set each coefficient that starts at 0 or a bound and whose step leaves
 * its orthant. Returns their fraction of the step's squared norm. */
static double drop_infeasible_coefficients(const of_preconditioner *preconditioner,
                                           const of_point *current, of_active_set *active,
                                           double *target)
{
    const int64_t count = active->count;
    double total_size = 0, dropped_size = 0;
    active->count = 0;
    for (int64_t k = 0; k < count; k++) {
        const int64_t j = preconditioner->active_indices[k];
        const double move = preconditioner->step[j],
                     size = move * move / preconditioner->inverse[j];
        const bool is_infeasible =
            !of_is_smooth_at(preconditioner->penalty, j, current->theta[j]) &&
            move * (target[j] - current->theta[j]) > 0;
        total_size += size;
        if (is_infeasible)
            dropped_size += size, target[j] = current->theta[j];
        else
            preconditioner->active_indices[active->count++] = j;
    }
    return dropped_size / total_size;
}

/* The intercept compensates for the clipping of the other coefficients. */
void of_shorten_orthant_step(const of_preconditioner *preconditioner, const of_point *current,
                             double length, double *target)
{
    const of_backend *backend = preconditioner->backend;
    for (int64_t first = 0; first < backend->coefficient_count; first += backend->column_count) {
        double shift = 0;
        for (int64_t j = first; j < first + backend->column_count; j++) {
            const double value = current->theta[j],
                         diagonal_target = preconditioner->diagonal_target[j];
            double unprojected = value;
            if (of_is_smooth_at(preconditioner->penalty, j, diagonal_target)) {
                unprojected -= length * preconditioner->step[j];
                target[j] = of_project_onto_orthant(preconditioner->penalty, j, diagonal_target,
                                                    unprojected);
            } else {
                target[j] =
                    length == 1 ? diagonal_target : value + length * (diagonal_target - value);
            }
            shift += preconditioner->mean[j] * (target[j] - unprojected);
        }
        if (backend->has_intercept) target[first] -= shift;
    }
}

void of_compute_orthant_step(of_preconditioner *preconditioner, of_lbfgs *lbfgs,
                             const of_point *current, double *target)
{
    const of_penalty *penalty = preconditioner->penalty;
    double *step = preconditioner->step;
    if (!of_is_nonsmooth(penalty)) {
        of_copy_vector(penalty->coefficient_count, current->gradient, step);
        apply_lbfgs_inverse(preconditioner, lbfgs,
                            (of_active_set){penalty->coefficient_count, nullptr}, step, target);
        for (int64_t j = 0; j < penalty->coefficient_count; j++)
            target[j] = current->theta[j] - step[j];
        return;
    }
    of_active_set active =
        choose_active_set(preconditioner, current, preconditioner->diagonal_target);
    for (int round = 1;; round++) {
        for (int64_t k = 0; k < active.count; k++) {
            const int64_t j = active.indices[k];
            step[j] = current->gradient[j] +
                      copysign(of_get_l1_weight(penalty, j), preconditioner->diagonal_target[j]);
        }
        apply_lbfgs_inverse(preconditioner, lbfgs, active, step, target);
        if (round == MAX_ACTIVE_SET_ROUNDS ||
            !(drop_infeasible_coefficients(preconditioner, current, &active,
                                           preconditioner->diagonal_target) > 1e-3))
            break;
    }
    of_shorten_orthant_step(preconditioner, current, 1, target);
}
