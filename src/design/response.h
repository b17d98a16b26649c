/* The left side of a formula and the weights. It describes the outcomes, as class indices or as
 * successes and failures, and leaves the choice of a likelihood to the caller. */
#ifndef OF_DESIGN_RESPONSE_H
#define OF_DESIGN_RESPONSE_H

#include "design/levels.h"
#include "design/selection.h"
#include "design/settings.h"

typedef struct {
    of_variable variable;          /* the full left side, which may be a call of cbind() */
    of_expr *successes, *failures; /* the arguments of cbind(), or null */
    of_expr *weights;              /* a column's name, or null */
    bool has_sampling_weights;
    int64_t column; /* of the labels in the table; unused with cbind() */

    /* If the outcomes are successes and failures. */
    const char *event, *other; /* their names */
    double *is_event;          /* 1 or 0, for each label code */

    /* If the outcomes are class indices; otherwise `class_count` is 0. */
    int64_t class_count;
    const char **class_names;
    const int32_t *class_of_code;
} of_response;

/* Returns the weights if they are frequencies, and otherwise null. */
static inline const of_expr *of_get_frequency_weights(const of_response *response)
{
    return response->has_sampling_weights ? nullptr : response->weights;
}

/* Returns the name of class k. With two outcomes, class 0 is the non-event and class 1 the event.
 */
static inline const char *of_get_class_name(const oddsfit_summary *summary, int64_t k)
{
    return summary->n_labels ? summary->labels[k] : k ? summary->event : summary->other;
}

/* Initialises `response` from `expr`, and adds its columns and `weight_column`, which may be null,
 * to `selection`. */
[[nodiscard]] oddsfit_status of_select_response(of_response *response, of_expr *expr,
                                                const char *weight_column, of_selection *selection,
                                                of_pool *pool);

/* Validates the weights and the counts, and sets the flag of each row whose weight or total count
 * is 0. */
[[nodiscard]] oddsfit_status of_flag_zero_weight_rows(const of_response *response,
                                                      const of_table *table, uint8_t *flags);

/* Fails on the first fractional weight: see design/weights.h. */
[[nodiscard]] oddsfit_status of_check_integer_weights(const of_response *response,
                                                      const of_table *table);

/* Finds the classes in `table` and, if there must be two, chooses the event. The class names are
 * allocated in `pool`. */
[[nodiscard]] oddsfit_status of_learn_response(of_response *response, of_table *table,
                                               const of_design_settings *settings, of_pool *pool,
                                               of_pool *scratch);

#endif
