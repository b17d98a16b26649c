/* The extension module oddsfit._core: a thin layer over the public C API, on Python's stable ABI.
 * A function that returns false or nullptr has set a Python exception. */
#ifndef BINDING_H
#define BINDING_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include "oddsfit.h"
#include "oddsfit/arrow.h"

#include <stdlib.h>
#include <string.h>

/* The state of one call from Python, and the resources that end_call releases. Zero it first. */
typedef struct {
    oddsfit_option_set *option_set; /* nullptr until read_options */
    oddsfit_options *options;       /* those of `option_set` */
    oddsfit_error error;
    struct call_resource *resources;
    PyThreadState *thread_state; /* saved while the GIL is released */
    double last_signal_check_time;
    bool prints_trace;
    bool has_device_matrix;  /* read_matrix has returned GPU memory */
    const char *cancel_flag; /* nullptr, or a byte that another thread sets to cancel the call */
} python_call;

/* call.c. Memory and views are valid until end_call. */

/* Raises ValueError, and returns false. */
bool raise_value_error(const char *message);
/* Raises the exception for a failed status, with the message in call->error. */
bool check_status(const python_call *call, oddsfit_status status);
/* Returns zeroed memory. */
void *allocate_for_call(python_call *call, Py_ssize_t count, size_t size);

typedef struct {
    struct ArrowSchema schema;
    struct ArrowArray array;
} arrow_column;

/* Reads the schema and the first array of an Arrow stream of one column. */
const arrow_column *read_arrow_column(python_call *call, PyObject *capsule);
const Py_buffer *borrow_buffer(python_call *call, PyObject *array, int flags);
/* Borrows `length` contiguous items of `item_size` bytes. None gives nullptr. */
bool borrow_vector(python_call *call, PyObject *array, Py_ssize_t length, Py_ssize_t item_size,
                   int flags, void **out);
bool borrow_doubles(python_call *call, PyObject *array, Py_ssize_t length, const double **out);
/* Converts a list of str to an array that ends with nullptr. None gives nullptr. */
bool borrow_strings(python_call *call, PyObject *list, const char ***out);

/* Releases the GIL. Until leave_library, only the progress callback may use Python. */
void enter_library(python_call *call);
/* Acquires the GIL, and raises the exception for a failed status. */
bool leave_library(python_call *call, oddsfit_status status);
PyObject *leave_with_none(python_call *call, oddsfit_status status);
/* Releases the call's resources. */
void end_call(python_call *call);

/* A growing buffer that does not need the GIL. Zero it first. */
typedef struct {
    char *bytes;
    size_t length, capacity;
    bool has_failed;
} output_buffer;

/* Its context is an output_buffer. */
oddsfit_write_fn append_output;
/* As leave_library. Frees the buffer, and returns its content as a bytearray. */
PyObject *leave_with_output(python_call *call, output_buffer *output, oddsfit_status status);

/* options.c: sets call->options from an oddsfit._options.Options. */
bool read_options(python_call *call, PyObject *keywords);
/* fit.c: reads an oddsfit._arrays.Arrays. Call read_options first. */
bool read_arrays(python_call *call, PyObject *tuple, oddsfit_arrays *data);
/* The number of coefficients in a point of oddsfit/classifier.h. */
static inline int64_t get_point_size(const oddsfit_arrays *data)
{
    return (data->labels ? data->n_labels : 1) * (1 + data->x.columns);
}
/* matrix.c: reads an oddsfit._arrays.Matrix. Call read_options first. */
bool read_matrix(python_call *call, PyObject *x, oddsfit_matrix *out);
/* table.c: reads a path as bytes, the capsule of an Arrow stream, or a list of
 * oddsfit._frames.Column. It sets *path to nullptr if it sets *stream. */
bool read_table(python_call *call, PyObject *table, const char **path,
                struct ArrowArrayStream **stream);

/* model.c: a converter for "O&", from a capsule. */
int convert_model(PyObject *capsule, const oddsfit_model **model);
/* As leave_library. Returns a capsule that owns `model`, or frees `model` on failure. */
PyObject *leave_with_model(python_call *call, oddsfit_status status, oddsfit_model *model);

/* The module's functions, which oddsfit/_core.pyi documents. */
typedef PyObject *module_function(python_call *call, PyObject *args);
module_function evaluate_model, evaluate_coefficients, format_metrics;    /* evaluate.c */
module_function factorize_array;                                          /* factorize.c */
module_function fit_table, fit_arrays, fit_classifier, find_used_columns; /* fit.c */
module_function encode_binary_labels;                                     /* labels.c */
module_function estimate_contrasts, compare_models, format_report, save_report, load_model,
    parse_model, export_code, get_contribution_names; /* model.c */
module_function list_options;                         /* options.c */
module_function predict_table, predict_arrays;        /* predict.c */
module_function get_summary, get_coefficient_table, get_names_and_classes, get_covariance,
    get_residuals, get_path_points;                                   /* results.c */
module_function save_shard, serve_request, merge_replies, fit_shards; /* shards.c */

#endif
