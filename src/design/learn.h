/* Reads the data of a formula fit, learns how to encode it, and builds its source. */
#ifndef OF_DESIGN_LEARN_H
#define OF_DESIGN_LEARN_H

#include "design/design.h"

/* Reads `stream` into design->table, drops the incomplete rows, and learns the classes, levels,
 * scales and bases. What a model keeps is allocated in `pool`. Call of_free_design afterwards, even
 * if this fails. */
[[nodiscard]] oddsfit_status of_learn_formula_design(of_design *design, const of_formula *formula,
                                                     of_stream *stream,
                                                     const of_design_settings *settings,
                                                     const of_task *task, of_pool *pool);
void of_free_design(of_design *design);

/* Sets *out to the fields that of_learn_formula_design would request, without reading any rows. */
[[nodiscard]] oddsfit_status of_select_design_columns(const of_formula *formula, of_stream *stream,
                                                      const of_design_settings *settings,
                                                      const of_task *task, of_pool *pool,
                                                      of_selection *out);

#endif
