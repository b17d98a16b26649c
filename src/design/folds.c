/* Stratified assignment of rows or groups to folds, and the source that presents one fold. */
#include "design/folds.h"

#include <math.h>
#include <stdlib.h>

constexpr int64_t MIN_BATCH_SIZE = 4096;

/* The weight that one row has in one class. A row of counts has two entries. */
typedef struct {
    uint64_t sort_key; /* a hash of the seed and of the row or its group */
    int64_t row;
    double weight;
    int32_t class_index;
    bool is_failure_count;
} fold_entry;

typedef struct {
    const of_task *task;
    uint64_t seed;
    of_pool pool;
    of_folds *folds;
    int64_t class_count, entry_count, entry_capacity;
    fold_entry *entries;
    /* To bound the memory, entries are processed in batches, by the leading bits of their keys. */
    int batch_bits;
    uint64_t batch;
    /* Totals over all batches, collected during batch 0, for class k at index k + 1: the entries,
     * and the observations modulo the fold count. */
    int64_t *class_entry_counts, *class_observation_counts;
    double total_weight;
} fold_assigner;

static void add_entry(fold_assigner *assigner, int64_t id, fold_entry entry)
{
    entry.sort_key = of_mix_bits(of_mix_bits(assigner->seed) + (uint64_t)id);
    if (!(entry.weight > 0)) return;
    if (assigner->batch == 0) {
        assigner->folds->splits_rows &= entry.weight == floor(entry.weight);
        assigner->total_weight += entry.weight;
        assigner->class_entry_counts[entry.class_index + 1]++;
        assigner->class_observation_counts[entry.class_index + 1] +=
            entry.weight == 1 ? 1 : (int64_t)fmod(entry.weight, assigner->folds->count);
    }
    if (entry.sort_key >> 1 >> (63 - assigner->batch_bits) != assigner->batch) return;
    assigner->entries = of_grow_array(&assigner->pool, assigner->entries, &assigner->entry_capacity,
                                      assigner->entry_count + 1, sizeof entry);
    if (assigner->entry_count < assigner->entry_capacity)
        assigner->entries[assigner->entry_count++] = entry;
}

/* Sets `entries` to those of the current batch. */
static void collect_entries(fold_assigner *assigner, const of_source *outcomes,
                            const of_row_groups *groups, void *scratch)
{
    assigner->entry_count = 0;
    of_block block;
    for (int64_t first = 0; first < outcomes->row_count; first += block.outcome.row_count) {
        outcomes->read_block(outcomes, first, outcomes->row_count - first, scratch, &block);
        const of_outcome *outcome = &block.outcome;
        int64_t id_scratch[OF_BLOCK_ROWS];
        const int64_t *ids =
            groups ? groups->read_ids(groups, first, outcome->row_count, id_scratch) : nullptr;
        for (int64_t i = 0; i < outcome->row_count; i++) {
            const int64_t row = first + i, id = ids ? ids[i] : row;
            const double weight = of_get_weight(outcome, i);
            if (outcome->failures) {
                add_entry(assigner, id,
                          (fold_entry){0, row, weight * outcome->successes[i], 1, false});
                add_entry(assigner, id,
                          (fold_entry){0, row, weight * outcome->failures[i], 0, true});
            } else {
                const int32_t class_index =
                    outcome->classes ? outcome->classes[i] : outcome->successes[i] > 0;
                add_entry(assigner, id, (fold_entry){0, row, weight, class_index, false});
            }
        }
    }
}

/* of_mix_bits is a bijection, so two entries have the same key only if they have the same id. */
static int compare_entries(const void *left, const void *right)
{
    const fold_entry *a = left, *b = right;
    if (a->sort_key != b->sort_key) return a->sort_key < b->sort_key ? -1 : 1;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    return a->is_failure_count - b->is_failure_count;
}

static void set_entry_fold(const of_folds *folds, const fold_entry *entry, int64_t fold)
{
    (entry->is_failure_count ? folds->first_failure_fold : folds->first_fold)[entry->row] =
        (int32_t)fold;
}

static oddsfit_status reject_fold_count(const fold_assigner *assigner, double unit_count,
                                        const char *unit_name)
{
    return OF_FAIL(assigner->task->error, ODDSFIT_BAD_DATA,
                   "%d folds need at least as many %s, and there are %.0f; use fewer folds",
                   assigner->folds->count, unit_name, unit_count);
}

/* Assigns each class round-robin, starting at the fold where the previous class ends. */
static oddsfit_status assign_rows(fold_assigner *assigner)
{
    const int fold_count = assigner->folds->count;
    const bool splits_rows = assigner->folds->splits_rows;
    int64_t *next_fold =
        splits_rows ? assigner->class_observation_counts : assigner->class_entry_counts;
    for (int64_t k = 0; assigner->batch == 0 && k < assigner->class_count; k++)
        next_fold[k + 1] += next_fold[k];
    const double unit_count =
        splits_rows ? assigner->total_weight : (double)next_fold[assigner->class_count];
    if (unit_count < fold_count) return reject_fold_count(assigner, unit_count, "rows");
    for (int64_t k = 0; k < assigner->entry_count; k++) {
        const fold_entry *entry = &assigner->entries[k];
        set_entry_fold(assigner->folds, entry, next_fold[entry->class_index] % fold_count);
        next_fold[entry->class_index] += splits_rows ? (int64_t)fmod(entry->weight, fold_count) : 1;
    }
    return ODDSFIT_OK;
}

typedef struct {
    const fold_entry *first, *end;
    double size; /* the sum over the classes of the group's fraction of the class's weight */
} entry_group;

static int compare_descending_sizes(const void *left, const void *right)
{
    const entry_group *a = left, *b = right;
    if (a->size != b->size) return a->size > b->size ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

/* Returns an empty fold, or else the fold with the smallest load in the classes of `group`; the
 * total load breaks ties. `loads` has, for each fold, its fraction of each class and their sum. */
static int find_min_load_fold(const fold_assigner *assigner, const entry_group *group,
                              const double *loads)
{
    int best_fold = 0;
    double min_cost = INFINITY;
    for (int fold = 0; fold < assigner->folds->count; fold++) {
        const double *load = loads + fold * (assigner->class_count + 1);
        const double total_load = load[assigner->class_count];
        double cost = total_load > 0 ? 1 + 1e-9 * group->size * total_load : 0;
        for (const fold_entry *entry = group->first; entry < group->end; entry++)
            cost += entry->weight * load[entry->class_index];
        if (cost < min_cost) min_cost = cost, best_fold = fold;
    }
    return best_fold;
}

/* Greedy bin packing, largest group first. The sizes are rounded down to powers of 2, so that the
 * seed decides the order of similar groups. */
static oddsfit_status assign_groups(fold_assigner *assigner)
{
    const int64_t class_count = assigner->class_count;
    fold_entry *entries = assigner->entries, *entries_end = entries + assigner->entry_count;
    double *class_weights = OF_NEW(&assigner->pool, double, class_count);
    double *loads = OF_NEW(&assigner->pool, double, (assigner->folds->count * (class_count + 1)));
    entry_group *groups = OF_NEW(&assigner->pool, entry_group, assigner->entry_count);
    if (assigner->pool.has_failed) return of_fail_no_memory(assigner->task->error);
    for (const fold_entry *entry = entries; entry < entries_end; entry++)
        class_weights[entry->class_index] += entry->weight;
    int64_t group_count = 0;
    for (fold_entry *entry = entries; entry < entries_end; entry++) {
        entry->weight /= class_weights[entry->class_index];
        if (entry == entries || entry->sort_key != entry[-1].sort_key)
            groups[group_count++].first = entry;
        groups[group_count - 1].end = entry + 1;
        groups[group_count - 1].size += entry->weight;
    }
    if (group_count < assigner->folds->count)
        return reject_fold_count(assigner, (double)group_count, "groups");
    for (int64_t g = 0; g < group_count; g++) groups[g].size = exp2(logb(groups[g].size));
    qsort(groups, (size_t)group_count, sizeof *groups, compare_descending_sizes);
    for (const entry_group *group = groups; group < groups + group_count; group++) {
        const int fold = find_min_load_fold(assigner, group, loads);
        double *load = loads + fold * (class_count + 1);
        for (const fold_entry *entry = group->first; entry < group->end; entry++) {
            set_entry_fold(assigner->folds, entry, fold);
            load[entry->class_index] += entry->weight;
            load[class_count] += entry->weight;
        }
    }
    return ODDSFIT_OK;
}

/* Assigns the rows or groups to folds, in as many batches as the memory budget requires. */
static oddsfit_status assign_batches(fold_assigner *assigner, const of_source *source,
                                     const of_row_groups *groups, bool has_frequency_weights,
                                     of_pool *pool)
{
    of_folds *folds = assigner->folds;
    const of_source outcomes = of_make_null_source(source);
    void *scratch = OF_NEW(&assigner->pool, char, source->scratch_bytes);
    if (!scratch) return of_fail_no_memory(assigner->task->error);
    of_block first_block;
    outcomes.read_block(&outcomes, 0, 1, scratch, &first_block);
    const bool has_counts = first_block.outcome.failures != nullptr;
    int64_t batch_size = source->row_count * (1 + has_counts);
    while (!groups && source->memory_budget && batch_size > MIN_BATCH_SIZE &&
           batch_size * (int64_t)sizeof(fold_entry) > source->memory_budget)
        assigner->batch_bits++, batch_size /= 2;
    assigner->entry_capacity = assigner->batch_bits ? batch_size + batch_size / 8 : batch_size;
    assigner->entries = OF_NEW(&assigner->pool, fold_entry, assigner->entry_capacity);
    assigner->class_entry_counts = OF_NEW(&assigner->pool, int64_t, assigner->class_count + 1);
    assigner->class_observation_counts =
        OF_NEW(&assigner->pool, int64_t, assigner->class_count + 1);
    folds->first_fold = OF_NEW(pool, int32_t, source->row_count);
    if (has_counts) folds->first_failure_fold = OF_NEW(pool, int32_t, source->row_count);
    if (assigner->pool.has_failed || pool->has_failed)
        return of_fail_no_memory(assigner->task->error);
    folds->splits_rows =
        !groups && (first_block.outcome.weights ? has_frequency_weights : has_counts);
    for (; assigner->batch >> assigner->batch_bits == 0; assigner->batch++) {
        collect_entries(assigner, &outcomes, groups, scratch);
        if (assigner->pool.has_failed) return of_fail_no_memory(assigner->task->error);
        qsort(assigner->entries, (size_t)assigner->entry_count, sizeof(fold_entry),
              compare_entries);
        OF_TRY(groups ? assign_groups(assigner) : assign_rows(assigner));
    }
    return ODDSFIT_OK;
}

oddsfit_status of_assign_folds(const of_source *source, const of_row_groups *groups,
                               bool has_frequency_weights, of_fold_settings settings,
                               const of_task *task, of_pool *pool, of_folds *out)
{
    *out = (of_folds){.count = settings.fold_count};
    fold_assigner assigner = {.task = task,
                              .seed = settings.seed,
                              .folds = out,
                              .class_count = of_max(2, source->class_count)};
    const oddsfit_status status =
        assign_batches(&assigner, source, groups, has_frequency_weights, pool);
    of_free_pool(&assigner.pool);
    return status;
}

/* Returns the part of `weight` that the view has, if its first observation is in `first_fold`. */
static inline double get_view_weight(const of_fold_view *view, int32_t first_fold, double weight)
{
    const int fold_count = view->folds->count;
    double held_out = first_fold == view->fold ? weight : 0;
    if (of_is_split_across_folds(view->folds, weight))
        held_out =
            ceil((weight - (view->fold - first_fold + fold_count) % fold_count) / fold_count);
    return view->is_held_out ? held_out : weight - held_out;
}

/* The scratch holds the new weights or successes, the new failures, and the parent's scratch. */
static void read_block(const of_source *source, int64_t first_row, int64_t row_count, void *scratch,
                       of_block *block)
{
    const of_fold_view view = *(const of_fold_view *)source->context;
    double *weights = scratch, *failures = weights + source->max_block_rows;
    of_read_parent_block(source, view.parent, first_row, row_count,
                         failures + source->max_block_rows, block);
    const of_outcome outcome = block->outcome;
    const int32_t *first_fold = view.folds->first_fold + first_row;
    if (!outcome.failures) {
        for (int64_t i = 0; i < outcome.row_count; i++)
            weights[i] = get_view_weight(&view, first_fold[i], of_get_weight(&outcome, i));
        block->outcome.weights = weights;
        return;
    }
    double *successes = weights;
    for (int64_t i = 0; i < outcome.row_count; i++) {
        const double weight = of_get_weight(&outcome, i);
        successes[i] = get_view_weight(&view, first_fold[i], weight * outcome.successes[i]);
        failures[i] = get_view_weight(&view, view.folds->first_failure_fold[first_row + i],
                                      weight * outcome.failures[i]);
    }
    block->outcome = (of_outcome){.row_count = outcome.row_count,
                                  .successes = successes,
                                  .failures = failures,
                                  .offset = outcome.offset};
}

void of_view_fold(const of_source *parent, const of_folds *folds, int fold, bool is_held_out,
                  of_fold_view *out)
{
    *out = (of_fold_view){*parent, parent, folds, fold, is_held_out};
    out->source.context = out;
    out->source.scratch_bytes += 2 * parent->max_block_rows * (int64_t)sizeof(double);
    out->source.read_block = read_block;
}

const of_source *of_get_fold_parent(const of_source *source)
{
    return source->read_block == read_block ? ((const of_fold_view *)source->context)->parent
                                            : nullptr;
}

int64_t of_estimate_weighted_row_count(const of_source *source)
{
    const of_fold_view *view = source->read_block == read_block ? source->context : nullptr;
    return source->row_count / (view && view->is_held_out ? view->folds->count : 1);
}
