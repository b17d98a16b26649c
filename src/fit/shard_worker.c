/* For each request, a worker replays the learning of the design from the request's log. If the log
 * ends early, the worker's part of the next all-reduce is the reply. Otherwise it runs the passes
 * that the request lists. */
#include "fit/shard_worker.h"

#include "backend/remote/server.h"
#include "design/group_column.h"
#include "design/learn.h"
#include "fit/shard_summary.h"
#include "fit/table_fingerprint.h"
#include "io/file_formats.h"

static oddsfit_status write_selected_columns(of_stream *stream, const of_shard_settings *settings,
                                             int64_t shard_number, const char *path,
                                             const of_task *task, of_pool *pool, uint64_t *digest)
{
    of_formula formula;
    of_selection selection;
    OF_TRY(of_parse_formula(settings->formula, pool, &formula, task->error));
    OF_TRY(of_select_design_columns(&formula, stream, &settings->design, task, pool, &selection));
    return of_write_shard(stream, selection.requests, selection.request_count, shard_number, path,
                          task, digest);
}

oddsfit_status of_save_shard(struct ArrowArrayStream *arrow_stream,
                             const of_shard_settings *settings, int64_t shard_number,
                             const char *path, const of_task *task, uint64_t *digest)
{
    of_pool pool = {};
    of_stream *stream = nullptr;
    oddsfit_status status = of_open_stream((of_input_location){.arrow = arrow_stream},
                                           &settings->reader, true, task, &stream);
    if (status == ODDSFIT_OK)
        status = write_selected_columns(stream, settings, shard_number, path, task, &pool, digest);
    if (stream) stream->close_stream(stream);
    of_free_pool(&pool);
    return status;
}

typedef struct {
    const of_shard_settings *settings;
    const of_task *task;
    of_pool pool;
    of_shard shard;
    of_reduction reduction;
    of_design design;
    of_shards all_shards;
    of_serializer reply;
} shard_worker;

/* Fails at the first all-reduce that the log lacks, and then sets reduction.has_replied. */
static oddsfit_status replay_design(shard_worker *worker)
{
    of_formula formula;
    of_fingerprint fingerprint = {};
    worker->design.reduction = &worker->reduction;
    OF_TRY(
        of_parse_formula(worker->settings->formula, &worker->pool, &formula, worker->task->error));
    OF_TRY(of_learn_formula_design(&worker->design, &formula, &worker->shard.stream,
                                   &worker->settings->design, worker->task, &worker->pool));
    OF_TRY(of_hash_table_columns(&worker->design, &worker->pool, &fingerprint));
    OF_TRY(of_summarise_shards(&worker->design, &fingerprint, &worker->all_shards));
    return of_end_reduction(&worker->reduction);
}

/* Runs the solver's operations on the shard's rows. */
static oddsfit_status serve_operations(shard_worker *worker, const of_round_request *request)
{
    of_design *design = &worker->design;
    const of_design_settings *settings = &design->settings;
    of_serializer operations = of_make_reader(request->operations ? request->operations : "",
                                              request->operations_length, &worker->pool);
    OF_TRY(of_make_table_source(&design->table, &design->terms, design->factors, &design->response,
                                &design->scratch, &design->source));
    of_shard_server server = {.task = worker->task,
                              .shard_index = worker->shard.number,
                              .source = &design->source,
                              .standardisation = worker->all_shards.standardisation,
                              .fold_settings = settings->folds,
                              .has_frequency_weights = !settings->has_sampling_weights};
    if (settings->group_column) OF_TRY(of_assign_group_ids(design));
    if (settings->has_fold_groups) {
        server.preassigned_folds = &design->groups;
    } else if (settings->group_column) {
        server.cluster_codes = &design->groups;
        server.cluster_labels = &design->table.columns[design->group_column].labels;
    }
    OF_TRY(of_serve_requests(&server, &operations, &worker->reply));
    return of_check_spill_file(&design->table);
}

static oddsfit_status build_reply(shard_worker *worker, const char *path,
                                  const of_round_request *request)
{
    worker->reply = of_make_writer(&worker->pool);
    worker->reduction = (of_reduction){
        .shard = &worker->shard, .log = of_make_reader(request->log, request->log_length, nullptr)};
    OF_TRY(of_open_shard_file(&worker->shard, path, &worker->settings->reader, worker->task));
    of_write_coverage(&worker->reply, worker->shard.number, worker->shard.digest);
    const oddsfit_status status = replay_design(worker);
    OF_TRY(of_check_spill_file(&worker->design.table));
    if (!worker->reduction.has_replied)
        return status == ODDSFIT_OK ? serve_operations(worker, request) : status;
    of_append_bytes(&worker->reply.output, worker->shard.reply, worker->shard.reply_length);
    return ODDSFIT_OK;
}

oddsfit_status of_reply_to_request(const char *path, const of_shard_settings *settings,
                                   const char *request, size_t length, const of_task *task,
                                   oddsfit_write_fn *write, void *context)
{
    shard_worker worker = {.settings = settings, .task = task};
    of_round_request parsed;
    oddsfit_status status =
        of_parse_round_request(request, length, &worker.pool, &parsed, task->error);
    if (status == ODDSFIT_OK) status = build_reply(&worker, path, &parsed);
    if (status == ODDSFIT_OK)
        status = of_emit_text(&worker.reply.output, write, context, task->error);
    of_free_design(&worker.design);
    of_close_shard(&worker.shard);
    of_free_pool(&worker.pool);
    return status;
}
