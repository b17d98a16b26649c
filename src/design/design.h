/* The state of a formula fit's data: the table, how to encode it, and the resulting source. */
#ifndef OF_DESIGN_DESIGN_H
#define OF_DESIGN_DESIGN_H

#include "design/dropped_rows.h"
#include "design/settings.h"
#include "design/table_source.h"

/* Initialise it with {}, and set `reduction` if the data is in shards. `source` points into the
 * struct, which therefore must not be moved. */
typedef struct {
    of_reduction *reduction;
    of_design_settings settings;
    of_pool scratch;
    of_table table;
    of_source source;
    of_factor *factors; /* for each variable */
    of_dropped_rows dropped_rows;

    /* These describe settings.group_column, and are zero without it. */
    of_variable group;
    int64_t group_column;         /* its labels, in `table` */
    bool has_merged_group_labels; /* a shard has the labels of all shards in that column */
    /* In a shard, an id is a label's code or, with settings.has_fold_groups, the row's fold. */
    of_row_groups groups;

    /* The memory of these, except their expressions, is in the pool of of_learn_formula_design. */
    of_terms terms;
    of_response response;
    int64_t dropped_row_count; /* for missing values */
    int64_t dropped_hash;      /* of the indices of those rows */
    int64_t incomplete_column_count;
    of_missing_count *missing_counts; /* for each incomplete column */
    const char *input_description;    /* what the reader inferred about the format; or null */
} of_design;

#endif
