/* The column hashes of a fit to a table. */
#ifndef OF_FIT_TABLE_FINGERPRINT_H
#define OF_FIT_TABLE_FINGERPRINT_H

#include "design/design.h"
#include "model/model.h"

/* Sets a hash, in `pool`, for each effect variable of `design`. A penalised fit gets none, because
 * it cannot be compared with another. */
[[nodiscard]] oddsfit_status of_hash_table_columns(of_design *design, of_pool *pool,
                                                   of_fingerprint *out);

#endif
