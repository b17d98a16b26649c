/* Management of OpenBLAS's process-wide state: its work buffers and its thread pool. */
#ifndef OF_BASE_BLAS_H
#define OF_BASE_BLAS_H

#include "base/base.h"

/* Makes OpenBLAS safe to call from *thread_count threads, each of which computes serially. Under an
 * address-space limit it may lower *thread_count, and fails if the limit does not allow one thread.
 * After success, call of_release_blas with the resulting count. */
[[nodiscard]] oddsfit_status of_acquire_blas(int *thread_count, oddsfit_error *error);
/* Ends the use of OpenBLAS by `thread_count` threads. The last user restores its pool size. */
void of_release_blas(int thread_count);

#endif
