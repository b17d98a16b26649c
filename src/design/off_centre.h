/* Sparse columns are not centred, because centring would make them dense. But an uncentred column
 * whose mean is large relative to its standard deviation, such as a year or a timestamp, is nearly
 * collinear with the intercept and loses precision. Such a column has no zeros, so it is presented
 * as a dense column, which is centred. */
#ifndef OF_DESIGN_OFF_CENTRE_H
#define OF_DESIGN_OFF_CENTRE_H

#include "base/task.h"
#include "design/source.h"

/* `x` has all sparse rows of `source`, and `weights` may be null. *out is a copy of `source`, or a
 * view of it whose memory is in `pool`. */
[[nodiscard]] oddsfit_status of_densify_off_centre_columns(const of_source *source,
                                                           of_sparse_block x, const double *weights,
                                                           const of_task *task, of_pool *pool,
                                                           of_source *out);

#endif
