/* Chooses the centres and scales that standardise a back end's columns. */
#ifndef OF_BACKEND_STANDARDISATION_H
#define OF_BACKEND_STANDARDISATION_H

#include "backend/backend.h"
#include "design/source.h"

constexpr int OF_STANDARDISATION_ROWS = 47;

/* Samples up to OF_STANDARDISATION_ROWS evenly spread rows, and returns their number. It sets
 * values[j * OF_STANDARDISATION_ROWS + k] to dense column j in the k-th of them. `scratch` is for
 * the source. */
int of_sample_dense_columns(const of_source *source, void *scratch, double *values);

/* Returns the standardisation for such a sample of `count` rows, and overwrites `values`. Coded
 * columns are left unchanged. Check pool->has_failed. */
of_standardisation of_estimate_standardisation(const of_source *source, double *values, int count,
                                               const of_task *task, of_pool *pool);

/* Sets the back end's centre, scale and median. Its column j takes entry columns[j] of
 * `standardisation`, or entry j if `columns` is nullptr. Check pool->has_failed. */
void of_set_standardisation(of_backend *backend, of_standardisation standardisation,
                            const int64_t *columns, of_pool *pool);

#endif
