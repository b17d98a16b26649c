/* Copies a subset of a source to column-major dense columns and sparse rows, in two parallel
 * passes: the first counts each thread's rows and entries, and the second writes them. */
#include "design/store.h"

#include "design/folds.h"
#include "design/view.h"

constexpr int64_t MIN_WORK_PER_THREAD = 100'000;
constexpr int64_t TILE_ROWS = 16;
constexpr int OUTCOME_VECTOR_COUNT = 4;

/* One thread's position in the output. */
typedef struct {
    int64_t row, entry;
    int64_t entry_end; /* of the thread's entries */
} output_cursor;

typedef struct {
    of_store *store;
    const of_source *parent;
    of_store_selection selection;
    int64_t new_dense_count, *new_dense; /* the parent's dense columns that are not yet copied */
    int32_t *coded_index;                /* in the store, for each of the parent's; or -1 */
    bool copies_outcome;
    double *outcome_vectors[OUTCOME_VECTOR_COUNT]; /* successes, failures, weights and offset */
    int32_t *classes;
    /* The arrays of store->sparse. */
    int64_t *start;
    int32_t *index;
    void *value;
} copy_context;

static void read_block(const of_source *source, int64_t first_row, int64_t max_row_count,
                       void *scratch, of_block *block)
{
    const of_store *store = source->context;
    const void **columns = scratch;
    const int64_t row_count = of_min(max_row_count, source->max_block_rows);
    for (int64_t j = 0; j < source->dense_count; j++) columns[j] = store->columns[j] + first_row;
    *block = (of_block){.outcome = of_slice_outcome(&store->outcome, first_row, row_count),
                        .dense = {.row_count = row_count,
                                  .column_count = source->dense_count,
                                  .column = columns,
                                  .prefetch_offset = row_count}};
    if (source->coded_count == 0) return;
    block->sparse = store->sparse;
    block->sparse.start += first_row;
}

/* To avoid a branch, an unselected entry is written too, and the next entry overwrites it. */
static inline void append_entry(const copy_context *context, bool is_float32, int32_t parent_index,
                                double value, int64_t *entry)
{
    const int32_t index = context->coded_index[parent_index];
    context->index[*entry] = index;
    if (is_float32)
        ((float *)context->value)[*entry] = (float)value;
    else
        ((double *)context->value)[*entry] = value;
    *entry += index >= 0;
}

static void count_entries(const copy_context *context, const of_block *block, int64_t i,
                          output_cursor *cursor)
{
    const of_sparse_block x = block->sparse;
    int64_t count = 0;
    for (int64_t t = 0; t < context->parent->coded_term_count; t++)
        count += context->coded_index[block->coded[t].index[i]] >= 0;
    for (int64_t k = x.start ? x.start[i] : 0; x.start && k < x.start[i + 1]; k++)
        count += context->coded_index[x.index[k]] >= 0;
    cursor->entry += count;
}

static void copy_entries(const copy_context *shared_context, const of_block *block, int64_t i,
                         output_cursor *cursor)
{
    /* The compiler can prove that the stores do not alias these local copies. */
    const copy_context context = *shared_context;
    const of_sparse_block x = block->sparse;
    const int64_t entry_end = cursor->entry_end;
    int64_t entry = cursor->entry;
    for (int64_t t = 0; t < context.parent->coded_term_count && entry < entry_end; t++)
        append_entry(&context, false, block->coded[t].index[i],
                     block->coded[t].value ? block->coded[t].value[i] : 1, &entry);
    for (int64_t k = x.start ? x.start[i] : 0, end = x.start ? x.start[i + 1] : 0;
         k < end && entry < entry_end; k++)
        append_entry(&context, x.is_float32, x.index[k], of_get_sparse_value(&x, k), &entry);
    cursor->entry = entry;
}

static void copy_outcome(const copy_context *context, const of_outcome *outcome, int64_t i,
                         int64_t output_row)
{
    const double *vectors[] = {outcome->successes, outcome->failures, outcome->weights,
                               outcome->offset};
    for (int k = 0; k < OUTCOME_VECTOR_COUNT; k++)
        if (context->outcome_vectors[k]) context->outcome_vectors[k][output_row] = vectors[k][i];
    if (context->classes) context->classes[output_row] = outcome->classes[i];
}

/* A row-major `x` is transposed in tiles of TILE_ROWS rows, so that both sides stay in the cache.
 */
static void copy_dense_columns(const copy_context *context, const of_dense_block *x,
                               const int64_t *rows, int64_t row_count, int64_t output_row)
{
    const int64_t tile_rows = x->column ? OF_BLOCK_ROWS : TILE_ROWS;
    for (int64_t first = 0; first < row_count; first += tile_rows) {
        for (int64_t k = 0; k < context->new_dense_count; k++) {
            const int64_t j = context->new_dense[k];
            double *out = context->store->copies_by_parent_column[j] + output_row;
            for (int64_t i = first; i < of_min(row_count, first + tile_rows); i++)
                out[i] = of_get_dense_value(x, rows[i], j);
        }
    }
}

/* Advances `cursor` past the selected rows of `range`, and copies them if `is_writing`. */
static void copy_rows(const copy_context *context, of_range range, void *scratch, bool is_writing,
                      output_cursor *cursor)
{
    const of_source *parent = context->parent;
    of_block block;
    for (int64_t first = range.first; first < range.end; first += block.outcome.row_count) {
        int64_t selected_rows[OF_BLOCK_ROWS], count = 0;
        parent->read_block(parent, first, range.end - first, scratch, &block);
        for (int64_t i = 0; i < block.outcome.row_count; i++) {
            if (context->selection.drops_zero_weight_rows &&
                !(of_get_weighted_trials(&block.outcome, i) > 0))
                continue;
            if (context->store->source.coded_count > 0)
                (is_writing ? copy_entries : count_entries)(context, &block, i, cursor);
            if (is_writing && context->start)
                context->start[cursor->row + count + 1] = cursor->entry;
            if (is_writing && context->copies_outcome)
                copy_outcome(context, &block.outcome, i, cursor->row + count);
            selected_rows[count++] = i;
        }
        if (is_writing)
            copy_dense_columns(context, &block.dense, selected_rows, count, cursor->row);
        cursor->row += count;
    }
}

static void run_copy_pass(const copy_context *context, int part_count, char *scratch,
                          bool is_writing, output_cursor *cursors)
{
    const of_source *parent = context->parent;
    const bool reads_rows = is_writing || context->selection.drops_zero_weight_rows ||
                            context->store->source.coded_count > 0;
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range range = of_get_range(parent->row_count, part, part_count);
        output_cursor cursor = cursors[part];
        if (reads_rows)
            copy_rows(context, range, scratch + part * parent->scratch_bytes, is_writing, &cursor);
        else
            cursor.row = range.end - range.first;
        cursors[part] = cursor;
    }
}

/* Returns the store's index for the parent's `column`, or -1 if it is not selected. Calls that
 * share the search position `next` must have ascending columns. */
static int64_t find_selected_column(of_store_selection selection, int64_t column, int64_t *next)
{
    if (!selection.columns) return column;
    while (*next < selection.column_count && selection.columns[*next] < column) ++*next;
    return *next < selection.column_count && selection.columns[*next] == column ? *next : -1;
}

/* Sets the columns of the store's source, and frees the copies that are no longer selected. */
static void select_columns(copy_context *context)
{
    of_store *store = context->store;
    of_source *source = &store->source;
    const of_source *parent = context->parent;
    int64_t *columns = store->column_indices;
    source->dense_column = columns;
    for (int64_t j = 0, next = 0; j < parent->dense_count; j++) {
        const int64_t column =
            find_selected_column(context->selection, parent->dense_column[j], &next);
        double **copy = &store->copies_by_parent_column[j];
        if (column >= 0) {
            columns[source->dense_count++] = column;
            if (!*copy) context->new_dense[context->new_dense_count++] = j;
        } else {
            of_free_allocation(&store->pool, *copy);
            *copy = nullptr;
        }
    }
    source->coded_column = columns += source->dense_count;
    for (int64_t j = 0, next = 0; j < parent->coded_count; j++) {
        const int64_t column =
            find_selected_column(context->selection, parent->coded_column[j], &next);
        context->coded_index[j] = column < 0 ? -1 : (int32_t)source->coded_count;
        if (column >= 0) columns[source->coded_count++] = column;
    }
    context->coded_index[parent->coded_count] = -1;
    source->scratch_bytes = of_round_up(source->dense_count, 8) * (int64_t)sizeof(void *);
}

/* Allocates a vector for each one that the parent's `outcome` has. */
static void allocate_outcome(copy_context *context, const of_outcome *outcome)
{
    of_store *store = context->store;
    const int64_t row_count = store->source.row_count;
    const double *vectors[] = {outcome->successes, outcome->failures, outcome->weights,
                               outcome->offset};
    double **copies = context->outcome_vectors;
    for (int k = 0; k < OUTCOME_VECTOR_COUNT; k++)
        if (vectors[k]) copies[k] = OF_NEW(&store->pool, double, row_count);
    if (outcome->classes) context->classes = OF_NEW(&store->pool, int32_t, row_count);
    store->outcome =
        (of_outcome){row_count, copies[0], copies[1], copies[2], copies[3], context->classes};
}

static void allocate_columns(copy_context *context, bool is_sparse_float32)
{
    of_store *store = context->store;
    of_pool *pool = &store->pool;
    const int64_t row_count = store->source.row_count, entry_count = store->source.entry_count;
    for (int64_t k = 0; k < context->new_dense_count; k++)
        store->copies_by_parent_column[context->new_dense[k]] =
            of_allocate_bulk(pool, row_count * (int64_t)sizeof(double));
    for (int64_t j = 0, k = 0; j < context->parent->dense_count; j++)
        if (store->copies_by_parent_column[j])
            store->columns[k++] = store->copies_by_parent_column[j];
    if (store->source.coded_count == 0) return;
    context->start = OF_NEW(pool, int64_t, row_count + 1);
    context->index = of_allocate_bulk(pool, entry_count * (int64_t)sizeof *context->index);
    context->value = of_allocate_bulk(pool, entry_count * of_get_element_size(is_sparse_float32));
    store->sparse =
        (of_sparse_block){context->start, context->index, context->value, is_sparse_float32};
}

/* Frees what a refill cannot reuse, which is everything except the dense columns and the outcome.
 */
static void reset_store(of_store *store, const of_source *parent, int64_t column_count)
{
    const void *const stale_arrays[] = {store->column_indices, store->sparse.start,
                                        store->sparse.index, store->sparse.value};
    for (size_t k = 0; k < sizeof stale_arrays / sizeof *stale_arrays; k++)
        of_free_allocation(&store->pool, (void *)stale_arrays[k]);
    store->sparse = (of_sparse_block){};
    store->source = (of_source){.context = store,
                                .column_count = column_count,
                                .has_intercept = parent->has_intercept,
                                .has_offset = parent->has_offset,
                                .class_count = parent->class_count,
                                .read_block = read_block};
    store->column_indices = OF_NEW(&store->pool, int64_t, column_count);
    if (store->copies_by_parent_column) return;
    store->copies_by_parent_column = OF_NEW(&store->pool, double *, parent->dense_count);
    store->columns = OF_NEW(&store->pool, double *, parent->dense_count);
}

/* Returns false if an allocation fails. `pool` is for temporary arrays. */
static bool copy_selection(of_store *store, const of_source *parent, of_store_selection selection,
                           int part_count, of_pool *pool)
{
    copy_context context = {.store = store,
                            .parent = parent,
                            .selection = selection,
                            .new_dense = OF_NEW(pool, int64_t, parent->dense_count),
                            .coded_index = OF_NEW(pool, int32_t, parent->coded_count + 1),
                            .copies_outcome = !store->copies_by_parent_column};
    char *scratch = OF_NEW(pool, char, (part_count * parent->scratch_bytes));
    output_cursor *cursors = OF_NEW(pool, output_cursor, part_count);
    reset_store(store, parent, selection.columns ? selection.column_count : parent->column_count);
    if (pool->has_failed || store->pool.has_failed) return false;
    select_columns(&context);
    run_copy_pass(&context, part_count, scratch, false, cursors);
    of_source *source = &store->source;
    for (int part = 0; part < part_count; part++) {
        const output_cursor counts = cursors[part];
        cursors[part] = (output_cursor){source->row_count, source->entry_count,
                                        source->entry_count + counts.entry};
        source->row_count += counts.row;
        source->entry_count += counts.entry;
    }
    source->max_block_rows = of_choose_block_rows(source->row_count, 0);
    of_block first_block;
    parent->read_block(parent, 0, 1, scratch, &first_block);
    if (context.copies_outcome) allocate_outcome(&context, &first_block.outcome);
    allocate_columns(&context, first_block.sparse.is_float32);
    if (!store->pool.has_failed) run_copy_pass(&context, part_count, scratch, true, cursors);
    return !store->pool.has_failed;
}

/* A row takes 8 bytes for each dense value, 12 for each sparse entry, and 24 for its outcome. */
static int64_t estimate_copy_bytes(const of_source *parent, of_store_selection selection)
{
    const int64_t column_count = selection.columns ? selection.column_count : parent->column_count;
    const int64_t row_bytes = 8 * of_min(column_count, parent->dense_count) +
                              12 * of_min(column_count, parent->coded_term_count) + 24;
    return row_bytes * (selection.drops_zero_weight_rows ? of_estimate_weighted_row_count(parent)
                                                         : parent->row_count);
}

oddsfit_status of_fill_store(of_store *store, const of_source *parent, of_store_selection selection,
                             const of_task *task)
{
    of_free_pool(&store->view_pool);
    if (parent->memory_budget && estimate_copy_bytes(parent, selection) > parent->memory_budget) {
        store->source = selection.columns
                            ? of_view_columns(parent, selection.columns, selection.column_count,
                                              &store->view_pool)
                            : *parent;
        return store->view_pool.has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
    }
    of_pool pool = {};
    const int part_count = of_count_task_parts(
        task, parent->row_count * of_estimate_row_work(parent), MIN_WORK_PER_THREAD);
    const bool is_copied = copy_selection(store, parent, selection, part_count, &pool);
    of_free_pool(&pool);
    return is_copied ? of_check_cancellation(task) : of_fail_no_memory(task->error);
}

void of_free_store(of_store *store)
{
    of_free_pool(&store->view_pool);
    of_free_pool(&store->pool);
}
