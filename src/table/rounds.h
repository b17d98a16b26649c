/* A round of the shard protocol: the solver sends one request to all shards, and receives their
 * merged reply. */
#ifndef OF_TABLE_ROUNDS_H
#define OF_TABLE_ROUNDS_H

#include "base/serializer.h"
#include "base/task.h"
#include "oddsfit_shards.h"

/* A request contains the complete state of the fit, so a lost shard can be saved again and reply to
 * any round. */
typedef struct {
    int64_t log_length, operations_length;
    const char *log;        /* the merged replies from which the design has been learned */
    const char *operations; /* the passes to run, once the design is complete; or nullptr */
} of_round_request;

/* The solver's connection to the shards. */
typedef struct {
    oddsfit_ask_fn *send_request;
    void *context;
    const of_task *task;
    of_text log;
    of_text *coverage; /* the shards of the first round and their digests; empty before it */
} of_rounds;

/* Runs one round. `operations` may be nullptr. *reply is a reader of memory in `pool`. It fails
 * unless each shard of the first round has replied exactly once, with the same rows. */
[[nodiscard]] oddsfit_status of_run_round(const of_rounds *rounds, const of_text *operations,
                                          of_pool *pool, of_serializer *reply);

/* Writes the record that identifies a shard and its rows, with which each of its replies starts. */
void of_write_coverage(of_serializer *reply, int64_t shard_number, uint64_t digest);

/* Parses a request on a shard, and checks its release. *request points into a copy in `pool`. */
[[nodiscard]] oddsfit_status of_parse_round_request(const char *message, size_t length,
                                                    of_pool *pool, of_round_request *request,
                                                    oddsfit_error *error);

#endif
