/* A back end's operations as requests to the shards, and their serialization. A shard retains no
 * state between requests, so each request describes its model, rows and columns in full. */
#ifndef OF_BACKEND_REMOTE_REQUESTS_H
#define OF_BACKEND_REMOTE_REQUESTS_H

#include "backend/backend.h"
#include "base/serializer.h"

/* The training rows or the held-out rows of a cross-validation fold. {} selects all rows. */
typedef struct {
    int fold_number; /* from 1 */
    bool is_held_out;
} of_fold_selection;

/* The rows and columns that a request is for. */
typedef struct {
    of_fold_selection fold;
    int64_t column_count;
    const int64_t *columns; /* nullptr: all */
    /* The serialized of_exclusion_steps that the shard must replay. */
    int64_t history_length;
    const char *history;
} of_data_selection;

/* The arguments of of_exclude_rows or, if `direction` is nullptr, of of_reinclude_rows. */
typedef struct {
    const double *direction;
    bool adds_offset;
    double threshold;
    of_directions directions;
} of_exclusion_step;

typedef enum : uint8_t {
    OF_REQUEST_TOTALS,
    OF_REQUEST_PASS, /* any pass but one over clusters, whose rows span the shards */
    OF_REQUEST_CLUSTER_SCORES,
    OF_REQUEST_EXCLUSION_TOTALS,
    OF_REQUEST_MIN_MARGIN_ROWS
} of_shard_request_kind;

/* The score rows at `theta` of the first `max_count` clusters whose labels follow `previous_label`
 * in byte order. */
typedef struct {
    const double *theta;
    const char *previous_label;
    int64_t max_count;
} of_cluster_request;

/* The arguments of of_get_min_margin_rows. */
typedef struct {
    const double *direction;
    int64_t count;
    of_directions directions;
} of_min_margin_request;

typedef struct {
    of_shard_request_kind kind;
    of_data_selection selection;
    of_family family;
    int64_t column_count, class_count, predictor_count; /* as in of_backend */
    union {
        bool needs_fingerprint; /* for the totals */
        of_pass_request pass;
        of_cluster_request clusters;
        of_min_margin_request min_margin;
    };
    /* The member that the kind names. The solver provides its arrays, except those of `records`. */
    union {
        of_totals totals;
        of_pass_result pass;
        of_exclusion_totals excluded;
        of_records records; /* of clusters, or of rows with small margins */
    } reply;
} of_shard_request;

/* Each of these three writes its argument, or reads it into zeroed memory. */
void of_serialize_exclusion_step(of_serializer *serializer, int64_t coefficient_count,
                                 of_exclusion_step *step);
void of_serialize_request(of_serializer *serializer, of_shard_request *request);
void of_serialize_reply(of_serializer *serializer, of_shard_request *request);

static inline int64_t of_count_request_coefficients(const of_shard_request *request)
{
    return request->predictor_count * request->column_count;
}

/* For a Hessian pass: returns the order of the result's matrix, or of each block if it has axes. */
static inline int64_t of_get_hessian_order(const of_shard_request *request)
{
    return request->pass.hessian.axis_count ? request->column_count
                                            : of_count_request_coefficients(request);
}

/* For a Hessian pass: returns the number of columns in all the result's matrices. */
static inline int64_t of_count_hessian_columns(const of_shard_request *request)
{
    return of_get_hessian_order(request) * of_max(1, request->pass.hessian.axis_count);
}

#endif
