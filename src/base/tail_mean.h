/* The range of a column, from aggregates instead of the values of single rows. */
#ifndef OF_BASE_TAIL_MEAN_H
#define OF_BASE_TAIL_MEAN_H

#include "base/base.h"

/* A saved model describes no group of observations that is smaller than this. */
constexpr int OF_MIN_GROUP_SIZE = 10;
constexpr int OF_MAX_TAIL_SIZE = 400;

/* The mean of the `tail_size` largest of `count` values if `sign` is 1, or of the smallest if it is
 * -1. `tail_size` is from 1 to the smaller of `count` and OF_MAX_TAIL_SIZE. The mean does not
 * overflow, and is exact for ties. */
double of_compute_tail_mean(const double *values, int64_t count, int64_t tail_size, double sign);

#endif
