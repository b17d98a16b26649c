/* Reads a saved model from a file or from memory. The caller frees *out with of_free_model. */
#ifndef OF_MODEL_FILE_H
#define OF_MODEL_FILE_H

#include "base/base.h"

[[nodiscard]] oddsfit_status of_load_model(const char *path, oddsfit_model **out,
                                           oddsfit_error *error);
[[nodiscard]] oddsfit_status of_parse_model(const char *bytes, size_t length, oddsfit_model **out,
                                            oddsfit_error *error);

#endif
