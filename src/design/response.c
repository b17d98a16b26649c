/* Validates a response and its weights, finds its classes, and chooses the event. */
#include "design/response.h"

#include "base/option_citation.h"
#include "base/unicode.h"
#include "design/ambiguity.h"
#include "design/evaluate.h"
#include "design/scales.h"
#include "design/weights.h"
#include "kernels/block.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

constexpr int64_t MAX_LISTED_CLASSES = 5;
/* As in R, a count may differ from an integer by this much, as a proportion times a total does. */
constexpr double COUNT_TOLERANCE = 1e-3;

static oddsfit_status reject_scale_call(of_expr *node, void *error)
{
    if (node->operation != OF_SCALE) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "cbind() takes counts, so scale() cannot be used inside it");
}

oddsfit_status of_select_response(of_response *response, of_expr *expr, const char *weight_column,
                                  of_selection *selection, of_pool *pool)
{
    OF_TRY(of_select_expression(selection, expr, OF_USE_LABELS));
    response->variable = (of_variable){.text = of_print_expression(expr, pool),
                                       .name = of_format_variable_name(expr, pool),
                                       .expr = expr};
    if (weight_column) response->weights = OF_NEW(pool, of_expr, 1);
    if (pool->has_failed) return of_fail_no_memory(selection->error);
    if (expr->operation == OF_CBIND) {
        OF_TRY(of_walk_expression(expr, reject_scale_call, selection->error));
        response->successes = expr->left;
        response->failures = expr->right;
    }
    if (!weight_column) return ODDSFIT_OK;
    *response->weights = (of_expr){.operation = OF_NAME, .text = weight_column};
    return of_select_expression(selection, response->weights, OF_USE_NUMBERS);
}

/* Fails unless the `values` of `expr` are finite, non-negative and, if `is_count`, integers. */
static oddsfit_status check_non_negative(const of_expr *expr, bool is_count,
                                         const of_table_chunk *chunk, const double *values)
{
    for (int64_t i = 0; i < chunk->row_count; i++) {
        if (values[i] >= 0 && isfinite(values[i]) &&
            (!is_count || fabs(values[i] - rint(values[i])) <= COUNT_TOLERANCE))
            continue;
        of_pool pool = {};
        const char *text = of_print_expression(expr, &pool);
        of_set_table_error_message(
            chunk->table, of_get_row_line(chunk->batch, chunk->first_row + i),
            "the %s '%.100s' is %g; %s", is_count ? "count" : "weight", text ? text : "", values[i],
            is_count ? "cbind() takes whole numbers of successes and of failures, 0 or more"
                     : "a weight cannot be negative or infinite");
        of_free_pool(&pool);
        return ODDSFIT_BAD_DATA;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_flag_zero_weight_rows(const of_response *response, const of_table *table,
                                        uint8_t *flags)
{
    double scratch[2][OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        uint8_t *chunk_flags = flags + chunk.table_row;
        if (response->weights) {
            const double *weights = of_evaluate_chunk(response->weights, &chunk, scratch[0]);
            OF_TRY(check_non_negative(response->weights, false, &chunk, weights));
            for (int64_t i = 0; i < chunk.row_count; i++) chunk_flags[i] |= weights[i] == 0;
        }
        if (!response->successes) continue;
        const double *successes = of_evaluate_chunk(response->successes, &chunk, scratch[0]);
        const double *failures = of_evaluate_chunk(response->failures, &chunk, scratch[1]);
        OF_TRY(check_non_negative(response->successes, true, &chunk, successes));
        OF_TRY(check_non_negative(response->failures, true, &chunk, failures));
        for (int64_t i = 0; i < chunk.row_count; i++)
            chunk_flags[i] |= successes[i] + failures[i] == 0;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_check_integer_weights(const of_response *response, const of_table *table)
{
    if (!response->weights) return ODDSFIT_OK;
    double scratch[OF_CHUNK_ROWS];
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const double *weights = of_evaluate_chunk(response->weights, &chunk, scratch);
        for (int64_t i = 0; i < chunk.row_count; i++)
            if (of_is_fractional_weight(weights[i]))
                return OF_FAIL_AT(table, of_get_row_line(chunk.batch, chunk.first_row + i),
                                  "the frequency weight '%.60s' is %.15g, which is not an integer; "
                                  "use %s for survey or inverse-probability weights, or add %s to "
                                  "treat the weights as counts",
                                  response->weights->text, weights[i],
                                  OF_SPELL(OF_CITE(sampling_weights)),
                                  OF_SPELL(OF_CITE_VALUE(cov, "model")));
    }
    return ODDSFIT_OK;
}

/* A class of a binary response: the labels that are one number, or one word in any letter case. */
typedef struct {
    int64_t row_count;
    int32_t name_code; /* of its most frequent label */
} label_class;

typedef struct {
    const of_table *table;
    const of_response *response;
    const of_dictionary *labels;
    of_pool *scratch;
    bool is_case_sensitive;
    of_text lower_case;
    of_dictionary keys; /* a key's code is its index in `classes` */
    label_class *classes;
    int32_t *class_of_code;
} class_finder;

/* Returns the string that is equal for all labels of one class. It is valid until the next call. */
static const char *make_class_key(class_finder *finder, const char *label,
                                  char buffer[OF_NUMBER_SIZE])
{
    const char *name =
        of_format_level_name(label, finder->response->variable.has_numeric_levels, buffer);
    return finder->is_case_sensitive ? name : of_to_lower_case(&finder->lower_case, name);
}

static const char *format_class_name(const class_finder *finder, int64_t k,
                                     char buffer[OF_NUMBER_SIZE])
{
    return of_format_level_name(of_get_label(finder->labels, finder->classes[k].name_code),
                                finder->response->variable.has_numeric_levels, buffer);
}

/* Breaks a tie by the order of the strings. */
static bool is_more_frequent(const of_dictionary *labels, int32_t code, int32_t other_code)
{
    const int64_t excess = labels->entries[code].use_count - labels->entries[other_code].use_count;
    return excess > 0 || (excess == 0 &&
                          strcmp(of_get_label(labels, code), of_get_label(labels, other_code)) < 0);
}

static void group_labels_into_classes(class_finder *finder)
{
    const of_dictionary *labels = finder->labels;
    for (int32_t code = 0; code < labels->count && !finder->scratch->has_failed; code++) {
        char buffer[OF_NUMBER_SIZE];
        if (labels->entries[code].use_count == 0) continue;
        const int32_t k = finder->class_of_code[code] = of_intern_string(
            &finder->keys, make_class_key(finder, of_get_label(labels, code), buffer));
        if (k < 0) return;
        label_class *entry = &finder->classes[k];
        if (entry->row_count == 0 || is_more_frequent(labels, code, entry->name_code))
            entry->name_code = code;
        entry->row_count += labels->entries[code].use_count;
    }
}

static oddsfit_status reject_class_count(const class_finder *finder)
{
    const of_table *table = finder->table;
    const char *response_name = finder->response->variable.name;
    char buffer[OF_NUMBER_SIZE];
    if (finder->keys.count == 1)
        return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                       "the response '%.80s' is '%.60s' in all %" PRId64
                       " rows used, and a fit needs both outcomes; "
                       "check the column, and the rows dropped for missing values",
                       response_name, format_class_name(finder, 0, buffer),
                       of_get_global_row_count(table));
    of_text listing = {.pool = finder->scratch};
    for (int64_t k = 0; k < of_min(finder->keys.count, MAX_LISTED_CLASSES); k++) {
        const int64_t line =
            of_find_label_line(table, finder->response->column, finder->classes[k].name_code);
        of_append_format(&listing, "%s'%.20s' in %" PRId64, k ? ", " : "",
                         format_class_name(finder, k, buffer), finder->classes[k].row_count);
        if (line >= 0) of_append_format(&listing, " from %s %" PRId64, table->location_unit, line);
    }
    return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                   "the response '%.60s' must have two classes, but has %" PRId64 " (rows: %s%s); "
                   "use %s, recode it, name a code for a missing value with %s, or give grouped "
                   "data as cbind(successes, failures)",
                   response_name, finder->keys.count, of_get_string(&listing),
                   finder->keys.count > MAX_LISTED_CLASSES ? ", ..." : "",
                   OF_SPELL(OF_CITE(multinomial)), OF_SPELL(OF_CITE(na)));
}

/* Returns `event`, or the class of a boolean response that it names: 1 is True and 0 is False. */
static const char *normalize_boolean_event(const class_finder *finder, const char *event)
{
    double value = 0;
    if (!event || finder->is_case_sensitive) return event;
    const int truth = !of_parse_numeric_label(event, &value) ? of_parse_boolean_label(event)
                      : value == 0 || value == 1             ? (int)value
                                                             : -1;
    static const char *const SPELLINGS[][2] = {{"false", "true"}, {"0", "1"}};
    for (size_t k = 0; truth >= 0 && k < sizeof SPELLINGS / sizeof *SPELLINGS; k++)
        if (of_find_label_code(&finder->keys, SPELLINGS[k][0]) >= 0 &&
            of_find_label_code(&finder->keys, SPELLINGS[k][1]) >= 0)
            return SPELLINGS[k][truth];
    return event;
}

/* Returns the class that is not the reference level or, for plain text, whose key sorts last. */
static int32_t find_later_class(class_finder *finder)
{
    const of_variable *variable = &finder->response->variable;
    const char *first = of_get_label(&finder->keys, 0), *second = of_get_label(&finder->keys, 1);
    char buffer[OF_NUMBER_SIZE];
    const bool is_ordered = finder->table->columns[finder->response->column].type == OF_CATEGORIES;
    if (is_ordered || variable->has_numeric_levels || variable->expr->reference)
        return strcmp(make_class_key(finder, variable->levels[0], buffer), first) == 0;
    return strcmp(first, second) < 0;
}

/* Returns the index of the affirmative class of a conventional pair, or -1 for any other pair. */
static int32_t find_conventional_event(const of_dictionary *classes)
{
    static const char *const PAIRS[][2] = {
        {"yes", "no"}, {"true", "false"}, {"case", "control"}, {"positive", "negative"},
        {"y", "n"},    {"t", "f"},        {"pos", "neg"}};
    for (size_t k = 0; k < sizeof PAIRS / sizeof *PAIRS; k++)
        for (int32_t event = 0; event < 2; event++)
            if (strcasecmp(of_get_label(classes, event), PAIRS[k][0]) == 0 &&
                strcasecmp(of_get_label(classes, 1 - event), PAIRS[k][1]) == 0)
                return event;
    return -1;
}

/* An explicit factor(y, ref=) takes precedence over a conventional pair. */
static int32_t choose_default_event(class_finder *finder)
{
    const int32_t event =
        finder->response->variable.expr->reference ? -1 : find_conventional_event(&finder->keys);
    return event >= 0 ? event : find_later_class(finder);
}

/* Returns the index of the class that has the label `name`, or -1. */
static int32_t find_named_class(class_finder *finder, const char *name)
{
    char buffer[OF_NUMBER_SIZE];
    of_text normalized = {.pool = finder->scratch};
    return of_find_label_code(
        &finder->keys,
        make_class_key(finder, of_normalize_string(&normalized, name, false), buffer));
}

/* `requested_event` may be null. */
static oddsfit_status choose_event(of_response *response, class_finder *finder,
                                   const char *requested_event, of_pool *pool)
{
    oddsfit_error *error = finder->table->task->error;
    const char *name = normalize_boolean_event(finder, requested_event);
    const int32_t event = name ? find_named_class(finder, name) : choose_default_event(finder);
    if (finder->scratch->has_failed) return of_fail_no_memory(error);
    char buffers[2][OF_NUMBER_SIZE];
    if (event < 0)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "the response '%.80s' has no class '%.60s'; "
                       "give " OF_CITE_VALUE(event, "'%.60s'") " or '%.60s'",
                       response->variable.name, name, format_class_name(finder, 0, buffers[0]),
                       format_class_name(finder, 1, buffers[1]));
    for (int64_t code = 0; code < finder->labels->count; code++)
        response->is_event[code] = finder->class_of_code[code] == event;
    response->event = of_copy_string(pool, format_class_name(finder, event, buffers[0]));
    response->other = of_copy_string(pool, format_class_name(finder, 1 - event, buffers[0]));
    return ODDSFIT_OK;
}

/* Groups the response's labels into two classes, and chooses the event. */
static oddsfit_status learn_two_classes(of_response *response, const of_table *table,
                                        const char *requested_event, of_pool *pool,
                                        of_pool *scratch)
{
    of_variable *variable = &response->variable;
    OF_TRY(of_learn_levels(variable, table, response->column, scratch, scratch));
    const of_dictionary *labels = &table->columns[response->column].labels;
    class_finder finder = {.table = table,
                           .response = response,
                           .labels = labels,
                           .scratch = scratch,
                           .lower_case.pool = scratch,
                           .keys.text.pool = scratch,
                           .classes = OF_NEW(scratch, label_class, labels->count),
                           .class_of_code = OF_NEW(scratch, int32_t, labels->count)};
    response->is_event = OF_NEW(scratch, double, labels->count);
    group_labels_into_classes(&finder);
    /* With factor(y), labels that differ only in letter case may be the two classes. */
    if (finder.keys.count == 1 && variable->expr->operation == OF_FACTOR &&
        !variable->expr->is_lowercased && !scratch->has_failed) {
        finder.is_case_sensitive = true;
        finder.classes[0].row_count = 0;
        of_clear_dictionary(&finder.keys);
        group_labels_into_classes(&finder);
    }
    if (scratch->has_failed) return of_fail_no_memory(table->task->error);
    return finder.keys.count == 2 ? choose_event(response, &finder, requested_event, pool)
                                  : reject_class_count(&finder);
}

/* The classes are the levels of the response as a factor, with the same order and checks. */
static oddsfit_status learn_class_indices(of_response *response, const of_table *table,
                                          of_pool *pool, of_pool *scratch)
{
    of_variable *variable = &response->variable;
    of_factor factor = {.column = response->column};
    if (variable->expr->operation == OF_NAME && table->columns[factor.column].type == OF_UNTYPED) {
        OF_TRY(of_reject_mixed_column(table, factor.column));
        OF_TRY(of_reject_ambiguous_labels(table, factor.column, false, scratch));
    }
    OF_TRY(of_learn_levels(variable, table, factor.column, pool, scratch));
    if (variable->level_count < 2 || variable->level_count > OF_MAX_CLASS_COUNT)
        return OF_FAIL(table->task->error, ODDSFIT_BAD_DATA,
                       "the response '%.80s' has %" PRId64 " class%s in the rows used, and "
                       "a multinomial model takes from 2 to %d; check the column",
                       variable->name, variable->level_count,
                       variable->level_count == 1 ? "" : "es", (int)OF_MAX_CLASS_COUNT);
    OF_TRY(of_match_levels(variable, table, &factor, scratch));
    response->class_count = variable->level_count;
    response->class_names = variable->levels;
    response->class_of_code = factor.level_of_code;
    return ODDSFIT_OK;
}

static oddsfit_status name_count_outcomes(of_response *response, const of_design_settings *settings,
                                          of_pool *pool, oddsfit_error *error)
{
    if (settings->encodes_classes)
        return OF_FAIL(
            error, ODDSFIT_BAD_ARGUMENT,
            "cbind() counts two outcomes; for a multinomial model, give the count of each "
            "class in a separate row, with " OF_CITE(weights));
    if (settings->event)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "with cbind() the first count is the event; swap the counts instead of "
                       "giving " OF_CITE(event));
    response->event = of_format_variable_name(response->successes, pool);
    response->other = of_format_variable_name(response->failures, pool);
    return ODDSFIT_OK;
}

oddsfit_status of_learn_response(of_response *response, of_table *table,
                                 const of_design_settings *settings, of_pool *pool,
                                 of_pool *scratch)
{
    of_variable *variable = &response->variable;
    if (response->successes) {
        OF_TRY(name_count_outcomes(response, settings, pool, table->task->error));
    } else {
        OF_TRY(of_learn_scales(variable, table, of_get_frequency_weights(response), scratch));
        OF_TRY(of_check_finite_expression(of_unwrap_factor(variable->expr), table));
        OF_TRY(of_make_label_column(table, variable, &response->column));
        OF_TRY(settings->encodes_classes
                   ? learn_class_indices(response, table, pool, scratch)
                   : learn_two_classes(response, table, settings->event, pool, scratch));
    }
    return pool->has_failed ? of_fail_no_memory(table->task->error) : ODDSFIT_OK;
}
