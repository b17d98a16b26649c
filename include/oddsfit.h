/* oddsfit: logistic regression that returns the exact estimate with its uncertainty, or the reason
 * why no estimate exists. MIT licence.
 *
 * The default model is P(y = 1 | x) = 1 / (1 + exp(-(w'x + b))), fitted by maximum likelihood.
 *
 * Every function may be called from several threads at once, and threads may share a model. The
 * library never prints or exits. A function that can fail returns a status and, if `err` is not
 * NULL, stores a message there with the location of the error and a suggested fix. Strings are
 * UTF-8. An undefined number is NaN. */
#ifndef ODDSFIT_H
#define ODDSFIT_H

/* Fitting, prediction and results. */
#include "oddsfit/fit.h"
#include "oddsfit/predict.h"
#include "oddsfit/results.h"

/* Contrasts and diagnostics; evaluation; reports, model files and exported code. */
#include "oddsfit/effects.h"
#include "oddsfit/judging.h"
#include "oddsfit/output.h"

/* For language bindings: options by name, and fits with scikit-learn's conventions. */
#include "oddsfit/classifier.h"
#include "oddsfit/option_table.h"

#define ODDSFIT_VERSION "0.1.0"

/* Returns the version of the library that is loaded. */
ODDSFIT_API const char *oddsfit_version(void);

/* Returns the thread count that options.threads = 0 selects: the minimum of OMP_NUM_THREADS, the
 * cores in the CPU affinity, and the CPU quota of the process's control groups at the first call.
 */
ODDSFIT_API int oddsfit_get_default_thread_count(void);

/* Terminates the worker threads that the calling thread has started; later calls start new ones.
 * Call it before fork(): otherwise the child deadlocks, waiting for threads that it does not
 * have. */
ODDSFIT_API void oddsfit_release_threads(void);

#endif
