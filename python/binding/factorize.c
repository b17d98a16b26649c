/* The distinct values of a NumPy array of Python objects or of fixed-width strings. */
#include "binding.h"

/* A categorical column repeats a few strings, or the addresses of a few objects. A direct-mapped
 * cache of the items' bytes then replaces most lookups in the dict. */
constexpr int CACHE_BITS = 12;

typedef struct {
    const char *item; // in the array; nullptr if the entry is empty
    int32_t code;
} cache_entry;

static inline uint64_t hash_item(const char *item, size_t size)
{
    constexpr uint64_t MULTIPLIER = 0x9e3779b97f4a7c15U; // 2^64 over the golden ratio
    uint64_t hash = 0, word = 0;
    size_t offset = 0;
    for (; offset + sizeof word <= size; offset += sizeof word) {
        memcpy(&word, item + offset, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * MULTIPLIER;
    }
    for (; offset < size; offset++) hash = (hash ^ (uint8_t)item[offset]) * MULTIPLIER;
    return hash;
}

/* Returns the code of `object` in the dict `codes`, which gains it if it is new, or -1 on error. */
static int32_t find_code(PyObject *codes, PyObject *object)
{
    PyObject *known = PyDict_GetItemWithError(codes, object);
    if (known) return (int32_t)PyLong_AsLong(known);
    if (PyErr_Occurred()) return -1;
    const Py_ssize_t code = PyDict_Size(codes);
    if (code == INT32_MAX) return PyErr_NoMemory(), -1;
    PyObject *number = PyLong_FromSsize_t(code);
    const bool is_added = number && PyDict_SetItem(codes, object, number) == 0;
    Py_XDECREF(number);
    return is_added ? (int32_t)code : -1;
}

static PyObject *get_object(const char *item)
{
    PyObject *object = nullptr;
    memcpy(&object, item, sizeof(PyObject *)); // a field of a record may be unaligned
    return Py_NewRef(object ? object : Py_None);
}

/* Always inlined, so that addresses get a loop with a constant size. */
[[gnu::always_inline]] static inline bool encode_items(PyObject *array, const Py_buffer *view,
                                                       bool has_objects, PyObject *codes,
                                                       cache_entry *cache, int32_t *out)
{
    const size_t size = has_objects ? sizeof(PyObject *) : (size_t)view->itemsize;
    const char *item = view->buf;
    for (Py_ssize_t i = 0; i < view->shape[0]; i++, item += view->strides[0]) {
        cache_entry *entry = &cache[hash_item(item, size) >> (64 - CACHE_BITS)];
        if (!entry->item || memcmp(entry->item, item, size) != 0) {
            PyObject *object =
                has_objects ? get_object(item) : PyObject_CallMethod(array, "item", "n", i);
            *entry = (cache_entry){item, object ? find_code(codes, object) : -1};
            Py_XDECREF(object);
            if (entry->code < 0) return false;
        }
        out[i] = entry->code;
    }
    return true;
}

PyObject *factorize_array(python_call *call, PyObject *args)
{
    PyObject *array = nullptr, *out = nullptr;
    if (!PyArg_ParseTuple(args, "OO", &array, &out)) return nullptr;
    const Py_buffer *view = borrow_buffer(call, array, PyBUF_RECORDS_RO);
    if (!view) return nullptr;
    if (view->ndim != 1 || out == Py_None)
        return raise_value_error("values and codes must be one-dimensional arrays"), nullptr;
    void *row_codes = nullptr;
    cache_entry *cache = allocate_for_call(call, 1 << CACHE_BITS, sizeof *cache);
    if (!cache ||
        !borrow_vector(call, out, view->shape[0], sizeof(int32_t), PyBUF_WRITABLE, &row_codes))
        return nullptr;
    PyObject *codes = PyDict_New();
    if (!codes) return nullptr;
    const bool is_encoded = strcmp(view->format, "O") == 0
                                ? encode_items(array, view, true, codes, cache, row_codes)
                                : encode_items(array, view, false, codes, cache, row_codes);
    PyObject *distinct = is_encoded ? PyDict_Keys(codes) : nullptr;
    Py_DECREF(codes);
    return distinct;
}
