/* The pass that sums the columns and their squares, about their medians. */
#include "backend/cpu/operations.h"
#include "backend/cpu/sweep.h"

#include <string.h>

/* `context` has an accumulator for each thread. */
static void accumulate_block(const of_block_visit *visit, void *context)
{
    const of_moment_accumulator *accumulators = context;
    const of_block_layout *layout = &visit->cpu->layout;
    const of_outcome *outcome = &visit->block.outcome;
    double *weights = visit->workspace->scratch;
    for (int64_t i = 0; i < of_round_up(outcome->row_count, OF_ROW_GROUP); i++)
        weights[i] = i < outcome->row_count ? of_get_weighted_trials(outcome, i) : 0;
    of_accumulate_moments(&accumulators[visit->thread_index], &layout->columns, layout->median,
                          &visit->block, weights);
}

oddsfit_status of_run_moment_pass(const of_cpu *cpu, of_pool *pool, of_moment_result *result)
{
    const of_column_layout *columns = &cpu->layout.columns;
    const int64_t column_count = cpu->base.column_count;
    const int thread_count = of_choose_thread_count(cpu, (of_row_sample){}, 2);
    of_moment_accumulator *accumulators = OF_NEW(pool, of_moment_accumulator, thread_count);
    for (int k = 0; accumulators && k < thread_count; k++)
        accumulators[k] = of_create_moment_accumulator(columns, 1, pool);
    if (pool->has_failed) return of_fail_no_memory(cpu->task->error);
    OF_TRY(of_sweep_rows(cpu, &(of_sweep){.visit_block = accumulate_block,
                                          .context = accumulators,
                                          .thread_count = thread_count}));
    memset(result->first, 0, (size_t)column_count * sizeof(double));
    memset(result->second, 0, (size_t)column_count * sizeof(double));
    const int slice_count = of_count_slices(cpu, thread_count, column_count);
#pragma omp parallel for num_threads(of_get_team_size(slice_count))
    for (int slice = 0; slice < slice_count; slice++)
        for (int k = 0; k < thread_count; k++)
            of_merge_moment_accumulator(&accumulators[k], columns,
                                        (of_column_slice){slice, slice_count}, result->first,
                                        result->second);
    return ODDSFIT_OK;
}
