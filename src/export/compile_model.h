/* Compiles a model's terms, linear predictors and probabilities. */
#ifndef OF_EXPORT_COMPILE_MODEL_H
#define OF_EXPORT_COMPILE_MODEL_H

#include "export/program.h"

/* Adds all the steps to an empty `program`, and sets its results. */
[[nodiscard]] oddsfit_status of_compile_model(of_program *program);

#endif
