/* A bootstrap sample, represented as the rows of a source with new weights. */
#ifndef OF_DESIGN_RESAMPLE_H
#define OF_DESIGN_RESAMPLE_H

#include "design/row_groups.h"
#include "design/source.h"

/* `source` points to the struct, which therefore must not be moved. */
typedef struct {
    of_source source;
    const of_source *parent;
    double *weights;  /* or the successes, if the outcomes are counts */
    double *failures; /* null unless the outcomes are counts */
} of_resample;

/* Draws with replacement from `groups`, of which none may be empty. If `groups` is null, it draws
 * from the observations that integer frequency weights or counts represent, or else from the rows.
 * Check `pool->has_failed` afterwards. */
void of_draw_bootstrap_sample(const of_source *parent, const of_row_groups *groups,
                              bool has_frequency_weights, uint64_t seed, of_pool *pool,
                              of_resample *out);
/* Returns the parent of a resample's source, or null for any other source. */
const of_source *of_get_resample_parent(const of_source *source);

#endif
