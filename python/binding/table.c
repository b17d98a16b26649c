/* Converts a table to a path or to an Arrow stream. A list of columns becomes a stream that borrows
 * their buffers. */
#include "binding.h"

/* A stream of one record batch. The call owns all its memory, so its release callbacks only mark a
 * struct as released. */
typedef struct {
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray record;
} single_batch;

static void release_schema(struct ArrowSchema *schema) { schema->release = nullptr; }
static void release_array(struct ArrowArray *array) { array->release = nullptr; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = nullptr; }

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    *out = ((single_batch *)stream)->schema;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    single_batch *batch = (single_batch *)stream;
    *out = batch->record;
    batch->record.release = nullptr;
    return 0;
}

/* Replaces `schema` and `array` by those of the stream in `capsule`, but keeps the name. */
static bool borrow_column(python_call *call, PyObject *capsule, struct ArrowSchema *schema,
                          struct ArrowArray *array)
{
    const arrow_column *column = read_arrow_column(call, capsule);
    if (!column) return false;
    const char *name = schema->name;
    const int64_t length = array->length;
    *schema = column->schema;
    *array = column->array;
    schema->name = name;
    return array->length == length ||
           raise_value_error("a column's Arrow stream must have one chunk");
}

/* `column` is an oddsfit._frames.Column. */
static bool read_column(python_call *call, PyObject *column, struct ArrowSchema **schema,
                        struct ArrowArray **array)
{
    PyObject *buffers = nullptr, *dictionary = nullptr, *capsule = nullptr;
    long long length = 0;
    int is_ordered = 0;
    if (!(*schema = allocate_for_call(call, 1, sizeof **schema)) ||
        !(*array = allocate_for_call(call, 1, sizeof **array)))
        return false;
    if (!PyArg_ParseTuple(column, "ssLO!OpO", &(*schema)->name, &(*schema)->format, &length,
                          &PyTuple_Type, &buffers, &dictionary, &is_ordered, &capsule))
        return false;
    (*array)->length = length;
    if (capsule != Py_None) return borrow_column(call, capsule, *schema, *array);
    const Py_ssize_t count = PyTuple_Size(buffers);
    const void **starts = allocate_for_call(call, count, sizeof *starts);
    if (!starts) return false;
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *buffer = PyTuple_GetItem(buffers, k);
        const Py_buffer *view =
            buffer == Py_None ? nullptr : borrow_buffer(call, buffer, PyBUF_C_CONTIGUOUS);
        if (PyErr_Occurred()) return false;
        starts[k] = view ? view->buf : nullptr;
    }
    (*schema)->flags = is_ordered ? ARROW_FLAG_DICTIONARY_ORDERED : 0;
    (*schema)->release = release_schema;
    **array = (struct ArrowArray){.length = length,
                                  .null_count = -1,
                                  .n_buffers = count,
                                  .buffers = starts,
                                  .release = release_array};
    return dictionary == Py_None ||
           read_column(call, dictionary, &(*schema)->dictionary, &(*array)->dictionary);
}

/* Returns an Arrow stream with one batch, whose columns are those of `list`. */
static struct ArrowArrayStream *make_column_stream(python_call *call, PyObject *list)
{
    static const void *no_nulls[] = {nullptr};
    const Py_ssize_t count = PyList_Size(list);
    single_batch *batch = allocate_for_call(call, 1, sizeof *batch);
    struct ArrowSchema **fields = allocate_for_call(call, count, sizeof(struct ArrowSchema *));
    struct ArrowArray **arrays = allocate_for_call(call, count, sizeof(struct ArrowArray *));
    if (!batch || !fields || !arrays) return nullptr;
    for (Py_ssize_t k = 0; k < count; k++)
        if (!read_column(call, PyList_GetItem(list, k), &fields[k], &arrays[k])) return nullptr;
    *batch = (single_batch){
        .stream = {.get_schema = get_schema, .get_next = get_next, .release = release_stream},
        .schema = {.format = "+s",
                   .n_children = count,
                   .children = fields,
                   .release = release_schema},
        .record = {.length = count ? arrays[0]->length : 0,
                   .n_buffers = 1,
                   .buffers = no_nulls,
                   .n_children = count,
                   .children = arrays,
                   .release = release_array}};
    return &batch->stream;
}

bool read_table(python_call *call, PyObject *table, const char **path,
                struct ArrowArrayStream **stream)
{
    *path = nullptr;
    if (PyBytes_Check(table)) return PyArg_Parse(table, "y", path);
    *stream = PyList_Check(table) ? make_column_stream(call, table)
                                  : PyCapsule_GetPointer(table, "arrow_array_stream");
    return *stream != nullptr;
}
