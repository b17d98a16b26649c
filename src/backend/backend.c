/* Dispatches the back end's operations through its tables. */
#include "backend/backend.h"

oddsfit_status of_run_pass(of_backend *backend, const of_pass_request *request,
                           of_pass_result *result)
{
    return backend->ops->run_pass(backend, request, result);
}

void of_destroy_backend(of_backend *backend)
{
    if (backend) backend->ops->destroy_backend(backend);
}

/* The pass sums about the medians, so that little cancels in the variance. */
oddsfit_status of_compute_column_moments(of_backend *backend, double *mean, double *variance)
{
    constexpr double RELATIVE_ROUNDING_ERROR = 1e-13;
    const double total_weight = of_get_total_weight(backend);
    OF_TRY(of_run_pass(backend, &(of_pass_request){.kind = OF_PASS_MOMENTS},
                       &(of_pass_result){.moments = {mean, variance}}));
    for (int64_t j = 0; j < backend->column_count; j++) {
        const double mean_square = variance[j] / total_weight;
        mean[j] /= total_weight;
        variance[j] = mean_square - mean[j] * mean[j];
        if (variance[j] <= RELATIVE_ROUNDING_ERROR * mean_square) variance[j] = 0;
        mean[j] += (backend->median[j] - backend->centre[j]) * backend->scale[j];
    }
    if (backend->has_intercept) mean[0] = 1, variance[0] = 0;
    return ODDSFIT_OK;
}

oddsfit_status of_exclude_rows(of_backend *backend, const double *direction, bool adds_offset,
                               double threshold)
{
    return backend->ops->separation->exclude_rows(backend, direction, adds_offset, threshold);
}

oddsfit_status of_reinclude_rows(of_backend *backend, of_directions directions)
{
    return backend->ops->separation->reinclude_rows(backend, directions);
}

oddsfit_status of_get_min_margin_rows(of_backend *backend, const double *direction, int64_t count,
                                      of_directions directions, double *margins)
{
    return backend->ops->separation->get_min_margin_rows(backend, direction, count, directions,
                                                         margins);
}

oddsfit_status of_create_subset_backend(of_backend *parent, of_column_subset columns,
                                        of_backend **subset)
{
    return parent->ops->subset->create_subset(parent, columns, subset);
}

oddsfit_status of_compute_parent_gradients(of_backend *subset, const double *thetas, int64_t count,
                                           double *gradients)
{
    return subset->ops->subset->compute_parent_gradients(subset, thetas, count, gradients);
}

oddsfit_status of_create_row_space_backend(of_backend *parent, const double *weights,
                                           of_backend **row_space)
{
    *row_space = nullptr;
    const of_row_space_ops *ops = parent->ops->row_space;
    return ops ? ops->create_row_space(parent, weights, row_space) : ODDSFIT_OK;
}

oddsfit_status of_map_from_row_space(of_backend *row_space, const double *row_space_theta,
                                     double *theta)
{
    return row_space->ops->row_space->map_to_parent(row_space, row_space_theta, theta);
}
