/* The variables whose effects can be estimated: the data columns that a model's terms use, and its
 * computed factors. An effect variable's id is its index in of_effect_variables.items. */
#ifndef OF_DESIGN_EFFECT_VARIABLES_H
#define OF_DESIGN_EFFECT_VARIABLES_H

#include "formula/terms.h"

typedef struct {
    int64_t count, capacity;
    int64_t *items;
} of_id_list;

typedef struct {
    const char *name;
    int64_t column;            /* in the table, if there is one; -1 for a computed factor */
    const of_variable *factor; /* which has its levels; null if it is numeric */
    bool is_computed;          /* such as I(age > 65) */
    bool has_slope;            /* a numeric variable of some term depends on it */
    of_id_list terms;          /* that depend on it, ascending; offset k is term_count + k */
} of_effect_variable;

typedef struct {
    const of_terms *terms;
    int64_t count;
    of_effect_variable *items; /* in order of appearance */
    /* The ids that each variable and offset depends on. A computed factor's own id is its first. */
    of_id_list *ids_by_variable;
    int64_t *first_column; /* of each term, followed by the column count */
} of_effect_variables;

/* `terms` must have its expressions: see of_restore_terms. */
[[nodiscard]] oddsfit_status of_find_effect_variables(const of_terms *terms, of_pool *pool,
                                                      of_effect_variables *out,
                                                      oddsfit_error *error);

/* Appends `id` unless it is already the last item. Check `pool->has_failed` afterwards. */
void of_append_id(of_id_list *ids, int64_t id, of_pool *pool);

/* Returns the number of variables in `term`, which is 1 if it is an offset. */
static inline int64_t of_get_term_order(const of_terms *terms, int64_t term)
{
    return term < terms->term_count ? terms->terms[term].order : 1;
}

/* Returns variable k of a term or an offset, as an index for of_get_variable_or_offset. */
static inline int64_t of_get_term_variable(const of_terms *terms, int64_t term, int64_t k)
{
    return term < terms->term_count ? terms->terms[term].variables[k]
                                    : terms->variable_count + term - terms->term_count;
}

#endif
