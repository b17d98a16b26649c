/* The state of the CPU back end: an immutable block layout, a workspace for each thread, and the
 * mask of excluded rows. */
#ifndef OF_BACKEND_CPU_STATE_H
#define OF_BACKEND_CPU_STATE_H

#include "backend/accumulators.h"
#include "backend/backend.h"
#include "backend/exclusion_mask.h"
#include "design/store.h"

/* A thread's range of rows starts at a multiple of this, so no two threads share a byte of the
 * exclusion mask. */
constexpr int64_t OF_MIN_THREAD_ROWS = 32;

/* How the rows are divided into blocks, and the columns into slots. It does not change once the
 * back end is created. */
typedef struct {
    of_column_layout columns;
    double *median;       /* by slot, whether or not the column is centred */
    int64_t block_rows;   /* as many as stay in cache */
    int64_t run_length;   /* the default for samples */
    uint64_t sample_salt; /* for of_get_sampled_run */
} of_block_layout;

/* One thread's sums in a pass. */
typedef struct {
    of_pool pool; /* of the optional sums; it is freed when the pass ends */
    int64_t row_count;
    of_gradient_accumulator gradient;
    of_margin_range margins;
    of_moment_accumulator diagonal; /* optional */
    double *class_pairs;            /* optional */
} of_thread_sums;

/* One thread's memory. Its vectors have an entry for each row of a block. */
typedef struct {
    alignas(64) of_pool pool; /* no two workspaces share a cache line */
    void *source_scratch;
    /* These have a vector for each class, OF_VECTOR_STRIDE apart. */
    double *eta, *residual, *probability, *scratch;
    /* These are single vectors. */
    double *curvature, *half_skew, *masked_weights, *root_weights, *is_live;
    of_derivatives derivatives; /* the family's output: some of those vectors, and the loss */
    of_thread_sums sums;
    double *hessian_buffer; /* retained between passes; see hessian_layout.c */
    int64_t hessian_buffer_length;
} of_cpu_workspace;

typedef struct of_cpu {
    of_backend base;
    of_pool pool; /* it owns this struct too */
    const of_task *task;
    const of_source *source;
    of_block_layout layout;
    of_exclusion_mask mask;
    int workspace_count;
    of_cpu_workspace *workspaces;
    of_packed_vectors theta, direction; /* the inputs of the current operation */
    int64_t *column_work; /* each column's cost in a sample of the rows; computed on demand */

    /* For a column subset or a row space. */
    struct {
        const struct of_cpu *parent;
        of_source source;
        of_store *store;                /* a copy of the subset's columns, unless it has all */
        struct of_row_basis *row_basis; /* only for a row space */
    } derived;
} of_cpu;

/* Returns a back end with only its operations and task, or nullptr if memory runs out. */
of_cpu *of_allocate_cpu(const of_backend_ops *ops, const of_task *task);

/* Sets the dimensions, the layout and the workspaces. The columns are not standardised yet. */
[[nodiscard]] oddsfit_status of_init_cpu(of_cpu *cpu, const of_source *source,
                                         const of_family *family);

/* Applies of_set_standardisation, and copies the result into the layout. */
[[nodiscard]] oddsfit_status of_standardise_cpu(of_cpu *cpu, of_standardisation standardisation,
                                                const int64_t *columns);

/* Copies `count` of the parent's columns, and its outcomes, into derived.store. */
[[nodiscard]] oddsfit_status of_store_parent_columns(of_cpu *cpu, const int64_t *columns,
                                                     int64_t count);

void of_destroy_cpu(of_backend *backend);

/* Returns the number of threads that are beneficial for the rows of `sample`, if each row takes
 * `relative_cost` times as long as in a gradient pass. It is at most workspace_count. */
int of_choose_thread_count(const of_cpu *cpu, of_row_sample sample, double relative_cost);

/* Returns the relative cost of a pass that forms a Hessian. */
static inline double of_get_hessian_pass_cost(const of_cpu *cpu)
{
    return 1 + 2 * cpu->base.hessian_cost;
}

/* Returns the number of threads that clear or merge `copy_count` copies of `length` sums. */
static inline int of_count_slices(const of_cpu *cpu, int copy_count, int64_t length)
{
    return of_count_task_parts(cpu->task, copy_count * length, 8192);
}

/* Returns how many doubles the threads' copies of some sums may take together: `min_budget`, or
 * half the size of the data if that is larger and no memory budget applies. */
static inline int64_t of_get_copy_budget(const of_cpu *cpu, int64_t min_budget)
{
    return cpu->source->memory_budget ? min_budget
                                      : of_max(min_budget, (int64_t)(cpu->base.pass_work / 2));
}

/* Returns vector `k` of consecutive vectors over a block's rows, such as one for each class. */
static inline double *of_get_block_vector(double *vectors, int64_t k)
{
    return vectors + k * OF_VECTOR_STRIDE;
}

#endif
