/* A sweep visits the blocks of all rows, or of a sample, on several threads. Each thread has a
 * fixed range of rows, which it takes in order, so its sums are the same in every run. */
#ifndef OF_BACKEND_CPU_SWEEP_H
#define OF_BACKEND_CPU_SWEEP_H

#include "backend/cpu/state.h"

/* One block on one thread. */
typedef struct {
    const of_cpu *cpu;
    int thread_index;
    of_cpu_workspace *workspace;
    of_block block; /* an excluded binomial row has weight 0, unless includes_excluded_rows */
    int64_t first_row;
    bool is_panel_block; /* it is in a run that panel_stride selects */
} of_block_visit;

typedef struct {
    void (*visit_block)(const of_block_visit *visit, void *context);
    void *context;
    int thread_count;
    const of_source *source; /* nullptr: the back end's */
    of_row_sample sample;
    int64_t block_rows; /* 0: the layout's */
    bool includes_excluded_rows;
    /* If not 0, one in so many of the visited runs is divided into blocks that fit the panels. */
    int64_t panel_stride;
    /* If not 0, only panel blocks are visited, and the rows form only this many ranges: thread k
     * visits range k % shared_range_count, as do several others. */
    int shared_range_count;
    /* If round_count is not 0, each thread's range is divided into that many consecutive parts, and
     * only part round_index is visited. */
    int64_t round_index, round_count;
} of_sweep;

/* Fails only if the task is cancelled. */
[[nodiscard]] oddsfit_status of_sweep_rows(const of_cpu *cpu, const of_sweep *sweep);

#endif
