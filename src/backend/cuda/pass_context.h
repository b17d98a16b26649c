/* The state of one pass on the device, from its request to its result. */
#ifndef OF_BACKEND_CUDA_PASS_CONTEXT_H
#define OF_BACKEND_CUDA_PASS_CONTEXT_H

#include "backend/backend.h"
#include "backend/cuda/upload.h"
#include "backend/exclusion_mask.h"

typedef struct {
    char *memory; /* on the device */
    int64_t byte_count;
} of_device_buffer;

typedef struct {
    const of_backend *backend;
    const of_pass_request *request;
    const of_upload *upload;
    of_device_buffer *workspace; /* the pass enlarges it if necessary */
    const of_exclusion_mask *mask;
    int64_t run_length; /* of the request's sample */
    of_pool *pool;

    /* of_translate_request sets these. */
    of_hessian_request hessian; /* {} unless the kind is OF_PASS_HESSIAN */
    of_gpu_job job;             /* the counts, indices and strides, without device addresses */
    /* The job's scale, shift and vectors, one after another. The vectors are padded with zeros to
     * products.stride, and end with each weighting's substitutes, from substitute_index on. */
    double *inputs;
    int64_t substitute_index, weighting_count;
    /* The results are the sums that device_ops.h lists, with a gradient for each predictor. Then
     * come those whose offset is not 0: the columns' weighted sums and then sums of squares, and
     * the class pairs. Last are each weighting's max_magnitudes and Gram matrix. */
    int64_t moments_offset, pairs_offset, matrices_offset;
    int64_t *panel_columns; /* for each coefficient, in the changed basis; only for a Hessian */

    /* of_launch_pass sets these. */
    double *results;
    int64_t visited_row_count, gram_row_count;
} of_pass_context;

/* Returns the offset in `results` of a weighting's max_magnitudes, which its matrix follows. */
static inline int64_t of_get_matrix_offset(const of_pass_context *pass, int64_t weighting)
{
    const int64_t size = pass->job.panel.column_count;
    return pass->matrices_offset + weighting * size * (1 + size);
}

/* translate.c: the first converts the request to the device's layout, and records a failure in the
 * pool. The second converts the device's results back. */
void of_translate_request(of_pass_context *pass);
void of_translate_results(const of_pass_context *pass, of_pass_result *result);

/* launches.c: runs the pass, and waits for its results. */
[[nodiscard]] oddsfit_status of_launch_pass(of_pass_context *pass);

#endif
