/* Converts the caller's sparse matrix to the form that the kernels take: compressed sparse rows
 * with 64-bit starts, 32-bit indices and no duplicate entries. */
#ifndef OF_DESIGN_SPARSE_ROWS_H
#define OF_DESIGN_SPARSE_ROWS_H

#include "base/task.h"
#include "kernels/block.h"

/* Validates the structure of `x` but not its values. *out borrows the arrays that need no
 * conversion, and the others are in `pool`. */
[[nodiscard]] oddsfit_status of_convert_to_sparse_rows(const oddsfit_matrix *x, const of_task *task,
                                                       of_pool *pool, of_sparse_block *out);

#endif
