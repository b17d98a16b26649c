/* The back end that runs passes on this machine's cores. This is its only public header. */
#ifndef OF_BACKEND_CPU_CPU_H
#define OF_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "backend/exclusion_mask.h"
#include "design/source.h"

/* Creates a back end that borrows `source` and `task`, whatever settings->device is. Fails with
 * ODDSFIT_BAD_DATA if an outcome or a weight is invalid. The caller destroys *backend, even after a
 * failure. */
[[nodiscard]] oddsfit_status of_create_cpu_backend(const of_source *source,
                                                   const of_backend_settings *settings,
                                                   const of_task *task, of_backend **backend);

/* The same for one shard of the data, without totals. It takes `standardisation` and `columns` as
 * of_set_standardisation does. Each `shard_index` gives different samples. */
[[nodiscard]] oddsfit_status of_create_shard_backend(const of_source *source,
                                                     const of_family *family,
                                                     of_standardisation standardisation,
                                                     const int64_t *columns, int64_t shard_index,
                                                     const of_task *task, of_backend **backend);

/* The remaining functions take a CPU back end. */

/* Sets backend->totals to the sums over the rows, which of_finish_totals must complete. */
[[nodiscard]] oddsfit_status of_sum_outcome_totals(of_backend *backend, bool needs_fingerprint);

/* Writes the score rows (backend/score_rows.h) at `theta` of the clusters with identifiers below
 * `cluster_count`. */
[[nodiscard]] oddsfit_status of_compute_cluster_scores(of_backend *backend, const double *theta,
                                                       const of_row_groups *clusters,
                                                       int64_t cluster_count, double *scores);

const of_source *of_get_cpu_source(const of_backend *backend);
const of_exclusion_mask *of_get_cpu_exclusion_mask(const of_backend *backend);
/* Returns the run length that replaces a 0 in an of_row_sample. */
int64_t of_get_cpu_run_length(const of_backend *backend);

#endif
