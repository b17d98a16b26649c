/* The model-based covariance H^-1, and the sandwich covariances H^-1 M H^-1. H is the expected
 * information, and M sums the outer products of the score contributions of independent units (Huber
 * 1967; White 1982; MacKinnon and White 1985). */
#include "inference/variance.h"

#include "base/option_citation.h"
#include "inference/estimates.h"
#include "linalg/algebra.h"

/* What distinguishes the sandwich estimators. */
typedef struct {
    bool is_clustered;
    bool divides_by_leverage; // each residual is divided by 1 - h
    enum {
        NO_CORRECTION,
        UNIT_CORRECTION, // n / (n - 1), for n rows or clusters
        RANK_CORRECTION  // n / (n - rank)
    } correction;
} sandwich_variant;

/* The changes of coordinates are applied to the root, where they cancel half as many digits as they
 * would in the covariance. */
static oddsfit_status estimate_model_based(const of_variance_settings *, of_problem *problem,
                                           of_pool *pool, of_covariance *covariance)
{
    of_inverse_root root;
    OF_TRY(of_compute_inverse_root(&problem->hessian, pool, &root));
    of_apply_basis_to_root(problem, &root);
    of_unstandardise_root(problem, &root);
    return of_init_covariance(covariance, root, pool, problem->task->error);
}

/* Under separation only the active rows count. A multinomial row stays active against the classes
 * that are not ruled out. */
static double count_active_rows(const of_backend *backend, bool has_sampling_weights)
{
    const bool has_class_pairs = of_get_parameter_layout(&backend->family, 1).eta_count > 1;
    const of_exclusion_totals excluded =
        has_class_pairs ? (of_exclusion_totals){} : backend->excluded;
    return has_sampling_weights ? (double)(backend->totals.row_count - excluded.count)
                                : backend->totals.frequency_sum - excluded.frequency_sum;
}

/* Computes the small-sample factor, or fails if the `unit_count` units cannot give a sandwich. */
static oddsfit_status compute_correction(const of_problem *problem, sandwich_variant variant,
                                         double unit_count, bool has_unit_leverage, double *factor)
{
    oddsfit_error *error = problem->task->error;
    double rank = 0;
    for (int64_t j = 0; j < problem->p; j++) rank += !problem->hessian.is_omitted[j];
    *factor = 1;
    if (rank == 0) return ODDSFIT_OK;
    if (variant.is_clustered && unit_count < 2)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "clustered standard errors need at least two clusters, but the rows that "
                       "determine the estimates are in one; check the cluster column");
    if (!variant.is_clustered && unit_count <= rank)
        return OF_FAIL(
            error, ODDSFIT_BAD_DATA,
            "robust standard errors need more rows than coefficients, but there are %g "
            "rows and %g coefficients; use " OF_CITE_VALUE(
                cov, "model") " or, if the weights are not frequencies, " OF_CITE(sampling_weights),
            unit_count, rank);
    if (has_unit_leverage)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "HC3 divides each residual by 1 - h, but one row determines its own fitted "
                       "value, so its leverage h is 1; use " OF_CITE_VALUE(
                           cov, "hc1") ", or merge rare levels");
    if (variant.correction == RANK_CORRECTION) *factor = unit_count / (unit_count - rank);
    if (variant.correction == UNIT_CORRECTION) *factor = unit_count / (unit_count - 1);
    return ODDSFIT_OK;
}

/* Replaces the upper triangle of M in `meat` by an upper triangular U with U U' = factor F'M F,
 * where F F' = H^-1. */
static oddsfit_status factor_meat(const of_problem *problem, const double *inverse_root,
                                  double factor, double *meat)
{
    const int p = (int)problem->p;
    of_mirror_triangle(p, meat);
    cblas_dtrmm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, p, p, 1,
                inverse_root, p, meat, p);
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, p, p, factor,
                inverse_root, p, meat, p);
    return of_factor_upper_root(p, meat, problem->task);
}

/* The sandwich's root is A U, where A is the model-based root and U is that of factor_meat. */
static oddsfit_status estimate_sandwich(sandwich_variant variant,
                                        const of_variance_settings *settings, of_problem *problem,
                                        of_pool *pool, of_covariance *covariance)
{
    const int64_t p = problem->p;
    if (p == 0) return estimate_model_based(settings, problem, pool, covariance);
    of_inverse_root root;
    OF_TRY(of_use_dense_hessian(problem));
    OF_TRY(of_compute_inverse_root(&problem->hessian, pool, &root));
    double *meat = OF_NEW(problem->pool, double, (p * p));
    if (!meat) return of_fail_no_memory(problem->task->error);
    const of_pass_request request = {
        .kind = OF_PASS_SCORE_PRODUCTS,
        .theta = problem->current.theta,
        .scores = {.basis = of_get_basis_change(&problem->basis),
                   .inverse_root = variant.divides_by_leverage ? root.dense : nullptr,
                   .has_sampling_weights = settings->has_sampling_weights,
                   .clusters = variant.is_clustered ? settings->clusters : nullptr}};
    of_pass_result result = {.scores.matrix = meat};
    OF_TRY(of_run_pass(problem->backend, &request, &result));

    const double unit_count =
        variant.is_clustered ? (double)result.scores.cluster_count
                             : count_active_rows(problem->backend, settings->has_sampling_weights);
    double factor = 1;
    OF_TRY(
        compute_correction(problem, variant, unit_count, result.scores.has_unit_leverage, &factor));
    OF_TRY(factor_meat(problem, root.dense, factor, meat));
    of_apply_basis_to_root(problem, &root);
    of_unstandardise_root(problem, &root);
    cblas_dtrmm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, (int)p, (int)p,
                1, meat, (int)p, root.dense, (int)p);
    of_free_allocation(problem->pool, meat);
    OF_TRY(of_init_covariance(covariance, root, pool, problem->task->error));
    covariance->cluster_count = result.scores.cluster_count;
    return ODDSFIT_OK;
}

static oddsfit_status estimate_hc0(const of_variance_settings *settings, of_problem *problem,
                                   of_pool *pool, of_covariance *covariance)
{
    return estimate_sandwich((sandwich_variant){}, settings, problem, pool, covariance);
}

static oddsfit_status estimate_hc1(const of_variance_settings *settings, of_problem *problem,
                                   of_pool *pool, of_covariance *covariance)
{
    const sandwich_variant variant = {.correction = RANK_CORRECTION};
    return estimate_sandwich(variant, settings, problem, pool, covariance);
}

static oddsfit_status estimate_hc3(const of_variance_settings *settings, of_problem *problem,
                                   of_pool *pool, of_covariance *covariance)
{
    const sandwich_variant variant = {.divides_by_leverage = true};
    return estimate_sandwich(variant, settings, problem, pool, covariance);
}

/* Stata's vce(robust). */
static oddsfit_status estimate_robust(const of_variance_settings *settings, of_problem *problem,
                                      of_pool *pool, of_covariance *covariance)
{
    const sandwich_variant variant = {.correction = UNIT_CORRECTION};
    return estimate_sandwich(variant, settings, problem, pool, covariance);
}

static oddsfit_status estimate_clustered(const of_variance_settings *settings, of_problem *problem,
                                         of_pool *pool, of_covariance *covariance)
{
    const sandwich_variant variant = {.is_clustered = true, .correction = UNIT_CORRECTION};
    return estimate_sandwich(variant, settings, problem, pool, covariance);
}

static const of_variance_ops ESTIMATORS[] = {
    [ODDSFIT_COV_MODEL] = {"model", estimate_model_based},
    [ODDSFIT_COV_HC0] = {"hc0", estimate_hc0},
    [ODDSFIT_COV_HC1] = {"hc1", estimate_hc1},
    [ODDSFIT_COV_HC3] = {"hc3", estimate_hc3},
    [ODDSFIT_COV_ROBUST] = {"robust", estimate_robust},
    [ODDSFIT_COV_CLUSTERED] = {"cluster", estimate_clustered}};

const of_variance_ops *of_get_variance_estimator(oddsfit_covariance kind)
{
    const bool is_listed =
        kind != ODDSFIT_COV_DEFAULT && (size_t)kind < sizeof ESTIMATORS / sizeof *ESTIMATORS;
    return is_listed ? &ESTIMATORS[kind] : nullptr;
}
