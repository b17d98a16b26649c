/* Factors a Hessian, and decides which of its pivots are too inaccurate to use. */
#include "solver/factored_hessian.h"

#include "linalg/algebra.h"

#include <float.h>
#include <math.h>

/* The smallest ratio of a pivot to its diagonal entry. Its inverse is the growth of errors. */
constexpr double MIN_FLOAT64_PIVOT = 1e-5;
constexpr double MIN_FLOAT32_PIVOT = 1e-4;
/* Through several columns together, errors may grow by this further factor. */
constexpr double MAX_JOINT_GROWTH = 30;
constexpr int64_t GROWTH_PROBE_COUNT = 3;

constexpr double PRODUCT_ALIASING_TOLERANCE = 1e-13;
constexpr double MAX_RELATIVE_CENTRE = 1e6; // a column's median divided by its spread

/* A matrix does not say which columns are products. If one column is far from 0, any may be. */
static int64_t find_first_product_column(const of_backend *backend)
{
    for (int64_t j = 0; j < backend->column_count; j++)
        if (fabs(backend->centre[j] * backend->scale[j]) > MAX_RELATIVE_CENTRE) return 0;
    return backend->column_count;
}

static void create_solver(of_factored_hessian *hessian, const of_task *task, of_pool *pool)
{
    hessian->solver = of_create_linear_solver(hessian->p, hessian->basis->block, task, pool);
    hessian->pivots = hessian->solver.pivots;
    hessian->is_omitted = hessian->solver.is_omitted;
    hessian->inverse_root = of_create_inverse_root(&hessian->solver, pool);
    hessian->is_inverted = false;
}

of_factored_hessian of_create_factored_hessian(const of_backend *backend, of_basis *basis,
                                               const of_task *task, of_pool *pool)
{
    const int64_t p = backend->coefficient_count;
    of_factored_hessian hessian = {.p = p,
                                   .basis = basis,
                                   .backend = backend,
                                   .theta = OF_NEW(pool, double, p),
                                   .original_diagonal = OF_NEW(pool, double, p),
                                   .max_magnitudes = OF_NEW(pool, double, p),
                                   .basis_max_magnitudes = OF_NEW(pool, double, p),
                                   .first_product_column = find_first_product_column(backend),
                                   .diagonal = OF_NEW(pool, double, p),
                                   .rounding_norms = OF_NEW(pool, double, p),
                                   .is_weak = OF_NEW(pool, bool, p),
                                   .scratch = OF_NEW(pool, double, p)};
    create_solver(&hessian, task, pool);
    return hessian;
}

oddsfit_status of_make_hessian_dense(of_factored_hessian *hessian, of_pool *pool)
{
    const of_task *task = hessian->solver.task;
    if (hessian->solver.matrix.structure == OF_HESSIAN_DENSE) return ODDSFIT_OK;
    of_free_hessian(&hessian->solver.matrix, pool);
    of_free_allocation(pool, hessian->inverse_root.dense);
    of_clear_replacements(hessian->basis);
    hessian->basis->block = (of_range){};
    create_solver(hessian, task, pool);
    return pool->has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}

of_pass_result of_make_hessian_result(const of_factored_hessian *hessian)
{
    const of_hessian *matrix = &hessian->solver.matrix;
    const bool is_dense = matrix->structure == OF_HESSIAN_DENSE;
    return (of_pass_result){.hessian = {.matrix = is_dense ? matrix->dense : nullptr,
                                        .bordered = is_dense ? nullptr : matrix,
                                        .original_diagonal = hessian->original_diagonal,
                                        .max_magnitudes = hessian->max_magnitudes,
                                        .basis_max_magnitudes = hessian->basis_max_magnitudes}};
}

void of_record_hessian_pass(of_factored_hessian *hessian, const of_pass_request *request,
                            const of_pass_result *result)
{
    const bool is_sampled = request->hessian.sample_stride > 1 && result->hessian.curvature > 0;
    of_copy_vector(hessian->p, request->theta, hessian->theta);
    hessian->weighting = request->hessian.weighting;
    hessian->is_float32 = request->hessian.precision != OF_FLOAT64_PRODUCTS;
    hessian->damping = request->hessian.damping;
    hessian->sample_interval = of_max(1, request->hessian.sample_stride);
    hessian->sample_scale = is_sampled ? result->curvature / result->hessian.curvature : 1;
    hessian->row_count = result->hessian.row_count;
    hessian->curvature = hessian->sample_scale * result->hessian.curvature;
    if (!is_sampled) return;
    of_scale_vector(hessian->p, hessian->sample_scale, hessian->original_diagonal);
    of_scale_hessian(&hessian->solver.matrix, hessian->sample_scale,
                     hessian->solver.task->thread_count);
}

/* The data is rounded relative to its values before centring. */
static void compute_rounding_norms(const of_factored_hessian *hessian)
{
    const double constant_norm = sqrt(hessian->curvature);
    for (int64_t j = 0; j < hessian->p; j++) {
        const double centre = fabs(hessian->backend->centre[j] * hessian->backend->scale[j]);
        hessian->rounding_norms[j] =
            DBL_EPSILON * (sqrt(hessian->original_diagonal[j]) + centre * constant_norm);
    }
}

static double compute_alias_limit(const of_factored_hessian *hessian, int64_t j, double tolerance)
{
    const double rounding = of_sum_combination_terms(hessian->basis, j, hessian->rounding_norms);
    return fmax(tolerance * tolerance * hessian->original_diagonal[j], rounding * rounding);
}

double of_get_product_alias_limit(const of_factored_hessian *hessian, int64_t j)
{
    return compute_alias_limit(hessian, j, PRODUCT_ALIASING_TOLERANCE);
}

double of_get_alias_limit(const of_factored_hessian *hessian, int64_t j)
{
    const of_backend *backend = hessian->backend;
    if (j % backend->column_count >= hessian->first_product_column)
        return of_get_product_alias_limit(hessian, j);
    return compute_alias_limit(
        hessian, j, backend->excluded.count > 0 ? OF_TIE_TOLERANCE : OF_ALIASING_TOLERANCE);
}

/* Every pivot can be acceptable while a chain of columns magnifies errors hugely. The growth in
 * column j is the mean square of entry j of R'^-1 v, for random v scaled by the columns' norms. */
static void mark_weak_chains(const of_factored_hessian *hessian, double max_growth)
{
    double *v = hessian->scratch;
    for (int64_t probe = 0; probe < GROWTH_PROBE_COUNT; probe++) {
        for (int64_t j = 0; j < hessian->p; j++)
            v[j] = sqrt(hessian->diagonal[j]) *
                   of_get_pseudorandom((uint64_t)(j * GROWTH_PROBE_COUNT + probe));
        hessian->solver.ops->solve_factor(&hessian->solver, true, v);
        for (int64_t j = 0; j < hessian->p; j++)
            if (!hessian->is_omitted[j] && v[j] * v[j] > max_growth) hessian->is_weak[j] = true;
    }
}

oddsfit_status of_factor_hessian(of_factored_hessian *hessian)
{
    const int64_t p = hessian->p;
    const of_basis *basis = hessian->basis;
    const double min_ratio = hessian->is_float32 ? MIN_FLOAT32_PIVOT : MIN_FLOAT64_PIVOT;
    double *min_pivots = hessian->scratch;
    hessian->is_finite = true;
    hessian->is_inverted = false;
    compute_rounding_norms(hessian);
    for (int64_t j = 0; j < p; j++) {
        hessian->diagonal[j] = *of_get_diagonal_entry(&hessian->solver.matrix, j);
        hessian->is_finite = hessian->is_finite && isfinite(hessian->diagonal[j]);
        min_pivots[j] = basis->is_aliased[j] ? INFINITY : min_ratio * hessian->diagonal[j];
        if (!basis->is_rank_known)
            min_pivots[j] = fmax(min_pivots[j], of_get_alias_limit(hessian, j));
    }
    OF_TRY(hessian->solver.ops->factor_hessian(&hessian->solver, min_pivots));
    for (int64_t j = 0; j < p; j++)
        hessian->is_weak[j] = hessian->is_omitted[j] && !basis->is_aliased[j];
    mark_weak_chains(hessian, MAX_JOINT_GROWTH / min_ratio);
    hessian->weak_count = 0;
    for (int64_t j = 0; j < p; j++) hessian->weak_count += hessian->is_weak[j];
    return ODDSFIT_OK;
}

bool of_refine_basis(const of_factored_hessian *hessian)
{
    double *combination = hessian->scratch;
    for (int64_t j = 0; j < hessian->p; j++) {
        if (!hessian->is_weak[j] || hessian->diagonal[j] == 0 ||
            of_is_in_range(hessian->basis->block, j))
            continue;
        hessian->solver.ops->compute_residual_combination(&hessian->solver, j, combination);
        of_apply_basis(hessian->basis, combination);
        if (!of_set_basis_column(hessian->basis, j, combination)) return false;
    }
    return true;
}

void of_solve_hessian(const of_factored_hessian *hessian, double *v)
{
    of_apply_transposed_basis(hessian->basis, v);
    of_solve_system(&hessian->solver, v);
    of_apply_basis(hessian->basis, v);
}

double of_bound_eta_change(const of_factored_hessian *hessian, const double *v)
{
    double bound = 0;
    of_copy_vector(hessian->p, v, hessian->scratch);
    of_apply_inverse_basis(hessian->basis, hessian->scratch);
    for (int64_t j = 0; j < hessian->p; j++)
        bound += fabs(hessian->scratch[j]) * hessian->basis_max_magnitudes[j];
    return bound;
}

bool of_is_well_determined(const of_factored_hessian *hessian)
{
    const of_basis *basis = hessian->basis;
    double variance = 0;
    for (int64_t j = 0; j < hessian->p; j++) {
        const double magnitude = fmax(hessian->basis_max_magnitudes[j],
                                      basis->combinations[j] ? 0 : basis->max_magnitudes[j]);
        if (!hessian->is_omitted[j]) variance += magnitude * magnitude / hessian->pivots[j];
    }
    return variance < 2;
}

void of_invert_hessian(of_factored_hessian *hessian)
{
    if (hessian->is_inverted) return;
    hessian->solver.ops->compute_inverse_root(&hessian->solver, &hessian->inverse_root);
    hessian->is_inverted = true;
}

oddsfit_status of_compute_inverse_root(const of_factored_hessian *hessian, of_pool *pool,
                                       of_inverse_root *root)
{
    const of_inverse_root *cached = &hessian->inverse_root;
    *root = of_create_inverse_root(&hessian->solver, pool);
    if (pool->has_failed) return of_fail_no_memory(hessian->solver.task->error);
    if (!hessian->is_inverted) {
        hessian->solver.ops->compute_inverse_root(&hessian->solver, root);
        return ODDSFIT_OK;
    }
    of_copy_in_parallel(hessian->solver.task->thread_count, root->size * root->dense_count,
                        cached->dense, root->dense);
    if (root->diagonal) of_copy_vector(root->size, cached->diagonal, root->diagonal);
    return ODDSFIT_OK;
}
