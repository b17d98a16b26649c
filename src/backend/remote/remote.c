/* Turns each operation of a back end into requests to the shards. */
#include "backend/remote/remote.h"

#include "backend/cost_model.h"
#include "backend/score_rows.h"
#include "backend/standardisation.h"
#include "design/view.h"

#include <string.h>

constexpr int64_t MAX_CLUSTER_REPLY_LENGTH = 1 << 22; // doubles of score rows, in one round

/* The cost model, in values read. */
constexpr double ROUND_WORK = 2e8;   // a round without any computation
constexpr double TRANSFER_WORK = 40; // sending one value
/* A subset saves no rounds, so it is beneficial only if the parent's Hessian costs this much. */
constexpr double MIN_SUBSET_HESSIAN_COST = 4;

typedef struct remote_backend {
    of_backend base;
    of_pool pool; /* it owns this struct too */
    const of_shards *shards;
    const of_task *task;
    of_source source;            /* only its dimensions count */
    of_data_selection selection; /* without the history */
    of_serializer history;
    const struct remote_backend *parent; /* of a column subset */
} remote_backend;

static of_shard_request make_request(const remote_backend *remote, of_shard_request_kind kind)
{
    of_shard_request request = {.kind = kind,
                                .selection = remote->selection,
                                .family = remote->base.family,
                                .column_count = remote->base.column_count,
                                .class_count = remote->base.class_count,
                                .predictor_count = remote->base.predictor_count};
    request.selection.history = remote->history.output.bytes;
    request.selection.history_length = remote->history.output.length;
    return request;
}

static of_shard_request make_pass_request(const remote_backend *remote, const of_pass_request *pass,
                                          const of_pass_result *result)
{
    of_shard_request request = make_request(remote, OF_REQUEST_PASS);
    request.pass = *pass;
    request.reply.pass = *result;
    return request;
}

/* For a request whose reply has no records. */
static oddsfit_status send_request(const remote_backend *remote, of_shard_request *request)
{
    of_pool pool = {};
    const oddsfit_status status = of_dispatch_requests(remote->shards, request, 1, &pool);
    of_free_pool(&pool);
    return status;
}

/* Adds the products of the next batch of clusters, whose labels follow *previous_label. Replaces
 * that by the batch's last label, or by nullptr if no cluster remains. */
static oddsfit_status add_cluster_batch(remote_backend *remote, const of_pass_request *pass,
                                        of_pool *pool, char **previous_label,
                                        of_score_result *result)
{
    const int64_t p = remote->base.coefficient_count, stride = p + 1,
                  max_count = of_max(1, MAX_CLUSTER_REPLY_LENGTH / stride);
    of_shard_request request = make_request(remote, OF_REQUEST_CLUSTER_SCORES);
    request.clusters = (of_cluster_request){pass->theta, *previous_label, max_count};
    request.reply.records = (of_records){};
    OF_TRY(of_dispatch_requests(remote->shards, &request, 1, pool));
    const of_records batch = request.reply.records;
    double *scores = OF_NEW(pool, double, (batch.count * stride));
    if (!scores) return of_fail_no_memory(remote->task->error);
    for (int64_t k = 0; k < batch.count; k++)
        memcpy(scores + k * stride, batch.items[k].values, (size_t)stride * sizeof *scores);
    result->cluster_count += of_change_score_basis(&pass->scores.basis, p, scores, batch.count);
    of_add_score_products(p, scores, batch.count, result->matrix);
    of_free_allocation(&remote->pool, *previous_label);
    *previous_label = nullptr;
    if (batch.count < max_count) return ODDSFIT_OK;
    const of_record *last = &batch.items[batch.count - 1];
    *previous_label = of_format_string(&remote->pool, "%.*s", (int)last->key_length, last->key);
    return *previous_label ? ODDSFIT_OK : of_fail_no_memory(remote->task->error);
}

/* A cluster may have rows in several shards. So the replies are reduced by label, and only the
 * solver forms the products. */
static oddsfit_status sum_cluster_products(remote_backend *remote, const of_pass_request *pass,
                                           of_score_result *result)
{
    const int64_t p = remote->base.coefficient_count;
    *result = (of_score_result){.matrix = result->matrix};
    memset(result->matrix, 0, (size_t)(p * p) * sizeof(double));
    char *previous_label = of_copy_string(&remote->pool, "");
    oddsfit_status status = previous_label ? ODDSFIT_OK : of_fail_no_memory(remote->task->error);
    while (previous_label && status == ODDSFIT_OK) {
        of_pool pool = {};
        status = add_cluster_batch(remote, pass, &pool, &previous_label, result);
        of_free_pool(&pool);
    }
    return status;
}

static oddsfit_status run_pass(of_backend *backend, const of_pass_request *pass,
                               of_pass_result *result)
{
    remote_backend *remote = (remote_backend *)backend;
    if (pass->kind == OF_PASS_SCORE_PRODUCTS && pass->scores.clusters)
        return sum_cluster_products(remote, pass, &result->scores);
    of_shard_request request = make_pass_request(remote, pass, result);
    OF_TRY(send_request(remote, &request));
    *result = request.reply.pass;
    return ODDSFIT_OK;
}

/* Appends `step` to the history. The shards replay the history for every request, so a step that
 * changed nothing is removed again. */
static oddsfit_status apply_exclusion_step(remote_backend *remote, of_exclusion_step step)
{
    const int64_t previous_length = remote->history.output.length;
    of_serialize_exclusion_step(&remote->history, remote->base.coefficient_count, &step);
    OF_TRY(of_check_serializer(&remote->history, remote->task->error));
    of_shard_request request = make_request(remote, OF_REQUEST_EXCLUSION_TOTALS);
    OF_TRY(send_request(remote, &request));
    if (request.reply.excluded.count == remote->base.excluded.count)
        remote->history.output.length = previous_length;
    remote->base.excluded = request.reply.excluded;
    return ODDSFIT_OK;
}

static oddsfit_status exclude_rows(of_backend *backend, const double *direction, bool adds_offset,
                                   double threshold)
{
    return apply_exclusion_step((remote_backend *)backend,
                                (of_exclusion_step){direction, adds_offset, threshold, {}});
}

static oddsfit_status reinclude_rows(of_backend *backend, of_directions directions)
{
    return apply_exclusion_step((remote_backend *)backend,
                                (of_exclusion_step){.directions = directions});
}

static oddsfit_status get_min_margin_rows(of_backend *backend, const double *direction,
                                          int64_t count, of_directions directions, double *margins)
{
    const remote_backend *remote = (remote_backend *)backend;
    of_pool pool = {};
    of_shard_request request = make_request(remote, OF_REQUEST_MIN_MARGIN_ROWS);
    request.min_margin = (of_min_margin_request){direction, count, directions};
    request.reply.records = (of_records){};
    const oddsfit_status status = of_dispatch_requests(remote->shards, &request, 1, &pool);
    const of_records *records = &request.reply.records;
    for (int64_t k = 0; status == ODDSFIT_OK && k < of_min(count, records->count); k++)
        memcpy(margins + k * directions.count, records->items[k].values,
               (size_t)directions.count * sizeof *margins);
    of_free_pool(&pool);
    return status;
}

static void destroy_backend(of_backend *backend)
{
    of_free_pool(&((remote_backend *)backend)->pool);
}

/* Returns nullptr if memory runs out. */
static remote_backend *allocate_remote(const of_backend_ops *ops, const of_shards *shards,
                                       const of_task *task)
{
    of_pool pool = {};
    remote_backend *remote = OF_NEW(&pool, remote_backend, 1);
    if (remote)
        *remote = (remote_backend){.base.ops = ops,
                                   .pool = pool,
                                   .shards = shards,
                                   .task = task,
                                   .history = of_make_writer(&remote->pool)};
    return remote;
}

/* Sets the dimensions and costs from remote->source. The shards work concurrently, and a round's
 * latency makes a Hessian cheap relative to a gradient. */
static void describe_remote(remote_backend *remote, const of_family *family)
{
    of_backend *base = &remote->base;
    remote->source.row_count = remote->shards->row_count;
    *base = of_describe_backend(base->ops, &remote->source, family);
    const double shard_work = base->pass_work / (double)remote->shards->shard_count,
                 p = (double)base->coefficient_count, column_count = (double)base->column_count;
    base->pass_work = shard_work + ROUND_WORK;
    base->overhead_fraction = ROUND_WORK / base->pass_work;
    base->hessian_cost =
        (base->hessian_cost * shard_work + TRANSFER_WORK * p * p / 2) / base->pass_work;
    base->axis_cost =
        (base->axis_cost * shard_work + TRANSFER_WORK * column_count * column_count / 2) /
        base->pass_work;
}

/* Describes a column subset by indices into the shards' full design. */
static oddsfit_status init_subset(remote_backend *remote, of_column_subset subset)
{
    const remote_backend *parent = remote->parent;
    remote->source = parent->source;
    remote->selection = parent->selection;
    if (subset.columns) {
        const int64_t *parent_columns = parent->selection.columns;
        int64_t *columns = OF_NEW(&remote->pool, int64_t, subset.count);
        for (int64_t k = 0; columns && k < subset.count; k++)
            columns[k] = parent_columns ? parent_columns[subset.columns[k]] : subset.columns[k];
        remote->selection.columns = columns;
        remote->selection.column_count = subset.count;
        remote->source =
            of_view_columns(&parent->source, subset.columns, subset.count, &remote->pool);
    }
    of_family family = parent->base.family;
    family.has_reference_class |= subset.forces_reference_class;
    describe_remote(remote, &family);
    of_set_standardisation(&remote->base, of_get_standardisation(&parent->base), subset.columns,
                           &remote->pool);
    remote->base.totals = parent->base.totals;
    return remote->pool.has_failed ? of_fail_no_memory(remote->task->error) : ODDSFIT_OK;
}

static oddsfit_status create_subset(of_backend *backend, of_column_subset columns,
                                    of_backend **subset)
{
    const remote_backend *parent = (remote_backend *)backend;
    of_destroy_backend(*subset);
    *subset = nullptr;
    if (columns.max_cost_fraction > 0 &&
        (backend->hessian_cost < MIN_SUBSET_HESSIAN_COST ||
         (double)columns.count > columns.max_cost_fraction * (double)backend->column_count))
        return ODDSFIT_OK;
    remote_backend *remote = allocate_remote(backend->ops, parent->shards, parent->task);
    if (!(*subset = (of_backend *)remote)) return of_fail_no_memory(parent->task->error);
    remote->parent = parent;
    return init_subset(remote, columns);
}

/* One round has a gradient pass of the parent for each point, padded with zeros. */
static oddsfit_status compute_parent_gradients(of_backend *backend, const double *thetas,
                                               int64_t count, double *gradients)
{
    const remote_backend *subset = (remote_backend *)backend, *parent = subset->parent;
    const int64_t p = parent->base.coefficient_count, column_count = backend->column_count;
    of_pool pool = {};
    of_shard_request *requests = OF_NEW(&pool, of_shard_request, count);
    double *points = OF_NEW(&pool, double, (count * p));
    for (int64_t k = 0; k < count && !pool.has_failed; k++) {
        double *point = points + k * p;
        for (int64_t j = 0; j < backend->coefficient_count; j++)
            point[j / column_count * parent->base.column_count +
                  subset->selection.columns[j % column_count]] =
                thetas[k * backend->coefficient_count + j];
        requests[k] =
            make_pass_request(parent, &(of_pass_request){.kind = OF_PASS_GRADIENT, .theta = point},
                              &(of_pass_result){.gradient = gradients + k * p});
    }
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(subset->task->error)
                        : of_dispatch_requests(subset->shards, requests, count, &pool);
    of_free_pool(&pool);
    return status;
}

static const of_separation_ops SEPARATION_OPS = {.exclude_rows = exclude_rows,
                                                 .reinclude_rows = reinclude_rows,
                                                 .get_min_margin_rows = get_min_margin_rows};
static const of_subset_ops SUBSET_OPS = {.create_subset = create_subset,
                                         .compute_parent_gradients = compute_parent_gradients};
static const of_backend_ops REMOTE_OPS = {.run_pass = run_pass,
                                          .destroy_backend = destroy_backend,
                                          .separation = &SEPARATION_OPS,
                                          .subset = &SUBSET_OPS};

static oddsfit_status fetch_totals(remote_backend *remote, bool needs_fingerprint)
{
    const int64_t class_count = remote->base.class_count;
    of_shard_request request = make_request(remote, OF_REQUEST_TOTALS);
    request.needs_fingerprint = needs_fingerprint;
    request.reply.totals = of_create_totals(class_count, &remote->pool);
    if (remote->pool.has_failed) return of_fail_no_memory(remote->task->error);
    OF_TRY(send_request(remote, &request));
    remote->base.totals = request.reply.totals;
    return of_finish_totals(&remote->base.totals, class_count, remote->task->error);
}

oddsfit_status of_create_remote_backend(const of_shards *shards, const of_source *source,
                                        const of_backend_settings *settings, of_fold_selection fold,
                                        const of_task *task, of_backend **backend)
{
    static const int64_t INTERCEPT_COLUMN = 0;
    remote_backend *remote = allocate_remote(&REMOTE_OPS, shards, task);
    if (!(*backend = (of_backend *)remote)) return of_fail_no_memory(task->error);
    remote->source = *source;
    remote->selection.fold = fold;
    if (source->column_count == source->has_intercept) { // a null source
        remote->selection.columns = &INTERCEPT_COLUMN;
        remote->selection.column_count = source->has_intercept;
    }
    describe_remote(remote, &settings->family);
    of_set_standardisation(&remote->base, shards->standardisation, nullptr, &remote->pool);
    return fetch_totals(remote, settings->needs_fingerprint);
}
