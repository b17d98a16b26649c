/* Runs one fit for each distinct set of data columns that a term uses. */
#include "fit/crude.h"

#include "fit/fit.h"

typedef struct {
    oddsfit_model *model;
    const of_counterfactual_data *data;
    const of_response *response;
    const of_row_groups *clusters;
    of_fit_settings settings;
    of_task task;
    int64_t *marks;         // for each effect variable: the mark of the last term that visited it
    int64_t *column_counts; // for each term: the number of data columns that it uses
    bool *is_estimated;     // for each term
} crude_state;

/* Counts the data columns of term t that do not have `mark`, and marks them if `sets_mark`. */
static int64_t count_unmarked_columns(const crude_state *state, int64_t t, int64_t mark,
                                      bool sets_mark)
{
    const of_effect_variables *variables = &state->data->variables;
    const of_term *term = &variables->terms->terms[t];
    int64_t count = 0;
    for (int64_t k = 0; k < term->order; k++) {
        const of_id_list *ids = &variables->ids_by_variable[term->variables[k]];
        for (const int64_t *id = ids->items; id < ids->items + ids->count; id++) {
            count += !variables->items[*id].is_computed && state->marks[*id] != mark;
            if (sets_mark) state->marks[*id] = mark;
        }
    }
    return count;
}

/* Copies from `crude`, the fit of `fitted_terms`, the estimates of the terms that use all of its
 * `column_count` data columns. */
static void copy_estimates(const crude_state *state, const of_id_list *fitted_terms,
                           int64_t column_count, const oddsfit_model *crude)
{
    const oddsfit_model *model = state->model;
    const int64_t *first_column = state->data->variables.first_column;
    const int64_t slope_count = model->summary.n_coefficients / model->summary.n_predictors - 1;
    const oddsfit_coefficient *source = crude->coefficients;
    for (int64_t predictor = 0; predictor < model->summary.n_predictors; predictor++) {
        oddsfit_coefficient *slopes =
            model->estimate_lists[ODDSFIT_CRUDE].items + predictor * slope_count;
        source++; // the intercept
        for (int64_t k = 0;
             k < fitted_terms->count && fitted_terms->items[k] < model->terms.term_count; k++) {
            const int64_t t = fitted_terms->items[k];
            const bool uses_all_columns = state->column_counts[t] == column_count;
            state->is_estimated[t] |= uses_all_columns;
            for (int64_t j = first_column[t]; j < first_column[t + 1]; j++, source++) {
                if (!uses_all_columns) continue;
                const char *name = slopes[j - 1].name;
                slopes[j - 1] = *source;
                slopes[j - 1].name = name;
            }
        }
    }
}

/* Fits `crude` with the offsets, and with each term that uses only data columns of term t. */
static oddsfit_status fit_crude_model(const crude_state *state, int64_t t, oddsfit_model *crude)
{
    const of_terms *terms = state->data->variables.terms;
    const int64_t mark = terms->term_count + 1 + t;
    of_counterfactual_spec spec = {.response = state->response};
    count_unmarked_columns(state, t, mark, true);
    for (int64_t u = 0; u < terms->term_count + terms->offset_count; u++)
        if (u >= terms->term_count || count_unmarked_columns(state, u, mark, false) == 0)
            of_append_id(&spec.terms, u, &crude->pool);
    const of_partial_design *design = nullptr;
    OF_TRY(of_make_counterfactual_design(state->data, spec, &crude->pool, &design));
    crude->terms = *design->terms;
    crude->is_grouped = state->model->is_grouped;
    crude->weight_column = state->model->weight_column;
    crude->summary.response = state->model->summary.response;
    crude->summary.labels = state->model->summary.labels;
    const of_fit_input input = {.source = design->source, .clusters = state->clusters};
    OF_TRY(of_fit_source(&input, &state->settings, &state->task, crude));
    copy_estimates(state, &spec.terms, state->column_counts[t], crude);
    return ODDSFIT_OK;
}

/* A crude fit has the main fit's method and inference, but no term tests. */
static of_fit_settings make_crude_settings(const of_fit_settings *settings)
{
    of_fit_settings crude = of_make_auxiliary_settings(settings);
    crude.has_sampling_weights = settings->has_sampling_weights;
    crude.solver =
        (of_solver_settings){.is_firth = settings->solver.is_firth, .needs_covariance = true};
    crude.inference = settings->inference;
    crude.inference.has_term_tests = false;
    return crude;
}

static oddsfit_status fit_all_terms(const crude_state *state)
{
    const int64_t term_count = state->model->terms.term_count;
    for (int64_t t = 0; t < term_count; t++)
        state->column_counts[t] = count_unmarked_columns(state, t, t + 1, true);
    for (int64_t t = 0; t < term_count; t++) {
        if (state->is_estimated[t]) continue;
        oddsfit_model *crude = of_create_model();
        if (!crude) return of_fail_no_memory(state->task.error);
        const oddsfit_status status = fit_crude_model(state, t, crude);
        of_free_model(crude);
        OF_TRY(status);
    }
    return ODDSFIT_OK;
}

oddsfit_status of_add_crude_estimates(oddsfit_model *model, const of_counterfactual_data *data,
                                      const of_response *response, const of_fit_input *input,
                                      const of_fit_settings *settings)
{
    const int64_t column_count = input->source.column_count;
    if (column_count == 1) return ODDSFIT_OK;
    of_pool pool = {};
    const crude_state state = {.model = model,
                               .data = data,
                               .response = response,
                               .clusters = input->clusters,
                               .settings = make_crude_settings(settings),
                               .task = of_make_quiet_task(data->task),
                               .marks = OF_NEW(&pool, int64_t, data->variables.count),
                               .column_counts = OF_NEW(&pool, int64_t, model->terms.term_count),
                               .is_estimated = OF_NEW(&pool, bool, model->terms.term_count)};
    for (int64_t j = 0; j < model->summary.n_coefficients; j++)
        if (j % column_count > 0)
            of_append_estimate(model, ODDSFIT_CRUDE, model->coefficients[j].name);
    const oddsfit_status status = pool.has_failed || model->pool.has_failed
                                      ? of_fail_no_memory(state.task.error)
                                      : fit_all_terms(&state);
    of_free_pool(&pool);
    return status;
}
