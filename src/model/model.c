/* Creates a model, its coefficients and its lists of estimates. */
#include "model/model.h"

#include "design/coding.h"

#include <math.h>

oddsfit_model *of_create_model(void)
{
    of_pool pool = {};
    oddsfit_model *model = OF_NEW(&pool, oddsfit_model, 1);
    if (!model) return nullptr;
    *model = (oddsfit_model){.pool = pool, .summary = {.objective = NAN, .optimality = NAN}};
    of_set_model_family(model, of_get_link(0), 0, false);
    return model;
}

void of_free_model(oddsfit_model *model)
{
    if (model) of_free_pool(&model->pool);
}

oddsfit_status of_return_model(oddsfit_status status, oddsfit_model *model, oddsfit_model **out)
{
    if (status != ODDSFIT_OK) of_free_model(model);
    if (out) *out = status == ODDSFIT_OK ? model : nullptr;
    return status;
}

void of_set_model_family(oddsfit_model *model, const of_link *link, int64_t class_count,
                         bool is_symmetric)
{
    model->family = of_make_family(link, class_count, is_symmetric);
    model->summary.link = (oddsfit_link)link->id;
    model->summary.n_labels = class_count;
    model->summary.n_predictors = of_get_parameter_layout(&model->family, 1).predictor_count;
}

oddsfit_status of_allocate_coefficients(oddsfit_model *model, oddsfit_error *error)
{
    oddsfit_summary *summary = &model->summary;
    const of_parameter_layout layout =
        of_get_parameter_layout(&model->family, of_count_columns(&model->terms));
    const int64_t p = layout.coefficient_count;
    const char **names =
        summary->n_labels
            ? of_format_column_names(&model->terms, summary->labels + layout.first_class,
                                     layout.predictor_count, &model->pool)
            : of_format_column_names(&model->terms, nullptr, 0, &model->pool);
    model->coefficients = of_allocate_bulk(&model->pool, p * (int64_t)sizeof *model->coefficients);
    model->beta = OF_NEW(&model->pool, double, p);
    if (model->pool.has_failed) return of_fail_no_memory(error);
    summary->n_coefficients = p;
    for (int64_t j = 0; j < p; j++)
        model->coefficients[j] = of_make_empty_estimate(names[j], ODDSFIT_FINITE);
    of_free_allocation(&model->pool, names);
    return ODDSFIT_OK;
}

double of_get_odds_ratio(const oddsfit_model *model, double estimate)
{
    return of_has_capability(&model->family, OF_ODDS_RATIOS) ? exp(estimate) : NAN;
}

oddsfit_coefficient of_make_empty_estimate(const char *name, oddsfit_state state)
{
    return (oddsfit_coefficient){name, state, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
}

oddsfit_coefficient *of_append_estimate(oddsfit_model *model, oddsfit_list list, const char *name)
{
    of_estimate_list *estimates = &model->estimate_lists[list];
    estimates->items = of_grow_array(&model->pool, estimates->items, &estimates->capacity,
                                     estimates->count + 1, sizeof *estimates->items);
    const char *name_copy = of_copy_string(&model->pool, name);
    if (model->pool.has_failed) return nullptr;
    estimates->items[estimates->count] = of_make_empty_estimate(name_copy, ODDSFIT_FINITE);
    return &estimates->items[estimates->count++];
}

bool *of_find_omitted_main_effects(const oddsfit_model *model, of_pool *pool)
{
    const of_terms *terms = &model->terms;
    bool *is_omitted = OF_NEW(pool, bool, model->summary.n_coefficients);
    for (int64_t first = 0; is_omitted && first < model->summary.n_coefficients;) {
        first += terms->has_intercept;
        for (int64_t t = 0; t < terms->term_count + terms->numbered_column_count; t++) {
            const int64_t end = first + of_get_term_width_at(terms, t);
            bool is_term_omitted = !terms->term_count || terms->terms[t].order == 1;
            for (int64_t j = first; j < end; j++)
                is_term_omitted &= model->coefficients[j].state == ODDSFIT_ALIASED;
            while (first < end) is_omitted[first++] = is_term_omitted;
        }
    }
    return is_omitted;
}
