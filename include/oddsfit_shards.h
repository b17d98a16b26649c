/* Fitting to rows that are partitioned into shards, on any number of machines. The library computes
 * the statistics, and the caller transports its messages:
 *
 *   1. On each shard's machine, oddsfit_save_shard stores the rows in a local file.
 *   2. On one machine, oddsfit_fit_shards fits the model. It calls `ask` once for each round.
 *   3. `ask` runs oddsfit_answer on every shard, and combines the replies by oddsfit_merge_answers.
 *
 * All calls must have the same formula, the same options except for the threads, and the same
 * release of the library. Messages are not authenticated, so the transport must be trusted. */
#ifndef ODDSFIT_SHARDS_H
#define ODDSFIT_SHARDS_H

#include "oddsfit.h"

/* Copies the stream, which may be empty, to a new file, which the caller deletes after the fit.
 * Each shard has a distinct `number`, counted from 0. A lost file may be saved again at any time,
 * and the fit continues if *digest is unchanged. Ordered dictionaries are treated as plain
 * strings. */
ODDSFIT_API oddsfit_status oddsfit_save_shard(struct ArrowArrayStream *stream, const char *formula,
                                              const oddsfit_options *options, int64_t number,
                                              const char *path, uint64_t *digest,
                                              oddsfit_error *err);

/* Computes the reply of the shard at `path` to a request. A request may be repeated, but calls on
 * one file must not overlap. ODDSFIT_IO means that the file is lost; any other failure ends the
 * fit. */
ODDSFIT_API oddsfit_status oddsfit_answer(const char *path, const char *formula,
                                          const oddsfit_options *options, const char *request,
                                          size_t length, oddsfit_write_fn *write, void *context,
                                          oddsfit_error *err);

/* Merges one or more replies in the given order. The result is itself a reply. */
ODDSFIT_API oddsfit_status oddsfit_merge_answers(const char *const *answers, const size_t *lengths,
                                                 int64_t count, oddsfit_write_fn *write,
                                                 void *context, oddsfit_error *err);

/* Passes the merged replies of all shards to `reply`, or returns false to cancel the fit. It runs
 * on the thread that called the library. The fit fails with ODDSFIT_BAD_DATA unless every round has
 * exactly one reply from each shard of the first round, with the same digest. */
typedef bool oddsfit_ask_fn(const char *request, size_t length, oddsfit_write_fn *reply,
                            void *reply_context, void *context);

/* As oddsfit_fit_arrow. `columns` has the schema of the shards, and its rows are not read. Options
 * that need individual rows or very many rounds are errors: gradient descent, Firth's method,
 * marginal effects, risks, crude estimates, diagnostics, plots and validation. */
ODDSFIT_API oddsfit_status oddsfit_fit_shards(struct ArrowArrayStream *columns, const char *formula,
                                              const oddsfit_options *options, oddsfit_ask_fn *ask,
                                              void *context, oddsfit_model **out,
                                              oddsfit_error *err);

#endif
