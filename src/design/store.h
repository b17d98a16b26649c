/* A compact copy of a subset of a source, for data that is read many times: the columns of a
 * working set, or the rows that a fold holds out. */
#ifndef OF_DESIGN_STORE_H
#define OF_DESIGN_STORE_H

#include "base/task.h"
#include "design/source.h"

typedef struct {
    const int64_t *columns; /* ascending, including the intercept if there is one; null for all */
    int64_t column_count;
    bool drops_zero_weight_rows;
} of_store_selection;

/* Initialise it with {}. `source` points to the struct, which therefore must not be moved. */
typedef struct {
    of_pool pool, view_pool;
    of_source source;
    double **copies_by_parent_column; /* for each dense column of the parent: its copy, or null */
    double **columns;                 /* the same copies, for each dense column of `source` */
    int64_t *column_indices;          /* the memory of source.dense_column and coded_column */
    of_outcome outcome;
    of_sparse_block sparse;
} of_store;

/* Copies the `selection` from `parent`. A store that has all rows can be refilled from the same
 * parent, and then reuses the dense columns that it already has. If the copy would exceed the
 * parent's `memory_budget`, the store becomes a view, which keeps the rows of weight 0. */
[[nodiscard]] oddsfit_status of_fill_store(of_store *store, const of_source *parent,
                                           of_store_selection selection, const of_task *task);

/* `store` itself may be allocated in `store->pool`. */
void of_free_store(of_store *store);

#endif
