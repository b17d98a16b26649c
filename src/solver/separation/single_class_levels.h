/* Levels of a large factor in which every row has the same outcome.
 *
 * The coefficient of such a level separates the level's rows by itself, whatever the other
 * coefficients do. So these rows constrain no other direction, and the test for separation needs
 * only the remaining null space. That usually has dimension 0 or 1, even if thousands of levels
 * have a single class. */
#ifndef OF_SOLVER_SINGLE_CLASS_LEVELS_H
#define OF_SOLVER_SINGLE_CLASS_LEVELS_H

#include "solver/separation/cone.h"

typedef struct {
    const of_problem *problem;
    of_pool *pool;
    int64_t row_count; // in these levels; 0 if there are none
    double *signs;     // for each coefficient: 1 for a level of events, -1 for non-events, or 0
} of_single_class_levels;

/* Finds them among the levels whose rows are all excluded. Without a large diagonal block it finds
 * none. Later operations allocate from `pool`. */
[[nodiscard]] oddsfit_status of_find_single_class_levels(const of_problem *problem,
                                                         const bool *is_always_aliased,
                                                         of_pool *pool,
                                                         of_single_class_levels *levels);

/* Gives the null space of the active rows, without the directions of these levels. */
[[nodiscard]] oddsfit_status of_find_remaining_null_space(const of_single_class_levels *levels,
                                                          const bool *is_always_aliased,
                                                          of_subspace *space);

/* Makes active each excluded row that is in none of these levels and that `space` cannot change. */
[[nodiscard]] oddsfit_status of_reinclude_unchanged_rows(const of_single_class_levels *levels,
                                                         const of_subspace *space);

/* Sets the states of these levels' coefficients, after of_find_divergence_signs. `cone` is that of
 * the remaining null space, or nullptr if that is empty. */
[[nodiscard]] oddsfit_status of_find_level_signs(const of_single_class_levels *levels,
                                                 of_cone *cone, oddsfit_state *states);

/* Extends `direction`, which lies in `space` and separates its constraining rows, by the smallest
 * level coefficients that give every excluded row a margin of at least 1. If `space` is nullptr,
 * `direction` is only an output. */
[[nodiscard]] oddsfit_status of_extend_direction_to_levels(const of_single_class_levels *levels,
                                                           const of_subspace *space,
                                                           double *direction);

#endif
