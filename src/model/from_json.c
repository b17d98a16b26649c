/* Reads a model file of any format up to the current one. */
#include "design/coding.h"
#include "kernels/block.h"
#include "model/json.h"
#include "model/json_reading.h"

static bool read_coefficient(of_model_reader *reader, const json_t *entry, int64_t j)
{
    oddsfit_coefficient *coefficient = &reader->model->coefficients[j];
    if (!equals_string(get_value(reader, entry, "name"), coefficient->name)) return false;

    const oddsfit_state last_state =
        reader->model->summary.separated ? ODDSFIT_UNDETERMINED : ODDSFIT_ALIASED;
    if (!read_estimate(reader, entry, last_state, coefficient)) return false;
    /* JSON has no infinity, so an odds ratio that overflowed was saved as null. */
    if (isnan(coefficient->odds_ratio))
        coefficient->odds_ratio = of_get_odds_ratio(reader->model, coefficient->estimate);
    reader->model->beta[j] = coefficient->state == ODDSFIT_FINITE ? coefficient->estimate : 0;
    reader->key = "estimate";
    return isnan(coefficient->estimate) == (coefficient->state != ODDSFIT_FINITE);
}

/* A very large model has only "estimates", in which an aliased coefficient is null. */
static bool read_coefficients(of_model_reader *reader, const json_t *result)
{
    oddsfit_model *model = reader->model;
    const bool is_detailed = json_object_get(result, "estimates") == nullptr;
    const json_t *list = get_value(reader, result, is_detailed ? "coefficients" : "estimates");
    bool is_valid =
        json_is_array(list) &&
        of_check_coefficient_count(&model->terms, model->summary.n_predictors, true, nullptr) ==
            ODDSFIT_OK &&
        count_items(list) == model->summary.n_predictors * of_count_columns(&model->terms) &&
        of_allocate_coefficients(model, nullptr) == ODDSFIT_OK;
    for (int64_t j = 0; is_valid && is_detailed && j < count_items(list); j++)
        is_valid = read_coefficient(reader, get_item(list, j), j);
    for (int64_t j = 0; is_valid && !is_detailed && j < count_items(list); j++) {
        oddsfit_coefficient *coefficient = &model->coefficients[j];
        is_valid = read_real(get_item(list, j), true, &coefficient->estimate);
        coefficient->state = isnan(coefficient->estimate) ? ODDSFIT_ALIASED : ODDSFIT_FINITE;
        coefficient->odds_ratio = of_get_odds_ratio(model, coefficient->estimate);
        model->beta[j] = isnan(coefficient->estimate) ? 0 : coefficient->estimate;
    }
    return is_valid;
}

/* A file without a link has the first one, which is the logit. */
static bool read_link(of_model_reader *reader, const json_t *value)
{
    if (!value) return true;
    const of_link *link = json_is_string(value) ? of_find_link(json_string_value(value)) : nullptr;
    if (!link) return false;
    of_set_model_family(reader->model, link, 0, false);
    return !reader->model->summary.firth || of_has_capability(&reader->model->family, OF_FIRTH);
}

/* Reads the classes of a multinomial model. A binary model has null. */
static bool read_classes(of_model_reader *reader, const json_t *list)
{
    oddsfit_summary *summary = &reader->model->summary;
    const int64_t count = count_items(list);
    if (json_is_null(list)) return true;
    const char **labels = OF_NEW(reader->pool, const char *, count);
    double *counts = OF_NEW(reader->pool, double, count);
    bool is_valid = !reader->pool->has_failed && count >= 2 && count <= OF_MAX_CLASS_COUNT &&
                    reader->model->terms.offset_count == 0;
    for (int64_t k = 0; is_valid && k < count; k++)
        is_valid = read_string(reader, get_value(reader, get_item(list, k), "label"), &labels[k]) &&
                   read_real(get_value(reader, get_item(list, k), "n"), false, &counts[k]);
    if (!is_valid) return false;
    const of_link *link = reader->model->family.link;
    of_set_model_family(reader->model, link, count, summary->lambda > 0);
    summary->labels = labels;
    summary->label_counts = counts;
    reader->key = "link";
    return reader->model->family.link == link;
}

static bool read_path_point(of_model_reader *reader, const json_t *entry, oddsfit_path_point *point)
{
    if (!read_fields(reader, entry, of_path_point_fields, point)) return false;
    const json_t *list = get_value(reader, entry, "indices");
    if (json_is_null(list)) return true;
    point->n_entries = count_items(list);
    int64_t *indices = OF_NEW(reader->pool, int64_t, point->n_entries);
    double *estimates = OF_NEW(reader->pool, double, point->n_entries);
    bool is_valid = !reader->pool->has_failed && json_is_array(list);
    for (int64_t k = 0; is_valid && k < point->n_entries; k++)
        is_valid = read_index(get_item(list, k), k ? indices[k - 1] + 1 : 0,
                              reader->model->summary.n_coefficients, &indices[k]);
    point->indices = indices;
    point->estimates = estimates;
    return is_valid &&
           read_reals(get_value(reader, entry, "estimates"), point->n_entries, false, estimates);
}

static bool read_path(of_model_reader *reader, const json_t *object)
{
    oddsfit_path *path = &reader->model->path;
    if (json_is_null(object)) return true;
    if (!read_fields(reader, object, of_path_fields, path)) return false;
    const json_t *list = get_value(reader, object, "points");
    oddsfit_path_point *points = OF_NEW(reader->pool, oddsfit_path_point, count_items(list));
    path->points = points;
    path->count = count_items(list);
    bool is_valid =
        points && of_max(path->chosen, of_max(path->best, path->simplest)) < path->count;
    for (int64_t k = 0; is_valid && k < path->count; k++)
        is_valid = read_path_point(reader, get_item(list, k), &points[k]);
    return is_valid;
}

/* Reads the "result" object of a model file. Returns false if it is malformed. */
static bool read_result(of_model_reader *reader, const json_t *result)
{
    oddsfit_model *model = reader->model;
    if (!json_is_object(result)) return false;
    const json_t *status = get_value(reader, result, "status");
    model->summary.converged = true;
    model->summary.separated = equals_string(status, "separated");
    if (!model->summary.separated && !equals_string(status, "converged")) return false;
    if (!read_fields(reader, result, of_summary_fields, &model->summary)) return false;
    if (!read_link(reader, get_value(reader, result, "link"))) return false;
    if (!read_boolean(get_value(reader, result, "grouped"), &model->is_grouped)) return false;
    const json_t *weights = get_value(reader, result, "weights");
    if (!json_is_null(weights) && !read_string(reader, weights, &model->weight_column))
        return false;

    model->missing_counts =
        read_objects(reader, get_value(reader, result, "missing"), of_missing_count_fields,
                     sizeof *model->missing_counts, &model->incomplete_column_count);
    if (!model->missing_counts) return false;
    if (reader->version < 2) return read_coefficients(reader, result);
    return read_fields(reader, result, of_penalty_fields, &model->summary) &&
           read_classes(reader, get_value(reader, result, "labels")) &&
           read_coefficients(reader, result) &&
           read_path(reader, get_value(reader, result, "path")) &&
           of_read_inference(reader, result);
}

static bool read_separation(of_model_reader *reader, const json_t *separation)
{
    oddsfit_model *model = reader->model;
    const int64_t p = model->summary.n_coefficients;
    if (!model->summary.separated) return json_is_null(separation);
    model->separating_direction = OF_NEW(reader->pool, double, p);
    return read_reals(get_value(reader, separation, "limit"), p, false, model->beta) &&
           read_reals(get_value(reader, separation, "direction"), p, false,
                      model->separating_direction) &&
           read_real(get_value(reader, separation, "distance"), false,
                     &model->finite_point_distance) &&
           read_real(get_value(reader, separation, "tolerance"), false,
                     &model->separation_tolerance) &&
           model->separation_tolerance >= 0;
}

oddsfit_status of_model_from_json(const json_t *document, const char *path, oddsfit_model *model,
                                  oddsfit_error *error)
{
    of_model_reader reader = {.model = model, .pool = &model->pool};
    if (!equals_string(get_value(&reader, document, "format"), OF_MODEL_FORMAT))
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "%.250s is not an oddsfit model; save one with 'oddsfit fit ... -o FILE'",
                       path);
    const json_int_t version = reader.version =
        json_integer_value(get_value(&reader, document, "version"));
    if (version > OF_MODEL_VERSION)
        return OF_FAIL(
            error, ODDSFIT_BAD_DATA,
            "%.250s has model format %lld, and this oddsfit reads up to %d; upgrade oddsfit", path,
            (long long)version, OF_MODEL_VERSION);
    if (version >= 1 && of_read_encoding(&reader, get_value(&reader, document, "encoding")) &&
        read_result(&reader, get_value(&reader, document, "result")) &&
        of_read_class_counts(&reader, get_value(&reader, document, "encoding")) &&
        read_separation(&reader, get_value(&reader, document, "separation")) &&
        of_read_covariance(&reader, document) && of_read_evaluation(&reader, document))
        return ODDSFIT_OK;
    if (model->pool.has_failed) return of_fail_no_memory(error);
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "%.250s is damaged: \"%s\" is missing or invalid; restore the file, or fit and "
                   "save the model again",
                   path, reader.key);
}
