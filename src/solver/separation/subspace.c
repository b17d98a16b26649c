/* Builds the null space of the active rows from the basis, and restricts it by elimination. */
#include "solver/separation/subspace.h"

#include "linalg/algebra.h"

#include <math.h>

/* Copies the null vector of column j. Terms that are negligible beside the largest are rounding
 * error, and stay 0. */
static void copy_null_vector(const of_basis *basis, int64_t j, double *entries, int64_t stride)
{
    const double *null_vector = basis->combinations[j];
    double max_term = basis->norms[j];
    for (int64_t i = 0; null_vector && i < j; i++)
        max_term = fmax(max_term, fabs(null_vector[i]) * basis->norms[i]);
    for (int64_t i = 0; null_vector && i < j; i++)
        if (fabs(null_vector[i]) * basis->norms[i] > OF_ALIASING_TOLERANCE * max_term)
            entries[i * stride] = null_vector[i];
    entries[j * stride] = 1;
}

oddsfit_status of_find_null_space(const of_problem *problem, const bool *is_skipped, of_pool *pool,
                                  of_subspace *space)
{
    const bool *is_aliased = problem->basis.is_aliased;
    *space = (of_subspace){.p = problem->p, .row_count = problem->backend->excluded.count};
    for (int64_t j = 0; j < problem->p; j++) space->count += is_aliased[j] && !is_skipped[j];
    space->matrix = OF_NEW(pool, double, (space->p * space->count));
    if (!space->matrix) return of_fail_no_memory(problem->task->error);
    for (int64_t j = 0, k = 0; j < problem->p; j++)
        if (is_aliased[j] && !is_skipped[j])
            copy_null_vector(&problem->basis, j, space->matrix + k++, space->count);
    return ODDSFIT_OK;
}

/* A huge multiple of the level direction ranks its rows last, and changes no other margin. */
oddsfit_status of_fetch_constraining_rows(const of_subspace *space, of_backend *backend,
                                          const double *direction, int64_t count,
                                          of_directions outputs, double *margins)
{
    if (count == 0) return ODDSFIT_OK;
    if (!space->level_direction)
        return of_get_min_margin_rows(backend, direction, count, outputs, margins);
    of_copy_vector(space->p, direction, space->scratch);
    of_add_scaled(space->p, 1e200, space->level_direction, space->scratch);
    return of_get_min_margin_rows(backend, space->scratch, count, outputs, margins);
}

/* Subtracts from each column k of a row-major matrix the multiple row[k] / row[pivot] of column
 * `pivot`, and removes that column. A result that has cancelled to rounding error becomes 0. */
static void eliminate_column(double *matrix, int64_t row_count, int64_t column_count, int64_t pivot,
                             const double *row)
{
    double *output = matrix;
    for (const double *input = matrix; input < matrix + row_count * column_count;
         input += column_count) {
        const double multiplier = input[pivot] / row[pivot];
        for (int64_t k = 0; k < column_count; k++) {
            const double value = input[k] - multiplier * row[k];
            if (k != pivot) *output++ = fabs(value) > OF_TIE_TOLERANCE * fabs(input[k]) ? value : 0;
        }
    }
}

void of_restrict_subspace(of_subspace *space, double *rows, int64_t row_count)
{
    while (row_count > 0 && space->count > 0) {
        const double *row = rows + --row_count * space->count;
        const int64_t pivot = (int64_t)cblas_idamax((int)space->count, row, 1);
        if (row[pivot] == 0) continue;
        eliminate_column(space->matrix, space->p, space->count, pivot, row);
        eliminate_column(rows, row_count, space->count, pivot, row);
        space->count--;
    }
}

bool of_get_coefficient_effects(const of_subspace *space, const of_backend *backend, int64_t j,
                                double *effects)
{
    of_copy_vector(space->count, space->matrix + j * space->count, effects);
    /* An original intercept includes the centres of its predictor's other columns. */
    for (int64_t k = 0; k < space->count && of_is_intercept(backend, j); k++) {
        double term_sum = fabs(effects[k]);
        for (int64_t i = j + 1; i < j + backend->column_count; i++) {
            const double term =
                backend->centre[i] * backend->scale[i] * space->matrix[i * space->count + k];
            effects[k] -= term;
            term_sum += fabs(term);
        }
        if (fabs(effects[k]) <= OF_TIE_TOLERANCE * term_sum) effects[k] = 0;
    }
    return of_norm(space->count, effects) > 0;
}
