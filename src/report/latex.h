/* Escapes names and labels for LaTeX. */
#ifndef OF_REPORT_LATEX_H
#define OF_REPORT_LATEX_H

#include "base/text.h"

/* The result needs no package, even in pdfLaTeX's default OT1 encoding, except for characters that
 * have no command, which are written unchanged. */
void of_write_latex_text(of_text *out, const char *text);

#endif
