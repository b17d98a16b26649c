/* The last all-reduce in learning a design from shards. The driver and the shards both run it. */
#ifndef OF_FIT_SHARD_SUMMARY_H
#define OF_FIT_SHARD_SUMMARY_H

#include "backend/remote/dispatch.h"
#include "design/design.h"
#include "model/model.h"

/* Merges the column ranges, the counts by class and `fingerprint` over the shards, and sets every
 * field of `shards` except its rounds. */
[[nodiscard]] oddsfit_status of_summarise_shards(of_design *design, of_fingerprint *fingerprint,
                                                 of_shards *shards);

#endif
