/* The back end describes excluded rows only by their margins along given directions. A row has a 1
 * in at most one column of the diagonal block. So along a direction with the entry j + 1 in each
 * such column j, the row's margin identifies both its level and its outcome. */
#include "solver/separation/single_class_levels.h"

#include "linalg/algebra.h"

#include <math.h>

static int64_t decode_column(double margin) { return (int64_t)fabs(margin) - 1; }

/* Sets `signs` from the margins of all excluded rows along the identifying direction. */
static void classify_levels(of_single_class_levels *levels, const double *margins, int64_t count)
{
    double *signs = levels->signs;
    for (int64_t i = 0; i < count; i++) {
        if (margins[i] == 0) continue;
        double *sign = &signs[decode_column(margins[i])];
        *sign = *sign == 0 || *sign * margins[i] > 0 ? copysign(1, margins[i]) : NAN;
    }
    for (int64_t j = 0; j < levels->problem->p; j++)
        if (isnan(signs[j])) signs[j] = 0; // the level has both outcomes
    for (int64_t i = 0; i < count; i++)
        levels->row_count += margins[i] != 0 && signs[decode_column(margins[i])] != 0;
}

oddsfit_status of_find_single_class_levels(const of_problem *problem, const bool *is_always_aliased,
                                           of_pool *pool, of_single_class_levels *levels)
{
    of_backend *backend = problem->backend;
    const of_range block = of_get_large_diagonal_block(backend);
    const int64_t excluded_count = backend->excluded.count;
    *levels = (of_single_class_levels){.problem = problem, .pool = pool};
    /* With more columns than rows, of_maximise_margin needs the whole null space. */
    if (block.end == block.first || backend->column_count > backend->totals.row_count)
        return ODDSFIT_OK;
    double *identifiers = OF_NEW(pool, double, problem->p),
           *margins = OF_NEW(pool, double, excluded_count);
    levels->signs = OF_NEW(pool, double, problem->p);
    if (pool->has_failed) return of_fail_no_memory(problem->task->error);
    for (int64_t j = block.first; j < block.end; j++)
        if (problem->basis.norms[j] == 0 && !is_always_aliased[j]) identifiers[j] = (double)(j + 1);
    /* `signs` is still 0, so the rows are read in their own order. */
    OF_TRY(of_get_min_margin_rows(backend, levels->signs, excluded_count,
                                  (of_directions){1, identifiers}, margins));
    classify_levels(levels, margins, excluded_count);
    of_free_allocation(pool, margins);
    return ODDSFIT_OK;
}

oddsfit_status of_find_remaining_null_space(const of_single_class_levels *levels,
                                            const bool *is_always_aliased, of_subspace *space)
{
    const of_problem *problem = levels->problem;
    if (levels->row_count == 0)
        return of_find_null_space(problem, is_always_aliased, levels->pool, space);
    bool *is_skipped = OF_NEW(levels->pool, bool, problem->p);
    double *scratch = OF_NEW(levels->pool, double, problem->p);
    if (levels->pool->has_failed) return of_fail_no_memory(problem->task->error);
    for (int64_t j = 0; j < problem->p; j++)
        is_skipped[j] = is_always_aliased[j] || levels->signs[j] != 0;
    OF_TRY(of_find_null_space(problem, is_skipped, levels->pool, space));
    space->row_count -= levels->row_count;
    space->level_direction = levels->signs;
    space->scratch = scratch;
    return ODDSFIT_OK;
}

/* Returns `others` preceded by a direction along which a row of the level in column j has the
 * margin j + 1. The matrix is nullptr if memory ran out. */
static of_directions prepend_identifiers(const of_single_class_levels *levels, of_directions others)
{
    const int64_t p = levels->problem->p, count = others.count + 1;
    double *matrix = OF_NEW(levels->pool, double, (p * count));
    for (int64_t j = 0; matrix && j < p; j++) {
        matrix[j * count] = levels->signs[j] * (double)(j + 1);
        of_copy_vector(others.count, others.matrix + j * others.count, matrix + j * count + 1);
    }
    return (of_directions){count, matrix};
}

oddsfit_status of_reinclude_unchanged_rows(const of_single_class_levels *levels,
                                           const of_subspace *space)
{
    of_directions directions = of_get_subspace_directions(space);
    if (levels->row_count > 0) directions = prepend_identifiers(levels, directions);
    if (!directions.matrix) return of_fail_no_memory(levels->problem->task->error);
    return of_reinclude_rows(levels->problem->backend, directions);
}

/* Fetches the levels' rows, sorted by level. Each row of *rows holds the level's identifier and
 * then the margins along `directions`. */
static oddsfit_status fetch_level_rows(const of_single_class_levels *levels,
                                       of_directions directions, double **rows)
{
    const of_problem *problem = levels->problem;
    const of_directions outputs = prepend_identifiers(levels, directions);
    double *sort_direction = OF_NEW(levels->pool, double, problem->p);
    *rows = OF_NEW(levels->pool, double, (levels->row_count * outputs.count));
    if (!outputs.matrix || levels->pool->has_failed) return of_fail_no_memory(problem->task->error);
    for (int64_t j = 0; j < problem->p; j++) sort_direction[j] = -outputs.matrix[j * outputs.count];
    return of_get_min_margin_rows(problem->backend, sort_direction, levels->row_count, outputs,
                                  *rows);
}

/* A level's coefficient can always diverge towards its outcome. It can diverge the other way too if
 * and only if the remaining directions can raise the margins of all its rows. */
oddsfit_status of_find_level_signs(const of_single_class_levels *levels, of_cone *cone,
                                   oddsfit_state *states)
{
    if (levels->row_count == 0) return ODDSFIT_OK;
    for (int64_t j = 0; j < levels->problem->p; j++)
        if (levels->signs[j] != 0)
            states[j] = levels->signs[j] > 0 ? ODDSFIT_PLUS_INFINITY : ODDSFIT_MINUS_INFINITY;
    if (!cone) return ODDSFIT_OK;
    double *rows = nullptr;
    OF_TRY(fetch_level_rows(levels, of_get_subspace_directions(cone->space), &rows));
    const int64_t stride = cone->space->count + 1;
    for (int64_t first = 0, end = 0; first < levels->row_count; first = end) {
        while (end < levels->row_count && rows[end * stride] == rows[first * stride]) end++;
        bool can_raise = false;
        OF_TRY(of_check_margins_can_increase(cone, rows + first * stride + 1, end - first, stride,
                                             &can_raise));
        if (can_raise) states[decode_column(rows[first * stride])] = ODDSFIT_UNDETERMINED;
    }
    of_free_allocation(levels->pool, rows);
    return ODDSFIT_OK;
}

oddsfit_status of_extend_direction_to_levels(const of_single_class_levels *levels,
                                             const of_subspace *space, double *direction)
{
    const of_problem *problem = levels->problem;
    if (levels->row_count == 0) return ODDSFIT_OK;
    if (!space || space->row_count == 0) {
        of_copy_vector(problem->p, levels->signs, direction);
        return ODDSFIT_OK;
    }
    const of_directions output = {1, direction};
    double min_margin = 0, *rows = nullptr;
    OF_TRY(of_fetch_constraining_rows(space, problem->backend, direction, 1, output, &min_margin));
    if (!(min_margin > 0)) return of_fail_on_near_separation(problem->task);
    of_scale_vector(problem->p, 1 / min_margin, direction);
    OF_TRY(fetch_level_rows(levels, output, &rows));
    for (int64_t i = 0; i < levels->row_count; i++) {
        const int64_t j = decode_column(rows[2 * i]);
        direction[j] = levels->signs[j] * fmax(fabs(direction[j]), 1 - rows[2 * i + 1]);
    }
    return ODDSFIT_OK;
}
