/* Fits to shards: the library's four functions, with a Python callable as the transport. */
#include "binding.h"

#include "oddsfit_shards.h"

static bool read_stream(python_call *call, PyObject *capsule, PyObject *options,
                        struct ArrowArrayStream **stream)
{
    *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    return *stream && read_options(call, options);
}

PyObject *save_shard(python_call *call, PyObject *args)
{
    PyObject *capsule = nullptr, *options = nullptr;
    const char *formula = nullptr, *path = nullptr;
    struct ArrowArrayStream *stream = nullptr;
    long long number = 0;
    uint64_t digest = 0;
    if (!PyArg_ParseTuple(args, "OsOLy", &capsule, &formula, &options, &number, &path) ||
        !read_stream(call, capsule, options, &stream))
        return nullptr;
    enter_library(call);
    const oddsfit_status status =
        oddsfit_save_shard(stream, formula, call->options, number, path, &digest, &call->error);
    return leave_library(call, status) ? PyLong_FromUnsignedLongLong(digest) : nullptr;
}

PyObject *serve_request(python_call *call, PyObject *args)
{
    PyObject *options = nullptr;
    const char *formula = nullptr, *path = nullptr, *request = nullptr;
    Py_ssize_t length = 0;
    output_buffer out = {};
    if (!PyArg_ParseTuple(args, "ysOy#", &path, &formula, &options, &request, &length) ||
        !read_options(call, options))
        return nullptr;
    enter_library(call);
    return leave_with_output(call, &out,
                             oddsfit_answer(path, formula, call->options, request, (size_t)length,
                                            append_output, &out, &call->error));
}

PyObject *merge_replies(python_call *call, PyObject *args)
{
    PyObject *list = nullptr;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &list)) return nullptr;
    const Py_ssize_t count = PyList_Size(list);
    const char **replies = allocate_for_call(call, count, sizeof *replies);
    size_t *lengths = allocate_for_call(call, count, sizeof *lengths);
    if (!replies || !lengths) return nullptr;
    for (Py_ssize_t k = 0; k < count; k++) {
        const Py_buffer *view = borrow_buffer(call, PyList_GetItem(list, k), PyBUF_SIMPLE);
        if (!view) return nullptr;
        replies[k] = view->buf, lengths[k] = (size_t)view->len;
    }
    output_buffer out = {};
    enter_library(call);
    return leave_with_output(
        call, &out,
        oddsfit_merge_answers(replies, lengths, count, append_output, &out, &call->error));
}

typedef struct {
    python_call *call;
    PyObject *run_round;
} round_transport;

/* An oddsfit_ask_fn. If the callable raises, the exception stays set, and the fit is cancelled. */
static bool call_transport(const char *request, size_t length, oddsfit_write_fn *reply,
                           void *reply_context, void *context)
{
    const round_transport *transport = context;
    PyEval_RestoreThread(transport->call->thread_state);
    PyObject *merged =
        PyObject_CallFunction(transport->run_round, "y#", request, (Py_ssize_t)length);
    const char *bytes = merged ? PyByteArray_AsString(merged) : nullptr;
    const bool has_replied = bytes && reply(bytes, (size_t)PyByteArray_Size(merged), reply_context);
    Py_XDECREF(merged);
    transport->call->thread_state = PyEval_SaveThread();
    return has_replied;
}

PyObject *fit_shards(python_call *call, PyObject *args)
{
    PyObject *capsule = nullptr, *options = nullptr;
    const char *formula = nullptr;
    struct ArrowArrayStream *stream = nullptr;
    round_transport transport = {call, nullptr};
    oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "OsOO", &capsule, &formula, &options, &transport.run_round) ||
        !read_stream(call, capsule, options, &stream))
        return nullptr;
    enter_library(call);
    const oddsfit_status status = oddsfit_fit_shards(stream, formula, call->options, call_transport,
                                                     &transport, &model, &call->error);
    return leave_with_model(call, status, model);
}
