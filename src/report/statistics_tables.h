/* The plain-text tables of tests, diagnostics and the regularisation path. Each function writes
 * nothing if the model lacks those results. */
#ifndef OF_REPORT_STATISTICS_TABLES_H
#define OF_REPORT_STATISTICS_TABLES_H

#include "base/text.h"
#include "model/model.h"

/* Writes the type II tests of terms, and the tests of nonlinearity. */
void of_write_term_tests(of_text *out, const oddsfit_model *model);

/* Writes the variance inflation factors, the Hosmer-Lemeshow test and the influence statistics. */
void of_write_diagnostics(of_text *out, const oddsfit_model *model);

/* Writes a line for each lambda, with its cross-validation loss if there is one. */
void of_write_path_table(of_text *out, const oddsfit_model *model);

#endif
