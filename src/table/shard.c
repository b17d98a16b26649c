/* The file format of a shard: a header that locates the index, the packed batches, and the index.
 * Only the program that wrote the file reads it, so structs are stored in their memory layout. */
#include "table/shard.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

typedef struct {
    uint64_t magic;
    int64_t index_offset, index_length;
} file_header;

constexpr uint64_t SHARD_MAGIC = 0x6472616873666fU;

static oddsfit_status report_file_error(const of_shard *shard)
{
    return of_fail_spill_file(&shard->spill, shard->task->error);
}

/* A writer writes and returns `array`. A reader returns a mutable copy of the stored array in its
 * pool. */
static void *serialize_owned_array(of_serializer *serializer, void *array, int64_t count,
                                   size_t size)
{
    if (serializer->is_reading) array = of_allocate_array(serializer->output.pool, count, size);
    if (array) of_serialize_bytes(serializer, array, count * (int64_t)size);
    return array;
}

static void serialize_column(of_serializer *serializer, of_table_column *column)
{
    of_dictionary *labels = &column->labels;
    OF_SERIALIZE(serializer, column->has_labels);
    OF_SERIALIZE(serializer, column->missing_count);
    OF_SERIALIZE(serializer, labels->count);
    OF_SERIALIZE(serializer, labels->bucket_count);
    OF_SERIALIZE(serializer, labels->text.length);
    if (serializer->is_reading) labels->text.pool = serializer->output.pool;
    if (labels->count == 0) return;
    labels->entries = serialize_owned_array(serializer, labels->entries, labels->count,
                                            sizeof(of_dictionary_entry));
    labels->buckets =
        serialize_owned_array(serializer, labels->buckets, labels->bucket_count, sizeof(int32_t));
    labels->text.bytes =
        serialize_owned_array(serializer, labels->text.bytes, labels->text.length, 1);
    if (serializer->is_reading)
        labels->capacity = labels->count, labels->text.capacity = labels->text.length;
}

/* The first part of the index: the counts, the saved reply and the schema. */
static void serialize_summary(of_serializer *serializer, of_shard *shard)
{
    of_stream *stream = &shard->stream;
    int64_t *const counts[] = {&shard->number,          &shard->row_count,
                               &shard->batch_count,     &shard->column_count,
                               &shard->max_packed_size, &shard->completed_step_count,
                               &shard->reply_length,    &stream->field_count};
    for (size_t k = 0; k < sizeof counts / sizeof *counts; k++)
        OF_SERIALIZE(serializer, *counts[k]);
    OF_SERIALIZE(serializer, shard->digest);
    shard->reply = of_serialize_array(serializer, shard->reply, shard->reply_length);
    const char **names = OF_NEW(serializer->output.pool, const char *, stream->field_count);
    for (int64_t k = 0; names && k < stream->field_count; k++)
        names[k] = of_serialize_string(serializer,
                                       serializer->is_reading ? nullptr : stream->field_names[k]);
    stream->field_names = names;
    stream->types = of_serialize_array(serializer, stream->types,
                                       stream->field_count * (int64_t)sizeof(of_column_type));
}

/* The second part of the index: the columns' dictionaries and the batches' descriptors. */
static void serialize_table(of_serializer *serializer, of_shard *shard)
{
    if (serializer->is_reading)
        shard->columns = OF_NEW(serializer->output.pool, of_table_column, shard->column_count);
    for (int64_t k = 0; shard->columns && k < shard->column_count; k++)
        serialize_column(serializer, &shard->columns[k]);
    shard->batches =
        serialize_owned_array(serializer, shard->batches, shard->batch_count, sizeof(of_batch));
    for (int64_t b = 0; shard->batches && b < shard->batch_count; b++) {
        of_batch *batch = &shard->batches[b];
        batch->columns = serialize_owned_array(serializer, batch->columns, shard->column_count,
                                               sizeof(of_batch_column));
        batch->column_capacity = shard->column_count;
        batch->spill = &shard->spill;
    }
}

oddsfit_status of_begin_shard_update(of_shard *shard)
{
    const file_header invalid_header = {};
    return of_write_at(shard->spill.descriptor, (const char *)&invalid_header,
                       sizeof invalid_header, 0)
               ? ODDSFIT_OK
               : report_file_error(shard);
}

oddsfit_status of_commit_shard_update(of_shard *shard, const of_table *table)
{
    shard->row_count = table->row_count, shard->max_packed_size = table->max_packed_size;
    shard->batch_count = table->batch_count, shard->batches = table->batches;
    shard->column_count = table->column_count, shard->columns = table->columns;
    of_serializer serializer = of_make_writer(&shard->pool);
    serialize_summary(&serializer, shard);
    serialize_table(&serializer, shard);
    OF_TRY(of_check_serializer(&serializer, shard->task->error));
    OF_TRY(of_check_spill_file(table));
    const file_header header = {SHARD_MAGIC, shard->spill.size, serializer.output.length};
    const int descriptor = shard->spill.descriptor;
    return of_write_at(descriptor, serializer.output.bytes, header.index_length,
                       header.index_offset) &&
                   of_write_at(descriptor, (const char *)&header, sizeof header, 0)
               ? ODDSFIT_OK
               : report_file_error(shard);
}

static oddsfit_status open_file(of_shard *shard, const char *path, int flags, const of_task *task)
{
    shard->task = task;
    shard->spill.path = path;
    shard->spill.descriptor = open(path, flags | O_RDWR | O_CLOEXEC, 0600);
    shard->is_open = shard->spill.descriptor >= 0;
    return shard->is_open ? ODDSFIT_OK : report_file_error(shard);
}

/* Spills all batches of `stream` to the shard's file, computes the digest, and writes the index. */
static oddsfit_status write_batches(of_shard *shard, of_table *table, of_stream *stream,
                                    uint64_t *digest)
{
    shard->spill.size = of_round_up(sizeof(file_header), 64);
    table->spill = &shard->spill;
    for (bool has_more = true; has_more;) OF_TRY(of_read_table_batches(table, stream, &has_more));
    *digest = shard->spill.digest;
    for (const of_table_column *column = table->columns;
         column < table->columns + table->column_count; column++)
        for (int64_t code = 0; code < column->labels.count; code++)
            *digest = of_mix_bits(*digest ^ column->labels.entries[code].hash);
    shard->digest = *digest;
    return of_commit_shard_update(shard, table);
}

oddsfit_status of_write_shard(of_stream *stream, const of_column_request *requests,
                              int64_t column_count, int64_t number, const char *path,
                              const of_task *task, uint64_t *digest)
{
    of_shard shard = {.number = number, .stream = *stream};
    of_table table = {};
    oddsfit_status status = stream->select_columns(stream, requests, column_count);
    if (status == ODDSFIT_OK) status = open_file(&shard, path, O_CREAT | O_EXCL, task);
    if (status == ODDSFIT_OK) status = of_init_table(&table, stream, requests, column_count, task);
    if (status == ODDSFIT_OK) status = write_batches(&shard, &table, stream, digest);
    if (status != ODDSFIT_OK && shard.is_open) unlink(path);
    of_free_table(&table);
    of_close_shard(&shard);
    return status;
}

oddsfit_status of_open_shard_file(of_shard *shard, const char *path,
                                  const of_reader_settings *settings, const of_task *task)
{
    file_header header = {};
    OF_TRY(open_file(shard, path, 0, task));
    const int descriptor = shard->spill.descriptor;
    of_read_fully(descriptor, (char *)&header, sizeof header, 0);
    char *index =
        of_allocate_bulk(&shard->pool, header.magic == SHARD_MAGIC ? header.index_length : 0);
    if (!index) return of_fail_no_memory(task->error);
    if (header.magic != SHARD_MAGIC || of_read_fully(descriptor, index, header.index_length,
                                                     header.index_offset) != header.index_length)
        return OF_FAIL(task->error, ODDSFIT_IO, "%.300s is not a complete shard; save it again",
                       path);
    shard->spill.size = header.index_offset;
    shard->index = of_make_reader(index, header.index_length, &shard->pool);
    serialize_summary(&shard->index, shard);
    shard->stream.name =
        of_format_string(&shard->pool, "shard %" PRId64 " of the data", shard->number);
    shard->stream.location_unit = "row";
    shard->stream.settings = *settings;
    return of_check_serializer(&shard->index, task->error);
}

void of_close_shard(of_shard *shard)
{
    if (shard->is_open) close(shard->spill.descriptor);
    of_free_pool(&shard->pool);
}

oddsfit_status of_attach_shard_labels(of_shard *shard, of_table *table)
{
    shard->index.output.pool = &table->pool;
    serialize_table(&shard->index, shard);
    shard->index.is_invalid |= shard->column_count < table->column_count;
    for (int64_t k = 0;
         k < table->column_count && of_check_serializer(&shard->index, nullptr) == ODDSFIT_OK;
         k++) {
        shard->columns[k].name = table->columns[k].name;
        shard->columns[k].type = table->columns[k].type;
        shard->index.is_invalid |= shard->columns[k].has_labels != table->columns[k].has_labels;
    }
    OF_TRY(of_check_serializer(&shard->index, shard->task->error));
    table->columns = shard->columns;
    table->saved_column_count = table->column_capacity = shard->column_count;
    table->spill = &shard->spill;
    table->max_packed_size = shard->max_packed_size;
    return ODDSFIT_OK;
}

void of_attach_shard_rows(const of_shard *shard, of_table *table)
{
    table->row_count = shard->row_count;
    table->batches = shard->batches;
    table->batch_count = table->batch_capacity = shard->batch_count;
}
