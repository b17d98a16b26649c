/* Writes and reads the inference in a result: the kinds of covariance and interval, term tests,
 * effects and diagnostics. */
#include "inference/variance.h"
#include "model/json_reading.h"
#include "model/json_writing.h"

static const of_json_field SAMPLING_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_summary, sampling_weights, BOOLEAN),
    OF_PUBLIC_FIELD(oddsfit_summary, n_clusters, INTEGER),
    {.key = nullptr}};

static const of_json_field TERM_TEST_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_term_test, name, TEXT),
    OF_PUBLIC_FIELD(oddsfit_term_test, df, INTEGER),
    OF_PUBLIC_FIELD(oddsfit_term_test, statistic, REAL),
    OF_PUBLIC_FIELD(oddsfit_term_test, p_value, REAL),
    {.key = nullptr}};

static const of_json_field INFLATION_FIELDS[] = {OF_PUBLIC_FIELD(oddsfit_inflation, name, TEXT),
                                                 OF_PUBLIC_FIELD(oddsfit_inflation, df, INTEGER),
                                                 OF_PUBLIC_FIELD(oddsfit_inflation, vif, REAL),
                                                 {.key = nullptr}};

static const of_json_field INFLUENCE_FIELDS[] = {
    OF_PUBLIC_FIELD(oddsfit_diagnostics, largest_leverage, REAL),
    OF_PUBLIC_FIELD(oddsfit_diagnostics, largest_cooks, REAL),
    OF_PUBLIC_FIELD(oddsfit_diagnostics, influential_row, INTEGER),
    {.key = nullptr}};

/* Indexed by oddsfit_interval, and by oddsfit_list. */
static const char *const INTERVAL_NAMES[] = {nullptr, "wald", "profile"};
static const char *const LIST_KEYS[OF_ESTIMATE_LIST_COUNT] = {
    "contrasts", "margins", "risks", "risk_differences", "risk_ratios", "crude"};

static json_t *make_test_array(const oddsfit_term_test *tests, int64_t count)
{
    return make_object_array(TERM_TEST_FIELDS, tests, count, sizeof *tests);
}

static json_t *make_diagnostics(const oddsfit_diagnostics *diagnostics)
{
    if (!diagnostics) return json_null();
    json_t *test = set_value(make_object(TERM_TEST_FIELDS, &diagnostics->hosmer_lemeshow), "groups",
                             make_object_array(of_risk_group_fields, diagnostics->groups,
                                               diagnostics->n_groups, sizeof *diagnostics->groups));
    json_t *object =
        set_value(json_object(), "inflation",
                  make_object_array(INFLATION_FIELDS, diagnostics->inflation, diagnostics->n_terms,
                                    sizeof *diagnostics->inflation));
    return set_fields(set_value(object, "hosmer_lemeshow", test), INFLUENCE_FIELDS, diagnostics);
}

json_t *of_add_inference_json(json_t *result, const oddsfit_model *model)
{
    const oddsfit_summary *summary = &model->summary;
    result = set_value(set_fields(result, SAMPLING_FIELDS, summary), "cluster",
                       make_string_or_null(summary->cluster));
    const of_variance_ops *estimator = of_get_variance_estimator(summary->covariance);
    result = set_value(result, "cov", make_string_or_null(estimator ? estimator->name : nullptr));
    result = set_value(result, "ci", make_string_or_null(INTERVAL_NAMES[summary->interval]));
    result = set_value(result, "term_tests",
                       make_test_array(summary->term_tests, summary->n_term_tests));
    result = set_value(result, "nonlinearity_tests",
                       make_test_array(summary->nonlinearity_tests, summary->n_nonlinearity_tests));
    for (int list = 0; list < OF_ESTIMATE_LIST_COUNT; list++) {
        const of_estimate_list *estimates = &model->estimate_lists[list];
        result = set_value(result, LIST_KEYS[list],
                           make_estimate_array(estimates->items, estimates->count));
    }
    return set_value(result, "diagnostics", make_diagnostics(model->diagnostics));
}

/* A null is read as ODDSFIT_COV_DEFAULT. */
static bool read_covariance_kind(const json_t *value, oddsfit_covariance *out)
{
    for (oddsfit_covariance kind = ODDSFIT_COV_MODEL; of_get_variance_estimator(kind); kind++)
        if (equals_string(value, of_get_variance_estimator(kind)->name)) *out = kind;
    return *out != ODDSFIT_COV_DEFAULT || json_is_null(value);
}

/* A null is read as ODDSFIT_CI_DEFAULT. */
static bool read_interval_kind(const json_t *value, oddsfit_interval *out)
{
    for (oddsfit_interval kind = ODDSFIT_CI_WALD; kind <= ODDSFIT_CI_PROFILE; kind++)
        if (equals_string(value, INTERVAL_NAMES[kind])) *out = kind;
    return *out != ODDSFIT_CI_DEFAULT || json_is_null(value);
}

static bool read_tests(of_model_reader *reader, const json_t *result, const char *key,
                       const oddsfit_term_test **tests, int64_t *count)
{
    return (*tests = read_objects(reader, get_value(reader, result, key), TERM_TEST_FIELDS,
                                  sizeof **tests, count)) != nullptr;
}

/* The crude estimates, if there are any, correspond to the coefficients other than intercepts. */
static bool read_estimate_list(of_model_reader *reader, const json_t *array, oddsfit_list list)
{
    const oddsfit_summary *summary = &reader->model->summary;
    bool is_valid = json_is_array(array) &&
                    (list != ODDSFIT_CRUDE || count_items(array) == 0 ||
                     (reader->model->terms.has_intercept &&
                      count_items(array) == summary->n_coefficients - summary->n_predictors));
    for (int64_t k = 0; is_valid && k < count_items(array); k++) {
        const char *name = json_string_value(get_value(reader, get_item(array, k), "name"));
        oddsfit_coefficient *estimate =
            name ? of_append_estimate(reader->model, list, name) : nullptr;
        is_valid =
            estimate && read_estimate(reader, get_item(array, k), ODDSFIT_UNDETERMINED, estimate);
    }
    return is_valid;
}

static bool read_diagnostics(of_model_reader *reader, const json_t *object)
{
    if (json_is_null(object)) return true;
    oddsfit_diagnostics *diagnostics = reader->model->diagnostics =
        OF_NEW(reader->pool, oddsfit_diagnostics, 1);
    const json_t *test = json_object_get(object, "hosmer_lemeshow");
    if (!diagnostics || !test) return false;
    diagnostics->inflation =
        read_objects(reader, get_value(reader, object, "inflation"), INFLATION_FIELDS,
                     sizeof *diagnostics->inflation, &diagnostics->n_terms);
    if (diagnostics->inflation)
        diagnostics->groups =
            read_objects(reader, get_value(reader, test, "groups"), of_risk_group_fields,
                         sizeof *diagnostics->groups, &diagnostics->n_groups);
    return diagnostics->groups &&
           read_fields(reader, test, TERM_TEST_FIELDS, &diagnostics->hosmer_lemeshow) &&
           read_fields(reader, object, INFLUENCE_FIELDS, diagnostics);
}

bool of_read_inference(of_model_reader *reader, const json_t *result)
{
    oddsfit_summary *summary = &reader->model->summary;
    if (!read_fields(reader, result, SAMPLING_FIELDS, summary) ||
        !read_covariance_kind(get_value(reader, result, "cov"), &summary->covariance) ||
        !read_interval_kind(get_value(reader, result, "ci"), &summary->interval))
        return false;
    const json_t *cluster = get_value(reader, result, "cluster");
    bool is_valid =
        (summary->covariance == ODDSFIT_COV_CLUSTERED
             ? read_string(reader, cluster, &summary->cluster)
             : json_is_null(cluster)) &&
        read_tests(reader, result, "term_tests", &summary->term_tests, &summary->n_term_tests) &&
        (summary->n_term_tests == 0 ||
         summary->n_term_tests ==
             reader->model->terms.term_count + reader->model->terms.numbered_column_count);
    if (!is_valid || reader->version < 3) return is_valid;
    for (int list = 0; is_valid && list < OF_ESTIMATE_LIST_COUNT; list++)
        is_valid = read_estimate_list(reader, get_value(reader, result, LIST_KEYS[list]),
                                      (oddsfit_list)list);
    return is_valid &&
           read_tests(reader, result, "nonlinearity_tests", &summary->nonlinearity_tests,
                      &summary->n_nonlinearity_tests) &&
           read_diagnostics(reader, get_value(reader, result, "diagnostics"));
}
