/* Deterministic samples of the rows, on which the solvers take their early steps. */
#ifndef OF_BACKEND_SAMPLING_H
#define OF_BACKEND_SAMPLING_H

#include "base/base.h"

/* A systematic sample. The rows form runs of `run_length` consecutive rows, and the runs form
 * windows of `stride` runs. The sample has one run of each window. {} selects all rows. */
typedef struct {
    int64_t stride;
    int64_t run_length; /* a multiple of 8, or 0 for the back end's default */
} of_row_sample;

/* Returns the index of the sampled run of window `window`. A hash of `salt` and `window` selects
 * it, so that periodic data does not bias the sample. */
static inline int64_t of_get_sampled_run(uint64_t salt, int64_t window, int64_t stride)
{
    if (stride == 1) return window;
    return window * stride + (int64_t)(of_mix_bits(salt + (uint64_t)window) % (uint64_t)stride);
}

#endif
