/* The functions that the readers of a model file's parts share. The file may be damaged, so each
 * read_ function returns false at the first invalid value, or if memory ran out. */
#ifndef OF_MODEL_JSON_READING_H
#define OF_MODEL_JSON_READING_H

#include "model/json_fields.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

typedef struct {
    oddsfit_model *model;
    of_pool *pool;
    json_int_t version;
    const char *key; // the last key that was looked up, which the error message names
} of_model_reader;

/* Returns the value of `key`, or nullptr, and records the key. */
static inline const json_t *get_value(of_model_reader *reader, const json_t *object,
                                      const char *key)
{
    reader->key = key;
    return json_object_get(object, key);
}

/* Returns 0 if `array` is not an array. */
static inline int64_t count_items(const json_t *array) { return (int64_t)json_array_size(array); }

static inline const json_t *get_item(const json_t *array, int64_t index)
{
    return json_array_get(array, (size_t)index);
}

static inline bool equals_string(const json_t *value, const char *expected)
{
    return json_is_string(value) && strcmp(json_string_value(value), expected) == 0;
}

static inline bool read_string(const of_model_reader *reader, const json_t *value, const char **out)
{
    *out = json_is_string(value) ? of_copy_string(reader->pool, json_string_value(value)) : nullptr;
    return *out != nullptr;
}

static inline bool read_boolean(const json_t *value, bool *out)
{
    *out = json_is_true(value);
    return json_is_boolean(value);
}

/* Reads an integer in [first, end). */
static inline bool read_index(const json_t *value, int64_t first, int64_t end, int64_t *out)
{
    *out = json_integer_value(value);
    return json_is_integer(value) && *out >= first && *out < end;
}

/* A null is read as NaN. */
static inline bool read_real(const json_t *value, bool allows_null, double *out)
{
    *out = json_is_number(value) ? json_number_value(value) : NAN;
    return json_is_number(value) || (allows_null && json_is_null(value));
}

/* Reads an array of exactly `count` numbers. It fails if `out` is nullptr. */
static inline bool read_reals(const json_t *array, int64_t count, bool allows_null, double *out)
{
    bool is_valid = out && json_is_array(array) && count_items(array) == count;
    for (int64_t i = 0; is_valid && i < count; i++)
        is_valid = read_real(get_item(array, i), allows_null, &out[i]);
    return is_valid;
}

/* Allocates *out, and reads the `count` numbers under `key` into it. */
static inline bool read_new_reals(of_model_reader *reader, const json_t *object, const char *key,
                                  int64_t count, double **out)
{
    const json_t *array = get_value(reader, object, key);
    *out = count_items(array) == count ? OF_NEW(reader->pool, double, count) : nullptr;
    return read_reals(array, count, false, *out);
}

/* Reads an array of strings into a null-terminated list. */
static inline bool read_strings(const of_model_reader *reader, const json_t *array,
                                const char ***out)
{
    *out = OF_NEW(reader->pool, const char *, count_items(array) + 1);
    bool is_valid = *out && json_is_array(array);
    for (int64_t i = 0; is_valid && i < count_items(array); i++)
        is_valid = read_string(reader, get_item(array, i), &(*out)[i]);
    return is_valid;
}

static inline bool read_field(const of_model_reader *reader, of_json_type type, const json_t *value,
                              void *member)
{
    switch (type) {
    case OF_JSON_TEXT: return read_string(reader, value, member);
    case OF_JSON_BOOLEAN: return read_boolean(value, member);
    case OF_JSON_INTEGER:
        *(int64_t *)member = json_integer_value(value);
        return json_is_integer(value) && *(int64_t *)member >= 0;
    default: return read_real(value, type == OF_JSON_REAL, member);
    }
}

/* Reads the table's fields from `object` into the struct `owner`. */
static inline bool read_fields(of_model_reader *reader, const json_t *object,
                               const of_json_field *fields, void *owner)
{
    for (const of_json_field *field = fields; field->key; field++)
        if (!read_field(reader, field->type, get_value(reader, object, field->key),
                        (char *)owner + field->offset))
            return false;
    return true;
}

/* Returns a new array of *count structs, or nullptr if `array` is not an array of such objects. */
static inline void *read_objects(of_model_reader *reader, const json_t *array,
                                 const of_json_field *fields, size_t item_size, int64_t *count)
{
    if (!json_is_array(array)) return nullptr;
    *count = count_items(array);
    char *items = of_allocate_array(reader->pool, *count, item_size);
    for (int64_t k = 0; items && k < *count; k++)
        if (!read_fields(reader, get_item(array, k), fields, items + (size_t)k * item_size))
            return nullptr;
    return items;
}

/* Reads the numbers and the state, which must not come after `last_state`, of a finite empty
 * estimate. */
static inline bool read_estimate(of_model_reader *reader, const json_t *object,
                                 oddsfit_state last_state, oddsfit_coefficient *estimate)
{
    const json_t *state = get_value(reader, object, "state");
    while (!equals_string(state, of_state_names[estimate->state]))
        if (estimate->state++ == last_state) return false;
    return read_fields(reader, object, of_coefficient_fields, estimate);
}

/* encoding_json.c: reads the terms. The counts by class are read later, with the classes known. */
bool of_read_encoding(of_model_reader *reader, const json_t *encoding);
bool of_read_class_counts(of_model_reader *reader, const json_t *encoding);

/* inference_json.c: reads the result's tests, effects and diagnostics. */
bool of_read_inference(of_model_reader *reader, const json_t *result);

/* covariance_json.c: reads the covariance and the fingerprint. */
bool of_read_covariance(of_model_reader *reader, const json_t *document);

/* evaluation_json.c: reads the metrics, the validation, the event rate and the plots. */
bool of_read_evaluation(of_model_reader *reader, const json_t *document);

#endif
