/* The parallel LIBSVM parser. Each window of the file is split at line breaks into one chunk for
 * each thread. A chunk's counts of line breaks and colons bound its rows and entries, so it is
 * parsed directly into its range of the output arrays. */
#include "io/libsvm.h"

#include "base/numbers.h"
#include "base/resources.h"
#include "io/file_formats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int CHUNK_SIZE = 512 << 10;
constexpr int MAX_CHUNK_COUNT = 64;
constexpr int MAX_LINE_LENGTH = 1 << 30;
constexpr int MAX_INDEX = 99999998;
constexpr int MAX_EXCERPT_LENGTH = 40;

typedef enum {
    PARSE_OK,
    INVALID_LABEL,
    INVALID_ENTRY,
    INDEX_TOO_LARGE,
    INDEX_BELOW_BASE,
    DUPLICATE_INDEX
} parse_status;

/* Complete lines that one thread parses. */
typedef struct {
    const char *position, *end;     /* after an error, `position` is its location */
    int64_t first_row, first_entry; /* in the output arrays */
    int64_t row_count, entry_count; /* upper bounds before parsing, and exact afterwards */
    int64_t line_count;
    int64_t min_index, max_index;
    bool has_unknown_index;
    parse_status status;
} line_chunk;

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }
static bool ends_line(char c) { return c == '\n' || c == '#'; }
static bool ends_token(char c) { return is_space(c) || ends_line(c); }

static const char *skip_spaces(const char *position)
{
    while (is_space(*position)) position++;
    return position;
}

static const char *find_token_end(const char *position)
{
    while (!ends_token(*position)) position++;
    return position;
}

/* Sets the chunk's upper bounds on its rows and entries. */
static void count_delimiters(line_chunk *chunk)
{
    for (const char *position = chunk->position; position < chunk->end;) {
        uint8_t line_break_count = 0, colon_count = 0; /* 8-bit counters let the loop vectorise */
        for (const char *block_end = position + of_min(chunk->end - position, 224);
             position < block_end; position++) {
            line_break_count = (uint8_t)(line_break_count + (*position == '\n'));
            colon_count = (uint8_t)(colon_count + (*position == ':'));
        }
        chunk->row_count += line_break_count;
        chunk->entry_count += colon_count;
    }
}

/* Sorts a row's entries by index with Shellsort, as rows are short. Returns false if an index
 * occurs twice. */
static bool sort_row(int32_t *indices, double *values, int64_t count)
{
    for (int64_t gap = count / 2; gap > 0; gap = gap == 2 ? 1 : gap * 5 / 11) {
        for (int64_t i = gap; i < count; i++) {
            const int32_t moved_index = indices[i];
            const double moved_value = values[i];
            int64_t k = i;
            for (; k >= gap && indices[k - gap] > moved_index; k -= gap)
                indices[k] = indices[k - gap], values[k] = values[k - gap];
            indices[k] = moved_index, values[k] = moved_value;
        }
    }
    for (int64_t i = 1; i < count; i++)
        if (indices[i] == indices[i - 1]) return false;
    return true;
}

/* Parses the index:value pairs up to the end of the line, and appends them in ascending order of
 * index. */
static parse_status parse_entries(const of_libsvm_reader *reader, line_chunk *chunk)
{
    int32_t *indices = reader->indices + chunk->first_entry + chunk->entry_count;
    double *values = reader->values + chunk->first_entry + chunk->entry_count;
    int64_t count = 0;
    bool is_ascending = true;
    const char *row_start = chunk->position;
    for (const char *position = row_start;
         !ends_line(*(chunk->position = position = skip_spaces(position)));) {
        int64_t index = 0;
        for (; *position >= '0' && *position <= '9' && index <= MAX_INDEX; position++)
            index = 10 * index + *position - '0';
        if (index > MAX_INDEX) return INDEX_TOO_LARGE;
        if (position == chunk->position || *position != ':') return INVALID_ENTRY;
        double value = 0;
        position = of_scan_number(position + 1, chunk->end, &value);
        if (!position || !ends_token(*position) || !isfinite(value)) return INVALID_ENTRY;
        if (index < reader->index_base) return INDEX_BELOW_BASE;
        if (reader->is_predicting && index - reader->index_base >= reader->column_count) {
            chunk->has_unknown_index = true;
            continue;
        }
        indices[count] = (int32_t)(index - reader->index_base);
        values[count] = value;
        is_ascending &= count == 0 || indices[count] > indices[count - 1];
        count++;
    }
    if (!is_ascending && !sort_row(indices, values, count)) {
        chunk->position = row_start;
        return DUPLICATE_INDEX;
    }
    if (count > 0) {
        chunk->min_index = of_min(chunk->min_index, indices[0]);
        chunk->max_index = of_max(chunk->max_index, indices[count - 1]);
    }
    chunk->entry_count += count;
    return PARSE_OK;
}

static parse_status parse_row(const of_libsvm_reader *reader, line_chunk *chunk)
{
    const int64_t row = chunk->first_row + chunk->row_count++;
    const char *token_end = find_token_end(chunk->position);
    reader->labels[row] = NAN;
    if (!reader->is_predicting ||
        !memchr(chunk->position, ':', (size_t)(token_end - chunk->position))) {
        if (!of_parse_number(chunk->position, token_end - chunk->position, &reader->labels[row]) ||
            isinf(reader->labels[row]))
            return INVALID_LABEL;
        chunk->position = skip_spaces(token_end);
    }
    /* Only ranking models use a query id. */
    if (strncmp(chunk->position, "qid:", 4) == 0) chunk->position = find_token_end(chunk->position);
    const parse_status status = parse_entries(reader, chunk);
    reader->row_starts[row + 1] = (int32_t)chunk->entry_count;
    return status;
}

static void parse_chunk(const of_libsvm_reader *reader, line_chunk *chunk)
{
    for (chunk->row_count = chunk->entry_count = 0; chunk->position < chunk->end;
         chunk->line_count++) {
        chunk->position = skip_spaces(chunk->position);
        if (!ends_line(*chunk->position) && (chunk->status = parse_row(reader, chunk))) return;
        chunk->position =
            (const char *)memchr(chunk->position, '\n', (size_t)(chunk->end - chunk->position)) + 1;
    }
}

/* Reports the chunk's error. If the first row does not resemble LIBSVM, the message suggests
 * another file format instead. */
static oddsfit_status report_parse_error(const of_libsvm_reader *reader, const line_chunk *chunk)
{
    static const char *const error_messages[] = {
        [INVALID_LABEL] = "is not a label; each line starts with its class, as a number",
        [INVALID_ENTRY] = "is not index:value, with an integer index and a finite value",
        [INDEX_TOO_LARGE] = "has an index above the limit of 99999998; number the columns from 1",
        [INDEX_BELOW_BASE] =
            "has the index 0, but the model's file counted from 1; use the same index base",
        [DUPLICATE_INDEX] = "starts a row that has an index twice; keep one of the values"};
    const int64_t line = reader->line + chunk->line_count;
    const int excerpt_length =
        (int)of_min(MAX_EXCERPT_LENGTH, find_token_end(chunk->position) - chunk->position);
    if (reader->row_count + chunk->row_count > 1 || reader->input.offset > 0 ||
        chunk->status > INVALID_ENTRY ||
        (chunk->status == INVALID_ENTRY && memchr(chunk->position, ':', (size_t)excerpt_length)))
        return OF_FAIL(reader->input.task->error, ODDSFIT_BAD_DATA,
                       "%s, line %" PRId64 ": '%.*s' %s", reader->input.name, line, excerpt_length,
                       chunk->position, error_messages[chunk->status]);
    return OF_FAIL(reader->input.task->error,
                   reader->is_predicting ? ODDSFIT_BAD_DATA : ODDSFIT_BAD_ARGUMENT,
                   "%s is not in LIBSVM's format, with lines such as '1 3:0.5 7:1': line %" PRId64
                   " has '%.*s'; %s",
                   reader->input.name, line, excerpt_length, chunk->position,
                   reader->is_predicting
                       ? "a model that was fitted to a LIBSVM file needs LIBSVM data"
                       : "a CSV file needs a formula, as in: oddsfit fit data.csv 'y ~ a + b'");
}

/* Fills the window with at least one complete line, and sets *end to the offset after the last. */
static oddsfit_status fill_window(of_libsvm_reader *reader, int64_t length, int64_t *end)
{
    of_input *input = &reader->input;
    for (;; length *= 2) {
        OF_TRY(of_fill_input(input, length));
        /* In a window without LF, CR ends the lines. */
        if (input->length > 0 && !memchr(input->bytes, '\n', (size_t)input->length))
            for (int64_t i = 0; i < input->length; i++)
                if (input->bytes[i] == '\r') input->bytes[i] = '\n';
        for (*end = input->length; *end > 0 && input->bytes[*end - 1] != '\n' && !input->is_at_end;)
            --*end;
        if (input->is_at_end && *end > 0 && input->bytes[*end - 1] != '\n')
            input->bytes[(*end)++] = '\n';
        if (*end > 0 || input->is_at_end) return ODDSFIT_OK;
        if (length >= MAX_LINE_LENGTH)
            return OF_FAIL(input->task->error, ODDSFIT_BAD_DATA,
                           "%s has a line that is over the limit of 1 GB; check that it is text",
                           input->name);
    }
}

/* Splits the next window into chunks and counts their delimiters. *chunk_count is 0 at the end of
 * the file. Prediction packs the coefficients once for each window, so there the window grows with
 * the column count. */
static oddsfit_status split_window(of_libsvm_reader *reader, line_chunk *chunks, int *chunk_count,
                                   int64_t *end)
{
    const of_input *input = &reader->input;
    OF_TRY(fill_window(reader,
                       of_max(of_min(input->task->thread_count, MAX_CHUNK_COUNT) * CHUNK_SIZE,
                              reader->is_predicting ? 16 * reader->column_count : 0),
                       end));
    *chunk_count =
        *end ? (int)of_min(MAX_CHUNK_COUNT, of_count_task_parts(input->task, *end, CHUNK_SIZE / 8))
             : 0;
    const char *position = input->bytes;
    if (*chunk_count > 0 && input->offset == 0 && strncmp(position, "\xef\xbb\xbf", 3) == 0)
        position += 3;
    for (int k = 0; k < *chunk_count; position = chunks[k++].end) {
        const char *last = input->bytes + *end * (k + 1) / *chunk_count - 1;
        chunks[k] = (line_chunk){
            .position = position, .end = position, .min_index = INT64_MAX, .max_index = -1};
        if (last >= position)
            chunks[k].end =
                (const char *)memchr(last, '\n', (size_t)(input->bytes + *end - last)) + 1;
    }
#pragma omp parallel for num_threads(of_get_team_size(*chunk_count))
    for (int k = 0; k < *chunk_count; k++) count_delimiters(&chunks[k]);
    return ODDSFIT_OK;
}

static oddsfit_status advance_window(of_libsvm_reader *reader, int64_t end)
{
    of_input *input = &reader->input;
    of_seek_input(input, input->offset + of_min(end, input->length));
    return of_report_input_progress(input);
}

/* Ensures the capacity of the output arrays, without preserving their contents. */
static oddsfit_status reserve_rows(of_libsvm_reader *reader, int64_t row_count, int64_t entry_count)
{
    of_pool *pool = &reader->pool;
    if (entry_count > INT32_MAX)
        return OF_FAIL(reader->input.task->error, ODDSFIT_BAD_DATA,
                       "%s has over 2 billion entries, which is the limit; use fewer rows",
                       reader->input.name);
    if (reader->row_starts && row_count <= reader->row_capacity &&
        entry_count <= reader->entry_capacity)
        return ODDSFIT_OK;
    void *const old_arrays[] = {reader->labels, reader->row_starts, reader->indices,
                                reader->values};
    for (size_t k = 0; k < sizeof old_arrays / sizeof *old_arrays; k++)
        of_free_allocation(pool, old_arrays[k]);
    reader->labels = OF_NEW(pool, double, (reader->row_capacity = row_count));
    reader->row_starts = OF_NEW(pool, int32_t, row_count + 1);
    reader->indices =
        of_allocate_bulk(pool, (reader->entry_capacity = entry_count) * (int64_t)sizeof(int32_t));
    reader->values = of_allocate_bulk(pool, entry_count * (int64_t)sizeof(double));
    return pool->has_failed ? of_fail_no_memory(reader->input.task->error) : ODDSFIT_OK;
}

/* Adds a parsed chunk to the reader's rows. Comments and empty lines leave gaps between the chunks'
 * ranges, which this function closes. */
static void append_chunk(of_libsvm_reader *reader, const line_chunk *chunk)
{
    for (int64_t i = 0; i < chunk->row_count; i++) {
        reader->labels[reader->row_count + i] = reader->labels[chunk->first_row + i];
        reader->row_starts[reader->row_count + i + 1] =
            (int32_t)(reader->entry_count + reader->row_starts[chunk->first_row + i + 1]);
    }
    if (chunk->first_entry > reader->entry_count) {
        memmove(reader->indices + reader->entry_count, reader->indices + chunk->first_entry,
                (size_t)chunk->entry_count * sizeof(int32_t));
        memmove(reader->values + reader->entry_count, reader->values + chunk->first_entry,
                (size_t)chunk->entry_count * sizeof(double));
    }
    reader->row_count += chunk->row_count;
    reader->entry_count += chunk->entry_count;
    reader->line += chunk->line_count;
    reader->has_zero_index |= chunk->min_index == 0;
    reader->has_unknown_index |= chunk->has_unknown_index;
    if (!reader->is_predicting)
        reader->column_count = of_max(reader->column_count, chunk->max_index + 1);
}

/* Parses the lines in the input buffer, one chunk on each thread. */
static oddsfit_status read_window(of_libsvm_reader *reader, bool *has_more)
{
    line_chunk chunks[MAX_CHUNK_COUNT];
    int chunk_count = 0;
    int64_t end = 0, row_count = reader->row_count, entry_count = reader->entry_count;
    OF_TRY(split_window(reader, chunks, &chunk_count, &end));
    for (int k = 0; k < chunk_count; k++) {
        chunks[k].first_row = row_count, row_count += chunks[k].row_count;
        chunks[k].first_entry = entry_count, entry_count += chunks[k].entry_count;
    }
    if (reader->is_predicting) OF_TRY(reserve_rows(reader, row_count, entry_count));
    if (row_count > reader->row_capacity || entry_count > reader->entry_capacity)
        return OF_FAIL(reader->input.task->error, ODDSFIT_IO,
                       "%s changed while it was being read; wait until it is written",
                       reader->input.name);
#pragma omp parallel for num_threads(of_get_team_size(chunk_count))
    for (int k = 0; k < chunk_count; k++) parse_chunk(reader, &chunks[k]);
    for (int k = 0; k < chunk_count; k++) {
        if (chunks[k].status) return report_parse_error(reader, &chunks[k]);
        append_chunk(reader, &chunks[k]);
    }
    *has_more = chunk_count > 0;
    return advance_window(reader, end);
}

/* Counts the rows and entries in a first pass, checks them against the memory budget, and allocates
 * the output arrays. */
static oddsfit_status allocate_for_file(of_libsvm_reader *reader)
{
    const int64_t start = reader->input.offset;
    line_chunk chunks[MAX_CHUNK_COUNT];
    int64_t end = 0, row_count = 0, entry_count = 0;
    for (int chunk_count = 1; chunk_count > 0;) {
        OF_TRY(split_window(reader, chunks, &chunk_count, &end));
        for (int k = 0; k < chunk_count; k++)
            row_count += chunks[k].row_count, entry_count += chunks[k].entry_count;
        of_seek_input(&reader->input, reader->input.offset + of_min(end, reader->input.length));
        OF_TRY(of_check_cancellation(reader->input.task));
    }
    of_seek_input(&reader->input, start);
    const int64_t required_bytes = 12 * entry_count + 16 * row_count,
                  budget = reader->input.settings.memory_budget;
    if (required_bytes > (budget                     ? budget
                          : required_bytes < 1 << 24 ? required_bytes
                                                     : of_get_available_memory("")))
        return OF_FAIL(reader->input.task->error, ODDSFIT_NO_MEMORY,
                       "%s needs %.0f MB, as a LIBSVM file is held in memory; "
                       "raise " OF_CITE(memory) ", or use fewer rows",
                       reader->input.name, ceil((double)required_bytes / (1 << 20)));
    return reserve_rows(reader, row_count, entry_count);
}

static oddsfit_status open_libsvm_input(of_libsvm_reader *reader, const char *path,
                                        const of_reader_settings *settings, const of_task *task)
{
    bool is_text = false;
    OF_TRY(of_open_text_input(&reader->input, path,
                              "a LIBSVM file, the format of data without a formula", settings, task,
                              &reader->pool, &is_text));
    if (is_text) return ODDSFIT_OK;
    return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                   "%s is not a LIBSVM file; its model needs a formula, as in: oddsfit fit "
                   "data.dta 'y ~ a + b'",
                   reader->input.name);
}

oddsfit_status of_read_libsvm_file(of_libsvm_reader *reader, const char *path,
                                   const of_reader_settings *settings, const of_task *task)
{
    reader->line = 1;
    OF_TRY(open_libsvm_input(reader, path, settings, task));
    OF_TRY(of_spool_input(&reader->input));
    OF_TRY(allocate_for_file(reader));
    for (bool has_more = true; has_more;) OF_TRY(read_window(reader, &has_more));
    if (reader->has_zero_index) return ODDSFIT_OK;
    for (int64_t k = 0; k < reader->entry_count; k++) reader->indices[k]--;
    reader->index_base = 1;
    reader->column_count = of_max(0, reader->column_count - 1);
    return ODDSFIT_OK;
}

oddsfit_status of_open_libsvm_file(of_libsvm_reader *reader, const char *path, int64_t index_base,
                                   int64_t column_count, const of_reader_settings *settings,
                                   const of_task *task)
{
    *reader = (of_libsvm_reader){
        .line = 1, .index_base = index_base, .column_count = column_count, .is_predicting = true};
    return open_libsvm_input(reader, path, settings, task);
}

/* Detects a one-based file for a zero-based model: it has no index 0, and its last column is beyond
 * the model's. Without the second condition it may be a sparse zero-based file, so there is only a
 * note. */
static oddsfit_status check_index_base(const of_libsvm_reader *reader)
{
    const of_task *task = reader->input.task;
    if (reader->index_base != 0 || reader->has_zero_index || !reader->input.is_at_end ||
        reader->input.length > 0)
        return ODDSFIT_OK;
    if (reader->has_unknown_index)
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                       "%s appears to count indices from 1: it has no index 0, and has one beyond "
                       "the model's 0 to %" PRId64 "; subtract 1 from each index or, if the file "
                       "counts from 0, add 0:0 to one line",
                       reader->input.name, reader->column_count - 1);
    if (reader->row_count > 0) return ODDSFIT_OK;
    return of_report_progress(
        task, (oddsfit_progress){
                  .stage = ODDSFIT_READ,
                  .reading =
                      "indices from 0, as in the model's file, although this file has no index 0"});
}

oddsfit_status of_read_libsvm_rows(of_libsvm_reader *reader)
{
    reader->row_count = reader->entry_count = 0;
    for (bool has_more = true; has_more && reader->row_count == 0;)
        OF_TRY(read_window(reader, &has_more));
    return check_index_base(reader);
}

oddsfit_matrix of_get_libsvm_matrix(of_libsvm_reader *reader)
{
    reader->sparse = (oddsfit_sparse){.values = reader->values,
                                      .starts = reader->row_starts,
                                      .indices = reader->indices,
                                      .length = reader->entry_count};
    return (oddsfit_matrix){.values = &reader->sparse,
                            .type = ODDSFIT_SPARSE,
                            .rows = reader->row_count,
                            .columns = reader->column_count};
}

void of_close_libsvm_file(of_libsvm_reader *reader)
{
    if (reader->input.task) of_close_input(&reader->input);
    of_free_pool(&reader->pool);
}
