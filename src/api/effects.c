/* The public functions that compute contrasts and comparisons from fitted models. */
#include "api/call.h"
#include "api/effects_settings.h"
#include "effects/contrasts.h"
#include "effects/model_comparison.h"

oddsfit_status oddsfit_model_ask(const oddsfit_model *model, const oddsfit_options *options,
                                 oddsfit_model **out, oddsfit_error *error)
{
    if (out) *out = nullptr;
    if (!model || !out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_model_ask needs a model and a non-null out");
    of_api_call call;
    oddsfit_status status = of_begin_call(&call, options, error);
    if (status == ODDSFIT_OK) {
        const of_effect_settings settings = of_translate_effect_settings(&call.options);
        status = of_copy_model_with_contrasts(model, &settings, &call.task, out);
    }
    of_end_call(&call);
    return status;
}

oddsfit_status oddsfit_compare(const oddsfit_model *a, const oddsfit_model *b, bool assume_nested,
                               oddsfit_term_test *out, oddsfit_error *error)
{
    if (!a || !b || !out)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "oddsfit_compare needs two models and a non-null out");
    return of_compare_models(a, b, assume_nested, out, error);
}
