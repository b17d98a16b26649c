/* Recursive-descent parsers without a tokeniser. Names and levels may contain spaces, commas and
 * operators, so the text is matched against the model's own names. */
#include "effects/contrast_spec.h"

#include "design/column_formats.h"
#include "design/levels.h"
#include "io/cell_parser.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *text, *cursor;
    of_pool *pool;
    oddsfit_error *error;
    const of_effect_variables *variables;
} spec_parser;

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t\r\n"); }

static bool is_word_character(char c) { return of_is_name_start(c) || of_is_digit(c); }

static char to_ascii_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }

/* Returns the end of `name` if `text` starts with it, ignoring spaces and letter case; or null. */
static const char *skip_name(const char *text, const char *name)
{
    for (name = skip_spaces(name); *name; name = skip_spaces(name + 1), text++) {
        text = skip_spaces(text);
        if (to_ascii_lower(*text) != to_ascii_lower(*name)) return nullptr;
    }
    return text;
}

typedef struct {
    const char *end; // null if no name matches
    bool is_exact;   // in spaces and letter case too
    int64_t index;
} name_match;

/* Replaces *best if `name`, bare or in quotes, matches at the cursor and is longer, or is as long
 * and exact. */
static void try_name(const spec_parser *parser, const char *name, int64_t index, name_match *best)
{
    const char *start = skip_spaces(parser->cursor), *end = skip_name(start, name);
    if (end && (end == start || (is_word_character(end[-1]) && is_word_character(*end))))
        end = nullptr;
    if (!end && *start && strchr("`'\"", *start)) {
        const char quote = *start++;
        end = skip_name(start, name);
        end = end && *skip_spaces(end) == quote ? skip_spaces(end) + 1 : nullptr;
    }
    const bool is_exact = strncmp(start, name, strlen(name)) == 0;
    if (end && (!best->end || end > best->end || (end == best->end && is_exact > best->is_exact)))
        *best = (name_match){end, is_exact, index};
}

/* Consumes the keyword or operator `token` and returns true, if it comes next. */
static bool accept_token(spec_parser *parser, const char *token)
{
    const char *start = skip_spaces(parser->cursor), *end = skip_name(start, token);
    if (!end || (size_t)(end - start) != strlen(token) ||
        (is_word_character(*token) && is_word_character(*end)))
        return false;
    parser->cursor = end;
    return true;
}

/* Fails with the text at the cursor, `message` and `suffix`. */
static oddsfit_status report_syntax_error(const spec_parser *parser, const char *message,
                                          const char *suffix)
{
    const char *rest = skip_spaces(parser->cursor);
    return OF_FAIL(parser->error, ODDSFIT_BAD_ARGUMENT, "in '%.100s', at %s%.24s%s: %s%s",
                   parser->text, *rest ? "'" : "the end", rest, *rest ? "'" : "", message, suffix);
}

static bool accept_number(spec_parser *parser, double *number)
{
    const char *start = skip_spaces(parser->cursor),
               *end = of_scan_number(start, start + strlen(start), number);
    if (!end || !isfinite(*number)) return false;
    parser->cursor = end;
    return true;
}

/* Consumes an ISO 8601 date, as the days since 1970-01-01, which is how the data holds dates. */
static bool accept_date(spec_parser *parser, double *days)
{
    constexpr size_t LENGTH = sizeof "2024-01-31" - 1;
    const char *start = skip_spaces(parser->cursor);
    if (strnlen(start, LENGTH) < LENGTH || start[4] != '-') return false;
    const of_parsed_cell cell = of_parse_cell(start, LENGTH, OF_DATE_ORDERS, 0);
    if (cell.formats) parser->cursor = start + LENGTH, *days = cell.values[0];
    return cell.formats != 0;
}

/* Consumes a number, and a per cent sign if the column's `format` has that unit. */
static bool accept_quantity(spec_parser *parser, const of_column_format *format, double *quantity)
{
    const char *start = skip_spaces(parser->cursor);
    if (!accept_number(parser, quantity)) return false;
    if (strcmp(format->unit, "%") != 0 || !accept_token(parser, "%")) return true;
    const of_parsed_cell cell = of_parse_cell(start, parser->cursor - start, OF_DECIMAL_POINT, 0);
    *quantity = cell.formats ? cell.values[0] : *quantity / 100;
    return true;
}

static oddsfit_status parse_numeric_value(spec_parser *parser, const of_effect_variable *variable,
                                          double *value)
{
    const spec_parser start = *parser;
    const of_column_format *format =
        of_find_column_format(parser->variables->terms, variable->name);
    if (accept_date(parser, value)) return ODDSFIT_OK;
    if (!accept_quantity(parser, format, value))
        return report_syntax_error(parser, "expected a number, or a date such as 2024-01-31", "");
    const char *ambiguity =
        parser->cursor[-1] == '%' ? nullptr : of_explain_unit_ambiguity(format, *value);
    return ambiguity ? report_syntax_error(&start, ambiguity, "") : ODDSFIT_OK;
}

/* A numeric level also matches in another spelling, such as 1.0 for 1. */
static oddsfit_status parse_level(spec_parser *parser, const of_variable *factor, int64_t *level)
{
    name_match best = {};
    of_text choices = {.pool = parser->pool};
    for (int64_t k = 0; k < factor->level_count; k++) {
        try_name(parser, factor->levels[k], k, &best);
        of_append_list_item(&choices, k, factor->levels[k]);
    }
    spec_parser lookahead = *parser;
    double number = 0;
    const bool is_number =
        !best.end && factor->has_numeric_levels && accept_number(&lookahead, &number);
    for (int64_t k = 0; is_number && k < factor->level_count; k++) {
        double level_value = 0;
        if (of_parse_numeric_label(factor->levels[k], &level_value) && level_value == number)
            best = (name_match){lookahead.cursor, true, k};
    }
    if (!best.end)
        return report_syntax_error(parser, "expected one of the levels ", of_get_string(&choices));
    parser->cursor = best.end, *level = best.index;
    return ODDSFIT_OK;
}

static oddsfit_status parse_variable(spec_parser *parser, const of_effect_variable **out)
{
    const of_effect_variables *variables = parser->variables;
    name_match best = {};
    of_text choices = {.pool = parser->pool};
    for (int64_t k = 0; k < variables->count; k++) {
        const of_effect_variable *variable = &variables->items[k];
        try_name(parser, variable->name, k, &best);
        if (variable->factor) try_name(parser, variable->factor->text, k, &best);
        of_append_list_item(&choices, k, variable->name);
    }
    if (!best.end)
        return report_syntax_error(parser,
                                   variables->count ? "expected a column that the model uses: "
                                                    : "the model has no covariates",
                                   of_get_string(&choices));
    parser->cursor = best.end;
    *out = &variables->items[best.index];
    return ODDSFIT_OK;
}

static void append_assignment(of_assignment_list *list, of_assignment assignment, of_pool *pool)
{
    list->items =
        of_grow_array(pool, list->items, &list->capacity, list->count + 1, sizeof assignment);
    if (!pool->has_failed) list->items[list->count++] = assignment;
}

static void append_all_levels(of_assignment_list *list, const of_effect_variable *variable,
                              of_pool *pool)
{
    for (int64_t k = 0; k < variable->factor->level_count; k++)
        append_assignment(list, (of_assignment){.variable = variable, .level = k}, pool);
}

static oddsfit_status parse_value(spec_parser *parser, const of_effect_variable *variable,
                                  of_assignment_list *list)
{
    of_assignment assignment = {.variable = variable};
    OF_TRY(variable->factor ? parse_level(parser, variable->factor, &assignment.level)
                            : parse_numeric_value(parser, variable, &assignment.number));
    append_assignment(list, assignment, parser->pool);
    return ODDSFIT_OK;
}

/* Rejects "1,000" and "22,5", which could be one number or two. */
static oddsfit_status parse_value_list(spec_parser *parser, const of_effect_variable *variable,
                                       of_assignment_list *list)
{
    do {
        OF_TRY(parse_value(parser, variable, list));
        if (!variable->factor && parser->cursor[0] == ',' && of_is_digit(parser->cursor[1]))
            return report_syntax_error(parser,
                                       "write a number with a decimal point and without grouping, "
                                       "and put a space after the comma between two numbers",
                                       "");
    } while (accept_token(parser, ","));
    return ODDSFIT_OK;
}

/* Parses any "from" or "per" clause. The default is every level, or a change per 1. */
static oddsfit_status parse_compared_values(spec_parser *parser, of_contrast_spec *spec)
{
    const of_effect_variable *variable = spec->variable;
    if (accept_token(parser, "from")) {
        spec->has_explicit_values = true;
        OF_TRY(parse_value(parser, variable, &spec->compared_values));
        if (!accept_token(parser, "to"))
            return report_syntax_error(parser, "expected 'to', as in 'age from 30 to 40'", "");
        return parse_value_list(parser, variable, &spec->compared_values);
    }
    if (variable->factor) {
        append_all_levels(&spec->compared_values, variable, parser->pool);
        if (variable->factor->level_count > 1) return ODDSFIT_OK;
        return report_syntax_error(
            parser, "the factor has one level in the rows used, so there is nothing to compare",
            "");
    }
    double increment = 1;
    if (accept_token(parser, "per")) {
        spec->has_explicit_values = true;
        const of_column_format *format =
            of_find_column_format(parser->variables->terms, variable->name);
        if (!accept_quantity(parser, format, &increment) || increment == 0)
            return report_syntax_error(parser, "expected a number other than 0, as in 'age per 10'",
                                       "");
    }
    for (int k = 0; k < 2; k++)
        append_assignment(
            &spec->compared_values,
            (of_assignment){.variable = variable, .number = k * increment, .is_shift = true},
            parser->pool);
    return ODDSFIT_OK;
}

void of_condition_on_all_levels(of_contrast_spec *spec, const of_effect_variable *variable,
                                of_pool *pool)
{
    append_all_levels(&spec->conditions[spec->condition_count++], variable, pool);
}

bool of_assigns_variable(const of_contrast_spec *spec, const of_effect_variable *variable)
{
    for (int64_t k = 0; k < spec->condition_count; k++)
        if (spec->conditions[k].items[0].variable == variable) return true;
    return variable == spec->variable;
}

/* Parses what follows "at". */
static oddsfit_status parse_condition(spec_parser *parser, of_contrast_spec *spec)
{
    const spec_parser start = *parser;
    const of_effect_variable *variable = nullptr;
    OF_TRY(parse_variable(parser, &variable));
    if (of_assigns_variable(spec, variable))
        return report_syntax_error(&start, "this column has been named already", "");
    if (accept_token(parser, "="))
        return parse_value_list(parser, variable, &spec->conditions[spec->condition_count++]);
    if (!variable->factor)
        return report_syntax_error(parser, "expected its values, as in 'at age = 30, 60'", "");
    of_condition_on_all_levels(spec, variable, parser->pool);
    return ODDSFIT_OK;
}

oddsfit_status of_parse_contrast_spec(const char *text, const of_effect_variables *variables,
                                      of_pool *pool, of_contrast_spec *out, oddsfit_error *error)
{
    spec_parser parser = {text, text, pool, error, variables};
    *out = (of_contrast_spec){.text = text,
                              .conditions = OF_NEW(pool, of_assignment_list, variables->count)};
    OF_TRY(parse_variable(&parser, &out->variable));
    OF_TRY(parse_compared_values(&parser, out));
    while (!pool->has_failed && accept_token(&parser, "at")) OF_TRY(parse_condition(&parser, out));
    if (pool->has_failed) return of_fail_no_memory(error);
    if (!*skip_spaces(parser.cursor)) return ODDSFIT_OK;
    return report_syntax_error(
        &parser, "expected a form such as ",
        out->variable->factor
            ? "'race', 'race from 2 to 3' or 'race at sex = male at age = 30, 60'"
            : "'age per 10', 'age from 30 to 40' or 'age at sex = male at dose = 1, 2'");
}

/* Consumes any "NUMBER *", and returns that number or else 1. */
static double parse_multiplier(spec_parser *parser)
{
    spec_parser lookahead = *parser;
    double multiplier = 1;
    if (!accept_number(&lookahead, &multiplier) || !accept_token(&lookahead, "*")) return 1;
    *parser = lookahead;
    return multiplier;
}

oddsfit_status of_parse_combination(const char *text, const char *const *names, int64_t count,
                                    double *weights, oddsfit_error *error)
{
    spec_parser parser = {.text = text, .cursor = text, .error = error};
    do {
        const bool is_first = parser.cursor == text, is_negated = accept_token(&parser, "-");
        if (!is_negated && !accept_token(&parser, "+") && !is_first)
            return report_syntax_error(
                &parser, "expected '+' or '-', as in 'race[3] - race[2]' or '10 * age'", "");
        const double multiplier = parse_multiplier(&parser);
        name_match best = {};
        for (int64_t j = 0; j < count; j++) try_name(&parser, names[j], j, &best);
        if (!best.end)
            return report_syntax_error(
                &parser, "expected a coefficient's name as the table shows it, such as ",
                count ? names[count - 1] : "age");
        parser.cursor = best.end;
        weights[best.index] += is_negated ? -multiplier : multiplier;
    } while (*skip_spaces(parser.cursor));
    return ODDSFIT_OK;
}
