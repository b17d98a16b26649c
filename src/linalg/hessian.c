/* Allocation and scaling of Hessians. */
#include "linalg/hessian.h"

#include "linalg/algebra.h"

of_hessian of_create_hessian(int64_t size, of_range block, of_pool *pool)
{
    const int64_t block_size = block.end - block.first, border_size = size - block_size;
    of_hessian hessian = {.structure = OF_HESSIAN_DENSE,
                          .size = size,
                          .border_size = border_size,
                          .dense = OF_NEW(pool, double, (border_size * border_size))};
    if (block_size == 0) return hessian;
    hessian.structure = OF_HESSIAN_BORDERED;
    hessian.block = block;
    hessian.block_size = block_size;
    hessian.block_diagonal = OF_NEW(pool, double, block_size);
    hessian.coupling = OF_NEW(pool, double, (block_size * border_size));
    return hessian;
}

void of_free_hessian(const of_hessian *hessian, of_pool *pool)
{
    of_free_allocation(pool, hessian->block_diagonal);
    of_free_allocation(pool, hessian->coupling);
    of_free_allocation(pool, hessian->dense);
}

void of_scale_hessian(const of_hessian *hessian, double factor, int thread_count)
{
    of_scale_vector(hessian->block_size, factor, hessian->block_diagonal);
    of_scale_vector(hessian->block_size * hessian->border_size, factor, hessian->coupling);
    of_scale_triangle(thread_count, hessian->border_size, factor, hessian->dense,
                      hessian->border_size);
}
