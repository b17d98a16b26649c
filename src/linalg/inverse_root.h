/* A square root F of the inverse of a Hessian: F F' = H^-1. For a dense Hessian, F is upper
 * triangular. For a bordered one, each column of the diagonal block has only its diagonal entry, so
 * that H^-1 is a diagonal matrix plus a matrix of low rank. */
#ifndef OF_INVERSE_ROOT_H
#define OF_INVERSE_ROOT_H

#include "base/base.h"

typedef struct {
    int64_t size, dense_count;
    const int64_t *dense_columns; // ascending; nullptr: all, and `dense` is upper triangular
    double *dense;                // size x dense_count, column-major
    double *diagonal; // F[j, j] for every other column and 0 for the dense ones; or nullptr
} of_inverse_root;

/* Copies column `column` of F to `values`. */
void of_copy_root_column(const of_inverse_root *root, int64_t column, double *values);

/* product = F vector, or F' vector. The two arrays must not overlap. */
void of_multiply_root_vector(const of_inverse_root *root, bool is_transposed, const double *vector,
                             double *product);

/* Sets norms[j] to the norm of row j of F, which is the square root of H^-1[j, j]. It does not
 * underflow or overflow where its square would. */
void of_compute_root_row_norms(const of_inverse_root *root, double *norms);

/* Sets variances[j] to H^-1[j, j]. This is faster than of_compute_root_row_norms. */
void of_compute_root_variances(const of_inverse_root *root, double *variances);

#endif
