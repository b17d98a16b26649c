/* Converts dense, sparse and GPU matrices to an oddsfit_matrix, without copying their values. */
#include "binding.h"

/* Returns an oddsfit_type, or -1 for a format that the library does not read. */
static int get_element_type(const Py_buffer *view)
{
    switch (strlen(view->format) == 1 ? *view->format : 0) {
    case 'd': return ODDSFIT_FLOAT64;
    case 'f': return ODDSFIT_FLOAT32;
    case 'b': return ODDSFIT_INT8;
    case 'B':
    case '?': return ODDSFIT_UINT8;
    case 'h': return ODDSFIT_INT16;
    case 'H': return ODDSFIT_UINT16;
    case 'i': return ODDSFIT_INT32;
    case 'l':
    case 'q': return ODDSFIT_INT64;
    default: return -1;
    }
}

/* Borrows an array, and sets the type, the row count and the row stride of `out`. */
static const Py_buffer *borrow_numbers(python_call *call, PyObject *array, int dimensions,
                                       oddsfit_matrix *out)
{
    const Py_buffer *view = borrow_buffer(call, array, PyBUF_RECORDS_RO);
    if (!view) return nullptr;
    if (view->ndim != dimensions || get_element_type(view) < 0) {
        raise_value_error("expected an aligned array of native numbers");
        return nullptr;
    }
    out->type = (oddsfit_type)get_element_type(view);
    out->rows = view->shape[0];
    out->row_stride = view->strides[0] / view->itemsize;
    return view;
}

static bool read_columns(python_call *call, PyObject *list, oddsfit_matrix *out)
{
    const Py_ssize_t count = PyList_Size(list);
    const void **starts = allocate_for_call(call, count, sizeof *starts);
    if (!starts) return false;
    for (Py_ssize_t j = 0; j < count; j++) {
        const oddsfit_matrix previous = *out;
        const Py_buffer *view = borrow_numbers(call, PyList_GetItem(list, j), 1, out);
        if (!view) return false;
        if (j > 0 && (previous.type != out->type || previous.rows != out->rows ||
                      previous.row_stride != out->row_stride))
            return raise_value_error("the columns must have the same type, length and stride");
        starts[j] = view->buf;
    }
    out->columns = count;
    out->column_values = starts;
    return true;
}

/* Borrows a CSR or CSC matrix from (values, starts, indices, shape, is_csc, has_wide_indices). */
static bool read_sparse(python_call *call, PyObject *tuple, oddsfit_matrix *out)
{
    PyObject *values = nullptr, *starts = nullptr, *indices = nullptr;
    Py_ssize_t rows = 0, columns = 0;
    int is_csc = 0, has_wide_indices = 0;
    oddsfit_matrix entries = {};
    if (!PyArg_ParseTuple(tuple, "OOO(nn)pp", &values, &starts, &indices, &rows, &columns, &is_csc,
                          &has_wide_indices))
        return false;
    const Py_buffer *view = borrow_numbers(call, values, 1, &entries);
    oddsfit_sparse *sparse = view ? allocate_for_call(call, 1, sizeof *sparse) : nullptr;
    if (!sparse) return false;
    if (!PyBuffer_IsContiguous(view, 'C')) return raise_value_error("expected contiguous values");
    const Py_ssize_t size = has_wide_indices ? sizeof(int64_t) : sizeof(int32_t);
    void *start_values = nullptr, *index_values = nullptr;
    if (!borrow_vector(call, starts, (is_csc ? columns : rows) + 1, size, 0, &start_values) ||
        !borrow_vector(call, indices, entries.rows, size, 0, &index_values))
        return false;
    *sparse = (oddsfit_sparse){.values = view->buf,
                               .type = entries.type,
                               .starts = start_values,
                               .indices = index_values,
                               .wide_indices = has_wide_indices,
                               .by_columns = is_csc,
                               .length = entries.rows};
    *out = (oddsfit_matrix){
        .values = sparse, .type = ODDSFIT_SPARSE, .rows = rows, .columns = columns};
    return true;
}

/* The start of DLPack's DLManagedTensor, whose layout its specification fixes. */
typedef struct {
    char *data;
    int32_t device_type, device_id, dimensions;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* `strides` is in elements; nullptr for row-major */
    uint64_t byte_offset;
} dlpack_tensor;

/* The capsule is not marked as consumed, so its own destructor releases the tensor. */
static bool read_tensor(python_call *call, PyObject *x, oddsfit_matrix *out)
{
    constexpr uint8_t FLOATING_POINT = 2;
    if (call->options->device != ODDSFIT_CUDA)
        return raise_value_error("this needs X on the host; copy it from the GPU");
    PyObject *capsule = PyObject_GetAttrString(x, "capsule");
    const dlpack_tensor *tensor = capsule ? PyCapsule_GetPointer(capsule, "dltensor") : nullptr;
    Py_XDECREF(capsule);
    if (!tensor) return false;
    if (tensor->dimensions != 2 || tensor->type_code != FLOATING_POINT || tensor->lanes != 1 ||
        (tensor->bits != 32 && tensor->bits != 64))
        return raise_value_error("expected a matrix of float64 or float32");
    call->has_device_matrix = true;
    *out = (oddsfit_matrix){.values = tensor->data + tensor->byte_offset,
                            .type = tensor->bits == 32 ? ODDSFIT_FLOAT32 : ODDSFIT_FLOAT64,
                            .rows = tensor->shape[0],
                            .columns = tensor->shape[1],
                            .row_stride = tensor->strides ? tensor->strides[0] : tensor->shape[1],
                            .column_stride = tensor->strides ? tensor->strides[1] : 1};
    return true;
}

bool read_matrix(python_call *call, PyObject *x, oddsfit_matrix *out)
{
    *out = (oddsfit_matrix){};
    if (PyList_Check(x)) return read_columns(call, x, out);
    if (PyTuple_Check(x)) return read_sparse(call, x, out);
    if (!PyObject_CheckBuffer(x)) return read_tensor(call, x, out);
    const Py_buffer *view = borrow_numbers(call, x, 2, out);
    if (!view) return false;
    out->values = view->buf;
    out->columns = view->shape[1];
    out->column_stride = view->strides[1] / view->itemsize;
    return true;
}
