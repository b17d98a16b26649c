/* The lifetime of one call from Python: borrowed buffers, the GIL, signals and exceptions. */
#include "binding.h"

#include <stdckdint.h>
#include <time.h>

/* Acquiring the GIL can mean waiting for another thread, so it is done only this often. */
constexpr double SIGNAL_CHECK_INTERVAL_SECONDS = 0.05;

/* A node of the list that end_call releases. */
typedef struct call_resource {
    struct call_resource *next;
    Py_buffer view;     /* in use if view.obj is not nullptr */
    arrow_column arrow; /* each member is in use if its `release` is not nullptr */
    max_align_t memory[];
} call_resource;

bool raise_value_error(const char *message)
{
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

bool check_status(const python_call *call, oddsfit_status status)
{
    if (status == ODDSFIT_OK) return true;
    PyObject *type = status == ODDSFIT_NO_MEMORY ? PyExc_MemoryError
                     : status == ODDSFIT_IO      ? PyExc_OSError
                     : status == ODDSFIT_DEVICE  ? PyExc_RuntimeError
                                                 : PyExc_ValueError;
    PyErr_Format(type, "%s", call->error.message); /* this replaces invalid UTF-8 */
    return false;
}

static call_resource *add_resource(python_call *call, size_t byte_count)
{
    call_resource *resource = calloc(1, sizeof(call_resource) + byte_count);
    if (!resource) return (call_resource *)PyErr_NoMemory();
    resource->next = call->resources;
    return call->resources = resource;
}

void *allocate_for_call(python_call *call, Py_ssize_t count, size_t size)
{
    Py_ssize_t byte_count = 0;
    if (count < 0 || ckd_mul(&byte_count, count, size)) return PyErr_NoMemory();
    call_resource *resource = add_resource(call, (size_t)byte_count);
    return resource ? resource->memory : nullptr;
}

const Py_buffer *borrow_buffer(python_call *call, PyObject *array, int flags)
{
    call_resource *resource = add_resource(call, 0);
    return resource && PyObject_GetBuffer(array, &resource->view, flags) == 0 ? &resource->view
                                                                              : nullptr;
}

const arrow_column *read_arrow_column(python_call *call, PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    call_resource *resource = stream ? add_resource(call, 0) : nullptr;
    if (!resource) return nullptr;
    if (stream->get_schema(stream, &resource->arrow.schema) == 0 &&
        stream->get_next(stream, &resource->arrow.array) == 0)
        return &resource->arrow;
    PyErr_SetString(PyExc_ValueError, "a column's Arrow stream failed");
    return nullptr;
}

bool borrow_vector(python_call *call, PyObject *array, Py_ssize_t length, Py_ssize_t item_size,
                   int flags, void **out)
{
    *out = nullptr;
    if (array == Py_None) return true;
    const Py_buffer *view = borrow_buffer(call, array, PyBUF_C_CONTIGUOUS | flags);
    if (!view) return false;
    *out = view->buf;
    if (view->itemsize == item_size && view->len == length * item_size) return true;
    PyErr_Format(PyExc_ValueError, "expected %zd values, but there are %zd", length,
                 view->len / view->itemsize);
    return false;
}

bool borrow_doubles(python_call *call, PyObject *array, Py_ssize_t length, const double **out)
{
    void *values = nullptr;
    const bool is_ok = borrow_vector(call, array, length, sizeof(double), 0, &values);
    *out = values;
    return is_ok;
}

bool borrow_strings(python_call *call, PyObject *list, const char ***out)
{
    *out = nullptr;
    if (list == Py_None) return true;
    const Py_ssize_t count = PyList_Size(list);
    if (count < 0 || !(*out = allocate_for_call(call, count + 1, sizeof(char *)))) return false;
    for (Py_ssize_t k = 0; k < count; k++)
        if (!PyArg_Parse(PyList_GetItem(list, k), "s", &(*out)[k])) return false;
    return true;
}

static double get_monotonic_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The progress callback. It runs Python's signal handlers, and cancels the call if one raises, as
 * that of SIGINT does. Handlers run only on the main thread, which cancels the calls of other
 * threads through their `cancel_flag`. */
static bool handle_progress(const oddsfit_progress *progress, void *context)
{
    python_call *call = context;
    const bool prints_iteration = call->prints_trace && progress->stage == ODDSFIT_ITERATION;
    if (!prints_iteration &&
        get_monotonic_time() < call->last_signal_check_time + SIGNAL_CHECK_INTERVAL_SECONDS)
        return true;
    PyEval_RestoreThread(call->thread_state);
    if (prints_iteration)
        PySys_WriteStderr("iteration %4lld   mean log loss %.15f\n", (long long)progress->iteration,
                          progress->mean_log_loss);
    const bool continues = PyErr_CheckSignals() == 0 && !(call->cancel_flag && *call->cancel_flag);
    call->thread_state = PyEval_SaveThread();
    call->last_signal_check_time = get_monotonic_time();
    return continues;
}

void enter_library(python_call *call)
{
    if (call->options) {
        call->options->progress = handle_progress;
        call->options->progress_context = call;
    }
    call->last_signal_check_time = get_monotonic_time();
    call->thread_state = PyEval_SaveThread();
}

bool leave_library(python_call *call, oddsfit_status status)
{
    PyEval_RestoreThread(call->thread_state);
    return !PyErr_Occurred() && check_status(call, status);
}

PyObject *leave_with_none(python_call *call, oddsfit_status status)
{
    return leave_library(call, status) ? Py_NewRef(Py_None) : nullptr;
}

void end_call(python_call *call)
{
    while (call->resources) {
        call_resource *next = call->resources->next;
        if (call->resources->view.obj) PyBuffer_Release(&call->resources->view);
        arrow_column *arrow = &call->resources->arrow;
        if (arrow->array.release) arrow->array.release(&arrow->array);
        if (arrow->schema.release) arrow->schema.release(&arrow->schema);
        free(call->resources);
        call->resources = next;
    }
    oddsfit_free_option_set(call->option_set);
}

bool append_output(const char *bytes, size_t length, void *context)
{
    output_buffer *output = context;
    if (output->length + length > output->capacity) {
        char *larger = realloc(output->bytes, 2 * (output->length + length));
        output->has_failed = !larger;
        if (!larger) return false;
        output->bytes = larger;
        output->capacity = 2 * (output->length + length);
    }
    if (length > 0) memcpy(output->bytes + output->length, bytes, length);
    output->length += length;
    return true;
}

PyObject *leave_with_output(python_call *call, output_buffer *output, oddsfit_status status)
{
    PyObject *bytes = leave_library(call, output->has_failed ? ODDSFIT_NO_MEMORY : status)
                          ? PyByteArray_FromStringAndSize(output->bytes, (Py_ssize_t)output->length)
                          : nullptr;
    free(output->bytes);
    return bytes;
}
