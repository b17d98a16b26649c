/* The null space of the design does not depend on the elimination order, and it determines the
 * aliased columns: column j depends on those to its left if and only if j is the last nonzero entry
 * of some null vector. Gaussian elimination of the null vectors, from the right, finds these j. */
#include "solver/alias_order.h"

#include "linalg/algebra.h"

#include <math.h>

/* Term i of a null vector v has the size |v[i]| norms[i]. Relative to the largest term, it is
 * rounding error up to the first limit, and certainly not from the second. */
constexpr double MAX_ROUNDING_TERM = 1e-12;
constexpr double MIN_SIGNIFICANT_TERM = 1e-8;

typedef struct {
    double *entries;
    double max_term;     // the largest that has contributed to it, which sets its rounding error
    int64_t last_column; // of the terms that are not rounding error; -1 if there is none
} null_vector;

static double get_relative_term(const of_basis *basis, const null_vector *vector, int64_t column)
{
    return fabs(vector->entries[column]) * basis->norms[column] / vector->max_term;
}

/* Moves last_column left past the terms that are rounding error, and clears those. */
static void trim_vector(const of_basis *basis, null_vector *vector)
{
    while (vector->last_column >= 0 &&
           get_relative_term(basis, vector, vector->last_column) <= MAX_ROUNDING_TERM)
        vector->entries[vector->last_column--] = 0;
}

/* Lists the null vectors, and returns true if each already ends at its own column. */
static bool collect_null_vectors(const of_basis *basis, null_vector *vectors, int64_t *count)
{
    bool is_ordered = true;
    for (int64_t j = 0; j < basis->p; j++) {
        if (!basis->is_aliased[j] || !basis->combinations[j]) continue;
        null_vector *vector = &vectors[(*count)++];
        *vector = (null_vector){.entries = basis->combinations[j], .last_column = basis->p - 1};
        for (int64_t i = 0; i < basis->p; i++)
            vector->max_term = fmax(vector->max_term, fabs(vector->entries[i]) * basis->norms[i]);
        while (vector->last_column > j &&
               get_relative_term(basis, vector, vector->last_column) <= MAX_ROUNDING_TERM)
            vector->entries[vector->last_column--] = 0;
        is_ordered = is_ordered && vector->last_column == j;
    }
    return is_ordered;
}

/* Returns the index of the vector that ends furthest right, with the largest last term. */
static int64_t choose_pivot(const of_basis *basis, const null_vector *vectors, int64_t count)
{
    int64_t best = 0;
    for (int64_t k = 1; k < count; k++) {
        const int64_t column = vectors[k].last_column, best_column = vectors[best].last_column;
        if (column > best_column || (column == best_column && column >= 0 &&
                                     get_relative_term(basis, &vectors[k], column) >
                                         get_relative_term(basis, &vectors[best], column)))
            best = k;
    }
    return best;
}

/* Clears the entry of `vector` at the last column of `pivot`, whose entry there is 1. */
static void eliminate_column(const of_basis *basis, const null_vector *pivot, null_vector *vector)
{
    const int64_t column = pivot->last_column;
    const double multiplier = vector->entries[column];
    if (get_relative_term(basis, vector, column) > MAX_ROUNDING_TERM) {
        of_add_scaled(column, -multiplier, pivot->entries, vector->entries);
        vector->max_term = fmax(vector->max_term, fabs(multiplier) * pivot->max_term);
    }
    vector->entries[column] = 0;
    if (vector->last_column == column) trim_vector(basis, vector);
}

/* Brings the vectors to reduced echelon form. Returns false if a pivot may be rounding error. */
static bool reduce_vectors(const of_basis *basis, null_vector *vectors, int64_t count)
{
    for (int64_t k = 0; k < count; k++) {
        const int64_t best = k + choose_pivot(basis, vectors + k, count - k);
        null_vector pivot = vectors[best];
        const int64_t column = pivot.last_column;
        if (column < 0 || get_relative_term(basis, &pivot, column) < MIN_SIGNIFICANT_TERM)
            return false;
        pivot.max_term /= fabs(pivot.entries[column]);
        of_scale_vector(column, 1 / pivot.entries[column], pivot.entries);
        pivot.entries[column] = 1;
        vectors[best] = vectors[k];
        vectors[k] = pivot;
        for (int64_t other = 0; other < count; other++)
            if (other != k) eliminate_column(basis, &pivot, &vectors[other]);
    }
    return true;
}

/* Takes the null vectors out of the basis. The replaced columns are then restored too, as they may
 * use columns that become aliased. */
static void detach_null_vectors(of_basis *basis)
{
    for (int64_t j = 0; j < basis->p; j++) {
        if (!basis->is_aliased[j] || !basis->combinations[j]) continue;
        basis->is_aliased[j] = false;
        basis->combinations[j] = nullptr;
    }
    of_clear_replacements(basis);
}

oddsfit_status of_reorder_aliases(of_basis *basis, bool is_exact, double *theta, bool *is_ambiguous,
                                  oddsfit_error *error)
{
    null_vector *vectors = OF_NEW(basis->pool, null_vector, basis->p);
    if (!vectors) return of_fail_no_memory(error);
    int64_t count = 0;
    *is_ambiguous = false;
    if (!collect_null_vectors(basis, vectors, &count)) {
        detach_null_vectors(basis);
        *is_ambiguous = !is_exact || !reduce_vectors(basis, vectors, count);
        for (int64_t k = 0; k < count; k++) {
            if (*is_ambiguous) {
                of_free_allocation(basis->pool, vectors[k].entries);
                continue;
            }
            basis->combinations[vectors[k].last_column] = vectors[k].entries;
            of_mark_aliased(basis, vectors[k].last_column, theta);
        }
    }
    of_free_allocation(basis->pool, vectors);
    return ODDSFIT_OK;
}
