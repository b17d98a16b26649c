/* The CPU back end's constructors and its table of operations. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/cluster_scores.h"
#include "backend/cpu/operations.h"
#include "backend/standardisation.h"

static oddsfit_status dispatch_pass(of_cpu *cpu, const of_pass_request *request, of_pool *pool,
                                    of_pass_result *result)
{
    if (request->kind == OF_PASS_MOMENTS) return of_run_moment_pass(cpu, pool, &result->moments);
    of_pack_coefficients(&cpu->theta, &cpu->layout.columns, request->theta);
    return request->kind == OF_PASS_SCORE_PRODUCTS
               ? of_run_score_pass(cpu, &request->scores, pool, &result->scores)
               : of_run_likelihood_pass(cpu, request, pool, result);
}

static oddsfit_status run_pass(of_backend *backend, const of_pass_request *request,
                               of_pass_result *result)
{
    of_pool pool = {};
    const oddsfit_status status = dispatch_pass((of_cpu *)backend, request, &pool, result);
    of_free_pool(&pool);
    return status;
}

static const of_backend_ops CPU_OPS = {.run_pass = run_pass,
                                       .destroy_backend = of_destroy_cpu,
                                       .separation = &OF_CPU_SEPARATION_OPS,
                                       .subset = &OF_CPU_SUBSET_OPS,
                                       .row_space = &OF_CPU_ROW_SPACE_OPS};

/* Creates a back end that has no standardisation and no totals yet. */
static oddsfit_status create_cpu(const of_source *source, const of_family *family,
                                 const of_task *task, of_backend **backend)
{
    of_cpu *cpu = of_allocate_cpu(&CPU_OPS, task);
    *backend = (of_backend *)cpu;
    return cpu ? of_init_cpu(cpu, source, family) : of_fail_no_memory(task->error);
}

static oddsfit_status standardise_from_sample(of_cpu *cpu)
{
    const of_source *source = cpu->source;
    of_pool pool = {};
    double *values = OF_NEW(&pool, double, (source->dense_count * OF_STANDARDISATION_ROWS));
    const int count =
        values ? of_sample_dense_columns(source, cpu->workspaces[0].source_scratch, values) : 0;
    const of_standardisation standardisation =
        of_estimate_standardisation(source, values, count, cpu->task, &pool);
    const oddsfit_status status = pool.has_failed
                                      ? of_fail_no_memory(cpu->task->error)
                                      : of_standardise_cpu(cpu, standardisation, nullptr);
    of_free_pool(&pool);
    return status;
}

oddsfit_status of_create_cpu_backend(const of_source *source, const of_backend_settings *settings,
                                     const of_task *task, of_backend **backend)
{
    OF_TRY(create_cpu(source, &settings->family, task, backend));
    OF_TRY(standardise_from_sample((of_cpu *)*backend));
    OF_TRY(of_sum_outcome_totals(*backend, settings->needs_fingerprint));
    return of_finish_totals(&(*backend)->totals, source->class_count, task->error);
}

oddsfit_status of_create_shard_backend(const of_source *source, const of_family *family,
                                       of_standardisation standardisation, const int64_t *columns,
                                       int64_t shard_index, const of_task *task,
                                       of_backend **backend)
{
    OF_TRY(create_cpu(source, family, task, backend));
    of_cpu *cpu = (of_cpu *)*backend;
    cpu->layout.sample_salt = (uint64_t)shard_index << 40;
    return of_standardise_cpu(cpu, standardisation, columns);
}

oddsfit_status of_compute_cluster_scores(of_backend *backend, const double *theta,
                                         const of_row_groups *clusters, int64_t cluster_count,
                                         double *scores)
{
    of_cpu *cpu = (of_cpu *)backend;
    of_pack_coefficients(&cpu->theta, &cpu->layout.columns, theta);
    return of_sum_scores_by_cluster(cpu, clusters, (of_range){0, cluster_count}, scores);
}

const of_source *of_get_cpu_source(const of_backend *backend)
{
    return ((const of_cpu *)backend)->source;
}

const of_exclusion_mask *of_get_cpu_exclusion_mask(const of_backend *backend)
{
    return &((const of_cpu *)backend)->mask;
}

int64_t of_get_cpu_run_length(const of_backend *backend)
{
    return ((const of_cpu *)backend)->layout.run_length;
}
