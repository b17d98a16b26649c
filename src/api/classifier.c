/* Translates scikit-learn's conventions into calls of oddsfit_fit_arrays, and the resulting models
 * into dense points. The library differs from scikit-learn in three ways: its penalty is on the
 * mean loss, a multinomial model without a penalty has a reference class, and a class with zero
 * weight, which a fold or a bootstrap sample can contain, is an error. */
#include "api/option_queries.h"
#include "base/base.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The gap below the largest linear predictor for an absent class, as for any separated data. */
constexpr double ABSENT_CLASS_GAP = 30;
/* Relative to the mean weight; so small that rounding removes it from every sum. */
constexpr double NEGLIGIBLE_WEIGHT = 0x1p-60;

/* One call of oddsfit_fit_arrays, for a single lambda or for a path. */
typedef struct {
    oddsfit_arrays data;
    oddsfit_options options;
    const double *start; /* a point, or nullptr */
    int64_t point_count;
    double total_weight, min_weight;
    oddsfit_classifier_settings settings;
    of_pool *pool;
    oddsfit_error *error;
} classifier_problem;

static int64_t count_classes(const oddsfit_arrays *data)
{
    return data->labels ? data->n_labels : 2;
}

static int64_t count_point_rows(const oddsfit_arrays *data)
{
    return data->labels ? data->n_labels : 1;
}

static int64_t get_point_size(const oddsfit_arrays *data)
{
    return count_point_rows(data) * (1 + data->x.columns);
}

static int64_t get_class(const oddsfit_arrays *data, int64_t row)
{
    return data->labels ? data->labels[row] : data->classes[row];
}

/* Fills `row_count` rows with those of `start`, or with 0, and clips the slopes to the bounds. */
static void set_initial_rows(const oddsfit_arrays *data, const double *start, int64_t row_count,
                             double *rows)
{
    const int64_t width = 1 + data->x.columns;
    for (int64_t k = 0; k < row_count * width; k++) {
        const int64_t column = k % width - 1;
        rows[k] = start ? start[k] : 0;
        if (column >= 0 && data->lower) rows[k] = fmax(rows[k], data->lower[column]);
        if (column >= 0 && data->upper) rows[k] = fmin(rows[k], data->upper[column]);
    }
}

/* Subtracts the mean over the rows from each of the first `column_count` columns of a point. */
static void centre_columns(double *point, int64_t row_count, int64_t width, int64_t column_count)
{
    for (int64_t j = 0; j < column_count; j++) {
        double sum = 0;
        for (int64_t k = 0; k < row_count; k++) sum += point[k * width + j];
        for (int64_t k = 0; k < row_count; k++) point[k * width + j] -= sum / (double)row_count;
    }
}

/* Returns the start in the library's layout: without the intercepts if the model has none, and
 * relative to the first class if that is the reference. */
static const double *convert_start(const classifier_problem *problem, bool has_reference_class)
{
    const oddsfit_arrays *data = &problem->data;
    const int64_t width = 1 + data->x.columns;
    double *coefficients = OF_NEW(problem->pool, double, get_point_size(data));
    int64_t count = 0;
    for (int64_t k = has_reference_class; coefficients && k < count_point_rows(data); k++)
        for (int64_t j = data->no_intercept; j < width; j++)
            coefficients[count++] =
                problem->start[k * width + j] - (has_reference_class ? problem->start[j] : 0);
    return coefficients;
}

/* Converts, in place, the library's coefficients at the start of `point` into a point. */
static void expand_point(const oddsfit_arrays *data, bool has_reference_class, double *point)
{
    const int64_t width = 1 + data->x.columns, fitted_width = width - data->no_intercept,
                  row_count = count_point_rows(data);
    if (!has_reference_class && !data->no_intercept) return;
    for (int64_t k = row_count - 1; k >= has_reference_class; k--) {
        memmove(point + k * width + data->no_intercept,
                point + (k - has_reference_class) * fitted_width,
                (size_t)fitted_width * sizeof *point);
        if (data->no_intercept) point[k * width] = 0;
    }
    if (!has_reference_class) return;
    memset(point, 0, (size_t)width * sizeof *point);
    centre_columns(point, row_count, width, width);
}

/* Copies the coefficients at each lambda from the model into `fit`, with the convergence status. */
static void extract_points(const classifier_problem *problem, bool has_reference_class,
                           oddsfit_classifier_fit *fit)
{
    const oddsfit_summary *summary = oddsfit_model_summary(fit->model);
    const oddsfit_path *path = oddsfit_model_path(fit->model);
    const int64_t size = get_point_size(&problem->data);
    for (int64_t k = 0; k < problem->point_count; k++) {
        double *point = fit->points + k * size;
        if (path) {
            const oddsfit_path_point *sparse = &path->points[k];
            memset(point, 0, (size_t)size * sizeof *point);
            for (int64_t entry = 0; entry < sparse->n_entries; entry++)
                point[sparse->indices[entry]] = sparse->estimates[entry];
        } else {
            oddsfit_model_finite_point(fit->model, point);
        }
        expand_point(&problem->data, has_reference_class, point);
        fit->iterations[k] = (int32_t)(path ? path->points[k].iterations : summary->iterations);
    }
    fit->converged = summary->converged;
    fit->separated = summary->separated;
}

/* For data in which every class has weight. */
static oddsfit_status fit_all_classes(const classifier_problem *problem,
                                      oddsfit_classifier_fit *fit)
{
    oddsfit_arrays data = problem->data;
    const bool has_reference_class = data.labels && !of_has_penalty(&problem->options);
    if (has_reference_class && (data.lower || data.upper))
        return OF_FAIL(problem->error, ODDSFIT_BAD_ARGUMENT,
                       "with more than two classes, bounds need a penalty, as only the differences "
                       "between the classes' coefficients are determined without one; pass a "
                       "finite C");
    data.start = problem->start ? convert_start(problem, has_reference_class) : nullptr;
    if (problem->pool->has_failed) return of_fail_no_memory(problem->error);
    OF_TRY(oddsfit_fit_arrays(&data, &problem->options, &fit->model, problem->error));
    extract_points(problem, has_reference_class, fit);
    return ODDSFIT_OK;
}

/* Fits a multinomial model to the `present_count` classes that have weight, and copies its rows
 * into the points of `fit`. */
static oddsfit_status fit_present_classes(const classifier_problem *problem, int64_t present_count,
                                          oddsfit_classifier_fit *fit)
{
    const oddsfit_arrays *data = &problem->data;
    const int64_t width = 1 + data->x.columns, class_count = data->n_labels;
    const size_t row_bytes = (size_t)width * sizeof(double);
    of_pool *pool = problem->pool;
    int32_t *index_map = OF_NEW(pool, int32_t, class_count),
            *classes = OF_NEW(pool, int32_t, data->x.rows);
    const char **names = OF_NEW(pool, const char *, present_count);
    double *start = OF_NEW(pool, double, (present_count * width)), *points = fit->points,
           *reduced_points = OF_NEW(pool, double, (problem->point_count * present_count * width));
    if (pool->has_failed) return of_fail_no_memory(problem->error);
    /* The rows of an absent class have zero weight, so they may join any class. */
    for (int32_t k = 0, count = 0; k < class_count; k++) {
        index_map[k] = fit->is_absent[k] ? (int32_t)of_max(count - 1, 0) : count++;
        if (fit->is_absent[k]) continue;
        if (data->label_names) names[index_map[k]] = data->label_names[k];
        if (problem->start)
            memcpy(start + index_map[k] * width, problem->start + k * width, row_bytes);
    }
    for (int64_t i = 0; i < data->x.rows; i++) classes[i] = index_map[data->labels[i]];

    classifier_problem reduced = *problem;
    reduced.data.labels = classes;
    reduced.data.n_labels = present_count;
    reduced.data.label_names = data->label_names ? names : nullptr;
    reduced.start = problem->start ? start : nullptr;
    fit->points = reduced_points;
    const oddsfit_status status = fit_all_classes(&reduced, fit);
    fit->points = points;
    for (int64_t row = 0; row < problem->point_count * class_count; row++)
        if (!fit->is_absent[row % class_count])
            memcpy(points + row * width,
                   reduced_points +
                       (row / class_count * present_count + index_map[row % class_count]) * width,
                   row_bytes);
    return status;
}

/* `point` has a row for each class, also for a binary response. Lowers the intercepts of the absent
 * classes, which must be 0, until their linear predictors are ABSENT_CLASS_GAP below the largest
 * one in every row, and centres the intercepts. `eta` is scratch for rows times classes. */
static oddsfit_status lower_absent_intercepts(const classifier_problem *problem,
                                              const bool *is_absent, double *point, double *eta)
{
    const oddsfit_arrays *data = &problem->data;
    const int64_t width = 1 + data->x.columns, class_count = count_classes(data);
    oddsfit_options options;
    oddsfit_options_init(&options, sizeof options);
    options.threads = problem->options.threads;
    options.progress = problem->options.progress;
    options.progress_context = problem->options.progress_context;
    OF_TRY(oddsfit_predict_softmax(point, class_count, &data->x, &options,
                                   (oddsfit_scores){.log_odds = eta}, problem->error));
    double max_excess = -INFINITY;
    for (int64_t i = 0; i < data->x.rows; i++) {
        double max_eta[2] = {-INFINITY, -INFINITY}; /* of the present and the absent classes */
        for (int64_t k = 0; k < class_count; k++)
            max_eta[is_absent[k]] = fmax(max_eta[is_absent[k]], eta[i * class_count + k]);
        max_excess = fmax(max_excess, max_eta[1] - max_eta[0]);
    }
    for (int64_t k = 0; k < class_count; k++)
        if (is_absent[k]) point[k * width] = -ABSENT_CLASS_GAP - max_excess;
    centre_columns(point, class_count, width, 1);
    return ODDSFIT_OK;
}

/* For a model with intercepts, in which the classes of fit->is_absent have zero weight. */
static oddsfit_status fit_with_absent_classes(const classifier_problem *problem,
                                              int64_t present_count, oddsfit_classifier_fit *fit)
{
    const oddsfit_arrays *data = &problem->data;
    const int64_t width = 1 + data->x.columns, size = get_point_size(data);
    if (problem->settings.x_on_device)
        return OF_FAIL(problem->error, ODDSFIT_BAD_DATA,
                       "a class with zero weight needs X on the host; copy it from the GPU");
    double *eta = OF_NEW(problem->pool, double, (data->x.rows * count_classes(data))),
           *binary_rows = OF_NEW(problem->pool, double, (2 * width));
    if (problem->pool->has_failed) return of_fail_no_memory(problem->error);
    set_initial_rows(data, nullptr, problem->point_count * count_point_rows(data), fit->points);
    if (present_count > 1) OF_TRY(fit_present_classes(problem, present_count, fit));
    for (int64_t k = 0; k < problem->point_count; k++) {
        double *point = fit->points + k * size;
        if (data->labels) {
            OF_TRY(lower_absent_intercepts(problem, fit->is_absent, point, eta));
            continue;
        }
        binary_rows[0] = 0;
        memcpy(binary_rows + width, point, (size_t)width * sizeof *point);
        OF_TRY(lower_absent_intercepts(problem, fit->is_absent, binary_rows, eta));
        point[0] = binary_rows[width] - binary_rows[0];
    }
    return ODDSFIT_OK;
}

/* Sets is_absent[k] to whether class k has zero weight, and counts the other classes. */
static oddsfit_status find_absent_classes(const classifier_problem *problem, bool *is_absent,
                                          int64_t *present_count)
{
    const oddsfit_arrays *data = &problem->data;
    const int64_t class_count = count_classes(data);
    for (int64_t k = 0; k < class_count; k++) is_absent[k] = true;
    for (int64_t i = 0; i < data->x.rows; i++) {
        const int64_t class_index = get_class(data, i);
        if (class_index < 0 || class_index >= class_count)
            return OF_FAIL(problem->error, ODDSFIT_BAD_DATA,
                           "row %" PRId64 " has class %" PRId64 ", but there are %" PRId64
                           " classes, numbered from 0",
                           i, class_index, class_count);
        if (data->weights[i] > 0) is_absent[class_index] = false;
    }
    *present_count = 0;
    for (int64_t k = 0; k < class_count; k++) *present_count += !is_absent[k];
    return ODDSFIT_OK;
}

/* Without intercepts, the penalised optimum is finite even if a class has zero weight, and a
 * negligible weight for that class does not move it. */
static void add_negligible_weights(classifier_problem *problem, const bool *is_absent)
{
    oddsfit_arrays *data = &problem->data;
    double *weights = OF_NEW(problem->pool, double, data->x.rows);
    const double weight = NEGLIGIBLE_WEIGHT * (problem->total_weight / (double)data->x.rows);
    for (int64_t i = 0; weights && i < data->x.rows; i++)
        weights[i] = is_absent[get_class(data, i)] ? weight : data->weights[i];
    data->weights = weights;
}

/* Fits options.lambda, or each of options.lambdas. */
static oddsfit_status fit_problem(classifier_problem problem, oddsfit_classifier_fit *fit)
{
    const oddsfit_arrays *data = &problem.data;
    const int64_t class_count = count_classes(data);
    if (problem.settings.no_iterations) {
        for (int64_t k = 0; k < problem.point_count; k++)
            set_initial_rows(data, problem.start, count_point_rows(data),
                             fit->points + k * get_point_size(data));
        fit->converged = false;
        return ODDSFIT_OK;
    }
    if (problem.min_weight != 0 || problem.options.standard_errors)
        return fit_all_classes(&problem, fit);
    int64_t present_count = 0;
    OF_TRY(find_absent_classes(&problem, fit->is_absent, &present_count));
    if (present_count < class_count && !data->no_intercept)
        return fit_with_absent_classes(&problem, present_count, fit);
    if (present_count < class_count && of_has_penalty(&problem.options))
        add_negligible_weights(&problem, fit->is_absent);
    memset(fit->is_absent, 0, (size_t)class_count * sizeof *fit->is_absent);
    return fit_all_classes(&problem, fit);
}

static oddsfit_status fit_single_point(classifier_problem problem, double lambda,
                                       oddsfit_classifier_fit *fit)
{
    problem.point_count = 1;
    problem.options.path = false;
    problem.options.lambda = lambda;
    if (lambda == 0) {
        problem.options.l1_ratio = 0;
        problem.data.penalty_factors = nullptr;
    }
    return fit_problem(problem, fit);
}

static void free_model(oddsfit_classifier_fit *fit)
{
    oddsfit_model_free(fit->model);
    fit->model = nullptr;
}

/* A path of the library cannot contain lambda = 0, so that point is fitted separately. */
static oddsfit_status fit_path(const classifier_problem *problem, const double *lambdas,
                               oddsfit_classifier_fit *fit)
{
    const int64_t count = problem->point_count, size = get_point_size(&problem->data);
    const size_t point_bytes = (size_t)size * sizeof(double);
    double *positive_lambdas = OF_NEW(problem->pool, double, count);
    if (!positive_lambdas) return of_fail_no_memory(problem->error);
    int64_t positive_count = 0;
    for (int64_t k = 0; k < count; k++)
        if (lambdas[k] > 0) positive_lambdas[positive_count++] = lambdas[k];

    int32_t unpenalised_iterations = 0;
    oddsfit_classifier_fit unpenalised = {
        .iterations = &unpenalised_iterations, .is_absent = fit->is_absent, .converged = true};
    if (positive_count < count) {
        unpenalised.points = OF_NEW(problem->pool, double, size);
        if (!unpenalised.points) return of_fail_no_memory(problem->error);
        const oddsfit_status status = fit_single_point(*problem, 0, &unpenalised);
        free_model(&unpenalised);
        OF_TRY(status);
    }
    classifier_problem penalised = *problem;
    penalised.options.lambdas = positive_lambdas;
    penalised.options.n_lambdas = penalised.point_count = positive_count;
    if (positive_count > 0) OF_TRY(fit_problem(penalised, fit));
    if (!unpenalised.points) return ODDSFIT_OK;
    fit->converged = fit->converged && unpenalised.converged;

    /* Moves the penalised points to their indices, from the last, and fills the gaps. */
    for (int64_t k = count - 1, source = positive_count - 1; k > source; k--) {
        const bool is_penalised = lambdas[k] > 0;
        memcpy(fit->points + k * size,
               is_penalised ? fit->points + source * size : unpenalised.points, point_bytes);
        fit->iterations[k] = is_penalised ? fit->iterations[source--] : unpenalised_iterations;
    }
    return ODDSFIT_OK;
}

/* Gives the rows outside the training set a weight of 0, so that x is not copied. */
static oddsfit_status apply_training_rows(classifier_problem *problem)
{
    const oddsfit_classifier_settings *settings = &problem->settings;
    oddsfit_arrays *data = &problem->data;
    double *weights = OF_NEW(problem->pool, double, data->x.rows);
    if (!weights) return of_fail_no_memory(problem->error);
    for (int64_t k = 0; k < settings->n_training_rows; k++) {
        const int64_t row = settings->training_rows[k];
        if (row < 0 || row >= data->x.rows)
            return OF_FAIL(problem->error, ODDSFIT_BAD_ARGUMENT,
                           "training_rows[%" PRId64 "] is %" PRId64 ", but x has %" PRId64 " rows",
                           k, row, data->x.rows);
        weights[row]++;
    }
    for (int64_t i = 0; data->weights && i < data->x.rows; i++) weights[i] *= data->weights[i];
    data->weights = weights;
    return ODDSFIT_OK;
}

/* Sets total_weight and min_weight. */
static oddsfit_status summarise_weights(classifier_problem *problem)
{
    const double *weights = problem->data.weights;
    const int64_t row_count = problem->data.x.rows;
    double total = weights ? 0 : (double)row_count, minimum = 1;
    if (weights) {
#pragma omp simd reduction(+ : total) reduction(min : minimum)
        for (int64_t i = 0; i < row_count; i++) {
            total += weights[i];
            minimum = weights[i] < minimum ? weights[i] : minimum;
        }
    }
    problem->total_weight = total;
    problem->min_weight = minimum;
    if (total > 0 && minimum >= 0 && isfinite(total)) return ODDSFIT_OK;
    if (total == 0 && problem->settings.training_rows)
        return OF_FAIL(problem->error, ODDSFIT_BAD_DATA,
                       "a training set of cv has no row with a weight; use other folds");
    return OF_FAIL(problem->error, ODDSFIT_BAD_DATA,
                   "the total weight is %g; weights must not be negative, and their sum must be "
                   "positive and finite",
                   total);
}

static oddsfit_status compute_lambdas(const classifier_problem *problem, double *lambdas)
{
    for (int64_t k = 0; k < problem->point_count; k++) {
        const double inverse_penalty = problem->settings.inverse_penalties[k];
        lambdas[k] = 1 / inverse_penalty / problem->total_weight;
        if (!(inverse_penalty > 0) || isinf(lambdas[k]))
            return OF_FAIL(problem->error, ODDSFIT_BAD_ARGUMENT,
                           "C=%g is too small for a total weight of %g; increase either",
                           inverse_penalty, problem->total_weight);
    }
    return ODDSFIT_OK;
}

static oddsfit_status fit_classifier(classifier_problem *problem, oddsfit_classifier_fit *fit)
{
    memset(fit->iterations, 0, (size_t)problem->point_count * sizeof *fit->iterations);
    memset(fit->is_absent, 0, (size_t)count_classes(&problem->data) * sizeof *fit->is_absent);
    if (problem->settings.training_rows) OF_TRY(apply_training_rows(problem));
    OF_TRY(summarise_weights(problem));
    double *lambdas = OF_NEW(problem->pool, double, problem->point_count);
    if (!lambdas) return of_fail_no_memory(problem->error);
    OF_TRY(compute_lambdas(problem, lambdas));
    return problem->options.path ? fit_path(problem, lambdas, fit)
                                 : fit_single_point(*problem, lambdas[0], fit);
}

/* Returns a message, or nullptr if the arguments are valid. oddsfit_fit_arrays checks the rest. */
static const char *find_argument_error(const oddsfit_arrays *data,
                                       const oddsfit_classifier_settings *settings,
                                       const oddsfit_options *options,
                                       const oddsfit_classifier_fit *fit)
{
    if (data->labels ? data->n_labels < 2 : !data->classes)
        return "the response must be data->classes, or data->labels with at least 2 classes";
    if (data->x.rows < 1 || data->x.columns < 0) return "x has no rows, or a negative column count";
    if (!settings->inverse_penalties || settings->n_points < 1 ||
        (settings->n_points > 1 && !options->path))
        return "inverse_penalties must have one value or, with options->path, at least one";
    if (options->folds) return "options->folds must be 0; use training_rows";
    if (!fit || !fit->points || !fit->iterations || !fit->is_absent)
        return "the caller must allocate points, iterations and is_absent";
    return nullptr;
}

/* Copies a struct that starts with its size, which an earlier release may have declared with fewer
 * fields, over the defaults in `copy`. Returns false if it is nullptr, or its size is invalid. */
static bool copy_versioned(void *copy, const void *original, size_t size)
{
    const size_t original_size = original ? *(const size_t *)original : 0;
    if (original_size <= sizeof size || original_size > size) return false;
    memcpy(copy, original, original_size);
    *(size_t *)copy = size;
    return true;
}

oddsfit_status oddsfit_fit_classifier(const oddsfit_arrays *data,
                                      const oddsfit_classifier_settings *settings,
                                      const oddsfit_options *options, oddsfit_classifier_fit *out,
                                      oddsfit_error *error)
{
    if (out) out->model = nullptr;
    of_pool pool = {};
    classifier_problem problem = {.pool = &pool, .error = error};
    oddsfit_options_init(&problem.options, sizeof problem.options);
    if (!copy_versioned(&problem.data, data, sizeof *data) ||
        !copy_versioned(&problem.settings, settings, sizeof *settings) ||
        (options && !copy_versioned(&problem.options, options, sizeof *options)))
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "data, settings and options must each have their `size` set");
    const char *message =
        find_argument_error(&problem.data, &problem.settings, &problem.options, out);
    if (message) return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT, "%s", message);
    problem.start = problem.settings.start;
    problem.point_count = problem.settings.n_points;
    problem.options.lambda = 0;
    problem.options.lambdas = nullptr;
    problem.options.n_lambdas = 0;
    out->converged = true;
    out->separated = false;
    const oddsfit_status status = fit_classifier(&problem, out);
    if (status != ODDSFIT_OK || problem.options.path) free_model(out);
    of_free_pool(&pool);
    return status;
}
