/* A Hessian in the basis T, with its Cholesky factor. It gives the Newton step, tells which columns
 * are ill-conditioned, and at the optimum gives the covariance. */
#ifndef OF_SOLVER_FACTORED_HESSIAN_H
#define OF_SOLVER_FACTORED_HESSIAN_H

#include "linalg/linear_solver.h"
#include "solver/basis.h"

typedef struct {
    int64_t p;
    of_basis *basis;
    const of_backend *backend;
    of_linear_solver solver; // its matrix is T'HT, and after factoring the Cholesky factor

    /* How the Hessian was formed. */
    double *theta;
    of_hessian_weighting weighting;
    bool is_float32; // its products have single precision or less
    double damping;
    int64_t sample_interval; // above 1, it is from that fraction of the rows, times `sample_scale`
    double sample_scale;

    /* What the pass returned with it. */
    int64_t row_count;
    double curvature;
    double *original_diagonal, *max_magnitudes; // before the change of basis
    double *basis_max_magnitudes;

    /* Among one predictor's columns, the first that may be a product of variables. It is the column
     * count if none may be, or if an earlier column is aliased only to the data's precision. */
    int64_t first_product_column;

    /* The results of of_factor_hessian. */
    bool is_finite;
    double *diagonal;       // of T'HT
    double *rounding_norms; // of each column: the norm of the data's own rounding errors
    const double *pivots;
    const bool *is_omitted; // from the factor: the column is aliased, or its pivot is too small
    bool *is_weak; // not aliased, but so nearly dependent on earlier columns that accuracy is lost
    int64_t weak_count;

    of_inverse_root inverse_root; // valid if `is_inverted`
    bool is_inverted;
    double *scratch;
} of_factored_hessian;

/* Allocates a Hessian whose diagonal block is basis->block. Check pool->has_failed. */
of_factored_hessian of_create_factored_hessian(const of_backend *backend, of_basis *basis,
                                               const of_task *task, of_pool *pool);

/* Replaces the storage and the basis by those of a dense Hessian, which must then be formed again.
 * Aliased columns stay aliased. */
[[nodiscard]] oddsfit_status of_make_hessian_dense(of_factored_hessian *hessian, of_pool *pool);

/* Returns a pass result whose Hessian arrays are those of `hessian`. */
of_pass_result of_make_hessian_result(const of_factored_hessian *hessian);

/* Records the pass that filled the result of of_make_hessian_result. A Hessian from a sample of the
 * rows is scaled up by the ratio of the total curvatures. */
void of_record_hessian_pass(of_factored_hessian *hessian, const of_pass_request *request,
                            const of_pass_result *result);

/* Factors the matrix in place, and finds the weak columns. */
[[nodiscard]] oddsfit_status of_factor_hessian(of_factored_hessian *hessian);

/* Returns true if the curvature along some direction has underflowed, so that the factor does not
 * describe that direction. */
static inline bool of_is_hessian_singular(const of_factored_hessian *hessian)
{
    return hessian->weak_count > 0 || hessian->damping > 0;
}

/* Replaces each weak column of the basis by its residual from the earlier columns, after which the
 * Hessian must be formed again. Returns false if memory ran out. */
bool of_refine_basis(const of_factored_hessian *hessian);

/* Returns the squared norm below which the residual of column j is negligible or rounding error. */
double of_get_alias_limit(const of_factored_hessian *hessian, int64_t j);

/* The same for a column that may be a product with a variable far from 0, such as a timestamp. Its
 * norm then reflects that variable's origin, so only rounding error is negligible. */
double of_get_product_alias_limit(const of_factored_hessian *hessian, int64_t j);

/* v = H^-1 v, over the columns that are not omitted. */
void of_solve_hessian(const of_factored_hessian *hessian, double *v);

/* Returns an upper bound on |x'v| over the Hessian's unsaturated rows, which is the largest change
 * that a step v can make to a linear predictor. */
double of_bound_eta_change(const of_factored_hessian *hessian, const double *v);

/* Returns true if an estimate of the largest variance of a fitted linear predictor is below 2. */
bool of_is_well_determined(const of_factored_hessian *hessian);

/* Sets hessian->inverse_root to F, with F F' = (T'HT)^-1 and zeros for the omitted columns. */
void of_invert_hessian(of_factored_hessian *hessian);

/* Computes the same F into `pool`, for the caller to keep or modify. */
[[nodiscard]] oddsfit_status of_compute_inverse_root(const of_factored_hessian *hessian,
                                                     of_pool *pool, of_inverse_root *root);

/* Returns log det(H), over the columns that are not omitted. */
static inline double of_get_hessian_log_determinant(const of_factored_hessian *hessian)
{
    return of_get_log_determinant(&hessian->solver);
}

#endif
