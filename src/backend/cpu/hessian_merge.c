/* Assembles the Hessian from the threads' copies of the sums. */
#include "backend/class_pairs.h"
#include "backend/cpu/hessian.h"

#include <math.h>
#include <string.h>

constexpr int64_t MIN_MERGED_ENTRIES = 4096; // of the copies, for each thread
/* The sums are row-major and the coupling matrix is column-major, so it is merged in tiles. */
constexpr int64_t TILE_LEVELS = 16;

/* The weightings of one copy that make up one matrix of the result. */
typedef struct {
    const of_hessian_accumulator *accumulator;
    const of_hessian_sums *sums;
    int64_t class_count; /* 0 if there is one weighting, and otherwise one for each class pair */
} weighting_set;

/* A coefficient's column, and the class of its linear predictor or OF_EVERY_CLASS. */
typedef struct {
    of_column_position position;
    int64_t class_index;
} class_column;

/* Returns the entry of X'WX for the sparse columns a >= b. */
static inline double get_sparse_sum(const of_hessian_accumulator *accumulator,
                                    const of_hessian_sums *sums, int64_t a, int64_t b)
{
    const of_range factor = accumulator->factor;
    const int64_t stride = accumulator->sparse_stride;
    if (!of_is_in_range(factor, b))
        return sums->sparse_sparse[a * stride + of_get_compact_index(factor, b)];
    if (!of_is_in_range(factor, a))
        return sums->sparse_sparse[b * stride + of_get_compact_index(factor, a)];
    return a == b ? sums->constant_sparse[a] : 0;
}

/* Returns the entry of X'WX for the columns at `a` and `b`. */
static inline double get_sum(const of_hessian_accumulator *accumulator, const of_hessian_sums *sums,
                             of_column_position a, of_column_position b)
{
    if (a.kind > b.kind || (a.kind == b.kind && a.index < b.index)) {
        const of_column_position swapped = b;
        b = a;
        a = swapped;
    }
    if (a.kind == OF_DENSE_COLUMN)
        return sums->dense_dense[a.index * accumulator->dense_stride + b.index];
    if (a.kind == OF_SPARSE_COLUMN && b.kind == OF_DENSE_COLUMN)
        return sums->sparse_dense[a.index * accumulator->slot_count + b.index];
    if (a.kind == OF_SPARSE_COLUMN) return get_sparse_sum(accumulator, sums, a.index, b.index);
    if (b.kind == OF_CONSTANT_COLUMN) return sums->constant_constant;
    return b.kind == OF_DENSE_COLUMN ? sums->constant_dense[b.index]
                                     : sums->constant_sparse[b.index];
}

/* The context of the two of_pair_value_fn below. The second uses only `a`. */
typedef struct {
    const weighting_set *set;
    of_column_position a, b;
} pair_lookup;

static inline double get_pair_entry(const void *context, int64_t pair)
{
    const pair_lookup *lookup = context;
    return get_sum(lookup->set->accumulator, &lookup->set->sums[pair], lookup->a, lookup->b);
}

static inline double get_pair_max_magnitude(const void *context, int64_t pair)
{
    const pair_lookup *lookup = context;
    const of_hessian_sums *sums = &lookup->set->sums[pair];
    if (lookup->a.kind == OF_CONSTANT_COLUMN) return sums->constant_constant > 0;
    return lookup->a.kind == OF_DENSE_COLUMN ? sums->dense_max_magnitudes[lookup->a.index]
                                             : sums->sparse_max_magnitudes[lookup->a.index];
}

static double compute_entry(const weighting_set *set, class_column a, class_column b)
{
    return of_sum_pair_entries(set->class_count, a.class_index, b.class_index, get_pair_entry,
                               &(pair_lookup){set, a.position, b.position});
}

static double compute_max_magnitude(const weighting_set *set, class_column column)
{
    return of_maximise_over_pairs(set->class_count, column.class_index, get_pair_max_magnitude,
                                  &(pair_lookup){.set = set, .a = column.position});
}

/* Returns the column of coefficient `j`: before the change of basis if `is_original`. */
static class_column find_column(const weighting_set *set, int64_t j, bool is_original)
{
    const of_hessian_accumulator *accumulator = set->accumulator;
    const of_cpu *cpu = accumulator->cpu;
    const of_column_position position =
        is_original ? accumulator->original_positions[j % cpu->base.column_count]
                    : accumulator->positions[j];
    const bool is_substitute =
        position.kind == OF_DENSE_COLUMN && position.index >= cpu->layout.columns.slot_count;
    if (is_substitute || !set->class_count) return (class_column){position, OF_EVERY_CLASS};
    return (class_column){position, j / cpu->base.column_count + of_get_first_class(&cpu->base)};
}

/* Returns the weightings of copy `copy` that make up matrix `matrix_index` of the result. */
static weighting_set get_weighting_set(const of_hessian_accumulator *accumulator, int copy,
                                       int64_t matrix_index)
{
    const bool has_axes = accumulator->request.hessian.axis_count > 0;
    return (weighting_set){accumulator, accumulator->workspaces[copy].sums + matrix_index,
                           has_axes ? 0 : accumulator->cpu->base.class_count};
}

/* Computes entry `index` of the result's three vectors. Its matrices have the order `size`. */
static void merge_column_summary(const of_hessian_accumulator *accumulator, int64_t size,
                                 int64_t index, const of_hessian_result *result)
{
    double diagonal = 0, max_magnitude = 0, basis_max_magnitude = 0;
    for (int k = 0; k < accumulator->copy_count; k++) {
        const weighting_set set = get_weighting_set(accumulator, k, index / size);
        const class_column original = find_column(&set, index % size, true),
                           changed = find_column(&set, index % size, false);
        diagonal += compute_entry(&set, original, original);
        max_magnitude = fmax(max_magnitude, compute_max_magnitude(&set, original));
        basis_max_magnitude = fmax(basis_max_magnitude, compute_max_magnitude(&set, changed));
    }
    result->original_diagonal[index] = diagonal;
    result->max_magnitudes[index] = max_magnitude;
    result->basis_max_magnitudes[index] = basis_max_magnitude;
}

/* Computes column `index` of the consecutive dense matrices of order `size`. */
static void merge_dense_column(const of_hessian_accumulator *accumulator, int64_t size,
                               int64_t index, double *matrices)
{
    const int64_t j = index % size;
    double *entries = matrices + index * size;
    memset(entries, 0, (size_t)(j + 1) * sizeof *entries);
    for (int k = 0; k < accumulator->copy_count; k++) {
        const weighting_set set = get_weighting_set(accumulator, k, index / size);
        const class_column column = find_column(&set, j, false);
        for (int64_t i = 0; i <= j && !set.class_count; i++)
            entries[i] +=
                get_sum(accumulator, set.sums, column.position, accumulator->positions[i]);
        for (int64_t i = 0; i <= j && set.class_count; i++)
            entries[i] += compute_entry(&set, column, find_column(&set, i, false));
    }
}

/* Returns the number of consecutive columns that a thread takes. With many matrices it takes
 * complete ones, so that the threads write to different pages. */
static int64_t choose_chunk_size(const of_cpu *cpu, int64_t column_count, int64_t matrix_size)
{
    if (column_count >= 4 * matrix_size * cpu->task->thread_count) return of_max(1, matrix_size);
    return column_count > 256 ? 8 : 1;
}

static int count_merge_threads(const of_hessian_accumulator *accumulator, int64_t column_count,
                               int64_t row_count)
{
    return of_count_task_parts(accumulator->cpu->task,
                               accumulator->copy_count * column_count * row_count,
                               MIN_MERGED_ENTRIES);
}

static void merge_dense(const of_hessian_accumulator *accumulator, const of_hessian_result *result)
{
    const of_cpu *cpu = accumulator->cpu;
    const int64_t axis_count = accumulator->request.hessian.axis_count,
                  size = axis_count ? cpu->base.column_count : cpu->base.coefficient_count,
                  column_count = size * of_max(1, axis_count);
#pragma omp parallel for schedule(static, choose_chunk_size(cpu, column_count, size))              \
    num_threads(of_get_team_size(count_merge_threads(accumulator, column_count, size)))
    for (int64_t index = 0; index < column_count; index++) {
        merge_dense_column(accumulator, size, index, result->matrix);
        merge_column_summary(accumulator, size, index, result);
    }
}

/* Computes the diagonal entries and the rows of the coupling matrix for the block's `levels`. */
static void merge_levels(const of_hessian_accumulator *accumulator, of_range levels,
                         const of_hessian_result *result)
{
    const of_hessian *hessian = result->bordered;
    const of_column_position *positions = accumulator->positions;
    for (int64_t i = levels.first; i < levels.end; i++) {
        merge_column_summary(accumulator, hessian->size, hessian->block.first + i, result);
        hessian->block_diagonal[i] = result->original_diagonal[hessian->block.first + i];
    }
    for (int64_t j = 0; j < hessian->border_size; j++) {
        const of_column_position column = positions[of_get_border_column(hessian, j)];
        double *entries = hessian->coupling + j * hessian->block_size;
        for (int64_t i = levels.first; i < levels.end; i++) entries[i] = 0;
        for (int k = 0; k < accumulator->copy_count; k++)
            for (int64_t i = levels.first; i < levels.end; i++)
                entries[i] += get_sum(accumulator, accumulator->workspaces[k].sums, column,
                                      positions[hessian->block.first + i]);
    }
}

/* Computes column `j` of the border's own matrix. */
static void merge_border_column(const of_hessian_accumulator *accumulator, int64_t j,
                                const of_hessian_result *result)
{
    const of_hessian *hessian = result->bordered;
    const of_column_position *positions = accumulator->positions;
    const int64_t column = of_get_border_column(hessian, j);
    double *entries = hessian->dense + j * hessian->border_size;
    memset(entries, 0, (size_t)(j + 1) * sizeof *entries);
    for (int k = 0; k < accumulator->copy_count; k++)
        for (int64_t i = 0; i <= j; i++)
            entries[i] += get_sum(accumulator, accumulator->workspaces[k].sums, positions[column],
                                  positions[of_get_border_column(hessian, i)]);
    merge_column_summary(accumulator, hessian->size, column, result);
}

static void merge_bordered(const of_hessian_accumulator *accumulator,
                           const of_hessian_result *result)
{
    const of_hessian *hessian = result->bordered;
#pragma omp parallel num_threads(of_get_team_size(                                                 \
        count_merge_threads(accumulator, hessian->border_size + 1, hessian->size)))
    {
#pragma omp for schedule(static) nowait
        for (int64_t first = 0; first < hessian->block_size; first += TILE_LEVELS)
            merge_levels(accumulator,
                         (of_range){first, of_min(hessian->block_size, first + TILE_LEVELS)},
                         result);
#pragma omp for schedule(static, 1) nowait
        for (int64_t j = 0; j < hessian->border_size; j++)
            merge_border_column(accumulator, j, result);
    }
}

void of_merge_hessian(const of_hessian_accumulator *accumulator, of_hessian_result *result)
{
    result->curvature = 0;
    result->row_count = 0;
    result->thread_count = accumulator->copy_count * accumulator->threads_per_copy;
    for (int k = 0; k < accumulator->copy_count; k++) {
        const of_hessian_sums *sums = accumulator->workspaces[k].sums;
        for (int64_t w = 0; w < accumulator->weighting_count; w++)
            result->curvature += sums[w].constant_constant;
        result->row_count += sums[0].row_count;
    }
    if (result->bordered)
        merge_bordered(accumulator, result);
    else
        merge_dense(accumulator, result);
}
