/* Fits to tables and to arrays. */
#include "binding.h"

PyObject *fit_table(python_call *call, PyObject *args)
{
    PyObject *table = nullptr, *options = nullptr;
    const char *formula = nullptr, *path = nullptr;
    struct ArrowArrayStream *stream = nullptr;
    oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "OzO", &table, &formula, &options) ||
        !read_options(call, options) || !read_table(call, table, &path, &stream))
        return nullptr;
    enter_library(call);
    const oddsfit_status status =
        path ? oddsfit_fit_file(path, formula, call->options, &model, &call->error)
             : oddsfit_fit_arrow(stream, formula, call->options, &model, &call->error);
    return leave_with_model(call, status, model);
}

/* `y` holds class indices: uint8 for a binary model, and int32 for a multinomial one. */
static bool read_response(python_call *call, PyObject *y, PyObject *labels, oddsfit_arrays *data)
{
    const char **names = nullptr;
    const Py_buffer *view = borrow_buffer(call, y, PyBUF_C_CONTIGUOUS);
    if (!view || !borrow_strings(call, labels, &names)) return false;
    const Py_ssize_t count = PyList_Size(labels);
    if (count < 2 || view->len != data->x.rows * view->itemsize)
        return raise_value_error("expected at least two classes, and a class index for each row");
    if (view->itemsize == 1) {
        data->classes = view->buf;
        data->other = names[0];
        data->event = names[1];
        return true;
    }
    data->labels = view->buf;
    data->n_labels = count;
    data->label_names = names;
    return view->itemsize == sizeof *data->labels ||
           raise_value_error("expected uint8 or int32 class indices");
}

bool read_arrays(python_call *call, PyObject *tuple, oddsfit_arrays *data)
{
    PyObject *x = nullptr, *y = nullptr, *labels = nullptr, *weights = nullptr, *offset = nullptr,
             *names = nullptr, *factors = nullptr, *lower = nullptr, *upper = nullptr,
             *groups = nullptr;
    const char **strings = nullptr;
    void *fold_groups = nullptr;
    int has_intercept = 0;
    if (!PyArg_ParseTuple(tuple, "OOO!OOpOOOOO", &x, &y, &PyList_Type, &labels, &weights, &offset,
                          &has_intercept, &names, &factors, &lower, &upper, &groups) ||
        !read_matrix(call, x, &data->x) || !read_response(call, y, labels, data) ||
        !borrow_doubles(call, weights, data->x.rows, &data->weights) ||
        !borrow_doubles(call, offset, data->x.rows, &data->offset) ||
        !borrow_doubles(call, factors, data->x.columns, &data->penalty_factors) ||
        !borrow_doubles(call, lower, data->x.columns, &data->lower) ||
        !borrow_doubles(call, upper, data->x.columns, &data->upper) ||
        !borrow_vector(call, groups, data->x.rows, sizeof(int64_t), 0, &fold_groups) ||
        !borrow_strings(call, names, &strings))
        return false;
    data->names = strings;
    data->no_intercept = !has_intercept;
    data->fold_groups = fold_groups;
    return !strings || PyList_Size(names) == data->x.columns ||
           raise_value_error("expected a name for each column");
}

PyObject *fit_arrays(python_call *call, PyObject *args)
{
    PyObject *arrays = nullptr, *options = nullptr;
    oddsfit_arrays data = {.size = sizeof data};
    if (!PyArg_ParseTuple(args, "OO", &arrays, &options) || !read_options(call, options) ||
        !read_arrays(call, arrays, &data))
        return nullptr;
    oddsfit_model *model = nullptr;
    enter_library(call);
    const oddsfit_status status = oddsfit_fit_arrays(&data, call->options, &model, &call->error);
    return leave_with_model(call, status, model);
}

/* `tuple` is an oddsfit._solution.ClassifierSettings. */
static bool read_classifier_settings(python_call *call, PyObject *tuple, const oddsfit_arrays *data,
                                     oddsfit_classifier_settings *settings)
{
    PyObject *inverse_penalties = nullptr, *training_rows = nullptr, *start = nullptr;
    int has_no_iterations = 0;
    void *rows = nullptr;
    if (!PyArg_ParseTuple(tuple, "OOOp", &inverse_penalties, &training_rows, &start,
                          &has_no_iterations) ||
        (settings->n_points = PyObject_Length(inverse_penalties)) < 0 ||
        (training_rows != Py_None &&
         (settings->n_training_rows = PyObject_Length(training_rows)) < 0) ||
        !borrow_vector(call, training_rows, settings->n_training_rows, sizeof(int64_t), 0, &rows))
        return false;
    settings->training_rows = rows;
    settings->no_iterations = has_no_iterations;
    settings->x_on_device = call->has_device_matrix;
    return borrow_doubles(call, inverse_penalties, settings->n_points,
                          &settings->inverse_penalties) &&
           borrow_doubles(call, start, get_point_size(data), &settings->start);
}

PyObject *fit_classifier(python_call *call, PyObject *args)
{
    PyObject *arrays = nullptr, *setting_tuple = nullptr, *options = nullptr, *points = nullptr,
             *iterations = nullptr;
    oddsfit_arrays data = {.size = sizeof data};
    oddsfit_classifier_settings settings = {.size = sizeof settings};
    void *point_values = nullptr, *iteration_values = nullptr;
    if (!PyArg_ParseTuple(args, "OOOOO", &arrays, &setting_tuple, &options, &points, &iterations) ||
        !read_options(call, options) || !read_arrays(call, arrays, &data) ||
        !read_classifier_settings(call, setting_tuple, &data, &settings) ||
        !borrow_vector(call, points, settings.n_points * get_point_size(&data), sizeof(double),
                       PyBUF_WRITABLE, &point_values) ||
        !borrow_vector(call, iterations, settings.n_points, sizeof(int32_t), PyBUF_WRITABLE,
                       &iteration_values))
        return nullptr;
    const Py_ssize_t class_count = data.labels ? data.n_labels : 2;
    oddsfit_classifier_fit fit = {.points = point_values,
                                  .iterations = iteration_values,
                                  .is_absent = allocate_for_call(call, class_count, sizeof(bool))};
    if (!fit.is_absent) return nullptr;
    enter_library(call);
    const oddsfit_status status =
        oddsfit_fit_classifier(&data, &settings, call->options, &fit, &call->error);
    PyObject *model =
        fit.model ? leave_with_model(call, status, fit.model) : leave_with_none(call, status);
    return model ? Py_BuildValue("(NNNy#)", PyBool_FromLong(fit.converged),
                                 PyBool_FromLong(fit.separated), model, fit.is_absent, class_count)
                 : nullptr;
}

PyObject *find_used_columns(python_call *call, PyObject *args)
{
    PyObject *formula_or_model = nullptr, *names = nullptr, *options = nullptr;
    const char *formula = nullptr, **strings = nullptr;
    const oddsfit_model *model = nullptr;
    int is_evaluation = 0;
    if (!PyArg_ParseTuple(args, "OO!O|p", &formula_or_model, &PyList_Type, &names, &options,
                          &is_evaluation) ||
        !read_options(call, options) || !borrow_strings(call, names, &strings) ||
        !(PyUnicode_Check(formula_or_model) ? PyArg_Parse(formula_or_model, "s", &formula)
                                            : convert_model(formula_or_model, &model)))
        return nullptr;
    const Py_ssize_t count = PyList_Size(names);
    bool *used = allocate_for_call(call, count, sizeof *used);
    if (!used) return nullptr;
    enter_library(call);
    const oddsfit_status status =
        is_evaluation
            ? oddsfit_evaluation_columns(model, call->options, strings, count, used, &call->error)
        : model
            ? oddsfit_model_columns(model, strings, count, used, &call->error)
            : oddsfit_formula_columns(formula, call->options, strings, count, used, &call->error);
    return leave_library(call, status) ? PyBytes_FromStringAndSize((const char *)used, count)
                                       : nullptr;
}
