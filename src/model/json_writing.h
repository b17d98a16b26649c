/* The functions that the writers of a model file's parts share. Each takes ownership of its JSON
 * arguments, and returns nullptr if one of them is nullptr or memory ran out. So a chain of calls
 * needs one check, at its end. */
#ifndef OF_MODEL_JSON_WRITING_H
#define OF_MODEL_JSON_WRITING_H

#include "model/json_fields.h"

#include <jansson.h>
#include <math.h>

static inline json_t *set_value(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return nullptr;
}

static inline json_t *append_item(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0) return array;
    json_decref(array);
    return nullptr;
}

static inline json_t *make_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* Returns an integer if `value` is one. */
static inline json_t *make_count(double value)
{
    const bool is_integer = value == floor(value) && value < 0x1p53;
    return is_integer ? json_integer((json_int_t)value) : make_real(value);
}

static inline json_t *make_string_or_null(const char *text)
{
    return text ? json_string(text) : json_null();
}

static inline json_t *make_real_array(const double *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) array = append_item(array, make_real(values[i]));
    return array;
}

static inline json_t *make_integer_array(const int64_t *values, int64_t count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) array = append_item(array, json_integer(values[i]));
    return array;
}

/* Stops after `max_count` strings, or at a nullptr. */
static inline json_t *make_string_array(const char *const *values, int64_t max_count)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < max_count && values[i]; i++)
        array = append_item(array, json_string(values[i]));
    return array;
}

static inline json_t *make_field_value(of_json_type type, const void *member)
{
    switch (type) {
    case OF_JSON_TEXT: return json_string(*(const char *const *)member);
    case OF_JSON_BOOLEAN: return json_boolean(*(const bool *)member);
    case OF_JSON_INTEGER: return json_integer(*(const int64_t *)member);
    case OF_JSON_COUNT: return make_count(*(const double *)member);
    default: return make_real(*(const double *)member);
    }
}

/* Adds the table's fields of the struct `owner` to `object`. */
static inline json_t *set_fields(json_t *object, const of_json_field *fields, const void *owner)
{
    for (const of_json_field *field = fields; field->key; field++)
        object = set_value(object, field->key,
                           make_field_value(field->type, (const char *)owner + field->offset));
    return object;
}

static inline json_t *make_object(const of_json_field *fields, const void *owner)
{
    return set_fields(json_object(), fields, owner);
}

static inline json_t *make_object_array(const of_json_field *fields, const void *items,
                                        int64_t count, size_t item_size)
{
    json_t *array = json_array();
    for (int64_t k = 0; k < count; k++)
        array =
            append_item(array, make_object(fields, (const char *)items + (size_t)k * item_size));
    return array;
}

static inline json_t *make_estimate(const oddsfit_coefficient *estimate)
{
    json_t *object = set_value(json_object(), "name", json_string(estimate->name));
    object = set_value(object, "state", json_string(of_state_names[estimate->state]));
    return set_fields(object, of_coefficient_fields, estimate);
}

static inline json_t *make_estimate_array(const oddsfit_coefficient *estimates, int64_t count)
{
    json_t *array = json_array();
    for (int64_t k = 0; k < count; k++) array = append_item(array, make_estimate(&estimates[k]));
    return array;
}

/* encoding_json.c */
json_t *of_make_encoding_json(const oddsfit_model *model);

/* inference_json.c: adds the tests, effects and diagnostics to the result. */
json_t *of_add_inference_json(json_t *result, const oddsfit_model *model);

/* covariance_json.c: adds the covariance and the fingerprint to the model file's document. */
json_t *of_add_covariance_json(json_t *document, const oddsfit_model *model);

/* evaluation_json.c: the first adds the event rate, metrics and validation to the result. The
 * others return JSON's null for nullptr. */
json_t *of_add_evaluation_json(json_t *result, const oddsfit_model *model);
json_t *of_make_metrics_json(const oddsfit_metrics *metrics, bool includes_roc);
json_t *of_make_plots_json(const of_plots *plots);

#endif
