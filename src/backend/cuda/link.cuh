/* From linear predictors to the loss, its derivatives and the row weights of Gram matrices. The
 * formulas are those of kernels/binomial.h, kernels/softmax.h and backend/cpu/class_weights.c,
 * whose vector types nvcc does not accept. */
#ifndef OF_BACKEND_CUDA_LINK_CUH
#define OF_BACKEND_CUDA_LINK_CUH

#include "backend/cuda/block.cuh"

namespace
{

/* As on the CPU, the result is 0 instead of subnormal, so that the same rows are live. */
__device__ inline double compute_negative_exp(double x) { return x > 707 ? 0 : exp(-x); }

/* Whether the row is excluded against `other_class`, which is 0 in a binary model. */
__device__ inline bool is_excluded(const of_gpu_job &job, int64_t row, int64_t other_class)
{
    if (!job.excluded || !has_row(job, row)) return false;
    const int64_t bit =
        (job.rows.first + row) * (job.class_count ? job.class_count : 1) + other_class;
    return job.excluded[bit / 8] >> (bit % 8) & 1;
}

__device__ inline double load_weight(const of_gpu_job &job, int64_t row)
{
    if (!has_row(job, row)) return 0;
    return job.rows.weights ? job.rows.weights[row] : 1;
}

/* The fields are as loaded, because arithmetic on them would wait for a prefetch to finish. */
struct binary_outcome {
    unsigned is_event;
    double successes, failures, weight, offset;

    __device__ double get_successes() const { return successes + is_event; }
    __device__ double get_failures() const { return failures - is_event; }
    __device__ double count_trials() const { return weight * (successes + failures); }
};

__device__ inline binary_outcome load_binary_outcome(const of_gpu_job &job, int64_t row)
{
    const of_gpu_rows &rows = job.rows;
    if (!has_row(job, row) || is_excluded(job, row, 0)) return {};
    return {rows.is_event ? rows.is_event[row] : 0U, rows.is_event ? 0 : rows.successes[row],
            rows.is_event ? 1 : rows.failures[row], load_weight(job, row),
            rows.offset ? rows.offset[row] : 0};
}

struct binary_link {
    double probability, loss, residual, curvature;
};

__device__ inline binary_link compute_binary_link(const binary_outcome &outcome, double eta)
{
    const double events = outcome.weight * outcome.get_successes(),
                 non_events = outcome.weight * outcome.get_failures();
    const double t = compute_negative_exp(fabs(eta)), larger = 1 / (1 + t), smaller = t * larger;
    const double mu = eta > 0 ? larger : smaller, complement = eta > 0 ? smaller : larger;
    return {mu, (events + non_events) * log1p(t) + (eta > 0 ? non_events : events) * fabs(eta),
            non_events * mu - events * complement, (events + non_events) * larger * smaller};
}

/* `eta_change` is the row's product with the direction. */
__device__ inline void add_binary_sums(const of_gpu_job &job, const binary_outcome &outcome,
                                       const binary_link &link, double eta_change,
                                       scalar_sums &sums)
{
    sums.loss += link.loss, sums.curvature += link.curvature;
    if (!job.direction_index || !(link.curvature > 0 || link.residual != 0)) return;
    sums.include_margin(outcome.get_successes() > 0 ? eta_change : -eta_change);
    sums.include_margin(outcome.get_failures() > 0 ? -eta_change : eta_change);
}

struct row_weight {
    double root;
    bool is_live;
};

__device__ inline row_weight compute_row_weight(const of_gpu_weighting &weighting, double curvature,
                                                double residual, double trials)
{
    const double weight =
        weighting.is_unweighted ? trials > 0 : curvature + weighting.damping * trials;
    return {sqrt(weight), weight + fabs(residual) > 0};
}

/* A group of `lane_count` adjacent lanes works on one selected row. All lanes take part in the
 * shuffles, so a group past the selection's end reads its first row and writes nothing. */
struct row_group {
    int lane, lane_count;
    bool is_selected;
    int64_t position, row;
};

template <typename visitor>
__device__ void visit_selected_rows(const of_gpu_job &job, int lane_count, const visitor &visit)
{
    const int64_t block_rows = BLOCK_THREADS / lane_count;
    for (int64_t first = blockIdx.x * block_rows; first < job.selection.count;
         first += gridDim.x * block_rows) {
        const int64_t position = first + threadIdx.x / lane_count;
        const bool is_selected = position < job.selection.count;
        visit(row_group{get_thread_index() % lane_count, lane_count, is_selected,
                        is_selected ? position : 0, find_row(job, position)});
    }
}

/* Firth's term, the derivative of -log det(H) / 2, adds h (mu - 1/2) for a leverage h. */
__device__ inline void apply_binary_link(const of_gpu_job &job, const row_group &group,
                                         scalar_sums &sums)
{
    const double *products = get_matrix_row(job.products, group.position);
    double squared_norm = 0;
    for (int64_t k = group.lane; k < job.root_column_count; k += group.lane_count)
        squared_norm += products[job.root_column_index + k] * products[job.root_column_index + k];
    squared_norm = reduce_lanes(squared_norm, group.lane_count);
    if (group.lane > 0 || !group.is_selected) return;
    const binary_outcome outcome = load_binary_outcome(job, group.row);
    const binary_link link = compute_binary_link(outcome, products[0] + outcome.offset);
    add_binary_sums(job, outcome, link, products[job.direction_index], sums);
    *get_matrix_row(job.residuals, group.position) =
        link.residual + link.curvature * squared_norm * (link.probability - 0.5);
    *get_matrix_row(job.curvatures, group.position) = link.curvature;
}

/* One row of a multinomial model. A reference class has no vector, and its products are 0. */
struct class_row {
    const of_gpu_job &job;
    const double *products;
    int64_t row, observed_class, first_class;

    __device__ double get_product(int64_t first_vector, int64_t k) const
    {
        return k < first_class ? 0 : products[first_vector + k - first_class];
    }
    __device__ double get_eta(int64_t k) const
    {
        return is_excluded(job, row, k) ? -HUGE_VAL : get_product(0, k);
    }
};

/* The terms exp(eta - max_eta): the observed class's, the sum of the others, and the sum of the
 * products of all pairs. None of them is formed by subtraction. */
struct softmax_sums {
    double max_eta, observed_term, other_terms, pair_products;
};

__device__ inline softmax_sums sum_softmax_terms(const class_row &row, const row_group &group)
{
    softmax_sums sums = {-HUGE_VAL, 0, 0, 0};
    for (int64_t k = group.lane; k < row.job.class_count; k += group.lane_count)
        sums.max_eta = fmax(sums.max_eta, row.get_eta(k));
    sums.max_eta = reduce_lanes(sums.max_eta, group.lane_count, true);
    for (int64_t k = group.lane; k < row.job.class_count; k += group.lane_count) {
        const double term = compute_negative_exp(sums.max_eta - row.get_eta(k));
        sums.pair_products += term * (sums.observed_term + sums.other_terms);
        (k == row.observed_class ? sums.observed_term : sums.other_terms) += term;
    }
    for (int mask = group.lane_count / 2; mask > 0; mask /= 2) {
        const double observed_term = __shfl_xor_sync(ALL_LANES, sums.observed_term, mask),
                     other_terms = __shfl_xor_sync(ALL_LANES, sums.other_terms, mask);
        sums.pair_products +=
            __shfl_xor_sync(ALL_LANES, sums.pair_products, mask) +
            (sums.observed_term + sums.other_terms) * (observed_term + other_terms);
        sums.observed_term += observed_term, sums.other_terms += other_terms;
    }
    return sums;
}

__device__ inline void apply_softmax_link(const of_gpu_job &job, const row_group &group,
                                          scalar_sums &sums)
{
    const class_row row = {job, get_matrix_row(job.products, group.position), group.row,
                           has_row(job, group.row) ? job.rows.classes[group.row] : 0,
                           job.class_count - job.predictor_count};
    const softmax_sums terms = sum_softmax_terms(row, group);
    if (!group.is_selected) return;
    const double inverse = 1 / (terms.observed_term + terms.other_terms),
                 weight = load_weight(job, group.row);
    for (int64_t k = group.lane; k < job.class_count; k += group.lane_count) {
        const double p = compute_negative_exp(terms.max_eta - row.get_eta(k)) * inverse,
                     residual =
                         weight * (k == row.observed_class ? -terms.other_terms * inverse : p);
        if (job.direction_index && residual != 0)
            sums.include_margin(row.get_product(job.direction_index, row.observed_class) -
                                row.get_product(job.direction_index, k));
        if (job.probabilities.values)
            get_matrix_row(job.probabilities, group.position)[k] = sqrt(weight) * p;
        const int64_t predictor = k - row.first_class;
        if (predictor < 0) continue;
        get_matrix_row(job.residuals, group.position)[predictor] = residual;
        if (job.curvatures.values)
            get_matrix_row(job.curvatures, group.position)[predictor] = weight * p * (1 - p);
    }
    if (group.lane > 0) return;
    sums.loss += weight * ((terms.max_eta - row.get_eta(row.observed_class)) +
                           log1p((terms.observed_term - 1) + terms.other_terms));
    sums.curvature += weight * terms.pair_products * inverse * inverse;
}

__device__ inline void store_trials(const of_gpu_job &job, const row_group &group)
{
    if (group.lane > 0 || !group.is_selected) return;
    *get_matrix_row(job.curvatures, group.position) =
        job.class_count ? load_weight(job, group.row)
                        : load_binary_outcome(job, group.row).count_trials();
}

__global__ void link_kernel(const __grid_constant__ of_gpu_job job, int lane_count)
{
    scalar_sums sums = {};
    visit_selected_rows(job, lane_count, [&](const row_group &group) {
        if (!job.vectors)
            store_trials(job, group);
        else if (job.class_count)
            apply_softmax_link(job, group, sums);
        else
            apply_binary_link(job, group, sums);
    });
    if (job.block_sums) add_scalar_sums(job, sums);
}

/* The weighted variance of the axis's entries under the row's probabilities. */
__device__ inline row_weight compute_axis_weight(const of_gpu_job &job, const row_group &group)
{
    const double *probabilities = get_matrix_row(job.probabilities, group.position);
    double mean = 0, square = 0;
    for (int64_t k = group.lane; k < job.class_count; k += group.lane_count) {
        const double term = probabilities[k] * job.weighting.axis[k];
        mean += term, square += term * job.weighting.axis[k];
    }
    mean = reduce_lanes(mean, group.lane_count), square = reduce_lanes(square, group.lane_count);
    return {sqrt(fmax(0.0, sqrt(load_weight(job, group.row)) * square - mean * mean)),
            has_row(job, group.row)};
}

/* A row has trials in a pair of classes if its class is one, and the other is not excluded. */
__device__ inline row_weight compute_pair_weight(const of_gpu_job &job, const row_group &group)
{
    if (!has_row(job, group.row)) return {};
    const double *probabilities = get_matrix_row(job.probabilities, group.position);
    const int64_t a = job.weighting.first_class, b = job.weighting.second_class,
                  observed_class = job.rows.classes[group.row],
                  other_class = a + b - observed_class;
    const bool is_active =
        (observed_class == a || observed_class == b) && !is_excluded(job, group.row, other_class);
    return compute_row_weight(job.weighting, probabilities[a] * probabilities[b],
                              is_active ? probabilities[other_class] : 0,
                              is_active ? load_weight(job, group.row) : 0);
}

__global__ void weight_kernel(const __grid_constant__ of_gpu_job job, int lane_count)
{
    visit_selected_rows(job, lane_count, [&](const row_group &group) {
        const row_weight weight =
            job.weighting.axis ? compute_axis_weight(job, group)
            : job.class_count
                ? compute_pair_weight(job, group)
                : compute_row_weight(job.weighting, *get_matrix_row(job.curvatures, group.position),
                                     *get_matrix_row(job.residuals, group.position),
                                     load_binary_outcome(job, group.row).count_trials());
        if (group.lane > 0 || !group.is_selected) return;
        job.root_weights[group.position] = weight.root;
        job.is_live[group.position] = weight.is_live;
    });
}

} // namespace

#endif
