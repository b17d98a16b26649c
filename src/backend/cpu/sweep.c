/* Divides the rows among the threads, reads their blocks, and checks for cancellation. */
#include "backend/cpu/sweep.h"

#include "backend/cost_model.h"

#include <stdatomic.h>

constexpr int64_t CANCELLATION_CHECK_WORK = 1 << 22; // values read between two checks

/* Replaces the block's weights by a copy in which the excluded rows have weight 0. */
static void mask_excluded_rows(of_block_visit *visit)
{
    const of_exclusion_mask *mask = &visit->cpu->mask;
    of_outcome *outcome = &visit->block.outcome;
    if (!of_may_have_exclusions(mask, visit->first_row, outcome->row_count)) return;
    for (int64_t i = 0; i < outcome->row_count; i++)
        visit->workspace->masked_weights[i] =
            of_is_excluded(mask, visit->first_row + i, 0) ? 0 : of_get_weight(outcome, i);
    outcome->weights = visit->workspace->masked_weights;
}

/* Visits the blocks from visit.first_row up to `end_row`. Prefetches beyond `end_row` are
 * redirected to `next_run_row`, where the thread's next run starts. */
static void visit_run(const of_sweep *sweep, of_block_visit visit, int64_t end_row,
                      int64_t next_run_row)
{
    const of_cpu *cpu = visit.cpu;
    const of_source *source = sweep->source ? sweep->source : cpu->source;
    const int64_t max_rows = visit.is_panel_block ? OF_PANEL_ROWS
                             : sweep->block_rows  ? sweep->block_rows
                                                  : cpu->layout.block_rows;
    const bool masks_rows =
        cpu->mask.bits && !sweep->includes_excluded_rows && !source->class_count;
    for (; visit.first_row < end_row; visit.first_row += visit.block.outcome.row_count) {
        source->read_block(source, visit.first_row, of_min(max_rows, end_row - visit.first_row),
                           visit.workspace->source_scratch, &visit.block);
        int64_t *prefetch_offset = &visit.block.dense.prefetch_offset;
        if (source->is_row_major && !visit.is_panel_block) *prefetch_offset *= 2;
        if (*prefetch_offset > 0 && visit.first_row + *prefetch_offset >= end_row)
            *prefetch_offset += next_run_row - end_row;
        if (masks_rows) mask_excluded_rows(&visit);
        sweep->visit_block(&visit, sweep->context);
    }
}

/* A sample consists of complete runs. Without a sample, shorter runs divide few rows evenly among
 * the `range_count` ranges. */
static int64_t choose_run_length(const of_cpu *cpu, const of_sweep *sweep, int range_count)
{
    const int64_t run_length =
                      sweep->sample.run_length ? sweep->sample.run_length : cpu->layout.run_length,
                  range_rows = of_ceil_div(cpu->source->row_count, range_count);
    if (sweep->sample.stride > 1 || sweep->panel_stride > 1 || range_count == 1 ||
        range_rows > 4 * run_length)
        return run_length;
    return of_round_up(of_ceil_div(range_rows, of_ceil_div(range_rows, run_length)),
                       OF_MIN_THREAD_ROWS);
}

/* Visits one thread's windows. Thread 0 checks for cancellation, and `status` stops the others. */
static void sweep_thread_range(const of_cpu *cpu, const of_sweep *sweep, int thread_index,
                               atomic_int *status)
{
    const int64_t row_count = cpu->source->row_count, stride = of_max(1, sweep->sample.stride),
                  panel_stride = sweep->panel_stride, round_count = of_max(1, sweep->round_count);
    const int range_count =
        sweep->shared_range_count ? sweep->shared_range_count : sweep->thread_count;
    const int64_t run_length = choose_run_length(cpu, sweep, range_count),
                  run_work = run_length * of_estimate_pass_row_work(cpu->source);
    const uint64_t salt = cpu->layout.sample_salt;
    const of_range windows = of_get_range(
        of_ceil_div(row_count, run_length * stride),
        thread_index % range_count * round_count + sweep->round_index, range_count * round_count);
    int64_t work = 0;
    for (int64_t window = windows.first; window < windows.end; window++) {
        const of_block_visit visit = {
            .cpu = cpu,
            .thread_index = thread_index,
            .workspace = &cpu->workspaces[thread_index],
            .first_row = of_get_sampled_run(salt, window, stride) * run_length,
            .is_panel_block =
                panel_stride &&
                window == of_get_sampled_run(salt, window / panel_stride, panel_stride)};
        if (sweep->shared_range_count && !visit.is_panel_block) continue;
        visit_run(sweep, visit, of_min(row_count, visit.first_row + run_length),
                  of_get_sampled_run(salt, window + 1, stride) * run_length);
        if ((work += run_work) < CANCELLATION_CHECK_WORK) continue;
        work = 0;
        if (thread_index == 0 && of_check_cancellation(cpu->task))
            atomic_store(status, ODDSFIT_CANCELLED);
        if (atomic_load(status) != ODDSFIT_OK) return;
    }
}

oddsfit_status of_sweep_rows(const of_cpu *cpu, const of_sweep *sweep)
{
    atomic_int status = ODDSFIT_OK;
    if (sweep->thread_count == 1) {
        sweep_thread_range(cpu, sweep, 0, &status);
    } else {
        /* With this schedule range 0, which calls the progress callback, is on the calling thread.
         */
#pragma omp parallel for schedule(static, 1) num_threads(of_get_team_size(sweep->thread_count))
        for (int k = 0; k < sweep->thread_count; k++) sweep_thread_range(cpu, sweep, k, &status);
    }
    return (oddsfit_status)atomic_load(&status);
}
