/* The fields of each request and reply. One function serves to write a message and to read it, and
 * a reply's fields also say how the shards' values merge. */
#include "backend/remote/requests.h"

static void serialize_doubles(of_serializer *serializer, const double **values, int64_t count)
{
    *values = of_serialize_array(serializer, *values, count * (int64_t)sizeof(double));
}

static void serialize_indices(of_serializer *serializer, const int64_t **indices, int64_t count)
{
    *indices = of_serialize_array(serializer, *indices, count * (int64_t)sizeof(int64_t));
}

static void serialize_directions(of_serializer *serializer, int64_t p, of_directions *directions)
{
    OF_SERIALIZE(serializer, directions->count);
    serialize_doubles(serializer, &directions->matrix, p * directions->count);
}

void of_serialize_exclusion_step(of_serializer *serializer, int64_t coefficient_count,
                                 of_exclusion_step *step)
{
    serialize_doubles(serializer, &step->direction, coefficient_count);
    OF_SERIALIZE(serializer, step->adds_offset);
    OF_SERIALIZE(serializer, step->threshold);
    serialize_directions(serializer, coefficient_count, &step->directions);
}

static void serialize_selection(of_serializer *serializer, of_data_selection *selection)
{
    OF_SERIALIZE(serializer, selection->fold.fold_number);
    OF_SERIALIZE(serializer, selection->fold.is_held_out);
    OF_SERIALIZE(serializer, selection->column_count);
    OF_SERIALIZE(serializer, selection->history_length);
    serialize_indices(serializer, &selection->columns, selection->column_count);
    selection->history =
        of_serialize_array(serializer, selection->history, selection->history_length);
}

/* The link travels as its index. `class_count` is that of the response. */
static void serialize_family(of_serializer *serializer, int64_t class_count, of_family *family)
{
    int link_index = serializer->is_reading ? 0 : (int)family->link->id;
    OF_SERIALIZE(serializer, link_index);
    OF_SERIALIZE(serializer, family->has_reference_class);
    if (!serializer->is_reading) return;
    const of_link *link = link_index >= 0 ? of_get_link(link_index) : nullptr;
    serializer->is_invalid |= !link;
    if (link) *family = of_make_family(link, class_count, !family->has_reference_class);
}

static void serialize_basis(of_serializer *serializer, int64_t p, of_basis_change *basis)
{
    OF_SERIALIZE(serializer, basis->count);
    serialize_indices(serializer, &basis->columns, basis->count);
    const double **combinations = OF_NEW(serializer->output.pool, const double *, basis->count);
    for (int64_t k = 0; combinations && k < basis->count; k++) {
        if (!serializer->is_reading) combinations[k] = basis->combinations[k];
        serialize_doubles(serializer, &combinations[k], p);
    }
    if (serializer->is_reading) basis->combinations = combinations;
}

static void serialize_hessian_request(of_serializer *serializer, int64_t p, int64_t class_count,
                                      of_hessian_request *hessian)
{
    OF_SERIALIZE(serializer, hessian->weighting);
    OF_SERIALIZE(serializer, hessian->precision);
    OF_SERIALIZE(serializer, hessian->includes_class_pairs);
    OF_SERIALIZE(serializer, hessian->sample_stride);
    OF_SERIALIZE(serializer, hessian->damping);
    OF_SERIALIZE(serializer, hessian->axis_count);
    serialize_doubles(serializer, &hessian->axes, hessian->axis_count * class_count);
    serialize_basis(serializer, p, &hessian->basis);
}

static void serialize_pass_request(of_serializer *serializer, int64_t p, int64_t class_count,
                                   of_pass_request *pass)
{
    OF_SERIALIZE(serializer, pass->kind);
    OF_SERIALIZE(serializer, pass->sample);
    serialize_doubles(serializer, &pass->theta, p);
    switch (pass->kind) {
    case OF_PASS_LOSS:
    case OF_PASS_GRADIENT:
    case OF_PASS_MOMENTS: return;
    case OF_PASS_HESSIAN:
    case OF_PASS_HESSIAN_DIAGONAL:
        serialize_hessian_request(serializer, p, class_count, &pass->hessian);
        return;
    case OF_PASS_FIRTH_GRADIENT:
        serialize_doubles(serializer, &pass->firth.inverse_root, p * p);
        serialize_basis(serializer, p, &pass->firth.basis);
        return;
    case OF_PASS_MARGIN_RANGE: serialize_doubles(serializer, &pass->margin.direction, p); return;
    case OF_PASS_SCORE_PRODUCTS:
        OF_SERIALIZE(serializer, pass->scores.has_sampling_weights);
        serialize_doubles(serializer, &pass->scores.inverse_root, p * p);
        serialize_basis(serializer, p, &pass->scores.basis);
        return;
    }
    serializer->is_invalid = true;
}

void of_serialize_request(of_serializer *serializer, of_shard_request *request)
{
    OF_SERIALIZE(serializer, request->kind);
    OF_SERIALIZE(serializer, request->column_count);
    OF_SERIALIZE(serializer, request->class_count);
    OF_SERIALIZE(serializer, request->predictor_count);
    serialize_family(serializer, request->class_count, &request->family);
    serialize_selection(serializer, &request->selection);
    const int64_t p = of_count_request_coefficients(request);
    switch (request->kind) {
    case OF_REQUEST_TOTALS: OF_SERIALIZE(serializer, request->needs_fingerprint); return;
    case OF_REQUEST_PASS:
        serialize_pass_request(serializer, p, request->class_count, &request->pass);
        return;
    case OF_REQUEST_CLUSTER_SCORES:
        OF_SERIALIZE(serializer, request->clusters.max_count);
        serialize_doubles(serializer, &request->clusters.theta, p);
        request->clusters.previous_label =
            of_serialize_string(serializer, request->clusters.previous_label);
        return;
    case OF_REQUEST_EXCLUSION_TOTALS: return;
    case OF_REQUEST_MIN_MARGIN_ROWS:
        OF_SERIALIZE(serializer, request->min_margin.count);
        serialize_doubles(serializer, &request->min_margin.direction, p);
        serialize_directions(serializer, p, &request->min_margin.directions);
        return;
    }
    serializer->is_invalid = true;
}

/* Serializes the upper triangles of consecutive matrices, which have `column_count` in all. */
static void serialize_triangles(of_serializer *serializer, int64_t order, int64_t column_count,
                                double *matrices)
{
    for (int64_t j = 0; j < column_count; j++)
        of_serialize_sums(serializer, matrices + j * order, j % order + 1);
}

/* Counts are summed as doubles, so only the upper half of the fingerprint travels. */
static void serialize_totals(of_serializer *serializer, int64_t class_count, of_totals *totals)
{
    int64_t fingerprint = (int64_t)(totals->fingerprint >> 32);
    int64_t *const counts[] = {&totals->row_count, &totals->event_row_count,
                               &totals->non_event_row_count, &fingerprint};
    double *const sums[] = {&totals->frequency_sum,    &totals->event_weight,
                            &totals->non_event_weight, &totals->mean_offset,
                            &totals->saturated_loss,   &totals->saturated_log_likelihood};
    for (size_t k = 0; k < sizeof counts / sizeof *counts; k++)
        of_serialize_count(serializer, counts[k]);
    for (size_t k = 0; k < sizeof sums / sizeof *sums; k++)
        of_serialize_sums(serializer, sums[k], 1);
    of_serialize_sums(serializer, totals->class_weights, class_count);
    of_serialize_sums(serializer, totals->class_row_counts, class_count);
    totals->fingerprint = (uint64_t)fingerprint;
}

static void serialize_hessian_result(of_serializer *serializer, of_shard_request *request)
{
    of_hessian_result *hessian = &request->reply.pass.hessian;
    const int64_t column_count = of_count_hessian_columns(request);
    of_serialize_sums(serializer, &hessian->curvature, 1);
    of_serialize_count(serializer, &hessian->row_count);
    of_serialize_sums(serializer, hessian->original_diagonal, column_count);
    of_serialize_maxima(serializer, hessian->max_magnitudes, column_count);
    of_serialize_maxima(serializer, hessian->basis_max_magnitudes, column_count);
    serialize_triangles(serializer, of_get_hessian_order(request), column_count, hessian->matrix);
    hessian->thread_count = 0;
}

static void serialize_score_result(of_serializer *serializer, int64_t p, of_score_result *scores)
{
    int64_t unit_leverage_count = scores->has_unit_leverage;
    serialize_triangles(serializer, p, p, scores->matrix);
    of_serialize_count(serializer, &unit_leverage_count);
    *scores = (of_score_result){scores->matrix, .has_unit_leverage = unit_leverage_count > 0};
}

static void serialize_pass_result(of_serializer *serializer, of_shard_request *request)
{
    of_pass_result *result = &request->reply.pass;
    const of_pass_kind kind = request->pass.kind;
    const int64_t p = of_count_request_coefficients(request);
    if (kind == OF_PASS_MOMENTS) {
        of_serialize_sums(serializer, result->moments.first, request->column_count);
        of_serialize_sums(serializer, result->moments.second, request->column_count);
        return;
    }
    if (kind == OF_PASS_SCORE_PRODUCTS) {
        serialize_score_result(serializer, p, &result->scores);
        return;
    }
    of_serialize_sums(serializer, &result->loss, 1);
    of_serialize_sums(serializer, &result->curvature, 1);
    of_serialize_count(serializer, &result->row_count);
    if (of_returns_gradient(kind)) of_serialize_sums(serializer, result->gradient, p);
    if (of_returns_class_pairs(&request->pass))
        of_serialize_sums(serializer, result->class_pairs,
                          request->class_count * request->class_count);
    if (kind == OF_PASS_HESSIAN) {
        serialize_hessian_result(serializer, request);
    } else if (kind == OF_PASS_HESSIAN_DIAGONAL) {
        of_serialize_sums(serializer, result->diagonal.squares, p);
        of_serialize_sums(serializer, result->diagonal.with_constant, p);
        of_serialize_sums(serializer, result->diagonal.constant, request->predictor_count);
    } else if (kind == OF_PASS_MARGIN_RANGE) {
        of_serialize_minimum(serializer, &result->margins.min);
        of_serialize_maxima(serializer, &result->margins.max, 1);
    }
}

static void serialize_records(of_serializer *serializer, int64_t max_count, int64_t value_count,
                              of_records *records)
{
    records->max_count = max_count;
    records->value_count = value_count;
    of_serialize_records(serializer, records);
}

void of_serialize_reply(of_serializer *serializer, of_shard_request *request)
{
    switch (request->kind) {
    case OF_REQUEST_TOTALS:
        serialize_totals(serializer, request->class_count, &request->reply.totals);
        break;
    case OF_REQUEST_PASS: serialize_pass_result(serializer, request); break;
    case OF_REQUEST_CLUSTER_SCORES:
        serialize_records(serializer, request->clusters.max_count,
                          of_count_request_coefficients(request) + 1, &request->reply.records);
        break;
    case OF_REQUEST_EXCLUSION_TOTALS:
        of_serialize_count(serializer, &request->reply.excluded.count);
        of_serialize_sums(serializer, &request->reply.excluded.frequency_sum, 1);
        break;
    case OF_REQUEST_MIN_MARGIN_ROWS:
        serialize_records(serializer, request->min_margin.count,
                          request->min_margin.directions.count, &request->reply.records);
        break;
    }
}
