/* Decides questions about the cone by Gordan's theorem and Farkas's lemma. */
#include "solver/separation/cone.h"

#include "linalg/algebra.h"

#include <lapack.h>
#include <math.h>

constexpr int64_t MIN_FETCH_COUNT = 1024;
constexpr int MAX_ROUND_COUNT = 1000;

/* After the first MIN_SIGN_COUNT coefficients, signs are determined only until the least-squares
 * problems have taken SIGN_BUDGET multiplications. */
constexpr int64_t MIN_SIGN_COUNT = 200;
constexpr double SIGN_BUDGET = 1e10;
/* The cosine below which a direction does not count as changing a coefficient. */
constexpr double MIN_EFFECT = 1e-8;
constexpr double MAX_STRETCH = 100;

oddsfit_status of_fail_on_near_separation(const of_task *task)
{
    return OF_FAIL(task->error, ODDSFIT_NOT_CONVERGED,
                   "the data is so nearly separated that rounding error prevents an exact test; "
                   "use " OF_CITE(firth));
}

static int64_t get_fetch_count(const of_cone *cone)
{
    return of_min(cone->space->row_count, MIN_FETCH_COUNT + 4 * cone->dimension);
}

/* Fetches the rows of smallest margin along cone->candidate. */
static oddsfit_status fetch_rows(const of_cone *cone, int64_t count)
{
    return of_fetch_constraining_rows(cone->space, cone->problem->backend, cone->candidate, count,
                                      of_get_subspace_directions(cone->space),
                                      cone->fetched_margins);
}

static void apply_stretch(const of_cone *cone, double *v)
{
    const int64_t k = cone->dimension;
    if (cone->stretch > 0)
        of_add_scaled(k, cone->stretch * of_dot(k, cone->interior, v), cone->interior, v);
}

/* Whitens a row's margins or a coefficient's effects, and scales them to length 1 unless all are 0.
 * Returns false in that case. */
static bool whiten_vector(const of_cone *cone, const double *from, double *to)
{
    const int64_t k = cone->dimension;
    of_copy_vector(k, from, to);
    of_solve_triangle(k, cone->whitening, k, true, to);
    apply_stretch(cone, to);
    const double length = of_norm(k, to);
    if (length > 0) of_scale_vector(k, 1 / length, to);
    return length > 0;
}

/* Makes cone->rows large enough for `count` rows after the working set. */
static oddsfit_status reserve_rows(of_cone *cone, int64_t count)
{
    cone->rows = of_grow_array(cone->pool, cone->rows, &cone->row_capacity,
                               (cone->row_count + count) * (cone->dimension + 1), sizeof(double));
    return cone->pool->has_failed ? of_fail_no_memory(cone->problem->task->error) : ODDSFIT_OK;
}

/* Adds to the working set the fetched rows whose margin along u is below `threshold`, or all of
 * them if u is nullptr. */
static oddsfit_status add_fetched_rows(of_cone *cone, int64_t count, const double *u,
                                       double threshold)
{
    const int64_t k = cone->dimension;
    cone->margins = of_grow_array(cone->pool, cone->margins, &cone->margin_capacity,
                                  (cone->row_count + count) * k, sizeof(double));
    OF_TRY(reserve_rows(cone, count));
    for (int64_t i = 0; i < count; i++) {
        const double *margins = cone->fetched_margins + i * k;
        double *row = cone->rows + cone->row_count * (k + 1);
        whiten_vector(cone, margins, row);
        row[k] = 1;
        if (!u || of_dot(k, row, u) < threshold)
            of_copy_vector(k, margins, cone->margins + cone->row_count++ * k);
    }
    return ODDSFIT_OK;
}

/* Sets the whitening to R of the QR factorisation of the fetched rows. Each row is first scaled by
 * its size relative to the columns' geometric means, so that an outlier does not dominate. */
static oddsfit_status compute_whitening(of_cone *cone, int64_t count)
{
    const int64_t k = cone->dimension, m = of_max(count, k), work_size = 64 * k;
    const double *margins = cone->fetched_margins;
    double *matrix = OF_NEW(cone->pool, double, (m * k)),
           *work = OF_NEW(cone->pool, double, work_size + k), *typical_sizes = cone->scratch;
    if (cone->pool->has_failed) return of_fail_no_memory(cone->problem->task->error);
    for (int64_t j = 0; j < k; j++) {
        double log_sum = 0, nonzero_count = 0;
        for (int64_t i = 0; i < count; i++)
            if (margins[i * k + j] != 0) log_sum += logb(margins[i * k + j]), nonzero_count++;
        typical_sizes[j] = nonzero_count > 0 ? exp2(log_sum / nonzero_count) : 1;
    }
    for (int64_t i = 0; i < count; i++) {
        double size = 0;
        for (int64_t j = 0; j < k; j++)
            size = fmax(size, fabs(margins[i * k + j]) / typical_sizes[j]);
        for (int64_t j = 0; j < k && size > 0; j++) matrix[i + j * m] = margins[i * k + j] / size;
    }
    const lapack_int height = (lapack_int)m, width = (lapack_int)k,
                     work_length = (lapack_int)work_size;
    lapack_int info = 0;
    LAPACK_dgeqrf(&height, &width, matrix, &height, work + work_size, work, &work_length, &info);
    for (int64_t j = 0; j < k; j++) {
        double *column = cone->whitening + j * k;
        of_copy_vector(j + 1, matrix + j * m, column);
        if (!(fabs(column[j]) > 1e-12 * typical_sizes[j])) // these rows do not have full rank
            column[j] = typical_sizes[j];
    }
    of_free_allocation(cone->pool, matrix);
    return ODDSFIT_OK;
}

oddsfit_status of_init_cone(of_cone *cone, const of_problem *problem, of_subspace *space,
                            of_pool *pool)
{
    const int64_t k = space->count;
    *cone = (of_cone){.problem = problem,
                      .space = space,
                      .pool = pool,
                      .dimension = k,
                      .whitening = OF_NEW(pool, double, (k * k)),
                      .interior = OF_NEW(pool, double, k),
                      .candidate = OF_NEW(pool, double, problem->p),
                      .scratch = OF_NEW(pool, double, 3 * k + 1),
                      .nnls = of_create_nnls(k + 1, pool)};
    const int64_t count = get_fetch_count(cone);
    cone->has_all_rows = count == space->row_count;
    cone->fetched_margins = OF_NEW(pool, double, (count * k));
    if (pool->has_failed) return of_fail_no_memory(problem->task->error);
    OF_TRY(fetch_rows(cone, count));
    OF_TRY(compute_whitening(cone, count));
    return add_fetched_rows(cone, count, nullptr, 0);
}

/* Sets cone->candidate to the whitened direction u, in theta. It uses k entries of the scratch. */
static void set_candidate(const of_cone *cone, const double *u)
{
    const int64_t k = cone->dimension;
    of_copy_vector(k, u, cone->scratch);
    apply_stretch(cone, cone->scratch);
    of_solve_triangle(k, cone->whitening, k, false, cone->scratch);
    for (int64_t j = 0; j < cone->space->p; j++)
        cone->candidate[j] = of_dot(k, cone->space->matrix + j * k, cone->scratch);
}

/* Tests whether the unit vector u has margins of at least `threshold` beyond the working set, and
 * adds the worst violations to it. */
static oddsfit_status verify_direction(of_cone *cone, const double *u, double threshold,
                                       bool *is_valid)
{
    const int64_t previous_count = cone->row_count, count = get_fetch_count(cone) / 4 + 1;
    set_candidate(cone, u);
    *is_valid = true;
    OF_TRY(of_check_cancellation(cone->problem->task));
    if (cone->has_all_rows) return ODDSFIT_OK;
    OF_TRY(fetch_rows(cone, count));
    OF_TRY(add_fetched_rows(cone, count, u, threshold));
    *is_valid = cone->row_count == previous_count;
    return ODDSFIT_OK;
}

/* Sets u to the unit vector opposite to the last least-squares residual. */
static void get_residual_direction(const of_cone *cone, double *u)
{
    const double *residual = cone->nnls.residual;
    of_copy_scaled(cone->dimension, -1 / of_norm(cone->dimension, residual), residual, u);
}

static double compute_min_margin(const of_cone *cone, const double *rows, int64_t count,
                                 const double *u)
{
    const int64_t k = cone->dimension;
    double min_margin = INFINITY;
    for (int64_t i = 0; i < count; i++)
        min_margin = fmin(min_margin, of_dot(k, rows + i * (k + 1), u));
    return min_margin;
}

static double compute_working_margin(const of_cone *cone, const double *u)
{
    return compute_min_margin(cone, cone->rows, cone->row_count, u);
}

/* Tests whether u, which lowers no margin in the working set, lowers none of the others. */
static oddsfit_status verify_cone_member(of_cone *cone, const double *u, bool *is_valid)
{
    const double threshold = fmin(-OF_ALIASING_TOLERANCE, 2 * compute_working_margin(cone, u));
    return verify_direction(cone, u, threshold, is_valid);
}

/* The rows of the last solution have a positive combination that is zero, so none of their margins
 * can rise. The row of largest weight depends on the others, and is skipped so that rounding error
 * cannot make it seem independent. */
static void restrict_to_blocking_rows(of_cone *cone)
{
    const of_nnls *nnls = &cone->nnls;
    const int64_t k = cone->dimension;
    const int64_t largest = (int64_t)cblas_idamax((int)nnls->member_count, nnls->weights, 1);
    int64_t count = 0;
    for (int64_t j = 0; j < nnls->member_count; j++)
        if (j != largest && nnls->weights[j] > OF_ALIASING_TOLERANCE * nnls->weights[largest])
            of_copy_vector(k, cone->margins + nnls->members[j] * k, cone->rows + count++ * k);
    of_restrict_subspace(cone->space, cone->rows, count);
}

/* By Gordan's theorem, either a direction raises every margin or 0 is in the rows' convex hull. In
 * the first case, the hull's nearest point to 0 is the direction with the largest minimum margin.
 */
oddsfit_status of_find_separating_direction(of_cone *cone, double *direction, bool *is_found)
{
    const int64_t k = cone->dimension;
    double *u = cone->interior, *target = OF_NEW(cone->pool, double, k + 1);
    if (cone->pool->has_failed) return of_fail_no_memory(cone->problem->task->error);
    target[k] = 1;
    /* The sum of the rows often suffices, as when each has its own level of a factor. */
    for (int64_t i = 0; i < cone->row_count; i++) of_add_scaled(k, 1, cone->rows + i * (k + 1), u);
    of_scale_vector(k, 1 / fmax(of_norm(k, u), 1), u);
    *is_found = false;
    for (int round = 0; !*is_found; round++) {
        if (round > 0 || compute_working_margin(cone, u) < 1e-3) {
            if (round == MAX_ROUND_COUNT ||
                !of_solve_nnls(&cone->nnls, cone->rows, cone->row_count, k + 1, target))
                return of_fail_on_near_separation(cone->problem->task);
            if (cone->nnls.distance <= OF_ALIASING_TOLERANCE) {
                restrict_to_blocking_rows(cone);
                return ODDSFIT_OK;
            }
            get_residual_direction(cone, u);
        }
        const double min_margin = compute_working_margin(cone, u);
        if (!(min_margin > 0)) return of_fail_on_near_separation(cone->problem->task);
        OF_TRY(verify_direction(cone, u, min_margin / 2, is_found));
    }
    of_copy_vector(cone->space->p, cone->candidate, direction);
    return ODDSFIT_OK;
}

/* The coefficients that the subspace changes, and the signs that they are known to take. */
typedef struct {
    int64_t count;
    int64_t *columns;
    double *effects; // whitened, one row for each
    bool *can_increase, *can_decrease;
} sign_table;

/* Records the sign that a direction u of the cone gives to each coefficient. */
static void record_signs(const of_cone *cone, const double *u, const sign_table *table)
{
    for (int64_t i = 0; i < table->count; i++) {
        const double effect = of_dot(cone->dimension, table->effects + i * cone->dimension, u);
        table->can_increase[i] = table->can_increase[i] || effect > MIN_EFFECT;
        table->can_decrease[i] = table->can_decrease[i] || effect < -MIN_EFFECT;
    }
}

/* Looks for a direction u of the cone with u'target < 0, and records its signs. By Farkas's lemma
 * there is none if and only if `target` is a non-negative combination of the rows. Otherwise the
 * least-squares residual gives one. */
static oddsfit_status find_opposing_direction(of_cone *cone, const double *target, double *u,
                                              const sign_table *table)
{
    cone->nnls.member_count = 0;
    OF_TRY(of_check_cancellation(cone->problem->task));
    for (int round = 0; round < MAX_ROUND_COUNT; round++) {
        if (!of_solve_nnls(&cone->nnls, cone->rows, cone->row_count, cone->dimension + 1, target))
            break;
        if (cone->nnls.distance <= MIN_EFFECT) return ODDSFIT_OK;
        bool is_valid = false;
        get_residual_direction(cone, u);
        OF_TRY(verify_cone_member(cone, u, &is_valid));
        if (!is_valid) continue;
        record_signs(cone, u, table);
        return ODDSFIT_OK;
    }
    return of_fail_on_near_separation(cone->problem->task);
}

/* Returns true if coefficient i of the table has the effects of its predecessor, as the levels of a
 * factor do when the reference level is separated. */
static bool repeats_previous_effects(const sign_table *table, int64_t i, int64_t dimension)
{
    const double *effects = table->effects + i * dimension;
    for (int64_t j = 0; i > 0 && j < dimension; j++)
        if (fabs(effects[j] - effects[j - dimension]) > OF_TIE_TOLERANCE) return false;
    return i > 0;
}

/* Decides which signs coefficient i of the table can take, and sets its state. */
static oddsfit_status find_coefficient_state(of_cone *cone, const sign_table *table, int64_t i,
                                             oddsfit_state *state)
{
    const int64_t k = cone->dimension;
    double *u = cone->scratch + k, *target = u + k;
    *state = ODDSFIT_UNDETERMINED;
    if (i >= MIN_SIGN_COUNT && cone->nnls.multiplication_count >= SIGN_BUDGET) return ODDSFIT_OK;
    for (int sign = -1; sign <= 1; sign += 2) {
        if (sign > 0 ? table->can_decrease[i] : table->can_increase[i]) continue;
        of_copy_scaled(k, sign, table->effects + i * k, target);
        OF_TRY(find_opposing_direction(cone, target, u, table));
    }
    if (table->can_increase[i] != table->can_decrease[i])
        *state = table->can_increase[i] ? ODDSFIT_PLUS_INFINITY : ODDSFIT_MINUS_INFINITY;
    return ODDSFIT_OK;
}

oddsfit_status of_find_divergence_signs(of_cone *cone, oddsfit_state *states)
{
    const int64_t k = cone->dimension, p = cone->space->p;
    of_pool *pool = cone->pool;
    sign_table table = {.columns = OF_NEW(pool, int64_t, p),
                        .effects = OF_NEW(pool, double, (p * k)),
                        .can_increase = OF_NEW(pool, bool, p),
                        .can_decrease = OF_NEW(pool, bool, p)};
    if (pool->has_failed) return of_fail_no_memory(cone->problem->task->error);
    /* Stretching widens a narrow cone, which saves most of the pivots. */
    cone->stretch = fmin(MAX_STRETCH, 0.1 / compute_working_margin(cone, cone->interior));
    for (int64_t i = 0; i < cone->row_count; i++)
        whiten_vector(cone, cone->margins + i * k, cone->rows + i * (k + 1));
    for (int64_t j = 0; j < p; j++) {
        if (!of_get_coefficient_effects(cone->space, cone->problem->backend, j, cone->scratch))
            continue;
        whiten_vector(cone, cone->scratch, table.effects + table.count * k);
        table.columns[table.count++] = j;
    }
    record_signs(cone, cone->interior, &table);
    cone->nnls.dimension = k; // without the rows' trailing 1
    for (int64_t i = 0; i < table.count; i++) {
        if (repeats_previous_effects(&table, i, k))
            states[table.columns[i]] = states[table.columns[i - 1]];
        else
            OF_TRY(find_coefficient_state(cone, &table, i, &states[table.columns[i]]));
    }
    return ODDSFIT_OK;
}

/* The cone has an interior, so this is Gordan's alternative for its rows and the given ones. */
oddsfit_status of_check_margins_can_increase(of_cone *cone, const double *margins, int64_t count,
                                             int64_t stride, bool *can_increase)
{
    const int64_t k = cone->dimension;
    double *u = cone->scratch + k, *target = u + k;
    of_clear_vector(k, target);
    target[k] = 1;
    cone->nnls.dimension = k + 1;
    *can_increase = false;
    for (int round = 0; round < MAX_ROUND_COUNT; round++) {
        OF_TRY(reserve_rows(cone, count));
        double *rows = cone->rows + cone->row_count * (k + 1);
        for (int64_t i = 0; i < count; i++) {
            if (!whiten_vector(cone, margins + i * stride, rows + i * (k + 1))) return ODDSFIT_OK;
            rows[i * (k + 1) + k] = 1;
        }
        *can_increase = compute_min_margin(cone, rows, count, cone->interior) > MIN_EFFECT ||
                        cone->nnls.multiplication_count >= SIGN_BUDGET;
        if (*can_increase) return ODDSFIT_OK;
        cone->nnls.member_count = 0;
        if (!of_solve_nnls(&cone->nnls, cone->rows, cone->row_count + count, k + 1, target)) break;
        if (cone->nnls.distance <= MIN_EFFECT) return ODDSFIT_OK;
        get_residual_direction(cone, u);
        OF_TRY(verify_cone_member(cone, u, can_increase));
        if (*can_increase) return ODDSFIT_OK;
    }
    return of_fail_on_near_separation(cone->problem->task);
}
