/* A fit of a formula to a file, to an Arrow stream or to shards. */
#ifndef OF_FIT_FIT_FORMULA_H
#define OF_FIT_FIT_FORMULA_H

#include "fit/settings.h"
#include "io/file_formats.h"
#include "oddsfit_shards.h"

typedef struct {
    const char *formula;
    of_input_location location;   // for shards, a stream with their schema and no rows
    oddsfit_ask_fn *send_request; // to all shards; nullptr if the data is local
    void *request_context;
} of_formula_input;

/* Fills the empty `model`. */
[[nodiscard]] oddsfit_status of_fit_formula(const of_formula_input *input,
                                            const of_fit_settings *settings, const of_task *task,
                                            oddsfit_model *model);

/* Sets is_used[k] to whether a fit of `formula` would read the column names[k]. */
[[nodiscard]] oddsfit_status of_find_formula_columns(const char *formula,
                                                     const of_design_settings *settings,
                                                     const char *const *names, int64_t count,
                                                     const of_task *task, bool *is_used);

#endif
