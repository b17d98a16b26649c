/* Prediction in blocks of rows: eta = X beta + offset, then the family's inverse link. */
#include "predict/predict_source.h"

#include "backend/packed_vectors.h"
#include "base/distributions.h"
#include "base/option_citation.h"

#include <float.h>
#include <math.h>

constexpr int64_t MIN_THREAD_WORK = 100'000;
constexpr int64_t WORK_PER_CANCELLATION_CHECK = 1 << 26;
constexpr double OVERFLOW_SCALE = 0x1p-600;

typedef struct {
    const oddsfit_model *model;
    of_source source;
    of_column_layout layout;
    of_packed_vectors beta, separating_direction;
    of_packed_vectors scaled_beta; // beta * OVERFLOW_SCALE; empty until a sum has overflowed
    of_packed_vectors dense_root;  // the dense columns of the covariance root; for intervals
    double critical_value;         // 0 without confidence intervals
    oddsfit_scores out;
    int64_t buffer_length; // the doubles in each of a thread's three buffers
} prediction_context;

/* Recomputes the non-finite entries of `eta` with scaled coefficients, because finite inputs can
 * overflow the sum, even to infinity minus infinity. Results are clamped to +-DBL_MAX. Returns
 * false if an entry is still not finite, which means that an input is not. */
static bool recompute_overflowed_rows(const prediction_context *context, const of_block *block,
                                      of_vectors eta, double *scratch)
{
    const double *offset = block->outcome.offset;
    bool is_finite = true;
    of_compute_linear_predictors(&context->layout, &context->scaled_beta, block, nullptr, scratch);
    for (int64_t k = 0; k < eta.count; k++, scratch += eta.stride) {
        double *values = of_get_vector(eta, k);
        for (int64_t i = 0; i < block->dense.row_count; i++) {
            if (isfinite(values[i])) continue;
            const double scaled = scratch[i] + (offset ? offset[i] * OVERFLOW_SCALE : 0);
            is_finite = is_finite && isfinite(scaled);
            values[i] =
                isfinite(scaled) ? fmax(-DBL_MAX, fmin(DBL_MAX, scaled / OVERFLOW_SCALE)) : NAN;
        }
    }
    return is_finite;
}

/* Replaces `eta` by its limit along the separating direction d. A single eta becomes infinite with
 * the sign of x'd. Of several, those whose x'd is below the maximum become minus infinity. */
static void apply_separating_direction(const prediction_context *context, const of_block *block,
                                       of_vectors eta, double *scratch)
{
    const of_vectors slopes = of_compute_linear_predictors(
        &context->layout, &context->separating_direction, block, nullptr, scratch);
    const double tolerance = context->model->separation_tolerance;
    for (int64_t i = 0; i < block->dense.row_count; i++) {
        double max_slope = slopes.values[i];
        if (eta.count == 1 && fabs(max_slope) > tolerance && !isnan(eta.values[i]))
            eta.values[i] = copysign(INFINITY, max_slope);
        for (int64_t k = 1; k < eta.count; k++)
            max_slope = fmax(max_slope, of_get_vector(slopes, k)[i]);
        for (int64_t k = 0; k < eta.count; k++)
            if (of_get_vector(slopes, k)[i] < max_slope - tolerance &&
                !isnan(of_get_vector(eta, k)[i]))
                of_get_vector(eta, k)[i] = -INFINITY;
    }
}

/* Returns `variance` plus the square of one component of A'x. A nonzero component along a null
 * direction means that x'beta is not estimable, and gives NaN. */
static inline double add_root_component(double variance, double component, bool is_null_direction)
{
    if (is_null_direction) return fabs(component) < OF_ESTIMABILITY_TOLERANCE ? variance : NAN;
    return variance + component * component;
}

typedef struct {
    const of_covariance *covariance;
    double variance;
} row_variance;

static void add_diagonal_component(void *context, int64_t column, double value)
{
    row_variance *row = context;
    row->variance =
        add_root_component(row->variance, value * row->covariance->root.diagonal[column],
                           row->covariance->is_null_direction[column]);
}

/* Computes Var(x'beta) = |A'x|^2 for each row, where A is the root of the covariance. */
static void compute_eta_variances(const prediction_context *context, const of_block *block,
                                  double *scratch, double *variances)
{
    const of_covariance *covariance = context->model->covariance;
    const int64_t row_count = block->dense.row_count,
                  *dense_columns = covariance->root.dense_columns;
    if (context->dense_root.count)
        of_multiply_block(&context->layout, &context->dense_root, block, nullptr, scratch);
    for (int64_t i = 0; i < row_count; i++) variances[i] = 0;
    for (int64_t k = 0; k < context->dense_root.count; k++, scratch += OF_VECTOR_STRIDE) {
        if (covariance->is_null_direction[dense_columns ? dense_columns[k] : k])
            for (int64_t i = 0; i < row_count; i++)
                variances[i] = add_root_component(variances[i], scratch[i], true);
        else
            for (int64_t i = 0; i < row_count; i++)
                variances[i] = add_root_component(variances[i], scratch[i], false);
    }
    for (int64_t i = 0; covariance->root.diagonal && i < row_count; i++) {
        row_variance row = {covariance, variances[i]};
        of_visit_row_entries(&context->source, nullptr, nullptr, block, i, add_diagonal_component,
                             &row);
        variances[i] = row.variance;
    }
}

/* Writes the bounds of the Wald interval after the vector `eta`, and returns all three vectors. */
static of_vectors append_interval_bounds(const prediction_context *context, const of_block *block,
                                         double *eta, double *scratch)
{
    double *lower = eta + OF_VECTOR_STRIDE, *upper = lower + OF_VECTOR_STRIDE;
    compute_eta_variances(context, block, scratch, upper);
    for (int64_t i = 0; i < block->dense.row_count; i++) {
        const double half_width = isinf(eta[i]) ? NAN : context->critical_value * sqrt(upper[i]);
        lower[i] = eta[i] - half_width, upper[i] = eta[i] + half_width;
    }
    return (of_vectors){eta, OF_INTERVAL_COLUMN_COUNT, OF_VECTOR_STRIDE};
}

/* Copies `values` to one column of the row-major array `out`, unless `out` is null. */
static void write_column(const prediction_context *context, const double *values, of_range rows,
                         double *out, int64_t column)
{
    const int64_t stride = context->out.stride;
    for (int64_t i = rows.first; out && i < rows.end; i++)
        out[i * stride + column] = values[i - rows.first];
}

/* Writes the event's probability and its complement for each vector of `eta`, which is the estimate
 * and perhaps its two bounds. The inverse link increases, so the complement's bounds swap. */
static void write_event_probabilities(const prediction_context *context, of_vectors eta,
                                      of_range rows, double *scratch)
{
    const double *complement = scratch, *probability = scratch + context->buffer_length;
    for (int64_t k = 0; k < eta.count; k++) {
        of_predict_block(&context->model->family, context->layout.kernels,
                         (of_vectors){of_get_vector(eta, k), 1, context->buffer_length},
                         rows.end - rows.first, scratch);
        write_column(context, probability, rows, context->out.probability, k);
        write_column(context, complement, rows, context->out.complement, k ? eta.count - k : 0);
    }
}

static void write_class_probabilities(const prediction_context *context, of_vectors eta,
                                      of_range rows, double *scratch)
{
    of_predict_block(&context->model->family, context->layout.kernels, eta, rows.end - rows.first,
                     scratch);
    for (int64_t k = 0; k < eta.count; k++)
        write_column(context, scratch + k * eta.stride, rows, context->out.probability, k);
}

/* Writes the predictions for `block`. Returns false if a linear predictor is not finite. */
static bool predict_block(const prediction_context *context, const of_block *block,
                          int64_t first_row, double *buffers)
{
    const int64_t row_count = block->dense.row_count;
    const of_range rows = {first_row, first_row + row_count};
    const oddsfit_scores out = context->out;
    double *scratch = buffers + context->buffer_length;
    of_vectors eta = of_compute_linear_predictors(&context->layout, &context->beta, block,
                                                  block->outcome.offset, buffers);
    const bool has_eta_per_class = eta.count == context->model->family.class_count;
    bool is_finite = true;
    for (int64_t k = 0; k < eta.count; k++)
        for (int64_t i = 0; i < row_count; i++)
            is_finite &= fabs(of_get_vector(eta, k)[i]) <= DBL_MAX;
    if (!is_finite && context->scaled_beta.count)
        is_finite = recompute_overflowed_rows(context, block, eta, scratch);
    if (context->model->separating_direction)
        apply_separating_direction(context, block, eta, scratch);
    if (context->critical_value > 0) eta = append_interval_bounds(context, block, buffers, scratch);
    for (int64_t k = 0; k < eta.count; k++)
        write_column(context, of_get_vector(eta, k), rows, out.log_odds, k);
    if (has_eta_per_class && out.probability)
        write_class_probabilities(context, eta, rows, scratch);
    else if (!has_eta_per_class && (out.probability || out.complement))
        write_event_probabilities(context, eta, rows, scratch);
    return is_finite;
}

/* `scratch` holds the thread's three buffers, and then the scratch memory of the source. */
static bool predict_row_range(const prediction_context *context, of_range rows, double *scratch)
{
    const of_source *source = &context->source;
    const int64_t vector_count =
        context->critical_value > 0 ? OF_INTERVAL_COLUMN_COUNT : source->class_count;
    const int64_t max_block_rows =
        vector_count ? of_choose_multivector_block_rows(source, vector_count) : OF_BLOCK_ROWS;
    bool is_finite = true;
    of_block block;
    for (int64_t row = rows.first; row < rows.end; row += block.dense.row_count) {
        source->read_block(source, row, of_min(max_block_rows, rows.end - row),
                           scratch + 3 * context->buffer_length, &block);
        block.dense.prefetch_offset = 0;
        is_finite &= predict_block(context, &block, row, scratch);
    }
    return is_finite;
}

/* Predicts in parallel, in batches between which the task can be cancelled. */
static oddsfit_status predict_all_rows(const prediction_context *context, const of_task *task,
                                       of_pool *pool, bool *is_finite)
{
    const of_source *source = &context->source;
    const int64_t row_work =
        of_estimate_row_work(source) * (8 + source->class_count + context->dense_root.count) / 8;
    const int part_count = of_count_task_parts(task, source->row_count * row_work, MIN_THREAD_WORK);
    const int64_t scratch_length =
        3 * context->buffer_length + of_round_up(source->scratch_bytes / 8 + 1, 8);
    double *scratch = OF_NEW(pool, double, (part_count * scratch_length));
    if (!scratch) return of_fail_no_memory(task->error);
    const int64_t batch_rows = part_count * of_max(1, WORK_PER_CANCELLATION_CHECK / row_work);
    bool are_all_finite = true;
    for (int64_t first = 0; first < source->row_count; first += batch_rows) {
        const int64_t count = of_min(batch_rows, source->row_count - first);
        if (part_count == 1) {
            are_all_finite &= predict_row_range(context, (of_range){first, first + count}, scratch);
        } else {
#pragma omp parallel for num_threads(of_get_team_size(part_count)) reduction(& : are_all_finite)
            for (int part = 0; part < part_count; part++) {
                const of_range range = of_get_range(count, part, part_count);
                are_all_finite &=
                    predict_row_range(context, (of_range){first + range.first, first + range.end},
                                      scratch + part * scratch_length);
            }
        }
        OF_TRY(of_check_cancellation(task));
    }
    *is_finite = are_all_finite;
    return ODDSFIT_OK;
}

/* Packs `count` consecutive vectors of `values`. On failure it sets pool->has_failed. */
static of_packed_vectors pack_vectors(const of_column_layout *layout, const double *values,
                                      int64_t count, of_pool *pool)
{
    of_packed_vectors packed = of_create_packed_vectors(layout, count, pool);
    if (!pool->has_failed) of_pack_coefficients(&packed, layout, values);
    return packed;
}

/* The first buffer holds eta. The other two hold the probabilities and, before those, the products
 * of the rows with `root_column_count` columns of the covariance root. */
static int64_t get_buffer_length(const of_source *source, bool has_intervals,
                                 int64_t root_column_count)
{
    const int64_t vector_count = has_intervals
                                     ? of_max(OF_INTERVAL_COLUMN_COUNT, root_column_count / 2 + 1)
                                     : source->class_count;
    return vector_count ? vector_count * OF_VECTOR_STRIDE : source->max_block_rows;
}

bool of_supports_prediction_intervals(const oddsfit_model *model)
{
    return model->covariance && !model->summary.n_labels;
}

oddsfit_status of_check_prediction_intervals(const oddsfit_model *model,
                                             const of_prediction_settings *settings,
                                             oddsfit_error *error)
{
    if (settings->confidence_level == 0 || of_supports_prediction_intervals(model))
        return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                   "confidence intervals for predictions need %s; omit " OF_CITE(limits),
                   model->covariance
                       ? "a binary model, and this one is multinomial"
                       : "standard errors, which a fit with a penalty or bounds does not have");
}

oddsfit_status of_predict_source(const oddsfit_model *model, const of_source *source,
                                 const of_prediction_settings *settings, const of_task *task,
                                 of_pool *pool, oddsfit_scores out, bool *is_finite)
{
    const of_parameter_layout parameters =
        of_get_parameter_layout(&model->family, source->column_count);
    const of_covariance *covariance = settings->confidence_level > 0 ? model->covariance : nullptr;
    prediction_context context = {.model = model, .source = *source, .out = out};
    context.source.class_count = model->summary.n_labels;
    if (!out.stride) context.out.stride = of_count_prediction_columns(model, settings);
    OF_TRY(of_init_column_layout(&context.layout, &context.source, pool, task->error));
    context.beta = pack_vectors(&context.layout, model->beta, parameters.predictor_count, pool);
    if (model->separating_direction)
        context.separating_direction = pack_vectors(&context.layout, model->separating_direction,
                                                    parameters.predictor_count, pool);
    if (covariance) {
        context.critical_value = of_get_normal_critical_value(settings->confidence_level);
        context.dense_root = pack_vectors(&context.layout, covariance->root.dense,
                                          covariance->root.dense_count, pool);
    }
    if (pool->has_failed) return of_fail_no_memory(task->error);
    context.buffer_length =
        get_buffer_length(&context.source, covariance != nullptr, context.dense_root.count);
    OF_TRY(predict_all_rows(&context, task, pool, is_finite));
    if (*is_finite) return ODDSFIT_OK;

    double *scaled_beta = OF_NEW(pool, double, parameters.coefficient_count);
    for (int64_t j = 0; scaled_beta && j < parameters.coefficient_count; j++)
        scaled_beta[j] = model->beta[j] * OVERFLOW_SCALE;
    context.scaled_beta =
        pack_vectors(&context.layout, scaled_beta, parameters.predictor_count, pool);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    return predict_all_rows(&context, task, pool, is_finite);
}
