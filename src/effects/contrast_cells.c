/* Enumerates and names the cells of a contrast specification. */
#include "effects/contrast_cells.h"

int64_t of_count_contrast_cells(const of_contrast_spec *spec)
{
    int64_t count = 1;
    for (int64_t k = 0; k < spec->condition_count; k++)
        count = of_min(count * spec->conditions[k].count, INT32_MAX);
    return count;
}

void of_get_cell_assignments(const of_contrast_spec *spec, int64_t value_index, int64_t cell,
                             of_assignment *assignments)
{
    assignments[0] = spec->compared_values.items[value_index];
    for (int64_t k = spec->condition_count - 1; k >= 0; k--) {
        assignments[k + 1] = spec->conditions[k].items[cell % spec->conditions[k].count];
        cell /= spec->conditions[k].count;
    }
}

static void append_value(of_text *name, const char *prefix, const of_assignment *assignment)
{
    const of_variable *factor = assignment->variable->factor;
    char number[OF_NUMBER_SIZE];
    of_format_number(assignment->number, number);
    of_append_format(name, "%s%s", prefix, factor ? factor->levels[assignment->level] : number);
}

const char *of_format_cell_name(const of_contrast_spec *spec, const of_assignment *assignments,
                                bool is_comparison, of_pool *pool)
{
    const of_assignment *compared = &assignments[0];
    of_text name = {.pool = pool};
    of_append_string(&name, spec->variable->name);
    if (compared->is_shift && compared->number == 0) {
        of_append_string(&name, " as observed");
    } else if (compared->is_shift) {
        append_value(&name, is_comparison ? " per " : " raised by ", compared);
    } else {
        append_value(&name, is_comparison ? " " : "=", compared);
        if (is_comparison) append_value(&name, " vs ", &spec->compared_values.items[0]);
    }
    for (int64_t k = 1; k <= spec->condition_count; k++) {
        of_append_format(&name, "%s%s", k == 1 ? " at " : ", ", assignments[k].variable->name);
        append_value(&name, "=", &assignments[k]);
    }
    return of_get_string(&name);
}
