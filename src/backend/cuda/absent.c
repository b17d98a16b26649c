/* Replaces device.cu in a build without CUDA. */
#include "backend/cuda/device_ops.h"

const of_gpu_ops *of_get_gpu_ops(void) { return nullptr; }
