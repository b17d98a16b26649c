/* The back end whose rows are in shards, on any machines. */
#ifndef OF_BACKEND_REMOTE_REMOTE_H
#define OF_BACKEND_REMOTE_REMOTE_H

#include "backend/remote/dispatch.h"
#include "design/source.h"

/* Creates a back end on the shards' rows in `fold`, which borrows `shards` and `task`. `source`
 * describes the shards' columns, or is the null source of those; its rows are not read. The caller
 * destroys *backend, even after a failure. */
[[nodiscard]] oddsfit_status of_create_remote_backend(const of_shards *shards,
                                                      const of_source *source,
                                                      const of_backend_settings *settings,
                                                      of_fold_selection fold, const of_task *task,
                                                      of_backend **backend);

#endif
