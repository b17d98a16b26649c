/* Expands a model's covariance to a full matrix, at most once. */
#include "model/covariance_matrix.h"

#include <math.h>
#include <pthread.h>

/* Up to this many coefficients, the expansion of a compact covariance takes milliseconds. */
constexpr int64_t MAX_EAGER_COEFFICIENT_COUNT = 1000;

struct of_covariance_matrix {
    pthread_mutex_t mutex;
    bool is_computed;
    double *entries; // reserved in advance; its pages take no memory until they are written
};

bool of_is_covariance_matrix_deferred(const oddsfit_model *model)
{
    return of_is_covariance_compact(model->covariance) &&
           model->covariance->coefficient_count > MAX_EAGER_COEFFICIENT_COUNT;
}

static void attach_matrix(oddsfit_model *model, double *entries, bool is_computed)
{
    model->covariance_matrix = OF_NEW(&model->pool, struct of_covariance_matrix, 1);
    if (model->covariance_matrix)
        *model->covariance_matrix =
            (struct of_covariance_matrix){PTHREAD_MUTEX_INITIALIZER, is_computed, entries};
}

void of_adopt_covariance_matrix(oddsfit_model *model, double *entries)
{
    attach_matrix(model, entries, true);
}

static void compute_matrix(const oddsfit_model *model, int thread_count)
{
    const int64_t p = model->summary.n_coefficients;
    double *entries = model->covariance_matrix->entries;
    of_expand_covariance(model->covariance, thread_count, entries);
    for (int64_t j = 0; j < p; j++) {
        if (model->coefficients[j].state == ODDSFIT_FINITE) continue;
        for (int64_t k = 0; k < p; k++) entries[j * p + k] = entries[k * p + j] = NAN;
    }
    model->covariance_matrix->is_computed = true;
}

oddsfit_status of_add_covariance_matrix(oddsfit_model *model, const of_task *task)
{
    const int64_t p = model->summary.n_coefficients;
    attach_matrix(model, of_allocate_bulk(&model->pool, p * p * (int64_t)sizeof(double)), false);
    if (model->pool.has_failed) return of_fail_no_memory(task->error);
    if (!of_is_covariance_matrix_deferred(model)) compute_matrix(model, task->thread_count);
    return ODDSFIT_OK;
}

const double *of_get_covariance_matrix(const oddsfit_model *model)
{
    struct of_covariance_matrix *matrix = model->covariance_matrix;
    pthread_mutex_lock(&matrix->mutex);
    if (!matrix->is_computed) compute_matrix(model, 1);
    pthread_mutex_unlock(&matrix->mutex);
    return matrix->entries;
}
