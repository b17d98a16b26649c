/* A source's rows on a GPU: resident there already, uploaded once, or streamed in each pass. */
#ifndef OF_BACKEND_CUDA_UPLOAD_H
#define OF_BACKEND_CUDA_UPLOAD_H

#include "backend/cuda/device_ops.h"
#include "base/task.h"
#include "design/source.h"

constexpr int64_t OF_STAGING_BYTES = 16 << 20;

typedef struct {
    const of_gpu_ops *ops;
    of_gpu *gpu;
    const of_source *source;
    const of_task *task;
    const oddsfit_matrix *resident; /* null if x is in host memory */
    bool has_failures, has_weights;
    int64_t memory_budget; /* in bytes, for the uploaded rows */
    int64_t row_bytes;     /* of all the arrays that are uploaded */
    int64_t segment_rows;  /* in one staging buffer */
    int64_t capacity;      /* in rows; less than the source's row count if they are streamed */
    char *memory;          /* on the device */
    char *scratch;         /* the source's, for each thread */
} of_upload;

/* The source has only dense columns. Call of_end_upload afterwards, even if this fails. */
[[nodiscard]] oddsfit_status of_begin_upload(of_upload *upload, const of_source *source,
                                             const of_task *task, of_pool *pool);
void of_end_upload(const of_upload *upload);

static inline bool of_is_streamed(const of_upload *upload)
{
    return upload->capacity < upload->source->row_count;
}

/* Returns the rows from `first` that are on the device once the queued work is complete. */
of_gpu_rows of_get_device_rows(const of_upload *upload, int64_t first);

/* Waits for the device, and returns its first error. */
[[nodiscard]] oddsfit_status of_wait_for_device(const of_upload *upload);

#endif
