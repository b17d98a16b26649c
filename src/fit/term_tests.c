/* Tests a term by the likelihood ratio of two refits, or by the difference of two joint tests. */
#include "fit/term_tests.h"

#include "base/distributions.h"
#include "design/coding.h"
#include "effects/hypothesis.h"
#include "inference/estimates.h"
#include "linalg/algebra.h"
#include "solver/solve.h"

/* The relation of a column's term to the tested term. */
typedef enum { OTHER_TERM, CONTAINING_TERM, TESTED_TERM } column_role;

typedef struct {
    const of_problem *problem;
    oddsfit_model *model;
    of_profiler *profiler; // nullptr for Wald tests
    of_pool pool;
    of_pool hypothesis_pool; // freed for each hypothesis
    double *null_directions; // one for each aliased coefficient; only if there are no refits
    column_role *roles;      // for each column
    int64_t *columns;        // those of the refit
    of_backend *subset;      // on those columns
} term_tester;

typedef struct {
    double loss;
    int64_t rank;
} nested_fit;

/* Whether `outer` has every variable of `inner`. The variables of a term are in ascending order. */
static bool contains_term(const of_term *outer, const of_term *inner)
{
    int64_t match_count = 0;
    for (int64_t k = 0; k < outer->order && match_count < inner->order; k++)
        match_count += outer->variables[k] == inner->variables[match_count];
    return match_count == inner->order;
}

/* Sets each column's role, and returns whether another term contains the tested one. */
static bool assign_roles(const term_tester *tester, int64_t tested_index)
{
    const of_terms *terms = &tester->model->terms;
    bool is_contained = false;
    int64_t column = terms->has_intercept;
    for (int64_t j = 0; j < terms->numbered_column_count; j++)
        tester->roles[column++] = j == tested_index ? TESTED_TERM : OTHER_TERM;
    for (int64_t t = 0; t < terms->term_count; t++) {
        const of_term *term = &terms->terms[t];
        const column_role role = t == tested_index ? TESTED_TERM
                                 : contains_term(term, &terms->terms[tested_index])
                                     ? CONTAINING_TERM
                                     : OTHER_TERM;
        is_contained |= role == CONTAINING_TERM;
        for (int64_t j = of_get_term_width(terms, term); j > 0; j--) tester->roles[column++] = role;
    }
    return is_contained;
}

/* Fits the subset's columns, starting from their estimates in the full model. */
static oddsfit_status solve_subset(const term_tester *tester, of_pool *pool, nested_fit *out)
{
    const of_problem *full = tester->problem;
    const int64_t column_count = tester->subset->column_count;
    const of_task task = of_make_quiet_task(full->task);
    of_problem problem;
    of_solution solution;
    OF_TRY(of_create_problem(&problem, tester->subset, &(of_solver_settings){.is_exact = true},
                             &task, pool));
    for (int64_t j = 0; j < problem.p; j++)
        problem.step[j] = full->current.theta[j / column_count * full->backend->column_count +
                                              tester->columns[j % column_count]];
    if (!tester->model->summary.separated) OF_TRY(of_set_warm_start(&problem, problem.step));
    OF_TRY(of_solve_problem(&problem, &solution));
    *out = (nested_fit){.loss = problem.current.loss};
    for (int64_t j = 0; j < problem.p; j++) out->rank += solution.states[j] != ODDSFIT_ALIASED;
    return ODDSFIT_OK;
}

/* Refits the model without the containing terms, and with or without the tested term. */
static oddsfit_status refit_model(term_tester *tester, bool includes_tested, nested_fit *out)
{
    of_backend *backend = tester->problem->backend;
    of_column_subset subset = {.columns = tester->columns, .forces_reference_class = true};
    for (int64_t j = 0; j < backend->column_count; j++)
        if (tester->roles[j] == OTHER_TERM || (tester->roles[j] == TESTED_TERM && includes_tested))
            tester->columns[subset.count++] = j;
    OF_TRY(of_create_subset_backend(backend, subset, &tester->subset));
    of_pool pool = {};
    const oddsfit_status status = solve_subset(tester, &pool, out);
    of_free_pool(&pool);
    return status;
}

static oddsfit_status compare_refits(term_tester *tester, bool is_contained,
                                     oddsfit_term_test *test)
{
    nested_fit larger = {tester->problem->current.loss, tester->model->summary.n_parameters};
    nested_fit smaller = {};
    if (is_contained) OF_TRY(refit_model(tester, true, &larger));
    OF_TRY(refit_model(tester, false, &smaller));
    test->df = larger.rank - smaller.rank;
    test->statistic = fmax(0, 2 * (smaller.loss - larger.loss));
    return ODDSFIT_OK;
}

/* Replaces the previous hypothesis by an empty one with capacity for `max_count` constraints. */
static oddsfit_status create_hypothesis(term_tester *tester, int64_t max_count, of_hypothesis *out)
{
    of_free_pool(&tester->hypothesis_pool);
    *out = (of_hypothesis){
        .constraints = OF_NEW(&tester->hypothesis_pool, double, (max_count * tester->problem->p))};
    return out->constraints ? ODDSFIT_OK : of_fail_no_memory(tester->problem->task->error);
}

static oddsfit_status compute_statistic(term_tester *tester, of_hypothesis hypothesis,
                                        double *statistic)
{
    return of_test_hypothesis(tester->model, tester->profiler, hypothesis, tester->problem->task,
                              &tester->hypothesis_pool, statistic);
}

static bool is_constrained(const term_tester *tester, int64_t j, bool includes_tested)
{
    const column_role role = tester->roles[j % tester->problem->backend->column_count];
    return role == CONTAINING_TERM || (role == TESTED_TERM && includes_tested);
}

/* Tests that the containing terms are 0, together with the tested term if `includes_tested`. The
 * statistic is unchanged if one of their coefficients is infinite. */
static oddsfit_status test_zero_coefficients(term_tester *tester, bool includes_tested,
                                             oddsfit_term_test *test)
{
    const int64_t p = tester->problem->p;
    const oddsfit_coefficient *coefficients = tester->model->coefficients;
    int64_t max_count = 0;
    for (int64_t j = 0; j < p; j++) max_count += is_constrained(tester, j, includes_tested);
    of_hypothesis hypothesis;
    OF_TRY(create_hypothesis(tester, max_count, &hypothesis));
    bool is_finite = true;
    for (int64_t j = 0; j < p; j++) {
        if (!is_constrained(tester, j, includes_tested) || coefficients[j].state == ODDSFIT_ALIASED)
            continue;
        is_finite &= coefficients[j].state == ODDSFIT_FINITE;
        hypothesis.constraints[hypothesis.constraint_count++ * p + j] = 1;
    }
    const double *direction = tester->null_directions;
    for (int64_t j = 0; j < p; j++) {
        if (coefficients[j].state != ODDSFIT_ALIASED) continue;
        if (!is_constrained(tester, j, includes_tested))
            of_restrict_to_estimable(&hypothesis, p, direction);
        direction += p;
    }
    test->df = hypothesis.constraint_count;
    return is_finite ? compute_statistic(tester, hypothesis, &test->statistic) : ODDSFIT_OK;
}

/* The type II statistic is the difference of the joint statistics with and without the tested term.
 */
static oddsfit_status compare_joint_tests(term_tester *tester, oddsfit_term_test *test)
{
    oddsfit_term_test containing = *test;
    OF_TRY(test_zero_coefficients(tester, false, &containing));
    OF_TRY(test_zero_coefficients(tester, true, test));
    test->df -= containing.df;
    test->statistic =
        test->statistic < containing.statistic ? 0 : test->statistic - containing.statistic;
    return ODDSFIT_OK;
}

/* Adds the constraints under which the basis `variable` is linear, in the linear predictor that
 * starts at coefficient `first`: in each of its terms, and for each combination of the other
 * variables' columns, its coefficients are proportional to those of a linear function. Returns
 * false if one of them is not finite. */
static bool add_linearity_constraints(const term_tester *tester, int64_t variable, int64_t first,
                                      of_hypothesis *hypothesis)
{
    const of_terms *terms = &tester->model->terms;
    const of_term_basis *basis = &terms->variables[variable].basis;
    const double *linear = basis->linear_coefficients;
    const int64_t pivot = (int64_t)cblas_idamax((int)basis->width, linear, 1);
    bool is_finite = true;
    first += terms->has_intercept;
    for (const of_term *term = terms->terms; term < terms->terms + terms->term_count; term++) {
        const int64_t width = of_get_term_width(terms, term);
        int64_t k = 0, stride = 1;
        while (k < term->order && term->variables[k] != variable)
            stride *= of_get_variable_width(terms, term, k++);
        for (int64_t j = 0; k < term->order && j < width; j++) {
            const int64_t basis_index = j / stride % basis->width;
            is_finite &= tester->model->coefficients[first + j].state == ODDSFIT_FINITE;
            if (basis_index == pivot) continue;
            double *weight = hypothesis->constraints +
                             hypothesis->constraint_count++ * tester->problem->p + first + j;
            weight[0] = 1;
            weight[(pivot - basis_index) * stride] = -linear[basis_index] / linear[pivot];
        }
        first += width;
    }
    return is_finite;
}

static oddsfit_status run_nonlinearity_test(term_tester *tester, int64_t variable,
                                            oddsfit_term_test *test)
{
    const of_problem *problem = tester->problem;
    *test = (oddsfit_term_test){tester->model->terms.variables[variable].text, 0, NAN, NAN};
    of_hypothesis hypothesis;
    OF_TRY(create_hypothesis(tester, problem->p, &hypothesis));
    bool is_finite = true;
    for (int64_t first = 0; first < problem->p; first += problem->backend->column_count)
        is_finite &= add_linearity_constraints(tester, variable, first, &hypothesis);
    test->df = hypothesis.constraint_count;
    if (test->df == 0 || !is_finite) return ODDSFIT_OK;
    OF_TRY(compute_statistic(tester, hypothesis, &test->statistic));
    test->p_value = of_get_chi_square_p_value(test->statistic, test->df);
    return ODDSFIT_OK;
}

/* Refits are valid under separation too, but they would change Firth's penalty. */
static bool uses_refits(const oddsfit_summary *summary)
{
    return summary->covariance == ODDSFIT_COV_MODEL && !summary->firth;
}

static oddsfit_status run_term_test(term_tester *tester, int64_t index, oddsfit_term_test *test)
{
    oddsfit_model *model = tester->model;
    *test =
        (oddsfit_term_test){of_format_term_title(&model->terms, index, &model->pool), 0, NAN, NAN};
    const bool is_contained = assign_roles(tester, index);
    OF_TRY(uses_refits(&model->summary) ? compare_refits(tester, is_contained, test)
                                        : compare_joint_tests(tester, test));
    if (test->df <= 0) {
        test->df = 0;
        test->statistic = NAN;
    }
    test->p_value = of_get_chi_square_p_value(test->statistic, test->df);
    return ODDSFIT_OK;
}

static oddsfit_status compute_null_directions(term_tester *tester)
{
    const int64_t p = tester->problem->p;
    tester->null_directions =
        OF_NEW(&tester->pool, double, (p - tester->model->summary.n_parameters) * p);
    if (!tester->null_directions) return of_fail_no_memory(tester->problem->task->error);
    for (int64_t j = 0, k = 0; j < p; j++)
        if (tester->model->coefficients[j].state == ODDSFIT_ALIASED)
            of_get_null_direction(tester->problem, j, tester->null_directions + k++ * p);
    return ODDSFIT_OK;
}

static oddsfit_status run_all_tests(term_tester *tester)
{
    oddsfit_model *model = tester->model;
    const of_terms *terms = &model->terms;
    oddsfit_summary *summary = &model->summary;
    oddsfit_error *error = tester->problem->task->error;
    const int64_t term_count = terms->term_count + terms->numbered_column_count;
    oddsfit_term_test *tests =
        OF_NEW(&model->pool, oddsfit_term_test, term_count + terms->variable_count);
    tester->roles = OF_NEW(&tester->pool, column_role, tester->problem->p);
    tester->columns = OF_NEW(&tester->pool, int64_t, tester->problem->p);
    if (!tests || tester->pool.has_failed) return of_fail_no_memory(error);
    if (!uses_refits(summary)) OF_TRY(compute_null_directions(tester));
    summary->n_term_tests = term_count;
    summary->term_tests = tests;
    summary->nonlinearity_tests = tests + term_count;
    for (int64_t t = 0; t < term_count; t++) OF_TRY(run_term_test(tester, t, &tests[t]));
    for (int64_t v = 0; v < terms->variable_count; v++)
        if (terms->variables[v].basis.width > 1)
            OF_TRY(run_nonlinearity_test(tester, v,
                                         &tests[term_count + summary->n_nonlinearity_tests++]));
    return model->pool.has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
}

oddsfit_status of_test_terms(const of_problem *problem, of_profiler *profiler, oddsfit_model *model)
{
    term_tester tester = {.problem = problem, .model = model, .profiler = profiler};
    const oddsfit_status status = run_all_tests(&tester);
    of_destroy_backend(tester.subset);
    of_free_pool(&tester.hypothesis_pool);
    of_free_pool(&tester.pool);
    return status;
}
