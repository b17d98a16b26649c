/* Writes and reads the covariance and the fingerprint of a model file. */
#include "linalg/algebra.h"
#include "model/covariance_matrix.h"
#include "model/json_reading.h"
#include "model/json_writing.h"

static const of_json_field FINGERPRINT_FIELDS[] = {
    {"outcomes", OF_JSON_INTEGER, offsetof(of_fingerprint, outcome_hash)},
    {"dropped", OF_JSON_INTEGER, offsetof(of_fingerprint, dropped_row_hash)},
    {.key = nullptr}};

/* Returns the upper triangle of a column-major matrix as an array of columns, or null for nullptr.
 */
static json_t *make_triangle(const double *matrix, int64_t p)
{
    if (!matrix) return json_null();
    json_t *columns = json_array();
    for (int64_t j = 0; j < p; j++)
        columns = append_item(columns, make_real_array(matrix + j * p, j + 1));
    return columns;
}

static json_t *make_compact_root(const of_inverse_root *root)
{
    json_t *columns = json_array();
    for (int64_t k = 0; k < root->dense_count; k++)
        columns = append_item(columns, make_real_array(root->dense + k * root->size, root->size));
    json_t *object =
        set_value(json_object(), "diagonal", make_real_array(root->diagonal, root->size));
    object =
        set_value(object, "indices", make_integer_array(root->dense_columns, root->dense_count));
    return set_value(object, "columns", columns);
}

static json_t *make_fingerprint(const oddsfit_model *model)
{
    const of_fingerprint *fingerprint = &model->fingerprint;
    if (!fingerprint->column_hashes || !model->covariance) return json_null();
    return set_value(make_object(FINGERPRINT_FIELDS, fingerprint), "columns",
                     make_integer_array(fingerprint->column_hashes, fingerprint->column_count));
}

json_t *of_add_covariance_json(json_t *document, const oddsfit_model *model)
{
    const of_covariance *covariance = model->covariance;
    const int64_t p = model->summary.n_coefficients;
    const bool is_compact = covariance && of_is_covariance_compact(covariance);
    const bool has_matrix = covariance && !of_is_covariance_matrix_deferred(model);
    document = set_value(document, "fingerprint", make_fingerprint(model));
    document = set_value(document, "covariance",
                         make_triangle(has_matrix ? of_get_covariance_matrix(model) : nullptr, p));
    document =
        set_value(document, "root",
                  make_triangle(covariance && !is_compact ? covariance->root.dense : nullptr, p));
    if (is_compact)
        document = set_value(document, "compact_root", make_compact_root(&covariance->root));
    json_t *null_columns = json_array();
    for (int64_t j = 0; covariance && j < p; j++)
        if (covariance->is_null_direction[j])
            null_columns = append_item(null_columns, json_integer(j));
    return set_value(document, "blind", null_columns);
}

/* Allocates *out as a p x p matrix, and reads its upper triangle. */
static bool read_triangle(const of_model_reader *reader, const json_t *columns, double **out)
{
    const int64_t p = reader->model->summary.n_coefficients;
    bool is_valid = json_is_array(columns) && count_items(columns) == p &&
                    (p == 0 || count_items(get_item(columns, p - 1)) == p);
    *out = is_valid ? OF_NEW(reader->pool, double, (p * p)) : nullptr;
    for (int64_t j = 0; is_valid && j < p; j++)
        is_valid = *out && read_reals(get_item(columns, j), j + 1, true, *out + j * p);
    return is_valid && *out;
}

static bool set_covariance(const of_model_reader *reader, of_inverse_root root)
{
    of_covariance *covariance = reader->model->covariance = OF_NEW(reader->pool, of_covariance, 1);
    return covariance && of_init_covariance(covariance, root, reader->pool, nullptr) == ODDSFIT_OK;
}

static bool read_matrix(of_model_reader *reader, const json_t *document)
{
    double *matrix = nullptr;
    if (!read_triangle(reader, get_value(reader, document, "covariance"), &matrix)) return false;
    of_mirror_triangle(reader->model->summary.n_coefficients, matrix);
    of_adopt_covariance_matrix(reader->model, matrix);
    return !reader->pool->has_failed;
}

/* Formats 1 and 2 have only the matrix. The root is its Cholesky factor, and each coefficient that
 * is not finite is a null direction. */
static bool derive_root(const of_model_reader *reader)
{
    oddsfit_model *model = reader->model;
    const int64_t p = model->summary.n_coefficients;
    const double *matrix = of_get_covariance_matrix(model);
    const bool *is_omitted = of_find_omitted_main_effects(model, reader->pool);
    double *root = OF_NEW(reader->pool, double, (p * p));
    if (!set_covariance(reader, (of_inverse_root){.size = p, .dense_count = p, .dense = root}))
        return false;
    for (int64_t k = 0; k < p * p; k++) root[k] = isnan(matrix[k]) ? 0 : matrix[k];
    reader->pool->has_failed =
        of_factor_upper_root(p, root, &(of_task){.thread_count = 1}) != ODDSFIT_OK;
    for (int64_t j = 0; j < p; j++) {
        if (model->coefficients[j].state == ODDSFIT_FINITE || is_omitted[j]) continue;
        model->covariance->is_null_direction[j] = true;
        root[j + j * p] = 1;
    }
    return !reader->pool->has_failed;
}

static bool read_triangular_root(of_model_reader *reader, const json_t *document)
{
    const int64_t p = reader->model->summary.n_coefficients;
    of_inverse_root root = {.size = p, .dense_count = p};
    return read_triangle(reader, get_value(reader, document, "root"), &root.dense) &&
           set_covariance(reader, root);
}

static bool read_compact_root(of_model_reader *reader, const json_t *object)
{
    const int64_t p = reader->model->summary.n_coefficients;
    of_inverse_root root = {.size = p};
    if (p > OF_MAX_UNPENALISED_COEFFICIENTS ||
        !read_new_reals(reader, object, "diagonal", p, &root.diagonal))
        return false;
    const json_t *indices = get_value(reader, object, "indices");
    root.dense_count = count_items(indices);
    int64_t *dense_columns = OF_NEW(reader->pool, int64_t, root.dense_count);
    bool is_valid = dense_columns && json_is_array(indices);
    for (int64_t k = 0; is_valid && k < root.dense_count; k++)
        is_valid = read_index(get_item(indices, k), k ? dense_columns[k - 1] + 1 : 0, p,
                              &dense_columns[k]) &&
                   root.diagonal[dense_columns[k]] == 0;
    if (!is_valid) return false;
    const json_t *columns = get_value(reader, object, "columns");
    root.dense_columns = dense_columns;
    root.dense = OF_NEW(reader->pool, double, (p * root.dense_count));
    is_valid = root.dense && json_is_array(columns) && count_items(columns) == root.dense_count;
    for (int64_t k = 0; is_valid && k < root.dense_count; k++)
        is_valid = read_reals(get_item(columns, k), p, true, root.dense + k * p);
    return is_valid && set_covariance(reader, root);
}

static bool read_null_directions(const of_model_reader *reader, const json_t *indices)
{
    const of_covariance *covariance = reader->model->covariance;
    for (int64_t k = 0, j = 0; k < count_items(indices); k++) {
        if (!read_index(get_item(indices, k), 0, covariance->coefficient_count, &j)) return false;
        covariance->is_null_direction[j] = true;
    }
    return json_is_array(indices);
}

static bool read_fingerprint(of_model_reader *reader, const json_t *object)
{
    of_fingerprint *fingerprint = &reader->model->fingerprint;
    if (json_is_null(object)) return true;
    if (!read_fields(reader, object, FINGERPRINT_FIELDS, fingerprint)) return false;
    const json_t *hashes = get_value(reader, object, "columns");
    fingerprint->column_count = count_items(hashes);
    fingerprint->column_hashes = OF_NEW(reader->pool, int64_t, fingerprint->column_count);
    bool is_valid = fingerprint->column_hashes && json_is_array(hashes);
    for (int64_t j = 0; is_valid && j < fingerprint->column_count; j++) {
        is_valid = json_is_integer(get_item(hashes, j));
        fingerprint->column_hashes[j] = json_integer_value(get_item(hashes, j));
    }
    return is_valid;
}

bool of_read_covariance(of_model_reader *reader, const json_t *document)
{
    oddsfit_model *model = reader->model;
    oddsfit_summary *summary = &model->summary;
    const json_t *compact_root = json_object_get(document, "compact_root");
    if (json_is_null(get_value(reader, document, "covariance")) && !compact_root) return true;
    if (summary->lambda > 0) return false;
    if (reader->version < 2) {
        summary->covariance = ODDSFIT_COV_MODEL;
        summary->interval = summary->firth ? ODDSFIT_CI_PROFILE : ODDSFIT_CI_WALD;
    }
    if (reader->version < 3) return read_matrix(reader, document) && derive_root(reader);
    if (!(compact_root ? read_compact_root(reader, compact_root)
                       : read_triangular_root(reader, document)))
        return false;
    model->covariance->cluster_count = summary->n_clusters;
    const bool has_matrix =
        of_is_covariance_matrix_deferred(model)
            ? of_add_covariance_matrix(model, &(of_task){.thread_count = 1}) == ODDSFIT_OK
            : read_matrix(reader, document);
    return has_matrix && read_null_directions(reader, get_value(reader, document, "blind")) &&
           read_fingerprint(reader, get_value(reader, document, "fingerprint"));
}
