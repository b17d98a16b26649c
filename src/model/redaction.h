/* Users share saved models as aggregates, so the file omits whatever describes single rows or small
 * groups, unless prediction needs it. */
#ifndef OF_MODEL_REDACTION_H
#define OF_MODEL_REDACTION_H

#include "model/model.h"

/* Returns a shallow copy of `model` without those parts. What differs from `model` is allocated in
 * `pool`, which tells whether it failed. */
oddsfit_model of_redact_model(const oddsfit_model *model, of_pool *pool);

#endif
