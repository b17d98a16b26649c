/* Packs coefficients, and multiplies the dense, coded and sparse parts of a block by them. */
#include "backend/packed_vectors.h"

oddsfit_status of_init_column_layout(of_column_layout *layout, const of_source *source,
                                     of_pool *pool, oddsfit_error *error)
{
    *layout =
        (of_column_layout){.source = source, .slot_count = of_count_slots(source->dense_count)};
    OF_TRY(of_choose_kernels(&layout->kernels, error));
    layout->slot = OF_NEW(pool, int64_t, source->dense_count);
    layout->centre = OF_NEW(pool, double, layout->slot_count);
    layout->scale = OF_NEW(pool, double, layout->slot_count);
    if (pool->has_failed) return of_fail_no_memory(error);
    for (int64_t j = 0; j < source->dense_count; j++) {
        layout->slot[j] =
            of_get_slot(layout->kernels, source->is_row_major, source->dense_count, j);
        layout->scale[layout->slot[j]] = 1;
    }
    return ODDSFIT_OK;
}

of_packed_vectors of_create_packed_vectors(const of_column_layout *layout, int64_t count,
                                           of_pool *pool)
{
    return (of_packed_vectors){
        .count = count,
        .constant = OF_NEW(pool, double, count),
        .dense = OF_NEW(pool, double, (count * layout->slot_count)),
        .coded = OF_NEW(pool, double, (layout->source->coded_count + 1) * count + OF_SLOT_GROUP)};
}

void of_pack_coefficients(of_packed_vectors *vectors, const of_column_layout *layout,
                          const double *theta)
{
    const of_source *source = layout->source;
    const int64_t count = vectors->count, column_count = source->column_count;
    for (int64_t k = 0; k < count; k++) {
        vectors->constant[k] = source->has_intercept ? theta[k * column_count] : 0;
        for (int64_t j = 0; j < source->dense_count; j++) {
            const int64_t slot = layout->slot[j];
            vectors->dense[k * layout->slot_count + slot] =
                theta[k * column_count + source->dense_column[j]] * layout->scale[slot];
        }
    }
    for (int64_t j = 0; j < source->coded_count; j++)
        for (int64_t k = 0; k < count; k++)
            vectors->coded[j * count + k] = theta[k * column_count + source->coded_column[j]];
}

/* Adds a coded term's products to `eta`. Its columns' coefficients are `stride` apart. */
static inline void add_coded_term(of_coded_term term, int64_t row_count, const double *beta,
                                  int64_t stride, double *eta)
{
    if (term.value)
        for (int64_t i = 0; i < row_count; i++)
            eta[i] += beta[term.index[i] * stride] * term.value[i];
    else
        for (int64_t i = 0; i < row_count; i++) eta[i] += beta[term.index[i] * stride];
}

static void multiply_several_vectors(const of_column_layout *layout,
                                     const of_packed_vectors *vectors, const of_block *block,
                                     of_vectors eta)
{
    const int64_t row_count = block->dense.row_count;
    for (int64_t k = 0; k < eta.count; k++) {
        double *products = of_get_vector(eta, k);
        for (int64_t i = 0; i < row_count; i++) products[i] = vectors->constant[k];
        for (int64_t t = 0; t < layout->source->coded_term_count; t++)
            add_coded_term(block->coded[t], row_count, vectors->coded + k, eta.count, products);
    }
    layout->kernels->multiply_vectors(&block->dense, layout->centre,
                                      (of_vectors){vectors->dense, eta.count, layout->slot_count},
                                      eta);
}

void of_multiply_block(const of_column_layout *layout, const of_packed_vectors *vectors,
                       const of_block *block, const double *offset, double *eta)
{
    const int64_t row_count = block->dense.row_count;
    const of_vectors products = {eta, vectors->count, OF_VECTOR_STRIDE};
    if (vectors->count > 1) {
        multiply_several_vectors(layout, vectors, block, products);
    } else {
        layout->kernels->multiply_vector(&block->dense, layout->centre, vectors->dense,
                                         vectors->constant[0], eta);
        for (int64_t i = 0; offset && i < row_count; i++) eta[i] += offset[i];
        for (int64_t t = 0; t < layout->source->coded_term_count; t++)
            add_coded_term(block->coded[t], row_count, vectors->coded, 1, eta);
    }
    if (block->sparse.start)
        layout->kernels->multiply_sparse(&block->sparse, row_count, vectors->coded, products);
}

of_vectors of_compute_linear_predictors(const of_column_layout *layout,
                                        const of_packed_vectors *vectors, const of_block *block,
                                        const double *offset, double *eta)
{
    const of_vectors class_eta = {eta, of_max(1, layout->source->class_count), OF_VECTOR_STRIDE};
    const bool has_reference_class = vectors->count < class_eta.count;
    for (int64_t i = 0;
         has_reference_class && i < of_round_up(block->dense.row_count, OF_ROW_GROUP); i++)
        eta[i] = 0;
    of_multiply_block(layout, vectors, block, offset,
                      of_get_vector(class_eta, has_reference_class));
    return class_eta;
}

int64_t of_choose_multivector_block_rows(const of_source *source, int64_t vector_count)
{
    constexpr int64_t BLOCK_BYTES = 256 << 10;
    const int64_t row_bytes =
        4 * of_estimate_row_work(source) * (source->is_float32 ? 1 : 2) + 24 * vector_count;
    int64_t row_count = OF_PANEL_ROWS;
    while (row_count * row_bytes > BLOCK_BYTES && row_count > (source->is_row_major ? 32 : 64))
        row_count /= 2;
    return row_count;
}
