/* Matches the names in rules to terms and coefficients, and validates the resulting constraints. */
#include "fit/rules.h"

#include "base/dictionary.h"
#include "design/coding.h"

constexpr int RULE_KIND_COUNT = ODDSFIT_UPPER_BOUND + 1;

/* Indexed by oddsfit_rule_kind. */
static const double DEFAULT_VALUES[RULE_KIND_COUNT] = {1, -INFINITY, INFINITY};

typedef struct {
    const of_regularisation_settings *settings;
    const of_terms *terms;
    int64_t column_count;
    oddsfit_error *error;
    of_pool *pool; // owns `values`
    of_pool scratch;
    const char **column_names; // formatted on first use
    of_dictionary rule_names;  // without spaces
    of_range *rule_columns;    // for each code of `rule_names`; empty if the name matches nothing
    of_text key, term_name;    // scratch
    double *values[RULE_KIND_COUNT]; // for each column; nullptr while all are the default
} rule_resolver;

/* Returns `name` without spaces, which users may write differently from the formula's printer. The
 * result is valid until the next call. */
static const char *make_key(rule_resolver *resolver, const char *name)
{
    resolver->key.length = 0;
    for (; *name; name++)
        if (*name != ' ') of_append_bytes(&resolver->key, name, 1);
    return of_get_string(&resolver->key);
}

static const char *get_column_name(rule_resolver *resolver, int64_t column)
{
    if (!resolver->column_names)
        resolver->column_names =
            of_format_column_names(resolver->terms, nullptr, 0, &resolver->scratch);
    return resolver->column_names ? resolver->column_names[column] : "";
}

/* If a rule has `name`, binds that name to `columns`. */
static void bind_name(rule_resolver *resolver, const char *name, of_range columns)
{
    const int32_t code = of_find_label_code(&resolver->rule_names, make_key(resolver, name));
    if (code >= 0) resolver->rule_columns[code] = columns;
}

/* A term has two names: as the table prints it ("race"), and as written ("factor(race)"). */
static void bind_term_names(rule_resolver *resolver, const of_term *term, of_range columns)
{
    for (int is_as_written = 0; is_as_written < 2; is_as_written++) {
        resolver->term_name.length = 0;
        of_write_term_name(&resolver->term_name, resolver->terms, term, is_as_written);
        bind_name(resolver, of_get_string(&resolver->term_name), columns);
    }
}

/* Binds each rule's name to a coefficient, to a term, or for "." to all columns but the intercept.
 */
static oddsfit_status match_rule_names(rule_resolver *resolver)
{
    const of_terms *terms = resolver->terms;
    for (int64_t k = 0; k < resolver->settings->rule_count; k++) {
        const oddsfit_rule *rule = &resolver->settings->rules[k];
        if (!rule->name || (unsigned)rule->kind >= RULE_KIND_COUNT)
            return OF_FAIL(resolver->error, ODDSFIT_BAD_ARGUMENT,
                           "each rule needs a name and a kind");
        of_intern_string(&resolver->rule_names, make_key(resolver, rule->name));
    }
    resolver->rule_columns = OF_NEW(&resolver->scratch, of_range, resolver->rule_names.count);
    if (resolver->scratch.has_failed) return of_fail_no_memory(resolver->error);
    for (int64_t j = terms->has_intercept; j < resolver->column_count; j++)
        bind_name(resolver, get_column_name(resolver, j), (of_range){j, j + 1});
    of_range columns = {.end = terms->has_intercept};
    for (int64_t t = 0; t < terms->term_count; t++) {
        columns = (of_range){columns.end, columns.end + of_get_term_width(terms, &terms->terms[t])};
        bind_term_names(resolver, &terms->terms[t], columns);
    }
    bind_name(resolver, ".", (of_range){terms->has_intercept, resolver->column_count});
    return resolver->scratch.has_failed ? of_fail_no_memory(resolver->error) : ODDSFIT_OK;
}

/* Allocates the array of `kind` at its first value that is not the default. */
static void set_column_value(rule_resolver *resolver, int kind, int64_t column, double value)
{
    double **values = &resolver->values[kind];
    if (!*values && value != DEFAULT_VALUES[kind]) {
        *values = OF_NEW(resolver->pool, double, resolver->column_count);
        for (int64_t j = 0; *values && j < resolver->column_count; j++)
            (*values)[j] = DEFAULT_VALUES[kind];
    }
    if (*values) (*values)[column] = value;
}

static double get_column_value(const rule_resolver *resolver, oddsfit_rule_kind kind,
                               int64_t column)
{
    return resolver->values[kind] ? resolver->values[kind][column] : DEFAULT_VALUES[kind];
}

/* Sets the penalty factor or bound of the columns that each rule names. A later rule overrides an
 * earlier one. */
static oddsfit_status apply_rules(rule_resolver *resolver)
{
    OF_TRY(match_rule_names(resolver));
    for (int64_t k = 0; k < resolver->settings->rule_count; k++) {
        const oddsfit_rule *rule = &resolver->settings->rules[k];
        const int32_t code =
            of_find_label_code(&resolver->rule_names, make_key(resolver, rule->name));
        const of_range columns = resolver->rule_columns[code];
        if (columns.end == 0)
            return OF_FAIL(
                resolver->error, ODDSFIT_BAD_ARGUMENT,
                "'%.100s' is not a term or a coefficient that can take a penalty factor or "
                "a bound; write it as the table does, such as '%.100s'",
                rule->name,
                resolver->column_count > resolver->terms->has_intercept
                    ? get_column_name(resolver, resolver->column_count - 1)
                    : "x");
        for (int64_t j = columns.first; j < columns.end; j++)
            set_column_value(resolver, (int)rule->kind, j, rule->value);
    }
    return ODDSFIT_OK;
}

static oddsfit_status validate_values(rule_resolver *resolver)
{
    for (int64_t j = 0; j < resolver->column_count; j++) {
        const double factor = get_column_value(resolver, ODDSFIT_PENALTY_FACTOR, j);
        const double lower = get_column_value(resolver, ODDSFIT_LOWER_BOUND, j);
        const double upper = get_column_value(resolver, ODDSFIT_UPPER_BOUND, j);
        if (!(factor >= 0))
            return OF_FAIL(resolver->error, ODDSFIT_BAD_ARGUMENT,
                           "the penalty factor of '%.100s' is %g, but must be 0 or more",
                           get_column_name(resolver, j), factor);
        if (!(lower <= upper) || lower == INFINITY || upper == -INFINITY)
            return OF_FAIL(
                resolver->error, ODDSFIT_BAD_ARGUMENT,
                "the bounds of '%.100s' are %g and %g, which leave it no value; correct them",
                get_column_name(resolver, j), lower, upper);
    }
    return ODDSFIT_OK;
}

static oddsfit_status resolve_values(rule_resolver *resolver, const of_fit_input *input)
{
    const double *arrays[RULE_KIND_COUNT] = {input->penalty_factors, input->lower, input->upper};
    const int64_t first = resolver->terms->has_intercept;
    for (int kind = 0; kind < RULE_KIND_COUNT; kind++)
        for (int64_t j = first; arrays[kind] && j < resolver->column_count; j++)
            set_column_value(resolver, kind, j, arrays[kind][j - first]);
    if (resolver->settings->rule_count > 0) OF_TRY(apply_rules(resolver));
    if (resolver->pool->has_failed) return of_fail_no_memory(resolver->error);
    const bool has_values = resolver->values[0] || resolver->values[1] || resolver->values[2];
    return has_values ? validate_values(resolver) : ODDSFIT_OK;
}

oddsfit_status of_resolve_constraints(const of_fit_input *input,
                                      const of_regularisation_settings *settings,
                                      const of_terms *terms, of_pool *pool,
                                      of_column_constraints *out, oddsfit_error *error)
{
    rule_resolver resolver = {.settings = settings,
                              .terms = terms,
                              .column_count = input->source.column_count,
                              .error = error,
                              .pool = pool};
    resolver.rule_names.text.pool = resolver.key.pool = resolver.term_name.pool = &resolver.scratch;
    const oddsfit_status status = resolve_values(&resolver, input);
    *out = (of_column_constraints){resolver.values[ODDSFIT_PENALTY_FACTOR],
                                   resolver.values[ODDSFIT_LOWER_BOUND],
                                   resolver.values[ODDSFIT_UPPER_BOUND]};
    of_free_pool(&resolver.scratch);
    return status;
}
