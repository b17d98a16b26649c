/* A source for a matrix in device memory. Passes read it there, and other code downloads blocks. */
#ifndef OF_BACKEND_CUDA_RESIDENT_H
#define OF_BACKEND_CUDA_RESIDENT_H

#include "design/source.h"

/* If `device` is ODDSFIT_CUDA, fails if any array of `data` other than x is in device memory. */
[[nodiscard]] oddsfit_status of_require_host_arrays(const oddsfit_arrays *data,
                                                    oddsfit_device device, oddsfit_error *error);

/* If `device` is ODDSFIT_CUDA and `x` is in device memory, changes `source`, which was made from
 * `x`, to read it there. */
[[nodiscard]] oddsfit_status of_use_resident_matrix(const oddsfit_matrix *x, oddsfit_device device,
                                                    of_pool *pool, of_source *source,
                                                    oddsfit_error *error);

/* read_block cannot fail, so this reports afterwards whether a download for `source` did. */
[[nodiscard]] oddsfit_status of_check_downloads(const of_source *source, oddsfit_error *error);

/* If `source`, or a source that it reweights, reads a resident matrix, sets *device to the index of
 * its GPU. Returns that matrix, or nullptr if there is none or `source` has no columns. */
const oddsfit_matrix *of_find_resident_matrix(const of_source *source, int *device);

#endif
