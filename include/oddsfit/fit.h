/* Fitting a model to a file, an Arrow stream or arrays. */
#ifndef ODDSFIT_FIT_H
#define ODDSFIT_FIT_H

#include "options.h"

/* Fits a formula such as "low ~ age + factor(race)" to a file of delimited text, or to a Stata,
 * SPSS or SAS file. The file may be compressed with gzip, and "-" is standard input. If `formula`
 * is NULL, the file is in LIBSVM format, and so are the files that the model predicts. The caller
 * frees *out, which is NULL on failure. Separation is not a failure: the model records which
 * estimates are infinite. */
ODDSFIT_API oddsfit_status oddsfit_fit_file(const char *path, const char *formula,
                                            const oddsfit_options *options, oddsfit_model **out,
                                            oddsfit_error *err);

/* As oddsfit_fit_file, for a stream of record batches in the Arrow C stream interface. The stream
 * is read once, and the caller releases it. */
ODDSFIT_API oddsfit_status oddsfit_fit_arrow(struct ArrowArrayStream *stream, const char *formula,
                                             const oddsfit_options *options, oddsfit_model **out,
                                             oddsfit_error *err);

/* Sets used[k] to whether a fit of the formula reads the column names[k], for callers that must
 * convert their data first. In a stream, unused columns may have any type. */
ODDSFIT_API oddsfit_status oddsfit_formula_columns(const char *formula,
                                                   const oddsfit_options *options,
                                                   const char *const *names, int64_t count,
                                                   bool *used, oddsfit_error *err);

typedef enum {
    ODDSFIT_FLOAT64,
    ODDSFIT_FLOAT32,
    ODDSFIT_SPARSE,
    /* The remaining types are for dense matrices. UINT8 also represents bool. */
    ODDSFIT_INT8,
    ODDSFIT_UINT8,
    ODDSFIT_INT16,
    ODDSFIT_UINT16,
    ODDSFIT_INT32,
    ODDSFIT_INT64
} oddsfit_type;

/* A borrowed matrix in compressed sparse row (CSR) or column (CSC) format. Row or column k has the
 * entries from starts[k] up to starts[k + 1], in any order; entries with the same index are summed.
 * CSR with 32-bit indices is used without a copy, and other formats are converted once. */
typedef struct {
    const void *values;
    oddsfit_type type; /* of the values */
    const void *starts, *indices;
    bool wide_indices; /* `starts` and `indices` are int64_t, and otherwise int32_t */
    bool by_columns;
    int64_t length; /* of `values` and of `indices` */
} oddsfit_sparse;

/* A borrowed matrix. Element (i, j) is values[i * row_stride + j * column_stride], so the strides
 * are (columns, 1) for row-major data and (1, rows) for column-major data. The library never makes
 * a full copy. With the type ODDSFIT_SPARSE, `values` points to an oddsfit_sparse, and the strides
 * are unused. */
typedef struct {
    const void *values;
    oddsfit_type type;
    int64_t rows, columns;
    int64_t row_stride, column_stride;
    /* If not NULL, the address of each column, instead of `values` and `column_stride`. */
    const void *const *column_values;
} oddsfit_matrix;

/* Borrowed data. Initialise it with {.size = sizeof(oddsfit_arrays)}; only x and y are required. */
typedef struct {
    size_t size;
    oddsfit_matrix x;
    const double *y;           /* 0 or 1 for each row; with `failures`, the count of successes */
    const double *failures;    /* for grouped data, the count of failures in each row */
    const double *weights;     /* frequency weights; folds and resamples do not split a row */
    const double *offset;      /* added to the linear predictor */
    const char *const *names;  /* one for each column; default x1, x2, ... */
    bool no_intercept;         /* otherwise the intercept is coefficient 0 */
    const uint8_t *classes;    /* instead of y: one byte, 0 or 1, for each row */
    const char *event, *other; /* the names of the classes 1 and 0 */
    const double *start;       /* initial coefficients; they affect only the run time */

    /* Instead of y, for a multinomial model: each row's class, from 0 to n_labels - 1. */
    const int32_t *labels;
    int64_t n_labels;
    const char *const *label_names; /* default 0, 1, ... */

    const double *penalty_factors, *lower, *upper; /* for each column of x, as in oddsfit_rule */
    const int64_t *fold_groups; /* for cross-validation: rows with equal values share a fold */
    const int64_t *clusters;    /* each row's cluster, from 0 to x.rows - 1 */
} oddsfit_arrays;

/* As oddsfit_fit_file, for arrays in memory. Every value must be finite. */
ODDSFIT_API oddsfit_status oddsfit_fit_arrays(const oddsfit_arrays *data,
                                              const oddsfit_options *options, oddsfit_model **out,
                                              oddsfit_error *err);

/* Accepts NULL. */
ODDSFIT_API void oddsfit_model_free(oddsfit_model *model);

#endif
