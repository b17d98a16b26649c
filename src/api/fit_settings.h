/* Translates the public options into the settings of a fit. */
#ifndef OF_API_FIT_SETTINGS_H
#define OF_API_FIT_SETTINGS_H

#include "fit/settings.h"

/* `options` must be validated, and must outlive the result. */
of_fit_settings of_translate_fit_settings(const oddsfit_options *options);

#endif
