/* The CUDA back end's state, its cost model, and the division of its operations between the device
 * and its CPU back end. */
#include "backend/cuda/cuda_backend.h"

#include "backend/class_pairs.h"
#include "backend/cpu/cpu.h"
#include "backend/cuda/errors.h"
#include "backend/cuda/pass_context.h"
#include "backend/cuda/resident.h"
#include "design/view.h"

/* The cost model. */
constexpr double READS_PER_UPLOAD = 60; // reads from device memory that take as long as an upload
constexpr double DEVICE_SPEEDUP = 150;  // of reading, over one CPU core
constexpr double LAUNCH_WORK = 1e5;     // the latency of a pass, in values read by a core

typedef struct {
    of_backend base;
    of_pool pool; /* it owns this struct too */
    const of_task *task;
    of_backend *cpu;
    of_source dense_source; /* replaces a source with coded terms */
    of_upload upload;
    of_device_buffer workspace; /* reused by each pass */
} cuda_backend;

static oddsfit_status run_device_pass(of_pass_context *pass, of_pass_result *result)
{
    of_translate_request(pass);
    OF_TRY(of_launch_pass(pass));
    of_translate_results(pass, result);
    return ODDSFIT_OK;
}

static oddsfit_status run_pass(of_backend *backend, const of_pass_request *request,
                               of_pass_result *result)
{
    cuda_backend *cuda = (cuda_backend *)backend;
    if (request->kind == OF_PASS_SCORE_PRODUCTS) return of_run_pass(cuda->cpu, request, result);
    of_pool pool = {};
    of_pass_context pass = {.backend = backend,
                            .request = request,
                            .upload = &cuda->upload,
                            .workspace = &cuda->workspace,
                            .mask = of_get_cpu_exclusion_mask(cuda->cpu),
                            .run_length = request->sample.run_length
                                              ? request->sample.run_length
                                              : of_get_cpu_run_length(cuda->cpu),
                            .pool = &pool};
    const oddsfit_status status = run_device_pass(&pass, result);
    of_free_pool(&pool);
    return status;
}

static void destroy_backend(of_backend *backend)
{
    cuda_backend *cuda = (cuda_backend *)backend;
    if (cuda->workspace.memory)
        cuda->upload.ops->free_memory(cuda->upload.gpu, cuda->workspace.memory);
    of_end_upload(&cuda->upload);
    of_destroy_backend(cuda->cpu);
    of_free_pool(&cuda->pool);
}

static oddsfit_status exclude_rows(of_backend *backend, const double *direction, bool adds_offset,
                                   double threshold)
{
    of_backend *cpu = ((cuda_backend *)backend)->cpu;
    OF_TRY(of_exclude_rows(cpu, direction, adds_offset, threshold));
    backend->excluded = cpu->excluded;
    return ODDSFIT_OK;
}

static oddsfit_status reinclude_rows(of_backend *backend, of_directions directions)
{
    of_backend *cpu = ((cuda_backend *)backend)->cpu;
    OF_TRY(of_reinclude_rows(cpu, directions));
    backend->excluded = cpu->excluded;
    return ODDSFIT_OK;
}

static oddsfit_status get_min_margin_rows(of_backend *backend, const double *direction,
                                          int64_t count, of_directions directions, double *margins)
{
    return of_get_min_margin_rows(((cuda_backend *)backend)->cpu, direction, count, directions,
                                  margins);
}

/* Replaces the CPU's costs, in terms of reads of the rows from device memory. */
static void set_costs(of_backend *backend, bool is_streamed)
{
    const double column_count = (double)backend->column_count,
                 class_count = (double)backend->class_count;
    const bool is_fused =
        !backend->class_count && backend->column_count <= OF_GPU_MAX_FUSED_COLUMNS + 1;
    const double pass_reads =
        (is_fused ? 1 : 4 + class_count / 50) + (is_streamed ? READS_PER_UPLOAD : 0);
    const double gram_reads = is_fused && backend->column_count <= OF_GPU_MAX_FUSED_GRAM_SIZE
                                  ? 0.2 + column_count / 250
                                  : 2 + column_count / 600;
    backend->axis_cost = gram_reads / pass_reads;
    backend->hessian_cost = backend->axis_cost * (double)of_count_class_pairs(backend->class_count);
    backend->pass_work =
        LAUNCH_WORK + pass_reads * column_count * (double)backend->row_count / DEVICE_SPEEDUP;
    backend->overhead_fraction = is_streamed; // a sample is streamed with all the other rows
}

/* Returns a back end without a CPU back end or a device, or nullptr if memory runs out. */
static cuda_backend *allocate_cuda(const of_backend_ops *ops, const of_task *task)
{
    of_pool pool = {};
    cuda_backend *cuda = OF_NEW(&pool, cuda_backend, 1);
    if (cuda) *cuda = (cuda_backend){.base.ops = ops, .pool = pool, .task = task};
    return cuda;
}

/* Takes the dimensions, standardisation and totals from cuda->cpu, and uploads its source. */
static oddsfit_status attach_device(cuda_backend *cuda)
{
    const of_backend_ops *ops = cuda->base.ops;
    cuda->base = *cuda->cpu;
    cuda->base.ops = ops;
    cuda->base.diagonal_block = (of_range){};
    OF_TRY(of_begin_upload(&cuda->upload, of_get_cpu_source(cuda->cpu), cuda->task, &cuda->pool));
    set_costs(&cuda->base, of_is_streamed(&cuda->upload));
    return ODDSFIT_OK;
}

/* A subset of the columns is copied through the host, which costs more than its passes save. So
 * optional subsets are declined. */
static oddsfit_status create_subset(of_backend *backend, of_column_subset columns,
                                    of_backend **subset)
{
    const cuda_backend *parent = (cuda_backend *)backend;
    cuda_backend *previous = (cuda_backend *)*subset, *next = nullptr;
    const bool is_required = columns.max_cost_fraction == 0;
    if (is_required && !(next = allocate_cuda(backend->ops, parent->task)))
        return of_fail_no_memory(parent->task->error);
    if (next && previous) { // the CPU back end reuses the previous subset's columns
        next->cpu = previous->cpu;
        previous->cpu = nullptr;
    }
    of_destroy_backend(*subset);
    *subset = (of_backend *)next;
    if (!next) return ODDSFIT_OK;
    OF_TRY(of_create_subset_backend(parent->cpu, columns, &next->cpu));
    return attach_device(next);
}

static oddsfit_status compute_parent_gradients(of_backend *subset, const double *thetas,
                                               int64_t count, double *gradients)
{
    return of_compute_parent_gradients(((cuda_backend *)subset)->cpu, thetas, count, gradients);
}

static const of_separation_ops SEPARATION_OPS = {.exclude_rows = exclude_rows,
                                                 .reinclude_rows = reinclude_rows,
                                                 .get_min_margin_rows = get_min_margin_rows};
static const of_subset_ops SUBSET_OPS = {.create_subset = create_subset,
                                         .compute_parent_gradients = compute_parent_gradients};
static const of_backend_ops CUDA_OPS = {.run_pass = run_pass,
                                        .destroy_backend = destroy_backend,
                                        .separation = &SEPARATION_OPS,
                                        .subset = &SUBSET_OPS};

oddsfit_status of_check_cuda_available(oddsfit_error *error)
{
    const of_gpu_ops *ops = of_get_gpu_ops();
    if (!ops)
        return OF_FAIL(error, ODDSFIT_DEVICE,
                       "this build of oddsfit has no CUDA; build it with -DODDSFIT_CUDA=ON, or "
                       "use " OF_CITE_VALUE(device, "cpu"));
    return of_convert_gpu_error(ops->check_driver(), error);
}

/* For a family without kernels, every operation would go to the CPU back end, so that is returned
 * itself. It would have to download a resident matrix in every pass. */
static oddsfit_status fall_back_to_cpu(const of_source *source, const of_backend_settings *settings,
                                       const of_task *task, of_backend **backend)
{
    int device = 0;
    if (of_find_resident_matrix(source, &device))
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "x is in GPU memory, but the GPU has no kernels for the %s link; copy x to "
                       "the host",
                       settings->family.link->name);
    return of_create_cpu_backend(source, settings, task, backend);
}

oddsfit_status of_create_cuda_backend(const of_source *source, const of_backend_settings *settings,
                                      const of_task *task, of_backend **backend)
{
    *backend = nullptr;
    if (!of_has_capability(&settings->family, OF_CUDA_KERNELS))
        return fall_back_to_cpu(source, settings, task, backend);
    if (source->coded_count > 0 && source->coded_term_count == 0)
        return OF_FAIL(task->error, ODDSFIT_BAD_ARGUMENT,
                       "a GPU takes only dense data; make the matrix dense, or "
                       "use " OF_CITE_VALUE(device, "cpu"));
    cuda_backend *cuda = allocate_cuda(&CUDA_OPS, task);
    if (!(*backend = (of_backend *)cuda)) return of_fail_no_memory(task->error);
    if (source->coded_count > 0) {
        cuda->dense_source = of_view_as_dense(source, &cuda->pool);
        if (cuda->pool.has_failed) return of_fail_no_memory(task->error);
        source = &cuda->dense_source;
    }
    OF_TRY(of_create_cpu_backend(source, settings, task, &cuda->cpu));
    return attach_device(cuda);
}
