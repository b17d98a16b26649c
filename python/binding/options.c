/* Sets the library's options from a dict of keywords, with the types of the option table. The
 * library checks the values; this file raises TypeError for a value of the wrong Python type. */
#include "binding.h"

static bool raise_type_error(const char *keyword, const char *expected, PyObject *value)
{
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %.200R", keyword, expected, value);
    return false;
}

static bool set_text(python_call *call, const oddsfit_option *option, const char *text)
{
    return check_status(call,
                        oddsfit_set_option(call->option_set, option->keyword, text, &call->error));
}

/* Sets the option to str(value). */
static bool set_from_str(python_call *call, const oddsfit_option *option, PyObject *value)
{
    PyObject *string = PyObject_Str(value);
    const char *text = nullptr;
    const bool is_set = string && PyArg_Parse(string, "s", &text) && set_text(call, option, text);
    Py_XDECREF(string);
    return is_set;
}

/* Accepts what equals True or False, such as NumPy's booleans. */
static bool set_switch(python_call *call, const oddsfit_option *option, PyObject *value)
{
    if (value != Py_False && PyObject_RichCompareBool(value, Py_True, Py_EQ) == 1)
        return set_text(call, option, "true");
    if (!PyErr_Occurred() && PyObject_RichCompareBool(value, Py_False, Py_EQ) == 1)
        return set_text(call, option, "false");
    PyErr_Clear();
    return raise_type_error(option->keyword, "True or False", value);
}

static bool set_integer(python_call *call, const oddsfit_option *option, PyObject *value)
{
    if (PyBool_Check(value) || !PyIndex_Check(value))
        return raise_type_error(option->keyword, "an integer", value);
    PyObject *integer = PyNumber_Index(value);
    const bool is_set = integer && set_from_str(call, option, integer);
    Py_XDECREF(integer);
    return is_set;
}

static bool set_number(python_call *call, const oddsfit_option *option, PyObject *value)
{
    const double number = PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return raise_type_error(option->keyword, "a number", value);
    }
    return check_status(
        call, oddsfit_set_option_number(call->option_set, option->keyword, number, &call->error));
}

static bool set_string(python_call *call, const oddsfit_option *option, PyObject *value)
{
    if (PyUnicode_Check(value)) return set_from_str(call, option, value);
    if (strcmp(option->value_name, "COLUMN") != 0)
        return raise_type_error(option->keyword,
                                option->requirement ? option->requirement : "a string", value);
    PyErr_Format(PyExc_TypeError, "%s is the name of a column; add the values to the data",
                 option->keyword);
    return false;
}

static bool set_list(python_call *call, const oddsfit_option *option, PyObject *list)
{
    if (!PyList_Check(list)) return raise_type_error(option->keyword, "a list", list);
    /* An empty list of strings replaces the default list. */
    if (option->type == ODDSFIT_OPTION_STRING_LIST && !set_text(call, option, nullptr))
        return false;
    for (Py_ssize_t k = 0; k < PyList_Size(list); k++) {
        PyObject *item = PyList_GetItem(list, k);
        if (!(option->type == ODDSFIT_OPTION_NUMBER_LIST ? set_number(call, option, item)
                                                         : set_string(call, option, item)))
            return false;
    }
    return true;
}

static bool set_option(python_call *call, const oddsfit_option *option, PyObject *value)
{
    switch (option->type) {
    case ODDSFIT_OPTION_SWITCH: return set_switch(call, option, value);
    case ODDSFIT_OPTION_INTEGER: return set_integer(call, option, value);
    case ODDSFIT_OPTION_NUMBER: return set_number(call, option, value);
    case ODDSFIT_OPTION_STRING: return set_string(call, option, value);
    case ODDSFIT_OPTION_SIZE:
    case ODDSFIT_OPTION_CHOICE:
    case ODDSFIT_OPTION_CHARACTER: return set_from_str(call, option, value);
    default: return set_list(call, option, value);
    }
}

/* Handles the library's options, and the two keywords of the progress callback. */
static bool set_keyword(python_call *call, const char *keyword, PyObject *value)
{
    const oddsfit_option *option = oddsfit_find_option(keyword);
    if (option) return set_option(call, option, value);
    if (strcmp(keyword, "trace") == 0) {
        const int truth = PyObject_IsTrue(value);
        call->prints_trace = truth > 0;
        return truth >= 0;
    }
    if (strcmp(keyword, "cancel_flag") == 0) {
        void *flag = nullptr;
        const bool is_ok = borrow_vector(call, value, 1, 1, 0, &flag);
        call->cancel_flag = flag;
        return is_ok;
    }
    PyErr_Format(PyExc_TypeError, "unexpected keyword argument '%s'", keyword);
    return false;
}

bool read_options(python_call *call, PyObject *keywords)
{
    if (!PyDict_Check(keywords)) return raise_type_error("options", "a dict", keywords);
    call->option_set = oddsfit_create_option_set();
    if (!call->option_set) return PyErr_NoMemory(), false;
    call->options = oddsfit_get_options(call->option_set);
    PyObject *key = nullptr, *value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &key, &value);) {
        if (value == Py_None) continue;
        const char *keyword = PyUnicode_AsUTF8AndSize(key, nullptr);
        if (!keyword || !set_keyword(call, keyword, value)) return false;
    }
    return true;
}

PyObject *list_options(python_call *, PyObject *)
{
    PyObject *types = PyDict_New();
    const oddsfit_option *option = nullptr;
    for (int64_t index = 0; types && (option = oddsfit_get_option(index)); index++) {
        PyObject *type = PyLong_FromLong(option->type);
        if (!type || PyDict_SetItemString(types, option->keyword, type) != 0) Py_CLEAR(types);
        Py_XDECREF(type);
    }
    return types;
}
