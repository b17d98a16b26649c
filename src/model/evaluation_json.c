/* Writes and reads the metrics, the validation and the data of the plots. */
#include "base/tail_mean.h"
#include "kernels/block.h"
#include "model/json_reading.h"
#include "model/json_writing.h"

static const of_json_field METRIC_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_figures, log_loss, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, brier, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, accuracy, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, auc, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, gini, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, ks, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, average_precision, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, calibration_intercept, REAL),
    OF_PUBLIC_FIELD(oddsfit_figures, calibration_slope, REAL),
    {.key = nullptr}};

static const of_json_field ROW_COUNT_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_metrics, n, COUNT),
    OF_PUBLIC_FIELD(oddsfit_metrics, n_missing, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_metrics, n_unseen, INTEGER),
    {.key = nullptr}};

static const of_json_field BINARY_METRIC_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_metrics, level, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, auc_std_error, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, auc_low, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, auc_high, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, threshold, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, sensitivity, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, specificity, REAL),
    OF_PUBLIC_FIELD(oddsfit_metrics, precision, REAL),
    {.key = nullptr}};

static const of_json_field ROC_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_roc_point, false_positive_rate, REAL),
    OF_PUBLIC_FIELD(oddsfit_roc_point, true_positive_rate, REAL),
    {.key = nullptr}};

static const of_json_field VALIDATION_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_validation, bootstraps, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_validation, folds, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_validation, n_failed, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_validation, n_separated, INTEGER),
    {.key = nullptr}};

static const of_json_field LOSS_RECORD_FIELDS[] = {
    {"iteration", OF_JSON_INTEGER, offsetof(of_loss_record, iteration)},
    {"loss", OF_JSON_REAL, offsetof(of_loss_record, loss)},
    {.key = nullptr}};

static const of_json_field EFFECT_POINT_FIELDS[] = {
    {"level", OF_JSON_TEXT, offsetof(of_effect_point, level)},
    {"x", OF_JSON_REAL, offsetof(of_effect_point, x)},
    {"probability", OF_JSON_REAL, offsetof(of_effect_point, probability)},
    {"low", OF_JSON_REAL, offsetof(of_effect_point, low)},
    {"high", OF_JSON_REAL, offsetof(of_effect_point, high)},
    {.key = nullptr}};

static const of_json_field EFFECT_BIN_FIELDS[] = {
    {"x", OF_JSON_REAL, offsetof(of_effect_bin, x)},
    {"n", OF_JSON_REAL, offsetof(of_effect_bin, weight)},
    {"observed", OF_JSON_REAL, offsetof(of_effect_bin, observed)},
    {"fitted", OF_JSON_REAL, offsetof(of_effect_bin, fitted)},
    {.key = nullptr}};

static const of_json_field EFFECT_PLOT_FIELDS[] = {
    {"name", OF_JSON_TEXT, offsetof(of_effect_plot, name)},
    {"is_factor", OF_JSON_BOOLEAN, offsetof(of_effect_plot, is_factor)},
    {.key = nullptr}};

static json_t *make_metric_values(const oddsfit_figures *values, bool is_computed)
{
    return is_computed ? make_object(METRIC_FIELDS, values) : json_null();
}

json_t *of_make_metrics_json(const oddsfit_metrics *metrics, bool includes_roc)
{
    if (!metrics) return json_null();
    json_t *object =
        set_fields(make_object(ROW_COUNT_FIELDS, metrics), METRIC_FIELDS, &metrics->figures);
    object = set_value(set_fields(object, BINARY_METRIC_FIELDS, metrics), "weights",
                       make_string_or_null(metrics->weights));
    json_t *rows = json_array(), *by_class = json_array();
    for (int64_t k = 0; k < metrics->n_labels; k++) {
        json_t *row = json_array();
        for (int64_t j = 0; j < metrics->n_labels; j++)
            row = append_item(row, make_count(metrics->confusion[k * metrics->n_labels + j]));
        rows = append_item(rows, row);
        if (metrics->by_label)
            by_class =
                append_item(by_class, of_make_metrics_json(&metrics->by_label[k], includes_roc));
    }
    object = set_value(
        set_value(object, "labels", make_string_array(metrics->labels, metrics->n_labels)),
        "confusion", rows);
    object = set_value(object, "calibration",
                       make_object_array(of_risk_group_fields, metrics->groups, metrics->n_groups,
                                         sizeof *metrics->groups));
    if (includes_roc)
        object = set_value(
            object, "roc",
            make_object_array(ROC_FIELDS, metrics->roc, metrics->n_roc, sizeof *metrics->roc));
    return set_value(object, "by_label", by_class);
}

json_t *of_add_evaluation_json(json_t *result, const oddsfit_model *model)
{
    const oddsfit_validation *validation = model->validation;
    json_t *object = validation ? make_object(VALIDATION_FIELDS, validation) : json_null();
    if (validation)
        object = set_value(
            set_value(object, "corrected",
                      make_metric_values(&validation->corrected, validation->bootstraps > 0)),
            "cross_validated",
            make_metric_values(&validation->cross_validated, validation->folds > 0));
    result = set_value(result, "event_rate",
                       make_real(model->summary.event_rate > 0 ? model->summary.event_rate : NAN));
    return set_value(
        set_value(result, "metrics", of_make_metrics_json(model->metrics, model->plots)),
        "validation", object);
}

json_t *of_make_plots_json(const of_plots *plots)
{
    if (!plots) return json_null();
    json_t *effect_plots = json_array();
    for (int64_t k = 0; k < plots->effect_plot_count; k++) {
        const of_effect_plot *plot = &plots->effect_plots[k];
        json_t *entry = set_value(make_object(EFFECT_PLOT_FIELDS, plot), "points",
                                  make_object_array(EFFECT_POINT_FIELDS, plot->points,
                                                    plot->point_count, sizeof *plot->points));
        effect_plots = append_item(
            effect_plots, set_value(entry, "bins",
                                    make_object_array(EFFECT_BIN_FIELDS, plot->bins,
                                                      plot->bin_count, sizeof *plot->bins)));
    }
    json_t *object = set_value(json_object(), "n_omitted", json_integer(plots->omitted_plot_count));
    object = set_value(object, "steps",
                       make_object_array(LOSS_RECORD_FIELDS, plots->losses, plots->loss_count,
                                         sizeof(of_loss_record)));
    return set_value(object, "trends", effect_plots);
}

static bool read_metric_values(of_model_reader *reader, const json_t *object,
                               oddsfit_figures *values)
{
    if (!read_fields(reader, object, METRIC_FIELDS, values)) return false;
    if (isnan(values->log_loss)) values->log_loss = INFINITY; /* JSON has no infinity */
    return true;
}

static bool read_confusion(of_model_reader *reader, const json_t *rows, oddsfit_metrics *metrics)
{
    const int64_t count = metrics->n_labels = count_items(rows);
    double *cells = count >= 2 && count <= OF_MAX_CLASS_COUNT
                        ? OF_NEW(reader->pool, double, (count * count))
                        : nullptr;
    bool is_valid = (metrics->confusion = cells) != nullptr;
    for (int64_t k = 0; is_valid && k < count; k++)
        is_valid = read_reals(get_item(rows, k), count, false, cells + k * count);
    return is_valid;
}

/* Only the top level may have the one-versus-rest metrics of each class. `metrics` may be nullptr
 * after a failed allocation. */
static bool read_metrics(of_model_reader *reader, const json_t *object, bool allows_classes,
                         oddsfit_metrics *metrics)
{
    const char **labels = nullptr;
    const json_t *roc = json_object_get(object, "roc"),
                 *by_class = json_object_get(object, "by_label");
    if (!metrics || !read_fields(reader, object, ROW_COUNT_FIELDS, metrics) ||
        !read_metric_values(reader, object, &metrics->figures) ||
        !read_fields(reader, object, BINARY_METRIC_FIELDS, metrics) ||
        !read_confusion(reader, get_value(reader, object, "confusion"), metrics) ||
        count_items(get_value(reader, object, "labels")) != metrics->n_labels ||
        !read_strings(reader, get_value(reader, object, "labels"), &labels) ||
        !(metrics->groups =
              read_objects(reader, get_value(reader, object, "calibration"), of_risk_group_fields,
                           sizeof *metrics->groups, &metrics->n_groups)) ||
        (roc && !(metrics->roc = read_objects(reader, roc, ROC_FIELDS, sizeof *metrics->roc,
                                              &metrics->n_roc))))
        return false;
    metrics->labels = labels;
    const json_t *weights = get_value(reader, object, "weights");
    if (!json_is_null(weights) && !read_string(reader, weights, &metrics->weights)) return false;
    if (count_items(by_class) == 0) return json_is_array(by_class);
    oddsfit_metrics *class_metrics = OF_NEW(reader->pool, oddsfit_metrics, metrics->n_labels);
    bool is_valid = allows_classes && (metrics->by_label = class_metrics);
    for (int64_t k = 0; is_valid && k < metrics->n_labels; k++)
        is_valid = read_metrics(reader, get_item(by_class, k), false, &class_metrics[k]);
    return is_valid;
}

static bool read_validation(of_model_reader *reader, const json_t *object)
{
    if (json_is_null(object)) return true;
    oddsfit_validation *validation = reader->model->validation =
        OF_NEW(reader->pool, oddsfit_validation, 1);
    return validation && reader->model->metrics &&
           read_fields(reader, object, VALIDATION_FIELDS, validation) &&
           (!validation->bootstraps ||
            read_metric_values(reader, get_value(reader, object, "corrected"),
                               &validation->corrected)) &&
           (!validation->folds ||
            read_metric_values(reader, get_value(reader, object, "cross_validated"),
                               &validation->cross_validated));
}

/* Format 4 saves only bins that are large enough to publish; earlier formats saved every bin. */
static bool read_plots(of_model_reader *reader, const json_t *object)
{
    if (json_is_null(object)) return true;
    of_plots *plots = reader->model->plots = OF_NEW(reader->pool, of_plots, 1);
    if (!plots || !object) return false;
    if (!read_index(get_value(reader, object, "n_omitted"), 0, INT32_MAX,
                    &plots->omitted_plot_count))
        return false;
    plots->losses = read_objects(reader, get_value(reader, object, "steps"), LOSS_RECORD_FIELDS,
                                 sizeof(of_loss_record), &plots->loss_count);
    const json_t *list = get_value(reader, object, "trends");
    plots->effect_plots = read_objects(reader, list, EFFECT_PLOT_FIELDS, sizeof(of_effect_plot),
                                       &plots->effect_plot_count);
    bool is_valid = plots->losses && plots->effect_plots;
    for (int64_t k = 0; is_valid && k < plots->effect_plot_count; k++) {
        of_effect_plot *plot = &plots->effect_plots[k];
        is_valid =
            (plot->points =
                 read_objects(reader, get_value(reader, get_item(list, k), "points"),
                              EFFECT_POINT_FIELDS, sizeof *plot->points, &plot->point_count)) &&
            (plot->bins = read_objects(reader, get_value(reader, get_item(list, k), "bins"),
                                       EFFECT_BIN_FIELDS, sizeof *plot->bins, &plot->bin_count));
        plot->has_row_values = reader->version < 4 && !plot->is_factor;
        for (int64_t b = 0; is_valid && b < plot->bin_count; b++)
            plot->bins[b].group_size =
                reader->version < 4 ? plot->bins[b].weight : OF_MIN_GROUP_SIZE;
    }
    return is_valid;
}

bool of_read_evaluation(of_model_reader *reader, const json_t *document)
{
    if (reader->version < 3) return true;
    oddsfit_model *model = reader->model;
    const json_t *result = json_object_get(document, "result"),
                 *metrics = get_value(reader, result, "metrics");
    if (!json_is_null(metrics) &&
        !read_metrics(reader, metrics, true,
                      model->metrics = OF_NEW(reader->pool, oddsfit_metrics, 1)))
        return false;
    if (!read_real(get_value(reader, result, "event_rate"), true, &model->summary.event_rate))
        return false;
    model->summary.event_rate = fmax(0, model->summary.event_rate);
    if (model->summary.event_rate > 0 && !of_has_capability(&model->family, OF_EVENT_RATE))
        return false;
    return read_validation(reader, get_value(reader, result, "validation")) &&
           read_plots(reader, get_value(reader, document, "plots"));
}
