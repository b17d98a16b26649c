/* The back end for an NVIDIA GPU.
 *
 * The device runs the passes that a solver repeats. The back end owns a CPU back end on the same
 * source, which provides the standardisation and the totals, and runs the infrequent operations:
 * score products and the separation check. If the rows are in device memory, it downloads them. */
#ifndef OF_BACKEND_CUDA_CUDA_BACKEND_H
#define OF_BACKEND_CUDA_CUDA_BACKEND_H

#include "backend/backend.h"
#include "design/source.h"

/* Fails with ODDSFIT_DEVICE unless this build has CUDA and the driver works. */
[[nodiscard]] oddsfit_status of_check_cuda_available(oddsfit_error *error);

/* Implements of_create_backend for ODDSFIT_CUDA. */
[[nodiscard]] oddsfit_status of_create_cuda_backend(const of_source *source,
                                                    const of_backend_settings *settings,
                                                    const of_task *task, of_backend **backend);

#endif
