/* Collects the effect variables of a model, and indexes which terms depend on each. */
#include "design/effect_variables.h"

#include "base/dictionary.h"
#include "design/coding.h"

#include <string.h>

typedef struct {
    of_effect_variables *variables;
    int64_t capacity; /* of variables->items */
    of_pool *pool;
    of_dictionary keys;      /* a key's code is its effect variable's id */
    of_id_list *current_ids; /* of the model variable that is being visited */
} variable_collector;

void of_append_id(of_id_list *ids, int64_t id, of_pool *pool)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each recorded id has an effect variable
    if (ids->count > 0 && ids->items[ids->count - 1] == id) return;
    ids->items = of_grow_array(pool, ids->items, &ids->capacity, ids->count + 1, sizeof id);
    if (!pool->has_failed) ids->items[ids->count++] = id;
}

/* Appends the id of `key` to `current_ids`, and creates its effect variable if it is new. The key
 * of a computed factor includes the NUL, to distinguish it from a column of the same name. */
static oddsfit_status record_dependency(variable_collector *collector, const char *name,
                                        const char *key, int64_t column)
{
    of_effect_variables *variables = collector->variables;
    of_pool *pool = collector->pool;
    const bool is_computed = column < 0;
    const int32_t id = of_intern_bytes(&collector->keys, key, (int64_t)strlen(key) + is_computed);
    variables->items = of_grow_array(pool, variables->items, &collector->capacity,
                                     collector->keys.count, sizeof(of_effect_variable));
    if (!pool->has_failed) of_append_id(collector->current_ids, id, pool);
    if (pool->has_failed) return ODDSFIT_NO_MEMORY;
    if (id == variables->count)
        variables->items[variables->count++] =
            (of_effect_variable){.name = name, .column = column, .is_computed = is_computed};
    return ODDSFIT_OK;
}

static oddsfit_status record_column(of_expr *node, void *collector)
{
    return node->operation == OF_NAME
               ? record_dependency(collector, node->text, node->text, node->column)
               : ODDSFIT_OK;
}

/* Fails, without a message, only if an allocation does. */
static oddsfit_status record_variable(variable_collector *collector, int64_t v)
{
    of_effect_variables *variables = collector->variables;
    const of_variable *variable = of_get_variable_or_offset(variables->terms, v);
    of_id_list *ids = collector->current_ids = &variables->ids_by_variable[v];
    /* items[0] can be read even if the list remains empty. */
    *ids = (of_id_list){.capacity = 1, .items = OF_NEW(collector->pool, int64_t, 1)};
    if (variable->is_factor && of_unwrap_factor(variable->expr)->operation != OF_NAME)
        OF_TRY(record_dependency(collector, variable->name, variable->text, -1));
    OF_TRY(of_walk_expression(variable->expr, record_column, collector));
    for (int64_t k = 0; k < ids->count; k++) {
        of_effect_variable *dependency = &variables->items[ids->items[k]];
        dependency->has_slope |= !variable->is_factor && v < variables->terms->variable_count;
        if (k == 0 && variable->is_factor && !dependency->factor) dependency->factor = variable;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_find_effect_variables(const of_terms *terms, of_pool *pool,
                                        of_effect_variables *out, oddsfit_error *error)
{
    const int64_t variable_count = terms->variable_count + terms->offset_count;
    *out = (of_effect_variables){.terms = terms,
                                 .ids_by_variable = OF_NEW(pool, of_id_list, variable_count),
                                 .first_column = OF_NEW(pool, int64_t, terms->term_count + 1)};
    variable_collector collector = {.variables = out, .pool = pool, .keys.text.pool = pool};
    for (int64_t v = 0; v < variable_count && !pool->has_failed; v++)
        record_variable(&collector, v);
    if (pool->has_failed) return of_fail_no_memory(error);
    out->first_column[0] = terms->has_intercept;
    for (int64_t t = 0; t < terms->term_count; t++)
        out->first_column[t + 1] =
            out->first_column[t] + of_get_term_width(terms, &terms->terms[t]);
    for (int64_t t = 0; t < terms->term_count + terms->offset_count; t++) {
        for (int64_t k = 0; k < of_get_term_order(terms, t); k++) {
            const of_id_list *ids = &out->ids_by_variable[of_get_term_variable(terms, t, k)];
            for (int64_t i = 0; i < ids->count; i++)
                of_append_id(&out->items[ids->items[i]].terms, t, pool);
        }
    }
    return pool->has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
}
