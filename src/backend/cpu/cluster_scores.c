/* A parallel reduction by key, in one sweep over the rows, whatever their order.
 *
 * Each thread owns a range of the clusters, and only it writes their score rows. The sweep proceeds
 * in rounds. First, each thread visits the next part of its rows, adds those of its own clusters,
 * and queues the others for their owners. Then each owner adds its queued rows, in the order of the
 * sending threads. So the order of all additions depends only on the thread count.
 *
 * Few clusters would leave threads without any. So if all score rows fit in MAX_COPY_LENGTH,
 * each thread adds to its own copy of them instead. */
#include "backend/cpu/cluster_scores.h"

#include "backend/cpu/derivatives.h"

#include <cblas.h>
#include <string.h>

constexpr int64_t QUEUE_BYTES = 1 << 20;     // of the rows that a thread queues in one round
constexpr int64_t MAX_COPY_LENGTH = 1 << 19; // doubles, in a thread's copy of the score rows
constexpr int64_t PREFETCH_DISTANCE = 4;     // in rows
constexpr int64_t MAX_PREFETCH_LENGTH = 64;  // doubles of a score row

/* A row of the data, in the form in which it is added to its cluster. From `offset` on, its
 * thread's `values` have its residual for each linear predictor, its standardised dense values, and
 * a pair of a column and a value for each of its sparse entries. */
typedef struct {
    int64_t cluster; /* relative to the range */
    int64_t offset;
    int32_t sparse_count;
    bool is_active;
} packed_row;

typedef struct {
    packed_row *rows;
    int64_t count, capacity;
} row_queue;

/* The rows that one thread has queued in the current round. */
typedef struct {
    alignas(64) of_pool pool;
    row_queue *queues; /* for each owner */
    double *values;
    int64_t length, capacity;
} outbox;

typedef struct {
    const of_cpu *cpu;
    const of_row_groups *clusters;
    of_range range;
    double *scores;
    int64_t stride; /* of the score rows */
    int thread_count;
    outbox *outboxes;           /* for each thread */
    int64_t clusters_per_owner; /* thread k owns those from k times this; 0 if there are copies */
    double *copies;             /* for each thread but the first */
    double *centre, *scale;     /* for each dense column */
    of_source sparse_columns;   /* the source without its intercept and its dense columns */
} cluster_reduction;

/* Returns the clusters whose score rows thread `owner` writes, relative to the range. */
static of_range get_owned_range(const cluster_reduction *reduction, int owner)
{
    const int64_t count = reduction->range.end - reduction->range.first;
    if (!reduction->clusters_per_owner) return (of_range){0, count};
    return (of_range){of_min(count, owner * reduction->clusters_per_owner),
                      of_min(count, (owner + 1) * reduction->clusters_per_owner)};
}

static double *get_thread_scores(const cluster_reduction *reduction, int thread_index)
{
    const int64_t length = (reduction->range.end - reduction->range.first) * reduction->stride;
    return reduction->copies && thread_index > 0 ? reduction->copies + (thread_index - 1) * length
                                                 : reduction->scores;
}

static inline void prefetch_score_row(const double *score, int64_t stride)
{
    for (int64_t k = 0; k < of_min(stride, MAX_PREFETCH_LENGTH); k += 8)
        __builtin_prefetch(score + k, 1);
    __builtin_prefetch(score + stride - 1, 1);
}

/* The kernels prefetch half of a later row-major block while they compute the linear predictors,
 * and the other half in a gradient, which this pass lacks. So each row prefetches its counterpart.
 */
static inline void prefetch_later_row(const of_dense_block *x, int64_t i)
{
    if (x->column) return;
    const int64_t size = of_get_element_size(x->is_float32);
    const uintptr_t row =
        (uintptr_t)x->first_row + (uintptr_t)((i + x->prefetch_offset) * x->row_stride * size);
    for (int64_t offset = 0; offset < x->column_count * size; offset += 64) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be past the end of the data
        __builtin_prefetch((const void *)(row + (uintptr_t)offset), 0, 2);
    }
}

/* Each layout and type has its own loop, without a branch for each value. */
static inline void standardise_row(const of_dense_block *x, int64_t i, int64_t count,
                                   const double *restrict centre, const double *restrict scale,
                                   double *restrict z)
{
    const void *const *column = x->column;
    if (column && x->is_float32) {
        for (int64_t j = 0; j < count; j++)
            z[j] = (((const float *)column[j])[i] - centre[j]) * scale[j];
    } else if (column) {
        for (int64_t j = 0; j < count; j++)
            z[j] = (((const double *)column[j])[i] - centre[j]) * scale[j];
    } else if (x->is_float32) {
        const float *row = (const float *)x->first_row + i * x->row_stride;
        for (int64_t j = 0; j < count; j++) z[j] = (row[j] - centre[j]) * scale[j];
    } else {
        const double *row = (const double *)x->first_row + i * x->row_stride;
        for (int64_t j = 0; j < count; j++) z[j] = (row[j] - centre[j]) * scale[j];
    }
}

/* `context` is the address of the pointer to the next pair. */
static inline void append_pair(void *context, int64_t column, double value)
{
    double **next = context;
    (*next)[0] = (double)column;
    (*next)[1] = value;
    *next += 2;
}

/* Writes the values of a packed_row for the block's row `i`, and returns its sparse_count. */
static inline int32_t pack_row(const cluster_reduction *reduction, const of_block *block,
                               double *residual, int64_t i, double *values)
{
    const of_cpu *cpu = reduction->cpu;
    const int64_t predictor_count = cpu->base.predictor_count,
                  dense_count = cpu->source->dense_count;
    for (int64_t k = 0; k < predictor_count; k++) values[k] = of_get_block_vector(residual, k)[i];
    if (dense_count > 0)
        standardise_row(&block->dense, i, dense_count, reduction->centre, reduction->scale,
                        values + predictor_count);
    double *pairs = values + predictor_count + dense_count, *next = pairs;
    if (cpu->source->coded_count > 0)
        of_visit_row_entries(&reduction->sparse_columns, nullptr, nullptr, block, i, append_pair,
                             &next);
    return (int32_t)((next - pairs) / 2);
}

/* Adds the score contribution of `row`, whose own values start at `values`, to `score`. */
static inline void add_packed_row(const of_cpu *cpu, packed_row row, const double *restrict values,
                                  double *restrict score)
{
    const of_source *source = cpu->source;
    const int64_t dense_count = source->dense_count, *dense_column = source->dense_column,
                  first = dense_count > 0 ? dense_column[0] : 0;
    const bool is_contiguous =
        dense_count > 0 && dense_column[dense_count - 1] == first + dense_count - 1;
    const double *z = values + cpu->base.predictor_count, *pairs = z + dense_count;
    score[cpu->base.coefficient_count] += row.is_active;
    for (int64_t k = 0; k < cpu->base.predictor_count; k++, score += source->column_count) {
        const double residual = values[k];
        if (source->has_intercept) score[0] += residual;
        if (is_contiguous)
            for (int64_t j = 0; j < dense_count; j++) score[first + j] += residual * z[j];
        else
            for (int64_t j = 0; j < dense_count; j++) score[dense_column[j]] += residual * z[j];
        for (int64_t entry = 0; entry < row.sparse_count; entry++)
            score[(int64_t)pairs[2 * entry]] += residual * pairs[2 * entry + 1];
    }
}

/* Makes the outbox large enough for all rows of `block`. Returns false if memory runs out. */
static bool reserve_outbox(const of_cpu *cpu, const of_block *block, outbox *box)
{
    const of_source *source = cpu->source;
    const int64_t row_count = block->outcome.row_count, *starts = block->sparse.start;
    const int64_t length = box->length + (starts ? 2 * (starts[row_count] - starts[0]) : 0) +
                           row_count * (cpu->base.predictor_count + source->dense_count +
                                        2 * source->coded_term_count);
    box->values = of_grow_array(&box->pool, box->values, &box->capacity, length, sizeof(double));
    return !box->pool.has_failed;
}

/* Queues `row`, which is packed at the end of the outbox, for the owner of its cluster. */
static void queue_row(const cluster_reduction *reduction, outbox *box, packed_row row)
{
    const of_cpu *cpu = reduction->cpu;
    row_queue *queue = &box->queues[row.cluster / reduction->clusters_per_owner];
    if (queue->count == queue->capacity)
        queue->rows =
            of_grow_array(&box->pool, queue->rows, &queue->capacity, queue->count + 1, sizeof row);
    if (box->pool.has_failed) return;
    queue->rows[queue->count++] = row;
    box->length +=
        cpu->base.predictor_count + cpu->source->dense_count + 2 * (int64_t)row.sparse_count;
}

/* Adds the block's rows of the thread's own clusters, and queues the others in the range. */
static void add_or_queue_rows(const of_block_visit *visit, void *context)
{
    const cluster_reduction *reduction = context;
    const of_outcome *outcome = &visit->block.outcome;
    const of_range owned = get_owned_range(reduction, visit->thread_index);
    const int64_t stride = reduction->stride, first_cluster = reduction->range.first,
                  row_count = outcome->row_count;
    outbox *box = &reduction->outboxes[visit->thread_index];
    if (!reserve_outbox(visit->cpu, &visit->block, box)) return;
    int64_t id_scratch[OF_BLOCK_ROWS];
    const int64_t *ids =
        reduction->clusters->read_ids(reduction->clusters, visit->first_row, row_count, id_scratch);
    double *residual = of_compute_residuals(visit),
           *scores = get_thread_scores(reduction, visit->thread_index);
    for (int64_t i = 0; i < row_count; i++) {
        const int64_t later_cluster =
            ids[of_min(i + PREFETCH_DISTANCE, row_count - 1)] - first_cluster;
        if (of_is_in_range(owned, later_cluster))
            prefetch_score_row(scores + later_cluster * stride, stride);
        prefetch_later_row(&visit->block.dense, i);
        if (!of_is_in_range(reduction->range, ids[i])) continue;
        double *values = box->values + box->length;
        const packed_row row = {ids[i] - first_cluster, box->length,
                                pack_row(reduction, &visit->block, residual, i, values),
                                of_get_weighted_trials(outcome, i) > 0};
        if (of_is_in_range(owned, row.cluster))
            add_packed_row(visit->cpu, row, values, scores + row.cluster * stride);
        else
            queue_row(reduction, box, row);
    }
}

/* Adds the rows of `queue`, which belongs to `box`, and empties it. */
static void add_queued_rows(const cluster_reduction *reduction, const outbox *box, row_queue *queue)
{
    const int64_t stride = reduction->stride, dense_length = reduction->cpu->base.predictor_count +
                                                             reduction->cpu->source->dense_count;
    for (int64_t i = 0; i < queue->count; i++) {
        const packed_row row = queue->rows[i],
                         later = queue->rows[of_min(i + PREFETCH_DISTANCE, queue->count - 1)];
        prefetch_score_row(reduction->scores + later.cluster * stride, stride);
        for (int64_t k = 0; k < of_min(dense_length, MAX_PREFETCH_LENGTH); k += 8)
            __builtin_prefetch(box->values + later.offset + k);
        add_packed_row(reduction->cpu, row, box->values + row.offset,
                       reduction->scores + row.cluster * stride);
    }
    queue->count = 0;
}

/* Runs the sweep, and fails if an outbox could not grow. */
static oddsfit_status sweep_rows(const cluster_reduction *reduction, const of_sweep *sweep)
{
    OF_TRY(of_sweep_rows(reduction->cpu, sweep));
    for (int k = 0; k < reduction->thread_count; k++)
        if (reduction->outboxes[k].pool.has_failed)
            return of_fail_no_memory(reduction->cpu->task->error);
    return ODDSFIT_OK;
}

static void empty_outboxes(const cluster_reduction *reduction)
{
    const int thread_count = reduction->thread_count;
    outbox *outboxes = reduction->outboxes;
#pragma omp parallel for schedule(static, 1) num_threads(of_get_team_size(thread_count))
    for (int owner = 0; owner < thread_count; owner++)
        for (int sender = 0; sender < thread_count; sender++)
            add_queued_rows(reduction, &outboxes[sender], &outboxes[sender].queues[owner]);
    for (int k = 0; k < thread_count; k++) outboxes[k].length = 0;
}

/* Runs the rounds of queueing and adding that the top of this file describes. */
static oddsfit_status reduce_by_owner(const cluster_reduction *reduction, of_sweep sweep)
{
    const of_cpu *cpu = reduction->cpu;
    const int thread_count = reduction->thread_count;
    for (int k = 0; k < thread_count; k++) {
        outbox *box = &reduction->outboxes[k];
        if (!(box->queues = OF_NEW(&box->pool, row_queue, thread_count)))
            return of_fail_no_memory(cpu->task->error);
    }
    const int64_t value_count = cpu->base.predictor_count +
                                (int64_t)(2 * cpu->base.mean_row_entries) -
                                cpu->source->dense_count,
                  row_bytes = (int64_t)sizeof(packed_row) + value_count * (int64_t)sizeof(double);
    /* A round has at least one run of rows for every thread. */
    const int64_t round_rows = of_max(cpu->layout.run_length, QUEUE_BYTES / row_bytes);
    sweep.round_count = of_max(1, cpu->base.row_count / thread_count / round_rows);
    for (; sweep.round_index < sweep.round_count; sweep.round_index++) {
        OF_TRY(sweep_rows(reduction, &sweep));
        empty_outboxes(reduction);
        OF_TRY(of_check_cancellation(cpu->task));
    }
    return ODDSFIT_OK;
}

static oddsfit_status reduce_in_copies(const cluster_reduction *reduction, of_sweep sweep)
{
    const int thread_count = reduction->thread_count;
    const int64_t length = (reduction->range.end - reduction->range.first) * reduction->stride;
    OF_TRY(sweep_rows(reduction, &sweep));
    const int slice_count = of_count_slices(reduction->cpu, thread_count - 1, length);
#pragma omp parallel for num_threads(of_get_team_size(slice_count))
    for (int s = 0; s < slice_count; s++) {
        const of_range slice = of_get_range(length, s, slice_count);
        for (int k = 1; k < thread_count; k++)
            cblas_daxpy((int)(slice.end - slice.first), 1,
                        get_thread_scores(reduction, k) + slice.first, 1,
                        reduction->scores + slice.first, 1);
    }
    return ODDSFIT_OK;
}

/* Each thread clears the score rows that it writes, which also maps their pages near it. */
static void init_threads(const cluster_reduction *reduction)
{
#pragma omp parallel for schedule(static, 1) num_threads(of_get_team_size(reduction->thread_count))
    for (int k = 0; k < reduction->thread_count; k++) {
        const of_range owned = get_owned_range(reduction, k);
        memset(get_thread_scores(reduction, k) + owned.first * reduction->stride, 0,
               (size_t)((owned.end - owned.first) * reduction->stride) * sizeof(double));
        of_reset_derivatives(&reduction->cpu->workspaces[k], false);
    }
}

/* Chooses between owners and copies, and allocates. Check pool->has_failed. */
static cluster_reduction create_reduction(const of_cpu *cpu, const of_row_groups *clusters,
                                          of_range range, double *scores, of_pool *pool)
{
    const of_source *source = cpu->source;
    const int thread_count = of_choose_thread_count(cpu, (of_row_sample){}, OF_SCORE_PASS_COST);
    const int64_t stride = cpu->base.coefficient_count + 1, count = range.end - range.first;
    cluster_reduction reduction = {.cpu = cpu,
                                   .clusters = clusters,
                                   .range = range,
                                   .scores = scores,
                                   .stride = stride,
                                   .thread_count = thread_count,
                                   .outboxes = OF_NEW(pool, outbox, thread_count),
                                   .centre = OF_NEW(pool, double, source->dense_count),
                                   .scale = OF_NEW(pool, double, source->dense_count),
                                   .sparse_columns = *source};
    reduction.sparse_columns.has_intercept = false;
    reduction.sparse_columns.dense_count = 0;
    if (thread_count > 1 && count * stride > MAX_COPY_LENGTH)
        reduction.clusters_per_owner = of_ceil_div(count, thread_count);
    else if (thread_count > 1)
        reduction.copies =
            of_allocate_bulk(pool, (thread_count - 1) * count * stride * (int64_t)sizeof(double));
    for (int64_t j = 0; !pool->has_failed && j < source->dense_count; j++) {
        reduction.centre[j] = cpu->base.centre[source->dense_column[j]];
        reduction.scale[j] = cpu->base.scale[source->dense_column[j]];
    }
    return reduction;
}

static oddsfit_status run_reduction(cluster_reduction *reduction)
{
    const of_sweep sweep = {.visit_block = add_or_queue_rows,
                            .context = reduction,
                            .thread_count = reduction->thread_count};
    init_threads(reduction);
    return reduction->clusters_per_owner ? reduce_by_owner(reduction, sweep)
                                         : reduce_in_copies(reduction, sweep);
}

oddsfit_status of_sum_scores_by_cluster(const of_cpu *cpu, const of_row_groups *clusters,
                                        of_range range, double *scores)
{
    of_pool pool = {};
    cluster_reduction reduction = create_reduction(cpu, clusters, range, scores, &pool);
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(cpu->task->error) : run_reduction(&reduction);
    for (int k = 0; reduction.outboxes && k < reduction.thread_count; k++)
        of_free_pool(&reduction.outboxes[k].pool);
    of_free_pool(&pool);
    return status;
}
