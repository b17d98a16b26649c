/* Dense linear algebra on vectors and matrices of coefficients. Matrices are column-major, and
 * triangular ones are upper. */
#ifndef OF_LINALG_ALGEBRA_H
#define OF_LINALG_ALGEBRA_H

#include "base/task.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

static inline double of_dot(int64_t n, const double *a, const double *b)
{
    return cblas_ddot((int)n, a, 1, b, 1);
}

static inline double of_norm(int64_t n, const double *a) { return cblas_dnrm2((int)n, a, 1); }

/* Returns true if the entries and the sum of their squares are finite. */
static inline bool of_has_finite_norm(int64_t n, const double *a)
{
    return isfinite(of_dot(n, a, a));
}

/* to += factor * from */
static inline void of_add_scaled(int64_t n, double factor, const double *from, double *to)
{
    for (int64_t i = 0; i < n; i++) to[i] += factor * from[i];
}

/* to = factor * from */
static inline void of_copy_scaled(int64_t n, double factor, const double *from, double *to)
{
    for (int64_t i = 0; i < n; i++) to[i] = factor * from[i];
}

static inline void of_scale_vector(int64_t n, double factor, double *a)
{
    for (int64_t i = 0; i < n; i++) a[i] *= factor;
}

static inline void of_copy_vector(int64_t n, const double *from, double *to)
{
    memcpy(to, from, (size_t)n * sizeof *to);
}

static inline void of_clear_vector(int64_t n, double *a) { memset(a, 0, (size_t)n * sizeof *a); }

/* Copies the upper triangle's part of `columns` to the same rows of the lower triangle. */
static inline void of_mirror_columns(int64_t p, of_range columns, double *matrix)
{
    constexpr int64_t TILE = 16;
    for (int64_t first = 0; first < columns.end; first += TILE)
        for (int64_t j = of_max(first + 1, columns.first); j < columns.end; j++)
            for (int64_t i = first; i < of_min(j, first + TILE); i++)
                matrix[j + i * p] = matrix[i + j * p];
}

/* Copies the upper triangle to the lower. */
static inline void of_mirror_triangle(int64_t p, double *matrix)
{
    of_mirror_columns(p, (of_range){0, p}, matrix);
}

/* Returns the team size for a loop over the columns of a p x p matrix that visits each entry once.
 */
static inline int of_get_matrix_team_size(int thread_count, int64_t p)
{
    return of_get_team_size(of_count_threads(thread_count, p * p, 16'384));
}

/* Multiplies the upper triangle of the leading n columns by `factor`. */
void of_scale_triangle(int thread_count, int64_t n, double factor, double *matrix, int64_t stride);

/* How a level-3 operation on `column_count` columns is divided into strips of columns. */
typedef struct {
    int64_t width;
    int team_size;
} of_strips;

/* Wide strips suit BLAS. But the strips of a triangle differ in cost, so balancing the load needs
 * about three for each thread. */
static inline of_strips of_choose_strips(int64_t column_count, int thread_count)
{
    const int64_t width = of_max(32, of_min(128, of_round_up(column_count / 3 / thread_count, 16)));
    if (thread_count == 1 || column_count <= 128) return (of_strips){128, 1};
    return (of_strips){width,
                       of_get_team_size(of_count_threads(thread_count, column_count, width))};
}

/* Returns entry `index` of a fixed pseudorandom sequence, uniform with mean 0 and variance 1. */
static inline double of_get_pseudorandom(uint64_t index)
{
    return 3.4641016151377544 * ((double)(of_mix_bits(index) >> 11) * 0x1p-53 - 0.5);
}

/* Solves R x = b, or R' x = b, in place, for the leading n columns of R. */
static inline void of_solve_triangle(int64_t n, const double *r, int64_t stride, bool is_transposed,
                                     double *b)
{
    if (n == 0) return;
    cblas_dtrsv(CblasColMajor, CblasUpper, is_transposed ? CblasTrans : CblasNoTrans, CblasNonUnit,
                (int)n, r, (int)stride, b, 1);
}

/* As of_solve_triangle, on up to `thread_count` threads if R is too large for one core's cache. */
void of_solve_triangle_in_parallel(int thread_count, int64_t n, const double *r, int64_t stride,
                                   bool is_transposed, double *b);

/* The Cholesky factorisation A = R'R in place, from left to right. LAPACK either stops at the first
 * small pivot or reorders the columns. This function instead omits each column whose pivot does not
 * exceed min_pivots[j], and continues. An omitted column keeps its entries above the diagonal, and
 * its row becomes that of the identity. */
[[nodiscard]] oddsfit_status of_factor_cholesky(int64_t p, double *matrix, int64_t stride,
                                                const double *min_pivots, const of_task *task,
                                                double *pivots, bool *is_omitted);

/* Replaces a full symmetric matrix, which may be singular, by an upper triangular U with U U' equal
 * to it. */
[[nodiscard]] oddsfit_status of_factor_upper_root(int64_t p, double *matrix, const of_task *task);

/* inverse = R^-1, with zeros below the diagonal. */
void of_invert_triangle(int64_t p, const double *r, int thread_count, double *inverse);

#endif
