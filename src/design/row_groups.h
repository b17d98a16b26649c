/* A partition of the rows into groups: clusters, or the groups that share a cross-validation fold.
 *
 * To sum over groups, read the source's blocks once and in order, and let each thread add the rows
 * whose id is in its range of groups. Reading rows in `row_order` is efficient only for arrays in
 * memory, because a table on disk loads a full batch for each block. */
#ifndef OF_DESIGN_ROW_GROUPS_H
#define OF_DESIGN_ROW_GROUPS_H

#include "base/task.h"
#include "kernels/block.h"

typedef struct of_row_groups of_row_groups;
struct of_row_groups {
    int64_t row_count;
    /* The ids are in [0, group_count), and a group may be empty. If it is 0, the ids are arbitrary
     * keys, which of_renumber_groups can convert. */
    int64_t group_count;

    const void *context;
    /* Returns the ids of any range of at most OF_BLOCK_ROWS rows, in `scratch` or in borrowed
     * memory. Threads may call it concurrently. */
    const int64_t *(*read_ids)(const of_row_groups *groups, int64_t first_row, int64_t row_count,
                               int64_t *scratch);

    /* Both are null until of_sort_rows_by_group. Group g has the rows row_order[k] for k in
     * [offsets[g], offsets[g + 1]), in ascending order. */
    const int64_t *row_order, *offsets;
};

/* Returns the groups in which row i has the id ids[i]. They borrow `ids`. */
of_row_groups of_view_group_ids(const int64_t *ids, int64_t row_count, int64_t group_count);

/* Sets *out to the same partition, numbered from 0 in order of first appearance, so that no group
 * is empty. Its memory is in `pool`. */
[[nodiscard]] oddsfit_status of_renumber_groups(const of_row_groups *groups, const of_task *task,
                                                of_pool *pool, of_row_groups *out);

/* Sets `row_order` and `offsets`, in `pool`, unless they are set already. The result does not
 * depend on the thread count. `group_count` must be positive. */
[[nodiscard]] oddsfit_status of_sort_rows_by_group(of_row_groups *groups, const of_task *task,
                                                   of_pool *pool);

/* Returns range `part` of `part_count` ranges that partition the groups. The ranges have similar
 * row counts if `offsets` is set, and otherwise similar group counts. */
of_range of_get_group_range(const of_row_groups *groups, int part, int part_count);

#endif
