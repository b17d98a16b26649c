/* The public functions that evaluate a model on a file or an Arrow stream. */
#include "api/call.h"
#include "api/evaluation.h"
#include "api/evaluation_settings.h"
#include "api/reader_settings.h"
#include "metrics/evaluate_stream.h"

static of_evaluation_settings translate_evaluation_settings(const oddsfit_options *options)
{
    return (of_evaluation_settings){.reader = of_translate_reader_settings(options),
                                    .metrics = of_translate_metric_settings(options),
                                    .weight_column = options->weights};
}

static oddsfit_status evaluate_input(const oddsfit_model *model, of_input_location location,
                                     const oddsfit_options *options, oddsfit_metrics **out,
                                     oddsfit_error *error)
{
    if (out) *out = nullptr;
    if (!model || !out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "evaluation needs a model and a non-null out");
    oddsfit_metrics metrics = {};
    of_pool pool = {};
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_evaluation_settings settings = translate_evaluation_settings(&call.options);
        status = of_evaluate_input(model, location, &settings, &call.task, &pool, &metrics);
    }
    of_end_call(&call);
    return of_return_metrics(status, &metrics, pool, out, error);
}

oddsfit_status oddsfit_evaluate_file(const oddsfit_model *model, const char *path,
                                     const oddsfit_options *options, oddsfit_metrics **out,
                                     oddsfit_error *error)
{
    return evaluate_input(model, (of_input_location){.path = path}, options, out, error);
}

oddsfit_status oddsfit_evaluate_arrow(const oddsfit_model *model, struct ArrowArrayStream *stream,
                                      const oddsfit_options *options, oddsfit_metrics **out,
                                      oddsfit_error *error)
{
    return evaluate_input(model, (of_input_location){.arrow = stream}, options, out, error);
}

oddsfit_status oddsfit_evaluation_columns(const oddsfit_model *model,
                                          const oddsfit_options *options, const char *const *names,
                                          int64_t count, bool *used, oddsfit_error *error)
{
    if (!model)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "oddsfit_evaluation_columns needs a model");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_evaluation_settings settings = translate_evaluation_settings(&call.options);
        status = of_mark_evaluation_columns(model, &settings, &call.task, names, count, used);
    }
    of_end_call(&call);
    return status;
}
