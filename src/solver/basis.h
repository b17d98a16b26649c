/* The basis T in which Hessians are formed, and the record of aliased columns.
 *
 * Cholesky factorisation squares the condition number. So a column that is nearly a combination of
 * earlier ones is replaced by its residual from them, row by row before any product is formed,
 * which restores the accuracy. T is the identity except in those few columns. It is unit triangular
 * in the linear solver's elimination order, where the diagonal block, if any, comes first. */
#ifndef OF_SOLVER_BASIS_H
#define OF_SOLVER_BASIS_H

#include "backend/backend.h"

typedef struct {
    of_pool *pool;
    int64_t p;
    of_range block; // the Hessian's diagonal block, whose columns are never replaced

    /* Column j of T, or nullptr for that of the identity. If column j is aliased, this is instead a
     * null vector of the active rows, whose last nonzero entry is a 1 at j. */
    double **combinations;
    bool *is_aliased;   // theta[j] stays 0
    bool is_rank_known; // `is_aliased` is final for the current active rows

    double *norms, *max_magnitudes; // of each column, over the active rows when the rank was found

    int64_t *replaced_columns; // storage for of_get_basis_change
    const double **replaced_combinations;
} of_basis;

/* Allocates the identity basis. Check pool->has_failed. */
of_basis of_create_basis(int64_t p, of_range block, of_pool *pool);

/* Restores the identity, with no aliased column and an unknown rank. */
void of_reset_basis(of_basis *basis);

/* Restores the identity in each column that is not aliased. */
void of_clear_replacements(of_basis *basis);

/* Lists the replaced columns for a pass. The result is valid until the basis changes. */
of_basis_change of_get_basis_change(const of_basis *basis);

/* In place: v = T v, v = T' v and v = T^-1 v. Aliased columns count as those of the identity. */
void of_apply_basis(const of_basis *basis, double *v);
void of_apply_transposed_basis(const of_basis *basis, double *v);
void of_apply_inverse_basis(const of_basis *basis, double *v);

/* Copies `combination` to column j of T. Returns false if memory ran out. */
bool of_set_basis_column(of_basis *basis, int64_t j, const double *combination);

/* Marks column j as aliased, and uses its null vector to clear entry j of `theta` and of the other
 * combinations, which changes none of their products with the active rows. */
void of_mark_aliased(of_basis *basis, int64_t j, double *theta);

/* Returns values[j] plus the sum of |combinations[j][i]| values[i] over the other columns i. It
 * bounds the rounding error or the size of a replaced column, from those of its terms. */
double of_sum_combination_terms(const of_basis *basis, int64_t j, const double *values);

#endif
