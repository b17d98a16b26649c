/* OpenMP team sizes, and deterministic parallel loops over ranges of indices. */
#include "base/parallel.h"

#include <string.h>

constexpr int MAX_RANGE_COUNT = 256;
constexpr int64_t MIN_COPY_LENGTH = 16'384; // doubles for each thread

static thread_local int previous_team_size = 1; // libgomp has a pool for each calling thread

int of_get_team_size(int64_t part_count)
{
    if (part_count <= 1) return 1;
    return previous_team_size = (int)of_max(previous_team_size, part_count);
}

void of_limit_team_size(int max_thread_count)
{
    // A task on one thread starts no team, and so leaves libgomp's pool as it is.
    if (max_thread_count != 1)
        previous_team_size = (int)of_min(previous_team_size, max_thread_count);
}

of_range_sums of_run_ranges(int part_count, int64_t length, of_range_fn *run, const void *context)
{
    if (part_count == 1) return run(context, (of_range){0, length});
    of_range_sums partial_sums[MAX_RANGE_COUNT], total = {};
    part_count = (int)of_min(part_count, MAX_RANGE_COUNT);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++)
        partial_sums[part] = run(context, of_get_range(length, part, part_count));
    for (int part = 0; part < part_count; part++)
        for (int k = 0; k < 2; k++) total.values[k] += partial_sums[part].values[k];
    return total;
}

typedef struct {
    const double *source; // nullptr for zeros
    double *target;
} copy_job;

static of_range_sums copy_range(const void *context, of_range range)
{
    const copy_job *job = context;
    const size_t byte_count = (size_t)(range.end - range.first) * sizeof(double);
    if (job->source)
        memcpy(job->target + range.first, job->source + range.first, byte_count);
    else
        memset(job->target + range.first, 0, byte_count);
    return (of_range_sums){};
}

void of_copy_in_parallel(int thread_count, int64_t length, const double *source, double *target)
{
    of_run_ranges(of_count_threads(thread_count, length, MIN_COPY_LENGTH), length, copy_range,
                  &(copy_job){source, target});
}

void of_clear_in_parallel(int thread_count, int64_t length, double *values)
{
    of_copy_in_parallel(thread_count, length, nullptr, values);
}
