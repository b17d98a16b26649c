/* The public functions that write or save a model, its reports and its metrics. */
#include "report/atomic_file.h"
#include "report/model_report.h"

typedef struct {
    const oddsfit_model *model;
    const oddsfit_metrics *metrics; // null for a model's report
    oddsfit_format format;
} report_request;

oddsfit_status oddsfit_model_report(const oddsfit_model *model, oddsfit_format format,
                                    oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    if (!model || !write || (unsigned)format > ODDSFIT_FORMAT_PAGE)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_model_report needs a model, a format and a write function");
    return of_write_model_report(model, format, write, context, error);
}

oddsfit_status oddsfit_metrics_report(const oddsfit_metrics *metrics, oddsfit_format format,
                                      oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    if (!metrics || !write ||
        ((unsigned)format > ODDSFIT_FORMAT_JSON && format != ODDSFIT_FORMAT_PAGE))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_metrics_report needs metrics, a write function, and "
                       "ODDSFIT_FORMAT_TABLE, _HTML, _JSON or _PAGE");
    return of_write_metrics_report(metrics, format, write, context, error);
}

static oddsfit_status write_report(const void *context, oddsfit_write_fn *write,
                                   void *write_context, oddsfit_error *error)
{
    const report_request *request = context;
    return request->metrics
               ? oddsfit_metrics_report(request->metrics, request->format, write, write_context,
                                        error)
               : oddsfit_model_report(request->model, request->format, write, write_context, error);
}

static oddsfit_status save_report(report_request request, const char *path, oddsfit_error *error)
{
    if ((!request.model && !request.metrics) || !path)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "saving needs a model or metrics, and a path");
    const char *action = request.format == ODDSFIT_FORMAT_MODEL ? "save the model to" : "write";
    return of_save_atomically(path, (of_file_contents){write_report, &request, action}, error);
}

oddsfit_status oddsfit_model_save_report(const oddsfit_model *model, oddsfit_format format,
                                         const char *path, oddsfit_error *error)
{
    return save_report((report_request){.model = model, .format = format}, path, error);
}

oddsfit_status oddsfit_metrics_save_report(const oddsfit_metrics *metrics, oddsfit_format format,
                                           const char *path, oddsfit_error *error)
{
    return save_report((report_request){.metrics = metrics, .format = format}, path, error);
}

oddsfit_status oddsfit_model_save(const oddsfit_model *model, const char *path,
                                  oddsfit_error *error)
{
    return oddsfit_model_save_report(model, ODDSFIT_FORMAT_MODEL, path, error);
}
