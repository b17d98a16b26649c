/* The public functions that evaluate on arrays, and the ownership of their results. */
#include "api/evaluation.h"

#include "api/call.h"
#include "api/evaluation_settings.h"
#include "design/arrays.h"
#include "metrics/evaluate_arrays.h"
#include "metrics/path_metrics.h"

typedef struct {
    oddsfit_metrics metrics; // first, so that a pointer to it is a pointer to this struct
    of_pool pool;            // owns this struct too
} owned_metrics;

oddsfit_status of_return_metrics(oddsfit_status status, const oddsfit_metrics *metrics,
                                 of_pool pool, oddsfit_metrics **out, oddsfit_error *error)
{
    owned_metrics *result = status == ODDSFIT_OK ? OF_NEW(&pool, owned_metrics, 1) : nullptr;
    if (!result) {
        of_free_pool(&pool);
        return status == ODDSFIT_OK ? of_fail_no_memory(error) : status;
    }
    *result = (owned_metrics){*metrics, pool};
    *out = &result->metrics;
    return ODDSFIT_OK;
}

void oddsfit_metrics_free(oddsfit_metrics *metrics)
{
    if (metrics) of_free_pool(&((owned_metrics *)metrics)->pool);
}

oddsfit_status oddsfit_evaluate_arrays(const oddsfit_model *model, const oddsfit_arrays *data,
                                       const oddsfit_options *options, oddsfit_metrics **out,
                                       oddsfit_error *error)
{
    if (!out) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "evaluation needs a non-null out");
    *out = nullptr;
    oddsfit_arrays arrays;
    OF_TRY(of_copy_arrays_struct(data, &arrays, error));
    oddsfit_metrics metrics = {};
    of_pool pool = {};
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_metric_settings settings = of_translate_metric_settings(&call.options);
        status = of_evaluate_arrays(model, &arrays, &settings, &call.task, &pool, &metrics);
    }
    of_end_call(&call);
    return of_return_metrics(status, &metrics, pool, out, error);
}

oddsfit_status oddsfit_evaluate_coefficients(const double *coefficients, int64_t n_points,
                                             const oddsfit_arrays *data, oddsfit_metric metric,
                                             double min_probability, const oddsfit_options *options,
                                             double *values, oddsfit_error *error)
{
    if (!coefficients || !values || n_points < 0)
        return OF_FAIL(
            error, ODDSFIT_BAD_ARGUMENT,
            "oddsfit_evaluate_coefficients needs coefficients, values and n_points >= 0");
    if ((unsigned)metric > ODDSFIT_METRIC_AUC)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "metric %d is not an oddsfit_metric",
                       (int)metric);
    if (!(min_probability >= 0 && min_probability <= 0.5))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "min_probability must be from 0 to 0.5, not %g",
                       min_probability);
    oddsfit_arrays arrays;
    OF_TRY(of_copy_arrays_struct(data, &arrays, error));
    if (arrays.offset || arrays.failures)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_evaluate_coefficients takes no offset and no failures; use "
                       "oddsfit_evaluate_arrays with a model");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_path_metric_settings settings = {metric, of_get_link((int)call.options.link),
                                                  min_probability};
        status =
            of_compute_path_metric(coefficients, n_points, &arrays, &settings, &call.task, values);
    }
    of_end_call(&call);
    return status;
}
