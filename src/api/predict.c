/* The public functions that predict from a matrix. */
#include "api/call.h"
#include "api/predict_settings.h"
#include "base/option_citation.h"
#include "predict/predict_arrays.h"

static oddsfit_status predict_matrix(const of_api_call *call, const oddsfit_model *model,
                                     const oddsfit_arrays *data, oddsfit_scores out)
{
    const of_prediction_settings settings = of_translate_prediction_settings(&call->options);
    if (settings.has_contributions)
        return OF_FAIL(call->task.error, ODDSFIT_BAD_ARGUMENT,
                       OF_CITE(contributions) " is for files and streams; the contributions of a "
                                              "matrix are its columns times the coefficients");
    OF_TRY(of_check_prediction_intervals(model, &settings, call->task.error));
    of_pool pool = {};
    const oddsfit_status status =
        of_predict_arrays(model, data, &settings, &call->task, &pool, out);
    of_free_pool(&pool);
    return status;
}

oddsfit_status oddsfit_predict_arrays(const oddsfit_model *model, const oddsfit_matrix *x,
                                      const double *offset, const oddsfit_options *options,
                                      oddsfit_scores out, oddsfit_error *error)
{
    if (!model || !x)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "oddsfit_predict_arrays needs a model and x");
    OF_TRY(of_check_prediction_matrix(model, x, offset, error));
    const oddsfit_arrays data = {
        .x = *x, .offset = offset, .no_intercept = !model->terms.has_intercept};
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) status = predict_matrix(&call, model, &data, out);
    of_end_call(&call);
    return status;
}

/* `class_count` is as in of_wrap_coefficients. */
static oddsfit_status predict_from_coefficients(const double *coefficients, int64_t class_count,
                                                const oddsfit_arrays *data,
                                                const oddsfit_options *options, oddsfit_scores out,
                                                oddsfit_error *error)
{
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const oddsfit_model model =
            of_wrap_coefficients(coefficients, of_get_link((int)call.options.link), class_count);
        status = predict_matrix(&call, &model, data, out);
    }
    of_end_call(&call);
    return status;
}

oddsfit_status oddsfit_predict_linear(const double *coefficients, const oddsfit_matrix *x,
                                      const double *offset, const oddsfit_options *options,
                                      oddsfit_scores out, oddsfit_error *error)
{
    if (!coefficients || !x)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_predict_linear needs coefficients and x");
    return predict_from_coefficients(coefficients, 0, &(oddsfit_arrays){.x = *x, .offset = offset},
                                     options, out, error);
}

oddsfit_status oddsfit_predict_softmax(const double *coefficients, int64_t n_labels,
                                       const oddsfit_matrix *x, const oddsfit_options *options,
                                       oddsfit_scores out, oddsfit_error *error)
{
    if (!coefficients || !x || n_labels < 1)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_predict_softmax needs coefficients, at least one label, and x");
    return predict_from_coefficients(coefficients, n_labels, &(oddsfit_arrays){.x = *x}, options,
                                     out, error);
}
