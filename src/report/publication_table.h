/* The table of estimates for a paper. */
#ifndef OF_REPORT_PUBLICATION_TABLE_H
#define OF_REPORT_PUBLICATION_TABLE_H

#include "base/text.h"
#include "model/model.h"

/* `format` is one of the ODDSFIT_FORMAT_PAPER_ formats. */
void of_write_publication_table(of_text *out, const oddsfit_model *model, oddsfit_format format);

#endif
