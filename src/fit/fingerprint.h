/* The column hashes of a model's fingerprint, which cover a few evenly spaced runs of rows. A
 * column's hash is the sum of its cells' hashes, so it can be merged over shards. */
#ifndef OF_FIT_FINGERPRINT_H
#define OF_FIT_FINGERPRINT_H

#include "base/task.h"
#include "design/source.h"
#include "model/model.h"

constexpr int64_t OF_HASHED_RUN_COUNT = 8;
constexpr int64_t OF_HASHED_RUN_LENGTH = 8;

/* Returns the rows of run `index`. */
static inline of_range of_get_hashed_run(int64_t row_count, int64_t index)
{
    const int64_t first = row_count * index / OF_HASHED_RUN_COUNT;
    const int64_t next = row_count * (index + 1) / OF_HASHED_RUN_COUNT;
    return (of_range){first, of_min(first + OF_HASHED_RUN_LENGTH, next)};
}

/* Returns the hash of a numeric cell. That of 0 is 0, so sparse and dense matrices agree. */
int64_t of_hash_number(int64_t row, double value);

/* Sets the model's hashes of the columns of `source` other than the intercept, and of its offset.
 */
[[nodiscard]] oddsfit_status of_hash_source_columns(const of_source *source, const of_task *task,
                                                    oddsfit_model *model);

#endif
