/* Assigns a shard's rows to folds in one pass. The rows of each class are assigned round-robin, and
 * each cycle through the folds starts at a pseudo-random fold. */
#include "design/folds.h"

#include <math.h>

typedef struct {
    uint64_t random_state;
    int remaining_count, next_fold; /* of the current cycle */
} fold_cycle;

/* Returns the fold of the first observation of `weight`, and advances `cycle` past all of them. */
static inline int32_t take_next_fold(fold_cycle *cycle, const of_folds *folds, double weight)
{
    if (!(weight > 0)) return 0;
    if (cycle->remaining_count <= 0) {
        cycle->random_state = of_mix_bits(cycle->random_state);
        cycle->remaining_count = folds->count;
        cycle->next_fold = (int)((cycle->random_state >> 32) * (uint64_t)folds->count >> 32);
    }
    const int fold = cycle->next_fold;
    const int step = weight != 1 && of_is_split_across_folds(folds, weight)
                         ? (int)fmod(weight - 1, folds->count) + 1
                         : 1;
    cycle->remaining_count -= step;
    cycle->next_fold += step - (fold + step >= folds->count ? folds->count : 0);
    return fold;
}

static void assign_block(const of_outcome *outcome, int64_t first_row, fold_cycle *cycles,
                         of_folds *folds)
{
    for (int64_t i = 0; i < outcome->row_count; i++) {
        const double weight = of_get_weight(outcome, i);
        if (outcome->failures) {
            folds->first_fold[first_row + i] =
                take_next_fold(&cycles[1], folds, weight * outcome->successes[i]);
            folds->first_failure_fold[first_row + i] =
                take_next_fold(&cycles[0], folds, weight * outcome->failures[i]);
        } else {
            const int32_t class_index =
                outcome->classes ? outcome->classes[i] : outcome->successes[i] > 0;
            folds->first_fold[first_row + i] = take_next_fold(&cycles[class_index], folds, weight);
        }
    }
}

static void copy_preassigned_folds(const of_row_groups *groups, int32_t *folds)
{
    for (int64_t first = 0; first < groups->row_count; first += OF_BLOCK_ROWS) {
        int64_t scratch[OF_BLOCK_ROWS];
        const int64_t row_count = of_min(OF_BLOCK_ROWS, groups->row_count - first);
        const int64_t *ids = groups->read_ids(groups, first, row_count, scratch);
        for (int64_t i = 0; i < row_count; i++) folds[first + i] = (int32_t)ids[i];
    }
}

oddsfit_status of_assign_shard_folds(const of_source *source,
                                     const of_row_groups *preassigned_folds,
                                     bool has_frequency_weights, of_fold_settings settings,
                                     int64_t shard_number, const of_task *task, of_pool *pool,
                                     of_folds *out)
{
    const of_source outcomes = of_make_null_source(source);
    const int64_t row_count = source->row_count, class_count = of_max(2, source->class_count);
    void *scratch = OF_NEW(pool, char, source->scratch_bytes);
    fold_cycle *cycles = OF_NEW(pool, fold_cycle, class_count);
    *out = (of_folds){.count = settings.fold_count, .first_fold = OF_NEW(pool, int32_t, row_count)};
    out->first_failure_fold =
        preassigned_folds ? out->first_fold : OF_NEW(pool, int32_t, row_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    if (preassigned_folds) {
        copy_preassigned_folds(preassigned_folds, out->first_fold);
        return ODDSFIT_OK;
    }
    for (int64_t k = 0; k < class_count; k++)
        cycles[k].random_state =
            of_mix_bits(settings.seed) + (uint64_t)(shard_number * class_count + k);
    of_block block;
    for (int64_t first = 0; first < row_count; first += block.outcome.row_count) {
        outcomes.read_block(&outcomes, first, row_count - first, scratch, &block);
        out->splits_rows =
            block.outcome.weights ? has_frequency_weights : block.outcome.failures != nullptr;
        assign_block(&block.outcome, first, cycles, out);
    }
    return ODDSFIT_OK;
}
