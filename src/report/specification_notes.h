/* Notes on a model specification that is probably unintended or easy to misinterpret. Each function
 * appends its note only if it applies. */
#ifndef OF_REPORT_SPECIFICATION_NOTES_H
#define OF_REPORT_SPECIFICATION_NOTES_H

#include "base/text.h"
#include "model/model.h"

/* The event's label, such as "healthy", suggests that the other class was intended. */
void of_warn_of_reversed_event(of_text *note, const oddsfit_model *model);

/* The formula has x^2, which R's notation reads as x. */
void of_warn_of_redundant_power(of_text *note, const oddsfit_model *model);

/* A coefficient belongs to a column of percentages, which are read as fractions. */
void of_warn_of_percentage_units(of_text *note, const oddsfit_model *model);

/* A factor has only one level, or a level that looks like a missing value. */
void of_warn_of_suspect_levels(of_text *note, const oddsfit_model *model);

#endif
