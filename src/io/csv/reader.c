/* The parallel reader of delimited text.
 *
 * Each window of the file is split into chunks at line breaks, and the parity of the preceding
 * quotes excludes the line breaks inside quoted fields. The split is speculative, because a quote
 * inside an unquoted field inverts the parity. A chunk is accepted only if the previous chunk ended
 * with a complete row; the remaining chunks are parsed again with the next window. */
#include "io/csv/reader.h"

#include "io/csv/state.h"

#include <inttypes.h>

constexpr int MAX_CHUNK_SIZE = 512 << 10;
constexpr int MAX_CHUNK_CELL_COUNT = 64 << 10;
constexpr int MIN_CHUNK_ROW_COUNT = 256; /* overrides those two limits if the rows are long */
constexpr int CHUNKS_PER_THREAD = 4;
constexpr int MAX_CHUNK_COUNT = 256;

static void free_chunks(of_csv_reader *reader)
{
    for (int k = 0; reader->chunks && k < reader->max_chunk_count; k++) {
        of_free_pool(&reader->chunks[k].buffer.pool);
        reader->chunks[k] = (of_csv_chunk){};
    }
}

/* Derives each field's action from the requests and from the formats inferred so far. It goes
 * backwards to accumulate the run lengths. */
static void update_plan(of_csv_reader *reader)
{
    of_csv_plan *plan = &reader->plan;
    for (int64_t field = plan->field_count - 1, k = plan->column_count - 1; field >= 0; field--) {
        of_field_action *action = &plan->actions[field];
        *action = (of_field_action){.kind = field < reader->base.field_count ? OF_SKIP_FIELD
                                                                             : OF_EXPECT_EMPTY,
                                    .column = k,
                                    .run_length = 1};
        action->has_verbatim_copy = k > 0 && plan->requests[k - 1].field == field;
        if (action->has_verbatim_copy) action->column = --k;
        if (k >= 0 && plan->requests[k].field == field) {
            plan->allowed_formats[k] = reader->inferences[field].allowed_formats;
            action->kind = plan->requests[k--].as_labels ? OF_READ_LABEL : OF_READ_NUMBER;
        }
        if (action->kind == OF_READ_NUMBER)
            action->decimal_mark = of_get_fast_path_mark(&reader->inferences[field]);
        if (field + 1 < plan->field_count && action[1].kind == action->kind &&
            action[1].decimal_mark == action->decimal_mark && !action->has_verbatim_copy &&
            !action[1].has_verbatim_copy)
            action->run_length += action[1].run_length;
    }
}

/* Returns true if an unquoted NA is the model's level "NA" rather than a missing value. A writer
 * that quotes text quotes that level, and pandas, which does not, writes a missing value as an
 * empty field. */
static bool is_na_a_level(const of_csv_reader *reader, const of_column_request *request)
{
    for (int64_t level = 0; level < request->level_count; level++)
        if (strcmp(request->levels[level], "NA") == 0)
            return !reader->plan.missing_values && !reader->quotes_text;
    return false;
}

static oddsfit_status select_columns(of_stream *stream, const of_column_request *requests,
                                     int64_t column_count)
{
    of_csv_reader *reader = (of_csv_reader *)stream;
    free_chunks(reader);
    reader->plan.requests = requests;
    reader->plan.column_count = column_count;
    reader->offset = reader->data_offset;
    reader->line = reader->data_line;
    stream->needs_restart = false;
    for (int64_t k = 0; k < column_count; k++)
        reader->plan.is_na_a_level[k] = is_na_a_level(reader, &requests[k]);
    for (int64_t field = 0; field < stream->field_count; field++)
        reader->inferences[field].has_emitted_values = false;
    for (int64_t k = 0; k < column_count; k++)
        if (requests[k].format)
            of_apply_recorded_format(&reader->inferences[requests[k].field], requests[k].format,
                                     stream->field_count > 1 ? reader->separator : nullptr);
    return ODDSFIT_OK;
}

/* Splits [start, end) into at most `target_count` chunks at line breaks outside quotes, and returns
 * their number. */
static int split_into_chunks(const of_csv_reader *reader, const char *start, const char *end,
                             int target_count)
{
    bool has_odd_quote_count[MAX_CHUNK_COUNT];
    const int64_t nominal_size = (end - start) / target_count;
#pragma omp parallel for num_threads(                                                              \
        of_get_team_size(of_min(reader->task->thread_count, target_count - 1)))
    for (int k = 0; k < target_count - 1; k++) {
        const char *quote = memchr(start + k * nominal_size, '"', (size_t)nominal_size);
        has_odd_quote_count[k] =
            quote && of_count_byte(quote, start + (k + 1) * nominal_size, '"') % 2;
    }
    int last_chunk = 0;
    bool is_quoted_at_boundary = false;
    reader->chunks[0].start = start;
    for (int k = 1; k < target_count; k++) {
        bool is_quoted = is_quoted_at_boundary ^= has_odd_quote_count[k - 1];
        const char *position = start + k * nominal_size, *limit = position + nominal_size - 1;
        for (; position < limit && (is_quoted || *position != reader->plan.line_break); position++)
            is_quoted ^= *position == '"';
        if (position >= limit) continue;
        reader->chunks[last_chunk++].end = position + 1;
        reader->chunks[last_chunk].start = position + 1;
    }
    reader->chunks[last_chunk].end = end;
    return last_chunk + 1;
}

/* Returns the format inference of column `k`, or nullptr for a column of labels. */
static of_format_inference *get_column_inference(const of_csv_reader *reader, int64_t k)
{
    return reader->plan.requests[k].as_labels ? nullptr
                                              : &reader->inferences[reader->plan.requests[k].field];
}

/* Narrows the formats of each column by `chunk`, and raises *recovery to the strongest action that
 * a column requires. Fails if that is a restart and the input cannot rewind. */
static oddsfit_status apply_chunk_evidence(of_csv_reader *reader, const of_csv_chunk *chunk,
                                           bool is_looking_ahead, of_recovery_action *recovery)
{
    for (int64_t k = 0; k < reader->plan.column_count; k++) {
        of_format_inference *inference = get_column_inference(reader, k);
        if (!inference || (is_looking_ahead && !inference->ambiguous_cell.is_set &&
                           (inference->allowed_formats & OF_DECIMAL_MARKS) != OF_DECIMAL_MARKS))
            continue;
        const of_recovery_action column_recovery =
            of_apply_format_evidence(inference, chunk, k, reader->line);
        if (column_recovery > *recovery && !(is_looking_ahead && column_recovery == OF_LOOK_AHEAD))
            *recovery = column_recovery;
        if (column_recovery != OF_RESTART_STREAM || reader->is_rewindable) continue;
        const of_parsed_batch *parsed = &chunk->buffer.parsed;
        const of_cell_excerpt *cell = &parsed->non_numeric_cells[k];
        return OF_FAIL(
            reader->task->error, ODDSFIT_BAD_DATA,
            "%s, line %" PRId64
            ": '%.60s' has '%s', but its earlier rows were read with the other decimal mark; "
            "correct it, or give " OF_CITE_VALUE(decimal, ".") " or " OF_CITE_VALUE(decimal, ","),
            reader->base.name, reader->line + parsed->batch.line_offsets[cell->row],
            reader->base.field_names[reader->plan.requests[k].field], cell->text);
    }
    return ODDSFIT_OK;
}

/* Appends `parsed` to the result, unless it is empty. */
static void emit_batch(of_csv_reader *reader, const of_parsed_batch *parsed, int64_t *batch_count)
{
    reader->batches[*batch_count] = *parsed;
    reader->batches[*batch_count].batch.first_line = reader->line;
    *batch_count += parsed->batch.row_count > 0;
    for (int64_t k = 0; k < reader->plan.column_count; k++) {
        of_format_inference *inference = get_column_inference(reader, k);
        if (!inference) continue;
        inference->has_emitted_values |=
            parsed->batch.columns[k].missing_count < parsed->batch.row_count;
        inference->uses_slow_path = false;
    }
}

/* Accepts chunks in order, for as long as each began at the start of a row and was parsed in the
 * right formats. If `batch_count` is nullptr, it applies their evidence but emits no batch. */
static oddsfit_status accept_chunks(of_csv_reader *reader, int chunk_count, bool is_last_window,
                                    int64_t *batch_count, of_recovery_action *recovery)
{
    for (int k = 0; k < chunk_count; k++) {
        const of_csv_chunk *chunk = &reader->chunks[k];
        const bool is_split_in_quotes =
            chunk->status == OF_CSV_UNCLOSED_QUOTE && !(is_last_window && k == chunk_count - 1);
        if (chunk->status != OF_CSV_OK && !is_split_in_quotes)
            return of_fail_csv_syntax(reader, chunk->status, reader->line + chunk->line_count,
                                      chunk->error_field);
        OF_TRY(apply_chunk_evidence(reader, chunk, !batch_count, recovery));
        if (*recovery != OF_ACCEPT_CHUNK) break;
        if (batch_count) emit_batch(reader, &chunk->buffer.parsed, batch_count);
        reader->line += chunk->line_count;
        reader->offset = reader->input->offset +
                         of_min(chunk->parsed_end - reader->input->bytes, reader->input->length);
        if (is_split_in_quotes) break;
    }
    return ODDSFIT_OK;
}

/* Returns `end` without the trailing rows that have only separators. Such a row counts only if a
 * row with content follows it. */
static const char *find_content_end(const of_csv_reader *reader, const char *start, const char *end)
{
    while (reader->plan.keeps_empty_rows && reader->plan.field_count > 1 && end > start) {
        const char *line = end - 1;
        while (line > start && line[-1] != reader->plan.line_break) line--;
        if (!of_find_empty_row_end(&reader->dialect.header, line)) break;
        end = line;
    }
    return end;
}

/* A chunk and its parsed numbers should fit in the cache, and a window should be small relative to
 * the file. But batches of few rows would slow down the passes. */
static int64_t choose_chunk_size(const of_csv_reader *reader)
{
    const int64_t mean_row_size =
        (reader->offset - reader->data_offset) / of_max(1, reader->line - reader->data_line);
    int64_t chunk_size = of_min(MAX_CHUNK_SIZE, mean_row_size * MAX_CHUNK_CELL_COUNT /
                                                    (reader->plan.column_count + 1));
    if (reader->input->size > 0)
        chunk_size = of_min(chunk_size, reader->input->size / 16 / reader->max_chunk_count);
    return of_max(of_max(chunk_size, OF_CSV_FIRST_WINDOW_SIZE),
                  of_min(MIN_CHUNK_ROW_COUNT * mean_row_size, OF_CSV_MAX_ROW_SIZE / 8));
}

/* Moves the window to the next row, and returns true if there is none. */
static bool has_ended(const of_csv_reader *reader)
{
    of_seek_input(reader->input, reader->offset);
    return reader->input->is_at_end && reader->input->length == 0;
}

/* Parses the next window in parallel. It advances by at least one row, unless it sets *recovery to
 * an action other than OF_ACCEPT_CHUNK. */
static oddsfit_status parse_window(of_csv_reader *reader, int64_t *batch_count,
                                   of_recovery_action *recovery)
{
    const of_input *input = reader->input;
    int64_t chunk_size = choose_chunk_size(reader);
    int64_t length = reader->offset > reader->data_offset ? chunk_size * reader->max_chunk_count
                                                          : OF_CSV_FIRST_WINDOW_SIZE;
    update_plan(reader);
    for (*recovery = OF_ACCEPT_CHUNK;; chunk_size = length) {
        const char *end = nullptr;
        OF_TRY(of_fill_csv_window(reader, length, &end));
        const char *start = input->bytes;
        const bool is_last_window = input->is_at_end && input->length <= length;
        end = find_content_end(reader, start, end);
        const int target_count = (int)of_max(
            1, of_min(reader->max_chunk_count, (end - start + chunk_size / 2) / chunk_size));
        const int chunk_count = split_into_chunks(reader, start, end, target_count);
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(of_get_team_size(of_min(reader->task->thread_count, chunk_count)))
        for (int k = 0; k < chunk_count; k++) of_parse_csv_chunk(&reader->chunks[k], &reader->plan);
        OF_TRY(accept_chunks(reader, chunk_count, is_last_window, batch_count, recovery));
        if (is_last_window && end == start) reader->offset = input->offset + input->length;
        if (reader->offset > input->offset || *recovery != OF_ACCEPT_CHUNK || is_last_window)
            return of_report_input_progress(input);
        OF_TRY(of_grow_csv_window(reader, &length)); /* the window has no complete row */
    }
}

static bool is_column_ambiguous(const of_csv_reader *reader, int64_t k)
{
    const of_format_inference *inference = get_column_inference(reader, k);
    return inference && inference->ambiguous_cell.is_set;
}

static bool has_ambiguous_column(const of_csv_reader *reader)
{
    for (int64_t k = 0; k < reader->plan.column_count; k++)
        if (is_column_ambiguous(reader, k)) return true;
    return false;
}

/* Scans ahead until no column's format is ambiguous or the file ends, resolves the remaining
 * ambiguities, and returns to the current row. */
static oddsfit_status resolve_by_lookahead(of_csv_reader *reader)
{
    const int64_t offset = reader->offset, line = reader->line;
    of_recovery_action recovery = OF_ACCEPT_CHUNK;
    OF_TRY(of_spool_input(reader->input));
    while (has_ambiguous_column(reader) && !has_ended(reader))
        OF_TRY(parse_window(reader, nullptr, &recovery));
    reader->offset = offset, reader->line = line;
    of_cell_formats decimal_marks = reader->dialect.decimal_marks;
    for (int64_t k = 0; k < reader->plan.column_count; k++) {
        const of_format_inference *inference = get_column_inference(reader, k);
        if (inference && !inference->has_non_numeric_cell &&
            (inference->allowed_formats & OF_DECIMAL_MARKS) != OF_DECIMAL_MARKS)
            decimal_marks |= inference->allowed_formats & OF_DECIMAL_MARKS;
    }
    for (int64_t k = 0; k < reader->plan.column_count; k++)
        if (is_column_ambiguous(reader, k))
            OF_TRY(of_resolve_ambiguous_format(
                get_column_inference(reader, k), decimal_marks, reader->plan.separator,
                &reader->base, reader->plan.requests[k].field, reader->task->error));
    return ODDSFIT_OK;
}

static oddsfit_status read_batches(of_stream *stream, const of_parsed_batch **batches,
                                   int64_t *batch_count)
{
    of_csv_reader *reader = (of_csv_reader *)stream;
    *batches = reader->batches;
    for (*batch_count = 0; *batch_count == 0 && !stream->needs_restart && !has_ended(reader);) {
        of_recovery_action recovery = OF_ACCEPT_CHUNK;
        if (has_ambiguous_column(reader)) {
            OF_TRY(resolve_by_lookahead(reader));
            continue;
        }
        OF_TRY(parse_window(reader, batch_count, &recovery));
        stream->needs_restart = recovery == OF_RESTART_STREAM;
    }
    return ODDSFIT_OK;
}

static void describe_format(const of_stream *stream, of_text *description)
{
    const of_csv_reader *reader = (const of_csv_reader *)stream;
    of_describe_csv_format(&reader->dialect, reader->inferences, &reader->plan, stream,
                           description);
    for (int64_t k = 0; k < reader->plan.column_count; k++)
        if (reader->plan.is_na_a_level[k])
            of_append_format(description, "NA in %.40s as the model's level, not as missing; ",
                             stream->field_names[reader->plan.requests[k].field]);
}

static void get_column_format(const of_stream *stream, int64_t field, of_column_format *format)
{
    const of_csv_reader *reader = (const of_csv_reader *)stream;
    format->separator = reader->separator;
    of_get_inferred_format(&reader->inferences[field], format);
}

static void close_reader(of_stream *stream)
{
    of_csv_reader *reader = (of_csv_reader *)stream;
    free_chunks(reader);
    of_close_input(reader->input);
    of_free_pool(reader->pool);
}

oddsfit_status of_open_csv_stream(of_input *input, bool is_rewindable, of_stream **stream)
{
    const of_task *task = input->task;
    const of_reader_settings *settings = &input->settings;
    of_pool *pool = input->pool;
    of_csv_reader *reader = OF_NEW(pool, of_csv_reader, 1);
    *stream = (of_stream *)reader;
    if (!reader) return of_fail_no_memory(task->error);
    *reader =
        (of_csv_reader){.base = {.name = input->name,
                                 .location_unit = "line",
                                 .select_columns = select_columns,
                                 .read_batches = read_batches,
                                 .close_stream = close_reader,
                                 .describe_format = describe_format,
                                 .get_column_format = get_column_format},
                        .task = task,
                        .pool = pool,
                        .input = input,
                        .is_rewindable = is_rewindable,
                        .plan = {.missing_values = settings->missing_values,
                                 .years_from = settings->years_from ? settings->years_from
                                                                    : settings->default_years_from,
                                 .keeps_empty_rows = !is_rewindable},
                        .max_chunk_count = (int)of_min(MAX_CHUNK_COUNT, (int64_t)CHUNKS_PER_THREAD *
                                                                            task->thread_count)};
    OF_TRY(of_read_csv_header(reader));
    const int64_t field_count = reader->plan.field_count =
        reader->base.field_count + reader->dialect.has_trailing_separator;
    reader->plan.separator = *reader->separator = reader->dialect.header.separator;
    reader->base.has_decimal_commas = settings->decimal_mark
                                          ? settings->decimal_mark == ','
                                          : reader->dialect.decimal_marks == OF_DECIMAL_COMMA;
    reader->plan.actions = OF_NEW(pool, of_field_action, field_count);
    /* A field has up to two requests. */
    reader->plan.allowed_formats = OF_NEW(pool, of_cell_formats, 2 * field_count);
    reader->plan.is_na_a_level = OF_NEW(pool, bool, 2 * field_count);
    reader->inferences = OF_NEW(pool, of_format_inference, field_count);
    reader->chunks = OF_NEW(pool, of_csv_chunk, reader->max_chunk_count);
    reader->batches = OF_NEW(pool, of_parsed_batch, reader->max_chunk_count);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t field = 0; field < field_count; field++)
        reader->inferences[field] = of_start_format_inference(&reader->dialect, settings);
    return ODDSFIT_OK;
}
