/* Creates the back end for local data, on the CPU or on a GPU. */
#ifndef OF_BACKEND_CREATE_H
#define OF_BACKEND_CREATE_H

#include "backend/backend.h"
#include "design/source.h"

/* Fails with ODDSFIT_DEVICE if this build or this machine cannot use `device`. */
[[nodiscard]] oddsfit_status of_check_device_available(oddsfit_device device, oddsfit_error *error);

/* Creates a back end on settings->device, which borrows `source` and `task`. A family without CUDA
 * kernels runs on the CPU, unless the source's matrix is in device memory, which is an error. The
 * caller destroys *backend, even after a failure. */
[[nodiscard]] oddsfit_status of_create_backend(const of_source *source,
                                               const of_backend_settings *settings,
                                               const of_task *task, of_backend **backend);

#endif
