/* Products and expansions of a covariance's square root, in its triangular and compact forms. */
#include "inference/covariance.h"

#include "linalg/algebra.h"

/* Fills `dense_indices` from the root's list of dense columns. */
static void index_dense_columns(const of_covariance *covariance)
{
    for (int64_t j = 0; j < covariance->coefficient_count; j++) covariance->dense_indices[j] = -1;
    for (int64_t k = 0; k < covariance->root.dense_count; k++)
        covariance->dense_indices[covariance->root.dense_columns[k]] = k;
}

oddsfit_status of_init_covariance(of_covariance *covariance, of_inverse_root root, of_pool *pool,
                                  oddsfit_error *error)
{
    *covariance = (of_covariance){
        .coefficient_count = root.size,
        .root = root,
        .dense_indices = root.dense_columns ? OF_NEW(pool, int64_t, root.size) : nullptr,
        .is_null_direction = OF_NEW(pool, bool, root.size)};
    if (pool->has_failed) return of_fail_no_memory(error);
    if (of_is_covariance_compact(covariance)) index_dense_columns(covariance);
    return ODDSFIT_OK;
}

void of_project_onto_root(const of_covariance *covariance, int64_t count, const double *vectors,
                          int64_t stride, double *images)
{
    const int64_t p = covariance->coefficient_count;
    if (of_is_covariance_compact(covariance)) {
        for (int64_t k = 0; k < count; k++)
            of_multiply_root_vector(&covariance->root, true, vectors + k * stride,
                                    images + k * stride);
        return;
    }
    if (p == 0 || count == 0) return;
    for (int64_t k = 0; k < count; k++)
        of_copy_vector(p, vectors + k * stride, images + k * stride);
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, (int)p, (int)count,
                1, covariance->root.dense, (int)p, images, (int)stride);
}

/* Rotates `vector` into `column` by a Givens rotation that makes vector[j] zero. This preserves the
 * sum of their outer products. Both are zero after entry j. */
static void rotate_into_column(int64_t j, double *vector, double *column)
{
    if (vector[j] == 0) return;
    const double norm = hypot(column[j], vector[j]);
    cblas_drot((int)j, column, 1, vector, 1, column[j] / norm, vector[j] / norm);
    column[j] = norm;
    vector[j] = 0;
}

/* This is an RQ factorisation: from the last column to the first, each column of the triangle
 * absorbs one row of the dense columns. */
const double *of_get_triangular_root(const of_covariance *covariance, of_pool *pool)
{
    const of_inverse_root *root = &covariance->root;
    const int64_t p = covariance->coefficient_count;
    if (!of_is_covariance_compact(covariance)) return root->dense;
    double *triangle = OF_NEW(pool, double, (p * p));
    double *remainder = OF_NEW(pool, double, (p * root->dense_count));
    if (pool->has_failed) return nullptr;
    of_copy_vector(p * root->dense_count, root->dense, remainder);
    for (int64_t j = p - 1; j >= 0; j--) {
        double *column = triangle + j * p;
        if (covariance->is_null_direction[j]) {
            of_copy_root_column(root, j, column);
            continue;
        }
        column[j] = root->diagonal[j];
        for (int64_t k = 0; k < root->dense_count; k++)
            if (!covariance->is_null_direction[root->dense_columns[k]])
                rotate_into_column(j, remainder + k * p, column);
    }
    of_free_allocation(pool, remainder);
    return triangle;
}

/* The norms are not taken from the diagonal of V, which may underflow. */
void of_compute_standard_errors(const of_covariance *covariance, int thread_count,
                                double *std_errors)
{
    const int64_t p = covariance->coefficient_count;
    if (of_is_covariance_compact(covariance)) {
        of_compute_root_row_norms(&covariance->root, std_errors);
        return;
    }
#pragma omp parallel for schedule(dynamic, 32) num_threads(of_get_matrix_team_size(thread_count, p))
    for (int64_t j = 0; j < p; j++)
        std_errors[j] = cblas_dnrm2((int)(p - j), covariance->root.dense + j + j * p, (int)p);
}

/* Writes the rows of V up to `columns.end` in `columns`, for a triangular root. */
static void multiply_triangular_strip(const of_covariance *covariance, of_range columns,
                                      double *matrix)
{
    const int64_t p = covariance->coefficient_count;
    const double *trailing = covariance->root.dense + columns.first * p;
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)columns.end,
                (int)(columns.end - columns.first), (int)(p - columns.first), 1, trailing, (int)p,
                trailing + columns.first, (int)p, 0, matrix + columns.first * p, (int)p);
}

/* The same for a compact root, with one product for each run of dense columns that has no null
 * direction. */
static void multiply_compact_strip(const of_covariance *covariance, of_range columns,
                                   double *matrix)
{
    const of_inverse_root *root = &covariance->root;
    const bool *is_null = covariance->is_null_direction;
    const int64_t p = covariance->coefficient_count;
    for (int64_t j = columns.first; j < columns.end; j++) {
        of_clear_vector(columns.end, matrix + j * p);
        if (!is_null[j]) matrix[j + j * p] = root->diagonal[j] * root->diagonal[j];
    }
    for (int64_t first = 0, end = 0; first < root->dense_count; first = ++end) {
        while (end < root->dense_count && !is_null[root->dense_columns[end]]) end++;
        const double *run = root->dense + first * p;
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)columns.end,
                    (int)(columns.end - columns.first), (int)(end - first), 1, run, (int)p,
                    run + columns.first, (int)p, 1, matrix + columns.first * p, (int)p);
    }
}

void of_expand_covariance(const of_covariance *covariance, int thread_count, double *matrix)
{
    const int64_t p = covariance->coefficient_count;
    const of_strips strips = of_choose_strips(p, thread_count);
#pragma omp parallel for schedule(dynamic) num_threads(strips.team_size)
    for (int64_t first = 0; first < p; first += strips.width) {
        const of_range columns = {first, of_min(p, first + strips.width)};
        if (of_is_covariance_compact(covariance))
            multiply_compact_strip(covariance, columns, matrix);
        else
            multiply_triangular_strip(covariance, columns, matrix);
        of_mirror_columns(p, columns, matrix);
    }
}

oddsfit_status of_densify_root_columns(of_covariance *covariance, const bool *needs_entries,
                                       of_pool *pool, oddsfit_error *error)
{
    of_inverse_root *root = &covariance->root;
    const int64_t p = covariance->coefficient_count;
    if (!of_is_covariance_compact(covariance)) return ODDSFIT_OK;
    int64_t dense_count = 0;
    for (int64_t j = 0; j < p; j++)
        dense_count += needs_entries[j] || covariance->dense_indices[j] >= 0;
    if (dense_count == root->dense_count) return ODDSFIT_OK;
    int64_t *dense_columns = OF_NEW(pool, int64_t, dense_count);
    double *dense = OF_NEW(pool, double, (dense_count * p));
    if (pool->has_failed) return of_fail_no_memory(error);
    for (int64_t j = 0, k = 0; j < p; j++) {
        if (!needs_entries[j] && covariance->dense_indices[j] < 0) continue;
        of_copy_root_column(root, j, dense + k * p);
        root->diagonal[j] = 0;
        dense_columns[k++] = j;
    }
    of_free_allocation(pool, root->dense);
    *root = (of_inverse_root){p, dense_count, dense_columns, dense, root->diagonal};
    index_dense_columns(covariance);
    return ODDSFIT_OK;
}

void of_set_null_direction(of_covariance *covariance, int64_t column, const double *direction)
{
    double *entries = of_get_dense_root_column(covariance, column);
    covariance->is_null_direction[column] = true;
    if (entries)
        of_copy_vector(covariance->coefficient_count, direction, entries);
    else
        covariance->root.diagonal[column] = direction[column];
}
