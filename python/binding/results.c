/* Copies a model's results to Python in bulk, as bytes that NumPy can view. */
#include "binding.h"

PyObject *get_summary(python_call *, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const oddsfit_summary *summary = oddsfit_model_summary(model);
    return Py_BuildValue("(NNLLLLddz)", PyBool_FromLong(summary->converged),
                         PyBool_FromLong(summary->separated), (long long)summary->iterations,
                         (long long)summary->n_coefficients, (long long)summary->n_predictors,
                         (long long)summary->n_labels, summary->lambda, summary->level,
                         summary->reading);
}

PyObject *get_coefficient_table(python_call *call, PyObject *args)
{
    constexpr int WIDTH = 7;
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const int64_t count = oddsfit_model_summary(model)->n_coefficients;
    double (*rows)[WIDTH] = allocate_for_call(call, count, sizeof *rows);
    for (int64_t j = 0; rows && j < count; j++) {
        const oddsfit_coefficient *entry = oddsfit_model_coefficient(model, j);
        const double row[WIDTH] = {entry->estimate,  entry->std_error, entry->z,
                                   entry->p_value,   entry->ci_low,    entry->ci_high,
                                   entry->odds_ratio};
        memcpy(rows[j], row, sizeof row);
    }
    return rows ? PyBytes_FromStringAndSize((const char *)rows, count * (int64_t)sizeof *rows)
                : nullptr;
}

static bool append_string(PyObject *list, const char *text)
{
    PyObject *item = PyUnicode_FromString(text);
    const bool is_added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_added;
}

PyObject *get_names_and_classes(python_call *, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const oddsfit_summary *summary = oddsfit_model_summary(model);
    PyObject *names = nullptr, *labels = nullptr, *pair = Py_BuildValue("([][])");
    bool is_ok = pair && PyArg_ParseTuple(pair, "OO", &names, &labels);
    for (int64_t j = 0; is_ok && j < summary->n_coefficients; j++)
        is_ok = append_string(names, oddsfit_model_coefficient(model, j)->name);
    for (int64_t k = 0; is_ok && k < summary->n_labels; k++)
        is_ok = append_string(labels, summary->labels[k]);
    if (!is_ok) Py_CLEAR(pair);
    return pair;
}

PyObject *get_covariance(python_call *, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const double *matrix = oddsfit_model_covariance(model);
    const int64_t count = oddsfit_model_summary(model)->n_coefficients;
    return matrix ? PyByteArray_FromStringAndSize((const char *)matrix,
                                                  count * count * (int64_t)sizeof *matrix)
                  : Py_NewRef(Py_None);
}

PyObject *get_residuals(python_call *, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const oddsfit_diagnostics *diagnostics = oddsfit_model_diagnostics(model);
    return diagnostics && diagnostics->rows
               ? PyByteArray_FromStringAndSize((const char *)diagnostics->rows,
                                               diagnostics->n_rows *
                                                   (int64_t)sizeof *diagnostics->rows)
               : Py_NewRef(Py_None);
}

static PyObject *pack_path_numbers(python_call *call, const oddsfit_path *path)
{
    constexpr int WIDTH = 7;
    double (*rows)[WIDTH] = allocate_for_call(call, path->count, sizeof *rows);
    if (!rows) return nullptr;
    for (int64_t k = 0; k < path->count; k++) {
        const oddsfit_path_point *point = &path->points[k];
        const double row[WIDTH] = {
            point->lambda,  (double)point->n_nonzero, (double)point->iterations, point->deviance,
            point->cv_loss, point->cv_error,          (double)point->n_entries};
        memcpy(rows[k], row, sizeof row);
    }
    return PyBytes_FromStringAndSize((const char *)rows, path->count * (int64_t)sizeof *rows);
}

/* Concatenates the estimates of all points, or else their indices. */
static PyObject *pack_path_entries(const oddsfit_path *path, bool packs_estimates)
{
    const size_t size = packs_estimates ? sizeof(double) : sizeof(int64_t);
    size_t total = 0;
    for (int64_t k = 0; k < path->count; k++) total += (size_t)path->points[k].n_entries * size;
    PyObject *entries = PyBytes_FromStringAndSize(nullptr, (Py_ssize_t)total);
    if (!entries) return nullptr;
    char *next = PyBytes_AsString(entries);
    for (int64_t k = 0; k < path->count; k++) {
        const oddsfit_path_point *point = &path->points[k];
        const size_t length = (size_t)point->n_entries * size;
        if (length > 0)
            memcpy(next, packs_estimates ? (const void *)point->estimates : point->indices, length);
        next += length;
    }
    return entries;
}

PyObject *get_path_points(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    const oddsfit_path *path = oddsfit_model_path(model);
    if (!path) Py_RETURN_NONE;
    PyObject *rows = pack_path_numbers(call, path),
             *indices = rows ? pack_path_entries(path, false) : nullptr,
             *estimates = indices ? pack_path_entries(path, true) : nullptr;
    return Py_BuildValue("(NNNLLLL)", rows, indices, estimates, (long long)path->chosen,
                         (long long)path->folds, (long long)path->best, (long long)path->simplest);
}
