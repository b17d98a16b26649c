/* The types that all other headers use. Programs include oddsfit.h. */
#ifndef ODDSFIT_BASE_H
#define ODDSFIT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define ODDSFIT_API extern "C" __attribute__((visibility("default")))
#else
#define ODDSFIT_API __attribute__((visibility("default")))
#endif

typedef enum {
    ODDSFIT_OK,
    ODDSFIT_BAD_ARGUMENT, /* an option or the formula is invalid, for any data */
    ODDSFIT_BAD_DATA,     /* the data or a model file is invalid */
    ODDSFIT_NO_MEMORY,
    ODDSFIT_IO,
    ODDSFIT_NOT_CONVERGED,
    ODDSFIT_CANCELLED, /* by the progress callback */
    ODDSFIT_DEVICE     /* the GPU is unavailable, or has failed */
} oddsfit_status;

typedef struct {
    char message[512]; /* one line, without control characters */
} oddsfit_error;

typedef struct oddsfit_model oddsfit_model;
struct ArrowArrayStream;

/* Receives consecutive chunks of output. It returns false if a chunk could not be written. */
typedef bool oddsfit_write_fn(const char *bytes, size_t length, void *context);

#endif
