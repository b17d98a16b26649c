/* Projects a target onto the cone of some generators, by Lawson and Hanson's active-set
 * method for non-negative least squares, on a QR factorisation that is updated in place. */
#ifndef OF_LINALG_NNLS_H
#define OF_LINALG_NNLS_H

#include "base/base.h"

typedef struct {
    int64_t dimension;
    int64_t member_count; // generators in the solution; set it to 0 before a new target
    int64_t *members;     // their indices
    double *weights;      // their weights, all positive
    double *residual; // target - sum of weight * generator; at an obtuse angle to every generator
    double distance;  // its norm
    double multiplication_count; // the cost of all solves so far
    double *q, *r, *trial, *scratch;
} of_nnls;

/* `dimension` may later be set to anything up to `max_dimension`. Check pool->has_failed. */
of_nnls of_create_nnls(int64_t max_dimension, of_pool *pool);

/* The generators are `count` rows of norm about 1, `stride` apart. The method starts from the
 * current members, so rows may be appended between calls. Returns false if rounding error made it
 * cycle. */
bool of_solve_nnls(of_nnls *nnls, const double *generators, int64_t count, int64_t stride,
                   const double *target);

#endif
