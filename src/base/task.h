/* The context of one call of the public API: its threads, its progress callback and its error. */
#ifndef OF_BASE_TASK_H
#define OF_BASE_TASK_H

#include "base/option_citation.h"
#include "base/parallel.h"

typedef struct {
    int thread_count;
    oddsfit_error *error; /* may be nullptr */
    bool is_quiet;        /* its iterations belong to an auxiliary fit, and are not reported */
    oddsfit_progress_fn *progress; /* may be nullptr */
    void *progress_context;
} of_task;

/* Returns a copy of `task` for an auxiliary fit, whose iterations are not reported. */
static inline of_task of_make_quiet_task(const of_task *task)
{
    of_task quiet_task = *task;
    quiet_task.is_quiet = true;
    return quiet_task;
}

/* Calls the progress callback, and fails with ODDSFIT_CANCELLED if that returns false. Only the
 * thread that owns the task may call this. */
[[nodiscard]] oddsfit_status of_report_progress(const of_task *task, oddsfit_progress progress);

[[nodiscard]] static inline oddsfit_status of_check_cancellation(const of_task *task)
{
    return of_report_progress(task, (oddsfit_progress){.stage = ODDSFIT_WORKING});
}

/* Returns the number of parts of at least `min_work` each, from 1 to the task's thread count. */
static inline int of_count_task_parts(const of_task *task, int64_t work, int64_t min_work)
{
    return of_count_threads(task->thread_count, work, min_work);
}

typedef oddsfit_status of_job_fn(void *context, int index, of_task *task);

/* Calls `run` for each index below `job_count`, with a quiet task of its own. If `is_concurrent`,
 * each job has one thread; otherwise the jobs run in order, each with all threads. The first
 * failure cancels the other jobs. */
[[nodiscard]] oddsfit_status of_run_jobs(const of_task *task, int job_count, bool is_concurrent,
                                         of_job_fn *run, void *context);

#endif
