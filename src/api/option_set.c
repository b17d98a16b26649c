/* Setting options by name: parses text as the option table specifies, and owns the copies. */
#include "api/option_spelling.h"
#include "api/option_values.h"
#include "base/option_citation.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct oddsfit_option_set {
    oddsfit_options options;
    of_pool pool;  /* owns the strings and the arrays of `options` */
    bool is_set[]; /* by index in OF_OPTION_SPECS */
};

oddsfit_option_set *oddsfit_create_option_set(void)
{
    oddsfit_option_set *set = calloc(1, sizeof *set + (size_t)OF_OPTION_COUNT * sizeof(bool));
    if (set) oddsfit_options_init(&set->options, sizeof set->options);
    return set;
}

void oddsfit_free_option_set(oddsfit_option_set *set)
{
    if (set) of_free_pool(&set->pool);
    free(set);
}

oddsfit_options *oddsfit_get_options(oddsfit_option_set *set) { return &set->options; }

static void *get_field(oddsfit_option_set *set, size_t offset)
{
    return (char *)&set->options + offset;
}

/* strtod in the C locale. Returns NaN if `text` does not start with a number. */
static double parse_number(const char *text, const char **end)
{
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr), previous = uselocale(c_locale);
    char *rest = nullptr;
    const double number = strtod(text, &rest);
    uselocale(previous);
    if (c_locale) freelocale(c_locale);
    *end = rest;
    return rest == text ? NAN : number;
}

static bool parse_switch(const of_option_spec *spec, const char *text, uint64_t *value)
{
    *value = text ? strcasecmp(text, "true") == 0 : spec->default_value == 0;
    return !text || *value || strcasecmp(text, "false") == 0;
}

static bool parse_integer(const of_option_spec *spec, const char *text, uint64_t *value)
{
    char *end = nullptr;
    errno = 0;
    const uint64_t parsed = strtoull(text, &end, 10);
    *value = parsed + (uint64_t)spec->bias;
    return end != text && !*end && !errno && !strchr(text, '-') &&
           of_is_in_option_range(spec, (double)parsed);
}

/* A number, an optional K, M, G or T for a power of 1024, and an optional B or iB. */
static bool parse_size(const of_option_spec *spec, const char *text, uint64_t *value)
{
    static const char units[] = "KMGT";
    const char *end = nullptr;
    const double number = parse_number(text, &end);
    end += *end == ' ';
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : nullptr;
    const double bytes = ldexp(number, unit ? 10 * (int)(unit - units + 1) : 0);
    end += unit != nullptr;
    if (!of_is_in_option_range(spec, bytes)) return false;
    *value = (uint64_t)bytes;
    return !*end || strcasecmp(end, "B") == 0 || strcasecmp(end, "iB") == 0;
}

/* Also accepts one of the option's `characters`, if it has those. */
static bool parse_choice(const of_option_spec *spec, const char *text, uint64_t *value)
{
    for (const oddsfit_option_choice *choice = spec->option.choices; choice->name; choice++) {
        *value = (uint64_t)choice->value;
        if (strcasecmp(text, choice->name) == 0) return true;
    }
    *value = (unsigned char)*text;
    return spec->characters && strlen(text) == 1 && strchr(spec->characters, *text);
}

/* Copies `item` to the end of the option's list, which stays terminated by an item of zeros.
 * The capacity is not stored: it doubles whenever the new length is a power of 2. */
static void append_item(oddsfit_option_set *set, const of_option_spec *spec, const void *item,
                        size_t item_size)
{
    char *items = nullptr;
    memcpy(&items, get_field(set, spec->offset), sizeof items);
    int64_t count = 0;
    if (items && spec->count_offset) count = *(int64_t *)get_field(set, spec->count_offset);
    while (items && !spec->count_offset && ((const char **)items)[count]) count++;
    if (!items || (count & (count + 1)) == 0) {
        char *larger = of_allocate_array(&set->pool, 2 * (count + 1), item_size);
        if (!larger) return;
        if (items) memcpy(larger, items, (size_t)count * item_size);
        items = larger;
        memcpy(get_field(set, spec->offset), &items, sizeof items);
    }
    memcpy(items + (size_t)count * item_size, item, item_size);
    if (spec->count_offset) *(int64_t *)get_field(set, spec->count_offset) = count + 1;
}

/* For a number or a number list. Returns false if `number` is out of range. */
static bool store_number(oddsfit_option_set *set, const of_option_spec *spec, double number)
{
    if (!of_is_in_option_range(spec, number)) return false;
    if (spec->option.type == ODDSFIT_OPTION_NUMBER_LIST)
        append_item(set, spec, &number, sizeof number);
    else
        *(double *)get_field(set, spec->offset) = number;
    return true;
}

static bool store_numbers(oddsfit_option_set *set, const of_option_spec *spec, const char *text)
{
    for (const char *end = nullptr;; text = end + 1) {
        const double number = parse_number(text, &end);
        const bool has_more = *end == ',' && spec->option.type == ODDSFIT_OPTION_NUMBER_LIST;
        if ((*end && !has_more) || !store_number(set, spec, number)) return false;
        if (!has_more) return true;
    }
}

/* Splits "name=number" at the last '=', as a name such as I(a == 1) may contain that sign. */
static bool store_rule(oddsfit_option_set *set, const of_option_spec *spec, const char *text)
{
    const char *equals = strrchr(text, '='), *end = nullptr;
    if (!equals || equals == text) return false;
    const double value = parse_number(equals + 1, &end);
    if (*end || isnan(value)) return false;
    const oddsfit_rule rule = {of_format_string(&set->pool, "%.*s", (int)(equals - text), text),
                               (oddsfit_rule_kind)spec->item_kind, value};
    append_item(set, spec, &rule, sizeof rule);
    return true;
}

static void store_string(oddsfit_option_set *set, const of_option_spec *spec, const char *text)
{
    const char *copy = text ? of_copy_string(&set->pool, text) : nullptr;
    if (spec->option.type == ODDSFIT_OPTION_STRING)
        *(const char **)get_field(set, spec->offset) = copy;
    else if (spec->option.type == ODDSFIT_OPTION_STRING_LIST)
        append_item(set, spec, &copy, sizeof copy);
    else
        append_item(set, spec, &(oddsfit_question){(oddsfit_question_kind)spec->item_kind, copy},
                    sizeof(oddsfit_question));
}

/* Returns false if `text` is not a valid value. */
static bool store_text(oddsfit_option_set *set, const of_option_spec *spec, const char *text)
{
    uint64_t value = 0;
    bool is_valid = false;
    switch (spec->option.type) {
    case ODDSFIT_OPTION_NUMBER:
    case ODDSFIT_OPTION_NUMBER_LIST: return store_numbers(set, spec, text);
    case ODDSFIT_OPTION_RULE_LIST: return store_rule(set, spec, text);
    case ODDSFIT_OPTION_STRING:
    case ODDSFIT_OPTION_STRING_LIST:
    case ODDSFIT_OPTION_QUESTION_LIST: store_string(set, spec, text); return true;
    case ODDSFIT_OPTION_SWITCH: is_valid = parse_switch(spec, text, &value); break;
    case ODDSFIT_OPTION_INTEGER: is_valid = parse_integer(spec, text, &value); break;
    case ODDSFIT_OPTION_SIZE: is_valid = parse_size(spec, text, &value); break;
    case ODDSFIT_OPTION_CHOICE:
    case ODDSFIT_OPTION_CHARACTER: is_valid = parse_choice(spec, text, &value); break;
    }
    if (is_valid) of_store_integer_option(&set->options, spec, value);
    return is_valid;
}

/* Fails if there is no option `name`, or if its alternative has been set. */
static oddsfit_status find_settable_option(const oddsfit_option_set *set, const char *name,
                                           const of_option_spec **spec, oddsfit_error *error)
{
    *spec = name ? of_find_option_spec(name) : nullptr;
    if (!*spec)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "there is no option '%.100s'",
                       name ? name : "");
    const of_option_spec *alternative =
        (*spec)->alternative ? of_find_option_spec((*spec)->alternative) : nullptr;
    if (alternative && set->is_set[alternative - OF_OPTION_SPECS])
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "give %s or %s, not both",
                       of_get_option_name(alternative).text, of_get_option_name(*spec).text);
    return ODDSFIT_OK;
}

/* Records that a valid value has been stored, unless an allocation has failed. */
static oddsfit_status mark_as_set(oddsfit_option_set *set, const of_option_spec *spec,
                                  oddsfit_error *error)
{
    if (set->pool.has_failed) return of_fail_no_memory(error);
    set->is_set[spec - OF_OPTION_SPECS] = true;
    if (spec->implied_offset) *(bool *)get_field(set, spec->implied_offset) = true;
    return ODDSFIT_OK;
}

static oddsfit_status set_text(oddsfit_option_set *set, const char *name, const char *text,
                               oddsfit_error *error)
{
    const of_option_spec *spec = nullptr;
    OF_TRY(find_settable_option(set, name, &spec, error));
    const oddsfit_option_type type = spec->option.type;
    if (!text && type != ODDSFIT_OPTION_SWITCH && type != ODDSFIT_OPTION_STRING_LIST)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s needs a value",
                       of_get_option_name(spec).text);
    return store_text(set, spec, text) ? mark_as_set(set, spec, error)
                                       : of_fail_option_value(spec, text, error);
}

static oddsfit_status set_number(oddsfit_option_set *set, const char *name, double number,
                                 oddsfit_error *error)
{
    const of_option_spec *spec = nullptr;
    OF_TRY(find_settable_option(set, name, &spec, error));
    const oddsfit_option_type type = spec->option.type;
    if (type != ODDSFIT_OPTION_NUMBER && type != ODDSFIT_OPTION_NUMBER_LIST)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s must be set with oddsfit_set_option",
                       of_get_option_name(spec).text);
    return store_number(set, spec, number) ? mark_as_set(set, spec, error)
                                           : of_fail_option_number(spec, number, error);
}

oddsfit_status oddsfit_set_option(oddsfit_option_set *set, const char *name, const char *text,
                                  oddsfit_error *error)
{
    of_option_speller *previous_speller = of_get_option_speller();
    of_select_spelling(set->options.spelling);
    const oddsfit_status status = set_text(set, name, text, error);
    of_set_option_speller(previous_speller);
    return status;
}

oddsfit_status oddsfit_set_option_number(oddsfit_option_set *set, const char *name, double number,
                                         oddsfit_error *error)
{
    of_option_speller *previous_speller = of_get_option_speller();
    of_select_spelling(set->options.spelling);
    const oddsfit_status status = set_number(set, name, number, error);
    of_set_option_speller(previous_speller);
    return status;
}
