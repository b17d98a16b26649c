/* The full covariance matrix that callers and model files see: p x p, with NaN in the rows and
 * columns of the coefficients that are not finite. For a large compact covariance, computing it
 * would take longer than the fit, so that is deferred until a caller requests it. */
#ifndef OF_MODEL_COVARIANCE_MATRIX_H
#define OF_MODEL_COVARIANCE_MATRIX_H

#include "base/task.h"
#include "model/model.h"

/* Whether the model, which has a covariance, computes its matrix only on request. */
bool of_is_covariance_matrix_deferred(const oddsfit_model *model);

/* Gives the model the matrix of model->covariance, computed now unless it is deferred. A triangular
 * root must not have its null directions yet. */
[[nodiscard]] oddsfit_status of_add_covariance_matrix(oddsfit_model *model, const of_task *task);

/* Gives the model a finished matrix, which model->pool owns. The pool tells whether it failed. */
void of_adopt_covariance_matrix(oddsfit_model *model, double *entries);

/* Returns the matrix. Threads may call this concurrently. If the matrix is deferred, the first call
 * computes it, and so needs BLAS to be acquired. */
const double *of_get_covariance_matrix(const oddsfit_model *model);

#endif
