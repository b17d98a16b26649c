/* Products with the basis T, and its updates. */
#include "solver/basis.h"

#include "linalg/algebra.h"
#include "linalg/hessian.h"

of_basis of_create_basis(int64_t p, of_range block, of_pool *pool)
{
    return (of_basis){.pool = pool,
                      .p = p,
                      .block = block,
                      .combinations = OF_NEW(pool, double *, p),
                      .is_aliased = OF_NEW(pool, bool, p),
                      .norms = OF_NEW(pool, double, p),
                      .max_magnitudes = OF_NEW(pool, double, p),
                      .replaced_columns = OF_NEW(pool, int64_t, p),
                      .replaced_combinations = OF_NEW(pool, const double *, p)};
}

void of_clear_replacements(of_basis *basis)
{
    for (int64_t j = 0; j < basis->p; j++) {
        if (basis->is_aliased[j]) continue;
        of_free_allocation(basis->pool, basis->combinations[j]);
        basis->combinations[j] = nullptr;
    }
}

void of_reset_basis(of_basis *basis)
{
    for (int64_t j = 0; j < basis->p; j++) basis->is_aliased[j] = false;
    of_clear_replacements(basis);
    basis->is_rank_known = false;
}

/* Returns column j of T, or nullptr if it is that of the identity. */
static const double *get_replacement(const of_basis *basis, int64_t j)
{
    return basis->is_aliased[j] ? nullptr : basis->combinations[j];
}

of_basis_change of_get_basis_change(const of_basis *basis)
{
    int64_t count = 0;
    for (int64_t j = 0; j < basis->p; j++) {
        if (!get_replacement(basis, j)) continue;
        basis->replaced_columns[count] = j;
        basis->replaced_combinations[count++] = get_replacement(basis, j);
    }
    return (of_basis_change){count, basis->replaced_columns, basis->replaced_combinations};
}

/* Returns the columns after j that are eliminated before it: the diagonal block, or none. */
static of_range get_later_support(const of_basis *basis, int64_t j)
{
    return j < basis->block.first ? basis->block : (of_range){};
}

/* v += factor * combinations[j], except in entry j. */
static void add_combination(const of_basis *basis, int64_t j, double factor, double *v)
{
    const double *combination = basis->combinations[j];
    const of_range later = get_later_support(basis, j);
    of_add_scaled(j, factor, combination, v);
    of_add_scaled(later.end - later.first, factor, combination + later.first, v + later.first);
}

void of_apply_basis(const of_basis *basis, double *v)
{
    for (int64_t j = 0; j < basis->p; j++)
        if (get_replacement(basis, j) && v[j] != 0) add_combination(basis, j, v[j], v);
}

void of_apply_transposed_basis(const of_basis *basis, double *v)
{
    for (int64_t j = basis->p - 1; j >= 0; j--) {
        const double *combination = get_replacement(basis, j);
        if (!combination) continue;
        const of_range later = get_later_support(basis, j);
        v[j] += of_dot(j, combination, v) +
                of_dot(later.end - later.first, combination + later.first, v + later.first);
    }
}

void of_apply_inverse_basis(const of_basis *basis, double *v)
{
    for (int64_t j = basis->p - 1; j >= 0; j--)
        if (get_replacement(basis, j)) add_combination(basis, j, -v[j], v);
}

bool of_set_basis_column(of_basis *basis, int64_t j, const double *combination)
{
    if (!basis->combinations[j]) basis->combinations[j] = OF_NEW(basis->pool, double, basis->p);
    if (basis->combinations[j]) of_copy_vector(basis->p, combination, basis->combinations[j]);
    return basis->combinations[j] != nullptr;
}

/* Clears v[j] by subtracting a multiple of the null vector of the aliased column j. */
static void eliminate_entry(const of_basis *basis, int64_t j, double *v)
{
    if (basis->combinations[j] && v[j] != 0) add_combination(basis, j, -v[j], v);
    v[j] = 0;
}

void of_mark_aliased(of_basis *basis, int64_t j, double *theta)
{
    basis->is_aliased[j] = true;
    eliminate_entry(basis, j, theta);
    for (int64_t k = of_is_in_range(basis->block, j) ? 0 : j + 1; k < basis->p; k++)
        if (basis->combinations[k] && k != j) eliminate_entry(basis, j, basis->combinations[k]);
}

double of_sum_combination_terms(const of_basis *basis, int64_t j, const double *values)
{
    const double *combination = basis->combinations[j];
    if (!combination) return values[j];
    const of_range later = get_later_support(basis, j);
    double sum = values[j];
    for (int64_t i = 0; i < j; i++) sum += fabs(combination[i]) * values[i];
    for (int64_t i = later.first; i < later.end; i++) sum += fabs(combination[i]) * values[i];
    return sum;
}
