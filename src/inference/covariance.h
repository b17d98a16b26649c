/* The covariance V of a model's coefficients. Tests, intervals and effects use only this type, and
 * so do not depend on the variance estimator.
 *
 * It is stored as a square root A, which keeps twice the digits of V under a change of coordinates.
 * A is upper triangular, or else compact: a diagonal and a few dense columns. A column of A for
 * which `is_null_direction` is set is not part of V = A A'. It is a direction in which the active
 * rows do not determine the coefficients, and a linear combination is estimable only if it is
 * orthogonal to all such directions. Null direction k has no entry after row k. */
#ifndef OF_INFERENCE_COVARIANCE_H
#define OF_INFERENCE_COVARIANCE_H

#include "linalg/inverse_root.h"

typedef struct {
    int64_t coefficient_count;
    of_inverse_root root;
    int64_t *dense_indices; // if compact: each column's index in root.dense, or -1; else nullptr
    bool *is_null_direction;
    int64_t cluster_count; // 0 unless the estimator is clustered
} of_covariance;

/* Makes `covariance` that of `root`, which it borrows, with no null directions. */
[[nodiscard]] oddsfit_status of_init_covariance(of_covariance *covariance, of_inverse_root root,
                                                of_pool *pool, oddsfit_error *error);

static inline bool of_is_covariance_compact(const of_covariance *covariance)
{
    return covariance->dense_indices != nullptr;
}

/* Returns the entries of a column of A, or nullptr if it has only root.diagonal[column]. */
static inline double *of_get_dense_root_column(const of_covariance *covariance, int64_t column)
{
    const int64_t index = covariance->dense_indices ? covariance->dense_indices[column] : column;
    return index < 0 ? nullptr : covariance->root.dense + index * covariance->coefficient_count;
}

static inline double of_get_root_entry(const of_covariance *covariance, int64_t row, int64_t column)
{
    const double *entries = of_get_dense_root_column(covariance, column);
    if (entries) return entries[row];
    return row == column ? covariance->root.diagonal[column] : 0;
}

/* Sets each of `count` images to A' times the corresponding vector. In both arrays, which must not
 * overlap, the vectors are `stride` apart. */
void of_project_onto_root(const of_covariance *covariance, int64_t count, const double *vectors,
                          int64_t stride, double *images);

/* Returns a full upper triangular root with the same V and the same null directions, or nullptr if
 * memory ran out. Only a compact root is expanded, into `pool`, at a cost of O(p^2 dense_count). */
const double *of_get_triangular_root(const of_covariance *covariance, of_pool *pool);

/* Writes the norms of the rows of A. Call it before null directions are added. */
void of_compute_standard_errors(const of_covariance *covariance, int thread_count,
                                double *std_errors);

/* Writes both triangles of V. If A is triangular, call it before null directions are added. */
void of_expand_covariance(const of_covariance *covariance, int thread_count, double *matrix);

/* Gives each column of A for which `needs_entries` is set a dense column, so that it can hold any
 * direction. `pool` is the one that owns the root. */
[[nodiscard]] oddsfit_status of_densify_root_columns(of_covariance *covariance,
                                                     const bool *needs_entries, of_pool *pool,
                                                     oddsfit_error *error);

/* Replaces a zero column of A by a null direction. A column that is not dense takes only
 * direction[column]. */
void of_set_null_direction(of_covariance *covariance, int64_t column, const double *direction);

#endif
