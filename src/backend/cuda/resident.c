/* Reads blocks of a matrix in device memory by downloading them. */
#include "backend/cuda/resident.h"

#include "backend/cuda/errors.h"
#include "design/folds.h"
#include "design/resample.h"

#include <stdatomic.h>

constexpr int64_t BLOCK_BYTES = 1 << 20; // of one download

typedef struct {
    of_source outcomes; /* the original source, without its columns */
    oddsfit_matrix x;
    int device;
    atomic_bool has_failed;
    of_gpu_error first_error;
} resident_source;

/* Records the first failure, after which it does nothing. */
static void download_lines(resident_source *resident, of_gpu_copy copy)
{
    if (atomic_load(&resident->has_failed)) return;
    const of_gpu_error error = of_get_gpu_ops()->download_bytes(resident->device, copy);
    if (error.message && !atomic_exchange(&resident->has_failed, true))
        resident->first_error = error;
}

/* The scratch holds that of the outcomes, then the columns' addresses, then the values. */
static void read_block(const of_source *source, int64_t first, int64_t count, void *scratch,
                       of_block *block)
{
    resident_source *resident = (resident_source *)source->context;
    const oddsfit_matrix *x = &resident->x;
    resident->outcomes.read_block(&resident->outcomes, first, of_min(count, source->max_block_rows),
                                  scratch, block);
    if (source->dense_count == 0) return;
    const int64_t size = of_get_element_size(source->is_float32), rows = block->outcome.row_count;
    const int64_t row_pitch = x->row_stride * size, column_pitch = x->column_stride * size;
    const void **column = (void *)((char *)scratch + resident->outcomes.scratch_bytes);
    char *to = (char *)(column + x->columns);
    const char *from = (const char *)x->values + first * row_pitch;
    block->dense = (of_dense_block){
        .row_count = rows, .column_count = x->columns, .is_float32 = source->is_float32};
    if (source->is_row_major) {
        block->dense.first_row = to, block->dense.row_stride = x->columns;
        download_lines(resident, (of_gpu_copy){to, from, x->columns * size, rows, x->columns * size,
                                               row_pitch});
        return;
    }
    block->dense.column = column;
    for (int64_t j = 0; j < x->columns; j++) column[j] = to + j * rows * size;
    if (row_pitch == size)
        download_lines(resident,
                       (of_gpu_copy){to, from, rows * size, x->columns, rows * size, column_pitch});
    for (int64_t j = 0; row_pitch != size && j < x->columns; j++)
        download_lines(resident, (of_gpu_copy){to + j * rows * size, from + j * column_pitch, size,
                                               rows, size, row_pitch});
}

oddsfit_status of_require_host_arrays(const oddsfit_arrays *data, oddsfit_device device,
                                      oddsfit_error *error)
{
    const void *const arrays[] = {data->y,        data->classes,         data->labels,
                                  data->failures, data->weights,         data->offset,
                                  data->start,    data->penalty_factors, data->lower,
                                  data->upper,    data->fold_groups,     data->clusters};
    const of_gpu_ops *ops = of_get_gpu_ops();
    if (device != ODDSFIT_CUDA || !ops) return ODDSFIT_OK;
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        if (arrays[k] && ops->find_device(arrays[k]) >= 0)
            return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                           "only x may be in GPU memory; copy the other arrays to the host");
    return ODDSFIT_OK;
}

oddsfit_status of_use_resident_matrix(const oddsfit_matrix *x, oddsfit_device device, of_pool *pool,
                                      of_source *source, oddsfit_error *error)
{
    const of_gpu_ops *ops = of_get_gpu_ops();
    if (device != ODDSFIT_CUDA || !ops || source->dense_count == 0) return ODDSFIT_OK;
    const int device_index = ops->find_device(x->column_values ? x->column_values[0] : x->values);
    if (device_index < 0) return ODDSFIT_OK;
    if (x->column_values || x->type > ODDSFIT_FLOAT32 || x->row_stride < 0 || x->column_stride < 0)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "x on a GPU must be one matrix of float64 or float32, without negative "
                       "strides; convert it there");
    resident_source *resident = OF_NEW(pool, resident_source, 1);
    if (!resident) return of_fail_no_memory(error);
    *resident =
        (resident_source){.outcomes = of_make_null_source(source), .x = *x, .device = device_index};
    source->context = resident, source->read_block = read_block;
    source->is_row_major = x->column_stride == 1 && x->columns >= OF_MIN_ROW_MAJOR_WIDTH;
    source->max_block_rows =
        of_min(source->max_block_rows, of_round_up(1 + BLOCK_BYTES / 8 / x->columns, 8));
    source->scratch_bytes += of_round_up(8 * x->columns * (1 + source->max_block_rows), 64);
    return ODDSFIT_OK;
}

const oddsfit_matrix *of_find_resident_matrix(const of_source *source, int *device)
{
    const bool has_columns = source->dense_count > 0;
    while (source && source->read_block != read_block) {
        const of_source *parent = of_get_fold_parent(source);
        source = parent ? parent : of_get_resample_parent(source);
    }
    if (!source) return nullptr;
    const resident_source *resident = source->context;
    *device = resident->device;
    return has_columns ? &resident->x : nullptr;
}

oddsfit_status of_check_downloads(const of_source *source, oddsfit_error *error)
{
    if (source->read_block != read_block) return ODDSFIT_OK;
    return of_convert_gpu_error(((const resident_source *)source->context)->first_error, error);
}
