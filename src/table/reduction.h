/* All-reduce over shards, which lets the same code learn a design from a local table or from
 * shards.
 *
 * That code calls of_all_reduce wherever it needs a summary of all rows. The solver runs it on a
 * table without rows, and each call is one round. For each round, a shard replays the code from the
 * start: the calls that the request's log covers return the logged results, and the next call
 * produces the shard's reply and ends the replay with ODDSFIT_CANCELLED.
 *
 * A step is the code between two calls. A shard's rows are detached during the steps that it has
 * already completed, so those cost nothing and modify nothing. Any result that is computed from
 * rows must therefore be reduced in the very next call. For a local table, the reductions do
 * nothing. */
#ifndef OF_TABLE_REDUCTION_H
#define OF_TABLE_REDUCTION_H

#include "table/rounds.h"
#include "table/shard.h"

/* The solver initialises `rounds`. A shard initialises `shard` and `log`. */
typedef struct of_reduction {
    of_rounds *rounds;
    of_shard *shard;
    of_serializer log;

    of_table *table;
    int64_t global_row_count; /* over all shards */
    int64_t step;
    bool is_updating_shard; /* the current step is new, so the rows are attached */
    bool has_replied;       /* the replay has ended, and `shard` has the reply */
} of_reduction;

/* Connects `table`, which has its columns and no rows, to the reduction. */
[[nodiscard]] oddsfit_status of_begin_reduction(of_reduction *reduction, of_table *table);
/* On a shard, after the last step: attaches the rows to the table permanently. */
[[nodiscard]] oddsfit_status of_end_reduction(of_reduction *reduction);

/* Serializes the values to reduce, as the items of a reply (see base/serializer.h). */
typedef void of_serialize_fn(of_serializer *serializer, void *context);
/* Replaces the values that `serialize` visits with their reduction over all shards. Records remain
 * valid as long as the table. */
[[nodiscard]] oddsfit_status of_all_reduce(const of_table *table, of_serialize_fn *serialize,
                                           void *context);
/* Replaces each of `count` values with its sum over all shards. */
[[nodiscard]] oddsfit_status of_all_reduce_sums(const of_table *table, double *sums, int64_t count);

typedef struct {
    int64_t column_count, counter_count;
    const int64_t *columns;
    int64_t *const *counters; /* these are summed in the same round */
    int64_t max_label_count;  /* in one column */
    /* Output: a column that exceeds `max_label_count`, whose labels are then incomplete; or -1. */
    int64_t over_limit_column;
} of_label_reduction;

/* Gives each of the columns the labels of all shards, with their total use counts. */
[[nodiscard]] oddsfit_status of_all_reduce_labels(of_table *table, of_label_reduction *request);

/* Returns the row count over all shards. */
static inline int64_t of_get_global_row_count(const of_table *table)
{
    return table->reduction ? table->reduction->global_row_count : table->row_count;
}

#endif
