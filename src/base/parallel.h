/* Team sizes for OpenMP regions, and parallel loops whose sums do not depend on the scheduling. */
#ifndef OF_BASE_PARALLEL_H
#define OF_BASE_PARALLEL_H

#include "base/base.h"

/* Returns the value for the num_threads clause of a region that has work for `part_count` threads.
 *
 * libgomp terminates the threads that a team does not use, and creates them again for the next
 * larger team, at tens of microseconds each. So a team has either one thread or at least as many as
 * the calling thread's previous team. The division of the work must depend only on `part_count`. */
int of_get_team_size(int64_t part_count);
/* Limits the number of idle threads that the calling thread's later teams include. */
void of_limit_team_size(int max_thread_count);

/* Returns the number of parts of at least `min_work` each, from 1 to `thread_count`. */
static inline int of_count_threads(int thread_count, int64_t work, int64_t min_work)
{
    return (int)of_max(1, of_min(thread_count, work / min_work));
}

/* Returns the part count for a loop that takes about a nanosecond for each of `length` elements.
 * A region's overhead hardly depends on the part count, so once a region is faster than the serial
 * loop, its parts can be small. */
static inline int of_count_vector_parts(int thread_count, int64_t length)
{
    return length < 8192 ? 1 : of_count_threads(thread_count, length, 1024);
}

/* The half-open interval [first, end). */
typedef struct {
    int64_t first, end;
} of_range;

/* Returns range `part` of the `part_count` nearly equal ranges that partition [0, length). */
static inline of_range of_get_range(int64_t length, int64_t part, int64_t part_count)
{
    return (of_range){length * part / part_count, length * (part + 1) / part_count};
}

/* Up to two sums over a range, whose meaning the caller of of_run_ranges defines. */
typedef struct {
    double values[2];
} of_range_sums;

typedef of_range_sums of_range_fn(const void *context, of_range range);

/* Calls `run` in parallel on at most `part_count` ranges that partition [0, length), and adds the
 * results in the order of the ranges. With one part it starts no parallel region. */
of_range_sums of_run_ranges(int part_count, int64_t length, of_range_fn *run, const void *context);

/* memset to 0 and memcpy for `length` doubles, on up to `thread_count` threads. */
void of_clear_in_parallel(int thread_count, int64_t length, double *values);
void of_copy_in_parallel(int thread_count, int64_t length, const double *source, double *target);

#endif
