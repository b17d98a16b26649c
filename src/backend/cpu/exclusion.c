/* The operations on single rows that the separation check needs: it excludes rows, reactivates
 * them, and fetches the excluded rows with the smallest margins.
 *
 * They work on comparisons. A comparison is a row with one other class, and has one signed margin
 * and one bit of the exclusion mask. A binomial row has a single comparison. */
#include "backend/cpu/operations.h"
#include "backend/cpu/sweep.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t MIN_THREAD_PRODUCTS = 20'000; // of a row's entries with the directions

typedef struct {
    int64_t row;         /* within the block */
    int64_t other_class; /* 0 for a binomial row */
} comparison;

static void advance_comparison(const of_cpu *cpu, comparison *current)
{
    if (++current->other_class == cpu->mask.bits_per_row)
        *current = (comparison){current->row + 1, 0};
}

static bool is_excluded(const of_block_visit *visit, comparison current)
{
    return of_is_excluded(&visit->cpu->mask, visit->first_row + current.row, current.other_class);
}

static void toggle_exclusion(const of_block_visit *visit, comparison current)
{
    of_toggle_exclusion(&visit->cpu->mask, visit->first_row + current.row, current.other_class);
}

static bool may_have_exclusions(const of_block_visit *visit)
{
    return of_may_have_exclusions(&visit->cpu->mask, visit->first_row,
                                  visit->block.outcome.row_count);
}

/* Returns +1 for a row of events, -1 for a row of non-events, and 0 for a row with both outcomes or
 * with zero weight. */
static double get_outcome_sign(const of_outcome *outcome, int64_t i)
{
    const int sign = (outcome->successes[i] > 0) - (of_get_failures(outcome, i) > 0);
    return of_get_weight(outcome, i) > 0 ? sign : 0;
}

/* Returns the margin along the direction whose linear predictors are `eta`, or NaN if no direction
 * can predict the comparison perfectly. */
static double get_margin(const of_outcome *outcome, double *eta, comparison current)
{
    const int64_t i = current.row;
    if (!outcome->classes)
        return get_outcome_sign(outcome, i) != 0 ? get_outcome_sign(outcome, i) * eta[i] : NAN;
    if (outcome->classes[i] == current.other_class || !(of_get_weight(outcome, i) > 0)) return NAN;
    return of_get_block_vector(eta, outcome->classes[i])[i] -
           of_get_block_vector(eta, current.other_class)[i];
}

/* Returns the block's linear predictors along cpu->direction. `offset` may be nullptr. */
static double *multiply_by_direction(const of_block_visit *visit, const double *offset)
{
    of_compute_linear_predictors(&visit->cpu->layout.columns, &visit->cpu->direction, &visit->block,
                                 offset, visit->workspace->eta);
    return visit->workspace->eta;
}

/* The non-zero entries of a comparison, whose product with a direction is its margin. */
typedef struct {
    int64_t count;
    int64_t *coefficients;
    double *values;
    /* For each direction: the margin, and the sum of the absolute values of its terms. */
    double *margins, *magnitudes;
} sparse_row;

/* Check pool->has_failed. There are never more directions than coefficients. */
static sparse_row create_sparse_row(const of_cpu *cpu, of_pool *pool)
{
    const int64_t p = cpu->base.coefficient_count;
    return (sparse_row){.coefficients = OF_NEW(pool, int64_t, p),
                        .values = OF_NEW(pool, double, p),
                        .margins = OF_NEW(pool, double, p),
                        .magnitudes = OF_NEW(pool, double, p)};
}

typedef struct {
    sparse_row *row;
    int64_t first_coefficient;
    double sign;
} entry_destination;

static void append_entry(void *context, int64_t column, double value)
{
    const entry_destination *destination = context;
    sparse_row *row = destination->row;
    row->coefficients[row->count] = destination->first_coefficient + column;
    row->values[row->count] = destination->sign * value;
    row->count += value != 0;
}

/* Appends `sign` times the block's row `i`, as the entries of linear predictor `predictor`. */
static void append_row(const of_cpu *cpu, const of_block *block, int64_t i, int64_t predictor,
                       double sign, sparse_row *row)
{
    of_visit_row_entries(cpu->source, cpu->base.centre, cpu->base.scale, block, i, append_entry,
                         &(entry_destination){row, predictor * cpu->base.column_count, sign});
}

static void read_comparison(const of_cpu *cpu, const of_block *block, comparison current,
                            sparse_row *row)
{
    row->count = 0;
    if (!cpu->base.class_count) {
        append_row(cpu, block, current.row, 0, get_outcome_sign(&block->outcome, current.row), row);
        return;
    }
    const int64_t first_class = of_get_first_class(&cpu->base),
                  row_class = block->outcome.classes[current.row];
    if (row_class >= first_class)
        append_row(cpu, block, current.row, row_class - first_class, 1, row);
    if (current.other_class >= first_class)
        append_row(cpu, block, current.row, current.other_class - first_class, -1, row);
}

/* Sets row->margins for the first `count` directions. A margin within the rounding error of its
 * terms becomes 0. Returns true if any is not 0. */
static bool compute_margins(const sparse_row *row, of_directions directions, int64_t count)
{
    double *restrict margins = row->margins, *restrict magnitudes = row->magnitudes;
    bool has_non_zero = false;
    for (int64_t k = 0; k < count; k++) margins[k] = magnitudes[k] = 0;
    for (int64_t entry = 0; entry < row->count; entry++) {
        const double value = row->values[entry],
                     *components = directions.matrix + row->coefficients[entry] * directions.count;
        for (int64_t k = 0; k < count; k++) {
            margins[k] += value * components[k];
            magnitudes[k] += fabs(value * components[k]);
        }
    }
    for (int64_t k = 0; k < count; k++) {
        if (fabs(margins[k]) <= OF_TIE_TOLERANCE * magnitudes[k]) margins[k] = 0;
        has_non_zero = has_non_zero || margins[k] != 0;
    }
    return has_non_zero;
}

/* One thread's state in a sweep that changes the mask. */
typedef struct {
    alignas(64) of_exclusion_totals totals;
    sparse_row row; /* only for reactivating */
} update_state;

typedef struct {
    update_state *threads;
    bool adds_offset;         /* for excluding */
    double threshold;         /* for excluding */
    of_directions directions; /* for reactivating */
} mask_update;

static void count_exclusions(const of_block_visit *visit, of_exclusion_totals *totals)
{
    if (!may_have_exclusions(visit)) return;
    for (int64_t i = 0; i < visit->block.outcome.row_count; i++) {
        int64_t count = 0;
        for (int64_t k = 0; k < visit->cpu->mask.bits_per_row; k++)
            count += is_excluded(visit, (comparison){i, k});
        totals->count += count;
        if (count > 0) totals->frequency_sum += of_get_weight(&visit->block.outcome, i);
    }
}

static void exclude_in_block(const of_block_visit *visit, void *context)
{
    const mask_update *update = context;
    const of_outcome *outcome = &visit->block.outcome;
    double *eta = multiply_by_direction(visit, update->adds_offset ? outcome->offset : nullptr);
    for (comparison current = {}; current.row < outcome->row_count;
         advance_comparison(visit->cpu, &current)) {
        if (!outcome->classes && fabs(eta[current.row]) <= update->threshold) continue;
        if (get_margin(outcome, eta, current) > update->threshold && !is_excluded(visit, current))
            toggle_exclusion(visit, current);
    }
    count_exclusions(visit, &update->threads[visit->thread_index].totals);
}

static void reinclude_in_block(const of_block_visit *visit, void *context)
{
    const mask_update *update = context;
    const of_directions directions = update->directions;
    update_state *thread = &update->threads[visit->thread_index];
    if (!may_have_exclusions(visit)) return;
    for (comparison current = {}; current.row < visit->block.outcome.row_count;
         advance_comparison(visit->cpu, &current)) {
        if (!is_excluded(visit, current)) continue;
        read_comparison(visit->cpu, &visit->block, current, &thread->row);
        /* The first direction usually shows that the comparison stays excluded. */
        if (!compute_margins(&thread->row, directions, of_min(directions.count, 1)) &&
            !compute_margins(&thread->row, directions, directions.count))
            toggle_exclusion(visit, current);
    }
    count_exclusions(visit, &thread->totals);
}

/* Runs exclude_in_block or reinclude_in_block on all rows, and updates the back end's totals. */
static oddsfit_status update_mask(of_cpu *cpu, bool is_reinclusion, mask_update update)
{
    const of_sweep sweep = {.visit_block = is_reinclusion ? reinclude_in_block : exclude_in_block,
                            .context = &update,
                            .thread_count = of_choose_thread_count(cpu, (of_row_sample){}, 1),
                            .includes_excluded_rows = true};
    of_pool pool = {};
    update.threads = OF_NEW(&pool, update_state, sweep.thread_count);
    for (int k = 0; is_reinclusion && update.threads && k < sweep.thread_count; k++)
        update.threads[k].row = create_sparse_row(cpu, &pool);
    const oddsfit_status status =
        pool.has_failed ? of_fail_no_memory(cpu->task->error) : of_sweep_rows(cpu, &sweep);
    if (status == ODDSFIT_OK) cpu->base.excluded = (of_exclusion_totals){};
    for (int k = 0; status == ODDSFIT_OK && k < sweep.thread_count; k++) {
        cpu->base.excluded.count += update.threads[k].totals.count;
        cpu->base.excluded.frequency_sum += update.threads[k].totals.frequency_sum;
    }
    of_free_pool(&pool);
    return status;
}

static oddsfit_status exclude_rows(of_backend *backend, const double *direction, bool adds_offset,
                                   double threshold)
{
    of_cpu *cpu = (of_cpu *)backend;
    if (!cpu->mask.bits)
        cpu->mask.bits =
            OF_NEW(&cpu->pool, uint8_t, of_count_mask_bytes(&cpu->mask, backend->row_count));
    if (!cpu->mask.bits) return of_fail_no_memory(cpu->task->error);
    of_pack_coefficients(&cpu->direction, &cpu->layout.columns, direction);
    return update_mask(cpu, false,
                       (mask_update){.adds_offset = adds_offset, .threshold = threshold});
}

static oddsfit_status reinclude_rows(of_backend *backend, of_directions directions)
{
    return update_mask((of_cpu *)backend, true, (mask_update){.directions = directions});
}

typedef struct {
    double margin;
    int64_t bit_index; /* of the comparison in the mask */
} ranked_comparison;

/* Selects the `max_count` smallest margins. Whenever it has twice as many, it sorts them and drops
 * the upper half. */
typedef struct {
    ranked_comparison *items;
    int64_t count, max_count;
    double cutoff; /* no margin from this on can be selected */
} candidate_list;

static int compare_margins(const void *left, const void *right)
{
    const ranked_comparison *a = left, *b = right;
    if (a->margin != b->margin) return a->margin < b->margin ? -1 : 1;
    return (a->bit_index > b->bit_index) - (a->bit_index < b->bit_index);
}

static void sort_and_truncate(candidate_list *list)
{
    qsort(list->items, (size_t)list->count, sizeof *list->items, compare_margins);
    if (list->count < list->max_count) return;
    list->count = list->max_count;
    list->cutoff = list->items[list->max_count - 1].margin;
}

static void add_candidate(candidate_list *list, ranked_comparison item)
{
    if (item.margin >= list->cutoff) return;
    list->items[list->count++] = item;
    if (list->count == 2 * list->max_count) sort_and_truncate(list);
}

/* `context` has a candidate_list for each thread. */
static void collect_candidates(const of_block_visit *visit, void *context)
{
    candidate_list *list = (candidate_list *)context + visit->thread_index;
    const of_outcome *outcome = &visit->block.outcome;
    if (!may_have_exclusions(visit)) return;
    double *eta = multiply_by_direction(visit, nullptr);
    for (comparison current = {}; current.row < outcome->row_count;
         advance_comparison(visit->cpu, &current)) {
        if (!is_excluded(visit, current)) continue;
        const int64_t bit_index =
            (visit->first_row + current.row) * visit->cpu->mask.bits_per_row + current.other_class;
        add_candidate(list, (ranked_comparison){get_margin(outcome, eta, current), bit_index});
    }
}

/* Writes each listed comparison's margins along the directions to a row of `margins`. */
static oddsfit_status write_margins(const of_cpu *cpu, const candidate_list *list,
                                    of_directions directions, of_pool *pool, double *margins)
{
    const int64_t work = list->count * directions.count * of_estimate_row_work(cpu->source),
                  bits_per_row = cpu->mask.bits_per_row;
    const int thread_count = of_count_threads(cpu->workspace_count, work, MIN_THREAD_PRODUCTS);
    sparse_row *rows = OF_NEW(pool, sparse_row, thread_count);
    for (int k = 0; rows && k < thread_count; k++) rows[k] = create_sparse_row(cpu, pool);
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
#pragma omp parallel for num_threads(of_get_team_size(thread_count))
    for (int k = 0; k < thread_count; k++) {
        sparse_row row = rows[k];
        const of_range range = of_get_range(list->count, k, thread_count);
        for (int64_t i = range.first; i < range.end; i++) {
            of_block block;
            const int64_t bit_index = list->items[i].bit_index;
            cpu->source->read_block(cpu->source, bit_index / bits_per_row, 1,
                                    cpu->workspaces[k].source_scratch, &block);
            read_comparison(cpu, &block, (comparison){0, bit_index % bits_per_row}, &row);
            compute_margins(&row, directions, directions.count);
            memcpy(margins + i * directions.count, row.margins,
                   (size_t)directions.count * sizeof *margins);
        }
    }
    return ODDSFIT_OK;
}

static oddsfit_status select_min_margin_rows(const of_cpu *cpu, int64_t count,
                                             of_directions directions, of_pool *pool,
                                             double *margins)
{
    const int thread_count = of_choose_thread_count(cpu, (of_row_sample){}, 1);
    candidate_list *lists = OF_NEW(pool, candidate_list, thread_count);
    for (int k = 0; lists && k < thread_count; k++)
        lists[k] = (candidate_list){.items = OF_NEW(pool, ranked_comparison, 2 * count),
                                    .max_count = count,
                                    .cutoff = INFINITY};
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
    OF_TRY(of_sweep_rows(cpu, &(of_sweep){.visit_block = collect_candidates,
                                          .context = lists,
                                          .thread_count = thread_count,
                                          .includes_excluded_rows = true}));
    for (int k = 1; k < thread_count; k++)
        for (int64_t i = 0; i < lists[k].count; i++) add_candidate(&lists[0], lists[k].items[i]);
    sort_and_truncate(&lists[0]);
    return write_margins(cpu, &lists[0], directions, pool, margins);
}

static oddsfit_status get_min_margin_rows(of_backend *backend, const double *direction,
                                          int64_t count, of_directions directions, double *margins)
{
    of_cpu *cpu = (of_cpu *)backend;
    of_pool pool = {};
    of_pack_coefficients(&cpu->direction, &cpu->layout.columns, direction);
    const oddsfit_status status = select_min_margin_rows(cpu, count, directions, &pool, margins);
    of_free_pool(&pool);
    return status;
}

const of_separation_ops OF_CPU_SEPARATION_OPS = {.exclude_rows = exclude_rows,
                                                 .reinclude_rows = reinclude_rows,
                                                 .get_min_margin_rows = get_min_margin_rows};
