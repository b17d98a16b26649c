/* Prediction for a matrix in memory, and the checks that a model applies to one. */
#include "predict/predict_arrays.h"

#include "design/arrays.h"
#include "design/coding.h"

#include <inttypes.h>
#include <string.h>

oddsfit_model of_wrap_coefficients(const double *coefficients, const of_link *link,
                                   int64_t class_count)
{
    return (oddsfit_model){
        .summary = {.n_labels = class_count, .n_predictors = of_max(1, class_count)},
        .family = of_make_family(link, class_count, true),
        .beta = (double *)coefficients};
}

oddsfit_status of_predict_arrays(const oddsfit_model *model, const oddsfit_arrays *data,
                                 const of_prediction_settings *settings, const of_task *task,
                                 of_pool *pool, oddsfit_scores out)
{
    of_source source;
    bool is_finite = true;
    OF_TRY(of_make_array_source(data, task, pool, &source));
    OF_TRY(of_predict_source(model, &source, settings, task, pool, out, &is_finite));
    if (is_finite) return ODDSFIT_OK;
    OF_TRY(of_find_invalid_covariate(&source, task->error));
    return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                   "the coefficients are too large or are not numbers");
}

/* Returns true if `term` is one numeric data column. The text of any other variable is a function
 * call, and a column name that contains a parenthesis starts with a backtick. */
static bool is_data_column(const of_terms *terms, const of_term *term)
{
    const of_variable *variable = &terms->variables[term->variables[0]];
    return term->order == 1 && !variable->is_factor &&
           (variable->text[0] == '`' || !strchr(variable->text, '('));
}

/* A matrix does not show whether it has data columns or columns of the design matrix, so the two
 * must be the same. */
static oddsfit_status check_terms_are_data_columns(const of_terms *terms, oddsfit_error *error)
{
    for (int64_t t = 0; t < terms->term_count; t++) {
        if (is_data_column(terms, &terms->terms[t])) continue;
        of_pool pool = {};
        const char *title = of_format_term_title(terms, t, &pool);
        of_set_error_message(
            error,
            "the model computes the term '%.100s' from data columns, so it cannot be applied to a "
            "matrix; pass the data as a file or an Arrow stream, or pass a design matrix and the "
            "coefficients to oddsfit_predict_linear",
            title ? title : "");
        of_free_pool(&pool);
        return ODDSFIT_BAD_ARGUMENT;
    }
    return ODDSFIT_OK;
}

oddsfit_status of_check_prediction_matrix(const oddsfit_model *model, const oddsfit_matrix *x,
                                          const double *offset, oddsfit_error *error)
{
    OF_TRY(check_terms_are_data_columns(&model->terms, error));
    const int64_t expected_column_count =
        model->summary.n_coefficients / model->summary.n_predictors - model->terms.has_intercept;
    if (x->columns != expected_column_count)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "x has %" PRId64 " columns, but the model needs %" PRId64, x->columns,
                       expected_column_count);
    if (model->terms.offset_count > 0 && !offset)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "the model was fitted with an offset, so predictions need one too");
    return ODDSFIT_OK;
}
