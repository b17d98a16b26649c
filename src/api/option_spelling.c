/* Spells citations of options as Python keywords or as fields of oddsfit_options. */
#include "api/option_spelling.h"

#include "base/option_citation.h"

#include <stdio.h>
#include <string.h>

/* A flag of the command that is not in the option table, with its equivalents. */
typedef struct {
    const char *id, *in_python, *in_c;
} command_flag;

static const command_flag COMMAND_FLAGS[] = {
    {"assume_nested", "assume_nested=True", "assume_nested = true"},
    {"json", "to_dict()", "ODDSFIT_FORMAT_JSON"},
    {"report", "report=True", "options.plots"},
};

/* Returns an entry with the text `id` if there is no such flag. */
static command_flag find_command_flag(const char *id)
{
    for (size_t k = 0; k < sizeof COMMAND_FLAGS / sizeof *COMMAND_FLAGS; k++)
        if (strcmp(COMMAND_FLAGS[k].id, id) == 0) return COMMAND_FLAGS[k];
    return (command_flag){id, id, id};
}

static const of_option_spec *find_cited_option(const char *id)
{
    char flag[64];
    snprintf(flag, sizeof flag, "%s", id);
    for (char *underscore = flag; (underscore = strchr(underscore, '_'));) *underscore = '-';
    return of_find_option_spec(flag);
}

static bool is_numeric(const oddsfit_option *option)
{
    return option->type == ODDSFIT_OPTION_INTEGER || option->type == ODDSFIT_OPTION_NUMBER;
}

/* "firth=True", "cov=", "cov='hc3'" or "cv=10". */
static int spell_as_keyword(char *buffer, size_t size, const char *id, const char *value)
{
    const of_option_spec *spec = find_cited_option(id);
    if (!spec) return snprintf(buffer, size, "%s", find_command_flag(id).in_python);
    const oddsfit_option *option = &spec->option;
    if (option->type == ODDSFIT_OPTION_SWITCH)
        return snprintf(buffer, size, "%s=%s", option->keyword,
                        spec->default_value ? "False" : "True");
    const char *quote = value && *value != '\'' && !is_numeric(option) ? "'" : "";
    return snprintf(buffer, size, "%s=%s%s%s", option->keyword, quote, value ? value : "", quote);
}

static const char *get_field_name(const of_option_spec *spec)
{
    return spec->implied_offset ? spec->option.keyword : spec->option.field;
}

/* "options.firth", "options.covariance = ODDSFIT_COV_HC3" or "options.folds = 10". */
static int spell_as_field(char *buffer, size_t size, const char *id, const char *value)
{
    const of_option_spec *spec = find_cited_option(id);
    if (!spec) return snprintf(buffer, size, "%s", find_command_flag(id).in_c);
    const char *field = get_field_name(spec);
    if (!value) return snprintf(buffer, size, "options.%s", field);
    for (const oddsfit_option_choice *choice = spec->option.choices; choice && choice->name;
         choice++)
        if (strcmp(choice->name, value) == 0)
            return snprintf(buffer, size, "options.%s = %s", field, choice->constant);
    const bool is_quoted = *value == '\'';
    const char *quote = spec->option.type == ODDSFIT_OPTION_CHARACTER ? "'"
                        : is_numeric(&spec->option) || spec->option.type == ODDSFIT_OPTION_SIZE
                            ? ""
                            : "\"";
    return snprintf(buffer, size, "options.%s = %s%.*s%s", field, quote,
                    (int)strlen(value) - 2 * is_quoted, value + is_quoted, quote);
}

void of_select_spelling(oddsfit_spelling spelling)
{
    if (spelling == ODDSFIT_SPELL_FLAGS) of_set_option_speller(nullptr);
    if (spelling == ODDSFIT_SPELL_KEYWORDS) of_set_option_speller(spell_as_keyword);
    if (spelling == ODDSFIT_SPELL_FIELDS) of_set_option_speller(spell_as_field);
}

static oddsfit_spelling get_spelling(void)
{
    of_option_speller *speller = of_get_option_speller();
    return speller == spell_as_keyword ? ODDSFIT_SPELL_KEYWORDS
           : speller == spell_as_field ? ODDSFIT_SPELL_FIELDS
                                       : ODDSFIT_SPELL_FLAGS;
}

oddsfit_spelling oddsfit_set_thread_spelling(oddsfit_spelling spelling)
{
    const oddsfit_spelling previous = get_spelling();
    of_select_spelling(spelling == ODDSFIT_SPELL_DEFAULT ? ODDSFIT_SPELL_FLAGS : spelling);
    return previous;
}

of_option_name of_get_option_name(const of_option_spec *spec)
{
    const oddsfit_spelling spelling = get_spelling();
    of_option_name name;
    if (spelling == ODDSFIT_SPELL_FIELDS)
        snprintf(name.text, sizeof name.text, "options.%s", get_field_name(spec));
    else if (spelling == ODDSFIT_SPELL_FLAGS && spec->option.flag)
        snprintf(name.text, sizeof name.text, "--%s", spec->option.flag);
    else
        snprintf(name.text, sizeof name.text, "%s", spec->option.keyword);
    return name;
}
