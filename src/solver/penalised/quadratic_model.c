#include "solver/penalised/quadratic_model.h"

#include "linalg/algebra.h"

constexpr int MAX_ROUNDS = 100;
constexpr int MAX_SWEEPS = 20;
constexpr int MAX_CHOLESKY_UPDATES = 8; // more changes of the active set are handled in bulk

of_quadratic_model of_create_quadratic_model(const of_penalty *penalty, const of_task *task,
                                             of_pool *pool)
{
    const int64_t p = penalty->coefficient_count, bytes = p * p * (int64_t)sizeof(double);
    return (of_quadratic_model){.coefficient_count = p,
                                .penalty = penalty,
                                .task = task,
                                .hessian = of_allocate_bulk(pool, bytes),
                                .factor = of_allocate_bulk(pool, bytes),
                                .active_indices = OF_NEW(pool, int64_t, p),
                                .position = OF_NEW(pool, int64_t, p),
                                .gradient = OF_NEW(pool, double, p),
                                .start = OF_NEW(pool, double, p),
                                .active_gradient = OF_NEW(pool, double, p),
                                .step = OF_NEW(pool, double, p),
                                .work = OF_NEW(pool, double, p),
                                .scratch = OF_NEW(pool, double, p),
                                .is_omitted = OF_NEW(pool, bool, p)};
}

static double get_diagonal_entry(const of_quadratic_model *model, int64_t j)
{
    return model->hessian[j + j * model->coefficient_count] + of_get_l2_weight(model->penalty, j);
}

static void clear_active_set(of_quadratic_model *model)
{
    for (int64_t j = 0; j < model->coefficient_count; j++) model->position[j] = -1;
    model->active_count = 0;
    model->min_pivot = 1;
    model->factored_l2 = model->penalty->l2;
}

static void add_damping(of_quadratic_model *model, double damping)
{
    for (int64_t j = 0; j < model->coefficient_count; j++)
        model->hessian[j + j * model->coefficient_count] =
            fmax(1e-100, model->hessian[j + j * model->coefficient_count] * (1 + damping));
    model->damping = damping;
}

/* Where of_centre_classes keeps a column's coefficients at a sum of 0, no step changes that sum.
 * The loss has no curvature along it, so any positive curvature may be added. */
static void regularise_class_sums(const of_quadratic_model *model)
{
    const of_penalty *penalty = model->penalty;
    const int64_t p = model->coefficient_count, width = penalty->column_count;
    for (int64_t j = 0; penalty->is_symmetric && j < width; j++) {
        if (!of_is_unbounded(&penalty->terms[j]) ||
            penalty->l1_ratio * penalty->terms[j].strength > 0)
            continue;
        double min_diagonal = INFINITY;
        for (int64_t a = j; a < p; a += width)
            min_diagonal = fmin(min_diagonal, model->hessian[a + a * p]);
        for (int64_t b = j; b < p; b += width)
            for (int64_t a = j; a <= b; a += width) model->hessian[a + b * p] += min_diagonal;
    }
}

void of_update_quadratic_model(of_quadratic_model *model, double damping)
{
    regularise_class_sums(model);
#pragma omp parallel for schedule(static, 1)                                                       \
    num_threads(of_get_matrix_team_size(model->task->thread_count, model->coefficient_count))
    for (int64_t first = 0; first < model->coefficient_count; first += 32)
        of_mirror_columns(model->coefficient_count,
                          (of_range){first, of_min(model->coefficient_count, first + 32)},
                          model->hessian);
    add_damping(model, damping);
    clear_active_set(model);
}

/* With a ridge, the next lambda needs a new factor anyway. */
void of_rescale_quadratic_model(const of_quadratic_model *model, double factor)
{
#pragma omp parallel for num_threads(                                                              \
        of_get_matrix_team_size(model->task->thread_count, model->coefficient_count))
    for (int64_t j = 0; j < model->coefficient_count; j++)
        of_scale_vector(model->coefficient_count, factor,
                        model->hessian + j * model->coefficient_count);
    if (model->penalty->l2 == 0)
        of_scale_triangle(model->task->thread_count, model->active_count, sqrt(factor),
                          model->factor, model->coefficient_count);
}

/* Appends coefficient j to the active set, and copies its Hessian column into the factor's next
 * column. */
static double *append_active_column(of_quadratic_model *model, int64_t j)
{
    double *column = model->factor + model->active_count * model->coefficient_count;
    for (int64_t k = 0; k < model->active_count; k++)
        column[k] = model->hessian[model->active_indices[k] + j * model->coefficient_count];
    column[model->active_count] = get_diagonal_entry(model, j);
    model->position[j] = model->active_count;
    model->active_indices[model->active_count++] = j;
    return column;
}

/* Factors the Hessian on the coefficients that are smooth at `x`, raising the damping until it is
 * positive definite. */
static oddsfit_status refactor_active_set(of_quadratic_model *model, const double *x)
{
    for (bool is_definite = false; !is_definite;) {
        clear_active_set(model);
        for (int64_t j = 0; j < model->coefficient_count; j++)
            if (of_is_smooth_at(model->penalty, j, x[j])) append_active_column(model, j);
        double *min_pivots = model->work, *pivot = model->scratch;
        of_clear_vector(model->active_count, min_pivots);
        model->work_done += pow((double)model->active_count, 3) / 40;
        OF_TRY(of_factor_cholesky(model->active_count, model->factor, model->coefficient_count,
                                  min_pivots, model->task, pivot, model->is_omitted));
        for (int64_t k = 0; k < model->active_count; k++)
            model->min_pivot = fmin(model->min_pivot,
                                    pivot[k] / get_diagonal_entry(model, model->active_indices[k]));
        is_definite = model->min_pivot > model->damping / 4;
        if (!is_definite && model->damping > 1) return of_fail_on_overflow(model->task);
        if (!is_definite) add_damping(model, 100 * model->damping);
    }
    return ODDSFIT_OK;
}

/* Extends the Cholesky factor by coefficient j. */
static void add_to_active_set(of_quadratic_model *model, int64_t j)
{
    const int64_t k = model->active_count;
    double *column = append_active_column(model, j);
    of_solve_triangle(k, model->factor, model->coefficient_count, true, column);
    const double pivot = fmax(column[k] - of_dot(k, column, column), model->damping * column[k]);
    model->min_pivot = fmin(model->min_pivot, pivot / column[k]);
    column[k] = sqrt(pivot);
}

/* Removes the coefficient at `position`. Later columns shift left, and Givens rotations restore the
 * triangular form. */
static void remove_from_active_set(of_quadratic_model *model, int64_t position)
{
    double *cosine = model->work, *sine = model->scratch;
    model->position[model->active_indices[position]] = -1;
    for (int64_t k = position; k < model->active_count - 1; k++) {
        double *to = model->factor + k * model->coefficient_count;
        const double *from = to + model->coefficient_count;
        double carried = from[position];
        of_copy_vector(position, from, to);
        for (int64_t i = position; i < k; i++) {
            to[i] = cosine[i] * carried + sine[i] * from[i + 1];
            carried = cosine[i] * from[i + 1] - sine[i] * carried;
        }
        to[k] = hypot(carried, from[k + 1]);
        cosine[k] = carried / to[k];
        sine[k] = from[k + 1] / to[k];
        model->active_indices[k] = model->active_indices[k + 1];
        model->position[model->active_indices[k]] = k;
    }
    model->active_count--;
}

/* Makes the active set that of `x`, by updates if few coefficients differ. */
static oddsfit_status synchronise_active_set(of_quadratic_model *model, const double *x)
{
    int64_t change_count = 0;
    for (int64_t j = 0; j < model->coefficient_count; j++)
        change_count += of_is_smooth_at(model->penalty, j, x[j]) != (model->position[j] >= 0);
    if (change_count > MAX_CHOLESKY_UPDATES + model->active_count / 8 ||
        model->factored_l2 != model->penalty->l2)
        return refactor_active_set(model, x);
    for (int64_t k = model->active_count - 1; k >= 0; k--)
        if (!of_is_smooth_at(model->penalty, model->active_indices[k], x[model->active_indices[k]]))
            remove_from_active_set(model, k);
    for (int64_t j = 0; j < model->coefficient_count; j++)
        if (model->position[j] < 0 && of_is_smooth_at(model->penalty, j, x[j]))
            add_to_active_set(model, j);
    return ODDSFIT_OK;
}

static void solve_on_active_set(const of_quadratic_model *model, double *v)
{
    of_solve_triangle_in_parallel(model->task->thread_count, model->active_count, model->factor,
                                  model->coefficient_count, true, v);
    of_solve_triangle_in_parallel(model->task->thread_count, model->active_count, model->factor,
                                  model->coefficient_count, false, v);
}

/* Updates `rows` of the model's smooth gradient for a `change` in coefficient j. */
static void update_gradient_range(const of_quadratic_model *model, of_range rows, int64_t j,
                                  double change)
{
    cblas_daxpy((int)(rows.end - rows.first), change,
                model->hessian + rows.first + j * model->coefficient_count, 1,
                model->gradient + rows.first, 1);
    if (j >= rows.first && j < rows.end)
        model->gradient[j] += change * of_get_l2_weight(model->penalty, j);
}

static void update_gradient(const of_quadratic_model *model, int64_t j, double change)
{
    update_gradient_range(model, (of_range){0, model->coefficient_count}, j, change);
}

typedef struct {
    const of_quadratic_model *quadratic;
    const double *target;
} gradient_update_job;

/* As update_gradient, for every coefficient that differs from `start`. The range counts groups of 8
 * rows, so that no two threads write to one cache line. */
static of_range_sums apply_changes(const void *context, of_range groups)
{
    const gradient_update_job *job = context;
    const of_quadratic_model *model = job->quadratic;
    const of_range rows = {8 * groups.first, of_min(model->coefficient_count, 8 * groups.end)};
    for (int64_t j = 0; j < model->coefficient_count; j++)
        if (job->target[j] != model->start[j])
            update_gradient_range(model, rows, j, job->target[j] - model->start[j]);
    return (of_range_sums){};
}

/* One sweep of coordinate descent. Returns the number of coefficients that entered or left the
 * active set. */
static int64_t run_coordinate_sweep(const of_quadratic_model *model, bool only_inactive, double *x)
{
    const of_penalty *penalty = model->penalty;
    int64_t change_count = 0;
    for (int64_t j = 0; j < model->coefficient_count; j++) {
        const bool is_active = of_is_smooth_at(penalty, j, x[j]);
        if (is_active && only_inactive) continue;
        const double slope = of_get_min_subgradient(penalty, j, x[j], model->gradient[j]),
                     previous = x[j];
        if (slope == 0) continue;
        x[j] = of_project_onto_orthant(penalty, j, previous != 0 ? previous : -slope,
                                       previous - slope / get_diagonal_entry(model, j));
        update_gradient(model, j, x[j] - previous);
        change_count += x[j] != previous && !(is_active && of_is_smooth_at(penalty, j, x[j]));
    }
    return change_count;
}

/* Returns the k-th active coefficient after `length` times the step, clipped to its orthant and
 * bounds. */
static double project_step(const of_quadratic_model *model, const double *x, int64_t k,
                           double length)
{
    const int64_t j = model->active_indices[k];
    return of_project_onto_orthant(model->penalty, j, x[j], x[j] + length * model->step[k]);
}

/* Returns the step length at which the `first` coefficient reaches 0 or a bound, and the `count`
 * that do so within the full step. */
static double find_first_breakpoint(const of_quadratic_model *model, const double *x,
                                    int64_t *first, int64_t *count)
{
    double min_length = 1;
    *count = 0;
    for (int64_t k = 0; k < model->active_count; k++) {
        const int64_t j = model->active_indices[k];
        const double stop = project_step(model, x, k, 1);
        if (of_is_smooth_at(model->penalty, j, stop)) continue;
        const double length = (stop - x[j]) / model->step[k];
        if (++*count == 1 || length < min_length) min_length = length, *first = k;
    }
    return min_length;
}

/* Tries projected steps that pass several breakpoints, and takes the longest one that beats
 * stopping at the first `breakpoint`. */
static bool try_projected_step(const of_quadratic_model *model, double breakpoint, double *x)
{
    const double breakpoint_change =
        breakpoint * (1 - breakpoint / 2) *
        of_dot(model->active_count, model->active_gradient, model->step);
    for (int halvings = 0; halvings < MAX_CHOLESKY_UPDATES && ldexp(1, -halvings) > breakpoint;
         halvings++) {
        const double length = ldexp(1, -halvings);
        double *change = model->work;
        for (int64_t k = 0; k < model->active_count; k++)
            change[k] = project_step(model, x, k, length) - x[model->active_indices[k]];
        const double linear = of_dot(model->active_count, model->active_gradient, change);
        cblas_dtrmv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, (int)model->active_count,
                    model->factor, (int)model->coefficient_count, change, 1);
        if (!(linear + of_dot(model->active_count, change, change) / 2 < breakpoint_change))
            continue;
        for (int64_t k = 0; k < model->active_count; k++)
            x[model->active_indices[k]] = project_step(model, x, k, length);
        return true;
    }
    return false;
}

/* Minimises on the active set, removing coefficients as they reach 0 or a bound. Returns false
 * after a projected step, which leaves the active set stale. */
static bool minimise_on_active_set(of_quadratic_model *model, double *x)
{
    for (int64_t k = 0; k < model->active_count; k++) {
        const int64_t j = model->active_indices[k];
        model->active_gradient[k] =
            model->gradient[j] + copysign(of_get_l1_weight(model->penalty, j), x[j]);
    }
    for (;;) {
        int64_t first = 0, breakpoint_count = 0;
        model->work_done += (double)(model->active_count * (2 * model->active_count + 100));
        of_copy_scaled(model->active_count, -1, model->active_gradient, model->step);
        solve_on_active_set(model, model->step);
        const double length = find_first_breakpoint(model, x, &first, &breakpoint_count);
        if (breakpoint_count > MAX_CHOLESKY_UPDATES / 2 && try_projected_step(model, length, x))
            return false;
        for (int64_t k = 0; k < model->active_count; k++)
            x[model->active_indices[k]] =
                project_step(model, x, k, k == first && breakpoint_count > 0 ? 1 : length);
        if (breakpoint_count == 0) return true;
        of_scale_vector(model->active_count, 1 - length, model->active_gradient);
        for (int64_t k = model->active_count - 1; k >= 0; k--) {
            if (of_is_smooth_at(model->penalty, model->active_indices[k],
                                x[model->active_indices[k]]))
                continue;
            memmove(model->active_gradient + k, model->active_gradient + k + 1,
                    (size_t)(model->active_count - k - 1) * sizeof *model->active_gradient);
            remove_from_active_set(model, k);
        }
    }
}

oddsfit_status of_minimise_quadratic_model(of_quadratic_model *model, const of_point *current,
                                           double *target)
{
    of_copy_vector(model->coefficient_count, current->theta, target);
    of_copy_vector(model->coefficient_count, current->gradient, model->gradient);
    for (int round = 0; round < MAX_ROUNDS; round++) {
        OF_TRY(synchronise_active_set(model, target));
        model->work_done += (double)(model->coefficient_count * (model->active_count + 100));
        of_copy_vector(model->coefficient_count, target, model->start);
        const bool is_minimised = minimise_on_active_set(model, target);
        if (is_minimised && model->active_count == model->coefficient_count) return ODDSFIT_OK;
        const int part_count =
            of_count_threads(model->task->thread_count,
                             model->coefficient_count * of_min(model->active_count, 512), 32'768);
        of_run_ranges(part_count, of_ceil_div(model->coefficient_count, 8), apply_changes,
                      &(gradient_update_job){model, target});
        if (!is_minimised) continue;
        int64_t change_count = run_coordinate_sweep(model, true, target);
        if (change_count == 0) return ODDSFIT_OK;
        for (int k = 0;
             k < MAX_SWEEPS && change_count > MAX_CHOLESKY_UPDATES + model->active_count / 8; k++)
            change_count = 4 * run_coordinate_sweep(model, false, target);
    }
    return synchronise_active_set(model, target);
}

bool of_apply_lbfgs_correction(const of_quadratic_model *model, of_lbfgs *lbfgs,
                               const of_point *current, double *target)
{
    const of_active_set active = {model->active_count, model->active_indices};
    double *v = model->gradient; /* on the active set, the right-hand side of the step's equation */
    of_copy_vector(model->coefficient_count, current->gradient, v);
    for (int64_t j = 0; j < model->coefficient_count; j++) {
        if (model->position[j] >= 0)
            v[j] += copysign(of_get_l1_weight(model->penalty, j), target[j]);
        else if (target[j] != current->theta[j])
            update_gradient(model, j, target[j] - current->theta[j]);
    }
    of_run_lbfgs_first_loop(lbfgs, active, v);
    for (int64_t k = 0; k < model->active_count; k++) model->step[k] = v[model->active_indices[k]];
    solve_on_active_set(model, model->step);
    for (int64_t k = 0; k < model->active_count; k++) v[model->active_indices[k]] = model->step[k];
    of_run_lbfgs_second_loop(lbfgs, active, v);
    bool is_unclipped = true;
    for (int64_t k = 0; k < model->active_count; k++) {
        const int64_t j = model->active_indices[k];
        target[j] = of_project_onto_orthant(model->penalty, j, target[j], current->theta[j] - v[j]);
        is_unclipped &= target[j] == current->theta[j] - v[j];
    }
    return is_unclipped;
}
