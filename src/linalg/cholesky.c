/* Blocked Cholesky factorisation, which omits the columns that have small pivots.
 *
 * Even a dense Hessian can contain a long diagonal run D, from the levels of a factor. Once the few
 * columns before it are eliminated, its Schur complement is D - V'V, where V has a row for each.
 * Eliminating some levels keeps that form: with G = R'^-1 V' for those levels, their rows of the
 * factor are -G V, and V becomes L V, where L'L = I + G'G. So m levels cost m^2, and not m^3. */
#include "linalg/algebra.h"

constexpr int64_t BLOCK_SIZE = 64;
constexpr int64_t MIN_RUN_LENGTH = 256;

typedef struct {
    double *matrix;
    int64_t stride;
    const double *min_pivots;
    double *pivots;
    bool *is_omitted;
    const of_task *task;
} cholesky_state;

static double *get_entry(const cholesky_state *state, int64_t row, int64_t column)
{
    return state->matrix + row + column * state->stride;
}

static int get_length(of_range r) { return (int)(r.end - r.first); }

static of_range get_subrange(of_range r, int64_t first, int64_t max_length)
{
    return (of_range){first, of_min(r.end, first + max_length)};
}

/* Factors a diagonal block, one column at a time. */
static void factor_block(const cholesky_state *state, of_range block)
{
    const int64_t size = get_length(block);
    for (int64_t j = 0; j < size; j++) {
        double *column = get_entry(state, block.first, block.first + j), row[BLOCK_SIZE];
        const bool is_omitted = !(column[j] > state->min_pivots[block.first + j]);
        state->pivots[block.first + j] = column[j], state->is_omitted[block.first + j] = is_omitted;
        column[j] = is_omitted ? 1 : sqrt(column[j]);
        const double inverse = 1 / column[j];
        for (int64_t k = j + 1; k < size; k++) {
            double *later = get_entry(state, block.first, block.first + k);
            row[k] = later[j] = is_omitted ? 0 : later[j] * inverse;
            of_add_scaled(k - j, -row[k], row + j + 1, later + j + 1);
        }
    }
}

/* b = R'^-1 b, for the factored `rows`. */
static void solve_rows(const cholesky_state *state, of_range rows, int count, double *b,
                       int64_t stride)
{
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, get_length(rows),
                count, 1, get_entry(state, rows.first, rows.first), (int)state->stride, b,
                (int)stride);
    for (int64_t i = 0; i < get_length(rows); i++)
        for (int64_t k = 0; state->is_omitted[rows.first + i] && k < count; k++)
            b[i + k * stride] = 0;
}

/* Computes the factor's rows `factored` in the columns `remaining`, and replaces the trailing
 * matrix by its Schur complement. */
static void update_trailing_matrix(const cholesky_state *state, of_range factored,
                                   of_range remaining)
{
    const int stride = (int)state->stride;
    const of_strips strips = of_choose_strips(get_length(remaining), state->task->thread_count);
    const int64_t strip_count = of_ceil_div(get_length(remaining), strips.width);
#pragma omp parallel num_threads(strips.team_size)
    {
#pragma omp for schedule(static, 1)
        for (int64_t j = remaining.first; j < remaining.end; j += strips.width)
            solve_rows(state, factored, get_length(get_subrange(remaining, j, strips.width)),
                       get_entry(state, factored.first, j), stride);
#pragma omp for schedule(dynamic) nowait
        for (int64_t k = strip_count - 1; k >= 0; k--) { // the tallest strip first
            const int64_t j = remaining.first + k * strips.width;
            const of_range strip = get_subrange(remaining, j, strips.width);
            cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, (int)(strip.end - remaining.first),
                        get_length(strip), get_length(factored), -1,
                        get_entry(state, factored.first, remaining.first), stride,
                        get_entry(state, factored.first, j), stride, 1,
                        get_entry(state, remaining.first, j), stride);
        }
    }
}

static oddsfit_status factor_dense(const cholesky_state *state, of_range columns)
{
    for (int64_t first = columns.first; first < columns.end; first += BLOCK_SIZE) {
        const of_range block = get_subrange(columns, first, BLOCK_SIZE);
        factor_block(state, block);
        if (block.end == columns.end) break;
        OF_TRY(of_check_cancellation(state->task));
        update_trailing_matrix(state, block, (of_range){block.end, columns.end});
    }
    return ODDSFIT_OK;
}

/* Returns the longest diagonal run that starts early enough for V to be cheap. It overwrites the
 * pivots. */
static of_range find_diagonal_run(const cholesky_state *state, int64_t p)
{
    double *first_zero =
        state->pivots; // for each column, the first row of the zeros above its diagonal
#pragma omp parallel for schedule(static, 8)                                                       \
    num_threads(of_get_matrix_team_size(state->task->thread_count, p))
    for (int64_t j = 0; j < p; j++) {
        int64_t i = j;
        while (i > 0 && *get_entry(state, i - 1, j) == 0) i--;
        first_zero[j] = (double)i;
    }
    of_range best = {0, 0};
    for (int64_t j = 0, first = 0; j < p && first * first <= 4 * p; j++) {
        first = of_max(first, (int64_t)first_zero[j]);
        if (j + 1 - first > get_length(best) && first * first <= 4 * (j + 1 - first))
            best = (of_range){first, j + 1};
    }
    return best;
}

/* Factors one block of the run, which ends at `end`, and updates V. `v` holds the columns of V from
 * the block's first, and `scratch` is for G and L. */
static void eliminate_levels(const cholesky_state *state, of_range block, int64_t end, int rank,
                             double *v, double *scratch)
{
    const int size = get_length(block), remaining = (int)(end - block.end),
              stride = (int)state->stride;
    double *g = scratch, *root = g + BLOCK_SIZE * (int64_t)rank, *later = v + (int64_t)size * rank;
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, size, rank, -1, v, rank, 1,
                get_entry(state, block.first, block.first), stride);
    factor_block(state, block);
    if (remaining == 0) return;
    for (int64_t k = 0; k < rank; k++) cblas_dcopy(size, v + k, rank, g + k * BLOCK_SIZE, 1);
    solve_rows(state, block, rank, g, BLOCK_SIZE);
    const int part_count =
        of_count_vector_parts(state->task->thread_count, (int64_t)size * remaining / 2);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range columns = of_get_range(remaining, part, part_count);
        cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, size,
                    (int)(columns.end - columns.first), rank, -1, g, BLOCK_SIZE,
                    later + columns.first * rank, rank, 0,
                    get_entry(state, block.first, block.end + columns.first), stride);
    }
    /* Givens rotations add the rows of G to I without squaring them. */
    of_clear_vector((int64_t)rank * rank, root);
    for (int64_t k = 0; k < rank; k++) {
        double *diagonal = root + k + k * rank;
        *diagonal = 1;
        for (double *entry = g + k * BLOCK_SIZE; entry < g + k * BLOCK_SIZE + size; entry++) {
            const double length = hypot(*diagonal, *entry);
            cblas_drot((int)(rank - k), diagonal, rank, entry, BLOCK_SIZE, *diagonal / length,
                       *entry / length);
        }
    }
    cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit, rank, remaining,
                1, root, rank, later, rank);
}

/* Factors the columns up to the run's end. If no column precedes the run, V is a row of zeros. */
static oddsfit_status factor_through_run(const cholesky_state *state, of_range run)
{
    const of_range before = {0, run.first};
    const int64_t rank = of_max(1, run.first);
    OF_TRY(factor_dense(state, before));
    solve_rows(state, before, get_length(run), get_entry(state, 0, run.first), state->stride);
    of_pool pool = {};
    double *v = OF_NEW(&pool, double, (rank * get_length(run))),
           *scratch = OF_NEW(&pool, double, (rank * (BLOCK_SIZE + rank)));
    oddsfit_status status = pool.has_failed ? of_fail_no_memory(state->task->error) : ODDSFIT_OK;
    for (int64_t j = run.first; j < run.end && status == ODDSFIT_OK; j++)
        of_copy_vector(run.first, get_entry(state, 0, j), v + (j - run.first) * rank);
    for (int64_t j = run.first; j < run.end && status == ODDSFIT_OK; j += BLOCK_SIZE) {
        eliminate_levels(state, get_subrange(run, j, BLOCK_SIZE), run.end, (int)rank,
                         v + (j - run.first) * rank, scratch);
        status = of_check_cancellation(state->task);
    }
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_factor_cholesky(int64_t p, double *matrix, int64_t stride,
                                  const double *min_pivots, const of_task *task, double *pivots,
                                  bool *is_omitted)
{
    const cholesky_state state = {matrix, stride, min_pivots, pivots, is_omitted, task};
    const of_range run = p < MIN_RUN_LENGTH ? (of_range){0, 0} : find_diagonal_run(&state, p);
    if (get_length(run) < MIN_RUN_LENGTH) return factor_dense(&state, (of_range){0, p});
    OF_TRY(factor_through_run(&state, run));
    update_trailing_matrix(&state, (of_range){0, run.end}, (of_range){run.end, p});
    return factor_dense(&state, (of_range){run.end, p});
}
