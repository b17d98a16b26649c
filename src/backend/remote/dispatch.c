/* Runs rounds, either directly or on behalf of job threads that proceed in lockstep. Only the
 * thread that called the library talks to the shards. */
#include "backend/remote/dispatch.h"

#include <omp.h>
#include <pthread.h>

constexpr int MAX_CONCURRENT_JOBS = 16;

typedef struct {
    of_shard_request *requests;
    int64_t count;
} request_list;

/* The state that the job threads share. `mutex` guards the last two fields and each job's
 * `pending`. */
typedef struct {
    of_job_fn *run;
    void *context;
    of_option_speller *speller; /* the calling thread's */
    pthread_mutex_t mutex;
    pthread_cond_t state_changed;
    int running_count; /* of the jobs that have not ended and are not waiting */
    bool has_failed;
} lockstep_group;

typedef struct {
    of_task task;
    lockstep_group *group;
    pthread_t thread;
    int index;
    oddsfit_status status;
    oddsfit_error error;
    request_list pending; /* empty unless the job is waiting for a round */
} lockstep_job;

/* Null except on a job's thread. */
static thread_local lockstep_job *current_job;

/* Sends the requests of all `lists` in one round, and reads their replies. */
static oddsfit_status run_round(const of_shards *shards, const request_list *lists, int list_count,
                                of_pool *pool)
{
    oddsfit_error *error = shards->rounds.task->error;
    of_serializer writer = of_make_writer(pool), reader;
    for (const request_list *list = lists; list < lists + list_count; list++)
        for (int64_t k = 0; k < list->count; k++) of_serialize_request(&writer, &list->requests[k]);
    OF_TRY(of_check_serializer(&writer, error));
    OF_TRY(of_run_round(&shards->rounds, &writer.output, pool, &reader));
    for (const request_list *list = lists; list < lists + list_count; list++)
        for (int64_t k = 0; k < list->count; k++) of_serialize_reply(&reader, &list->requests[k]);
    return of_check_serializer(&reader, error);
}

/* Blocks the job's thread until a round has included `requests`, or the group has failed. */
static oddsfit_status wait_for_round(lockstep_job *job, request_list requests)
{
    lockstep_group *group = job->group;
    pthread_mutex_lock(&group->mutex);
    job->pending = requests;
    group->running_count--;
    pthread_cond_broadcast(&group->state_changed);
    while (job->pending.count > 0) pthread_cond_wait(&group->state_changed, &group->mutex);
    const bool has_failed = group->has_failed;
    pthread_mutex_unlock(&group->mutex);
    return has_failed ? ODDSFIT_CANCELLED : ODDSFIT_OK;
}

oddsfit_status of_dispatch_requests(const of_shards *shards, of_shard_request *requests,
                                    int64_t count, of_pool *pool)
{
    const request_list list = {requests, count};
    return current_job ? wait_for_round(current_job, list) : run_round(shards, &list, 1, pool);
}

static void *run_job_thread(void *context)
{
    lockstep_job *job = current_job = context;
    lockstep_group *group = job->group;
    omp_set_num_threads(1); // so that OpenBLAS starts no threads of its own
    of_set_option_speller(group->speller);
    job->status = group->run(group->context, job->index, &job->task);
    pthread_mutex_lock(&group->mutex);
    group->has_failed |= job->status != ODDSFIT_OK;
    group->running_count--;
    pthread_cond_broadcast(&group->state_changed);
    pthread_mutex_unlock(&group->mutex);
    return nullptr;
}

/* Runs a round whenever no job is running, until all have ended. The caller holds the mutex. */
static oddsfit_status run_shared_rounds(const of_shards *shards, lockstep_group *group,
                                        lockstep_job *jobs, int job_count)
{
    oddsfit_status status = ODDSFIT_OK;
    for (;;) {
        while (group->running_count > 0) pthread_cond_wait(&group->state_changed, &group->mutex);
        request_list lists[MAX_CONCURRENT_JOBS] = {};
        for (int k = 0; k < job_count; k++) {
            if (jobs[k].pending.count > 0) lists[group->running_count++] = jobs[k].pending;
            jobs[k].pending.count = 0;
        }
        if (group->running_count == 0) return status;
        of_pool pool = {};
        if (!group->has_failed) status = run_round(shards, lists, group->running_count, &pool);
        of_free_pool(&pool);
        group->has_failed |= status != ODDSFIT_OK;
        pthread_cond_broadcast(&group->state_changed);
    }
}

/* Runs the `job_count` jobs from `first_index` on concurrently, and returns the first failure. */
static oddsfit_status run_job_batch(const of_shards *shards, lockstep_group *group, int first_index,
                                    int job_count)
{
    const of_task *task = shards->rounds.task;
    lockstep_job jobs[MAX_CONCURRENT_JOBS];
    int started_count = 0;
    pthread_mutex_lock(&group->mutex);
    for (; started_count < job_count; started_count++, group->running_count++) {
        lockstep_job *job = &jobs[started_count];
        *job = (lockstep_job){
            .task = of_make_quiet_task(task), .group = group, .index = first_index + started_count};
        job->task.thread_count = 1;
        job->task.error = &job->error;
        job->task.progress = nullptr;
        group->has_failed = pthread_create(&job->thread, nullptr, run_job_thread, job) != 0;
        if (group->has_failed) break;
    }
    oddsfit_status status = run_shared_rounds(shards, group, jobs, started_count);
    pthread_mutex_unlock(&group->mutex);
    for (lockstep_job *job = jobs; job < jobs + started_count; job++) {
        pthread_join(job->thread, nullptr);
        if (status == ODDSFIT_OK && job->status != ODDSFIT_OK && job->status != ODDSFIT_CANCELLED)
            status = OF_FAIL(task->error, job->status, "%s", job->error.message);
    }
    return status == ODDSFIT_OK && started_count < job_count ? of_fail_no_memory(task->error)
                                                             : status;
}

oddsfit_status of_run_in_lockstep(const of_shards *shards, int job_count, of_job_fn *run,
                                  void *context)
{
    lockstep_group group = {.run = run,
                            .context = context,
                            .speller = of_get_option_speller(),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .state_changed = PTHREAD_COND_INITIALIZER};
    oddsfit_status status = ODDSFIT_OK;
    for (int first = 0; first < job_count && status == ODDSFIT_OK; first += MAX_CONCURRENT_JOBS)
        status = run_job_batch(shards, &group, first,
                               (int)of_min(MAX_CONCURRENT_JOBS, job_count - first));
    pthread_cond_destroy(&group.state_changed);
    pthread_mutex_destroy(&group.mutex);
    return status;
}
