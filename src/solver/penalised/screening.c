/* Working-set screening for the lasso, where most coefficients stay at 0.
 *
 * A batch of consecutive lambdas is solved on a working set of columns. One pass then checks the
 * KKT conditions of all columns at all those lambdas, and its gradients are extrapolated to choose
 * the next working set. A violating column joins the set, and the lambdas from there on are solved
 * again. */
#include "solver/penalised/screening.h"

#include "linalg/algebra.h"

#include <stdlib.h>

constexpr int64_t MAX_BATCH_SIZE = 6;
constexpr int64_t MIN_SET_GROWTH = 100;

/* A working set is copied only if a pass on it costs less than this fraction of a full pass. */
constexpr double MAX_COST_FRACTION = 0.45;
constexpr double MAX_SPARSE_COST_FRACTION = 0.3;
/* A column joins the set if its predicted gradient reaches this fraction of its L1 weight. The
 * second threshold applies where there are no gradients to extrapolate. */
constexpr double ENTRY_THRESHOLD = 0.93;
constexpr double SINGLE_LAMBDA_ENTRY_THRESHOLD = 0.8;

constexpr double VIOLATION_SCORE = 1e9;

/* A batch of lambdas that are solved on one working set, with the state of the screening. */
typedef struct {
    of_lambda_sequence *sequence;
    int64_t size, max_size;
    bool is_provisional; /* the set is probably incomplete, so it is solved only approximately */
    double *thetas, *gradients; /* for each lambda: theta on the set, and the full gradient */
    of_path_solution solutions[MAX_BATCH_SIZE];

    /* Two recent gradients and their lambdas, from which the next are extrapolated. */
    const double *early, *late;
    double early_lambda, late_lambda;
    bool has_missed_column; /* the last set failed the KKT check */
    int64_t retry_count;    /* failed sets at this lambda */
    double objective;       /* on the last set, at its first lambda */
    bool is_stalled;        /* the objective has not decreased, so no column may leave; this ensures
                               termination */
    bool has_idle_round;    /* a provisional set needed no step, so further ones are pointless */
    int64_t iterations;     /* the maximum over the sets at this lambda */
    double *score, *ranked;
} lambda_batch;

/* Returns the ratio of the column's gradient to its L1 weight, now or as predicted for the end of
 * the batch. Nonzero columns score infinity, and current KKT violations rank next. */
static double compute_screening_score(const of_path_solver *path, const lambda_batch *batch,
                                      int64_t column)
{
    const of_penalty_term *term = &path->penalty.terms[column];
    const double first = batch->sequence->lambdas[batch->sequence->solved_count],
                 last = batch->sequence->lambdas[batch->sequence->solved_count + batch->size - 1];
    const double extrapolation =
        batch->early_lambda > batch->late_lambda
            ? fmin(8, (batch->late_lambda - last) / (batch->early_lambda - batch->late_lambda))
            : 0;
    double current_ratio = 0, predicted_ratio = 0;
    for (int64_t j = column; j < path->backend->coefficient_count;
         j += path->backend->column_count) {
        if (path->theta[j] != 0 || of_is_unpenalised(term)) return INFINITY;
        const double slope = path->gradient[j],
                     extrapolated =
                         batch->late[j] + extrapolation * (batch->late[j] - batch->early[j]);
        if (slope > 0 ? term->lower < 0 : term->upper > 0)
            current_ratio = fabs(slope) > current_ratio ? fabs(slope) : current_ratio;
        if (extrapolated > 0 ? term->lower < 0 : term->upper > 0)
            predicted_ratio =
                fabs(extrapolated) > predicted_ratio ? fabs(extrapolated) : predicted_ratio;
    }
    if (of_is_fixed(term)) return 0;
    const double l1_strength = path->penalty.l1_ratio * term->strength;
    current_ratio /= l1_strength * first, predicted_ratio /= l1_strength * last;
    return current_ratio > 1 && (batch->has_missed_column || batch->size == 1)
               ? VIOLATION_SCORE * current_ratio
           : current_ratio > predicted_ratio ? current_ratio
                                             : predicted_ratio;
}

/* Returns true if so many columns outside the last set violate the KKT conditions that the next set
 * is unlikely to be final. */
static bool has_many_violations(const of_path_solver *path, const lambda_batch *batch,
                                int64_t nonzero_count)
{
    int64_t violation_count = 0;
    for (int64_t j = 0, k = 0; j < path->backend->column_count; j++) {
        const bool was_included =
            path->subset && k < path->working_set_size && path->working_set[k] == j;
        k += was_included;
        violation_count +=
            !was_included && batch->score[j] >= VIOLATION_SCORE && batch->score[j] < INFINITY;
    }
    return violation_count > nonzero_count / 8;
}

/* Doubles the score of each violation that exceeds its neighbours'. Adjacent columns are often
 * correlated, as in a spectrum or a genome, so one column from each run helps more than a full run.
 */
static void boost_local_maxima(double *score, int64_t width)
{
    double before = 0;
    for (int64_t j = 0; j < width; j++) {
        const double value = score[j], after = j + 1 < width ? score[j + 1] : 0;
        if (value >= VIOLATION_SCORE && value > before && value >= after) score[j] *= 2;
        before = value;
    }
}

/* Chooses the next working set. It at most doubles, because far from the solution most columns
 * violate the KKT conditions. */
static void choose_columns(of_path_solver *path, lambda_batch *batch)
{
    const int64_t width = path->backend->column_count;
    const double threshold = batch->size > 1 ? ENTRY_THRESHOLD : SINGLE_LAMBDA_ENTRY_THRESHOLD;
    int64_t nonzero_count = 0, candidate_count = 0;
    for (int64_t j = 0; j < width; j++) batch->score[j] = compute_screening_score(path, batch, j);
    if (!of_is_sparse(path->backend)) boost_local_maxima(batch->score, width);
    for (int64_t k = 0; batch->is_stalled && k < path->working_set_size; k++)
        batch->score[path->working_set[k]] = INFINITY;
    for (int64_t j = 0; j < width; j++) {
        nonzero_count += batch->score[j] == INFINITY;
        if (batch->score[j] >= threshold && batch->score[j] < INFINITY)
            batch->ranked[candidate_count++] = batch->score[j];
    }
    batch->is_provisional = batch->size == 1 && !batch->has_idle_round &&
                            has_many_violations(path, batch, nonzero_count);
    const int64_t capacity = of_max(of_max(MIN_SET_GROWTH, nonzero_count),
                                    of_is_sparse(path->backend) * path->backend->row_count / 2);
    if (candidate_count > capacity)
        qsort(batch->ranked, (size_t)candidate_count, sizeof *batch->ranked, of_compare_descending);
    const double min_score = candidate_count > capacity ? batch->ranked[capacity - 1] : threshold;
    path->working_set_size = 0;
    for (int64_t j = 0; j < width; j++)
        if (batch->score[j] >= min_score || j == 0) path->working_set[path->working_set_size++] = j;
}

/* Solves the batch on the working set, and computes the full gradient at each solution. */
static oddsfit_status solve_batch(of_path_solver *path, lambda_batch *batch)
{
    const int64_t p = path->subset->coefficient_count;
    batch->thetas = OF_NEW(&path->subset_pool, double, (batch->size * p));
    if (!batch->thetas) return of_fail_no_memory(path->task->error);
    for (int64_t m = 0; m < batch->size; m++) {
        const int64_t index = batch->sequence->solved_count + m;
        path->solver.accuracy = batch->is_provisional || index < batch->sequence->warm_up_count
                                    ? OF_ACCURACY_WARM_START
                                    : path->accuracy;
        OF_TRY(of_solve_at_lambda(&path->solver, batch->sequence->lambdas[index]));
        of_copy_vector(p, path->solver.target, batch->thetas + m * p);
        batch->solutions[m] = of_summarise_solution(&path->solver);
        if (m > 0) continue;
        const double objective = path->solver.current.loss;
        batch->has_idle_round |= batch->is_provisional && path->solver.step_count == 0;
        batch->is_stalled = batch->retry_count > 1 && !(objective < batch->objective * (1 - 1e-10));
        batch->objective = objective;
    }
    return of_compute_parent_gradients(path->subset, batch->thetas, batch->size, batch->gradients);
}

static bool has_kkt_violation(of_path_solver *path, double lambda, const double *gradient)
{
    of_set_lambda(&path->penalty, lambda);
    for (int64_t first = 0; first < path->backend->coefficient_count;
         first += path->backend->column_count) {
        for (int64_t j = 0, k = 0; j < path->backend->column_count; j++) {
            if (k < path->working_set_size && path->working_set[k] == j)
                k++;
            else if (of_get_min_subgradient(&path->penalty, j, 0, gradient[first + j]) != 0)
                return true;
        }
    }
    return false;
}

/* Passes the solutions to the callback, up to the first that fails the KKT check, and moves to the
 * last one checked. */
static oddsfit_status check_batch(of_path_solver *path, lambda_batch *batch)
{
    const of_path_callback *callback = &batch->sequence->callback;
    const int64_t p = path->backend->coefficient_count, first = batch->sequence->solved_count,
                  early = of_max(0, batch->size - 3);
    batch->has_missed_column = false;
    for (int64_t m = 0; m < batch->size && !batch->has_missed_column; m++) {
        of_path_solution *solution = &batch->solutions[m];
        of_expand_subset_theta(path, batch->thetas + m * path->subset->coefficient_count);
        solution->theta = path->theta;
        solution->gradient = batch->gradients + m * p;
        batch->iterations = solution->iteration_count =
            of_max(solution->iteration_count, batch->iterations);
        batch->has_missed_column =
            first + m >= batch->sequence->warm_up_count &&
            (batch->is_provisional ||
             (!solution->is_at_iteration_limit &&
              has_kkt_violation(path, batch->sequence->lambdas[first + m], solution->gradient)));
        if (batch->has_missed_column || m == batch->size - 1)
            of_copy_vector(p, solution->gradient, path->gradient);
        if (batch->has_missed_column) break;
        if (batch->sequence->solved_count++ >= batch->sequence->warm_up_count)
            OF_TRY(callback->receive_solution(
                callback->context, first + m - batch->sequence->warm_up_count, solution));
        batch->iterations = batch->retry_count = 0;
        batch->has_idle_round = batch->is_stalled = false;
    }
    batch->retry_count += batch->has_missed_column;
    batch->early = batch->gradients + early * p,
    batch->early_lambda = batch->sequence->lambdas[first + early];
    batch->late = batch->gradients + (batch->size - 1) * p,
    batch->late_lambda = batch->sequence->lambdas[first + batch->size - 1];
    return ODDSFIT_OK;
}

/* A batch ends before lambda has halved, beyond which the extrapolation is unreliable. */
static int64_t choose_batch_size(const lambda_batch *batch)
{
    int64_t size = 1;
    while (size < of_min(batch->max_size, batch->sequence->count - batch->sequence->solved_count) &&
           batch->retry_count < 2 &&
           batch->sequence->lambdas[batch->sequence->solved_count + size] >
               batch->sequence->lambdas[batch->sequence->solved_count] / 2)
        size++;
    return size;
}

oddsfit_status of_solve_on_working_sets(of_path_solver *path, of_lambda_sequence *sequence,
                                        of_pool *pool)
{
    lambda_batch *batch = &(lambda_batch){.sequence = sequence};
    const of_backend *backend = path->backend;
    const double entry_count = backend->mean_row_entries * (double)backend->row_count;
    batch->max_size =
        (int64_t)of_clamp_value(entry_count / (double)(32 * backend->coefficient_count), 1,
                                (double)of_min(batch->sequence->count, MAX_BATCH_SIZE));
    batch->gradients = of_allocate_bulk(pool, batch->max_size * backend->coefficient_count *
                                                  (int64_t)sizeof(double));
    batch->score = OF_NEW(pool, double, backend->column_count);
    batch->ranked = OF_NEW(pool, double, backend->column_count);
    if (pool->has_failed) return of_fail_no_memory(path->task->error);
    OF_TRY(of_compute_path_gradient(path));
    batch->early = batch->late = path->gradient;
    while (batch->sequence->solved_count < batch->sequence->count) {
        batch->size = choose_batch_size(batch);
        choose_columns(path, batch);
        const double max_cost_fraction =
            of_is_sparse(backend) ? MAX_SPARSE_COST_FRACTION : MAX_COST_FRACTION;
        OF_TRY(of_start_on_working_set(
            path, path->accuracy == OF_ACCURACY_EXACT ? 0 : max_cost_fraction,
            batch->sequence->count - batch->sequence->warm_up_count + 1));
        if (!path->subset) break;
        path->has_warm_start = true;
        OF_TRY(solve_batch(path, batch));
        path->is_collinear |= of_has_collinear_columns(&path->solver.approximation);
        OF_TRY(check_batch(path, batch));
    }
    return ODDSFIT_OK;
}
