/* A back end in the row space of a matrix with few rows and many columns.
 *
 * Let Z be the standardised dense columns times their weights. A pivoted Cholesky factorization
 * gives Z Z' = L L', and the new back end has L in place of Z. Its coefficients g correspond to Z'a
 * in the parent, where the row coefficients a solve L'a = g and are 0 outside the pivot rows. */
#include "backend/cpu/operations.h"
#include "backend/cpu/sweep.h"
#include "design/arrays.h"

#include <cblas.h>
#include <lapack.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

constexpr int STRIP_COLUMNS = 256;
constexpr int64_t MIN_THREAD_PRODUCTS = 4'000'000;

typedef struct of_row_basis {
    const double *weights; /* of the parent's columns */
    int64_t rank;
    lapack_int *pivots; /* row numbers, from 1 */
    double *factor;     /* L', with the rows of L in the order of the pivots */
    oddsfit_arrays arrays;
    double *row_coefficients; /* a, for each linear predictor */
    double *scratch;
    of_gradient_accumulator
        *products; /* Z'a before the weights, for each of the parent's threads */
} row_basis;

/* Returns all blocks of the source, each with its own scratch. Returns nullptr if memory runs out,
 * or if the scratch would be more than twice as large as the data. */
static of_block *read_all_blocks(const of_source *source, of_pool *pool)
{
    of_block *blocks = OF_NEW(pool, of_block, source->row_count), *next = blocks;
    const int64_t max_bytes = 16 * source->row_count * source->column_count;
    int64_t byte_count = 0;
    for (int64_t first = 0; blocks && first < source->row_count; first += next++->dense.row_count) {
        if ((byte_count += source->scratch_bytes) > max_bytes) return nullptr;
        void *scratch = OF_NEW(pool, char, source->scratch_bytes);
        if (!scratch) return nullptr;
        source->read_block(source, first, source->row_count - first, scratch, next);
    }
    return blocks;
}

/* Writes `count` columns of Z from column `first` on, row-major with stride STRIP_COLUMNS. */
static void fill_strip(const of_cpu *cpu, const of_block *blocks, const double *weights,
                       int64_t first, int64_t count, double *strip)
{
    double centre[STRIP_COLUMNS], scale[STRIP_COLUMNS];
    for (int64_t j = 0; j < count; j++) {
        const int64_t column = cpu->source->dense_column[first + j];
        centre[j] = cpu->base.centre[column];
        scale[j] = cpu->base.scale[column] * weights[column];
    }
    for (int64_t row = 0; row < cpu->source->row_count; blocks++) {
        const of_dense_block x = blocks->dense;
        for (int64_t i = 0; i < x.row_count; i++, row++)
            for (int64_t j = 0; j < count; j++)
                strip[row * STRIP_COLUMNS + j] =
                    (of_get_dense_value(&x, i, first + j) - centre[j]) * scale[j];
    }
}

/* Adds the upper triangle of Z Z' to `gram`. Each thread sums over its own strips of the columns.
 */
static oddsfit_status compute_row_gram(const of_cpu *cpu, const of_block *blocks,
                                       const double *weights, of_pool *pool, double *gram)
{
    const int64_t n = cpu->source->row_count, p = cpu->source->dense_count;
    const int thread_count =
        (int)of_min(p / n, of_count_task_parts(cpu->task, n * n * p, MIN_THREAD_PRODUCTS));
    double *other_grams = OF_NEW(pool, double, (thread_count - 1) * n * n),
           *strips = OF_NEW(pool, double, (thread_count * n * STRIP_COLUMNS));
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
    atomic_int status = ODDSFIT_OK;
#pragma omp parallel for schedule(static, 1) num_threads(of_get_team_size(thread_count))
    for (int k = 0; k < thread_count; k++) {
        const of_range columns = of_get_range(p, k, thread_count);
        double *strip = strips + k * n * STRIP_COLUMNS;
        for (int64_t first = columns.first; first < columns.end && status == ODDSFIT_OK;
             first += STRIP_COLUMNS) {
            const int64_t count = of_min(STRIP_COLUMNS, columns.end - first);
            fill_strip(cpu, blocks, weights, first, count, strip);
            cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, (int)n, (int)count, 1, strip,
                        STRIP_COLUMNS, 1, k ? other_grams + (k - 1) * n * n : gram, (int)n);
            if (k == 0) status = of_check_cancellation(cpu->task);
        }
    }
#pragma omp parallel for schedule(static, 8) num_threads(of_get_team_size(thread_count))
    for (int64_t j = 0; j < n; j++)
        for (int k = 1; k < thread_count; k++)
            for (int64_t entry = j * n; entry <= j * n + j; entry++)
                gram[entry] += other_grams[(k - 1) * n * n + entry];
    return (oddsfit_status)status;
}

/* Sets the basis's factor, pivots and rank. The rank stays 0 if Z Z' overflows. */
static oddsfit_status factor_row_gram(of_cpu *cpu, const of_block *blocks, of_pool *pool)
{
    const of_cpu *parent = cpu->derived.parent;
    const int64_t n = parent->source->row_count;
    row_basis *basis = cpu->derived.row_basis;
    basis->factor = OF_NEW(&cpu->pool, double, (n * n));
    basis->pivots = OF_NEW(&cpu->pool, lapack_int, n);
    basis->scratch = OF_NEW(&cpu->pool, double, 2 * n);
    if (cpu->pool.has_failed) return of_fail_no_memory(cpu->task->error);
    OF_TRY(compute_row_gram(parent, blocks, basis->weights, pool, basis->factor));
    for (int64_t i = 0; i < n; i++)
        if (!isfinite(basis->factor[i + i * n])) return ODDSFIT_OK;
    const lapack_int size = (lapack_int)n;
    const double default_tolerance = -1;
    lapack_int rank = 0, info = 0;
    LAPACK_dpstrf("U", &size, basis->factor, &size, basis->pivots, &rank, &default_tolerance,
                  basis->scratch, &info);
    basis->rank = rank;
    return ODDSFIT_OK;
}

/* Initialises the back end on L, in the original order of the rows, and the parent's outcomes. */
static oddsfit_status init_from_factor(of_cpu *cpu)
{
    const of_cpu *parent = cpu->derived.parent;
    row_basis *basis = cpu->derived.row_basis;
    const int64_t n = parent->source->row_count, rank = basis->rank,
                  predictor_count = parent->base.predictor_count;
    double *rows = OF_NEW(&cpu->pool, double, (n * rank));
    basis->row_coefficients = OF_NEW(&cpu->pool, double, (predictor_count * n));
    basis->products = OF_NEW(&cpu->pool, of_gradient_accumulator, parent->workspace_count);
    for (int k = 0; basis->products && k < parent->workspace_count; k++)
        basis->products[k] =
            of_create_gradient_accumulator(&parent->layout.columns, predictor_count, &cpu->pool);
    if (cpu->pool.has_failed) return of_fail_no_memory(cpu->task->error);
    for (int64_t k = 0; k < n; k++)
        memcpy(rows + (basis->pivots[k] - 1) * rank, basis->factor + k * n,
               (size_t)of_min(k + 1, rank) * sizeof *rows);
    OF_TRY(of_store_parent_columns(cpu, &(int64_t){0}, parent->base.has_intercept));
    const of_outcome *outcome = &cpu->derived.store->outcome;
    basis->arrays = (oddsfit_arrays){.x = {rows, ODDSFIT_FLOAT64, n, rank, rank, 1, nullptr},
                                     .y = outcome->successes,
                                     .failures = outcome->failures,
                                     .weights = outcome->weights,
                                     .offset = outcome->offset,
                                     .labels = outcome->classes,
                                     .n_labels = parent->base.class_count,
                                     .no_intercept = !parent->base.has_intercept};
    OF_TRY(of_make_array_source(&basis->arrays, cpu->task, &cpu->pool, &cpu->derived.source));
    OF_TRY(of_init_cpu(cpu, &cpu->derived.source, &parent->base.family));
    cpu->base.totals = parent->base.totals;
    return of_standardise_cpu(cpu, (of_standardisation){}, nullptr);
}

/* `pool` is for temporary memory. *row_space is nullptr on entry. */
static oddsfit_status build_row_space(const of_cpu *parent, const double *weights, of_pool *pool,
                                      of_backend **row_space)
{
    oddsfit_error *error = parent->task->error;
    const of_block *blocks =
        parent->source->coded_count ? nullptr : read_all_blocks(parent->source, pool);
    if (!blocks) return pool->has_failed ? of_fail_no_memory(error) : ODDSFIT_OK;
    of_cpu *cpu = of_allocate_cpu(parent->base.ops, parent->task);
    *row_space = (of_backend *)cpu;
    if (!cpu || !(cpu->derived.row_basis = OF_NEW(&cpu->pool, row_basis, 1)))
        return of_fail_no_memory(error);
    cpu->derived.parent = parent;
    cpu->derived.row_basis->weights = weights;
    OF_TRY(factor_row_gram(cpu, blocks, pool));
    if (cpu->derived.row_basis->rank > 0) return init_from_factor(cpu);
    of_destroy_backend(*row_space);
    *row_space = nullptr;
    return ODDSFIT_OK;
}

static oddsfit_status create_row_space(of_backend *parent, const double *weights,
                                       of_backend **row_space)
{
    of_pool pool = {};
    const oddsfit_status status = build_row_space((of_cpu *)parent, weights, &pool, row_space);
    of_free_pool(&pool);
    return status;
}

/* Adds the parent's block, transposed, times its rows' coefficients a. */
static void accumulate_row_combination(const of_block_visit *visit, void *context)
{
    const row_basis *basis = context;
    const of_backend *parent = &visit->cpu->base;
    const int64_t row_count = visit->block.dense.row_count;
    double *vectors = visit->workspace->scratch;
    for (int64_t k = 0; k < parent->predictor_count; k++) {
        const double *a = basis->row_coefficients + k * parent->row_count + visit->first_row;
        for (int64_t i = 0; i < of_round_up(row_count, OF_ROW_GROUP); i++)
            of_get_block_vector(vectors, k)[i] = i < row_count ? a[i] : 0;
    }
    of_accumulate_columns(&basis->products[visit->thread_index], &visit->cpu->layout.columns,
                          &visit->block, vectors);
}

/* Solves L'a = g for each linear predictor's coefficients g in `theta`. */
static void solve_row_coefficients(const of_cpu *cpu, const double *theta)
{
    const row_basis *basis = cpu->derived.row_basis;
    const int64_t n = cpu->base.row_count;
    for (int64_t k = 0; k < cpu->base.predictor_count; k++) {
        memcpy(basis->scratch, theta + k * cpu->base.column_count + cpu->base.has_intercept,
               (size_t)basis->rank * sizeof(double));
        cblas_dtrsv(CblasColMajor, CblasUpper, CblasNoTrans, CblasNonUnit, (int)basis->rank,
                    basis->factor, (int)n, basis->scratch, 1);
        for (int64_t i = 0; i < basis->rank; i++)
            basis->row_coefficients[k * n + basis->pivots[i] - 1] = basis->scratch[i];
    }
}

/* theta = diag(weights) Z'a, and Z has the weights too, so they enter squared. */
static oddsfit_status map_to_parent(of_backend *row_space, const double *row_space_theta,
                                    double *theta)
{
    const of_cpu *cpu = (of_cpu *)row_space, *parent = cpu->derived.parent;
    const of_column_layout *columns = &parent->layout.columns;
    row_basis *basis = cpu->derived.row_basis;
    const int64_t column_count = parent->base.column_count;
    solve_row_coefficients(cpu, row_space_theta);
    const of_sweep sweep = {.visit_block = accumulate_row_combination,
                            .context = basis,
                            .thread_count = of_choose_thread_count(parent, (of_row_sample){}, 1)};
    for (int k = 0; k < sweep.thread_count; k++)
        of_clear_gradient_accumulator(&basis->products[k], columns);
    OF_TRY(of_sweep_rows(parent, &sweep));
    memset(theta, 0, (size_t)parent->base.coefficient_count * sizeof *theta);
    for (int k = 0; k < sweep.thread_count; k++)
        of_merge_gradient_accumulator(&basis->products[k], columns, OF_ALL_COLUMNS, theta);
    for (int64_t k = 0; k < row_space->predictor_count; k++, theta += column_count) {
        for (int64_t j = 0; j < column_count; j++)
            theta[j] *= basis->weights[j] * basis->weights[j];
        if (row_space->has_intercept) theta[0] = row_space_theta[k * row_space->column_count];
    }
    return ODDSFIT_OK;
}

const of_row_space_ops OF_CPU_ROW_SPACE_OPS = {.create_row_space = create_row_space,
                                               .map_to_parent = map_to_parent};
