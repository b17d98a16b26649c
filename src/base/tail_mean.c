/* The mean of the largest or smallest values, which an insertion sort collects in one pass. */
#include "base/tail_mean.h"

#include <math.h>

double of_compute_tail_mean(const double *values, int64_t count, int64_t tail_size, double sign)
{
    if (tail_size < 1 || tail_size > OF_MAX_TAIL_SIZE) return NAN;
    double tail[OF_MAX_TAIL_SIZE] = {}, mean = 0; /* in descending order */
    for (int64_t i = 0; i < count; i++) {
        const double value = sign * values[i];
        if (i >= tail_size && value <= tail[tail_size - 1]) continue;
        int64_t index = of_min(i, tail_size - 1);
        for (; index > 0 && tail[index - 1] < value; index--) tail[index] = tail[index - 1];
        tail[index] = value;
    }
    for (int64_t i = 0; i < tail_size; i++) mean += tail[i] / (double)tail_size;
    return sign * fmax(tail[tail_size - 1], fmin(tail[0], mean));
}
