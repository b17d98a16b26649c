/* The schema of the model file. A table maps a struct's members to JSON keys, and both the writer
 * and the reader follow it. */
#ifndef OF_MODEL_JSON_FIELDS_H
#define OF_MODEL_JSON_FIELDS_H

#include "model/model.h"

static const char OF_MODEL_FORMAT[] = "oddsfit model";
constexpr int OF_MODEL_VERSION = 4;

typedef enum {
    OF_JSON_REAL,    // a double; null stands for a value that is not finite
    OF_JSON_COUNT,   // a finite double, which is written as an integer if it is one
    OF_JSON_INTEGER, // a non-negative int64_t
    OF_JSON_BOOLEAN,
    OF_JSON_TEXT
} of_json_type;

typedef struct {
    const char *key; // nullptr ends a table
    of_json_type type;
    size_t offset;
} of_json_field;

/* The tables that more than one file uses. */
extern const of_json_field of_summary_fields[], of_penalty_fields[], of_coefficient_fields[],
    of_missing_count_fields[], of_path_fields[], of_path_point_fields[], of_risk_group_fields[];

/* Indexed by oddsfit_state. */
extern const char *const of_state_names[ODDSFIT_UNDETERMINED + 1];

/* An entry for a member of a public struct, whose key is the member's name. */
#define OF_PUBLIC_FIELD(owner, member, type) {#member, OF_JSON_##type, offsetof(owner, member)}

#endif
