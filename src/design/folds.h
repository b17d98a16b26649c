/* The assignment of rows to cross-validation folds, and a source reweighted for one fold. */
#ifndef OF_DESIGN_FOLDS_H
#define OF_DESIGN_FOLDS_H

#include "design/row_groups.h"
#include "design/settings.h"
#include "design/source.h"

#include <math.h>

typedef struct {
    int count;
    /* If true, the weights count observations, and those of one row go to consecutive folds, so a
     * row may be in several folds. Otherwise each row is in one fold. */
    bool splits_rows;
    int32_t *first_fold;         /* of each row, or of its first observation */
    int32_t *first_failure_fold; /* the same for the failures, if the outcomes are counts */
} of_folds;

/* A shard cannot know whether the weights of all shards are integers, so each weight is tested. */
static inline bool of_is_split_across_folds(const of_folds *folds, double weight)
{
    return folds->splits_rows && weight == floor(weight);
}

/* Assigns folds stratified by class, in a pseudo-random order from `settings.seed`. The rows of one
 * of the `groups`, which may be null, get the same fold. */
[[nodiscard]] oddsfit_status of_assign_folds(const of_source *source, const of_row_groups *groups,
                                             bool has_frequency_weights, of_fold_settings settings,
                                             const of_task *task, of_pool *pool, of_folds *out);

/* Assigns the folds of one shard in one pass, stratified by class within the shard. If
 * `preassigned_folds` is not null, its ids are the folds instead. */
[[nodiscard]] oddsfit_status
of_assign_shard_folds(const of_source *source, const of_row_groups *preassigned_folds,
                      bool has_frequency_weights, of_fold_settings settings, int64_t shard_number,
                      const of_task *task, of_pool *pool, of_folds *out);

/* `source` points to the struct, which therefore must not be moved. */
typedef struct {
    of_source source;
    const of_source *parent;
    const of_folds *folds;
    int fold;
    bool is_held_out;
} of_fold_view;

/* Presents all rows of `parent`, each with the part of its weight that is in `fold` if
 * `is_held_out`, and otherwise with the remainder. */
void of_view_fold(const of_source *parent, const of_folds *folds, int fold, bool is_held_out,
                  of_fold_view *out);
/* Returns the parent of a fold view's source, or null for any other source. */
const of_source *of_get_fold_parent(const of_source *source);
/* Estimates the rows of positive weight: one fold's for a held-out view, and otherwise all rows. */
int64_t of_estimate_weighted_row_count(const of_source *source);

#endif
