/* The module and its function table. oddsfit/_core.pyi has the signatures. */
#include "binding.h"

static PyObject *release_threads(python_call *, PyObject *)
{
    oddsfit_release_threads();
    Py_RETURN_NONE;
}

static PyObject *get_default_thread_count(python_call *, PyObject *)
{
    return PyLong_FromLong(oddsfit_get_default_thread_count());
}

typedef struct {
    PyMethodDef method;
    module_function *function;
} function_entry;

/* The C implementation of every function; `self` is a capsule of its function_entry. It makes the
 * library cite options as keywords, and releases the call's resources. */
static PyObject *dispatch_call(PyObject *self, PyObject *args)
{
    const function_entry *entry = PyCapsule_GetPointer(self, nullptr);
    const oddsfit_spelling previous_spelling = oddsfit_set_thread_spelling(ODDSFIT_SPELL_KEYWORDS);
    python_call call = {};
    PyObject *result = entry->function(&call, args);
    end_call(&call);
    oddsfit_set_thread_spelling(previous_spelling);
    return result;
}

#define ENTRY(name) {{#name, dispatch_call, METH_VARARGS, nullptr}, name}
static function_entry functions[] = {
    ENTRY(fit_table),
    ENTRY(fit_arrays),
    ENTRY(fit_classifier),
    ENTRY(find_used_columns),
    ENTRY(get_summary),
    ENTRY(get_path_points),
    ENTRY(get_coefficient_table),
    ENTRY(get_names_and_classes),
    ENTRY(get_covariance),
    ENTRY(get_residuals),
    ENTRY(estimate_contrasts),
    ENTRY(compare_models),
    ENTRY(format_report),
    ENTRY(evaluate_model),
    ENTRY(evaluate_coefficients),
    ENTRY(format_metrics),
    ENTRY(export_code),
    ENTRY(get_contribution_names),
    ENTRY(save_report),
    ENTRY(load_model),
    ENTRY(parse_model),
    ENTRY(predict_table),
    ENTRY(predict_arrays),
    ENTRY(encode_binary_labels),
    ENTRY(factorize_array),
    ENTRY(save_shard),
    ENTRY(serve_request),
    ENTRY(merge_replies),
    ENTRY(fit_shards),
    ENTRY(list_options),
    ENTRY(release_threads),
    ENTRY(get_default_thread_count),
};

static bool add_function(PyObject *module, function_entry *entry)
{
    PyObject *self = PyCapsule_New(entry, nullptr, nullptr),
             *callable = self ? PyCFunction_New(&entry->method, self) : nullptr;
    const bool is_added = PyModule_AddObjectRef(module, entry->method.ml_name, callable) == 0;
    Py_XDECREF(callable);
    Py_XDECREF(self);
    return is_added;
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "oddsfit._core", .m_size = 0};
    PyObject *module = PyModule_Create(&definition);
    bool is_ok = module && PyModule_AddStringConstant(module, "version", oddsfit_version()) == 0;
    for (size_t k = 0; is_ok && k < sizeof functions / sizeof *functions; k++)
        is_ok = add_function(module, &functions[k]);
    if (!is_ok) Py_CLEAR(module);
    return module;
}
