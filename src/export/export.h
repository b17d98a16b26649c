/* Exports a model as scoring code in C or SQL. */
#ifndef OF_EXPORT_EXPORT_H
#define OF_EXPORT_EXPORT_H

#include "model/model.h"

typedef struct {
    oddsfit_language language;
    const char *name;                       // the prefix of the C names, or the SQL table
    const char *const *passthrough_columns; // null-terminated, or null; for SQL only
} of_export_settings;

[[nodiscard]] oddsfit_status of_export_model(const oddsfit_model *model,
                                             const of_export_settings *settings,
                                             oddsfit_write_fn *write, void *context,
                                             oddsfit_error *error);

#endif
