/* Coefficient vectors in the layout in which the kernels multiply them by a block of rows. */
#ifndef OF_BACKEND_PACKED_VECTORS_H
#define OF_BACKEND_PACKED_VECTORS_H

#include "design/source.h"
#include "kernels/kernels.h"

/* The slots of a source's dense columns in the kernels' vectors, and their standardisation. */
typedef struct {
    const of_source *source;
    const of_kernels *kernels;
    int64_t slot_count;
    int64_t *slot;          /* of each dense column */
    double *centre, *scale; /* by slot; initially 0 and 1 */
} of_column_layout;

/* The distance between several vectors over the rows of one block, which then has at most
 * OF_PANEL_ROWS rows. */
constexpr int OF_VECTOR_STRIDE = OF_PANEL_ROWS + OF_ROW_GROUP;

/* `count` vectors with an entry for each column. */
typedef struct {
    int64_t count;
    double *constant; /* the intercept's entry of each vector */
    double *dense; /* each vector's entries by slot, for columns that are centred but not scaled */
    /* For each coded column, its entry of each vector. One more column, of zeros, serves the rows
     * that have no entry in a coded term. */
    double *coded;
} of_packed_vectors;

/* Borrows `source`. Fails if memory runs out, or if ODDSFIT_KERNELS names unsupported kernels. */
[[nodiscard]] oddsfit_status of_init_column_layout(of_column_layout *layout,
                                                   const of_source *source, of_pool *pool,
                                                   oddsfit_error *error);

/* Returns `count` vectors of zeros. Check pool->has_failed. */
of_packed_vectors of_create_packed_vectors(const of_column_layout *layout, int64_t count,
                                           of_pool *pool);

/* Sets the vectors from `theta`, which has column_count consecutive coefficients for each. */
void of_pack_coefficients(of_packed_vectors *vectors, const of_column_layout *layout,
                          const double *theta);

/* Sets eta = X v for each vector v, OF_VECTOR_STRIDE apart. With a single vector, it also adds
 * `offset` unless that is nullptr. */
void of_multiply_block(const of_column_layout *layout, const of_packed_vectors *vectors,
                       const of_block *block, const double *offset, double *eta);

/* The same, in the form that a family takes: one vector for a binomial response, and otherwise one
 * for each class, which is 0 for a reference class. */
of_vectors of_compute_linear_predictors(const of_column_layout *layout,
                                        const of_packed_vectors *vectors, const of_block *block,
                                        const double *offset, double *eta);

/* Returns the number of rows for a block that stays in cache with `vector_count` products. */
int64_t of_choose_multivector_block_rows(const of_source *source, int64_t vector_count);

#endif
