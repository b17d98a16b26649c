/* Reads a LIBSVM file, converts its labels to classes, and fits it as a sparse matrix. */
#include "fit/fit_libsvm.h"

#include "base/numbers.h"
#include "base/resources.h"
#include "fit/fit_arrays.h"
#include "io/libsvm.h"
#include "model/model.h"

#include <inttypes.h>
#include <string.h>

/* The peak memory of a penalised fit and its model, for each coefficient. */
constexpr int64_t BYTES_PER_COEFFICIENT = 240;
/* Above this memory, a file with more than so many indices for each entry needs an explicit memory
 * budget. */
constexpr int64_t MAX_UNCHECKED_BYTES = 400 << 20;
constexpr int64_t MAX_INDICES_PER_ENTRY = 16;

/* The distinct labels, in ascending order. */
typedef struct {
    int64_t count;
    double values[OF_MAX_CLASS_COUNT];
    char texts[OF_MAX_CLASS_COUNT][OF_NUMBER_SIZE];
    const char *names[OF_MAX_CLASS_COUNT];
} label_set;

/* Returns the index of the first label that is not less than `value`. */
static int32_t find_lower_bound(const label_set *labels, double value)
{
    int32_t low = 0;
    for (int32_t high = (int32_t)labels->count; low < high;) {
        const int32_t middle = (low + high) / 2;
        if (labels->values[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Fills `labels`, and fails unless there are two, or more for a multinomial model. */
static oddsfit_status collect_labels(const of_libsvm_reader *file, bool is_multinomial,
                                     label_set *labels, oddsfit_error *error)
{
    for (int64_t i = 0; i < file->row_count; i++) {
        const int32_t index = find_lower_bound(labels, file->labels[i]);
        if (index < labels->count && labels->values[index] == file->labels[i]) continue;
        if (labels->count == OF_MAX_CLASS_COUNT)
            return OF_FAIL(
                error, ODDSFIT_BAD_DATA,
                "%s has over %d different labels; the first number of each line must be its class",
                file->input.name, (int)OF_MAX_CLASS_COUNT);
        memmove(labels->values + index + 1, labels->values + index,
                (size_t)(labels->count++ - index) * sizeof(double));
        labels->values[index] = file->labels[i];
    }
    for (int64_t k = 0; k < labels->count; k++) {
        of_format_number(labels->values[k], labels->texts[k]);
        labels->names[k] = labels->texts[k];
    }
    if (labels->count < 2)
        return OF_FAIL(error, ODDSFIT_BAD_DATA, "%s has %s, and a fit needs both outcomes",
                       file->input.name, labels->count ? "only one label" : "no rows");
    if (labels->count == 2 || is_multinomial) return ODDSFIT_OK;
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "%s must have two labels, but has %" PRId64
                   " (%s, %s, %s%s); use " OF_CITE(multinomial) ", or recode them",
                   file->input.name, labels->count, labels->names[0], labels->names[1],
                   labels->names[2], labels->count > 3 ? ", ..." : "");
}

/* Recodes the file's labels as 0 and 1. The event is `event_text` or, for nullptr, the larger
 * label. */
static oddsfit_status encode_binary_outcomes(of_libsvm_reader *file, const label_set *labels,
                                             const char *event_text, oddsfit_arrays *data,
                                             oddsfit_error *error)
{
    double event = labels->values[1];
    if (event_text && !(of_parse_number(event_text, (int64_t)strlen(event_text), &event) &&
                        (event == labels->values[0] || event == labels->values[1])))
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "%s has no label '%.60s'; give " OF_CITE_VALUE(event, "%s") " or %s",
                       file->input.name, event_text, labels->names[0], labels->names[1]);
    for (int64_t i = 0; i < file->row_count; i++) file->labels[i] = file->labels[i] == event;
    data->y = file->labels;
    data->event = labels->names[event == labels->values[1]];
    data->other = labels->names[event != labels->values[1]];
    return ODDSFIT_OK;
}

static oddsfit_status encode_classes(of_libsvm_reader *file, const label_set *labels,
                                     oddsfit_arrays *data, oddsfit_error *error)
{
    int32_t *classes = OF_NEW(&file->pool, int32_t, file->row_count);
    if (!classes) return of_fail_no_memory(error);
    for (int64_t i = 0; i < file->row_count; i++)
        classes[i] = find_lower_bound(labels, file->labels[i]);
    data->labels = classes;
    data->n_labels = labels->count;
    data->label_names = labels->names;
    return ODDSFIT_OK;
}

/* Each index up to the largest has a coefficient, so one mistyped index could exhaust the memory.
 */
static oddsfit_status check_index_range(const of_libsvm_reader *file, int64_t predictor_count,
                                        int64_t memory_budget, oddsfit_error *error)
{
    const int64_t byte_count = BYTES_PER_COEFFICIENT * file->column_count * predictor_count;
    if (byte_count <= MAX_UNCHECKED_BYTES || file->column_count <= file->entry_count)
        return ODDSFIT_OK;
    const bool is_mostly_unused = file->column_count > MAX_INDICES_PER_ENTRY * file->entry_count;
    if (memory_budget ? byte_count <= memory_budget
                      : !is_mostly_unused && byte_count <= of_get_available_memory(""))
        return ODDSFIT_OK;
    const int64_t megabytes = of_ceil_div(byte_count, 1 << 20);
    return OF_FAIL(error, ODDSFIT_BAD_DATA,
                   "%s has the index %" PRId64 " but only %" PRId64 " entries, and a coefficient "
                   "for every index needs about %" PRId64 " MB; number the columns consecutively, "
                   "or allow that with " OF_CITE_VALUE(memory, "%" PRId64 "M"),
                   file->input.name, file->column_count - 1 + file->index_base, file->entry_count,
                   megabytes, megabytes);
}

static oddsfit_status fit_parsed_file(of_libsvm_reader *file, const of_fit_settings *settings,
                                      const of_task *task, oddsfit_model *model)
{
    const bool is_multinomial = settings->design.encodes_classes;
    label_set *labels = OF_NEW(&file->pool, label_set, 1);
    if (!labels) return of_fail_no_memory(task->error);
    OF_TRY(collect_labels(file, is_multinomial, labels, task->error));
    OF_TRY(check_index_range(file, is_multinomial ? labels->count : 1,
                             settings->reader.memory_budget, task->error));
    oddsfit_arrays data = {.x = of_get_libsvm_matrix(file)};
    OF_TRY(is_multinomial
               ? encode_classes(file, labels, &data, task->error)
               : encode_binary_outcomes(file, labels, settings->design.event, &data, task->error));
    model->is_libsvm = true;
    return of_fit_arrays(&data, file->index_base, settings, task, model);
}

oddsfit_status of_fit_libsvm(const char *path, const of_fit_settings *settings, const of_task *task,
                             oddsfit_model *model)
{
    of_libsvm_reader file = {};
    oddsfit_status status = of_read_libsvm_file(&file, path, &settings->reader, task);
    if (status == ODDSFIT_OK) status = fit_parsed_file(&file, settings, task, model);
    of_close_libsvm_file(&file);
    return status;
}
