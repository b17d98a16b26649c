/* Copies rows from a source to the device, through a ring of pinned staging buffers. */
#include "backend/cuda/upload.h"

#include "backend/cuda/errors.h"
#include "backend/cuda/resident.h"

#include <stdlib.h>
#include <string.h>

/* The arrays follow one another, in a staging buffer as on the device. Each has a capacity that is
 * a multiple of 8 rows, which keeps the next one aligned. */
enum { X, IS_EVENT, SUCCESSES, FAILURES, WEIGHTS, OFFSET, CLASSES, ARRAY_COUNT };

constexpr int64_t MIN_THREAD_BYTES = 256 << 10;
/* Of the device's free memory. The remainder is for the passes' workspace. */
constexpr double MAX_MEMORY_FRACTION = 0.9;

/* Returns the bytes that one row takes in `array`, which is 0 if that array is not uploaded. */
static int64_t get_row_bytes(const of_upload *upload, int array)
{
    const of_source *source = upload->source;
    const int64_t bytes[ARRAY_COUNT] = {
        [X] = upload->resident ? 0 : source->dense_count * of_get_element_size(source->is_float32),
        [IS_EVENT] = !source->class_count && !upload->has_failures,
        [SUCCESSES] = upload->has_failures ? 8 : 0,
        [FAILURES] = upload->has_failures ? 8 : 0,
        [WEIGHTS] = upload->has_weights ? 8 : 0,
        [OFFSET] = source->has_offset ? 8 : 0,
        [CLASSES] = source->class_count ? 4 : 0};
    return bytes[array];
}

/* Returns the start of `array` in `memory` with `capacity` rows, or null if it is not uploaded. */
static char *find_array(const of_upload *upload, char *memory, int64_t capacity, int array)
{
    if (!memory || get_row_bytes(upload, array) == 0) return nullptr;
    for (int earlier = 0; earlier < array; earlier++)
        memory += capacity * get_row_bytes(upload, earlier);
    return memory;
}

/* Copies a block's outcomes to the staging buffer, from `row` on. Without failures,
 * of_sum_outcome_totals has checked that every count of successes is 0 or 1. */
static void stage_outcomes(const of_upload *upload, const of_outcome *outcome, int64_t row,
                           char *buffer)
{
    const void *from[ARRAY_COUNT] = {[SUCCESSES] = outcome->successes,
                                     [FAILURES] = outcome->failures,
                                     [WEIGHTS] = outcome->weights,
                                     [OFFSET] = outcome->offset,
                                     [CLASSES] = outcome->classes};
    for (int array = SUCCESSES; array < ARRAY_COUNT; array++) {
        char *to = find_array(upload, buffer, upload->segment_rows, array);
        const int64_t size = get_row_bytes(upload, array);
        if (to && from[array])
            memcpy(to + row * size, from[array], (size_t)(outcome->row_count * size));
    }
    char *restrict is_event = find_array(upload, buffer, upload->segment_rows, IS_EVENT);
    const double *restrict successes = outcome->successes;
    for (int64_t i = 0, count = is_event ? outcome->row_count : 0; i < count; i++)
        is_event[row + i] = (char)(int)successes[i];
}

/* The same for its dense columns, which retain their layout. */
static void stage_columns(const of_upload *upload, const of_dense_block *x, int64_t row,
                          char *buffer)
{
    const int64_t size = of_get_element_size(x->is_float32);
    for (int64_t j = 0; x->column && j < x->column_count; j++)
        memcpy(buffer + (j * upload->segment_rows + row) * size, x->column[j],
               (size_t)(x->row_count * size));
    const int64_t contiguous_rows = x->row_stride == x->column_count ? x->row_count : 1;
    for (int64_t i = 0; !x->column && i < x->row_count; i += contiguous_rows)
        memcpy(buffer + (row + i) * x->column_count * size,
               (const char *)x->first_row + i * x->row_stride * size,
               (size_t)(contiguous_rows * x->column_count * size));
}

/* Fills a staging buffer with `row_count` rows from `first` on, in parallel. */
static void stage_segment(const of_upload *upload, int64_t first, int64_t row_count, char *buffer)
{
    const of_source source =
        upload->resident ? of_make_null_source(upload->source) : *upload->source;
    const int part_count = of_count_task_parts(
        upload->task, row_count * of_max(8, upload->row_bytes), MIN_THREAD_BYTES);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        char *scratch = upload->scratch + part * of_round_up(source.scratch_bytes, 64);
        const int64_t end = row_count * (part + 1) / part_count;
        of_block block;
        for (int64_t row = row_count * part / part_count; row < end;
             row += block.outcome.row_count) {
            source.read_block(&source, first + row, end - row, scratch, &block);
            stage_outcomes(upload, &block.outcome, row, buffer);
            if (source.dense_count > 0) stage_columns(upload, &block.dense, row, buffer);
        }
    }
}

/* Queues the copy of a segment to `device_row`. The threads fill one staging buffer while earlier
 * ones are being copied. */
static void upload_segment(const of_upload *upload, int64_t first, int64_t device_row)
{
    const of_source *source = upload->source;
    const int64_t row_count = of_min(upload->segment_rows, source->row_count - first);
    char *buffer =
        upload->ops->acquire_staging(upload->gpu, upload->segment_rows * upload->row_bytes);
    if (!buffer) return;
    stage_segment(upload, first, row_count, buffer);
    for (int array = 0; array < ARRAY_COUNT; array++) {
        char *to = find_array(upload, upload->memory, upload->capacity, array);
        if (!to) continue;
        const int64_t line_count = array == X && !source->is_row_major ? source->dense_count : 1,
                      size = get_row_bytes(upload, array) / line_count;
        upload->ops->queue_copy(
            upload->gpu,
            (of_gpu_copy){to + device_row * size,
                          find_array(upload, buffer, upload->segment_rows, array), row_count * size,
                          line_count, upload->capacity * size, upload->segment_rows * size});
    }
}

/* The budget is a fraction of the free memory, and at most ODDSFIT_CUDA_MEMORY bytes. */
static oddsfit_status set_memory_budget(of_upload *upload)
{
    const char *limit = getenv("ODDSFIT_CUDA_MEMORY");
    char *end = nullptr;
    upload->memory_budget =
        (int64_t)(MAX_MEMORY_FRACTION * (double)upload->ops->get_free_bytes(upload->gpu));
    if (!limit) return of_wait_for_device(upload);
    const long long bytes = strtoll(limit, &end, 10);
    if (bytes <= 0 || *end)
        return OF_FAIL(upload->task->error, ODDSFIT_BAD_ARGUMENT,
                       "ODDSFIT_CUDA_MEMORY must be a number of bytes, such as 4000000000");
    upload->memory_budget = of_min(upload->memory_budget, bytes);
    return of_wait_for_device(upload);
}

oddsfit_status of_begin_upload(of_upload *upload, const of_source *source, const of_task *task,
                               of_pool *pool)
{
    int device = 0;
    *upload = (of_upload){.ops = of_get_gpu_ops(),
                          .source = source,
                          .task = task,
                          .resident = of_find_resident_matrix(source, &device)};
    const of_source outcomes = of_make_null_source(source);
    upload->scratch =
        OF_NEW(pool, char, (task->thread_count * of_round_up(source->scratch_bytes, 64)));
    if (!upload->scratch || !(upload->gpu = upload->ops->open_context(device)))
        return of_fail_no_memory(task->error);
    of_block first_block;
    outcomes.read_block(&outcomes, 0, 1, upload->scratch, &first_block);
    upload->has_failures = first_block.outcome.failures,
    upload->has_weights = first_block.outcome.weights;
    for (int array = 0; array < ARRAY_COUNT; array++)
        upload->row_bytes += get_row_bytes(upload, array);

    OF_TRY(set_memory_budget(upload));
    const int64_t all_rows = of_round_up(source->row_count, 8),
                  segment_bytes = of_min(OF_STAGING_BYTES, upload->memory_budget);
    upload->segment_rows = of_min(all_rows, of_max(8, segment_bytes / upload->row_bytes / 8 * 8));
    upload->capacity =
        all_rows * upload->row_bytes <= upload->memory_budget ? all_rows : upload->segment_rows;
    upload->memory =
        upload->ops->allocate_memory(upload->gpu, upload->capacity * upload->row_bytes);
    for (int64_t first = 0; !of_is_streamed(upload) && first < source->row_count;
         first += upload->segment_rows) {
        upload_segment(upload, first, first);
        OF_TRY(of_check_cancellation(task));
    }
    return of_wait_for_device(upload);
}

void of_end_upload(const of_upload *upload)
{
    if (!upload->gpu) return;
    upload->ops->free_memory(upload->gpu, upload->memory);
    upload->ops->close_context(upload->gpu);
}

of_gpu_rows of_get_device_rows(const of_upload *upload, int64_t first)
{
    const of_source *source = upload->source;
    const void *arrays[ARRAY_COUNT];
    for (int array = 0; array < ARRAY_COUNT; array++)
        arrays[array] = find_array(upload, upload->memory, upload->capacity, array);
    if (of_is_streamed(upload)) upload_segment(upload, first, 0);
    of_gpu_rows rows = {.first = first,
                        .end = of_min(source->row_count, first + upload->capacity),
                        .x = arrays[X],
                        .is_float32 = source->is_float32,
                        .row_stride = source->is_row_major ? source->dense_count : 1,
                        .column_stride = source->is_row_major ? 1 : upload->capacity,
                        .is_event = arrays[IS_EVENT],
                        .successes = arrays[SUCCESSES],
                        .failures = arrays[FAILURES],
                        .weights = arrays[WEIGHTS],
                        .offset = arrays[OFFSET],
                        .classes = arrays[CLASSES]};
    if (!upload->resident) return rows;
    rows.row_stride = upload->resident->row_stride;
    rows.column_stride = upload->resident->column_stride;
    rows.x = (const char *)upload->resident->values +
             first * rows.row_stride * of_get_element_size(source->is_float32);
    return rows;
}

oddsfit_status of_wait_for_device(const of_upload *upload)
{
    return of_convert_gpu_error(upload->ops->synchronize_stream(upload->gpu), upload->task->error);
}
