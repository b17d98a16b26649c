/* Operations on a fitted model, which reaches Python as a capsule: contrasts, reports and files. */
#include "binding.h"

static const char MODEL_CAPSULE_NAME[] = "oddsfit.model";

static void free_model(PyObject *capsule)
{
    oddsfit_model_free(PyCapsule_GetPointer(capsule, MODEL_CAPSULE_NAME));
    Py_XDECREF(
        (PyObject *)PyCapsule_GetContext(capsule)); /* the model that it borrows from, if any */
}

int convert_model(PyObject *capsule, const oddsfit_model **model)
{
    return (*model = PyCapsule_GetPointer(capsule, MODEL_CAPSULE_NAME)) != nullptr;
}

PyObject *leave_with_model(python_call *call, oddsfit_status status, oddsfit_model *model)
{
    PyObject *capsule = leave_library(call, status)
                            ? PyCapsule_New(model, MODEL_CAPSULE_NAME, free_model)
                            : nullptr;
    if (!capsule) oddsfit_model_free(model);
    return capsule;
}

PyObject *estimate_contrasts(python_call *call, PyObject *args)
{
    PyObject *owner = nullptr, *options = nullptr;
    const oddsfit_model *model = nullptr;
    oddsfit_model *view = nullptr;
    if (!PyArg_ParseTuple(args, "OO", &owner, &options) || !convert_model(owner, &model) ||
        !read_options(call, options))
        return nullptr;
    enter_library(call);
    const oddsfit_status status = oddsfit_model_ask(model, call->options, &view, &call->error);
    PyObject *capsule = leave_with_model(call, status, view);
    if (capsule) PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return capsule;
}

PyObject *compare_models(python_call *call, PyObject *args)
{
    const oddsfit_model *a = nullptr, *b = nullptr;
    int assumes_nested = 0;
    oddsfit_term_test test;
    if (!PyArg_ParseTuple(args, "O&O&p", convert_model, &a, convert_model, &b, &assumes_nested))
        return nullptr;
    enter_library(call);
    if (!leave_library(call, oddsfit_compare(a, b, assumes_nested, &test, &call->error)))
        return nullptr;
    return Py_BuildValue("(dLd)", test.statistic, (long long)test.df, test.p_value);
}

PyObject *format_report(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    int format = 0;
    output_buffer text = {};
    if (!PyArg_ParseTuple(args, "O&i", convert_model, &model, &format)) return nullptr;
    enter_library(call);
    return leave_with_output(
        call, &text,
        oddsfit_model_report(model, (oddsfit_format)format, append_output, &text, &call->error));
}

PyObject *export_code(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    const char *name = nullptr;
    PyObject *options = nullptr;
    int language = 0;
    output_buffer text = {};
    if (!PyArg_ParseTuple(args, "O&isO", convert_model, &model, &language, &name, &options) ||
        !read_options(call, options))
        return nullptr;
    enter_library(call);
    return leave_with_output(call, &text,
                             oddsfit_export(model, (oddsfit_language)language, name, call->options,
                                            append_output, &text, &call->error));
}

PyObject *get_contribution_names(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    output_buffer text = {};
    if (!PyArg_ParseTuple(args, "O&", convert_model, &model)) return nullptr;
    enter_library(call);
    return leave_with_output(
        call, &text, oddsfit_model_contributions(model, append_output, &text, &call->error));
}

PyObject *save_report(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    const char *path = nullptr;
    int format = 0;
    if (!PyArg_ParseTuple(args, "O&iy", convert_model, &model, &format, &path)) return nullptr;
    enter_library(call);
    return leave_with_none(
        call, oddsfit_model_save_report(model, (oddsfit_format)format, path, &call->error));
}

PyObject *load_model(python_call *call, PyObject *args)
{
    const char *path = nullptr;
    oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "y", &path)) return nullptr;
    enter_library(call);
    const oddsfit_status status = oddsfit_model_load(path, &model, &call->error);
    return leave_with_model(call, status, model);
}

PyObject *parse_model(python_call *call, PyObject *args)
{
    const char *text = nullptr;
    oddsfit_model *model = nullptr;
    if (!PyArg_ParseTuple(args, "s", &text)) return nullptr;
    enter_library(call);
    const oddsfit_status status = oddsfit_model_parse(text, strlen(text), &model, &call->error);
    return leave_with_model(call, status, model);
}
