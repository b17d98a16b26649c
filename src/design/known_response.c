/* Matches new labels to a model's classes in the same way as to a factor's levels. Letter case is
 * ignored unless it distinguishes two classes. */
#include "design/known_response.h"

#include "base/option_citation.h"
#include "base/unicode.h"
#include "design/evaluate.h"
#include "io/missing_values.h"

#include <string.h>

oddsfit_status of_restore_response(of_response *response, const oddsfit_summary *summary,
                                   of_pool *pool, oddsfit_error *error)
{
    if (response->successes) return ODDSFIT_OK;
    of_variable *variable = &response->variable;
    of_dictionary lower_case_names = {.text.pool = pool};
    of_text buffer = {.pool = pool};
    response->class_count = summary->n_labels;
    variable->is_factor = variable->has_numeric_levels = true;
    variable->level_count = of_max(2, summary->n_labels);
    response->class_names = OF_NEW(pool, const char *, variable->level_count);
    variable->levels = OF_NEW(pool, const char *, variable->level_count);
    for (int64_t k = 0; !pool->has_failed && k < variable->level_count; k++) {
        const char *name = response->class_names[k] = of_get_class_name(summary, k);
        double value = 0;
        variable->has_numeric_levels &= of_parse_numeric_label(name, &value);
        of_intern_string(&lower_case_names, of_to_lower_case(&buffer, name));
    }
    if (pool->has_failed) return of_fail_no_memory(error);
    variable->expr->is_lowercased = lower_case_names.count == variable->level_count;
    for (int64_t k = 0; k < variable->level_count; k++)
        variable->levels[k] = variable->expr->is_lowercased ? of_get_label(&lower_case_names, k)
                                                            : response->class_names[k];
    return ODDSFIT_OK;
}

static bool is_missing_response(const of_response *response, const of_table *table,
                                const char *label, of_pool *pool)
{
    const char *const *missing_values = table->reader_settings.missing_values;
    label = of_normalize_string(&(of_text){.pool = pool}, label, true);
    const int64_t length = (int64_t)strlen(label);
    return response->variable.has_numeric_levels
               ? of_is_missing_number(missing_values, label, length)
               : of_is_missing_label(missing_values, label, length, true);
}

oddsfit_status of_match_response(of_response *response, of_table *table, of_pool *pool,
                                 uint8_t *flags)
{
    if (response->successes) return ODDSFIT_OK;
    const of_variable *variable = &response->variable;
    of_factor factor = {};
    OF_TRY(of_check_finite_expression(of_unwrap_factor(variable->expr), table));
    OF_TRY(of_make_label_column(table, variable, &factor.column));
    OF_TRY(of_match_levels(variable, table, &factor, pool));
    const of_dictionary *labels = &table->columns[factor.column].labels;
    response->column = factor.column;
    response->class_of_code = factor.level_of_code;
    if (!(response->is_event = OF_NEW(pool, double, labels->count)))
        return of_fail_no_memory(table->task->error);
    for (int32_t code = 0; code < labels->count; code++) {
        const char *label = of_get_label(labels, code);
        response->is_event[code] = factor.level_of_code[code] == 1;
        if (factor.level_of_code[code] < 0 && labels->entries[code].use_count > 0 &&
            !is_missing_response(response, table, label, pool))
            return OF_FAIL_AT(table, of_find_label_line(table, factor.column, code),
                              "the response '%.60s' has '%.40s', but the model has the classes "
                              "'%.40s'%s '%.40s'%s; "
                              "recode it, or name it as a missing value with " OF_CITE(na),
                              variable->name, label, response->class_names[0],
                              variable->level_count > 2 ? "," : " and", response->class_names[1],
                              variable->level_count > 2 ? " and others" : "");
    }
    for (of_table_chunk chunk = {.table = table}; of_advance_chunk(&chunk);) {
        const int32_t *codes = chunk.batch->columns[factor.column].codes + chunk.first_row;
        for (int64_t i = 0; i < chunk.row_count; i++)
            flags[chunk.table_row + i] = factor.level_of_code[codes[i]] < 0;
    }
    return ODDSFIT_OK;
}
