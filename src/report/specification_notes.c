/* Notes on a model specification that is probably unintended or easy to misinterpret. */
#include "report/specification_notes.h"

#include "base/option_citation.h"
#include "formula/lint.h"
#include "io/missing_values.h"

#include <string.h>
#include <strings.h>

/* Returns true if `label` usually denotes the absence of a condition. */
static bool is_negative_label(const char *label)
{
    static const char *const WORDS[] = {"control", "controls", "healthy", "normal", "none"};
    static const char *const PREFIXES[] = {"no ",  "no_",  "no-",  "non ", "non_",
                                           "non-", "not ", "not_", "not-"};
    for (size_t k = 0; k < sizeof WORDS / sizeof *WORDS; k++)
        if (strcasecmp(label, WORDS[k]) == 0) return true;
    for (size_t k = 0; k < sizeof PREFIXES / sizeof *PREFIXES; k++)
        if (strncasecmp(label, PREFIXES[k], strlen(PREFIXES[k])) == 0) return true;
    return false;
}

void of_warn_of_reversed_event(of_text *note, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    if (!summary->n_labels && !model->is_grouped && is_negative_label(summary->event) &&
        !is_negative_label(summary->other))
        of_append_format(note,
                         "Event: the modelled class is %s. To model %s instead, add " OF_CITE_VALUE(
                             event, "'%s'") ".",
                         summary->event, summary->other, summary->other);
}

void of_warn_of_redundant_power(of_text *note, const oddsfit_model *model)
{
    const char *text = model->summary.formula;
    of_formula formula;
    if (!strchr(text, '^') && !strstr(text, "**")) return;
    if (of_parse_formula(text, note->pool, &formula, nullptr) != ODDSFIT_OK) return;
    const char *name = of_find_redundant_power(formula.predictors);
    if (name)
        of_append_format(
            note, "Powers: as in R, %s^2 in a formula is only %s. For its square, write I(%s^2).",
            name, name, name);
}

void of_warn_of_percentage_units(of_text *note, const oddsfit_model *model)
{
    const of_terms *terms = &model->terms;
    for (int64_t k = 0; k < terms->column_format_count; k++) {
        if (strcmp(terms->column_formats[k].unit, "%") != 0) continue;
        const char *column = terms->column_formats[k].column_name;
        for (int64_t j = 0; j < model->summary.n_coefficients; j++) {
            if (strcmp(model->coefficients[j].name, column) != 0) continue;
            of_append_format(note,
                             "Percentages: %s was read as a fraction, so its estimate is for an "
                             "increase of 100 percentage points. For one percentage point, fit "
                             "I(100 * %s).",
                             column, column);
            return;
        }
    }
}

void of_warn_of_suspect_levels(of_text *note, const oddsfit_model *model)
{
    for (int64_t v = 0; v < model->terms.variable_count; v++) {
        const of_variable *variable = &model->terms.variables[v];
        for (int64_t k = 0; k < variable->level_count; k++) {
            const char *level = variable->levels[k];
            if (of_is_missing_number(nullptr, level, (int64_t)strlen(level)))
                of_append_format(note,
                                 "%s[%s] is treated as a level; if it denotes a missing value, "
                                 "add " OF_CITE_VALUE(na, "'%s'") ". ",
                                 variable->name, level, level);
        }
        if (variable->level_count == 1)
            of_append_format(note,
                             "One level: %s is always %s in the observations used, so its effect "
                             "cannot be estimated. ",
                             variable->name, variable->levels[0]);
    }
}
