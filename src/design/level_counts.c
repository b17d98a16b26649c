/* Counts the classes at each level of each factor, in parallel. The threads divide the factors and,
 * if there are fewer factors than threads, the batches too. */
#include "design/level_counts.h"

#include "design/coding.h"

constexpr int64_t MIN_CELLS_PER_THREAD = 20'000;
/* A factor with more counts than this gets none. Its model needs a penalty. */
constexpr int64_t MAX_COUNTS_PER_FACTOR = 1 << 20;

typedef struct {
    const of_terms *terms;
    const of_factor *factors;
    const of_table *table;
    of_source outcomes;
    bool ignores_weights;
    int64_t class_count;
    int factor_part_count, batch_part_count;
    int64_t padded_length;  /* of the counts of all factors */
    double *partial_counts; /* that many for each part of the batches except the first */
} count_job;

static void count_block(const of_outcome *outcome, const int32_t *codes,
                        const int32_t *level_of_code, int64_t class_count, double *counts)
{
    const bool is_bernoulli = !outcome->failures && !outcome->weights && !outcome->classes;
    for (int64_t i = 0; is_bernoulli && i < outcome->row_count; i++)
        counts[2 * level_of_code[codes[i]] + (outcome->successes[i] > 0)]++;
    for (int64_t i = 0; !is_bernoulli && i < outcome->row_count; i++) {
        double *level_counts = counts + level_of_code[codes[i]] * class_count;
        const double weight = of_get_weight(outcome, i);
        if (outcome->classes) {
            level_counts[outcome->classes[i]] += weight;
        } else {
            level_counts[0] += weight * of_get_failures(outcome, i);
            level_counts[1] += weight * outcome->successes[i];
        }
    }
}

static int64_t get_count_length(const count_job *job, const of_variable *variable)
{
    return variable->level_count * job->class_count;
}

/* Rounds up to cache lines, so that no two threads write to the same line. */
static int64_t get_padded_length(const count_job *job, const of_variable *variable)
{
    return of_round_up(get_count_length(job, variable), 8);
}

/* Counts every `factor_part_count`-th factor from `factor_part`, in one range of the batches. */
static void count_part(const count_job *job, int factor_part, int batch_part, void *scratch)
{
    const of_table *table = job->table;
    const of_range batches = of_get_range(table->batch_count, batch_part, job->batch_part_count);
    for (int64_t b = 0, table_row = 0; b < batches.end;
         table_row += table->batches[b++].row_count) {
        if (b < batches.first) continue;
        const of_batch *batch = &table->batches[b];
        of_block block;
        for (int64_t row = 0; row < batch->row_count; row += block.outcome.row_count) {
            job->outcomes.read_block(&job->outcomes, table_row + row, batch->row_count - row,
                                     scratch, &block);
            if (job->ignores_weights) block.outcome.weights = nullptr;
            int32_t code_scratch[OF_BLOCK_ROWS];
            int64_t offset = (batch_part - 1) * job->padded_length;
            for (int64_t v = 0, k = 0; v < job->terms->variable_count; v++) {
                const of_variable *variable = &job->terms->variables[v];
                if (!variable->class_counts) continue;
                if (k++ % job->factor_part_count == factor_part)
                    count_block(&block.outcome,
                                of_get_batch_codes(batch, job->factors[v].column, row,
                                                   block.outcome.row_count, code_scratch),
                                job->factors[v].level_of_code, job->class_count,
                                batch_part == 0 ? variable->class_counts
                                                : job->partial_counts + offset);
                offset += get_padded_length(job, variable);
            }
        }
    }
}

static void merge_partial_counts(const count_job *job)
{
    const double *partial_counts = job->partial_counts;
    for (int part = 1; part < job->batch_part_count; part++) {
        for (int64_t v = 0; v < job->terms->variable_count; v++) {
            const of_variable *variable = &job->terms->variables[v];
            if (!variable->class_counts) continue;
            for (int64_t k = 0; k < get_count_length(job, variable); k++)
                variable->class_counts[k] += partial_counts[k];
            partial_counts += get_padded_length(job, variable);
        }
    }
}

oddsfit_status of_count_level_classes(const of_terms *terms, const of_factor *factors,
                                      const of_table *table, const of_source *source,
                                      bool ignores_weights, of_pool *pool)
{
    count_job job = {.terms = terms,
                     .factors = factors,
                     .table = table,
                     .outcomes = of_make_null_source(source),
                     .ignores_weights = ignores_weights,
                     .class_count = of_max(2, source->class_count)};
    int64_t factor_count = 0;
    for (int64_t v = 0; v < terms->variable_count; v++) {
        of_variable *variable = &terms->variables[v];
        const int64_t length = get_count_length(&job, variable);
        if (!variable->is_factor || length > MAX_COUNTS_PER_FACTOR) continue;
        variable->class_counts = OF_NEW(pool, double, length);
        job.padded_length += get_padded_length(&job, variable);
        factor_count++;
    }
    if (factor_count == 0) return ODDSFIT_OK;
    const int thread_count =
        of_count_task_parts(table->task, factor_count * table->row_count, MIN_CELLS_PER_THREAD);
    job.factor_part_count = (int)of_min(factor_count, thread_count);
    job.batch_part_count = of_count_threads(thread_count / job.factor_part_count, table->row_count,
                                            8 * job.padded_length + 1);
    const int part_count = job.factor_part_count * job.batch_part_count;
    char *scratch = OF_NEW(pool, char, (part_count * source->scratch_bytes));
    job.partial_counts = OF_NEW(pool, double, (job.batch_part_count - 1) * job.padded_length);
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++)
        count_part(&job, part % job.factor_part_count, part / job.factor_part_count,
                   scratch + part * source->scratch_bytes);
    merge_partial_counts(&job);
    of_free_allocation(pool, job.partial_counts);
    of_free_allocation(pool, scratch);
    return ODDSFIT_OK;
}

void of_serialize_class_counts(of_serializer *serializer, const of_terms *terms,
                               int64_t class_count)
{
    class_count = of_max(2, class_count);
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_variable *variable = &terms->variables[v];
        if (variable->class_counts)
            of_serialize_sums(serializer, variable->class_counts,
                              variable->level_count * class_count);
    }
    if (terms->indicator_counts)
        of_serialize_sums(serializer, terms->indicator_counts,
                          of_count_columns(terms) * class_count);
}
