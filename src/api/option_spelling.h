/* The spellings in which messages cite options: see base/option_citation.h. */
#ifndef OF_API_OPTION_SPELLING_H
#define OF_API_OPTION_SPELLING_H

#include "api/option_table.h"

/* Makes `spelling` that of the calling thread. ODDSFIT_SPELL_DEFAULT changes nothing. */
void of_select_spelling(oddsfit_spelling spelling);

typedef struct {
    char text[64];
} of_option_name;

/* Returns an option's name in the calling thread's spelling, as the subject of a sentence:
 * "--cv", "cv" or "options.folds". */
of_option_name of_get_option_name(const of_option_spec *spec);

#endif
