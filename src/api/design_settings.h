/* Translates the public options to the settings of design/. The results borrow their strings. */
#ifndef OF_API_DESIGN_SETTINGS_H
#define OF_API_DESIGN_SETTINGS_H

#include "design/settings.h"
#include "oddsfit.h"

of_design_settings of_translate_design_settings(const oddsfit_options *options);
/* For the folds that select lambda. */
of_fold_settings of_translate_fold_settings(const oddsfit_options *options);

#endif
