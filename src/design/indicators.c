/* Finds the indicator columns of a source with their class counts, and views a single column. */
#include "design/indicators.h"

#include <math.h>
#include <string.h>

constexpr int64_t MIN_ROWS_PER_JOB = 20'000;

typedef struct {
    const of_source *source;
    const bool *is_candidate; /* or null */
    bool ignores_weights;
    int64_t class_count;
    int job_count;
    double *counts; /* columns x classes, for each job */
} indicator_scan;

/* The state of one job. */
typedef struct {
    const indicator_scan *scan;
    double *counts;
    int64_t candidate_count; /* of the columns that have had only 0 and 1 */
    const of_outcome *outcome;
    int64_t row;
} indicator_counter;

static void exclude_column(indicator_counter *counter, int64_t column)
{
    double *counts = counter->counts + column * counter->scan->class_count;
    counter->candidate_count -= !isnan(counts[0]);
    for (int64_t k = 0; k < counter->scan->class_count; k++) counts[k] = NAN;
}

static inline void count_entry(void *context, int64_t column, double value)
{
    indicator_counter *counter = context;
    const of_outcome *outcome = counter->outcome;
    const int64_t i = counter->row;
    if (value == 0 || !(of_get_weight(outcome, i) > 0)) return;
    const double weight = counter->scan->ignores_weights ? 1 : of_get_weight(outcome, i);
    double *counts = counter->counts + column * counter->scan->class_count;
    if (value != 1) {
        exclude_column(counter, column);
    } else if (outcome->classes) {
        counts[outcome->classes[i]] += weight;
    } else {
        counts[0] += weight * of_get_failures(outcome, i);
        counts[1] += weight * outcome->successes[i];
    }
}

static void count_block(indicator_counter *counter, const of_block *block)
{
    const of_source *source = counter->scan->source;
    const int64_t row_count = block->outcome.row_count;
    counter->outcome = &block->outcome;
    for (int64_t j = 0; j < source->dense_count; j++) {
        const int64_t column = source->dense_column[j];
        const double *counts = counter->counts + column * counter->scan->class_count;
        for (counter->row = 0; counter->row < row_count && !isnan(*counts); counter->row++)
            count_entry(counter, column, of_get_dense_value(&block->dense, counter->row, j));
    }
    if (counter->scan->is_candidate || source->coded_count == 0) return;
    of_source coded_source = *source;
    coded_source.has_intercept = false;
    coded_source.dense_count = 0;
    for (counter->row = 0; counter->row < row_count; counter->row++)
        of_visit_row_entries(&coded_source, nullptr, nullptr, block, counter->row, count_entry,
                             counter);
}

/* Stops once no column can be an indicator, which for continuous data is after one block. */
static oddsfit_status scan_row_range(void *context, int job, of_task *task)
{
    const indicator_scan *scan = context;
    const of_source *source = scan->source;
    indicator_counter counter = {.scan = scan,
                                 .counts =
                                     scan->counts + job * source->column_count * scan->class_count,
                                 .candidate_count = source->column_count};
    if (source->has_intercept) exclude_column(&counter, 0);
    for (int64_t j = 0; scan->is_candidate && j < source->column_count; j++)
        if (!scan->is_candidate[j]) exclude_column(&counter, j);
    of_pool pool = {};
    void *scratch = OF_NEW(&pool, char, source->scratch_bytes);
    oddsfit_status status = scratch ? ODDSFIT_OK : of_fail_no_memory(task->error);
    const of_range rows = of_get_range(source->row_count, job, scan->job_count);
    for (int64_t first = rows.first;
         status == ODDSFIT_OK && first < rows.end && counter.candidate_count > 0;) {
        of_block block;
        source->read_block(source, first, rows.end - first, scratch, &block);
        count_block(&counter, &block);
        first += block.outcome.row_count;
        if (first < rows.end) status = of_check_cancellation(task);
    }
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_count_indicator_classes(const of_source *source, const bool *is_candidate,
                                          bool ignores_weights, const of_task *task, of_pool *pool,
                                          double **out)
{
    indicator_scan scan = {.source = source,
                           .is_candidate = is_candidate,
                           .ignores_weights = ignores_weights,
                           .class_count = of_max(2, source->class_count),
                           .job_count =
                               of_count_task_parts(task, source->row_count, MIN_ROWS_PER_JOB)};
    const int64_t size = source->column_count * scan.class_count;
    scan.counts = OF_NEW(pool, double, (scan.job_count * size));
    *out = OF_NEW(pool, double, size);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    OF_TRY(of_run_jobs(task, scan.job_count, scan.job_count > 1, scan_row_range, &scan));
    for (int job = 0; job < scan.job_count; job++)
        for (int64_t k = 0; k < size; k++) (*out)[k] += scan.counts[job * size + k];
    of_free_allocation(pool, scan.counts);
    return ODDSFIT_OK;
}

typedef struct {
    of_partial_design design;
    const of_source *parent;
    int64_t column;
    int64_t dense_index; /* in the parent; -1 for a coded column */
} column_view;

typedef struct {
    int64_t column;
    double *value;
} entry_filter;

static void copy_matching_entry(void *context, int64_t column, double value)
{
    const entry_filter *filter = context;
    if (column == filter->column) *filter->value = value;
}

/* The scratch has the values, then their address, and then the parent's scratch. */
static void read_column(const of_source *source, int64_t first_row, int64_t max_row_count,
                        void *scratch, of_block *block)
{
    const column_view *view = source->context;
    double *values = scratch;
    const void **address = (const void **)(values + OF_BLOCK_ROWS);
    view->parent->read_block(view->parent, first_row, max_row_count, values + OF_BLOCK_ROWS + 8,
                             block);
    const int64_t row_count = block->dense.row_count;
    memset(values, 0, (size_t)row_count * sizeof *values);
    for (int64_t i = 0; i < row_count; i++) {
        if (view->dense_index >= 0)
            values[i] = of_get_dense_value(&block->dense, i, view->dense_index);
        else
            of_visit_row_entries(view->parent, nullptr, nullptr, block, i, copy_matching_entry,
                                 &(entry_filter){view->column, values + i});
    }
    *address = values;
    *block = (of_block){.outcome.row_count = row_count,
                        .dense = {.row_count = row_count, .column_count = 1, .column = address}};
}

const of_partial_design *of_view_column(const of_source *source, int64_t column, of_pool *pool)
{
    static const int64_t FIRST_COLUMN = 0;
    column_view *view = OF_NEW(pool, column_view, 1);
    if (!view) return nullptr;
    *view =
        (column_view){.parent = source, .column = column, .dense_index = source->dense_count - 1};
    while (view->dense_index >= 0 && source->dense_column[view->dense_index] != column)
        view->dense_index--;
    view->design.columns = &view->column;
    view->design.source = (of_source){
        .context = view,
        .row_count = source->row_count,
        .column_count = 1,
        .dense_count = 1,
        .dense_column = &FIRST_COLUMN,
        .max_block_rows = source->max_block_rows,
        .scratch_bytes = source->scratch_bytes + (OF_BLOCK_ROWS + 8) * (int64_t)sizeof(double),
        .read_block = read_column};
    return &view->design;
}
