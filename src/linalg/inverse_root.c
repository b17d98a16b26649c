/* Products and norms of an inverse root in either of its forms. */
#include "linalg/inverse_root.h"

#include "linalg/algebra.h"

void of_copy_root_column(const of_inverse_root *root, int64_t column, double *values)
{
    const int64_t p = root->size;
    for (int64_t k = root->dense_columns ? 0 : column; k < root->dense_count; k++) {
        if (root->dense_columns && root->dense_columns[k] != column) continue;
        of_copy_vector(p, root->dense + k * p, values);
        return;
    }
    of_clear_vector(p, values);
    values[column] = root->diagonal[column];
}

void of_multiply_root_vector(const of_inverse_root *root, bool is_transposed, const double *vector,
                             double *product)
{
    const int64_t p = root->size;
    if (p == 0) return;
    if (!root->dense_columns) {
        of_copy_vector(p, vector, product);
        cblas_dtrmv(CblasColMajor, CblasUpper, is_transposed ? CblasTrans : CblasNoTrans,
                    CblasNonUnit, (int)p, root->dense, (int)p, product, 1);
        return;
    }
    for (int64_t j = 0; j < p; j++) product[j] = root->diagonal[j] * vector[j];
    for (int64_t k = 0; k < root->dense_count; k++) {
        const int64_t column = root->dense_columns[k];
        if (is_transposed)
            product[column] = of_dot(p, root->dense + k * p, vector);
        else
            of_add_scaled(p, vector[column], root->dense + k * p, product);
    }
}

void of_compute_root_row_norms(const of_inverse_root *root, double *norms)
{
    const int64_t p = root->size;
    for (int64_t j = 0; j < p; j++) {
        const int64_t first = root->dense_columns ? 0 : j;
        norms[j] =
            cblas_dnrm2((int)(root->dense_count - first), root->dense + j + first * p, (int)p);
        if (root->diagonal) norms[j] = hypot(norms[j], root->diagonal[j]);
    }
}

void of_compute_root_variances(const of_inverse_root *root, double *variances)
{
    const int64_t p = root->size;
    for (int64_t j = 0; j < p; j++)
        variances[j] = root->diagonal ? root->diagonal[j] * root->diagonal[j] : 0;
    for (int64_t k = 0; k < root->dense_count; k++) {
        const double *column = root->dense + k * p;
        const int64_t length = root->dense_columns ? p : k + 1;
        for (int64_t j = 0; j < length; j++) variances[j] += column[j] * column[j];
    }
}
