/* The factor of term t is det(V[t, t]) det(V^-1[t, t]), where V is the covariance of the slopes
 * (Fox and Monette 1992). With V = A A' for a triangular A, the inverse is B'B for B = A^-1. */
#include "effects/variance_inflation.h"

#include "design/coding.h"
#include "linalg/algebra.h"

#include <math.h>

typedef struct {
    int64_t size;                // the slopes that are not aliased
    double *root, *inverse_root; // A and B

    /* For the Cholesky factorisation of one term's block. */
    double *block, *min_pivots, *pivots;
    bool *is_omitted;
} slope_covariance;

/* Copies the slopes' part of the triangular `root`. Each row is scaled to unit length, which
 * changes no factor. */
static void copy_slope_root(const oddsfit_model *model, const double *root,
                            const slope_covariance *slopes)
{
    const int64_t p = model->summary.n_coefficients;
    for (int64_t j = model->terms.has_intercept, row = 0; j < p; j++) {
        if (model->coefficients[j].state != ODDSFIT_FINITE) continue;
        const double length = cblas_dnrm2((int)(p - j), root + j + j * p, (int)p);
        for (int64_t k = j, column = row; k < p; k++)
            if (model->coefficients[k].state == ODDSFIT_FINITE)
                slopes->root[row + column++ * slopes->size] = root[j + k * p] / length;
        row++;
    }
}

/* Sets *factor for the term that has the `df` slopes from index `first`. */
static oddsfit_status compute_term_factor(const slope_covariance *slopes, int64_t first, int64_t df,
                                          const of_task *task, double *factor)
{
    const int size = (int)slopes->size;
    double log_factor = 0;
    for (int is_inverse = 0; is_inverse < 2; is_inverse++) {
        cblas_dsyrk(CblasColMajor, CblasUpper, is_inverse ? CblasTrans : CblasNoTrans, (int)df,
                    size, 1,
                    is_inverse ? slopes->inverse_root + first * size : slopes->root + first, size,
                    0, slopes->block, (int)df);
        OF_TRY(of_factor_cholesky(df, slopes->block, df, slopes->min_pivots, task, slopes->pivots,
                                  slopes->is_omitted));
        for (int64_t j = 0; j < df; j++) log_factor += log(slopes->pivots[j]);
    }
    *factor = log_factor < 0 ? 1 : exp(log_factor); // only rounding error takes it below 1
    return ODDSFIT_OK;
}

oddsfit_status of_add_variance_inflation(oddsfit_model *model, const of_task *task, of_pool *pool)
{
    const of_terms *terms = &model->terms;
    const int64_t term_count = terms->term_count + terms->numbered_column_count,
                  size = model->summary.n_parameters - terms->has_intercept;
    oddsfit_inflation *factors = OF_NEW(&model->pool, oddsfit_inflation, term_count);
    const double *root = of_get_triangular_root(model->covariance, pool);
    const slope_covariance slopes = {.size = size,
                                     .root = OF_NEW(pool, double, (size * size)),
                                     .inverse_root = OF_NEW(pool, double, (size * size)),
                                     .block = OF_NEW(pool, double, (size * size)),
                                     .min_pivots = OF_NEW(pool, double, size),
                                     .pivots = OF_NEW(pool, double, size),
                                     .is_omitted = OF_NEW(pool, bool, size)};
    if (!factors || pool->has_failed) return of_fail_no_memory(task->error);
    copy_slope_root(model, root, &slopes);
    of_invert_triangle(size, slopes.root, task->thread_count, slopes.inverse_root);
    const oddsfit_coefficient *coefficient = model->coefficients + terms->has_intercept;
    for (int64_t t = 0, first = 0; t < term_count; first += factors[t++].df) {
        factors[t] = (oddsfit_inflation){of_format_term_title(terms, t, &model->pool), 0, NAN};
        for (int64_t j = of_get_term_width_at(terms, t); j > 0; j--)
            factors[t].df += coefficient++->state == ODDSFIT_FINITE;
        if (factors[t].df > 0)
            OF_TRY(compute_term_factor(&slopes, first, factors[t].df, task, &factors[t].vif));
    }
    model->diagnostics->n_terms = term_count;
    model->diagnostics->inflation = factors;
    return model->pool.has_failed ? of_fail_no_memory(task->error) : ODDSFIT_OK;
}
