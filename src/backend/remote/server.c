/* Runs each request on a new CPU back end for the rows and columns that it selects. */
#include "backend/remote/server.h"

#include "backend/cpu/cpu.h"
#include "design/view.h"

#include <stdlib.h>
#include <string.h>

/* The state of one request. */
typedef struct {
    const of_shard_server *server;
    oddsfit_error *error;
    of_shard_request request;
    of_pool pool;
    of_fold_view fold_view;
    of_source source;
    of_backend *backend;
} request_context;

/* Applies the exclusion steps of the request's history, after checking the back end's dimensions.
 */
static oddsfit_status replay_history(request_context *context)
{
    const of_shard_request *request = &context->request;
    const of_data_selection *selection = &request->selection;
    of_backend *backend = context->backend;
    of_serializer history = of_make_reader(selection->history ? selection->history : "",
                                           selection->history_length, &context->pool);
    history.is_invalid = backend->column_count != request->column_count ||
                         backend->predictor_count != request->predictor_count;
    while (!history.is_invalid && history.position < history.end) {
        of_exclusion_step step = {};
        of_serialize_exclusion_step(&history, backend->coefficient_count, &step);
        OF_TRY(of_check_serializer(&history, context->error));
        OF_TRY(step.direction
                   ? of_exclude_rows(backend, step.direction, step.adds_offset, step.threshold)
                   : of_reinclude_rows(backend, step.directions));
    }
    return of_check_serializer(&history, context->error);
}

static oddsfit_status create_selected_backend(request_context *context)
{
    const of_shard_server *server = context->server;
    const of_data_selection *selection = &context->request.selection;
    context->source = *server->source;
    if (selection->fold.fold_number) {
        of_view_fold(server->source, &server->folds, selection->fold.fold_number - 1,
                     selection->fold.is_held_out, &context->fold_view);
        context->source = context->fold_view.source;
    }
    if (selection->columns)
        context->source = of_view_columns(&context->source, selection->columns,
                                          selection->column_count, &context->pool);
    if (context->pool.has_failed) return of_fail_no_memory(context->error);
    OF_TRY(of_create_shard_backend(&context->source, &context->request.family,
                                   server->standardisation, selection->columns, server->shard_index,
                                   server->task, &context->backend));
    return replay_history(context);
}

/* Returns a result with the arrays that the request's pass writes. Check pool->has_failed. */
static of_pass_result create_pass_result(const of_shard_request *request, of_pool *pool)
{
    const of_pass_kind kind = request->pass.kind;
    const int64_t p = of_count_request_coefficients(request);
    of_pass_result result = {};
    if (of_returns_gradient(kind)) result.gradient = OF_NEW(pool, double, p);
    if (of_returns_class_pairs(&request->pass))
        result.class_pairs = OF_NEW(pool, double, (request->class_count * request->class_count));
    if (kind == OF_PASS_HESSIAN) {
        const int64_t column_count = of_count_hessian_columns(request);
        result.hessian = (of_hessian_result){
            .matrix = OF_NEW(pool, double, (of_get_hessian_order(request) * column_count)),
            .original_diagonal = OF_NEW(pool, double, column_count),
            .max_magnitudes = OF_NEW(pool, double, column_count),
            .basis_max_magnitudes = OF_NEW(pool, double, column_count)};
    } else if (kind == OF_PASS_HESSIAN_DIAGONAL) {
        result.diagonal =
            (of_diagonal_result){.squares = OF_NEW(pool, double, p),
                                 .with_constant = OF_NEW(pool, double, p),
                                 .constant = OF_NEW(pool, double, request->predictor_count)};
    } else if (kind == OF_PASS_MOMENTS) {
        result.moments = (of_moment_result){OF_NEW(pool, double, request->column_count),
                                            OF_NEW(pool, double, request->column_count)};
    } else if (kind == OF_PASS_SCORE_PRODUCTS) {
        result.scores.matrix = OF_NEW(pool, double, (p * p));
    }
    return result;
}

static oddsfit_status serve_pass(request_context *context)
{
    of_shard_request *request = &context->request;
    request->reply.pass = create_pass_result(request, &context->pool);
    if (context->pool.has_failed) return of_fail_no_memory(context->error);
    return of_run_pass(context->backend, &request->pass, &request->reply.pass);
}

/* Renumbers the clusters: those of the reply by their position in it, and all others after them. */
typedef struct {
    const of_row_groups *codes;
    int64_t *position_by_code;
} cluster_numbering;

static const int64_t *read_cluster_positions(const of_row_groups *groups, int64_t first_row,
                                             int64_t row_count, int64_t *scratch)
{
    const cluster_numbering *numbering = groups->context;
    const int64_t *codes =
        numbering->codes->read_ids(numbering->codes, first_row, row_count, scratch);
    for (int64_t i = 0; i < row_count; i++) scratch[i] = numbering->position_by_code[codes[i]];
    return scratch;
}

static of_record make_label_record(const of_dictionary *labels, int64_t code)
{
    return (of_record){of_get_label(labels, code), labels->entries[code].length, nullptr};
}

/* Sorts the records, and retains the first `max_count` distinct ones. Returns their number. */
static int64_t retain_first_keys(of_record *records, int64_t count, int64_t max_count)
{
    int64_t retained_count = 0;
    qsort(records, (size_t)count, sizeof *records, of_compare_record_keys);
    for (int64_t k = 0; k < count && retained_count < max_count; k++)
        if (retained_count == 0 ||
            of_compare_record_keys(&records[retained_count - 1], &records[k]) != 0)
            records[retained_count++] = records[k];
    return retained_count;
}

/* Writes the labels that `request` selects to `records` in order, and returns their number. It
 * needs a capacity of 2 * max_count records, or one for each label. */
static int64_t select_cluster_labels(const of_dictionary *labels, const of_cluster_request *request,
                                     of_record *records)
{
    const int64_t max_count = request->max_count;
    int64_t count = 0;
    bool has_cutoff = false; // records[max_count - 1] bounds the selected labels
    for (int64_t code = 0; code < labels->count; code++) {
        const of_record next = make_label_record(labels, code);
        if (strcmp(next.key, request->previous_label) <= 0 ||
            (has_cutoff && of_compare_record_keys(&next, &records[max_count - 1]) > 0))
            continue;
        records[count++] = next;
        if (count < 2 * max_count) continue;
        count = retain_first_keys(records, count, max_count);
        has_cutoff = count == max_count;
    }
    return retain_first_keys(records, count, max_count);
}

/* Replies with the score sums of the requested range of this shard's clusters, keyed by label. */
static oddsfit_status serve_cluster_scores(request_context *context)
{
    const of_cluster_request *request = &context->request.clusters;
    const of_dictionary *labels = context->server->cluster_labels;
    const int64_t stride = context->backend->coefficient_count + 1;
    of_pool *pool = &context->pool;
    of_record *records = OF_NEW(pool, of_record, of_min(2 * request->max_count, labels->count));
    const cluster_numbering numbering = {context->server->cluster_codes,
                                         OF_NEW(pool, int64_t, labels->count)};
    if (pool->has_failed) return of_fail_no_memory(context->error);
    const int64_t count = select_cluster_labels(labels, request, records);
    if (count == 0) return ODDSFIT_OK;
    for (int64_t code = 0; code < labels->count; code++) {
        const of_record label = make_label_record(labels, code);
        const of_record *match =
            of_compare_record_keys(&label, &records[count - 1]) > 0
                ? nullptr
                : bsearch(&label, records, (size_t)count, sizeof label, of_compare_record_keys);
        numbering.position_by_code[code] = match ? match - records : count;
    }
    const of_row_groups clusters = {.row_count = context->backend->row_count,
                                    .group_count = count + 1,
                                    .context = &numbering,
                                    .read_ids = read_cluster_positions};
    double *scores = of_allocate_bulk(pool, count * stride * (int64_t)sizeof(double));
    if (!scores) return of_fail_no_memory(context->error);
    OF_TRY(of_compute_cluster_scores(context->backend, request->theta, &clusters, count, scores));
    for (int64_t k = 0; k < count; k++) records[k].values = scores + k * stride;
    context->request.reply.records = (of_records){.count = count, .items = records};
    return ODDSFIT_OK;
}

/* A record's key is its margin, and then its shard and rank, which make the key unique. */
static oddsfit_status serve_min_margin_rows(request_context *context)
{
    constexpr int64_t KEY_BYTES = 24;
    const of_min_margin_request *request = &context->request.min_margin;
    of_backend *backend = context->backend;
    const int64_t count = of_min(request->count, backend->excluded.count),
                  value_count = request->directions.count;
    if (count == 0) return ODDSFIT_OK;
    double *margins = OF_NEW(&context->pool, double, count),
           *values = OF_NEW(&context->pool, double, (count * value_count));
    char *key = OF_NEW(&context->pool, char, (count * KEY_BYTES));
    of_record *records = OF_NEW(&context->pool, of_record, count);
    if (context->pool.has_failed) return of_fail_no_memory(context->error);
    OF_TRY(of_get_min_margin_rows(backend, request->direction, count,
                                  (of_directions){1, request->direction}, margins));
    OF_TRY(of_get_min_margin_rows(backend, request->direction, count, request->directions, values));
    for (int64_t k = 0; k < count; k++, key += KEY_BYTES) {
        of_write_big_endian(of_encode_sort_key(margins[k]), key);
        of_write_big_endian((uint64_t)context->server->shard_index, key + 8);
        of_write_big_endian((uint64_t)k, key + 16);
        records[k] = (of_record){key, KEY_BYTES, values + k * value_count};
    }
    context->request.reply.records = (of_records){.count = count, .items = records};
    return ODDSFIT_OK;
}

/* Sets the request's reply. */
static oddsfit_status serve_request(request_context *context)
{
    of_shard_request *request = &context->request;
    OF_TRY(create_selected_backend(context));
    switch (request->kind) {
    case OF_REQUEST_TOTALS:
        OF_TRY(of_sum_outcome_totals(context->backend, request->needs_fingerprint));
        request->reply.totals = context->backend->totals;
        break;
    case OF_REQUEST_PASS: return serve_pass(context);
    case OF_REQUEST_CLUSTER_SCORES: return serve_cluster_scores(context);
    case OF_REQUEST_EXCLUSION_TOTALS: request->reply.excluded = context->backend->excluded; break;
    case OF_REQUEST_MIN_MARGIN_ROWS: return serve_min_margin_rows(context);
    }
    return ODDSFIT_OK;
}

/* Returns false if the request comes from a solver with another response or other options. */
static bool matches_shard(const of_shard_server *server, const of_shard_request *request)
{
    return request->class_count == server->source->class_count &&
           request->selection.fold.fold_number <= server->fold_settings.fold_count &&
           (request->kind != OF_REQUEST_CLUSTER_SCORES || server->cluster_codes);
}

oddsfit_status of_serve_requests(of_shard_server *server, of_serializer *requests,
                                 of_serializer *replies)
{
    const of_task *task = server->task;
    while (requests->position < requests->end) {
        request_context context = {.server = server, .error = task->error};
        of_serialize_request(requests, &context.request);
        requests->is_invalid |= !matches_shard(server, &context.request);
        OF_TRY(of_check_serializer(requests, task->error));
        if (context.request.selection.fold.fold_number && !server->folds.count)
            OF_TRY(of_assign_shard_folds(server->source, server->preassigned_folds,
                                         server->has_frequency_weights, server->fold_settings,
                                         server->shard_index, task, requests->output.pool,
                                         &server->folds));
        const oddsfit_status status = serve_request(&context);
        if (status == ODDSFIT_OK) of_serialize_reply(replies, &context.request);
        of_destroy_backend(context.backend);
        of_free_pool(&context.pool);
        OF_TRY(status);
    }
    return of_check_serializer(replies, task->error);
}
