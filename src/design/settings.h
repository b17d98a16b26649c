/* The settings for learning a design, for encoding new data, and for assigning folds. */
#ifndef OF_DESIGN_SETTINGS_H
#define OF_DESIGN_SETTINGS_H

#include <stdint.h>

typedef struct {
    int fold_count;
    uint64_t seed;
} of_fold_settings;

/* The strings are borrowed, and each may be null. */
typedef struct {
    const char *event;    /* the class whose probability is modelled */
    bool encodes_classes; /* the outcomes are class indices instead of successes and failures */

    const char *weight_column;
    bool has_sampling_weights;     /* otherwise the weights are frequencies */
    bool requires_integer_weights; /* see design/weights.h */

    const char *group_column;
    bool has_fold_groups;   /* `group_column` gives groups for folds; otherwise it gives clusters */
    of_fold_settings folds; /* in shards, each such group is assigned to its fold directly */

    bool is_penalised;         /* raises the limit on terms, and skips the counts of indicators */
    bool needs_level_counts;   /* sets the `class_counts` of each factor */
    bool records_dropped_rows; /* sets of_design.dropped_rows */
} of_design_settings;

typedef struct {
    const char *weight_column;              /* or null */
    const char *const *passthrough_columns; /* null-terminated; or null */
} of_encoder_settings;

#endif
