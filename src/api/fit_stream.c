/* The public functions that fit files and Arrow streams. */
#include "api/design_settings.h"
#include "api/fit_call.h"
#include "api/option_conflicts.h"
#include "fit/fit_formula.h"
#include "fit/fit_libsvm.h"

static oddsfit_status fit_formula(of_formula_input input, const oddsfit_options *options,
                                  oddsfit_model **out, oddsfit_error *error)
{
    of_fit_call fit;
    oddsfit_status status = of_begin_fit_call(&fit, options, out, error);
    if (status == ODDSFIT_OK)
        status = of_fit_formula(&input, &fit.settings, &fit.call.task, fit.model);
    return of_end_fit_call(&fit, status);
}

static oddsfit_status fit_libsvm(const char *path, const oddsfit_options *options,
                                 oddsfit_model **out, oddsfit_error *error)
{
    of_fit_call fit;
    oddsfit_status status = of_begin_fit_call(&fit, options, out, error);
    if (status == ODDSFIT_OK) status = of_check_libsvm_conflicts(&fit.call.options, error);
    if (status == ODDSFIT_OK)
        status = of_fit_libsvm(path, &fit.settings, &fit.call.task, fit.model);
    return of_end_fit_call(&fit, status);
}

oddsfit_status oddsfit_fit_file(const char *path, const char *formula,
                                const oddsfit_options *options, oddsfit_model **out,
                                oddsfit_error *error)
{
    if (path && !formula) return fit_libsvm(path, options, out, error);
    return fit_formula((of_formula_input){.formula = formula, .location.path = path}, options, out,
                       error);
}

oddsfit_status oddsfit_fit_arrow(struct ArrowArrayStream *stream, const char *formula,
                                 const oddsfit_options *options, oddsfit_model **out,
                                 oddsfit_error *error)
{
    return fit_formula((of_formula_input){.formula = formula, .location.arrow = stream}, options,
                       out, error);
}

oddsfit_status oddsfit_formula_columns(const char *formula, const oddsfit_options *options,
                                       const char *const *names, int64_t count, bool *used,
                                       oddsfit_error *error)
{
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_design_settings settings = of_translate_design_settings(&call.options);
        status = of_find_formula_columns(formula, &settings, names, count, &call.task, used);
    }
    of_end_call(&call);
    return status;
}
