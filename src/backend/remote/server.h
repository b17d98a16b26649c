/* A shard's side of the remote back end: it runs the solver's requests on the shard's own rows. */
#ifndef OF_BACKEND_REMOTE_SERVER_H
#define OF_BACKEND_REMOTE_SERVER_H

#include "backend/remote/requests.h"
#include "base/dictionary.h"
#include "design/folds.h"

typedef struct {
    const of_task *task;
    int64_t shard_index;
    const of_source *source;
    of_standardisation standardisation; /* the one that all shards share */

    /* Each row's cluster, as a code of `cluster_labels`; nullptr if there are no clusters. */
    const of_row_groups *cluster_codes;
    const of_dictionary *cluster_labels;

    /* The arguments of of_assign_shard_folds. */
    of_fold_settings fold_settings;
    const of_row_groups *preassigned_folds;
    bool has_frequency_weights;
    of_folds folds; /* {} until a request needs them */
} of_shard_server;

/* Reads and runs all `requests`, and writes their replies in the same order. The folds are
 * allocated in the pool of `requests`. */
[[nodiscard]] oddsfit_status of_serve_requests(of_shard_server *server, of_serializer *requests,
                                               of_serializer *replies);

#endif
