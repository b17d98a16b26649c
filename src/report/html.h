/* Writes a result as HTML: a complete page if `is_page`, or else a fragment for a notebook. */
#ifndef OF_REPORT_HTML_H
#define OF_REPORT_HTML_H

#include "base/text.h"
#include "model/model.h"

/* A page, and any model that has plots, gets the full report. */
void of_write_model_html(of_text *out, const oddsfit_model *model, bool is_page);

void of_write_metrics_html(of_text *out, const oddsfit_metrics *metrics, bool is_page);

#endif
