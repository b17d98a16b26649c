/* Normalises labels, learns and orders a factor's levels, and matches new labels to them. */
#include "design/levels.h"

#include "base/unicode.h"
#include "design/evaluate.h"
#include "io/missing_values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_LABEL_BYTES = 10'000;
constexpr int MAX_SHARD_LABEL_COUNT = 100'000;

bool of_parse_numeric_label(const char *label, double *value)
{
    return of_parse_number(label, (int64_t)strlen(label), value) && isfinite(*value);
}

int of_parse_boolean_label(const char *label)
{
    return strcasecmp(label, "true") == 0 ? 1 : strcasecmp(label, "false") == 0 ? 0 : -1;
}

/* An integer of over DBL_DIG digits is not reformatted, because distinct identifiers of that length
 * can round to the same double. */
const char *of_format_level_name(const char *label, bool is_numeric, char buffer[OF_NUMBER_SIZE])
{
    const char *digits = label + (label[0] == '-');
    const size_t digit_count = strspn(digits, "0123456789");
    double value = 0;
    if (!is_numeric || (digit_count > DBL_DIG && !digits[digit_count]) ||
        !of_parse_numeric_label(label, &value))
        return label;
    of_format_number(value, buffer);
    return buffer;
}

/* Returns the name of the level of `variable` that `label` denotes. It may be in `buffer`. */
static const char *get_level_name(const of_variable *variable, const char *label, of_text *buffer)
{
    char number[OF_NUMBER_SIZE];
    const char *name = of_format_level_name(label, variable->has_numeric_levels, number);
    return name == number || variable->expr->is_lowercased ? of_to_lower_case(buffer, name) : name;
}

/* If `label` is a number with a decimal comma, writes it with a point and returns true. */
static bool convert_decimal_comma(const char *label, char out[OF_NUMBER_SIZE])
{
    double value = 0;
    const char *comma = strchr(label, ',');
    if (!comma || strlen(label) >= OF_NUMBER_SIZE ||
        !of_parse_number_with_mark(label, (int64_t)strlen(label), ',', &value))
        return false;
    stpcpy(out, label);
    out[comma - label] = '.';
    return true;
}

/* The dictionary's hash table is not updated, so `text` cannot be looked up afterwards. */
static void replace_label(of_dictionary *labels, int64_t code, const char *text)
{
    const int64_t offset = labels->text.length, length = (int64_t)strlen(text);
    of_append_bytes(&labels->text, text, length + 1);
    if (labels->text.pool->has_failed) return;
    labels->entries[code].offset = offset;
    labels->entries[code].length = length;
}

/* Returns whether the column is from a text file and has only numbers and missing-value markers. */
static bool normalize_spellings(const of_table *table, of_table_column *column, of_pool *scratch)
{
    of_dictionary *labels = &column->labels;
    of_text buffer = {.pool = scratch};
    char number[OF_NUMBER_SIZE];
    bool is_numeric = column->type == OF_UNTYPED;
    for (int64_t code = 0; code < labels->count; code++) {
        const char *label = of_get_label(labels, code);
        const char *normalized = of_normalize_string(&buffer, label, column->type == OF_UNTYPED);
        double value = 0;
        is_numeric = is_numeric &&
                     (of_parse_numeric_label(normalized, &value) ||
                      (table->has_decimal_commas && convert_decimal_comma(normalized, number)) ||
                      of_is_missing_number(table->reader_settings.missing_values, normalized,
                                           (int64_t)strlen(normalized)));
        if (normalized != label) replace_label(labels, code, normalized);
    }
    for (int64_t code = 0; is_numeric && table->has_decimal_commas && code < labels->count; code++)
        if (convert_decimal_comma(of_get_label(labels, code), number))
            replace_label(labels, code, number);
    return is_numeric;
}

oddsfit_status of_normalize_labels(of_table *table, int64_t column, of_pool *scratch)
{
    const of_dictionary *labels = &table->columns[column].labels;
    const char *const *missing_values = table->reader_settings.missing_values;
    const bool is_numeric = normalize_spellings(table, &table->columns[column], scratch);
    /* The stream has already applied `missing_values` to a numeric column. */
    if (table->columns[column].type == OF_NUMERIC) return ODDSFIT_OK;
    bool *is_missing = OF_NEW(scratch, bool, labels->count), has_missing = false;
    if (scratch->has_failed || table->pool.has_failed) return of_fail_no_memory(table->task->error);
    for (int64_t code = 0; code < labels->count; code++) {
        const char *label = of_get_label(labels, code);
        const int64_t length = labels->entries[code].length;
        is_missing[code] = is_numeric ? of_is_missing_number(missing_values, label, length)
                                      : of_is_missing_label(missing_values, label, length, true);
        has_missing = has_missing || (is_missing[code] && labels->entries[code].use_count > 0);
    }
    if (has_missing) of_set_labels_missing(table, column, is_missing);
    return ODDSFIT_OK;
}

/* Fills `column` with the values of `expr` as labels. Values are looked up by their bits, so each
 * distinct value is formatted only once. */
static void convert_values_to_labels(of_table *table, const of_expr *expr, int64_t column)
{
    of_dictionary *labels = &table->columns[column].labels;
    of_dictionary distinct_values = {.text.pool = &table->pool};
    double scratch[OF_CHUNK_ROWS];
    int32_t codes[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *values = of_evaluate_chunk(expr, &chunk, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++) {
            const double value = values[i] + 0.0; /* -0 becomes 0 */
            const int32_t code =
                of_intern_bytes(&distinct_values, (const char *)&value, sizeof value);
            char text[OF_NUMBER_SIZE];
            if (code == labels->count && of_is_logical(expr))
                of_intern_string(labels, value > 0 ? "True" : "False");
            else if (code == labels->count)
                of_intern_bytes(labels, text, of_format_number(value, text));
            else if (code >= 0)
                labels->entries[code].use_count++;
            if (code < 0 || table->pool.has_failed) return;
            codes[i] = code;
        }
        of_set_chunk_codes(&chunk, column, codes);
    }
}

oddsfit_status of_merge_shard_levels(of_table *table, of_label_reduction request)
{
    request.max_label_count = MAX_SHARD_LABEL_COUNT;
    OF_TRY(of_all_reduce_labels(table, &request));
    if (request.over_limit_column < 0) return ODDSFIT_OK;
    return OF_FAIL(
        table->task->error, ODDSFIT_BAD_DATA,
        "'%.80s' has over %d different labels, which is the limit for data in shards, as "
        "on Spark; remove it from the formula if it is an identifier, or merge its rare labels",
        table->columns[request.over_limit_column].name, MAX_SHARD_LABEL_COUNT);
}

oddsfit_status of_make_label_column(of_table *table, const of_variable *variable, int64_t *column)
{
    const of_expr *expr = of_unwrap_factor(variable->expr);
    *column = expr->column;
    if (expr->operation == OF_NAME && table->columns[expr->column].has_labels) return ODDSFIT_OK;
    *column = table->column_count;
    OF_TRY(of_add_label_column(table, variable->name));
    convert_values_to_labels(table, expr, *column);
    if (table->pool.has_failed) return of_fail_no_memory(table->task->error);
    return of_merge_shard_levels(table, (of_label_reduction){.column_count = 1, .columns = column});
}

/* Ignores the missing-value markers that no row has. */
static bool has_only_numeric_labels(const of_table *table, const of_dictionary *labels)
{
    for (int64_t code = 0; code < labels->count; code++) {
        const char *label = of_get_label(labels, code);
        double value = 0;
        if (of_parse_numeric_label(label, &value)) continue;
        if (labels->entries[code].use_count > 0 ||
            !of_is_missing_number(table->reader_settings.missing_values, label,
                                  labels->entries[code].length))
            return false;
    }
    return true;
}

/* Returns whether formatting each label as a number would leave it unchanged. */
static bool has_only_canonical_numbers(const of_dictionary *labels)
{
    char buffer[OF_NUMBER_SIZE];
    for (int64_t code = 0; code < labels->count; code++) {
        const char *label = of_get_label(labels, code);
        if (strcmp(label, of_format_level_name(label, true, buffer)) != 0) return false;
    }
    return true;
}

oddsfit_status of_collect_level_names(of_variable *variable, const of_table *table,
                                      of_factor factor, of_dictionary *names)
{
    const of_dictionary *labels = &table->columns[factor.column].labels;
    const of_column_type type = table->columns[factor.column].type;
    variable->is_factor = true;
    variable->has_numeric_levels = type != OF_TEXT && has_only_numeric_labels(table, labels) &&
                                   (type != OF_CATEGORIES || has_only_canonical_numbers(labels));
    of_text buffer = {.pool = names->text.pool};
    for (int32_t code = 0; code < labels->count; code++) {
        const bool is_used = labels->entries[code].use_count > 0;
        if (is_used && labels->entries[code].length > MAX_LABEL_BYTES)
            return OF_FAIL_AT(table, of_find_label_line(table, factor.column, code),
                              "'%.80s' has a label of %" PRId64 " bytes, and the limit is %d; look "
                              "for an unmatched quote, or remove the column from the formula",
                              variable->name, labels->entries[code].length, MAX_LABEL_BYTES);
        const char *label = of_get_label(labels, code);
        const int32_t level =
            is_used ? of_intern_string(names, get_level_name(variable, label, &buffer)) : -1;
        if (factor.level_of_code) factor.level_of_code[code] = level;
    }
    variable->level_count = names->count;
    return buffer.pool->has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}

typedef struct {
    double value; /* 0 for text */
    const char *name;
} level_key;

/* The byte order of UTF-8 is the order of the code points. */
static int compare_levels(const void *left, const void *right)
{
    const level_key *a = left, *b = right;
    if (a->value != b->value) return a->value < b->value ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* Moves the level that ref= names to the front. */
static oddsfit_status move_reference_first(const of_variable *variable, bool trims_spaces,
                                           of_pool *scratch, oddsfit_error *error)
{
    of_text normalized = {.pool = scratch}, buffer = {.pool = scratch}, listing = {.pool = scratch};
    const char *reference = get_level_name(
        variable, of_normalize_string(&normalized, variable->expr->reference, trims_spaces),
        &buffer);
    if (scratch->has_failed) return of_fail_no_memory(error);
    for (int64_t k = 0; k < variable->level_count; k++) {
        const char *name = variable->levels[k];
        of_append_list_item(&listing, k, name);
        if (strcmp(name, reference) != 0) continue;
        memmove(variable->levels + 1, variable->levels, (size_t)k * sizeof name);
        variable->levels[0] = name;
        return ODDSFIT_OK;
    }
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "'%.60s' is not a level of '%.80s' in the rows used; choose ref= from %s",
                   reference, variable->name, of_get_string(&listing));
}

oddsfit_status of_learn_levels(of_variable *variable, const of_table *table, int64_t column,
                               of_pool *pool, of_pool *scratch)
{
    const of_column_type type = table->columns[column].type;
    of_dictionary names = {.text.pool = scratch};
    OF_TRY(of_collect_level_names(variable, table, (of_factor){.column = column}, &names));
    level_key *keys = OF_NEW(scratch, level_key, names.count);
    char *text = OF_NEW(pool, char, names.text.length);
    variable->levels = OF_NEW(pool, const char *, names.count);
    if (scratch->has_failed || pool->has_failed) return of_fail_no_memory(table->task->error);
    memcpy(text, of_get_string(&names.text), (size_t)names.text.length);
    for (int64_t k = 0; k < names.count; k++) {
        keys[k].name = text + names.entries[k].offset;
        if (variable->has_numeric_levels) of_parse_numeric_label(keys[k].name, &keys[k].value);
    }
    if (type != OF_CATEGORIES) qsort(keys, (size_t)names.count, sizeof *keys, compare_levels);
    for (int64_t k = 0; k < names.count; k++) variable->levels[k] = keys[k].name;
    return variable->expr->reference
               ? move_reference_first(variable, type == OF_UNTYPED, scratch, table->task->error)
               : ODDSFIT_OK;
}

/* Returns the level that has the same truth value as `label`, or -1. Programs write booleans as
 * true and false in various letter cases, or as 1 and 0. */
static int32_t match_boolean_level(const of_variable *variable, const char *label)
{
    double value = of_parse_boolean_label(label);
    if (variable->level_count > 2 || (value < 0 && !of_parse_numeric_label(label, &value)) ||
        value < 0)
        return -1;
    for (int32_t k = 0; k < variable->level_count; k++)
        if (of_parse_boolean_label(variable->levels[k]) == value ||
            (variable->has_numeric_levels && value <= 1 && value == floor(value) &&
             strcmp(variable->levels[k], value > 0 ? "1" : "0") == 0))
            return k;
    return -1;
}

/* Tries each label as it is, then normalised, and then as a boolean. */
oddsfit_status of_match_levels(const of_variable *variable, const of_table *table,
                               of_factor *factor, of_pool *scratch)
{
    const of_table_column *column = &table->columns[factor->column];
    of_dictionary levels = {.text.pool = scratch};
    for (int64_t k = 0; k < variable->level_count; k++)
        of_intern_string(&levels, variable->levels[k]);
    factor->level_of_code = OF_NEW(scratch, int32_t, column->labels.count);
    if (scratch->has_failed) return of_fail_no_memory(table->task->error);
    of_text buffer = {.pool = scratch}, normalized = {.pool = scratch};
    for (int64_t code = 0; code < column->labels.count; code++) {
        char number[OF_NUMBER_SIZE];
        const char *label = of_get_label(&column->labels, code);
        int32_t *level = &factor->level_of_code[code];
        *level = of_find_label_code(&levels, get_level_name(variable, label, &buffer));
        if (*level >= 0) continue;
        label = of_normalize_string(&normalized, label, column->type == OF_UNTYPED);
        if (variable->has_numeric_levels && table->has_decimal_commas &&
            convert_decimal_comma(label, number))
            label = number;
        *level = of_find_label_code(&levels, get_level_name(variable, label, &buffer));
        if (*level < 0) *level = match_boolean_level(variable, label);
    }
    return scratch->has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}
