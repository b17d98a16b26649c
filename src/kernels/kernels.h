/* SIMD arithmetic on one block of rows, compiled once for each instruction set.
 *
 * Vectors over rows (eta, residual, root, ...) have a capacity of OF_BLOCK_ROWS, and inputs are
 * zero from the row count up to the next multiple of OF_ROW_GROUP. Vectors over columns (centre,
 * beta, ...) are in slot order, which pads them to full SIMD vectors: see of_get_slot. */
#ifndef OF_KERNELS_KERNELS_H
#define OF_KERNELS_KERNELS_H

#include "kernels/block.h"

enum { OF_ROW_GROUP = 8, OF_SLOT_GROUP = 8, OF_PANEL_ROWS = 256 };

/* A block's columns, centred, scaled and multiplied by each row's root weight. A panel holds one
 * SIMD vector of slots for every row, and consecutive panels start OF_PANEL_BYTES(lanes) apart. */
typedef struct {
    void *values;
    int64_t row_count;
    int64_t slot_count; // a multiple of OF_SLOT_GROUP
    bool is_float32;
} of_panels;

/* The extra row keeps the panels from mapping to the same cache sets. */
#define OF_PANEL_BYTES(lanes) ((int64_t)(OF_PANEL_ROWS + 1) * (lanes) * (int64_t)sizeof(double))

/* In the order of oddsfit_link. */
typedef enum { OF_LINK_LOGIT, OF_LINK_PROBIT, OF_LINK_CLOGLOG } of_link_id;

/* An inverse link at one value of the linear predictor eta. */
typedef struct {
    double probability, complement, log_probability, log_complement;
    double slope, second_derivative; // of the probability in eta
    double event_hazard;             // slope / probability
    double non_event_hazard;         // slope / complement
} of_link_values;

/* The loss of a block and its derivatives in eta. The caller provides the arrays, which are laid
 * out as eta is, and the kernels add to the three sums. */
typedef struct {
    double *residual;              // the first derivative of each row's loss
    double *curvature;             // binomial: the second derivative
    double *probability;           // multinomial: of each class
    double *half_skew;             // logit, optional: probability - 1/2, for Firth's correction
    bool use_expected_information; // `curvature` is then its expectation over the outcome
    double loss;
    double residual_sum;  // binomial only
    double curvature_sum; // multinomial: of weight * p[k] * p[l] over the class pairs k < l
} of_derivatives;

/* One sparse entry for each row: multiplier[i] in column index[i], or in the constant column if
 * `index` is null. */
typedef struct {
    const int32_t *index;
    const double *multiplier;
} of_sparse_entries;

/* A matrix that multiplies design rows from the right. It is stored as its rows for the slots, for
 * the sparse columns and for the constant column. */
typedef struct {
    const double *dense, *sparse, *constant;
    int64_t width; // a multiple of OF_SLOT_GROUP
} of_row_transform;

/* Returns true if float32 represents every value of `type` exactly. */
static inline bool of_is_exact_in_float32(oddsfit_type type)
{
    return type == ODDSFIT_FLOAT32 || (type >= ODDSFIT_INT8 && type <= ODDSFIT_UINT16);
}

/* `count` vectors of equal length, which start `stride` elements apart. */
typedef struct {
    double *values;
    int64_t count, stride;
} of_vectors;

static inline double *of_get_vector(of_vectors vectors, int64_t k)
{
    return vectors.values + k * vectors.stride;
}

/* The kernels of one instruction set. Below, z[i][j] = (x[i][j] - centre[j]) scale[j]. */
typedef struct {
    const char *name;
    int64_t lane_count; // doubles in a SIMD vector

    /* to[i] = from[i * stride], in float32 if that is exact for `type` and otherwise in float64. */
    void (*convert_values)(oddsfit_type type, const void *from, int64_t stride, int64_t count,
                           void *to);

    /* eta[i] = constant + sum_j (x[i][j] - centre[j]) beta[j] */
    void (*multiply_vector)(const of_dense_block *x, const double *centre, const double *beta,
                            double constant, double *eta);
    /* sums[j] += sum_i (x[i][j] - centre[j]) residual[i] */
    void (*multiply_transposed_vector)(const of_dense_block *x, const double *centre,
                                       const double *residual, double *sums);
    /* The two products above for several vectors at once. Both add to their outputs. */
    void (*multiply_vectors)(const of_dense_block *x, const double *centre, of_vectors beta,
                             of_vectors eta);
    void (*multiply_transposed_vectors)(const of_dense_block *x, const double *centre,
                                        of_vectors residual, of_vectors sums);
    /* first[j] += sum_i z[i][j] weight[i], and second[j] += sum_i z[i][j]^2 weight[i] */
    void (*accumulate_moments)(const of_dense_block *x, const double *centre, const double *scale,
                               const double *weight, double *first, double *second);

    /* The products for sparse rows and several vectors. In `beta` and `sums`, a column's values for
     * all vectors are adjacent, and OF_SLOT_GROUP values of padding follow the last column. */
    void (*multiply_sparse)(const of_sparse_block *x, int64_t row_count, const double *beta,
                            of_vectors eta);
    void (*multiply_transposed_sparse)(const of_sparse_block *x, int64_t row_count,
                                       of_vectors residual, double *sums);

    /* The likelihoods, which only family/ calls; family.h documents them. */
    void (*evaluate_binomial)(of_link_id link, const of_outcome *outcome, const double *eta,
                              of_derivatives *derivatives);
    void (*predict_binomial)(of_link_id link, const double *eta, int64_t row_count,
                             double *probability, double *complement);
    void (*differentiate_link)(of_link_id link, const double *eta, int64_t row_count, double *slope,
                               double *second_derivative);
    void (*evaluate_link)(of_link_id link, const double *eta, int64_t count,
                          of_link_values *values);
    void (*evaluate_multinomial)(const of_outcome *outcome, of_vectors eta,
                                 of_derivatives *derivatives);
    void (*compute_softmax)(of_vectors eta, int64_t row_count, double *probability);

    /* root[i] = sqrt(curvature[i]), or 0 below `min_curvature`. live[i] is 0 if the row's curvature
     * and residual have both underflowed, and otherwise 1. Returns the sum of the curvatures. */
    double (*compute_root_weights)(const of_derivatives *derivatives, int64_t row_count,
                                   double min_curvature, double *root, double *live);
    /* Fills the panels from `first_slot` on with z[i][j] root[i], and raises max_abs[j] to
     * |z[i][j]| live[i]. */
    void (*pack_panels)(const of_dense_block *x, const double *centre, const double *scale,
                        const double *root, const double *live, const of_panels *panels,
                        int64_t first_slot, double *max_abs);
    /* sums[a * stride + b] += sum_i panels[i][a] panels[i][b], for b <= a and a few larger b. The
     * stride is slot_count rounded up to a multiple of 2 OF_SLOT_GROUP. */
    void (*accumulate_gram)(const of_panels *panels, double *sums);
    /* sums[b] += sum_i multiplier[i] panels[i][b] */
    void (*accumulate_column_sums)(const of_panels *panels, const double *multiplier, double *sums);
    /* sums[index[i] * slot_count + b] += multiplier[i] panels[i][b], for each of the entries. */
    void (*scatter_rows)(const of_panels *panels, const of_sparse_entries *entries,
                         int64_t entry_count, double *sums);
    /* norm[i] is the squared norm of row i (its float64 panels and its entries) times `transform`.
     */
    void (*compute_squared_norms)(const of_panels *panels, const of_sparse_entries *entries,
                                  int64_t entry_count, const of_row_transform *transform,
                                  double *norm);
} of_kernels;

/* Selects the set that ODDSFIT_KERNELS names, or else the fastest that this processor supports. */
[[nodiscard]] oddsfit_status of_choose_kernels(const of_kernels **out, oddsfit_error *error);
/* Enumerates the sets that this processor supports, fastest first. Returns null past the last. */
const of_kernels *of_get_supported_kernels(int index);

static inline int64_t of_count_slots(int64_t column_count)
{
    return of_round_up(column_count, OF_SLOT_GROUP);
}

/* Returns a column's slot, which is normally its index. In row-major data, the last SIMD load ends
 * at the end of the row, which shifts its columns up. The unused slots must hold zeros. */
static inline int64_t of_get_slot(const of_kernels *kernels, bool is_row_major,
                                  int64_t column_count, int64_t column)
{
    const int64_t remainder = column_count % kernels->lane_count;
    return is_row_major && column >= column_count - remainder
               ? column + kernels->lane_count - remainder
               : column;
}

#endif
