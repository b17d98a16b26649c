/* The solver's and the shards' sides of an all-reduce, and the reduction of label dictionaries. */
#include "table/reduction.h"

#include <stdlib.h>

/* Attaches the rows and begins an update, unless the shard has already completed this step. */
static oddsfit_status begin_step(of_reduction *reduction)
{
    if (reduction->is_updating_shard || reduction->step < reduction->shard->completed_step_count)
        return ODDSFIT_OK;
    reduction->is_updating_shard = true;
    of_attach_shard_rows(reduction->shard, reduction->table);
    return of_begin_shard_update(reduction->shard);
}

static oddsfit_status end_step(of_reduction *reduction)
{
    reduction->shard->completed_step_count = reduction->step + 1;
    return of_commit_shard_update(reduction->shard, reduction->table);
}

oddsfit_status of_begin_reduction(of_reduction *reduction, of_table *table)
{
    table->reduction = reduction;
    reduction->table = table;
    /* Shards may order their categories differently, so the labels are sorted as text. */
    for (int64_t k = 0; k < table->column_count; k++)
        if (table->columns[k].type == OF_CATEGORIES) table->columns[k].type = OF_TEXT;
    if (!reduction->shard) return ODDSFIT_OK;
    reduction->log.output.pool = &table->pool;
    OF_TRY(of_attach_shard_labels(reduction->shard, table));
    return begin_step(reduction);
}

oddsfit_status of_end_reduction(of_reduction *reduction)
{
    if (reduction->is_updating_shard) return end_step(reduction);
    of_attach_shard_rows(reduction->shard, reduction->table);
    return ODDSFIT_OK;
}

/* Runs one round, appends its merged reply to the log, and reads the reply into the caller's
 * values. */
static oddsfit_status reduce_on_solver(const of_reduction *reduction, of_serialize_fn *serialize,
                                       void *context)
{
    of_serializer reply;
    OF_TRY(of_run_round(reduction->rounds, nullptr, &reduction->table->pool, &reply));
    of_append_bytes(&reduction->rounds->log, reply.position, reply.end - reply.position);
    if (reduction->rounds->log.pool->has_failed)
        return of_fail_no_memory(reduction->table->task->error);
    serialize(&reply, context);
    return of_check_serializer(&reply, reduction->table->task->error);
}

/* Ends the replay with the shard's reply. A repeated request finds its step completed, and reuses
 * the saved reply. */
static oddsfit_status reply_from_shard(of_reduction *reduction, of_serialize_fn *serialize,
                                       void *context)
{
    of_shard *shard = reduction->shard;
    of_serializer serializer = of_make_writer(&shard->pool);
    if (reduction->is_updating_shard) serialize(&serializer, context);
    serializer.is_invalid =
        !reduction->is_updating_shard && shard->completed_step_count != reduction->step + 1;
    OF_TRY(of_check_serializer(&serializer, shard->task->error));
    if (reduction->is_updating_shard) {
        shard->reply = of_get_string(&serializer.output);
        shard->reply_length = serializer.output.length;
        OF_TRY(end_step(reduction));
    }
    reduction->has_replied = true;
    return ODDSFIT_CANCELLED;
}

oddsfit_status of_all_reduce(const of_table *table, of_serialize_fn *serialize, void *context)
{
    of_reduction *reduction = table->reduction;
    if (!reduction) return ODDSFIT_OK;
    if (reduction->rounds) return reduce_on_solver(reduction, serialize, context);
    if (reduction->log.position == reduction->log.end)
        return reply_from_shard(reduction, serialize, context);
    serialize(&reduction->log, context);
    OF_TRY(of_check_serializer(&reduction->log, table->task->error));
    reduction->step++;
    return begin_step(reduction);
}

typedef struct {
    double *values;
    int64_t count;
} sum_array;

static void serialize_sum_array(of_serializer *serializer, void *context)
{
    const sum_array *sums = context;
    of_serialize_sums(serializer, sums->values, sums->count);
}

oddsfit_status of_all_reduce_sums(const of_table *table, double *sums, int64_t count)
{
    return of_all_reduce(table, serialize_sum_array, &(sum_array){sums, count});
}

typedef struct {
    const of_table *table;
    const of_label_reduction *request;
    of_records *records; /* for each of its columns */
} label_exchange;

/* Sets `records` to the labels that this shard's rows use, with their counts. The dictionary's use
 * counts may already be global, so the rows are counted again. */
static void count_local_uses(const of_table *table, int64_t column, of_pool *pool,
                             of_records *records)
{
    const of_dictionary *labels = &table->columns[column].labels;
    double *use_counts = OF_NEW(pool, double, labels->count);
    int32_t scratch[OF_CHUNK_ROWS];
    records->items = OF_NEW(pool, of_record, labels->count);
    if (pool->has_failed) return;
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes =
            of_get_batch_codes(chunk.batch, column, chunk.first_row, chunk.row_count, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (codes[i] >= 0) use_counts[codes[i]]++;
    }
    for (int64_t code = 0; code < labels->count; code++)
        if (use_counts[code] > 0)
            records->items[records->count++] = (of_record){
                of_get_label(labels, code), labels->entries[code].length, use_counts + code};
}

static void serialize_labels(of_serializer *serializer, void *context)
{
    const label_exchange *exchange = context;
    const of_label_reduction *request = exchange->request;
    for (int64_t k = 0; k < request->counter_count; k++)
        of_serialize_count(serializer, request->counters[k]);
    for (int64_t k = 0; k < request->column_count; k++) {
        of_records *records = &exchange->records[k];
        *records = (of_records){.max_count = request->max_label_count + 1, .value_count = 1};
        if (!serializer->is_reading)
            count_local_uses(exchange->table, request->columns[k], serializer->output.pool,
                             records);
        of_serialize_records(serializer, records);
    }
}

/* Sets the use counts of `labels` to the global ones. Local codes are unchanged, and the labels of
 * other shards are appended. */
static void merge_global_labels(const of_records *global_labels, of_dictionary *labels,
                                of_pool *scratch)
{
    bool *is_local = OF_NEW(scratch, bool, global_labels->count);
    for (int64_t code = 0; is_local && code < labels->count; code++) {
        const of_record key = {of_get_label(labels, code), labels->entries[code].length, nullptr};
        const of_record *record =
            global_labels->count ? bsearch(&key, global_labels->items, (size_t)global_labels->count,
                                           sizeof key, of_compare_record_keys)
                                 : nullptr;
        if (!record) {
            labels->entries[code].use_count = 0;
            continue;
        }
        /* Normalization may have given two codes the same label. The first gets the total. */
        labels->entries[code].use_count =
            is_local[record - global_labels->items] ? 1 : (int64_t)*record->values;
        is_local[record - global_labels->items] = true;
    }
    for (int64_t k = 0; is_local && k < global_labels->count; k++) {
        const int32_t code = is_local[k] ? -1
                                         : of_intern_bytes(labels, global_labels->items[k].key,
                                                           global_labels->items[k].key_length);
        if (code >= 0) labels->entries[code].use_count = (int64_t)*global_labels->items[k].values;
    }
}

oddsfit_status of_all_reduce_labels(of_table *table, of_label_reduction *request)
{
    request->over_limit_column = -1;
    if (!table->reduction) return ODDSFIT_OK;
    label_exchange exchange = {table, request,
                               OF_NEW(&table->pool, of_records, request->column_count)};
    if (!exchange.records) return of_fail_no_memory(table->task->error);
    OF_TRY(of_all_reduce(table, serialize_labels, &exchange));
    for (int64_t k = 0; k < request->column_count; k++) {
        if (exchange.records[k].count > request->max_label_count)
            request->over_limit_column = request->columns[k];
        merge_global_labels(&exchange.records[k], &table->columns[request->columns[k]].labels,
                            &table->pool);
    }
    return table->pool.has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}
