/* A worker's side of a distributed fit. It keeps no state between requests except the shard's file.
 */
#ifndef OF_FIT_SHARD_WORKER_H
#define OF_FIT_SHARD_WORKER_H

#include "base/task.h"
#include "design/settings.h"
#include "io/reader_settings.h"

/* These must be the same as in the driver's fit. */
typedef struct {
    const char *formula;
    of_reader_settings reader;
    of_design_settings design;
} of_shard_settings;

/* Writes the columns of `arrow_stream` that the fit needs to the file `path`, as shard
 * `shard_number`, and sets *digest to the hash of its contents. */
[[nodiscard]] oddsfit_status of_save_shard(struct ArrowArrayStream *arrow_stream,
                                           const of_shard_settings *settings, int64_t shard_number,
                                           const char *path, const of_task *task, uint64_t *digest);

/* Runs one request of the driver on the shard at `path`, and passes the reply to `write`. */
[[nodiscard]] oddsfit_status
of_reply_to_request(const char *path, const of_shard_settings *settings, const char *request,
                    size_t length, const of_task *task, oddsfit_write_fn *write, void *context);

#endif
