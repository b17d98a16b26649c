/* The prologue and the epilogue of the public functions that fit a model. */
#ifndef OF_API_FIT_CALL_H
#define OF_API_FIT_CALL_H

#include "api/call.h"
#include "fit/loss_recorder.h"
#include "fit/settings.h"

/* It points to its own fields, so it must not be moved. */
typedef struct {
    of_api_call call;
    of_fit_settings settings;
    of_loss_recorder recorder;
    oddsfit_model *model; // empty until the fit fills it
    oddsfit_model **out;
} of_fit_call;

/* Call of_end_fit_call afterwards, even if this fails. */
[[nodiscard]] oddsfit_status of_begin_fit_call(of_fit_call *fit, const oddsfit_options *options,
                                               oddsfit_model **out, oddsfit_error *error);

/* Returns `status`, and sets the caller's *out to the model on success, or else to nullptr. */
[[nodiscard]] oddsfit_status of_end_fit_call(of_fit_call *fit, oddsfit_status status);

#endif
