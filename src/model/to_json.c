/* Writes the result and the model file. */
#include "model/json.h"
#include "model/json_writing.h"
#include "model/redaction.h"

/* With more coefficients than this, the model file has only their estimates. */
constexpr int64_t MAX_DETAILED_COEFFICIENT_COUNT = OF_MAX_UNPENALISED_COEFFICIENTS;
/* A streamed result is written in chunks of about this size. */
constexpr int64_t CHUNK_SIZE = 1 << 16;

static json_t *make_class_array(const oddsfit_summary *summary)
{
    json_t *array = summary->n_labels ? json_array() : json_null();
    for (int64_t k = 0; k < summary->n_labels; k++)
        array = append_item(
            array, set_value(set_value(json_object(), "label", json_string(summary->labels[k])),
                             "n", make_count(summary->label_counts[k])));
    return array;
}

static json_t *make_path(const oddsfit_path *path)
{
    if (path->count == 0) return json_null();
    json_t *points = json_array();
    for (const oddsfit_path_point *point = path->points; point < path->points + path->count;
         point++) {
        json_t *indices =
            point->indices ? make_integer_array(point->indices, point->n_entries) : json_null();
        json_t *entry = set_value(make_object(of_path_point_fields, point), "indices", indices);
        points = append_item(
            points, set_value(entry, "estimates",
                              point->indices ? make_real_array(point->estimates, point->n_entries)
                                             : json_null()));
    }
    return set_value(make_object(of_path_fields, path), "points", points);
}

/* Returns the result without its coefficients. */
static json_t *make_summary(const oddsfit_model *model)
{
    json_t *missing_counts =
        make_object_array(of_missing_count_fields, model->missing_counts,
                          model->incomplete_column_count, sizeof *model->missing_counts);
    const char *status = model->summary.separated ? "separated" : "converged";
    json_t *result = set_value(json_object(), "status",
                               json_string(model->summary.converged ? status : "not_converged"));
    result = set_fields(result, of_summary_fields, &model->summary);
    result = set_value(result, "link", json_string(model->family.link->name));
    result = set_fields(result, of_penalty_fields, &model->summary);
    result = set_value(result, "grouped", json_boolean(model->is_grouped));
    result = set_value(result, "weights", make_string_or_null(model->weight_column));
    result = of_add_evaluation_json(of_add_inference_json(result, model), model);
    result = set_value(set_value(result, "missing", missing_counts), "labels",
                       make_class_array(&model->summary));
    return set_value(result, "path", make_path(&model->path));
}

static json_t *make_result(const oddsfit_model *model)
{
    return set_value(make_summary(model), "coefficients",
                     make_estimate_array(model->coefficients, model->summary.n_coefficients));
}

/* Returns the result as the model file has it. */
static json_t *make_saved_result(const oddsfit_model *model)
{
    const int64_t p = model->summary.n_coefficients;
    if (p <= MAX_DETAILED_COEFFICIENT_COUNT) return make_result(model);
    json_t *estimates = json_array();
    for (int64_t j = 0; j < p; j++) {
        const double estimate = model->coefficients[j].estimate;
        estimates = append_item(estimates, estimate == 0 ? json_integer(0) : make_real(estimate));
    }
    return set_value(make_summary(model), "estimates", estimates);
}

static json_t *make_document(const oddsfit_model *model)
{
    const int64_t p = model->summary.n_coefficients;
    json_t *separation = json_null();
    if (model->separating_direction) {
        separation = set_value(json_object(), "limit", make_real_array(model->beta, p));
        separation = set_value(
            set_value(separation, "direction", make_real_array(model->separating_direction, p)),
            "tolerance", make_real(model->separation_tolerance));
        separation = set_value(separation, "distance", make_real(model->finite_point_distance));
    }
    json_t *document = set_value(set_value(json_object(), "format", json_string(OF_MODEL_FORMAT)),
                                 "version", json_integer(OF_MODEL_VERSION));
    document = set_value(set_value(document, "result", make_saved_result(model)), "encoding",
                         of_make_encoding_json(model));
    document = set_value(set_value(document, "separation", separation), "plots",
                         of_make_plots_json(model->plots));
    return of_add_covariance_json(document, model);
}

json_t *of_model_to_json(const oddsfit_model *model)
{
    of_pool pool = {};
    const oddsfit_model redacted = of_redact_model(model, &pool);
    json_t *document = pool.has_failed ? nullptr : make_document(&redacted);
    of_free_pool(&pool);
    return document;
}

/* Jansson's output callback, which never receives part of a character. Jansson escapes only the
 * control characters below U+0020, so this escapes DEL, the C1 controls and the bidirectional ones.
 */
static int append_escaped(const char *bytes, size_t length, void *text)
{
    const char *end = bytes + length;
    for (const char *position = bytes; position < end; position++) {
        const unsigned char *code = (const unsigned char *)position;
        if ((*code != 0x7f && *code != 0xc2 && *code != 0xe2) || of_get_printable_length(position))
            continue;
        of_append_bytes(text, bytes, position - bytes);
        of_append_format(text, "\\u%04x",
                         *code == 0x7f   ? 0x7f
                         : *code == 0xc2 ? code[1]
                                         : 0x2000 | (code[1] & 0x3f) << 6 | (code[2] & 0x3f));
        bytes = position + (*code == 0x7f ? 1 : *code == 0xc2 ? 2 : 3);
    }
    of_append_bytes(text, bytes, end - bytes);
    return ((of_text *)text)->pool->has_failed ? -1 : 0;
}

/* Serialises and releases `value`. If it is nullptr, the text's pool is marked as failed. */
static void append_json(of_text *text, json_t *value, size_t flags)
{
    if (json_dump_callback(value, append_escaped, text, flags) != 0) text->pool->has_failed = true;
    json_decref(value);
}

static oddsfit_status write_json(json_t *value, oddsfit_write_fn *write, void *context,
                                 oddsfit_error *error)
{
    of_pool pool = {};
    of_text text = {.pool = &pool};
    append_json(&text, value, JSON_INDENT(1));
    of_append_string(&text, "\n");
    const oddsfit_status status = of_emit_text(&text, write, context, error);
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_write_metrics_json(const oddsfit_metrics *metrics, oddsfit_write_fn *write,
                                     void *context, oddsfit_error *error)
{
    return write_json(of_make_metrics_json(metrics, true), write, context, error);
}

oddsfit_status of_write_model_json(const oddsfit_model *model, oddsfit_write_fn *write,
                                   void *context, oddsfit_error *error)
{
    if (model->summary.converged) return write_json(of_model_to_json(model), write, context, error);
    return OF_FAIL(error, ODDSFIT_NOT_CONVERGED,
                   "the fit did not converge, so its model cannot be saved; allow more iterations");
}

/* Serialises one coefficient at a time, because a million of them would take a gigabyte as Jansson
 * values. */
static oddsfit_status stream_result(const oddsfit_model *model, of_text *text,
                                    oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    of_append_string(text, "{");
    append_json(text, make_summary(model), JSON_EMBED);
    of_append_string(text, ", \"coefficients\": [");
    for (int64_t j = 0; j < model->summary.n_coefficients; j++) {
        of_append_string(text, j ? ",\n" : "\n");
        append_json(text, make_estimate(&model->coefficients[j]), 0);
        if (text->length < CHUNK_SIZE) continue;
        OF_TRY(of_emit_text(text, write, context, error));
        text->length = 0;
    }
    of_append_string(text, "]}\n");
    return of_emit_text(text, write, context, error);
}

oddsfit_status of_write_result_json(const oddsfit_model *model, oddsfit_write_fn *write,
                                    void *context, oddsfit_error *error)
{
    if (model->summary.n_coefficients <= MAX_DETAILED_COEFFICIENT_COUNT)
        return write_json(make_result(model), write, context, error);
    of_pool pool = {};
    const oddsfit_status status =
        stream_result(model, &(of_text){.pool = &pool}, write, context, error);
    of_free_pool(&pool);
    return status;
}
