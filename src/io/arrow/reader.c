/* Adapts an Arrow C stream of record batches to of_stream. Large record batches are split among the
 * threads, and small ones are concatenated. */
#include "io/arrow/reader.h"

#include "base/unicode.h"
#include "io/arrow/chunk.h"

#include <math.h>
#include <string.h>

constexpr int CHUNKS_PER_THREAD = 4;

/* The rows of one chunk. They start in `record`, and may continue in later record batches. */
typedef struct {
    const struct ArrowArray *record;
    int64_t first_row, row_count;
} row_slice;

typedef struct {
    of_stream base;
    of_pool pool;
    const of_task *task;
    struct ArrowArrayStream *source;
    struct ArrowSchema schema;
    of_arrow_selection selection;
    bool has_ended;

    struct ArrowArray *records; /* the record batches that are fetched and not yet released */
    int64_t record_count, record_capacity;
    int64_t consumed_row_count, pending_row_count; /* in `records` */
    int64_t emitted_row_count;                     /* since the start of the stream */

    int max_chunk_count;
    of_arrow_chunk *chunks;
    row_slice *slices;
    of_parsed_batch *batches;
} arrow_reader;

static oddsfit_status report_source_error(const arrow_reader *reader)
{
    const char *reason = reader->source->get_last_error(reader->source);
    return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA, "the source of the data failed: %.400s",
                   reason ? reason : "it gave no reason");
}

/* Fills in `field` from its Arrow schema, and returns its column type. */
static of_column_type parse_field_schema(const struct ArrowSchema *schema, of_arrow_field *field)
{
    field->has_dictionary = schema->dictionary != nullptr;
    field->is_ordered = field->has_dictionary && (schema->flags & ARROW_FLAG_DICTIONARY_ORDERED);
    field->indices = of_parse_arrow_type(schema->format);
    field->values =
        field->has_dictionary ? of_parse_arrow_type(schema->dictionary->format) : field->indices;
    if (field->has_dictionary && schema->dictionary->dictionary)
        field->values.kind = OF_ARROW_UNSUPPORTED;
    if (field->is_ordered) return OF_CATEGORIES;
    if (field->has_dictionary || of_is_arrow_text(field->values)) return OF_TEXT;
    return field->values.kind == OF_ARROW_BOOLEAN ? OF_LOGICAL : OF_NUMERIC;
}

static oddsfit_status read_schema(arrow_reader *reader)
{
    const struct ArrowSchema *schema = &reader->schema;
    if (!reader->source->release)
        return OF_FAIL(reader->task->error, ODDSFIT_BAD_ARGUMENT, "the stream has been released");
    if (reader->source->get_schema(reader->source, &reader->schema) != 0)
        return report_source_error(reader);
    if (strcmp(schema->format, "+s") != 0)
        return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA,
                       "the data is a single column; give a table of named columns");
    const char **names = OF_NEW(&reader->pool, const char *, schema->n_children);
    of_column_type *types = OF_NEW(&reader->pool, of_column_type, schema->n_children);
    of_arrow_field *fields = OF_NEW(&reader->pool, of_arrow_field, schema->n_children);
    if (reader->pool.has_failed) return of_fail_no_memory(reader->task->error);
    for (int64_t k = 0; k < schema->n_children; k++) {
        names[k] = schema->children[k]->name ? schema->children[k]->name : "";
        types[k] = parse_field_schema(schema->children[k], &fields[k]);
        if (!of_is_valid_utf8(names[k], (int64_t)strlen(names[k])))
            return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA,
                           "the column name '%.80s' is not UTF-8 text", names[k]);
    }
    reader->base.field_count = schema->n_children;
    reader->base.field_names = names;
    reader->base.types = types;
    reader->selection.fields = fields;
    return ODDSFIT_OK;
}

static oddsfit_status select_columns(of_stream *stream, const of_column_request *requests,
                                     int64_t column_count)
{
    arrow_reader *reader = (arrow_reader *)stream;
    reader->selection.requests = requests;
    reader->selection.column_count = column_count;
    for (int64_t k = 0; k < column_count; k++) {
        const int64_t field = requests[k].field;
        const of_arrow_type type = reader->selection.fields[field].values;
        if (type.kind == OF_ARROW_UNSUPPORTED)
            return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA,
                           "the column '%.80s' has the Arrow type '%.20s', which is not numbers, "
                           "text, booleans or dates; convert it, or leave it out",
                           stream->field_names[field], reader->schema.children[field]->format);
        if (of_is_arrow_text(type) && !requests[k].as_labels)
            return OF_FAIL(reader->task->error, ODDSFIT_BAD_DATA,
                           "the column '%.80s' must hold numbers, but holds text; convert it first",
                           stream->field_names[field]);
    }
    return ODDSFIT_OK;
}

static void release_consumed_records(arrow_reader *reader)
{
    int64_t released_count = 0;
    for (; released_count < reader->record_count &&
           reader->consumed_row_count >= reader->records[released_count].length;
         released_count++) {
        reader->consumed_row_count -= reader->records[released_count].length;
        reader->records[released_count].release(&reader->records[released_count]);
    }
    reader->record_count -= released_count;
    if (released_count > 0)
        memmove(reader->records, reader->records + released_count,
                (size_t)reader->record_count * sizeof *reader->records);
}

/* Fetches record batches until `min_row_count` rows are pending or the source ends. */
static oddsfit_status fetch_records(arrow_reader *reader, int64_t min_row_count)
{
    while (!reader->has_ended && reader->pending_row_count < min_row_count) {
        reader->records = of_grow_array(&reader->pool, reader->records, &reader->record_capacity,
                                        reader->record_count + 1, sizeof *reader->records);
        if (reader->pool.has_failed) return of_fail_no_memory(reader->task->error);
        struct ArrowArray *record = &reader->records[reader->record_count];
        if (reader->source->get_next(reader->source, record) != 0)
            return report_source_error(reader);
        reader->has_ended = !record->release;
        if (reader->has_ended) break;
        if (record->length == 0) {
            record->release(record);
            continue;
        }
        reader->record_count++;
        reader->pending_row_count += record->length;
        OF_TRY(of_check_cancellation(reader->task));
    }
    return ODDSFIT_OK;
}

/* Divides the pending rows into slices of at most `chunk_row_count` rows, and returns their number.
 */
static int make_slices(const arrow_reader *reader, int64_t chunk_row_count)
{
    int slice_count = 0;
    row_slice slice = {reader->records, reader->consumed_row_count, 0};
    for (int64_t remaining_count = reader->pending_row_count;
         remaining_count > 0 && slice_count < reader->max_chunk_count;
         remaining_count -= slice.row_count) {
        for (slice.first_row += slice.row_count; slice.first_row >= slice.record->length;
             slice.record++)
            slice.first_row -= slice.record->length;
        slice.row_count = of_min(chunk_row_count, remaining_count);
        reader->slices[slice_count++] = slice;
    }
    return slice_count;
}

/* Reports the error of chunk `k`, or else makes the chunk batch `k` of the result. */
static oddsfit_status emit_chunk(arrow_reader *reader, int k)
{
    const of_arrow_chunk *chunk = &reader->chunks[k];
    if (chunk->buffer.pool.has_failed) return of_fail_no_memory(reader->task->error);
    if (chunk->invalid_column >= 0)
        return OF_FAIL(
            reader->task->error, ODDSFIT_BAD_DATA,
            "the column '%.80s' has text that is not UTF-8, a NUL, or an index outside its "
            "dictionary",
            reader->base.field_names[reader->selection.requests[chunk->invalid_column].field]);
    reader->batches[k] = chunk->buffer.parsed;
    reader->batches[k].batch.first_line = reader->emitted_row_count;
    reader->emitted_row_count += reader->slices[k].row_count;
    reader->consumed_row_count += reader->slices[k].row_count;
    reader->pending_row_count -= reader->slices[k].row_count;
    return ODDSFIT_OK;
}

static oddsfit_status read_batches(of_stream *stream, const of_parsed_batch **batches,
                                   int64_t *batch_count)
{
    arrow_reader *reader = (arrow_reader *)stream;
    const int64_t chunk_row_count = of_choose_batch_row_count(reader->selection.column_count);
    release_consumed_records(reader);
    OF_TRY(fetch_records(reader, chunk_row_count * reader->max_chunk_count));
    const int chunk_count = make_slices(reader, chunk_row_count);
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(of_get_team_size(of_min(reader->task->thread_count, chunk_count)))
    for (int k = 0; k < chunk_count; k++)
        of_convert_arrow_chunk(&reader->chunks[k], &reader->selection, reader->slices[k].record,
                               reader->slices[k].first_row, reader->slices[k].row_count);
    for (int k = 0; k < chunk_count; k++) OF_TRY(emit_chunk(reader, k));
    *batches = reader->batches;
    *batch_count = chunk_count;
    return of_report_progress(reader->task,
                              (oddsfit_progress){.stage = ODDSFIT_READING, .fraction = NAN});
}

static void get_column_format(const of_stream *stream, int64_t field, of_column_format *format)
{
    if (((const arrow_reader *)stream)->selection.fields[field].values.is_date)
        format->unit = "date";
}

static void close_reader(of_stream *stream)
{
    arrow_reader *reader = (arrow_reader *)stream;
    for (int64_t k = 0; k < reader->record_count; k++)
        reader->records[k].release(&reader->records[k]);
    if (reader->schema.release) reader->schema.release(&reader->schema);
    for (int k = 0; reader->chunks && k < reader->max_chunk_count; k++)
        of_free_pool(&reader->chunks[k].buffer.pool);
    of_free_pool(&reader->pool);
}

oddsfit_status of_open_arrow_stream(struct ArrowArrayStream *source,
                                    const char *const *missing_values, const of_task *task,
                                    of_stream **stream)
{
    of_pool pool = {};
    arrow_reader *reader = OF_NEW(&pool, arrow_reader, 1);
    *stream = (of_stream *)reader;
    if (!reader) return of_fail_no_memory(task->error);
    *reader = (arrow_reader){.base = {.name = "the data",
                                      .location_unit = "row",
                                      .select_columns = select_columns,
                                      .read_batches = read_batches,
                                      .close_stream = close_reader,
                                      .get_column_format = get_column_format},
                             .pool = pool,
                             .task = task,
                             .source = source,
                             .selection.missing_values = missing_values,
                             .max_chunk_count = CHUNKS_PER_THREAD * task->thread_count};
    reader->chunks = OF_NEW(&reader->pool, of_arrow_chunk, reader->max_chunk_count);
    reader->slices = OF_NEW(&reader->pool, row_slice, reader->max_chunk_count);
    reader->batches = OF_NEW(&reader->pool, of_parsed_batch, reader->max_chunk_count);
    return read_schema(reader);
}
