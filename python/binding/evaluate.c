/* Evaluation of models and of coefficients. An oddsfit_metrics reaches Python as a capsule. */
#include "binding.h"

static const char METRICS_CAPSULE_NAME[] = "oddsfit.metrics";

static void free_metrics(PyObject *capsule)
{
    oddsfit_metrics_free(PyCapsule_GetPointer(capsule, METRICS_CAPSULE_NAME));
}

PyObject *evaluate_model(python_call *call, PyObject *args)
{
    PyObject *model_object = nullptr, *data = nullptr, *options = nullptr;
    const oddsfit_model *model = nullptr;
    const char *path = nullptr;
    struct ArrowArrayStream *stream = nullptr;
    oddsfit_arrays arrays = {.size = sizeof arrays};
    if (!PyArg_ParseTuple(args, "OOO", &model_object, &data, &options) ||
        (model_object != Py_None && !convert_model(model_object, &model)) ||
        !read_options(call, options) ||
        !(PyTuple_Check(data) ? read_arrays(call, data, &arrays)
                              : read_table(call, data, &path, &stream)))
        return nullptr;
    oddsfit_metrics *metrics = nullptr;
    enter_library(call);
    const oddsfit_status status =
        path     ? oddsfit_evaluate_file(model, path, call->options, &metrics, &call->error)
        : stream ? oddsfit_evaluate_arrow(model, stream, call->options, &metrics, &call->error)
                 : oddsfit_evaluate_arrays(model, &arrays, call->options, &metrics, &call->error);
    PyObject *capsule = leave_library(call, status)
                            ? PyCapsule_New(metrics, METRICS_CAPSULE_NAME, free_metrics)
                            : nullptr;
    if (!capsule) oddsfit_metrics_free(metrics);
    return capsule;
}

PyObject *evaluate_coefficients(python_call *call, PyObject *args)
{
    PyObject *points = nullptr, *arrays = nullptr, *options = nullptr, *out = nullptr;
    int metric = 0;
    double min_probability = 0;
    oddsfit_arrays data = {.size = sizeof data};
    if (!PyArg_ParseTuple(args, "OOidOO", &points, &arrays, &metric, &min_probability, &options,
                          &out) ||
        !read_options(call, options) || !read_arrays(call, arrays, &data))
        return nullptr;
    const Py_ssize_t point_count = PyObject_Length(points);
    const double *coefficients = nullptr;
    void *values = nullptr;
    if (point_count < 0 ||
        !borrow_doubles(call, points, point_count * get_point_size(&data), &coefficients) ||
        !borrow_vector(call, out, point_count, sizeof(double), PyBUF_WRITABLE, &values))
        return nullptr;
    enter_library(call);
    return leave_with_none(call, oddsfit_evaluate_coefficients(
                                     coefficients, point_count, &data, (oddsfit_metric)metric,
                                     min_probability, call->options, values, &call->error));
}

PyObject *format_metrics(python_call *call, PyObject *args)
{
    PyObject *capsule = nullptr;
    int format = 0;
    output_buffer text = {};
    const oddsfit_metrics *metrics = PyArg_ParseTuple(args, "Oi", &capsule, &format)
                                         ? PyCapsule_GetPointer(capsule, METRICS_CAPSULE_NAME)
                                         : nullptr;
    if (!metrics) return nullptr;
    enter_library(call);
    return leave_with_output(call, &text,
                             oddsfit_metrics_report(metrics, (oddsfit_format)format, append_output,
                                                    &text, &call->error));
}
