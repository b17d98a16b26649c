/* Maps the labels of the group column to group ids, on one machine or in a shard. */
#include "design/group_column.h"

#include "design/ambiguity.h"

#include <stdlib.h>

/* Shards merge up to this many fold groups, to assign them round-robin. With more groups, their
 * hashes spread them evenly enough. */
constexpr int64_t MAX_MERGED_GROUP_COUNT = 4096;

oddsfit_status of_prepare_group_column(of_design *design, of_expr *name)
{
    of_table *table = &design->table;
    design->group = (of_variable){.name = name->text, .expr = name};
    OF_TRY(of_make_label_column(table, &design->group, &design->group_column));
    /* Shards identify a cluster by its label, so they need no common numbering. */
    if (!table->reduction || !design->settings.has_fold_groups) return ODDSFIT_OK;
    of_label_reduction request = {.column_count = 1,
                                  .columns = &design->group_column,
                                  .max_label_count = MAX_MERGED_GROUP_COUNT};
    OF_TRY(of_all_reduce_labels(table, &request));
    design->has_merged_group_labels = request.over_limit_column < 0;
    return ODDSFIT_OK;
}

/* Fold groups are numbered in sorted order, so that the folds do not depend on the row order.
 * Clusters, of which there may be millions, are not sorted. */
static oddsfit_status map_codes_to_levels(of_design *design, of_factor *factor)
{
    const of_table *table = &design->table;
    of_pool *scratch = &design->scratch;
    of_variable *group = &design->group;
    if (design->settings.has_fold_groups) {
        OF_TRY(of_learn_levels(group, table, factor->column, scratch, scratch));
        OF_TRY(of_match_levels(group, table, factor, scratch));
    } else {
        factor->level_of_code =
            OF_NEW(scratch, int32_t, table->columns[factor->column].labels.count);
        if (!factor->level_of_code) return of_fail_no_memory(table->task->error);
        of_dictionary names = {.text.pool = scratch};
        OF_TRY(of_collect_level_names(group, table, *factor, &names));
    }
    return of_reject_merged_ids(table, factor, group->level_count, false, scratch);
}

typedef struct {
    uint64_t hash;
    int32_t code;
} hashed_label;

static int compare_hashes(const void *left, const void *right)
{
    const hashed_label *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

/* Assigns merged labels to the folds round-robin, in the order of their seeded hashes. Otherwise a
 * label's fold is its hash modulo the fold count. Either way, all shards agree. */
static void map_codes_to_folds(const of_design *design, hashed_label *sorted, int32_t *fold_of_code)
{
    const of_fold_settings settings = design->settings.folds;
    const of_dictionary *labels = &design->table.columns[design->group_column].labels;
    int64_t count = 0;
    for (int32_t code = 0; code < labels->count; code++) {
        const uint64_t hash =
            of_hash_string(of_mix_bits(settings.seed), of_get_label(labels, code));
        fold_of_code[code] = (int32_t)(hash % (uint64_t)settings.fold_count);
        if (design->has_merged_group_labels && labels->entries[code].use_count > 0)
            sorted[count++] = (hashed_label){hash, code};
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_hashes);
    for (int64_t k = 0, rank = 0; k < count; k++) {
        rank += k > 0 && sorted[k].hash != sorted[k - 1].hash;
        fold_of_code[sorted[k].code] = (int32_t)(rank % settings.fold_count);
    }
}

/* A cluster's id is its code, and a fold group's id is its fold. */
static oddsfit_status map_shard_codes(of_design *design, of_factor *factor, int64_t *group_count)
{
    const int64_t code_count = design->table.columns[factor->column].labels.count;
    factor->level_of_code = OF_NEW(&design->scratch, int32_t, code_count);
    hashed_label *sorted =
        OF_NEW(&design->scratch, hashed_label, design->has_merged_group_labels ? code_count : 0);
    if (design->scratch.has_failed) return of_fail_no_memory(design->table.task->error);
    if (design->settings.has_fold_groups) {
        map_codes_to_folds(design, sorted, factor->level_of_code);
        *group_count = design->settings.folds.fold_count;
    } else {
        for (int32_t code = 0; code < code_count; code++) factor->level_of_code[code] = code;
        *group_count = code_count;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_assign_group_ids(of_design *design)
{
    of_factor factor = {.column = design->group_column};
    int64_t group_count = 0;
    if (design->reduction) {
        OF_TRY(map_shard_codes(design, &factor, &group_count));
    } else {
        OF_TRY(map_codes_to_levels(design, &factor));
        group_count = design->group.level_count;
    }
    design->groups = of_group_rows_by_level(&design->source, factor, group_count, &design->scratch);
    return design->scratch.has_failed ? of_fail_no_memory(design->table.task->error) : ODDSFIT_OK;
}
