/* The interface between the back end's C code and a GPU. nvcc reads this header too.
 *
 * Operations are queued and run in order. The first error is retained and later calls do nothing,
 * so a caller can queue many operations and check once, in `synchronize_stream`. */
#ifndef OF_BACKEND_CUDA_DEVICE_OPS_H
#define OF_BACKEND_CUDA_DEVICE_OPS_H

#include <stdint.h>

constexpr int OF_GPU_MAX_FUSED_COLUMNS = 1024;  /* for run_binary_pass */
constexpr int OF_GPU_MAX_FUSED_GRAM_SIZE = 128; /* the same with a Gram matrix, constant included */
constexpr int OF_GPU_CHUNK_ALIGNMENT = 256;     /* chunks of a selection start at multiples of it */
constexpr int OF_GPU_MAX_SPLITS = 512; /* add_product overwrites this many rows after an operand */

/* The rows from `first` up to `end`, on the device. Each array starts at row `first`. The outcomes
 * are those of of_outcome, with `is_event` (0 or 1) instead of successes if there are no failures.
 */
typedef struct {
    int64_t first, end;
    const void *x;
    bool is_float32;
    int64_t row_stride, column_stride;
    const uint8_t *is_event;
    const double *successes, *failures, *weights, *offset;
    const int32_t *classes;
} of_gpu_rows;

/* Entries `first` to `first + count` of a sequence of rows: the concatenated runs that begin at
 * `run_starts`, or all rows if that is null. Rows that are not on the device count as weight 0. */
typedef struct {
    const int64_t *run_starts;
    int64_t run_length, first, count; /* run_length is a multiple of 8 */
} of_gpu_selection;

/* The layout of a pass's sums. The two margins are maxima; the minimum margin is negated. */
enum { OF_GPU_MIN_MARGIN, OF_GPU_MAX_MARGIN, OF_GPU_LOSS, OF_GPU_CURVATURE, OF_GPU_GRADIENT };

/* The row weights of one Gram matrix: a binary model's curvature, the variance along `axis`, or the
 * product of the probabilities of two classes. */
typedef struct {
    const double *axis;
    int64_t first_class, second_class;
    bool is_unweighted;
    double damping;
    int64_t substitute_index; /* of its first substitute column, in `vectors` */
} of_gpu_weighting;

/* A row-major matrix with one row for each selected row. */
typedef struct {
    double *values;
    int64_t column_count, stride;
} of_gpu_matrix;

/* The arguments of the kernels. All pointers are device addresses, and optional outputs are null.
 *
 * A design row has the standardised columns x * scale + shift, then the constant, then the
 * substitute columns. `scale`, `shift` and each vector have panel.stride entries. */
typedef struct {
    of_gpu_rows rows;
    of_gpu_selection selection;
    int64_t column_count, class_count, predictor_count, substitute_count;
    const double *scale, *shift;
    const uint8_t *excluded; /* the bits of an of_exclusion_mask */

    /* The coefficients come first; without any vector, rows are weighted by their trials. A
     * direction_index of 0 means that there are no margins. For Firth's gradient, the columns of
     * the inverse root follow: a leverage is the curvature times the squared products with those.
     */
    const double *vectors;
    int64_t direction_index, root_column_index, root_column_count;
    of_gpu_weighting weighting;

    of_gpu_matrix panel;         /* design rows */
    of_gpu_matrix products;      /* of the design rows with each vector */
    of_gpu_matrix residuals;     /* for each predictor */
    of_gpu_matrix curvatures;    /* for each predictor */
    of_gpu_matrix probabilities; /* for each class, times the square root of the row's weight */
    double *root_weights;        /* of the weighting */
    uint8_t *is_live;

    /* Each thread block adds to its own array of these two. */
    double *block_sums, *block_matrices;
    int64_t block_sum_count;
    double *max_magnitudes; /* of each design column over the live rows */
} of_gpu_job;

typedef enum {
    OF_GPU_PLAIN,
    OF_GPU_SQUARED,
    OF_GPU_WEIGHTED,        /* times root_weights, with the substitutes and max_magnitudes */
    OF_GPU_WEIGHTED_FLOAT32 /* the same, stored as floats */
} of_gpu_packing;

/* total += left' right, where `total` is column-major. If the operands are one matrix, only the
 * upper triangle is defined. Float32 operands are multiplied in TF32, with 11 significant bits. */
typedef struct {
    of_gpu_matrix left, right;
    int64_t row_count;
    bool is_float32;
    double *total;
} of_gpu_product;

/* `count` lines of `bytes` each, which start a pitch apart. */
typedef struct {
    void *to;
    const void *from;
    int64_t bytes, count, to_pitch, from_pitch;
} of_gpu_copy;

typedef struct {
    const char *message; /* null: no error */
    bool is_out_of_memory;
} of_gpu_error;

typedef struct of_gpu of_gpu;
typedef struct {
    of_gpu_error (*check_driver)(void);
    /* Returns the device whose memory holds the address, or -1. */
    int (*find_device)(const void *address);
    /* Copies from that device to the host, synchronously, on any thread. */
    of_gpu_error (*download_bytes)(int device, of_gpu_copy copy);

    /* A context belongs to the calling thread until it is closed. Null if the host is out of
     * memory. One closed context is cached with its stream, cuBLAS handle and pinned buffers. */
    of_gpu *(*open_context)(int device);
    void (*close_context)(of_gpu *gpu);
    of_gpu_error (*synchronize_stream)(of_gpu *gpu);

    int64_t (*get_free_bytes)(of_gpu *gpu);
    /* The memory is not zeroed. The caller frees it, and may free a null pointer. */
    void *(*allocate_memory)(of_gpu *gpu, int64_t bytes);
    void (*free_memory)(of_gpu *gpu, void *memory);
    void (*clear_memory)(of_gpu *gpu, void *memory, int64_t bytes);
    /* Returns the next of a ring of pinned buffers, once the copies queued from it are complete.
     * Null after an error. */
    void *(*acquire_staging)(of_gpu *gpu, int64_t bytes);
    /* In either direction. Host memory must stay valid until `synchronize_stream`. */
    void (*queue_copy)(of_gpu *gpu, of_gpu_copy copy);

    /* The number of arrays in block_sums and block_matrices. */
    int64_t (*get_max_blocks)(const of_gpu *gpu);
    /* A binary model in one read of the rows. It gives the sums, and either the weighted Gram
     * matrix with max_magnitudes, or root_weights and is_live. */
    void (*run_binary_pass)(of_gpu *gpu, const of_gpu_job *job);
    void (*pack_panel)(of_gpu *gpu, const of_gpu_job *job, of_gpu_packing packing);
    /* products = panel vectors */
    void (*multiply_panel)(of_gpu *gpu, const of_gpu_job *job);
    /* From the products to the residuals, curvatures, probabilities and scalar sums. */
    void (*apply_link)(of_gpu *gpu, const of_gpu_job *job);
    /* From the link's results to root_weights and is_live. */
    void (*compute_weights)(of_gpu *gpu, const of_gpu_job *job);
    void (*add_product)(of_gpu *gpu, of_gpu_product product);
    /* Adds the blocks' arrays to `total` in order. The first `maximum_count` entries are maxima. */
    void (*reduce_blocks)(of_gpu *gpu, const double *arrays, int64_t length, int64_t maximum_count,
                          double *total);
} of_gpu_ops;

/* A panel's Gram matrix is computed in square tiles of at most 128 columns, on and above the
 * diagonal. The panel's stride is a multiple of the tile size. */
static inline int64_t of_get_gram_tile_size(int64_t column_count)
{
    const int64_t tile_count = (column_count + 127) / 128;
    return (column_count + 8 * tile_count - 1) / (8 * tile_count) * 8;
}

#ifdef __cplusplus
extern "C" {
#endif
/* Null in a build without CUDA. */
const of_gpu_ops *of_get_gpu_ops(void);
#ifdef __cplusplus
}
#endif

#endif
