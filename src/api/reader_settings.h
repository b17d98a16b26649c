/* Translation of the public options into the settings of the readers. */
#ifndef OF_API_READER_SETTINGS_H
#define OF_API_READER_SETTINGS_H

#include "io/reader_settings.h"

/* The result borrows the strings of `options`. */
of_reader_settings of_translate_reader_settings(const oddsfit_options *options);

#endif
