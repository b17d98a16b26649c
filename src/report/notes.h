/* The warnings and explanations that follow the coefficient table. */
#ifndef OF_REPORT_NOTES_H
#define OF_REPORT_NOTES_H

#include "model/model.h"
#include "report/text_format.h"

/* Writes one paragraph for each note that applies to `model`. */
void of_write_notes(of_text *out, const oddsfit_model *model, of_markup markup);

#endif
