/* The public function that fits arrays. */
#include "fit/fit_arrays.h"
#include "api/fit_call.h"
#include "api/option_conflicts.h"
#include "design/arrays.h"

oddsfit_status oddsfit_fit_arrays(const oddsfit_arrays *data, const oddsfit_options *options,
                                  oddsfit_model **out, oddsfit_error *error)
{
    of_fit_call fit;
    oddsfit_arrays arrays;
    oddsfit_status status = of_begin_fit_call(&fit, options, out, error);
    if (status == ODDSFIT_OK) status = of_copy_arrays_struct(data, &arrays, error);
    if (status == ODDSFIT_OK) status = of_check_array_conflicts(&fit.call.options, &arrays, error);
    if (status == ODDSFIT_OK)
        status = of_fit_arrays(&arrays, 1, &fit.settings, &fit.call.task, fit.model);
    return of_end_fit_call(&fit, status);
}
