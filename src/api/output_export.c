/* The public function that exports a model as scoring code. */
#include "api/call.h"
#include "export/export.h"

oddsfit_status oddsfit_export(const oddsfit_model *model, oddsfit_language language,
                              const char *name, const oddsfit_options *options,
                              oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    if (!model || !name || !write || (unsigned)language > ODDSFIT_TO_SQL)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_export needs a model, a language, a name and a write function");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_export_settings settings = {
            .language = language, .name = name, .passthrough_columns = call.options.keep};
        status = of_export_model(model, &settings, write, context, error);
    }
    of_end_call(&call);
    return status;
}
