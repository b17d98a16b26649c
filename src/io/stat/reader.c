/* Streams the rows of a Stata, SPSS or SAS file. ReadStat pushes a complete file to its handlers in
 * one call, but a stream is pulled one batch at a time. So the parser runs as a coroutine on its
 * own thread, and two semaphores ensure that either it or the caller runs. */
#include "io/stat/reader.h"

#include "base/numbers.h"
#include "base/unicode.h"
#include "io/batch_buffer.h"
#include "io/missing_values.h"
#include "io/stat/layout.h"
#include "io/stat/parser.h"
#include "io/stat/schema.h"
#include "io/stat/value_labels.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

constexpr int MAX_DESCRIBED_COLUMNS = 4;

typedef struct {
    of_stat_file file;
    const of_column_request *requests;
    int64_t column_count;
    int64_t *field_columns; /* by field: the index of its first request, or -1 */
    of_batch_buffer buffer;
    int64_t max_batch_rows, emitted_row_count;
    int64_t parsed_row_count; /* excludes deleted rows */
    int64_t last_parser_row;  /* ReadStat's index of the latest row */

    pthread_t thread;
    of_option_speller *speller; /* the caller's, for the error messages of the parser thread */
    sem_t batch_requested, batch_filled;
    bool has_started, has_finished;
    oddsfit_status parser_status;
} stat_reader;

static void wait_for_semaphore(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) continue;
}

/* Returns the code of `label` in column `k`, or -1 if it is missing. Invalid UTF-8 sets the file's
 * status. */
static int32_t intern_label(stat_reader *reader, int64_t k, const char *label)
{
    const of_input *input = reader->file.input;
    of_dictionary *labels = &reader->buffer.parsed.labels[k];
    const int64_t length = label ? (int64_t)strlen(label) : 0, previous_count = labels->count;
    if (length == 0) return -1;
    const of_column_request *request = &reader->requests[k];
    const bool is_missing =
        !request->is_verbatim && reader->file.columns[request->field].units_per_day == 0 &&
        of_is_missing_label(input->settings.missing_values, label, length, true);
    if (is_missing && reader->file.types[request->field] != OF_TEXT) return -1;
    const int32_t code = of_intern_bytes(labels, label, length);
    if (code == previous_count && !of_is_valid_utf8(label, length))
        reader->file.status = OF_FAIL(input->task->error, ODDSFIT_BAD_DATA,
                                      "%s: '%.80s' has text that is not UTF-8; name its encoding, "
                                      "as in " OF_CITE_VALUE(encoding, "windows-1252"),
                                      reader->file.base.name, reader->file.names[request->field]);
    /* A text column retains its markers as unused labels, from which the design infers whether the
     * column is numeric. */
    if (is_missing && code >= 0) labels->entries[code].use_count--;
    return is_missing ? -1 : code;
}

/* Empties the batch. Codes follow the order of first appearance, so the first batch interns all
 * value labels before any row. Returns false if an allocation fails. */
static bool begin_batch(stat_reader *reader)
{
    if (!of_reset_batch_buffer(&reader->buffer, reader->requests, reader->column_count,
                               reader->max_batch_rows))
        return false;
    reader->buffer.parsed.batch.first_line = reader->emitted_row_count + 1;
    for (int64_t k = 0; reader->emitted_row_count == 0 && k < reader->column_count; k++) {
        const int64_t field = reader->requests[k].field;
        if (!reader->requests[k].as_labels || reader->file.types[field] != OF_CATEGORIES) continue;
        const of_value_label_set *set =
            &reader->file.label_sets[reader->file.columns[field].label_set];
        for (int64_t i = 0; i < set->count; i++) {
            const int32_t code = intern_label(reader, k, set->items[i].label);
            if (code >= 0) reader->buffer.parsed.labels[k].entries[code].use_count--;
        }
    }
    return true;
}

/* Stores `value` at `row` of column `k`, as a number or as the code of a label. */
static void store_value(stat_reader *reader, int64_t k, int64_t row, readstat_variable_t *variable,
                        readstat_value_t value)
{
    const of_column_request request = reader->requests[k];
    const of_stat_column column = reader->file.columns[request.field];
    const of_column_type type = reader->file.types[request.field];
    of_batch_column *batch_column = &reader->buffer.parsed.batch.columns[k];
    const double code = type == OF_TEXT ? NAN : of_get_stat_number(&reader->file, variable, value);
    const double number =
        column.units_per_day ? (code - column.epoch) / column.units_per_day : code;
    if (!request.as_labels) {
        batch_column->numbers[row] = number;
        batch_column->missing_count += isnan(number) != 0;
        batch_column->has_infinity = batch_column->has_infinity || isinf(number);
        return;
    }
    char number_text[OF_NUMBER_SIZE];
    const char *label = type == OF_TEXT && !readstat_value_is_missing(value, variable)
                            ? readstat_string_value(value)
                            : nullptr;
    if (reader->file.strl_offsets && reader->file.strl_offsets[request.field] >= 0 &&
        (reader->file.status = of_read_strl(&reader->file, request.field, &label)) != ODDSFIT_OK)
        return;
    if (!isnan(code) &&
        (request.has_numeric_levels ? column.uses_numeric_labels
                                    : type == OF_CATEGORIES || request.prefers_value_labels))
        label = of_find_value_label(&reader->file, request.field, code);
    if (!isnan(code) && !label) {
        of_format_number(number, number_text);
        label = number_text;
    }
    batch_column->missing_count += (batch_column->codes[row] = intern_label(reader, k, label)) < 0;
}

/* ReadStat's value handler. At the first value that exceeds the batch, it suspends the parser until
 * the caller requests the next batch. */
static int handle_value(int parser_row, readstat_variable_t *variable, readstat_value_t value,
                        void *context)
{
    stat_reader *reader = context;
    of_batch *batch = &reader->buffer.parsed.batch;
    if (of_is_deleted_row(&reader->file, parser_row)) return READSTAT_HANDLER_OK;
    reader->parsed_row_count +=
        reader->parsed_row_count == 0 || parser_row != reader->last_parser_row;
    reader->last_parser_row = parser_row;
    if (reader->parsed_row_count - 1 - reader->emitted_row_count == reader->max_batch_rows) {
        sem_post(&reader->batch_filled);
        wait_for_semaphore(&reader->batch_requested);
    }
    const int64_t row = reader->parsed_row_count - 1 - reader->emitted_row_count,
                  field = readstat_variable_get_index(variable);
    if (reader->file.status || row < 0 || row > batch->row_count ||
        field >= reader->file.base.field_count)
        return READSTAT_HANDLER_ABORT;
    batch->line_offsets[row] = (int32_t)row;
    batch->row_count = row + 1;
    for (int64_t k = reader->field_columns[field];
         k >= 0 && k < reader->column_count && reader->requests[k].field == field &&
         !reader->file.status;
         k++)
        store_value(reader, k, row, variable, value);
    return reader->file.status || reader->buffer.pool.has_failed ? READSTAT_HANDLER_ABORT
                                                                 : READSTAT_HANDLER_OK;
}

/* ReadStat's variable handler. If no column is selected, the first variable is parsed so that the
 * rows are counted. */
static int select_variable(int index, readstat_variable_t *, const char *, void *context)
{
    const stat_reader *reader = context;
    const bool is_selected = reader->column_count ? index < reader->file.base.field_count &&
                                                        reader->field_columns[index] >= 0
                                                  : index == 0;
    return is_selected ? READSTAT_HANDLER_OK : READSTAT_HANDLER_SKIP_VARIABLE;
}

static void *run_parser_thread(void *context)
{
    stat_reader *reader = context;
    of_set_option_speller(reader->speller);
    reader->parser_status = of_parse_stat_file(
        &reader->file, (readstat_callbacks_t){.variable = select_variable, .value = handle_value});
    reader->has_finished = true;
    sem_post(&reader->batch_filled);
    return nullptr;
}

/* Fails if a field that is used as a number has labels that are other numbers, such as doses for
 * the codes 1, 2 and 3. */
static oddsfit_status reject_conflicting_label(const of_stat_file *file, int64_t field)
{
    const of_value_label *item =
        file->types[field] == OF_CATEGORIES ? of_find_conflicting_label(file, field) : nullptr;
    if (!item) return ODDSFIT_OK;
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "%s: '%.80s' is used as a number, but its code %g has the label '%.40s'; "
                   "save the labels' values as a column, or use the codes with " OF_CITE(codes),
                   file->base.name, file->names[field], item->code, item->label);
}

/* Before format 117, a .dta file has no end marker, so it stays well formed if it is truncated at
 * the start of a label table. A factor would then be read as numbers. */
static oddsfit_status check_label_tables(const of_stat_file *file, const of_column_request *request)
{
    const int32_t set = file->columns[request->field].label_set;
    if (file->format != OF_STATA || file->strls || request->as_labels || request->is_arithmetic ||
        set < 0 || file->label_sets[set].count > 0)
        return ODDSFIT_OK;
    const char *name = file->names[request->field];
    return OF_FAIL(file->input->task->error, ODDSFIT_BAD_DATA,
                   "%s: '%.40s' refers to the value labels '%.40s', but the file ends without them "
                   "and may be truncated; copy or save it again, or write factor(%.40s) for levels "
                   "or I(%.40s) for numbers",
                   file->base.name, name, of_get_label(&file->label_set_names, set), name, name);
}

static oddsfit_status select_columns(of_stream *stream, const of_column_request *requests,
                                     int64_t column_count)
{
    stat_reader *reader = (stat_reader *)stream;
    reader->requests = requests;
    reader->column_count = column_count;
    reader->max_batch_rows = of_choose_batch_row_count(column_count);
    for (int64_t field = 0; field < stream->field_count; field++) reader->field_columns[field] = -1;
    for (int64_t k = 0; k < column_count; k++) {
        if (reader->field_columns[requests[k].field] < 0)
            reader->field_columns[requests[k].field] = k;
        OF_TRY(check_label_tables(&reader->file, &requests[k]));
        if (requests[k].has_numeric_levels && requests[k].as_labels)
            OF_TRY(of_choose_codes_or_labels(&reader->file, &requests[k]));
        if (!requests[k].as_labels)
            OF_TRY(reject_conflicting_label(&reader->file, requests[k].field));
    }
    return ODDSFIT_OK;
}

/* Lets the parser thread fill one batch, and waits for it. */
static oddsfit_status read_batches(of_stream *stream, const of_parsed_batch **batches,
                                   int64_t *batch_count)
{
    stat_reader *reader = (stat_reader *)stream;
    oddsfit_error *error = reader->file.input->task->error;
    *batch_count = 0;
    if (reader->has_finished) return ODDSFIT_OK;
    reader->emitted_row_count += reader->buffer.parsed.batch.row_count;
    if (!begin_batch(reader)) return of_fail_no_memory(error);
    OF_TRY(reader->file.status);
    if (reader->has_started)
        sem_post(&reader->batch_requested);
    else if (!(reader->has_started =
                   pthread_create(&reader->thread, nullptr, run_parser_thread, reader) == 0))
        return of_fail_no_memory(error);
    wait_for_semaphore(&reader->batch_filled);
    if (reader->buffer.pool.has_failed) return of_fail_no_memory(error);
    OF_TRY(reader->parser_status);
    *batches = &reader->buffer.parsed;
    *batch_count = reader->buffer.parsed.batch.row_count > 0;
    return of_report_input_progress(reader->file.input);
}

static void describe_format(const of_stream *stream, of_text *description)
{
    static const char *const names[] = {[OF_STATA] = "a Stata",
                                        [OF_SPSS] = "an SPSS",
                                        [OF_SPSS_PORTABLE] = "an SPSS portable",
                                        [OF_SAS] = "a SAS",
                                        [OF_SAS_TRANSPORT] = "a SAS transport"};
    const stat_reader *reader = (const stat_reader *)stream;
    of_append_format(description, "%s file; ", names[reader->file.format]);
    for (int64_t k = 0, described_count = 0;
         k < reader->column_count && described_count < MAX_DESCRIBED_COLUMNS; k++) {
        const int64_t field = reader->requests[k].field;
        if (reader->requests[k].as_labels || !reader->file.columns[field].is_partly_labelled)
            continue;
        of_append_format(description, "%.40s as numbers, since %g has no label; ",
                         reader->file.names[field], reader->file.columns[field].unlabelled_code);
        described_count++;
    }
    if (reader->file.weight_name && !reader->file.input->settings.has_weight_column)
        of_append_format(description, "its weights in %.40s count only with " OF_CITE(weights) "; ",
                         reader->file.weight_name);
}

static void get_column_format(const of_stream *stream, int64_t field, of_column_format *format)
{
    const of_stat_file *file = &((const stat_reader *)stream)->file;
    const of_stat_column *column = &file->columns[field];
    if (file->types[field] == OF_CATEGORIES && of_find_conflicting_label(file, field))
        format->notation = OF_VALUE_LABEL_NOTATION;
    if (column->units_per_day) format->unit = column->epoch ? "date" : "time";
}

static void close_reader(of_stream *stream)
{
    stat_reader *reader = (stat_reader *)stream;
    reader->file.status = ODDSFIT_CANCELLED; /* makes the parser abort without an error message */
    sem_post(&reader->batch_requested);
    if (reader->has_started) pthread_join(reader->thread, nullptr);
    of_close_strls(&reader->file);
    sem_destroy(&reader->batch_requested);
    sem_destroy(&reader->batch_filled);
    of_free_pool(&reader->buffer.pool);
    of_close_input(reader->file.input);
    of_free_pool(reader->file.input->pool);
}

static oddsfit_status open_stat_stream(of_input *input, of_stat_format format, of_stream **stream)
{
    stat_reader *reader = OF_NEW(input->pool, stat_reader, 1);
    *stream = (of_stream *)reader;
    if (!reader) return of_fail_no_memory(input->task->error);
    reader->file = (of_stat_file){.base = {.name = input->name,
                                           .location_unit = "row",
                                           .select_columns = select_columns,
                                           .read_batches = read_batches,
                                           .close_stream = close_reader,
                                           .describe_format = describe_format,
                                           .get_column_format = get_column_format},
                                  .input = input,
                                  .format = format,
                                  .start_offset = input->offset,
                                  .label_set_names.text.pool = input->pool};
    reader->speller = of_get_option_speller();
    sem_init(&reader->batch_requested, 0, 0);
    sem_init(&reader->batch_filled, 0, 0);
    OF_TRY(of_read_stat_schema(&reader->file));
    reader->field_columns = OF_NEW(input->pool, int64_t, reader->file.base.field_count);
    return reader->field_columns ? ODDSFIT_OK : of_fail_no_memory(input->task->error);
}

oddsfit_status of_open_stata_stream(of_input *input, bool, of_stream **stream)
{
    return open_stat_stream(input, OF_STATA, stream);
}

oddsfit_status of_open_spss_stream(of_input *input, bool, of_stream **stream)
{
    return open_stat_stream(input, OF_SPSS, stream);
}

oddsfit_status of_open_spss_portable_stream(of_input *input, bool, of_stream **stream)
{
    return open_stat_stream(input, OF_SPSS_PORTABLE, stream);
}

oddsfit_status of_open_sas_stream(of_input *input, bool, of_stream **stream)
{
    return open_stat_stream(input, OF_SAS, stream);
}

oddsfit_status of_open_sas_transport_stream(of_input *input, bool, of_stream **stream)
{
    return open_stat_stream(input, OF_SAS_TRANSPORT, stream);
}
