/* The properties of a fit's input that decide which options apply to it. */
#ifndef OF_FIT_TRAITS_H
#define OF_FIT_TRAITS_H

#include "family/family.h"

typedef struct {
    const of_family *family;
    bool has_intercept, has_offset, has_weights;
    bool is_grouped; // each row holds counts of successes and failures
    bool has_clusters;
    bool has_penalty_factors, has_bounds;
} of_fit_traits;

#endif
