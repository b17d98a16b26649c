/* Runs independent jobs, such as the folds of cross-validation, each with a task of its own. */
#include "base/task.h"

#include <omp.h>
#include <stdatomic.h>

typedef struct {
    const of_task *task;
    of_job_fn *run;
    void *context;
    of_option_speller *speller; /* of the calling thread */
    atomic_int status;          /* the first failure */
} job_batch;

typedef struct {
    job_batch *batch;
    bool is_on_calling_thread;
} job_context;

/* A job's progress callback. It cancels the job if another one has failed. */
static bool forward_progress(const oddsfit_progress *progress, void *context)
{
    const job_context *job = context;
    const of_task *parent = job->batch->task;
    if (job->is_on_calling_thread && parent->progress &&
        !parent->progress(progress, parent->progress_context))
        return false;
    return atomic_load(&job->batch->status) == ODDSFIT_OK;
}

static void run_job(job_context job, int index, int thread_count)
{
    job_batch *batch = job.batch;
    if (atomic_load(&batch->status) != ODDSFIT_OK) return;
    oddsfit_error error = {};
    of_task task = of_make_quiet_task(batch->task);
    task.thread_count = thread_count;
    task.error = &error;
    task.progress = forward_progress;
    task.progress_context = &job;
    of_option_speller *previous_speller = of_get_option_speller();
    of_set_option_speller(batch->speller);
    const oddsfit_status status = batch->run(batch->context, index, &task);
    of_set_option_speller(previous_speller);
    int expected = ODDSFIT_OK;
    if (status != ODDSFIT_OK && atomic_compare_exchange_strong(&batch->status, &expected, status))
        of_set_error_message(batch->task->error, "%s", error.message);
}

oddsfit_status of_run_jobs(const of_task *task, int job_count, bool is_concurrent, of_job_fn *run,
                           void *context)
{
    job_batch batch = {task, run, context, of_get_option_speller(), ODDSFIT_OK};
    if (!is_concurrent || task->thread_count == 1) {
        for (int k = 0; k < job_count; k++)
            run_job((job_context){&batch, true}, k, task->thread_count);
        return (oddsfit_status)batch.status;
    }
#pragma omp parallel for schedule(dynamic)                                                         \
    num_threads(of_get_team_size(of_min(task->thread_count, job_count)))
    for (int k = 0; k < job_count; k++)
        run_job((job_context){&batch, omp_get_thread_num() == 0}, k, 1);
    return (oddsfit_status)batch.status;
}
