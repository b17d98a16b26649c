/* Defaults and range checks of the fields of oddsfit_options, from the option table. */
#include "api/option_values.h"

#include "api/option_spelling.h"
#include "base/option_citation.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static const void *get_field(const oddsfit_options *options, size_t offset)
{
    return (const char *)options + offset;
}

static int64_t load_integer(const oddsfit_options *options, const of_option_spec *spec)
{
    const void *field = get_field(options, spec->offset);
    return spec->size == 1             ? *(const unsigned char *)field
           : spec->size == sizeof(int) ? *(const int *)field
                                       : *(const int64_t *)field;
}

void of_store_integer_option(oddsfit_options *options, const of_option_spec *spec, uint64_t value)
{
    void *field = (char *)options + spec->offset;
    if (spec->size == 1)
        *(unsigned char *)field = (unsigned char)value;
    else if (spec->size == sizeof(int))
        *(int *)field = (int)value;
    else
        *(uint64_t *)field = value;
}

void oddsfit_options_init(oddsfit_options *options, size_t size)
{
    oddsfit_options defaults = {.size = size};
    for (int64_t k = 0; k < OF_OPTION_COUNT; k++) {
        const of_option_spec *spec = &OF_OPTION_SPECS[k];
        if (spec->default_value == 0) continue;
        if (spec->option.type == ODDSFIT_OPTION_NUMBER)
            memcpy((char *)&defaults + spec->offset, &spec->default_value, sizeof(double));
        else
            of_store_integer_option(&defaults, spec, (uint64_t)spec->default_value);
    }
    memset(options, 0, size);
    memcpy(options, &defaults, size < sizeof defaults ? size : sizeof defaults);
}

bool of_is_in_option_range(const of_option_spec *spec, double value)
{
    return (spec->excludes_min ? value > spec->min : value >= spec->min) &&
           (spec->excludes_max ? value < spec->max : value <= spec->max);
}

oddsfit_status of_fail_option_value(const of_option_spec *spec, const char *text,
                                    oddsfit_error *error)
{
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s must be %s, not '%.100s'%s%s",
                   of_get_option_name(spec).text,
                   spec->option.requirement ? spec->option.requirement : "true or false", text,
                   spec->hint ? "; " : "", spec->hint ? OF_SPELL(spec->hint) : "");
}

oddsfit_status of_fail_option_number(const of_option_spec *spec, double value, oddsfit_error *error)
{
    char text[32];
    of_c_snprintf(text, sizeof text, "%.15g", value);
    return of_fail_option_value(spec, text, error);
}

/* A choice's `max` admits a value that has no name, such as ODDSFIT_COV_CLUSTERED. */
static bool is_valid_choice(const of_option_spec *spec, int64_t value)
{
    for (const oddsfit_option_choice *choice = spec->option.choices; choice->name; choice++)
        if (choice->value == value) return true;
    return (double)value == spec->max;
}

/* For every type that is stored as an integer. 0 means that the option is not set. */
static oddsfit_status check_integer(const oddsfit_options *options, const of_option_spec *spec,
                                    oddsfit_error *error)
{
    const int64_t stored = load_integer(options, spec);
    if (stored == 0) return ODDSFIT_OK;
    if (spec->option.type == ODDSFIT_OPTION_CHARACTER)
        return strchr(spec->characters, (int)stored)
                   ? ODDSFIT_OK
                   : of_fail_option_value(spec, (char[]){(char)stored, '\0'}, error);
    const bool is_unsigned = spec->max > 0x1p63;
    const double value = (is_unsigned ? (double)(uint64_t)stored : (double)stored) - spec->bias;
    const bool is_valid = spec->option.type == ODDSFIT_OPTION_CHOICE
                              ? is_valid_choice(spec, stored)
                              : of_is_in_option_range(spec, value);
    return is_valid ? ODDSFIT_OK : of_fail_option_number(spec, value, error);
}

static oddsfit_status check_number_list(const oddsfit_options *options, const of_option_spec *spec,
                                        oddsfit_error *error)
{
    const double *values = *(const double *const *)get_field(options, spec->offset);
    const int64_t count = *(const int64_t *)get_field(options, spec->count_offset);
    if (values && count == 0)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s must have at least one number",
                       of_get_option_name(spec).text);
    for (int64_t k = 0; values && k < count; k++)
        if (!of_is_in_option_range(spec, values[k]))
            return of_fail_option_number(spec, values[k], error);
    return ODDSFIT_OK;
}

static oddsfit_status check_list_length(const oddsfit_options *options, const of_option_spec *spec,
                                        oddsfit_error *error)
{
    const int64_t count = *(const int64_t *)get_field(options, spec->count_offset);
    if (count == 0 || (count > 0 && *(const void *const *)get_field(options, spec->offset)))
        return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "n_%s is %" PRId64 ", but must be the length of %s",
                   spec->option.field, count, spec->option.field);
}

static oddsfit_status check_field(const oddsfit_options *options, const of_option_spec *spec,
                                  oddsfit_error *error)
{
    switch (spec->option.type) {
    case ODDSFIT_OPTION_SWITCH:
    case ODDSFIT_OPTION_STRING:
    case ODDSFIT_OPTION_STRING_LIST: return ODDSFIT_OK;
    case ODDSFIT_OPTION_NUMBER_LIST: return check_number_list(options, spec, error);
    case ODDSFIT_OPTION_RULE_LIST:
    case ODDSFIT_OPTION_QUESTION_LIST: return check_list_length(options, spec, error);
    case ODDSFIT_OPTION_NUMBER: {
        const double value = *(const double *)get_field(options, spec->offset);
        return value == spec->default_value || of_is_in_option_range(spec, value)
                   ? ODDSFIT_OK
                   : of_fail_option_number(spec, value, error);
    }
    default: return check_integer(options, spec, error);
    }
}

oddsfit_status of_check_option_values(const oddsfit_options *options, oddsfit_error *error)
{
    for (int64_t k = 0; k < OF_OPTION_COUNT; k++)
        OF_TRY(check_field(options, &OF_OPTION_SPECS[k], error));
    for (int64_t k = 0; k < options->n_questions; k++)
        if (!options->questions[k].text || (unsigned)options->questions[k].kind > ODDSFIT_ASK_RISKS)
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "questions[%" PRId64 "] needs a valid kind and a text", k);
    return ODDSFIT_OK;
}
