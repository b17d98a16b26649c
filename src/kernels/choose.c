/* Run-time selection of the kernel set. */
#include "kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
extern const of_kernels of_kernels_avx512, of_kernels_avx2, of_kernels_baseline;

const of_kernels *of_get_supported_kernels(int index)
{
    static const of_kernels *const sets[] = {&of_kernels_avx512, &of_kernels_avx2,
                                             &of_kernels_baseline};
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    index += !avx512 + !avx2;
    return index < 3 ? sets[index] : nullptr;
}
#else
extern const of_kernels of_kernels_neon;

const of_kernels *of_get_supported_kernels(int index)
{
    return index == 0 ? &of_kernels_neon : nullptr;
}
#endif

oddsfit_status of_choose_kernels(const of_kernels **out, oddsfit_error *error)
{
    const char *requested_name = getenv("ODDSFIT_KERNELS");
    for (int index = 0; (*out = of_get_supported_kernels(index)) != nullptr; index++)
        if (!requested_name || !*requested_name || strcmp(requested_name, (*out)->name) == 0)
            return ODDSFIT_OK;
    return OF_FAIL(
        error, ODDSFIT_BAD_ARGUMENT,
        "ODDSFIT_KERNELS is '%.40s', which this processor does not support; unset it, or set "
        "it to %s",
        requested_name, of_get_supported_kernels(0)->name);
}
