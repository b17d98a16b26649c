/* Begins and ends a fit: the call, the settings and the model. */
#include "api/fit_call.h"

#include "api/fit_settings.h"
#include "backend/create.h"

oddsfit_status of_begin_fit_call(of_fit_call *fit, const oddsfit_options *options,
                                 oddsfit_model **out, oddsfit_error *error)
{
    *fit = (of_fit_call){.out = out};
    OF_TRY(of_begin_call(&fit->call, options, error));
    if (!out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "a fit returns its model in `out`, which is NULL");
    fit->settings = of_translate_fit_settings(&fit->call.options);
    OF_TRY(of_check_device_available(fit->settings.device, error));
    fit->model = of_create_model();
    if (!fit->model) return of_fail_no_memory(error);
    return fit->settings.has_plots ? of_record_losses(&fit->recorder, &fit->call.task, fit->model)
                                   : ODDSFIT_OK;
}

oddsfit_status of_end_fit_call(of_fit_call *fit, oddsfit_status status)
{
    of_end_call(&fit->call);
    return of_return_model(status, fit->model, fit->out);
}
