/* The design matrix at other values of some effect variables, or its derivative with respect to
 * one. The terms are rewritten symbolically, and then encoded like any other terms. */
#ifndef OF_DESIGN_COUNTERFACTUAL_H
#define OF_DESIGN_COUNTERFACTUAL_H

#include "design/effect_variables.h"
#include "design/table_source.h"

/* Gives `variable` the same value in all rows, or shifts it. */
typedef struct {
    const of_effect_variable *variable;
    int64_t level; /* if it is a factor */
    double number; /* otherwise */
    bool is_shift; /* `number` is added to each row's value instead of replacing it */
} of_assignment;

typedef struct {
    of_id_list terms; /* to include, with offsets numbered as in of_effect_variable.terms */
    const of_assignment *assignments;
    int64_t assignment_count;
    const of_effect_variable *derivative_variable; /* or null */
    /* If not null, the design also has these outcomes and the intercept, so it can be fitted. */
    const of_response *response;
} of_counterfactual_spec;

/* A table under a model's terms. If `factors` is null, the table has no columns, and every effect
 * variable in the included terms needs an assignment. */
typedef struct {
    of_effect_variables variables;
    of_table *table;
    const of_factor *factors;
    const of_task *task;
} of_counterfactual_data;

/* Returns true if `variable` is a numeric column of the table whose values are all 0 or 1. */
bool of_is_indicator(const of_counterfactual_data *data, const of_effect_variable *variable);

/* Builds the design in `pool`. Each computed factor that depends on an assigned column adds a
 * column to data->table. */
[[nodiscard]] oddsfit_status of_make_counterfactual_design(const of_counterfactual_data *data,
                                                           of_counterfactual_spec spec,
                                                           of_pool *pool,
                                                           const of_partial_design **out);

#endif
