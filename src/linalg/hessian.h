/* Storage for a symmetric Hessian, which a back end fills and a linear solver factors in place.
 *
 * No row of the data has two levels of one factor, so the factor's columns form a diagonal block D
 * of the Hessian. The other columns are the border. With the block ordered first,
 *
 *     H = [ D   B ]
 *         [ B'  C ],
 *
 * and the storage is linear in the number of levels. A dense Hessian is C alone. */
#ifndef OF_LINALG_HESSIAN_H
#define OF_LINALG_HESSIAN_H

#include "base/parallel.h"

typedef enum : uint8_t { OF_HESSIAN_DENSE, OF_HESSIAN_BORDERED } of_hessian_structure;

typedef struct {
    of_hessian_structure structure;
    int64_t size;
    of_range block;         // the columns of D; empty if the structure is dense
    int64_t block_size;     // their number
    int64_t border_size;    // the number of other columns, which keep their order in B and C
    double *block_diagonal; // D
    double *coupling;       // B, column-major
    double *dense;          // the upper triangle of C, column-major
} of_hessian;

/* Allocates a zero Hessian, which is dense if `block` is empty. Check pool->has_failed. */
of_hessian of_create_hessian(int64_t size, of_range block, of_pool *pool);
void of_free_hessian(const of_hessian *hessian, of_pool *pool);

static inline bool of_is_in_range(of_range range, int64_t index)
{
    return index >= range.first && index < range.end;
}

/* Returns the position in the border of a column outside the block. */
static inline int64_t of_get_border_index(const of_hessian *hessian, int64_t column)
{
    return column < hessian->block.first ? column : column - hessian->block_size;
}

/* The inverse of of_get_border_index. */
static inline int64_t of_get_border_column(const of_hessian *hessian, int64_t border_index)
{
    return border_index < hessian->block.first ? border_index : border_index + hessian->block_size;
}

/* Returns the column at `position` in the elimination order: the block, and then the border. */
static inline int64_t of_get_eliminated_column(const of_hessian *hessian, int64_t position)
{
    return position < hessian->block_size
               ? hessian->block.first + position
               : of_get_border_column(hessian, position - hessian->block_size);
}

/* Returns the address of H[column, column]. */
static inline double *of_get_diagonal_entry(const of_hessian *hessian, int64_t column)
{
    if (of_is_in_range(hessian->block, column))
        return &hessian->block_diagonal[column - hessian->block.first];
    return &hessian->dense[of_get_border_index(hessian, column) * (hessian->border_size + 1)];
}

/* H *= factor */
void of_scale_hessian(const of_hessian *hessian, double factor, int thread_count);

#endif
