/* Data for the GPU's tests, on the host and on the device. */
#ifndef CASES_H
#define CASES_H

#include "backend/cuda/device_ops.h"
#include "simulate.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef EMULATED
static int64_t size_factor = 1;
#else
static int64_t size_factor = 40; /* multiplies the row counts */
#endif

/* A command-line argument replaces size_factor, because compute-sanitizer is slow. */
static inline void read_size_factor(int argument_count, char **arguments)
{
    if (argument_count > 1) size_factor = strtoll(arguments[1], nullptr, 10);
}

static const char *case_name = "";

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, case_name, #condition), \
                    exit(1)))

typedef struct {
    const char *name;
    int64_t row_count, column_count, class_count;
    bool is_column_major, is_float32, has_weights, has_failures, no_intercept;
    bool is_resident; /* x is in device memory before the fit */
    bool is_streamed; /* the device has no memory for all rows */
    int64_t padding;  /* unused elements after each row, or each column */
} test_case;

typedef struct {
    of_pool pool;
    oddsfit_arrays host, device_arrays; /* the same data; the second may have a resident x */
    of_gpu *gpu;
    void *device_x;
} test_data;

static inline void set_matrix_entry(const oddsfit_matrix *x, int64_t i, int64_t j, double value)
{
    const int64_t index = i * x->row_stride + j * x->column_stride;
    if (x->type == ODDSFIT_FLOAT32)
        ((float *)x->values)[index] = (float)value;
    else
        ((double *)x->values)[index] = value;
}

/* Columns are off centre, and their units span twelve decades. */
static inline test_data create_data(test_case spec)
{
    test_data data = {};
    const int64_t row_count = spec.row_count * size_factor,
                  line_length =
                      (spec.is_column_major ? row_count : spec.column_count) + spec.padding;
    double *y = OF_NEW(&data.pool, double, 4 * row_count), *failures = y + row_count,
           *weights = y + 2 * row_count, *offset = y + 3 * row_count;
    int32_t *classes = OF_NEW(&data.pool, int32_t, row_count);
    const oddsfit_matrix x = {
        OF_NEW(&data.pool, double, (row_count + spec.padding) * (spec.column_count + spec.padding)),
        spec.is_float32 ? ODDSFIT_FLOAT32 : ODDSFIT_FLOAT64,
        row_count,
        spec.column_count,
        spec.is_column_major ? 1 : line_length,
        spec.is_column_major ? line_length : 1,
        nullptr};
    CHECK(!data.pool.has_failed);
    uint64_t state = 0;
    for (int64_t i = 0; i < row_count; i++) {
        double signal = 0;
        for (int64_t j = 0; j < spec.column_count; j++) {
            const double z = 2 * draw_uniform(&state) - 1;
            set_matrix_entry(&x, i, j,
                             (z + (spec.no_intercept ? 0 : 30)) * pow(1e3, (double)(j % 5 - 2)));
            signal += j < 3 ? z : 0;
        }
        y[i] = draw_uniform(&state) < 1 / (1 + exp(-signal));
        classes[i] = (int32_t)(i + (y[i] > 0 && i % 7 > 0)) % (int32_t)of_max(1, spec.class_count);
        if (spec.class_count && y[i] > 0 && i % 2) classes[i] = 0;
        failures[i] = (double)(i % 3), weights[i] = (double)(i % 4),
        offset[i] = draw_uniform(&state);
    }
    data.device_arrays = data.host =
        (oddsfit_arrays){.size = sizeof data.host,
                         .x = x,
                         .y = spec.class_count ? nullptr : y,
                         .failures = spec.has_failures ? failures : nullptr,
                         .weights = spec.has_weights ? weights : nullptr,
                         .offset = spec.has_weights && !spec.class_count ? offset : nullptr,
                         .no_intercept = spec.no_intercept,
                         .labels = spec.class_count ? classes : nullptr,
                         .n_labels = spec.class_count};
    return data;
}

/* Call it after any change to the host's values. A streamed case gets a memory limit that holds at
 * most a third of its rows. */
static inline void prepare_device(test_case spec, test_data *data)
{
    const oddsfit_matrix *x = &data->host.x;
    char bytes[32];
    snprintf(bytes, sizeof bytes, "%lld",
             (long long)x->rows * (spec.is_resident ? 1 : x->columns) * 4 / 3);
    CHECK((spec.is_streamed ? setenv("ODDSFIT_CUDA_MEMORY", bytes, 1)
                            : unsetenv("ODDSFIT_CUDA_MEMORY")) == 0);
    case_name = spec.name;
    if (!spec.is_resident) return;
    const of_gpu_ops *ops = of_get_gpu_ops();
    const int64_t size = ((x->rows - 1) * x->row_stride + (x->columns - 1) * x->column_stride + 1) *
                         (spec.is_float32 ? 4 : 8);
    CHECK((data->gpu = ops->open_context(0)));
    data->device_arrays.x.values = data->device_x = ops->allocate_memory(data->gpu, size);
    ops->queue_copy(data->gpu, (of_gpu_copy){data->device_x, x->values, size, 1, 0, 0});
    CHECK(!ops->synchronize_stream(data->gpu).message);
}

static inline void free_data(test_data *data)
{
    if (data->gpu)
        of_get_gpu_ops()->free_memory(data->gpu, data->device_x),
            of_get_gpu_ops()->close_context(data->gpu);
    of_free_pool(&data->pool);
}

static inline oddsfit_options create_options(oddsfit_device device)
{
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.device = device;
    return options;
}

#endif
