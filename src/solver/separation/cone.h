/* The cone of separating directions: those in a subspace that lower no margin of an excluded row.
 *
 * Questions about it are non-negative least-squares problems on a working set of those rows, in
 * whitened coordinates. Each solution is verified on all rows, and the rows that it violates join
 * the working set. */
#ifndef OF_SOLVER_CONE_H
#define OF_SOLVER_CONE_H

#include "linalg/nnls.h"
#include "solver/separation/subspace.h"

typedef struct {
    const of_problem *problem;
    of_subspace *space;
    of_pool *pool;
    int64_t dimension; // of the subspace

    /* A triangular R. A row's margins a are whitened to R'^-1 a, and a whitened direction u is
     * R^-1 u in the subspace's coordinates. */
    double *whitening;
    double *interior; // a whitened unit direction that raises every margin, once it is found
    double stretch;   // whitening then also multiplies components along `interior` by 1 + this

    /* The working set. */
    int64_t row_count;
    bool has_all_rows;
    double *margins; // the rows as the back end gave them
    double *rows;    // the same, whitened to length 1 and each followed by a 1
    int64_t margin_capacity, row_capacity;

    double *fetched_margins;
    double *candidate; // in theta: the direction that was verified last
    double *scratch;
    of_nnls nnls;
} of_cone;

/* Fetches the first working set. `space` must have at least one direction. */
[[nodiscard]] oddsfit_status of_init_cone(of_cone *cone, const of_problem *problem,
                                          of_subspace *space, of_pool *pool);

/* Finds a direction in theta that raises the margin of every constraining row. If there is none,
 * it finds rows whose margins cannot rise, and restricts the subspace to leave those unchanged. */
[[nodiscard]] oddsfit_status of_find_separating_direction(of_cone *cone, double *direction,
                                                          bool *is_found);

/* Once that direction is found, sets the state of each coefficient that the subspace changes. */
[[nodiscard]] oddsfit_status of_find_divergence_signs(of_cone *cone, oddsfit_state *states);

/* After of_find_divergence_signs, tests whether a direction in the cone raises the margins of
 * `count` further rows, which are given along the subspace's directions and `stride` apart. If the
 * test would take too long, it assumes so. */
[[nodiscard]] oddsfit_status of_check_margins_can_increase(of_cone *cone, const double *margins,
                                                           int64_t count, int64_t stride,
                                                           bool *can_increase);

/* Sets the task's error for data whose separation depends on rounding, and returns its status. */
[[nodiscard]] oddsfit_status of_fail_on_near_separation(const of_task *task);

#endif
