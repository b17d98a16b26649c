/* The public functions for the version of the library and for its worker threads. */
#include "base/parallel.h"
#include "base/resources.h"

#include <omp.h>
#include <pthread.h>

const char *oddsfit_version(void) { return ODDSFIT_VERSION; }

void oddsfit_release_threads(void)
{
    omp_pause_resource_all(omp_pause_hard);
    of_limit_team_size(0);
}

static int64_t cpu_quota;

static void cache_cpu_quota(void) { cpu_quota = of_get_cpu_quota(""); }

int oddsfit_get_default_thread_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, cache_cpu_quota);
    /* OpenMP computes its default at start-up, but the CPU affinity can change later. */
    return (int)of_min(of_min(omp_get_max_threads(), omp_get_num_procs()), cpu_quota);
}
