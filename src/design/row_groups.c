/* Row groups over an array of ids, their renumbering, and a parallel counting sort by group. */
#include "design/row_groups.h"

#include "base/dictionary.h"

#include <string.h>

constexpr int64_t MIN_ROWS_PER_THREAD = 50'000;

static const int64_t *read_array_ids(const of_row_groups *groups, int64_t first_row,
                                     [[maybe_unused]] int64_t row_count,
                                     [[maybe_unused]] int64_t *scratch)
{
    return (const int64_t *)groups->context + first_row;
}

of_row_groups of_view_group_ids(const int64_t *ids, int64_t row_count, int64_t group_count)
{
    return (of_row_groups){.row_count = row_count,
                           .group_count = group_count,
                           .context = ids,
                           .read_ids = read_array_ids};
}

static int count_threads(const of_row_groups *groups, const of_task *task)
{
    return of_count_task_parts(task, groups->row_count, MIN_ROWS_PER_THREAD);
}

/* Returns the ids of all rows in `pool`, or null if the allocation fails. */
static int64_t *copy_ids(const of_row_groups *groups, const of_task *task, of_pool *pool)
{
    int64_t *ids = of_allocate_bulk(pool, groups->row_count * (int64_t)sizeof *ids);
    if (!ids) return nullptr;
#pragma omp parallel for num_threads(of_get_team_size(count_threads(groups, task)))
    for (int64_t first_row = 0; first_row < groups->row_count; first_row += OF_BLOCK_ROWS) {
        const int64_t row_count = of_min(OF_BLOCK_ROWS, groups->row_count - first_row);
        memmove(ids + first_row, groups->read_ids(groups, first_row, row_count, ids + first_row),
                (size_t)row_count * sizeof *ids);
    }
    return ids;
}

oddsfit_status of_renumber_groups(const of_row_groups *groups, const of_task *task, of_pool *pool,
                                  of_row_groups *out)
{
    int64_t *ids = copy_ids(groups, task, pool);
    if (!ids) return of_fail_no_memory(task->error);
    of_pool scratch = {};
    of_dictionary distinct_ids = {.text.pool = &scratch};
    for (int64_t row = 0; row < groups->row_count && !scratch.has_failed; row++)
        ids[row] = of_intern_bytes(&distinct_ids, (const char *)&ids[row], sizeof *ids);
    const bool has_failed = scratch.has_failed;
    *out = of_view_group_ids(ids, groups->row_count, distinct_ids.count);
    of_free_pool(&scratch);
    return has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}

/* One pass of the counting sort. It increments cursors[g] for each row of group g and, unless
 * `row_order` is null, first stores the row there. Each thread scans all ids and handles only its
 * own range of groups, so no thread needs a copy of `cursors`. */
static void advance_group_cursors(const of_row_groups *groups, const int64_t *ids, int part_count,
                                  int64_t *cursors, int64_t *row_order)
{
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range range = of_get_group_range(groups, part, part_count);
        for (int64_t row = 0; row < groups->row_count; row++) {
            if (ids[row] < range.first || ids[row] >= range.end) continue;
            if (row_order) row_order[cursors[ids[row]]] = row;
            cursors[ids[row]]++;
        }
    }
}

oddsfit_status of_sort_rows_by_group(of_row_groups *groups, const of_task *task, of_pool *pool)
{
    if (groups->offsets) return ODDSFIT_OK;
    int64_t *ids = copy_ids(groups, task, pool);
    int64_t *offsets = OF_NEW(pool, int64_t, groups->group_count + 2);
    int64_t *row_order = of_allocate_bulk(pool, groups->row_count * (int64_t)sizeof *row_order);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    const int part_count = count_threads(groups, task);
    /* offsets[g + 2] counts group g. After the prefix sum, offsets[g + 1] is the start of group g,
     * and the second pass advances it to the start of group g + 1. */
    advance_group_cursors(groups, ids, part_count, offsets + 2, nullptr);
    for (int64_t g = 0; g < groups->group_count; g++) offsets[g + 2] += offsets[g + 1];
    advance_group_cursors(groups, ids, part_count, offsets + 1, row_order);
    of_free_allocation(pool, ids);
    groups->offsets = offsets;
    groups->row_order = row_order;
    return ODDSFIT_OK;
}

/* Returns the first group whose offset is at least `min_offset`, by binary search. */
static int64_t find_first_group(const of_row_groups *groups, int64_t min_offset)
{
    int64_t low = 0;
    for (int64_t high = groups->group_count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (groups->offsets[middle] < min_offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

of_range of_get_group_range(const of_row_groups *groups, int part, int part_count)
{
    if (!groups->offsets) return of_get_range(groups->group_count, part, part_count);
    const of_range rows = of_get_range(groups->row_count, part, part_count);
    return (of_range){find_first_group(groups, rows.first), part + 1 < part_count
                                                                ? find_first_group(groups, rows.end)
                                                                : groups->group_count};
}
