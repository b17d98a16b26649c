/* A space of directions that change no active row. Once the active rows are known to have a
 * maximum, every separating direction lies in their null space. */
#ifndef OF_SOLVER_SUBSPACE_H
#define OF_SOLVER_SUBSPACE_H

#include "solver/problem.h"

typedef struct {
    int64_t p, count;
    double *matrix; // as in of_directions; entries that should be 0 are exactly 0

    /* The excluded rows that constrain these directions. They are all but those with a positive
     * margin along `level_direction`, which separates its rows by itself and may be nullptr. */
    int64_t row_count;
    const double *level_direction;
    double *scratch; // p entries, if there is a `level_direction`
} of_subspace;

static inline of_directions of_get_subspace_directions(const of_subspace *space)
{
    return (of_directions){space->count, space->matrix};
}

/* Gives one direction for each column that is aliased on the active rows and not `is_skipped`. */
[[nodiscard]] oddsfit_status of_find_null_space(const of_problem *problem, const bool *is_skipped,
                                                of_pool *pool, of_subspace *space);

/* Among the constraining rows, finds the `count` with the smallest margins along `direction`, and
 * writes their margins along `outputs` to the rows of `margins`. */
[[nodiscard]] oddsfit_status of_fetch_constraining_rows(const of_subspace *space,
                                                        of_backend *backend,
                                                        const double *direction, int64_t count,
                                                        of_directions outputs, double *margins);

/* Restricts the space to the directions that change none of `rows` either. Each row holds its
 * margins along the current directions, and is overwritten. */
void of_restrict_subspace(of_subspace *space, double *rows, int64_t row_count);

/* Sets `effects` to the change that each direction makes to coefficient j of the original columns,
 * up to a positive factor. Returns true if any is not 0. */
bool of_get_coefficient_effects(const of_subspace *space, const of_backend *backend, int64_t j,
                                double *effects);

#endif
