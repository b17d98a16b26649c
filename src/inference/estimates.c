/* Conversions from the solver's standardised coordinates to the units of the data. */
#include "inference/estimates.h"

#include "base/distributions.h"
#include "linalg/algebra.h"

#include <math.h>

void of_get_coefficient_weights(const of_backend *backend, int64_t j, double *weights)
{
    of_clear_vector(backend->coefficient_count, weights);
    for (int64_t i = j; of_is_intercept(backend, j) && i < j + backend->column_count; i++)
        weights[i] = -backend->centre[i] * backend->scale[i];
    weights[j] = backend->scale[j];
}

void of_get_combination_weights(const of_backend *backend, const double *combination,
                                double *weights)
{
    for (int64_t j = 0; j < backend->coefficient_count; j++) {
        const double intercept =
            backend->has_intercept ? combination[j - j % backend->column_count] : 0;
        weights[j] = (combination[j] - intercept * backend->centre[j]) * backend->scale[j];
    }
}

/* The basis leaves the diagonal columns of a compact root unchanged. */
void of_apply_basis_to_root(const of_problem *problem, const of_inverse_root *root)
{
#pragma omp parallel for num_threads(                                                              \
        of_get_matrix_team_size(problem->task->thread_count, root->dense_count))
    for (int64_t k = 0; k < root->dense_count; k++)
        of_apply_basis(&problem->basis, root->dense + k * root->size);
}

/* The diagonal columns of a compact root belong to factor levels, which are not centred. */
void of_unstandardise_root(const of_problem *problem, const of_inverse_root *root)
{
#pragma omp parallel for num_threads(                                                              \
        of_get_matrix_team_size(problem->task->thread_count, root->dense_count))
    for (int64_t k = 0; k < root->dense_count; k++)
        of_unstandardise_coefficients(problem->backend, root->dense + k * root->size);
    for (int64_t j = 0; root->diagonal && j < root->size; j++)
        root->diagonal[j] *= problem->backend->scale[j];
}

/* Entries at the level of rounding error are set to exactly 0. */
void of_get_null_direction(const of_problem *problem, int64_t j, double *direction)
{
    const of_backend *backend = problem->backend;
    const double *combination = problem->basis.combinations[j], *norms = problem->basis.norms;
    of_clear_vector(problem->p, direction);
    for (int64_t k = 0; combination && k < j; k++)
        if (fabs(combination[k]) * norms[k] > OF_ALIASING_TOLERANCE * norms[j])
            direction[k] = combination[k];
    direction[j] = 1;
    double magnitude = 0;
    for (int64_t k = 0; k <= j; k++)
        magnitude += fabs(direction[k]) * (1 + fabs(backend->centre[k]) * backend->scale[k]);
    of_scale_vector(j + 1, 1 / magnitude, direction);
    of_unstandardise_coefficients(backend, direction);
    for (int64_t k = 0; backend->has_intercept && k <= j; k += backend->column_count)
        if (fabs(direction[k]) < OF_ALIASING_TOLERANCE) direction[k] = 0;
}

void of_set_wald_statistics(oddsfit_coefficient *coefficient, double critical_value)
{
    coefficient->z = coefficient->estimate / coefficient->std_error;
    coefficient->p_value = of_get_normal_p_value(coefficient->z);
    coefficient->ci_low = coefficient->estimate - critical_value * coefficient->std_error;
    coefficient->ci_high = coefficient->estimate + critical_value * coefficient->std_error;
}
