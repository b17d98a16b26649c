/* Converts between a pass's request and result and the device's layout. A panel has the dense
 * columns, then the constant, whether or not the model has an intercept, then the substitutes. */
#include "backend/class_pairs.h"
#include "backend/cuda/pass_context.h"

#include <string.h>

constexpr int64_t MIN_THREAD_ENTRIES = 1 << 14;

/* Returns the number of dense columns plus 1 for the constant. */
static int64_t get_vector_length(const of_pass_context *pass) { return pass->job.column_count + 1; }

/* Stores `count` vectors of coefficients as the job's vectors from `first_index` on. */
static void store_vectors(const of_pass_context *pass, const double *theta, int64_t count,
                          int64_t first_index)
{
    const of_source *source = pass->upload->source;
    for (int64_t k = 0; k < count; k++, theta += source->column_count) {
        double *vector = pass->inputs + (2 + first_index + k) * pass->job.panel.stride;
        for (int64_t j = 0; j < source->dense_count; j++)
            vector[j] = theta[source->dense_column[j]];
        vector[source->dense_count] = source->has_intercept ? theta[0] : 0;
    }
}

/* Stores the columns of the inverse root, in the original basis. `theta` is scratch. */
static void store_root_columns(const of_pass_context *pass, double *theta)
{
    const of_basis_change *basis = &pass->request->firth.basis;
    const int64_t count = pass->job.root_column_count;
    for (int64_t k = 0; k < count; k++) {
        const double *column = pass->request->firth.inverse_root + k * count;
        for (int64_t j = 0; j < count; j++) theta[j] = j <= k ? column[j] : 0;
        for (int64_t s = 0; s < basis->count; s++) theta[basis->columns[s]] = 0;
        for (int64_t s = 0; s < basis->count; s++)
            for (int64_t j = 0; basis->columns[s] <= k && j < count; j++)
                theta[j] += column[basis->columns[s]] * basis->combinations[s][j];
        store_vectors(pass, theta, 1, pass->job.root_column_index + k);
    }
}

/* Stores each substitute's combination for each weighting. `difference` is scratch. */
static void store_substitutes(const of_pass_context *pass, double *difference)
{
    const of_basis_change *basis = &pass->hessian.basis;
    const int64_t class_count = pass->backend->class_count;
    for (int64_t k = 0; k < basis->count; k++) {
        const int64_t index = pass->substitute_index + k;
        if (!class_count) store_vectors(pass, basis->combinations[k], 1, index);
        for (int64_t b = 1; b < class_count; b++) {
            for (int64_t a = 0; a < b; a++) {
                of_subtract_class_coefficients(pass->backend, basis->combinations[k], a, b,
                                               difference);
                store_vectors(pass, difference, 1, index + of_get_pair_index(a, b) * basis->count);
            }
        }
    }
}

static void store_inputs(const of_pass_context *pass, double *scratch)
{
    const of_backend *backend = pass->backend;
    const of_pass_request *request = pass->request;
    const of_gpu_job *job = &pass->job;
    const double *centre = request->kind == OF_PASS_MOMENTS ? backend->median : backend->centre;
    double *scale = pass->inputs, *shift = scale + job->panel.stride;
    for (int64_t j = 0; j < job->column_count; j++) {
        const int64_t column = pass->upload->source->dense_column[j];
        scale[j] = backend->scale[column];
        shift[j] = -centre[column] * scale[j];
    }
    shift[job->column_count] = 1;
    if (request->kind != OF_PASS_MOMENTS)
        store_vectors(pass, request->theta, job->predictor_count, 0);
    if (job->direction_index)
        store_vectors(pass, request->margin.direction, job->predictor_count, job->direction_index);
    if (job->root_column_count) store_root_columns(pass, scratch);
    store_substitutes(pass, scratch);
}

/* Returns the panel's column for coefficient `j`, before any change of basis. */
static int64_t get_original_column(const of_pass_context *pass, int64_t j)
{
    const int64_t column = j % pass->backend->column_count;
    if (!pass->backend->has_intercept) return column;
    return column == 0 ? pass->job.column_count : column - 1;
}

static void assign_panel_columns(const of_pass_context *pass)
{
    const of_basis_change *basis = &pass->hessian.basis;
    for (int64_t j = 0; j < pass->backend->coefficient_count; j++)
        pass->panel_columns[j] = get_original_column(pass, j);
    for (int64_t k = 0; k < basis->count; k++)
        pass->panel_columns[basis->columns[k]] = get_vector_length(pass) + k;
}

/* cuBLAS's fast kernels need rows that are aligned to 16 bytes. */
static of_gpu_matrix describe_matrix(int64_t column_count)
{
    return (of_gpu_matrix){.column_count = column_count, .stride = of_round_up(column_count, 8)};
}

/* Fills pass->job, which tells the device what to compute and where each vector is. */
static void describe_job(of_pass_context *pass)
{
    const of_backend *backend = pass->backend;
    const of_pass_kind kind = pass->request->kind;
    const int64_t predictor_count = kind == OF_PASS_MOMENTS ? 1 : backend->predictor_count;
    const bool has_direction = kind == OF_PASS_MARGIN_RANGE;
    of_gpu_job *job = &pass->job;
    *job = (of_gpu_job){.column_count = pass->upload->source->dense_count,
                        .class_count = backend->class_count,
                        .predictor_count = predictor_count,
                        .substitute_count = pass->hessian.basis.count,
                        .direction_index = has_direction ? predictor_count : 0,
                        .root_column_index = has_direction ? 2 * predictor_count : predictor_count,
                        .root_column_count =
                            kind == OF_PASS_FIRTH_GRADIENT ? backend->coefficient_count : 0,
                        .residuals = describe_matrix(predictor_count),
                        .curvatures = describe_matrix(predictor_count),
                        .probabilities = describe_matrix(backend->class_count)};
    pass->substitute_index = job->root_column_index + job->root_column_count;
    job->products =
        describe_matrix(pass->substitute_index + pass->weighting_count * job->substitute_count);
    const int64_t size = job->panel.column_count = get_vector_length(pass) + job->substitute_count;
    job->panel.stride = of_round_up(size, of_get_gram_tile_size(size));
}

static void assign_result_offsets(of_pass_context *pass)
{
    const of_pass_kind kind = pass->request->kind;
    const int64_t gradient_length = pass->job.predictor_count * get_vector_length(pass),
                  class_count = pass->job.class_count;
    int64_t offset = OF_GPU_GRADIENT + gradient_length;
    if (kind == OF_PASS_HESSIAN_DIAGONAL || kind == OF_PASS_MOMENTS) {
        pass->moments_offset = offset;
        offset += 2 * gradient_length;
    }
    if (of_returns_class_pairs(pass->request) && class_count > 0) {
        pass->pairs_offset = offset;
        offset += class_count * class_count;
    }
    pass->matrices_offset = offset;
}

void of_translate_request(of_pass_context *pass)
{
    const of_gpu_job *job = &pass->job;
    if (pass->request->kind == OF_PASS_HESSIAN) {
        pass->hessian = pass->request->hessian;
        pass->weighting_count = of_count_weightings(pass->backend, &pass->hessian);
        pass->panel_columns = OF_NEW(pass->pool, int64_t, pass->backend->coefficient_count);
    }
    describe_job(pass);
    assign_result_offsets(pass);
    pass->inputs = OF_NEW(pass->pool, double, (2 + job->products.stride) * job->panel.stride);
    double *scratch = OF_NEW(pass->pool, double, pass->backend->column_count);
    if (pass->pool->has_failed) return;
    store_inputs(pass, scratch);
    if (pass->panel_columns) assign_panel_columns(pass);
}

/* The inverse of store_vectors, for the job's predictor_count vectors. */
static void load_vectors(const of_pass_context *pass, const double *vectors, double *coefficients)
{
    const int64_t column_count = pass->backend->column_count;
    for (int64_t k = 0; k < pass->job.predictor_count; k++, vectors += get_vector_length(pass))
        for (int64_t j = 0; j < column_count; j++)
            coefficients[k * column_count + j] = vectors[get_original_column(pass, j)];
}

static void load_moments(const of_pass_context *pass, double *first, double *second)
{
    const double *moments = pass->results + pass->moments_offset;
    load_vectors(pass, moments, first);
    load_vectors(pass, moments + pass->job.predictor_count * get_vector_length(pass), second);
}

/* The context of the two of_pair_value_fn below: panel columns, of which the second uses only `a`.
 * The pair's index counts from first_weighting. */
typedef struct {
    const of_pass_context *pass;
    int64_t first_weighting, a, b;
} gram_lookup;

static inline double get_gram_entry(const void *context, int64_t pair)
{
    const gram_lookup *lookup = context;
    const of_pass_context *pass = lookup->pass;
    const int64_t size = pass->job.panel.column_count;
    const double *matrix =
        pass->results + of_get_matrix_offset(pass, lookup->first_weighting + pair) + size;
    return matrix[of_min(lookup->a, lookup->b) + of_max(lookup->a, lookup->b) * size];
}

/* The fused kernel does not record the constant's magnitude, so its diagonal entry decides. */
static inline double get_max_magnitude(const void *context, int64_t pair)
{
    const gram_lookup *lookup = context;
    const of_pass_context *pass = lookup->pass;
    if (lookup->a == pass->job.column_count)
        return get_gram_entry(&(gram_lookup){pass, lookup->first_weighting, lookup->a, lookup->a},
                              pair) > 0;
    return pass->results[of_get_matrix_offset(pass, lookup->first_weighting + pair) + lookup->a];
}

/* Returns the class of coefficient `j`, whose column is `panel_column`, or OF_EVERY_CLASS. */
static int64_t get_column_class(const of_pass_context *pass, int64_t j, int64_t panel_column)
{
    const of_backend *backend = pass->backend;
    if (!backend->class_count || pass->hessian.axis_count || panel_column > pass->job.column_count)
        return OF_EVERY_CLASS;
    return j / backend->column_count + of_get_first_class(backend);
}

/* Computes column `index` of the result, whose matrices of order `size` are consecutive. */
static void load_hessian_column(const of_pass_context *pass, int64_t size, int64_t index,
                                const of_hessian_result *result)
{
    const int64_t class_count = pass->hessian.axis_count ? 0 : pass->backend->class_count;
    const int64_t j = index % size, original = get_original_column(pass, j),
                  changed = pass->panel_columns[j];
    const int64_t original_class = get_column_class(pass, j, original),
                  changed_class = get_column_class(pass, j, changed);
    gram_lookup lookup = {pass, index / size, original, original};
    result->original_diagonal[index] =
        of_sum_pair_entries(class_count, original_class, original_class, get_gram_entry, &lookup);
    result->max_magnitudes[index] =
        of_maximise_over_pairs(class_count, original_class, get_max_magnitude, &lookup);
    lookup.a = changed;
    result->basis_max_magnitudes[index] =
        of_maximise_over_pairs(class_count, changed_class, get_max_magnitude, &lookup);
    for (int64_t i = 0; i <= j; i++) {
        lookup.b = pass->panel_columns[i];
        result->matrix[index * size + i] =
            of_sum_pair_entries(class_count, changed_class, get_column_class(pass, i, lookup.b),
                                get_gram_entry, &lookup);
    }
}

static void load_hessian(const of_pass_context *pass, of_hessian_result *result)
{
    const int64_t axis_count = pass->hessian.axis_count, constant = pass->job.column_count,
                  size =
                      axis_count ? pass->backend->column_count : pass->backend->coefficient_count,
                  column_count = size * of_max(1, axis_count);
    result->row_count = pass->gram_row_count;
    result->thread_count = 0;
    result->curvature = 0;
    for (int64_t w = 0; w < pass->weighting_count; w++)
        result->curvature += get_gram_entry(&(gram_lookup){pass, 0, constant, constant}, w);
#pragma omp parallel for schedule(static, 16) num_threads(of_get_team_size(                        \
        of_count_task_parts(pass->upload->task, (column_count * size), MIN_THREAD_ENTRIES)))
    for (int64_t index = 0; index < column_count; index++)
        load_hessian_column(pass, size, index, result);
}

/* As on the CPU, the entries below the diagonal are 0. */
static void load_class_pairs(const of_pass_context *pass, double *class_pairs)
{
    const int64_t class_count = pass->job.class_count;
    memset(class_pairs, 0, (size_t)(class_count * class_count) * sizeof(double));
    for (int64_t k = 0; k < class_count; k++)
        memcpy(class_pairs + k * class_count, pass->results + pass->pairs_offset + k * class_count,
               (size_t)(k + 1) * sizeof(double));
}

void of_translate_results(const of_pass_context *pass, of_pass_result *result)
{
    const of_pass_kind kind = pass->request->kind;
    const double *sums = pass->results;
    if (kind == OF_PASS_MOMENTS) {
        load_moments(pass, result->moments.first, result->moments.second);
        return;
    }
    result->loss = sums[OF_GPU_LOSS];
    result->curvature = sums[OF_GPU_CURVATURE];
    result->row_count = pass->visited_row_count;
    if (of_returns_gradient(kind)) load_vectors(pass, sums + OF_GPU_GRADIENT, result->gradient);
    if (pass->pairs_offset) load_class_pairs(pass, result->class_pairs);
    if (kind == OF_PASS_MARGIN_RANGE) {
        result->margins = (of_margin_range){-sums[OF_GPU_MIN_MARGIN], sums[OF_GPU_MAX_MARGIN]};
    } else if (kind == OF_PASS_HESSIAN) {
        load_hessian(pass, &result->hessian);
    } else if (kind == OF_PASS_HESSIAN_DIAGONAL) {
        load_moments(pass, result->diagonal.with_constant, result->diagonal.squares);
        for (int64_t k = 0; k < pass->job.predictor_count; k++)
            result->diagonal.constant[k] =
                sums[pass->moments_offset + k * get_vector_length(pass) + pass->job.column_count];
    }
}
