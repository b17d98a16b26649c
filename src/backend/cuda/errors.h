/* Converts the device's errors to the library's. */
#ifndef OF_BACKEND_CUDA_ERRORS_H
#define OF_BACKEND_CUDA_ERRORS_H

#include "backend/cuda/device_ops.h"
#include "base/task.h"

/* Returns ODDSFIT_OK if `gpu_error` has no message. */
[[nodiscard]] static inline oddsfit_status of_convert_gpu_error(of_gpu_error gpu_error,
                                                                oddsfit_error *error)
{
    if (!gpu_error.message) return ODDSFIT_OK;
    if (gpu_error.is_out_of_memory)
        return OF_FAIL(error, ODDSFIT_NO_MEMORY,
                       "the GPU is out of memory; free some, or use " OF_CITE_VALUE(device, "cpu"));
    return OF_FAIL(
        error, ODDSFIT_DEVICE,
        "CUDA failed: %s; check the GPU and its driver with nvidia-smi, or use " OF_CITE_VALUE(
            device, "cpu"),
        gpu_error.message);
}

#endif
