/* Predicates on validated options, for the functions that translate them into settings. */
#ifndef OF_API_OPTION_QUERIES_H
#define OF_API_OPTION_QUERIES_H

#include "oddsfit.h"

/* Whether the fit solves a sequence of lambdas, for a path or for cross-validation. */
static inline bool of_has_path(const oddsfit_options *options)
{
    return options->path || options->folds > 0;
}

static inline bool of_has_penalty(const oddsfit_options *options)
{
    return options->lambda > 0 || of_has_path(options);
}

#endif
