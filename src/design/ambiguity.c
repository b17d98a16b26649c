/* Heuristics that detect numeric columns with bad cells, row identifiers and misspelt labels. */
#include "design/ambiguity.h"

#include "base/option_citation.h"
#include "base/unicode.h"
#include "design/text_numbers.h"
#include "io/cell_parser.h"
#include "io/missing_values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

/* A column that mixes numbers and text is a factor only if it has at most this many distinct
 * numbers, and text in at least this fraction of its cells. */
constexpr int64_t MAX_NUMERIC_LEVELS = 10;
constexpr double MIN_TEXT_FRACTION = 0.02;
/* A column is an identifier if its label count exceeds both this count and this fraction of the
 * rows. */
constexpr int64_t IDENTIFIER_LABEL_COUNT = 50;
constexpr double IDENTIFIER_FRACTION = 0.9;
/* Any century serves to recognise a date with a two-digit year. */
constexpr int ARBITRARY_FIRST_YEAR = 2000;

/* Up to MAX_NUMERIC_LEVELS + 1 distinct numbers. */
typedef struct {
    int64_t count;
    double values[MAX_NUMERIC_LEVELS + 1];
} number_set;

static void add_number(number_set *set, double value)
{
    for (int64_t k = 0; k < set->count; k++)
        if (set->values[k] == value) return;
    if (set->count <= MAX_NUMERIC_LEVELS) set->values[set->count++] = value;
}

/* Returns the column's name as a formula spells it, in backticks if necessary. */
static const char *quote_column_name(const of_table_column *column, of_pool *pool)
{
    const char *text =
        of_print_expression(&(of_expr){.operation = OF_NAME, .text = column->name}, pool);
    return text ? text : column->name;
}

static oddsfit_status reject_cell(const of_table *table, const of_table_column *column,
                                  int64_t line, const char *text)
{
    const char *hint = column->type == OF_UNTYPED ? of_explain_format_mismatch(text) : nullptr;
    if (!hint) hint = "correct it, name it as a missing value with " OF_CITE(na);
    of_pool pool = {};
    of_set_table_error_message(table, line,
                               "'%.60s' holds numbers%s, but also '%.40s'; %s, or write "
                               "factor(%.60s) to take every value as a level",
                               column->name, column->type == OF_UNTYPED ? " or dates" : "", text,
                               OF_SPELL(hint), quote_column_name(column, &pool));
    of_free_pool(&pool);
    return ODDSFIT_BAD_DATA;
}

static oddsfit_status reject_label(const of_table *table, int64_t column_index, int32_t code)
{
    const of_table_column *column = &table->columns[column_index];
    return reject_cell(table, column, of_find_label_line(table, column_index, code),
                       of_get_label(&column->labels, code));
}

oddsfit_status of_reject_text_among_numbers(const of_table *table, int64_t column_index)
{
    number_set numbers = {};
    double scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table};
         numbers.count <= MAX_NUMERIC_LEVELS && of_advance_chunk(&chunk);) {
        const double *values = of_get_batch_numbers(chunk.batch, column_index, chunk.first_row,
                                                    chunk.row_count, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (!isnan(values[i])) add_number(&numbers, values[i]);
    }
    if (numbers.count <= MAX_NUMERIC_LEVELS) return ODDSFIT_OK;
    const of_table_column *column = &table->columns[column_index];
    return reject_cell(table, column, column->non_numeric_cell.row, column->non_numeric_cell.text);
}

/* Recognises spreadsheet errors, such as #DIV/0!, and Stata's missing values .a to .z. */
static bool is_error_code(const char *text, int64_t length)
{
    return (text[0] == '#' && length > 4 && strchr("!?", text[length - 1])) ||
           (text[0] == '.' && length == 2 && text[1] >= 'a' && text[1] <= 'z');
}

/* Recognises the text that databases, spreadsheets and people write for a missing number. */
static bool is_common_missing_marker(const char *text, int64_t length)
{
    static const char *const MARKERS[] = {
        "\\N", "NA",   "N/A",    "N.A.",    "#N/A",   "#NA",       "<NA>",    "NaN",
        "NaT", "NULL", "(null)", "None",    "nil",    "undefined", "missing", "unknown",
        "unk", "N.D.", "N/D",    "(blank)", "\u2013", "\u2014"};
    of_trim_spaces(&text, &length);
    for (size_t k = 0; k < sizeof MARKERS / sizeof *MARKERS; k++)
        if (strlen(MARKERS[k]) == (size_t)length &&
            strncasecmp(text, MARKERS[k], (size_t)length) == 0)
            return true;
    return (int64_t)strspn(text, "?.-*_") >= length;
}

/* In typed data, only plain numbers are parsed from text. Percentages, currency amounts or dates
 * that are still text would become a factor, and so give another model than their CSV file does. */
static oddsfit_status reject_formatted_text(const of_table *table, const of_table_column *column)
{
    number_set numbers = {};
    double parsed_count = 0, cell_count = 0;
    const char *example = nullptr;
    for (int32_t code = 0; code < column->labels.count; code++) {
        const char *text = of_get_label(&column->labels, code);
        const of_dictionary_entry *entry = &column->labels.entries[code];
        int64_t length = entry->length;
        of_trim_spaces(&text, &length);
        if (entry->use_count == 0 || is_common_missing_marker(text, length)) continue;
        const of_parsed_cell cell =
            of_parse_cell(text, length, OF_NOTATIONS & ~OF_RATIO, ARBITRARY_FIRST_YEAR);
        cell_count += (double)entry->use_count;
        if (!cell.formats) continue;
        parsed_count += (double)entry->use_count;
        add_number(&numbers, cell.values[!(cell.formats & OF_PRIMARY_NOTATIONS)]);
        if (!example && !of_parse_number(text, length, &(double){})) example = text;
    }
    const double min_parsed_count =
        numbers.count <= MAX_NUMERIC_LEVELS ? cell_count : cell_count / 2;
    if (!example || parsed_count < min_parsed_count) return ODDSFIT_OK;
    of_pool pool = {};
    of_set_error_message(
        table->task->error,
        "'%.60s' holds numbers or dates as text, such as '%.40s'; convert the column, "
        "or give the path of its file, or write factor(%.60s) to take every value as a level",
        column->name, example, quote_column_name(column, &pool));
    of_free_pool(&pool);
    return ODDSFIT_BAD_DATA;
}

typedef struct {
    number_set numbers;
    double numeric_count, text_count;           /* of cells; markers and error codes are neither */
    int32_t first_text_code, first_marker_code; /* or -1; the first includes markers */
} label_summary;

/* In a text file, a number or a date in any format counts as numeric. */
static label_summary summarise_labels(const of_table *table, const of_table_column *column)
{
    label_summary summary = {.first_text_code = -1, .first_marker_code = -1};
    const bool is_untyped = column->type == OF_UNTYPED;
    for (int32_t code = 0; code < column->labels.count; code++) {
        const char *text = of_get_label(&column->labels, code);
        const of_dictionary_entry *entry = &column->labels.entries[code];
        int64_t length = entry->length;
        of_trim_spaces(&text, &length);
        if (entry->use_count == 0 ||
            (is_untyped &&
             of_is_missing_number(table->reader_settings.missing_values, text, length)))
            continue;
        of_parsed_cell cell = is_untyped
                                  ? of_parse_cell(text, length, OF_NOTATIONS, ARBITRARY_FIRST_YEAR)
                                  : (of_parsed_cell){};
        if (cell.formats || of_parse_number(text, length, cell.values)) {
            add_number(&summary.numbers,
                       cell.values[cell.formats && !(cell.formats & OF_PRIMARY_NOTATIONS)]);
            summary.numeric_count += (double)entry->use_count;
            continue;
        }
        const bool is_marker = is_common_missing_marker(text, length);
        if (summary.first_text_code < 0) summary.first_text_code = code;
        if (summary.first_marker_code < 0 && is_marker) summary.first_marker_code = code;
        if (!is_marker && !is_error_code(text, length))
            summary.text_count += (double)entry->use_count;
    }
    return summary;
}

oddsfit_status of_reject_mixed_column(const of_table *table, int64_t column_index)
{
    const of_table_column *column = &table->columns[column_index];
    /* Such a column remains text only in shards, where of_convert_text_columns does not run. */
    if (of_has_only_numbers_and_markers(table, column_index))
        return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                       "'%.60s' holds numbers and missing values as text; convert the column, or "
                       "write factor(%.60s) to take every value as a level",
                       column->name, column->name);
    if (column->type == OF_TEXT) OF_TRY(reject_formatted_text(table, column));
    const label_summary summary = summarise_labels(table, column);
    if (summary.first_marker_code >= 0 && summary.numeric_count > summary.text_count)
        return reject_label(table, column_index, summary.first_marker_code);
    if (summary.first_text_code < 0) {
        /* If every cell is numeric, the column has labels because no single format fits them all.
         */
        const of_cell_excerpt *cell = &column->non_numeric_cell;
        return summary.numbers.count > 0 && cell->is_set
                   ? reject_cell(table, column, cell->row, cell->text)
                   : ODDSFIT_OK;
    }
    const bool is_text_rare =
        summary.text_count < MIN_TEXT_FRACTION * (summary.text_count + summary.numeric_count);
    return summary.numbers.count > MAX_NUMERIC_LEVELS || is_text_rare
               ? reject_label(table, column_index, summary.first_text_code)
               : ODDSFIT_OK;
}

oddsfit_status of_reject_merged_ids(const of_table *table, const of_factor *factor,
                                    int64_t level_count, bool allows_integers, of_pool *scratch)
{
    const of_table_column *column = &table->columns[factor->column];
    const char **first_labels = OF_NEW(scratch, const char *, level_count);
    if (!first_labels) return of_fail_no_memory(table->task->error);
    for (int32_t code = 0; code < column->labels.count; code++) {
        if (column->labels.entries[code].use_count == 0) continue;
        const char *label = of_get_label(&column->labels, code);
        const char **first_label = &first_labels[factor->level_of_code[code]];
        if (!*first_label) *first_label = label;
        double value = 0;
        if (strcmp(*first_label, label) == 0 ||
            (allows_integers && (!of_parse_numeric_label(label, &value) || value == floor(value))))
            continue;
        return OF_FAIL_AT(table, of_find_label_line(table, factor->column, code),
                          "'%.60s' has both '%.40s' and '%.40s', which are one number but may be "
                          "two groups; spell them identically, or put a letter before each",
                          column->name, *first_label, label);
    }
    of_free_allocation(scratch, first_labels);
    return ODDSFIT_OK;
}

/* Fails if two different labels have the same comparison key. */
static oddsfit_status reject_spelling_variants(const of_table *table, int64_t column_index,
                                               of_pool *scratch)
{
    const of_table_column *column = &table->columns[column_index];
    const of_dictionary *labels = &column->labels;
    of_dictionary keys = {.text.pool = scratch};
    of_text buffer = {.pool = scratch}, other_buffer = {.pool = scratch};
    int32_t *first_codes = OF_NEW(scratch, int32_t, labels->count);
    for (int32_t code = 0; code < labels->count; code++) {
        if (labels->entries[code].use_count == 0) continue;
        const char *label = of_get_label(labels, code);
        const int32_t key = of_intern_string(&keys, of_make_comparison_key(&buffer, label));
        if (scratch->has_failed) return of_fail_no_memory(table->task->error);
        if (keys.entries[key].use_count == 1) first_codes[key] = code;
        const char *first_label = of_get_label(labels, first_codes[key]);
        if (strcmp(first_label, label) == 0) continue;
        const int64_t line = of_find_label_line(table, column_index, code);
        const char *name = quote_column_name(column, scratch);
        if (strcmp(of_to_lower_case(&buffer, first_label),
                   of_to_lower_case(&other_buffer, label)) == 0)
            return OF_FAIL_AT(table, line,
                              "'%.60s' has both '%.40s' and '%.40s', which differ only in letter "
                              "case; spell them identically, or write lower(%.60s) to merge them, "
                              "or factor(%.60s) to keep them separate",
                              column->name, first_label, label, name, name);
        return OF_FAIL_AT(
            table, line,
            "'%.60s' has both '%.40s' and '%.40s', which differ only in spacing, a "
            "final point or the form of a character; spell them identically, or write "
            "factor(%.60s) to keep them separate",
            column->name, first_label, label, name);
    }
    return ODDSFIT_OK;
}

oddsfit_status of_reject_ambiguous_labels(const of_table *table, int64_t column_index,
                                          bool has_individual_rows, of_pool *scratch)
{
    const of_table_column *column = &table->columns[column_index];
    const int64_t row_count = of_get_global_row_count(table);
    int64_t label_count = 0;
    for (int64_t code = 0; code < column->labels.count; code++)
        label_count += column->labels.entries[code].use_count > 0;
    if (!has_individual_rows || label_count <= IDENTIFIER_LABEL_COUNT ||
        (double)label_count <= IDENTIFIER_FRACTION * (double)row_count)
        return column->type == OF_UNTYPED ? reject_spelling_variants(table, column_index, scratch)
                                          : ODDSFIT_OK;
    const char *name = quote_column_name(column, scratch);
    return OF_FAIL(
        table->task->error, ODDSFIT_BAD_DATA,
        "'%.60s' is text with %" PRId64 " different values in %" PRId64
        " rows, such as '%.40s', so it looks like an identifier; exclude it with "
        "'- %.60s', save it as plain numbers, or write factor(%.60s) to take every value "
        "as a level",
        column->name, label_count, row_count, of_get_label(&column->labels, 0), name, name);
}
