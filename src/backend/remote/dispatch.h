/* Sends requests to the shards. A round takes about as long for several requests as for one, so
 * concurrent jobs share their rounds. */
#ifndef OF_BACKEND_REMOTE_DISPATCH_H
#define OF_BACKEND_REMOTE_DISPATCH_H

#include "backend/remote/requests.h"
#include "table/rounds.h"

/* The solver's description of the shards, and its connection to them. */
typedef struct of_shards {
    of_rounds rounds;
    int64_t row_count;   /* of all shards together */
    int64_t shard_count; /* of those that have rows */
    of_standardisation standardisation;
} of_shards;

/* Runs `count` requests in one round, and fills in their replies. Records are in `pool`. */
[[nodiscard]] oddsfit_status of_dispatch_requests(const of_shards *shards,
                                                  of_shard_request *requests, int64_t count,
                                                  of_pool *pool);

/* As of_run_jobs, but concurrent jobs share their rounds. A round starts when every job has ended
 * or is waiting for a reply, so the results do not depend on timing. The jobs' replies must have no
 * records. */
[[nodiscard]] oddsfit_status of_run_in_lockstep(const of_shards *shards, int job_count,
                                                of_job_fn *run, void *context);

#endif
