/* Variance estimators: each turns a solved problem into the covariance of its coefficients. */
#ifndef OF_INFERENCE_VARIANCE_H
#define OF_INFERENCE_VARIANCE_H

#include "design/row_groups.h"
#include "inference/covariance.h"
#include "solver/problem.h"

typedef struct {
    bool has_sampling_weights;     // each row is one independent unit, whatever its weight
    const of_row_groups *clusters; // for the clustered estimator
} of_variance_settings;

typedef struct {
    const char *name; // in results and model files
    /* `problem` is at the estimate, with its expected information factored. The covariance is in
     * the units of the data, has no null directions yet, and is allocated in `pool`. */
    oddsfit_status (*estimate_covariance)(const of_variance_settings *settings, of_problem *problem,
                                          of_pool *pool, of_covariance *covariance);
} of_variance_ops;

/* Returns the estimator of `kind`, or nullptr for ODDSFIT_COV_DEFAULT and past the last kind. */
const of_variance_ops *of_get_variance_estimator(oddsfit_covariance kind);

#endif
