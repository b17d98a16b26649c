/* Prediction for tables and for matrices. */
#include "binding.h"

/* The values of a result, as oddsfit._options numbers them. */
typedef enum { LINEAR_PREDICTOR, PROBABILITY, BOTH_PROBABILITIES } result_kind;

typedef struct {
    output_buffer values;
    int kind;
    int64_t values_per_row;
} prediction_buffer;

static bool append_predictions(const double *probability, const double *linear_predictor,
                               int64_t row_count, void *context)
{
    prediction_buffer *buffer = context;
    return append_output(
        (const char *)(buffer->kind == LINEAR_PREDICTOR ? linear_predictor : probability),
        (size_t)(row_count * buffer->values_per_row) * sizeof(double), &buffer->values);
}

static int64_t count_results_per_row(const python_call *call, const oddsfit_model *model)
{
    const int64_t class_count = oddsfit_model_summary(model)->n_labels;
    return call->options->prediction_limits ? 3 : class_count > 0 ? class_count : 1;
}

PyObject *predict_table(python_call *call, PyObject *args)
{
    const oddsfit_model *model = nullptr;
    PyObject *table = nullptr, *options = nullptr;
    const char *path = nullptr;
    struct ArrowArrayStream *stream = nullptr;
    prediction_buffer buffer = {};
    int contribution_count = 0;
    if (!PyArg_ParseTuple(args, "O&OiOi", convert_model, &model, &table, &buffer.kind, &options,
                          &contribution_count) ||
        !read_options(call, options) || !read_table(call, table, &path, &stream))
        return nullptr;
    buffer.values_per_row = count_results_per_row(call, model) + contribution_count;
    call->options->contributions = contribution_count > 0;
    oddsfit_prediction_counts counts = {};
    enter_library(call);
    const oddsfit_status status =
        path ? oddsfit_predict_file(model, path, call->options, append_predictions, &buffer,
                                    &counts, &call->error)
             : oddsfit_predict_arrow(model, stream, call->options, append_predictions, &buffer,
                                     &counts, &call->error);
    PyObject *bytes = leave_with_output(call, &buffer.values, status);
    return bytes ? Py_BuildValue("(NLs)", bytes, (long long)counts.unseen, counts.example.message)
                 : nullptr;
}

/* A fitted model, or bare coefficients. */
typedef struct {
    const oddsfit_model *model;
    const double *coefficients; /* `results_per_row` rows of an intercept and slopes */
    int64_t results_per_row;
} prediction_model;

static bool read_prediction_model(python_call *call, PyObject *object, int64_t column_count,
                                  prediction_model *out)
{
    if (PyCapsule_CheckExact(object)) {
        if (!convert_model(object, &out->model)) return false;
        out->results_per_row = count_results_per_row(call, out->model);
        return true;
    }
    out->results_per_row = PyObject_Length(object);
    return out->results_per_row >= 0 &&
           borrow_doubles(call, object, out->results_per_row * (column_count + 1),
                          &out->coefficients);
}

static oddsfit_status predict_matrix(python_call *call, const prediction_model *source,
                                     const oddsfit_matrix *x, const double *offset,
                                     oddsfit_scores out)
{
    if (source->model)
        return oddsfit_predict_arrays(source->model, x, offset, call->options, out, &call->error);
    if (source->results_per_row == 1)
        return oddsfit_predict_linear(source->coefficients, x, offset, call->options, out,
                                      &call->error);
    return oddsfit_predict_softmax(source->coefficients, source->results_per_row, x, call->options,
                                   out, &call->error);
}

PyObject *predict_arrays(python_call *call, PyObject *args)
{
    PyObject *model = nullptr, *x = nullptr, *offsets = nullptr, *out = nullptr, *options = nullptr;
    const double *offset = nullptr;
    oddsfit_matrix matrix;
    prediction_model source = {};
    void *values = nullptr;
    int kind = 0;
    if (!PyArg_ParseTuple(args, "OOOiOO", &model, &x, &offsets, &kind, &options, &out) ||
        !read_options(call, options) || !read_matrix(call, x, &matrix) ||
        !read_prediction_model(call, model, matrix.columns, &source) ||
        !borrow_doubles(call, offsets, matrix.rows, &offset))
        return nullptr;
    if (offset && source.results_per_row > 1 && !call->options->prediction_limits)
        return PyErr_Format(PyExc_ValueError, "a multinomial model takes no offset; remove it");
    const bool has_complement = kind == BOTH_PROBABILITIES && source.results_per_row == 1;
    if (!borrow_vector(call, out, matrix.rows * (has_complement ? 2 : source.results_per_row),
                       sizeof(double), PyBUF_WRITABLE, &values))
        return nullptr;
    oddsfit_scores scores = {.probability = values};
    if (kind == LINEAR_PREDICTOR) scores = (oddsfit_scores){.log_odds = values};
    if (has_complement)
        scores = (oddsfit_scores){
            .complement = values, .probability = (double *)values + 1, .stride = 2};
    enter_library(call);
    return leave_with_none(call, predict_matrix(call, &source, &matrix, offset, scores));
}
