/* Chooses the coding of factors by R's rules, and counts and names the resulting columns. */
#include "design/coding.h"

#include "base/option_citation.h"

#include <inttypes.h>
#include <string.h>

/* Returns whether `other` has every variable of `term` except variable k. */
static bool contains_margin(const of_term *term, int64_t k, const of_term *other)
{
    for (int64_t i = 0, j = 0; i < term->order; i++) {
        if (i == k) continue;
        while (j < other->order && other->variables[j] < term->variables[i]) j++;
        if (j == other->order || other->variables[j] != term->variables[i]) return false;
    }
    return true;
}

/* The earlier terms that contain one particular variable. */
typedef struct {
    const of_term **terms;
    int64_t count, capacity;
} term_list;

/* Returns whether the margin of `term` without variable k is empty, or is contained in an earlier
 * term. It searches only the terms of the variable that has the shortest list. */
static bool has_earlier_margin(const of_term *term, int64_t k, const term_list *terms_by_variable)
{
    const term_list *shortest = nullptr;
    for (int64_t i = 0; i < term->order; i++)
        if (i != k && (!shortest || terms_by_variable[term->variables[i]].count < shortest->count))
            shortest = &terms_by_variable[term->variables[i]];
    for (int64_t u = 0; shortest && u < shortest->count; u++)
        if (contains_margin(term, k, shortest->terms[u])) return true;
    return !shortest;
}

/* A factor omits its reference level if the rest of its term is empty or is contained in an earlier
 * term. Without an intercept, the first factor keeps all levels. */
oddsfit_status of_choose_coding(const of_terms *terms, oddsfit_error *error)
{
    of_pool pool = {};
    term_list *terms_by_variable = OF_NEW(&pool, term_list, terms->variable_count);
    bool spans_constant = terms->has_intercept;
    const bool has_interactions =
        terms->term_count > 0 && terms->terms[terms->term_count - 1].order > 1;
    for (int64_t t = 0; t < terms->term_count && !pool.has_failed; t++) {
        const of_term *term = &terms->terms[t];
        for (int64_t k = 0; k < term->order; k++) {
            if (!terms->variables[term->variables[k]].is_factor) continue;
            term->has_all_levels[k] =
                !spans_constant || !has_earlier_margin(term, k, terms_by_variable);
            spans_constant = true;
        }
        for (int64_t k = 0; k < term->order && has_interactions; k++) {
            term_list *list = &terms_by_variable[term->variables[k]];
            list->terms = of_grow_array(&pool, list->terms, &list->capacity, list->count + 1,
                                        sizeof(const of_term *));
            if (!pool.has_failed) list->terms[list->count++] = term;
        }
    }
    const bool has_failed = pool.has_failed;
    of_free_pool(&pool);
    return has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
}

int64_t of_get_variable_width(const of_terms *terms, const of_term *term, int64_t k)
{
    const of_variable *variable = &terms->variables[term->variables[k]];
    return variable->is_factor ? variable->level_count - !term->has_all_levels[k]
                               : of_max(1, variable->basis.width);
}

int64_t of_get_term_width(const of_terms *terms, const of_term *term)
{
    int64_t width = 1;
    for (int64_t k = 0; k < term->order; k++)
        width = of_min(width, INT32_MAX) * of_get_variable_width(terms, term, k);
    return of_min(width, INT32_MAX);
}

int64_t of_count_columns(const of_terms *terms)
{
    int64_t count = terms->has_intercept + terms->numbered_column_count;
    for (int64_t t = 0; t < terms->term_count; t++)
        count += of_get_term_width(terms, &terms->terms[t]);
    return count;
}

oddsfit_status of_check_coefficient_count(const of_terms *terms, int64_t predictor_count,
                                          bool is_penalised, oddsfit_error *error)
{
    const int64_t count = predictor_count * of_count_columns(terms);
    const int64_t max_count = terms->term_count ? of_min(OF_MAX_COEFFICIENT_COUNT,
                                                         predictor_count * OF_MAX_FORMULA_COLUMNS)
                                                : OF_MAX_COEFFICIENT_COUNT;
    if (count <= (is_penalised ? max_count : OF_MAX_UNPENALISED_COEFFICIENTS)) return ODDSFIT_OK;
    const of_variable *largest_factor = nullptr;
    for (int64_t v = 0; v < terms->variable_count; v++)
        if (terms->variables[v].level_count > (largest_factor ? largest_factor->level_count : 0))
            largest_factor = &terms->variables[v];
    char hint[256] = "use fewer columns";
    if (largest_factor)
        of_c_snprintf(hint, sizeof hint,
                      "'%.80s' has %" PRId64 " levels: merge some, or use fewer interactions",
                      largest_factor->name, largest_factor->level_count);
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "the model has %" PRId64 " coefficients, and the limit is %" PRId64 "%s; %s%s",
                   count, is_penalised ? max_count : OF_MAX_UNPENALISED_COEFFICIENTS,
                   is_penalised ? "" : " without a penalty", hint,
                   count > max_count
                       ? ""
                       : OF_SPELL(", or add a penalty with " OF_CITE(lambda) " or " OF_CITE(cv)));
}

/* `column` is the index within the term. */
static void append_column_name(const of_terms *terms, const of_term *term, int64_t column,
                               of_text *name)
{
    for (int64_t k = 0; k < term->order; k++) {
        const of_variable *variable = &terms->variables[term->variables[k]];
        const int64_t width = of_get_variable_width(terms, term, k);
        if (k > 0) of_append_string(name, ":");
        of_append_string(name, variable->name);
        if (!variable->is_factor && !variable->basis.width) continue;
        of_append_string(name, "[");
        if (variable->is_factor)
            of_append_string(name, variable->levels[column % width + !term->has_all_levels[k]]);
        else
            of_append_format(name, "%" PRId64, column % width + 1);
        of_append_string(name, "]");
        column /= width;
    }
}

/* There may be millions of these names, for which printf would take longer than the fit. */
static void append_numbered_name(int64_t number, of_text *name)
{
    char digits[24], *first = digits + sizeof digits;
    do *--first = (char)('0' + number % 10);
    while (number /= 10);
    *--first = 'x';
    of_append_bytes(name, first, digits + sizeof digits - first);
}

/* All names are in one buffer, each preceded by a NUL. `class_name` may be null. */
static void begin_name(const char *class_name, of_text *names)
{
    of_append_bytes(names, "", 1);
    if (!class_name) return;
    of_append_string(names, class_name);
    of_append_string(names, "/");
}

static void append_column_names(const of_terms *terms, const char *class_name, of_text *names)
{
    if (terms->has_intercept) {
        begin_name(class_name, names);
        of_append_string(names, "(Intercept)");
    }
    for (int64_t j = 0; j < terms->numbered_column_count; j++) {
        begin_name(class_name, names);
        append_numbered_name(terms->first_number + j, names);
    }
    for (int64_t t = 0; t < terms->term_count; t++) {
        for (int64_t j = 0, width = of_get_term_width(terms, &terms->terms[t]); j < width; j++) {
            begin_name(class_name, names);
            append_column_name(terms, &terms->terms[t], j, names);
        }
    }
}

const char **of_format_column_names(const of_terms *terms, const char *const *class_names,
                                    int64_t class_count, of_pool *pool)
{
    const int64_t count = of_max(1, class_count) * of_count_columns(terms);
    const char **names = OF_NEW(pool, const char *, count);
    of_text text = {.pool = pool};
    for (int64_t k = 0; k < of_max(1, class_count); k++)
        append_column_names(terms, class_count ? class_names[k] : nullptr, &text);
    if (pool->has_failed) return nullptr;
    const char *name = of_get_string(&text);
    for (int64_t j = 0; j < count; j++) names[j] = name += strlen(name) + 1;
    return names;
}

void of_make_named_terms(of_terms *terms, const char *const *names, int64_t count, of_pool *pool)
{
    int64_t *indices = OF_NEW(pool, int64_t, count);
    bool *has_all_levels = OF_NEW(pool, bool, 1);
    terms->variables = OF_NEW(pool, of_variable, count);
    terms->terms = OF_NEW(pool, of_term, count);
    terms->variable_count = terms->term_count = count;
    terms->numbered_column_count = 0;
    for (int64_t j = 0; j < count && !pool->has_failed; j++) {
        const bool is_named = names && names[j];
        const char *name = is_named ? of_copy_printable(pool, names[j])
                                    : of_format_string(pool, "x%" PRId64, terms->first_number + j);
        if (!name) break;
        const char *text =
            is_named ? of_print_expression(&(of_expr){.operation = OF_NAME, .text = name}, pool)
                     : name;
        terms->variables[j] = (of_variable){.text = text, .name = name};
        indices[j] = j;
        terms->terms[j] = (of_term){1, &indices[j], has_all_levels};
    }
}

void of_write_term_name(of_text *out, const of_terms *terms, const of_term *term,
                        bool uses_formula_text)
{
    for (int64_t k = 0; k < term->order; k++) {
        const of_variable *variable = &terms->variables[term->variables[k]];
        if (k > 0) of_append_string(out, ":");
        of_append_string(out, uses_formula_text ? variable->text : variable->name);
    }
}

const char *of_format_term_title(const of_terms *terms, int64_t index, of_pool *pool)
{
    if (terms->term_count == 0)
        return of_format_string(pool, "x%" PRId64, index + terms->first_number);
    of_text name = {.pool = pool};
    of_write_term_name(&name, terms, &terms->terms[index], true);
    return of_copy_printable(pool, of_get_string(&name));
}
