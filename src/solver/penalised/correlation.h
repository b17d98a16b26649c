/* One correlation matrix of the columns, shared by all classes of a multinomial ridge fit.
 *
 * Class k's block of the Hessian is approximated by D^1/2 C D^1/2, where D is the block's own
 * diagonal, centred and with the ridge. With equal diagonals this is a Kronecker product. It costs
 * one Gram matrix and one Cholesky factor, however many classes there are. */
#ifndef OF_SOLVER_PENALISED_CORRELATION_H
#define OF_SOLVER_PENALISED_CORRELATION_H

#include "backend/backend.h"

typedef struct {
    const of_backend *backend; /* must have an intercept, which these matrices omit */
    const of_task *task;
    double *matrix; /* the correlations; null until they are measured */
    double *factor; /* of C */
    double *data_weights, *min_pivots, *pivots;
    bool *is_omitted;
} of_correlation;

/* Measures the correlations on one run of rows in `sample_interval`. */
[[nodiscard]] oddsfit_status of_measure_correlation(of_backend *backend, int64_t sample_interval,
                                                    const of_task *task, of_pool *pool,
                                                    of_correlation *out);

/* Factors C, from each coefficient's centred curvature and its entry of 1 / D. */
[[nodiscard]] oddsfit_status of_factor_correlation(const of_correlation *correlation,
                                                   const double *variance,
                                                   const double *inverse_diagonal);

/* Multiplies each class's slopes in `v` by the inverse of C. */
void of_solve_correlation(const of_correlation *correlation, double *v);

#endif
