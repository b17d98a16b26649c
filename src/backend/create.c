/* Chooses between the CPU and CUDA back ends. */
#include "backend/create.h"

#include "backend/cpu/cpu.h"
#include "backend/cuda/cuda_backend.h"

oddsfit_status of_check_device_available(oddsfit_device device, oddsfit_error *error)
{
    return device == ODDSFIT_CPU ? ODDSFIT_OK : of_check_cuda_available(error);
}

oddsfit_status of_create_backend(const of_source *source, const of_backend_settings *settings,
                                 const of_task *task, of_backend **backend)
{
    return settings->device == ODDSFIT_CPU
               ? of_create_cpu_backend(source, settings, task, backend)
               : of_create_cuda_backend(source, settings, task, backend);
}
