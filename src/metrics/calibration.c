/* Two logistic regressions of the outcome on the logit of the predicted probability: one with the
 * logit as an offset, for the intercept, and one with it as a covariate, for the slope. They use
 * the logit link whatever the link of the evaluated model, so that models can be compared. */
#include "metrics/calibration.h"

#include "backend/cpu/cpu.h"
#include "solver/solve.h"

#include <math.h>

constexpr double MAX_FINITE_LOGIT = 1e100; // beyond it, the probability counts as exactly 0 or 1

/* `scratch` holds the logits, the outcomes and the weights, and then a pointer to the logits. */
static void read_block(const of_source *source, int64_t first_row, int64_t max_row_count,
                       void *scratch, of_block *block)
{
    const of_scored_outcome *items = (const of_scored_outcome *)source->context + first_row;
    const int64_t row_count = of_min(max_row_count, source->max_block_rows);
    double *logits = scratch, *events = logits + source->max_block_rows,
           *weights = events + source->max_block_rows;
    const void **column = (const void **)(weights + source->max_block_rows);
    for (int64_t i = 0; i < row_count; i++) {
        logits[i] = items[i].score;
        events[i] = items[i].weight > 0 ? 1 : 0;
        weights[i] = fabs(items[i].weight);
    }
    *column = logits;
    *block = (of_block){
        .outcome = {.row_count = row_count,
                    .successes = events,
                    .weights = weights,
                    .offset = source->has_offset ? logits : nullptr},
        .dense = {.row_count = row_count, .column_count = source->dense_count, .column = column}};
}

/* Sets *out to the estimate of the last coefficient, if that is finite. The solver starts from
 * perfect calibration. */
static oddsfit_status estimate_last_coefficient(of_backend *backend, const of_task *task,
                                                of_pool *pool, double *out)
{
    if (backend->totals.event_row_count == 0 || backend->totals.non_event_row_count == 0)
        return ODDSFIT_OK;
    of_problem problem;
    of_solution solution;
    OF_TRY(of_create_problem(&problem, backend, &(of_solver_settings){.needs_covariance = true},
                             task, pool));
    of_standardise_coefficients(backend, (double[]){0, 1}, problem.step);
    OF_TRY(of_set_warm_start(&problem, problem.step));
    OF_TRY(of_solve_problem(&problem, &solution));
    of_unstandardise_coefficients(backend, problem.current.theta);
    const int64_t last = backend->coefficient_count - 1;
    if (solution.states[last] == ODDSFIT_FINITE) *out = problem.current.theta[last];
    return ODDSFIT_OK;
}

/* Sets *out to the slope if `has_slope`, and otherwise to the intercept. A fit that fails leaves
 * *out unchanged, and is an error only if it was cancelled or ran out of memory. */
static oddsfit_status fit_calibration_line(const of_scored_outcome *items, int64_t count,
                                           bool has_slope, const of_task *task, double *out)
{
    static const int64_t SLOPE_COLUMN = 1;
    const int64_t max_block_rows = of_choose_block_rows(count, 3);
    const of_source source = {.context = items,
                              .row_count = count,
                              .column_count = 1 + has_slope,
                              .has_intercept = true,
                              .has_offset = !has_slope,
                              .dense_count = has_slope,
                              .dense_column = &SLOPE_COLUMN,
                              .max_block_rows = max_block_rows,
                              .scratch_bytes = (3 * max_block_rows + 8) * (int64_t)sizeof(double),
                              .read_block = read_block};
    const of_backend_settings settings = {.family = of_make_binomial_family(of_find_link("logit"))};
    oddsfit_error error;
    of_task subtask = of_make_quiet_task(task);
    subtask.error = &error;
    of_pool pool = {};
    of_backend *backend = nullptr;
    oddsfit_status status = of_create_cpu_backend(&source, &settings, &subtask, &backend);
    if (status == ODDSFIT_OK) status = estimate_last_coefficient(backend, &subtask, &pool, out);
    of_destroy_backend(backend);
    of_free_pool(&pool);
    const bool is_fatal = status == ODDSFIT_CANCELLED || status == ODDSFIT_NO_MEMORY;
    return is_fatal ? OF_FAIL(task->error, status, "%s", error.message) : ODDSFIT_OK;
}

/* A correct prediction of probability 0 or 1 adds nothing to the log-likelihood, so it is skipped.
 * An incorrect one makes the likelihood 0. */
oddsfit_status of_fit_calibration(const of_scored_outcome *items, int64_t count,
                                  const of_task *task, oddsfit_figures *out)
{
    const of_scored_outcome *first = items, *end = items + count;
    out->calibration_intercept = out->calibration_slope = NAN;
    for (; first < end && first->score < -MAX_FINITE_LOGIT; first++)
        if (first->weight > 0) return ODDSFIT_OK;
    for (; end > first && end[-1].score > MAX_FINITE_LOGIT; end--)
        if (end[-1].weight < 0) return ODDSFIT_OK;
    if (first == end) return ODDSFIT_OK;
    OF_TRY(fit_calibration_line(first, end - first, false, task, &out->calibration_intercept));
    return fit_calibration_line(first, end - first, true, task, &out->calibration_slope);
}
