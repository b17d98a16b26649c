/* The pass that sums s s' over the independent units, where s is a unit's score contribution. The
 * units are binomial rows, multinomial rows or clusters, and each has its own method. */
#include "backend/cpu/cluster_scores.h"
#include "backend/cpu/derivatives.h"
#include "backend/cpu/hessian.h"
#include "backend/cpu/operations.h"
#include "backend/score_rows.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

constexpr int64_t MIN_SCORE_BUDGET = 1 << 25; // doubles, for score rows or for matrices
constexpr int64_t CHUNK_CLUSTERS = 1024;      // score rows in one call of BLAS
constexpr int64_t STRIP_COLUMNS = 128;        // of the matrix, for one thread at a time

/* Returns the number of units that row `i` stands for. They have equal parts of its residual and
 * of its leverage. */
static double count_row_units(const of_score_request *request, const of_outcome *outcome, int64_t i)
{
    const double weight = of_get_weight(outcome, i);
    return request->has_sampling_weights || weight == 0 ? 1 : weight;
}

typedef struct {
    const of_score_request *request;
    of_hessian_accumulator hessian;
    bool *has_unit_leverage; /* for each thread */
} binomial_context;

/* The sum is X'WX, where W is the sum of the squared residuals of a row's units. */
static void accumulate_binomial_block(const of_block_visit *visit, void *context)
{
    const binomial_context *pass = context;
    const double *residual = of_compute_residuals(visit);
    const double *leverages =
        pass->request->inverse_root ? of_compute_leverages(&pass->hessian, visit) : nullptr;
    for (int64_t i = 0; i < visit->block.outcome.row_count; i++) {
        const double unit_count = count_row_units(pass->request, &visit->block.outcome, i);
        const double divisor = leverages ? 1 - leverages[i] / unit_count : 1;
        if (divisor < OF_LEVERAGE_TOLERANCE) pass->has_unit_leverage[visit->thread_index] = true;
        visit->workspace->curvature[i] =
            residual[i] * residual[i] / (unit_count * divisor * divisor);
    }
    of_accumulate_hessian(&pass->hessian, visit);
}

/* With one linear predictor, the score products are X'WX with the squared residuals as W. */
static oddsfit_status sum_binomial_rows(of_cpu *cpu, const of_score_request *request, of_pool *pool,
                                        of_score_result *result)
{
    const int64_t p = cpu->base.coefficient_count;
    const of_panel_request panels = {.hessian.basis = request->basis,
                                     .forms_matrix = true,
                                     .inverse_root = request->inverse_root};
    binomial_context pass = {.request = request,
                             .has_unit_leverage = OF_NEW(pool, bool, cpu->workspace_count)};
    double *unused = OF_NEW(pool, double, 3 * p);
    OF_TRY(of_prepare_hessian(cpu, &panels, pool, &pass.hessian));
    const of_sweep sweep = {.visit_block = accumulate_binomial_block,
                            .context = &pass,
                            .thread_count = pass.hessian.copy_count,
                            .panel_stride = 1};
    for (int k = 0; k < sweep.thread_count; k++) of_reset_derivatives(&cpu->workspaces[k], true);
    OF_TRY(of_sweep_rows(cpu, &sweep));
    for (int k = 0; k < sweep.thread_count; k++)
        result->has_unit_leverage |= pass.has_unit_leverage[k];
    of_merge_hessian(&pass.hessian, &(of_hessian_result){.matrix = result->matrix,
                                                         .original_diagonal = unused,
                                                         .max_magnitudes = unused + p,
                                                         .basis_max_magnitudes = unused + 2 * p});
    return ODDSFIT_OK;
}

/* Returns the number of doubles that the score rows may take, as may the threads' matrices. */
static int64_t get_score_budget(const of_cpu *cpu)
{
    const int64_t byte_budget = cpu->source->memory_budget,
                  chunk_length = CHUNK_CLUSTERS * (cpu->base.coefficient_count + 1);
    return byte_budget ? of_min(MIN_SCORE_BUDGET, of_max(chunk_length, byte_budget / 4))
                       : of_get_copy_budget(cpu, MIN_SCORE_BUDGET);
}

/* A p x p sum for each of `count` threads. The first thread's is the result's matrix. */
typedef struct {
    int count;
    int64_t p;
    double *first, *others;
} matrix_copies;

/* Zeroes `matrix` too. Check pool->has_failed. */
static matrix_copies create_matrix_copies(int count, int64_t p, double *matrix, of_pool *pool)
{
    memset(matrix, 0, (size_t)(p * p) * sizeof *matrix);
    return (matrix_copies){count, p, matrix, OF_NEW(pool, double, (count - 1) * p * p)};
}

static double *get_matrix_copy(const matrix_copies *copies, int index)
{
    return index == 0 ? copies->first : copies->others + (index - 1) * copies->p * copies->p;
}

static void merge_matrix_copies(const matrix_copies *copies)
{
    for (int k = 1; k < copies->count; k++)
        cblas_daxpy((int)(copies->p * copies->p), 1, get_matrix_copy(copies, k), 1, copies->first,
                    1);
}

typedef struct {
    double factor, *score;
} scaled_sum;

static inline void add_entry(void *context, int64_t column, double value)
{
    const scaled_sum *sum = context;
    sum->score[column] += sum->factor * value;
}

/* Adds `factor` times the score contribution of the block's row `i` to the first p entries of
 * `score`. `residual` is the result of of_compute_residuals. */
static void add_row_score(const of_block_visit *visit, double *residual, int64_t i, double factor,
                          double *score)
{
    const of_cpu *cpu = visit->cpu;
    for (int64_t k = 0; k < cpu->base.predictor_count; k++)
        of_visit_row_entries(cpu->source, cpu->base.centre, cpu->base.scale, &visit->block, i,
                             add_entry,
                             &(scaled_sum){factor * of_get_block_vector(residual, k)[i],
                                           score + k * cpu->base.column_count});
}

typedef struct {
    const of_score_request *request;
    double *scores; /* OF_PANEL_ROWS score rows for each thread */
    matrix_copies matrices;
} multinomial_context;

static void accumulate_multinomial_block(const of_block_visit *visit, void *context)
{
    const multinomial_context *pass = context;
    const of_outcome *outcome = &visit->block.outcome;
    const int64_t p = pass->matrices.p, stride = p + 1;
    double *residual = of_compute_residuals(visit),
           *scores = pass->scores + visit->thread_index * stride * OF_PANEL_ROWS;
    memset(scores, 0, (size_t)(outcome->row_count * stride) * sizeof *scores);
    for (int64_t i = 0; i < outcome->row_count; i++)
        add_row_score(visit, residual, i, 1 / sqrt(count_row_units(pass->request, outcome, i)),
                      scores + i * stride);
    of_change_score_basis(&pass->request->basis, p, scores, outcome->row_count);
    of_add_score_products(p, scores, outcome->row_count,
                          get_matrix_copy(&pass->matrices, visit->thread_index));
}

static oddsfit_status sum_multinomial_rows(const of_cpu *cpu, const of_score_request *request,
                                           of_pool *pool, of_score_result *result)
{
    const int64_t p = cpu->base.coefficient_count, score_length = OF_PANEL_ROWS * (p + 1);
    const int thread_count =
        (int)of_max(1, of_min(of_choose_thread_count(cpu, (of_row_sample){}, OF_SCORE_PASS_COST),
                              get_score_budget(cpu) / (score_length + p * p)));
    multinomial_context pass = {
        .request = request,
        .scores = of_allocate_bulk(pool, thread_count * score_length * (int64_t)sizeof(double)),
        .matrices = create_matrix_copies(thread_count, p, result->matrix, pool)};
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
    for (int k = 0; k < thread_count; k++) of_reset_derivatives(&cpu->workspaces[k], false);
    OF_TRY(of_sweep_rows(cpu, &(of_sweep){.visit_block = accumulate_multinomial_block,
                                          .context = &pass,
                                          .thread_count = thread_count,
                                          .block_rows = OF_PANEL_ROWS}));
    merge_matrix_copies(&pass.matrices);
    return ODDSFIT_OK;
}

/* Adds the products of `count` score rows to `matrix`, whose columns the threads divide. */
static void add_products_by_strips(int thread_count, int64_t p, const double *scores, int64_t count,
                                   double *matrix)
{
#pragma omp parallel for schedule(dynamic) num_threads(of_get_team_size(thread_count))
    for (int64_t strip = of_ceil_div(p, STRIP_COLUMNS) - 1; strip >= 0; strip--) {
        const int64_t first = strip * STRIP_COLUMNS, end = of_min(p, first + STRIP_COLUMNS);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)end, (int)(end - first),
                    (int)count, 1, scores, (int)p + 1, scores + first, (int)p + 1, 1,
                    matrix + first * p, (int)p);
    }
}

/* Changes the basis of `count` score rows and adds their products. The threads divide the rows if
 * each has a copy of the matrix, and otherwise the matrix. Returns the number of active clusters.
 */
static int64_t add_cluster_products(const of_basis_change *basis, int thread_count, double *scores,
                                    int64_t count, const matrix_copies *matrices)
{
    const int64_t p = matrices->p;
    const bool has_copies = matrices->count == thread_count;
    int64_t active_count = 0;
#pragma omp parallel for num_threads(of_get_team_size(thread_count)) reduction(+ : active_count)
    for (int k = 0; k < thread_count; k++) {
        const of_range range = of_get_range(count, k, thread_count);
        for (int64_t first = range.first; first < range.end; first += CHUNK_CLUSTERS) {
            const int64_t chunk_count = of_min(CHUNK_CLUSTERS, range.end - first);
            double *chunk = scores + first * (p + 1);
            active_count += of_change_score_basis(basis, p, chunk, chunk_count);
            if (has_copies)
                of_add_score_products(p, chunk, chunk_count, get_matrix_copy(matrices, k));
        }
    }
    if (!has_copies) add_products_by_strips(thread_count, p, scores, count, matrices->first);
    return active_count;
}

/* If the score rows of all clusters exceed the budget, each batch of them takes a sweep. */
static oddsfit_status sum_clusters(const of_cpu *cpu, const of_score_request *request,
                                   of_pool *pool, of_score_result *result)
{
    const int64_t p = cpu->base.coefficient_count, budget = get_score_budget(cpu),
                  cluster_count = request->clusters->group_count,
                  batch_size = of_min(cluster_count, budget / (p + 1));
    const int thread_count = of_choose_thread_count(cpu, (of_row_sample){}, OF_SCORE_PASS_COST);
    const bool has_copies = thread_count * p * p <= budget / 4;
    double *scores = of_allocate_bulk(pool, batch_size * (p + 1) * (int64_t)sizeof(double));
    const matrix_copies matrices =
        create_matrix_copies(has_copies ? thread_count : 1, p, result->matrix, pool);
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
    for (int64_t first = 0; first < cluster_count; first += batch_size) {
        const of_range batch = {first, of_min(cluster_count, first + batch_size)};
        OF_TRY(of_sum_scores_by_cluster(cpu, request->clusters, batch, scores));
        result->cluster_count += add_cluster_products(&request->basis, thread_count, scores,
                                                      batch.end - batch.first, &matrices);
    }
    merge_matrix_copies(&matrices);
    return ODDSFIT_OK;
}

oddsfit_status of_run_score_pass(of_cpu *cpu, const of_score_request *request, of_pool *pool,
                                 of_score_result *result)
{
    *result = (of_score_result){.matrix = result->matrix};
    if (request->clusters) return sum_clusters(cpu, request, pool, result);
    return cpu->base.class_count ? sum_multinomial_rows(cpu, request, pool, result)
                                 : sum_binomial_rows(cpu, request, pool, result);
}
