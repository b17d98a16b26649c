/* The parsers of contrast specifications and of linear combinations. A specification is
 *     VARIABLE [per NUMBER | from VALUE to VALUE, ...] [at VARIABLE [= VALUE, ...]] ... */
#ifndef OF_EFFECTS_CONTRAST_SPEC_H
#define OF_EFFECTS_CONTRAST_SPEC_H

#include "design/counterfactual.h"

/* The values that one variable takes in turn. */
typedef struct {
    int64_t count, capacity;
    of_assignment *items;
} of_assignment_list;

typedef struct {
    const char *text;
    const of_effect_variable *variable;
    /* The first is the base. For a change per NUMBER, they are shifts by 0 and by NUMBER. */
    of_assignment_list compared_values;
    bool has_explicit_values; // the text has "per" or "from"
    int64_t condition_count;
    of_assignment_list *conditions; // the "at" clauses, with capacity for every variable
} of_contrast_spec;

/* Parses `text`, which names some of `variables`. `pool` owns the arrays of `out`. */
[[nodiscard]] oddsfit_status of_parse_contrast_spec(const char *text,
                                                    const of_effect_variables *variables,
                                                    of_pool *pool, of_contrast_spec *out,
                                                    oddsfit_error *error);

/* Parses a sum such as "a - 2 * b" of the coefficients `names`, and adds it to `weights`. */
[[nodiscard]] oddsfit_status of_parse_combination(const char *text, const char *const *names,
                                                  int64_t count, double *weights,
                                                  oddsfit_error *error);

/* Returns true if `variable` is the compared variable of `spec`, or that of a condition. */
bool of_assigns_variable(const of_contrast_spec *spec, const of_effect_variable *variable);

/* Adds a condition with every level of the factor `variable`. `pool` records any failure. */
void of_condition_on_all_levels(of_contrast_spec *spec, const of_effect_variable *variable,
                                of_pool *pool);

#endif
