/* The data of a fit, whether it came from a table, from arrays or from shards. */
#ifndef OF_FIT_INPUT_H
#define OF_FIT_INPUT_H

#include "backend/remote/remote.h"
#include "design/row_groups.h"
#include "effects/delta_method.h"

/* Each pointer may be nullptr. */
typedef struct {
    of_source source;
    const of_shards *shards; // if set, the rows are there, and `source` only describes the columns
    const double *start;     // initial coefficients, in the units of the data
    const double *penalty_factors, *lower, *upper; // for each column except the intercept
    const of_row_groups *clusters;
    const of_row_groups *fold_groups; // rows that stay together in folds and resamples
    bool has_frequency_weights;       // folds and resamples may split a row's weight
    of_estimands contrasts;
    of_dropped_rows dropped_rows; // for the row numbers of the diagnostics
} of_fit_input;

#endif
