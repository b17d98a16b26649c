/* The residuals, the leverages and Cook's distances are those of R's glm. */
#include "effects/diagnostics.h"

#include "backend/backend.h"
#include "base/distributions.h"
#include "base/quantiles.h"
#include "effects/variance_inflation.h"
#include "predict/predict_source.h"

#include <math.h>

constexpr int GROUP_COUNT = 10; // of the Hosmer-Lemeshow test
constexpr int64_t MIN_THREAD_ROWS = 2000;

static const oddsfit_residuals NO_RESIDUALS = {NAN, NAN, NAN, NAN, NAN};

typedef struct {
    oddsfit_model *model;
    of_source outcomes;
    const of_task *task;
    of_pool pool;
    oddsfit_residuals *rows;
    double *trials, *events; // of each row, times its weight
} diagnostics_context;

/* Returns count * log(count / (n p)), which is 0 for a count of 0. */
static double compute_deviance_term(double count, double n, double log_p)
{
    return count > 0 ? count * (log(count / n) - log_p) : 0;
}

/* The leverage is the row's expected information in eta, n p'^2 / (p q), times the variance of eta.
 * The two hazards give that ratio even where p q underflows. */
static oddsfit_residuals compute_residuals(const oddsfit_model *model, of_link_values link,
                                           double eta_std_error, double events, double non_events)
{

    const double n = events + non_events, p = link.probability, q = link.complement;
    const double residual = events * q - non_events * p;
    const double deviance = 2 * (compute_deviance_term(events, n, link.log_probability) +
                                 compute_deviance_term(non_events, n, link.log_complement));
    const double pearson = residual == 0 ? 0 : residual / sqrt(n * p * q);
    const double leverage =
        fmin(1, n * link.non_event_hazard * link.event_hazard * eta_std_error * eta_std_error);
    const double slack = 1 - leverage;
    return (oddsfit_residuals){.probability = p,
                               .deviance = copysign(sqrt(deviance > 0 ? deviance : 0), residual),
                               .pearson = pearson,
                               .leverage = leverage,
                               .cooks =
                                   slack < OF_LEVERAGE_TOLERANCE
                                       ? NAN
                                       : pearson * pearson * leverage /
                                             (slack * slack * (double)model->summary.n_parameters)};
}

/* On entry, the first three fields of each row hold eta and the bounds of its interval. A row with
 * a frequency weight gets the residuals of one of its copies. */
static void add_block_residuals(const diagnostics_context *context, const of_outcome *outcome,
                                int64_t first_row, double critical_value)
{
    double eta[OF_BLOCK_ROWS];
    of_link_values links[OF_BLOCK_ROWS];
    for (int64_t i = 0; i < outcome->row_count; i++)
        eta[i] = context->rows[first_row + i].probability;
    of_evaluate_link_array(context->model->family.link, eta, outcome->row_count, links);
    for (int64_t i = 0, row = first_row; i < outcome->row_count; i++, row++) {
        context->trials[row] = of_get_weighted_trials(outcome, i);
        context->events[row] = of_get_weight(outcome, i) * outcome->successes[i];
        const oddsfit_residuals interval = context->rows[row];
        const double eta_std_error = (interval.pearson - interval.deviance) / (2 * critical_value),
                     copy_weight = fmin(1, of_get_weight(outcome, i));
        context->rows[row] = context->trials[row] > 0
                                 ? compute_residuals(context->model, links[i], eta_std_error,
                                                     copy_weight * outcome->successes[i],
                                                     copy_weight * of_get_failures(outcome, i))
                                 : NO_RESIDUALS;
    }
}

/* The standard errors of eta come from its confidence intervals, at an arbitrary level. Those are
 * written into context->rows, to save memory. */
static oddsfit_status compute_all_residuals(diagnostics_context *context, const of_source *source)
{
    const of_prediction_settings settings = {.confidence_level = 0.95};
    const oddsfit_scores intervals = {.log_odds = (double *)context->rows,
                                      .stride = sizeof *context->rows / sizeof(double)};
    OF_TRY(of_predict_source(context->model, source, &settings, context->task, &context->pool,
                             intervals, &(bool){}));
    const double critical_value = of_get_normal_critical_value(settings.confidence_level);
    const int part_count = of_count_task_parts(context->task, source->row_count, MIN_THREAD_ROWS);
    char *scratch = OF_NEW(&context->pool, char, (part_count * source->scratch_bytes));
    if (!scratch) return of_fail_no_memory(context->task->error);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range rows = of_get_range(source->row_count, part, part_count);
        of_block block;
        for (int64_t row = rows.first; row < rows.end; row += block.outcome.row_count) {
            source->read_block(&context->outcomes, row, of_min(OF_BLOCK_ROWS, rows.end - row),
                               scratch + part * source->scratch_bytes, &block);
            add_block_residuals(context, &block.outcome, row, critical_value);
        }
    }
    return ODDSFIT_OK;
}

/* Writes the minimum, the deciles and the maximum of the fitted probabilities. */
static oddsfit_status compute_deciles(diagnostics_context *context, double deciles[GROUP_COUNT + 1])
{
    const int64_t row_count = context->outcomes.row_count,
                  byte_count = row_count * (int64_t)sizeof(double);
    const bool is_weighted = context->model->weight_column || context->model->is_grouped;
    double *values = of_allocate_bulk(&context->pool, byte_count),
           *weights = is_weighted ? of_allocate_bulk(&context->pool, byte_count) : nullptr;
    if (context->pool.has_failed) return of_fail_no_memory(context->task->error);
    int64_t count = 0;
    for (int64_t i = 0; i < row_count; i++) {
        if (weights) weights[count] = context->trials[i];
        values[count] = context->rows[i].probability;
        count += context->trials[i] > 0;
    }
    of_compute_quantiles(values, weights, count, GROUP_COUNT, deciles);
    return ODDSFIT_OK;
}

/* A group has the probabilities above one decile and up to the next. Empty groups are removed. The
 * test assumes independent rows, so a model with clusters has no statistic. */
static oddsfit_status run_hosmer_lemeshow_test(diagnostics_context *context)
{
    double deciles[GROUP_COUNT + 1];
    OF_TRY(compute_deciles(context, deciles));
    oddsfit_diagnostics *diagnostics = context->model->diagnostics;
    oddsfit_risk_group *groups = OF_NEW(&context->model->pool, oddsfit_risk_group, GROUP_COUNT);
    if (!groups) return of_fail_no_memory(context->task->error);
    for (int64_t i = 0; i < context->outcomes.row_count; i++) {
        if (!(context->trials[i] > 0)) continue;
        const double p = context->rows[i].probability;
        int k = 0;
        for (int decile = 1; decile < GROUP_COUNT; decile++) k += p > deciles[decile];
        groups[k].n += context->trials[i];
        groups[k].observed += context->events[i];
        groups[k].expected += context->trials[i] * p;
    }
    double statistic = 0;
    for (int k = 0; k < GROUP_COUNT; k++) {
        const oddsfit_risk_group group = groups[k];
        const double residual = group.observed - group.expected;
        if (group.n > 0) groups[diagnostics->n_groups++] = group;
        if (residual != 0)
            statistic += residual * residual / (group.expected * (1 - group.expected / group.n));
    }
    const int64_t df = of_max(0, diagnostics->n_groups - 2);
    if (df == 0 || context->model->summary.covariance == ODDSFIT_COV_CLUSTERED) statistic = NAN;
    diagnostics->groups = groups;
    diagnostics->hosmer_lemeshow = (oddsfit_term_test){"Hosmer-Lemeshow", df, statistic,
                                                       of_get_chi_square_p_value(statistic, df)};
    return ODDSFIT_OK;
}

/* Moves the residuals to their indices among all rows that were read, starting from the end. */
static void insert_dropped_rows(const diagnostics_context *context, of_dropped_rows dropped_rows)
{
    int64_t used_count = context->outcomes.row_count;
    for (int64_t row = dropped_rows.row_count - 1; row >= 0; row--)
        context->rows[row] = dropped_rows.flags[row] ? NO_RESIDUALS : context->rows[--used_count];
}

/* Of rows with equal Cook's distances, the first is the influential row. */
static void find_max_influence(oddsfit_diagnostics *diagnostics)
{
    for (int64_t row = diagnostics->n_rows - 1; row >= 0; row--) {
        const oddsfit_residuals *residuals = &diagnostics->rows[row];
        if (residuals->leverage > diagnostics->largest_leverage)
            diagnostics->largest_leverage = residuals->leverage;
        if (residuals->cooks >= diagnostics->largest_cooks)
            diagnostics->largest_cooks = residuals->cooks, diagnostics->influential_row = row + 1;
    }
}

static oddsfit_status compute_diagnostics(diagnostics_context *context, const of_source *source,
                                          of_dropped_rows dropped_rows)
{
    oddsfit_model *model = context->model;
    const int64_t input_row_count = dropped_rows.flags ? dropped_rows.row_count : source->row_count;
    model->diagnostics = OF_NEW(&model->pool, oddsfit_diagnostics, 1);
    context->rows =
        of_allocate_bulk(&model->pool, input_row_count * (int64_t)sizeof *context->rows);
    context->trials =
        of_allocate_bulk(&context->pool, 2 * source->row_count * (int64_t)sizeof(double));
    if (model->pool.has_failed || context->pool.has_failed)
        return of_fail_no_memory(context->task->error);
    context->events = context->trials + source->row_count;
    *model->diagnostics = (oddsfit_diagnostics){.n_rows = input_row_count, .rows = context->rows};
    OF_TRY(of_add_variance_inflation(model, context->task, &context->pool));
    OF_TRY(compute_all_residuals(context, source));
    OF_TRY(run_hosmer_lemeshow_test(context));
    if (dropped_rows.flags) insert_dropped_rows(context, dropped_rows);
    find_max_influence(model->diagnostics);
    return ODDSFIT_OK;
}

oddsfit_status of_add_diagnostics(oddsfit_model *model, const of_source *source,
                                  of_dropped_rows dropped_rows, const of_task *task)
{
    if (model->summary.separated)
        return OF_FAIL(
            task->error, ODDSFIT_BAD_DATA,
            "the data is separated, so some estimates are infinite, and there are no "
            "diagnostics; fit without them to see which estimates, and merge the levels "
            "responsible%s",
            of_has_capability(&model->family, OF_FIRTH) ? OF_SPELL(" or use " OF_CITE(firth)) : "");
    diagnostics_context context = {
        .model = model, .outcomes = of_make_null_source(source), .task = task};
    const oddsfit_status status = compute_diagnostics(&context, source, dropped_rows);
    of_free_pool(&context.pool);
    return status;
}
