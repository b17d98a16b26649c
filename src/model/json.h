/* A model as JSON: the result that users read, and the model file, which contains that result. See
 * docs/model-file.md. */
#ifndef OF_MODEL_JSON_H
#define OF_MODEL_JSON_H

#include "model/model.h"

#include <jansson.h>

/* from_json.c */

/* Fills an empty model from the document of a model file. `path` is for messages. */
[[nodiscard]] oddsfit_status of_model_from_json(const json_t *document, const char *path,
                                                oddsfit_model *model, oddsfit_error *error);

/* to_json.c */

/* Returns the document of the model file, or nullptr if memory ran out. */
json_t *of_model_to_json(const oddsfit_model *model);

/* These write JSON text: the result, the model file, and the metrics of an evaluation. */
[[nodiscard]] oddsfit_status of_write_result_json(const oddsfit_model *model,
                                                  oddsfit_write_fn *write, void *context,
                                                  oddsfit_error *error);
[[nodiscard]] oddsfit_status of_write_model_json(const oddsfit_model *model,
                                                 oddsfit_write_fn *write, void *context,
                                                 oddsfit_error *error);
[[nodiscard]] oddsfit_status of_write_metrics_json(const oddsfit_metrics *metrics,
                                                   oddsfit_write_fn *write, void *context,
                                                   oddsfit_error *error);

#endif
