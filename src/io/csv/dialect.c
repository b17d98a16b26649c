/* Heuristics for the separator, the header row, row names and decimal marks of delimited text. */
#include "io/csv/dialect.h"

#include "base/dictionary.h"
#include "io/missing_values.h"

constexpr int MAX_SAMPLE_ROW_COUNT = 100;

typedef struct {
    of_csv_cursor start;
    int64_t width;        /* the number of fields */
    int64_t filled_count; /* nonempty fields; the first always counts, as an index has no name */
    of_field_view first_field;
    bool has_empty_last_field;
} sampled_row;

/* The first nonempty rows, split at one candidate separator. */
typedef struct {
    int row_count;
    int64_t width;       /* the most frequent row width above 1, or else 1 */
    int modal_row_count; /* the rows of that width */
    sampled_row rows[MAX_SAMPLE_ROW_COUNT];
} row_sample;

/* Measures the row at `cursor` and advances past it. Returns false if its quoting is invalid. */
static bool read_row(of_csv_cursor *cursor, sampled_row *row)
{
    *row = (sampled_row){.start = *cursor, .first_field.text = ""};
    do {
        of_field_view field;
        if (of_read_field(cursor, &field) != OF_FIELD_OK) return false;
        if (row->width++ == 0) row->first_field = field;
        row->has_empty_last_field = field.length == 0;
        row->filled_count += field.length > 0 || row->width == 1;
    } while (*cursor->position++ != cursor->line_break);
    cursor->line++;
    return true;
}

static void skip_line(of_csv_cursor *cursor)
{
    cursor->position =
        of_find_either_byte(cursor->position, cursor->line_break, cursor->line_break) + 1;
    cursor->line++;
}

/* Splits the first rows at `separator`, and finds their most frequent width. A row with invalid
 * quoting counts as one field, and the third such row ends the sample. */
static void sample_rows(of_csv_cursor cursor, char separator, row_sample *sample)
{
    cursor.separator = separator;
    sample->row_count = sample->modal_row_count = 0, sample->width = 1;
    for (int quote_error_count = 0;
         sample->row_count < MAX_SAMPLE_ROW_COUNT && cursor.position < cursor.end;) {
        sampled_row *row = &sample->rows[sample->row_count];
        if (of_find_empty_row_end(&cursor, cursor.position)) {
            skip_line(&cursor);
            continue;
        }
        sample->row_count++;
        if (!read_row(&cursor, row)) {
            cursor = row->start;
            row->width = row->filled_count = 1;
            skip_line(&cursor);
            if (++quote_error_count > 2) break;
        }
    }
    for (const sampled_row *row = sample->rows; row < sample->rows + sample->row_count; row++) {
        int same_width_count = 0;
        for (const sampled_row *other = row; row->width > 1 && row->width != sample->width &&
                                             other < sample->rows + sample->row_count;
             other++)
            same_width_count += other->width == row->width;
        if (same_width_count > sample->modal_row_count)
            sample->modal_row_count = same_width_count, sample->width = row->width;
    }
}

static of_field_view consume_field(of_csv_cursor *cursor)
{
    of_field_view field = {};
    of_read_field(cursor, &field);
    cursor->position++;
    return field;
}

/* Returns true if any field of `row` parses as a number, a date or a time. */
static bool has_number(const sampled_row *row)
{
    of_csv_cursor cursor = row->start;
    for (int64_t k = 0; k < row->width; k++) {
        const of_field_view field = consume_field(&cursor);
        if (of_parse_cell(field.text, field.length, OF_NOTATIONS, 2000).formats) return true;
    }
    return false;
}

/* Returns true if the first fields below the header are row names as R writes them: quoted and
 * unique, or the numbers 1, 2, 3 and so on. */
static bool has_row_names(const row_sample *sample, int header_index, of_pool *pool)
{
    of_dictionary names = {.text.pool = pool};
    const sampled_row *header_row = &sample->rows[header_index];
    bool are_quoted_and_unique = header_row->first_field.is_quoted,
         are_row_numbers = header_row->width > 1 || !strchr(", ", header_row->start.separator);
    for (int k = 0; header_index + 1 + k < sample->row_count; k++) {
        const of_field_view name = header_row[1 + k].first_field;
        are_quoted_and_unique &=
            name.is_quoted && of_intern_bytes(&names, name.text, name.length) == k;
        are_row_numbers &=
            of_parse_cell(name.text, name.length, OF_DECIMAL_POINT, 0).values[0] == k + 1;
    }
    return are_quoted_and_unique || are_row_numbers;
}

/* Sets `dialect` for a header at `header_index`. Returns true if that row has the table's width, or
 * is one field shorter because of trailing separators or row names. */
static bool try_header_row(const row_sample *sample, int header_index, of_pool *pool,
                           of_csv_dialect *dialect)
{
    const int64_t width = sample->rows[header_index].width;
    bool has_trailing_separator = true;
    for (int k = header_index + 1; k < sample->row_count; k++)
        has_trailing_separator &=
            sample->rows[k].has_empty_last_field || sample->rows[k].width != sample->width;
    const bool is_short = width == sample->width - 1 && header_index + 1 < sample->row_count;
    dialect->header = sample->rows[header_index].start;
    dialect->title_row_count = header_index;
    dialect->has_trailing_separator = is_short && has_trailing_separator;
    dialect->has_row_names =
        is_short && !has_trailing_separator && has_row_names(sample, header_index, pool);
    return width == sample->width || dialect->has_trailing_separator || dialect->has_row_names;
}

/* Sets `dialect` for the first row after any titles, and returns true if it is a plausible header.
 * A title has another width than the table, or at most 2/3 as many nonempty fields. A header below
 * titles must have no numbers, unless the titles are single cells padded to the table's width. */
static bool find_header(const row_sample *sample, bool is_first_row_header, of_pool *pool,
                        of_csv_dialect *dialect)
{
    int64_t max_filled_count = 0, max_filled_above = 0;
    for (const sampled_row *row = sample->rows; row < sample->rows + sample->row_count; row++)
        max_filled_count =
            of_max(max_filled_count, row->width == sample->width ? row->filled_count : 0);
    for (int k = 0; k < sample->row_count && !is_first_row_header;
         max_filled_above = of_max(max_filled_above, sample->rows[k++].filled_count)) {
        const sampled_row *row = &sample->rows[k];
        if (!try_header_row(sample, k, pool, dialect) ||
            3 * (row->filled_count + dialect->has_row_names) <= 2 * max_filled_count)
            continue;
        const bool is_table = sample->width > 2 || sample->rows[0].width > 1 ||
                              (k + 1 < sample->row_count && has_number(row + 1));
        if (k == 0 || (is_table && (!has_number(row) || (max_filled_above == 1 &&
                                                         sample->rows[0].width == sample->width))))
            return true;
        break;
    }
    return sample->row_count > 0 && try_header_row(sample, 0, pool, dialect);
}

/* Returns each decimal mark that is the only valid one for some column of the sample. */
static of_cell_formats find_decimal_marks(const row_sample *sample, const of_csv_dialect *dialect,
                                          const of_reader_settings *settings, of_pool *pool)
{
    of_cell_formats *excluded_marks = OF_NEW(pool, of_cell_formats, sample->width), marks = 0;
    for (const sampled_row *row = sample->rows + dialect->title_row_count + 1;
         excluded_marks && row < sample->rows + sample->row_count; row++) {
        of_csv_cursor cursor = row->start;
        for (int64_t k = 0; row->width == sample->width && k < sample->width; k++) {
            const of_field_view field = consume_field(&cursor);
            if (excluded_marks[k] != OF_DECIMAL_MARKS &&
                !of_is_missing_number(settings->missing_values, field.text, field.length))
                excluded_marks[k] |=
                    OF_DECIMAL_MARKS &
                    ~of_parse_cell(field.text, field.length, OF_DECIMAL_MARKS, 0).formats;
        }
    }
    for (int64_t k = 0; excluded_marks && k < sample->width; k++)
        marks |= excluded_marks[k] ? OF_DECIMAL_MARKS & ~excluded_marks[k] : 0;
    return marks;
}

/* Consumes Excel's optional first line, such as "sep=;", and returns its separator, or 0. */
static char read_sep_line(of_csv_cursor *text)
{
    const char *position = text->position + (text->position < text->end && *text->position == '"');
    if (text->end - position < 6 ||
        (strncmp(position, "sep=", 4) != 0 && strncmp(position, "SEP=", 4) != 0) || !position[4] ||
        !strchr(",;\t| :^~", position[4]))
        return 0;
    skip_line(text);
    return position[4];
}

/* Returns the separator that gives the most rows the same width, and leaves its sample in `sample`.
 * Ties go to the larger width, and then to the earlier candidate. */
static char infer_separator(of_csv_cursor text, row_sample *sample)
{
    char best = ',';
    int64_t best_row_count = 0, best_width = 0;
    for (const char *candidate = "\t;|,"; *candidate; candidate++) {
        if (!memchr(text.position, *candidate, (size_t)(text.end - text.position))) continue;
        sample_rows(text, *candidate, sample);
        if (sample->modal_row_count > best_row_count ||
            (sample->modal_row_count == best_row_count && best_row_count > 0 &&
             sample->width > best_width))
            best = *candidate, best_row_count = sample->modal_row_count, best_width = sample->width;
    }
    if (best != ',' || best_row_count == 0) sample_rows(text, best, sample);
    return best;
}

of_csv_dialect of_infer_csv_dialect(of_csv_cursor text, const of_reader_settings *settings,
                                    of_pool *pool)
{
    const char declared_separator = read_sep_line(&text),
               fixed_separator =
                   (char)(settings->separator ? settings->separator : declared_separator);
    while (text.line < settings->header_line && text.position < text.end) skip_line(&text);
    of_csv_dialect dialect = {};
    row_sample *sample = OF_NEW(pool, row_sample, 1);
    if (!sample) return (of_csv_dialect){.header = text};
    if (fixed_separator) sample_rows(text, fixed_separator, sample);
    const char separator =
        (char)(fixed_separator ? fixed_separator : infer_separator(text, sample));
    const bool is_first_row_header = settings->header_line > 0,
               has_header = find_header(sample, is_first_row_header, pool, &dialect);
    if (sample->row_count == 0)
        return (of_csv_dialect){
            .header = {text.end, text.end, separator, text.line_break, text.line}};
    if (!fixed_separator && (!has_header || sample->width == 1) && sample->rows[0].width == 1) {
        /* Either spaces are the separator, or the file has one column, whose commas are part of the
         * values. */
        const char absent_separator = separator == ',' && sample->modal_row_count > 0 ? ';' : ',';
        sample_rows(text, ' ', sample);
        if (sample->width == 1 || 2 * sample->modal_row_count < sample->row_count ||
            !find_header(sample, is_first_row_header, pool, &dialect)) {
            sample_rows(text, absent_separator, sample);
            if (sample->row_count > 0) find_header(sample, true, pool, &dialect);
        }
    }
    if (dialect.header.separator != ',')
        dialect.decimal_marks = find_decimal_marks(sample, &dialect, settings, pool);
    return dialect;
}
