/* Compares each kernel of each instruction set with plain loops in long double. It uses no test
 * library, so that it can be cross-compiled on its own. Inputs have no padding, so ASan detects
 * overruns. */
#include "kernels/kernels.h"
#include "simulate.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = OF_PANEL_ROWS, MAX_SLOTS = 112, LEVEL_COUNT = 3, WIDTH = 32, MAX_VECTORS = 15 };

static int passed_count, failed_count;
static char context[128];

static void check_near(const char *quantity, double actual, long double expected,
                       long double tolerance)
{
    if (fabsl(actual - expected) <= tolerance) {
        passed_count++;
    } else if (failed_count++ < 20) {
        printf("%s, %s: actual %.17g, expected %.17Lg\n", context, quantity, actual, expected);
    }
}

typedef struct {
    const of_kernels *kernels;
    of_dense_block x;
    int64_t slot[MAX_SLOTS];
    double centre[MAX_SLOTS], scale[MAX_SLOTS], beta[MAX_SLOTS], root[MAX_ROWS], live[MAX_ROWS];
} fixture;

static long double get_centred_value(const fixture *data, int64_t i, int64_t j)
{
    return (long double)of_get_dense_value(&data->x, i, j) - data->centre[data->slot[j]];
}

static long double get_packed_value(const fixture *data, int64_t i, int64_t j)
{
    return get_centred_value(data, i, j) * data->scale[data->slot[j]] * data->root[i];
}

/* Every term is below 4 in magnitude, so a sum of n terms has an error of a few n epsilon. */
static void test_vector_products(const fixture *data)
{
    double eta[MAX_ROWS], sums[MAX_SLOTS] = {};
    data->kernels->multiply_vector(&data->x, data->centre, data->beta, 0.5, eta);
    data->kernels->multiply_transposed_vector(&data->x, data->centre, data->root, sums);
    for (int64_t i = 0; i < data->x.row_count; i++) {
        long double sum = 0.5;
        for (int64_t j = 0; j < data->x.column_count; j++)
            sum += get_centred_value(data, i, j) * data->beta[data->slot[j]];
        check_near("multiply_vector", eta[i], sum, 8 * DBL_EPSILON * (double)data->x.column_count);
    }
    for (int64_t j = 0; j < data->x.column_count; j++) {
        long double sum = 0;
        for (int64_t i = 0; i < data->x.row_count; i++)
            sum += get_centred_value(data, i, j) * data->root[i];
        check_near("multiply_transposed_vector", sums[data->slot[j]], sum,
                   8 * DBL_EPSILON * (double)data->x.row_count);
    }
}

/* Vector k is k + 1 times the fixture's. */
static void test_matrix_products(const fixture *data, int64_t count)
{
    static double beta[MAX_VECTORS][MAX_SLOTS], sums[MAX_VECTORS][MAX_SLOTS],
        eta[MAX_VECTORS][MAX_ROWS], weights[MAX_VECTORS][MAX_ROWS];
    double one_eta[MAX_ROWS], one_sums[MAX_SLOTS] = {};
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < MAX_SLOTS; j++)
            beta[k][j] = (double)(k + 1) * data->beta[j], sums[k][j] = 1;
        for (int64_t i = 0; i < MAX_ROWS; i++)
            weights[k][i] = (double)(k + 1) * data->root[i], eta[k][i] = 1;
    }
    data->kernels->multiply_vector(&data->x, data->centre, data->beta, 0, one_eta);
    data->kernels->multiply_transposed_vector(&data->x, data->centre, data->root, one_sums);
    data->kernels->multiply_vectors(&data->x, data->centre, (of_vectors){beta[0], count, MAX_SLOTS},
                                    (of_vectors){eta[0], count, MAX_ROWS});
    data->kernels->multiply_transposed_vectors(&data->x, data->centre,
                                               (of_vectors){weights[0], count, MAX_ROWS},
                                               (of_vectors){sums[0], count, MAX_SLOTS});
    for (int64_t k = 0; k < count; k++) {
        for (int64_t i = 0; i < data->x.row_count; i++)
            check_near("multiply_vectors", eta[k][i], 1 + (k + 1) * (long double)one_eta[i], 1e-11);
        for (int64_t j = 0; j < data->x.column_count; j++)
            check_near("multiply_transposed_vectors", sums[k][data->slot[j]],
                       1 + (k + 1) * (long double)one_sums[data->slot[j]], 1e-11);
    }
}

static void test_column_moments(const fixture *data)
{
    double first[MAX_SLOTS] = {}, second[MAX_SLOTS] = {};
    data->kernels->accumulate_moments(&data->x, data->centre, data->scale, data->root, first,
                                      second);
    for (int64_t j = 0; j < data->x.column_count; j++) {
        long double sum = 0, squares = 0;
        for (int64_t i = 0; i < data->x.row_count; i++)
            sum += get_packed_value(data, i, j), squares += get_packed_value(data, i, j) *
                                                            get_centred_value(data, i, j) *
                                                            data->scale[data->slot[j]];
        check_near("first moment", first[data->slot[j]], sum, 1e-12);
        check_near("second moment", second[data->slot[j]], squares, 1e-12);
    }
}

/* Row i has i entries, and small integers keep every sum exact. */
static void test_sparse_products(const of_kernels *kernels, int64_t count, bool is_float32)
{
    enum {
        ROWS = 20,
        COLUMNS = 23,
        ENTRIES = ROWS * (ROWS - 1) / 2,
        SIZE = COLUMNS * MAX_VECTORS + OF_SLOT_GROUP
    };
    int64_t start[ROWS + 1] = {};
    int32_t index[ENTRIES];
    float floats[ENTRIES];
    double doubles[ENTRIES], beta[SIZE], sums[SIZE] = {}, expected[SIZE] = {},
                                         eta[MAX_VECTORS][ROWS] = {{0}};
    for (int i = 0, at = 0; i < ROWS; start[++i] = at)
        for (int e = 0; e < i; e++, at++)
            index[at] = (7 * e + i) % COLUMNS, doubles[at] = floats[at] = (float)(at % 5 - 2);
    for (int j = 0; j < SIZE; j++) beta[j] = j % 11;
    const of_sparse_block x = {start, index, is_float32 ? (void *)floats : doubles, is_float32};
    kernels->multiply_sparse(&x, ROWS, beta, (of_vectors){eta[0], count, ROWS});
    kernels->multiply_transposed_sparse(&x, ROWS, (of_vectors){eta[0], count, ROWS}, sums);
    for (int64_t k = 0; k < count; k++) {
        for (int i = 0; i < ROWS; i++) {
            double sum = 0;
            for (int64_t at = start[i]; at < start[i + 1]; at++)
                sum += doubles[at] * beta[index[at] * count + k];
            for (int64_t at = start[i]; at < start[i + 1]; at++)
                expected[index[at] * count + k] += doubles[at] * sum;
            check_near("multiply_sparse", eta[k][i], sum, 0);
        }
    }
    for (int j = 0; j < SIZE; j++)
        check_near("multiply_transposed_sparse", sums[j], expected[j], 0);
}

/* Tolerances are relative, also where a row is nearly certain. The last class has eta = -infinity.
 */
static void test_multinomial_derivatives(const of_kernels *kernels, double size,
                                         int64_t class_count)
{
    enum { ROWS = 13, STRIDE = 16 };
    double eta[MAX_VECTORS][STRIDE] = {{0}}, p[MAX_VECTORS][STRIDE], predicted[MAX_VECTORS][STRIDE],
           residual[MAX_VECTORS][STRIDE], weights[ROWS];
    int32_t classes[ROWS];
    uint64_t state = 0;
    for (int i = 0; i < ROWS; i++) {
        classes[i] = i % (int)(class_count - 1), weights[i] = 1 + i;
        for (int64_t k = 0; k < class_count; k++)
            eta[k][i] = k == class_count - 1
                            ? -INFINITY
                            : size * (draw_uniform(&state) + (k == classes[i] && i % 3));
    }
    of_derivatives link = {.probability = p[0], .residual = residual[0]};
    kernels->evaluate_multinomial(
        &(of_outcome){.row_count = ROWS, .weights = weights, .classes = classes},
        (of_vectors){eta[0], class_count, STRIDE}, &link);
    kernels->compute_softmax((of_vectors){eta[0], class_count, STRIDE}, ROWS, predicted[0]);
    const double tolerance = 16 * DBL_EPSILON * (1 + size);
    long double loss = 0;
    for (int i = 0; i < ROWS; i++) {
        long double others = 0;
        for (int64_t k = 0; k < class_count; k++)
            others += k == classes[i] ? 0 : expl((long double)eta[k][i] - eta[classes[i]][i]);
        loss += weights[i] * log1pl(others);
        for (int64_t k = 0; k < class_count; k++) {
            const long double expected =
                expl((long double)eta[k][i] - eta[classes[i]][i]) / (1 + others);
            const long double slope =
                weights[i] * (k == classes[i] ? -others / (1 + others) : expected);
            check_near("softmax", predicted[k][i], expected, tolerance * expected);
            check_near("probability", p[k][i], expected, tolerance * expected);
            check_near("softmax residual", residual[k][i], slope, tolerance * fabsl(slope));
        }
    }
    check_near("softmax loss", link.loss, loss, tolerance * loss);
}

static void test_gram_matrix(const fixture *data, const of_panels *panels, double tolerance)
{
    static double sums[MAX_SLOTS * MAX_SLOTS];
    const int64_t stride = of_round_up(panels->slot_count, 2 * (int64_t)OF_SLOT_GROUP);
    memset(sums, 0, sizeof sums);
    data->kernels->accumulate_gram(panels, sums);
    for (int64_t j = 0; j < data->x.column_count; j++) {
        for (int64_t k = 0; k <= j; k++) {
            long double sum = 0;
            for (int64_t i = 0; i < data->x.row_count; i++)
                sum += get_packed_value(data, i, j) * get_packed_value(data, i, k);
            check_near("Gram matrix", sums[data->slot[j] * stride + data->slot[k]], sum, tolerance);
        }
    }
}

static void test_column_sums(const fixture *data, const of_panels *panels,
                             of_sparse_entries entries, const double *max_abs, double tolerance)
{
    double totals[MAX_SLOTS] = {}, by_level[LEVEL_COUNT * MAX_SLOTS] = {};
    data->kernels->accumulate_column_sums(panels, data->root, totals);
    data->kernels->scatter_rows(panels, &entries, 1, by_level);
    for (int64_t j = 0; j < data->x.column_count; j++) {
        long double sums[LEVEL_COUNT] = {}, expected_max = 0;
        for (int64_t i = 0; i < data->x.row_count; i++) {
            sums[entries.index[i]] += get_packed_value(data, i, j) * data->root[i];
            expected_max = fmaxl(expected_max, fabsl(get_centred_value(data, i, j)) *
                                                   data->scale[data->slot[j]] * data->live[i]);
        }
        check_near("max_abs", max_abs[data->slot[j]], expected_max, 4 * DBL_EPSILON);
        check_near("column sum", totals[data->slot[j]], sums[0] + sums[1] + sums[2], tolerance);
        for (int64_t level = 0; level < LEVEL_COUNT; level++)
            check_near("scatter", by_level[level * panels->slot_count + data->slot[j]], sums[level],
                       tolerance);
    }
}

static void test_squared_norms(const fixture *data, const of_panels *panels,
                               of_sparse_entries entries)
{
    static double matrix[(MAX_SLOTS + LEVEL_COUNT + 1) * WIDTH];
    uint64_t state = 1;
    for (size_t k = 0; k < sizeof matrix / sizeof *matrix; k++)
        matrix[k] = draw_uniform(&state) - 0.5;
    const int64_t width = WIDTH;
    const of_row_transform transform = {matrix, matrix + MAX_SLOTS * width,
                                        matrix + (MAX_SLOTS + LEVEL_COUNT) * width, width};
    double norm[MAX_ROWS];
    data->kernels->compute_squared_norms(
        panels, (of_sparse_entries[]){entries, {.multiplier = data->root}}, 2, &transform, norm);
    for (int64_t i = 0; i < data->x.row_count; i++) {
        long double squares = 0;
        for (int64_t k = 0; k < width; k++) {
            long double sum = data->root[i] * (transform.constant[k] +
                                               transform.sparse[entries.index[i] * width + k]);
            for (int64_t j = 0; j < data->x.column_count; j++)
                sum += get_packed_value(data, i, j) * transform.dense[data->slot[j] * width + k];
            squares += sum * sum;
        }
        check_near("norms", norm[i], squares, 1e-13 * squares);
    }
}

static void test_panel_kernels(const fixture *data, bool is_float32)
{
    static double values[MAX_SLOTS * (OF_PANEL_ROWS + 1)];
    double max_abs[MAX_SLOTS] = {};
    int32_t index[MAX_ROWS];
    for (int32_t i = 0; i < MAX_ROWS; i++) index[i] = i * i % LEVEL_COUNT;
    const of_panels panels = {values, data->x.row_count, of_count_slots(data->x.column_count),
                              is_float32};
    const double tolerance =
        16 * (is_float32 ? FLT_EPSILON : DBL_EPSILON) * (double)data->x.row_count;
    data->kernels->pack_panels(&data->x, data->centre, data->scale, data->root, data->live, &panels,
                               0, max_abs);
    test_gram_matrix(data, &panels, tolerance);
    test_column_sums(data, &panels, (of_sparse_entries){index, data->root}, max_abs, tolerance);
    if (!is_float32) test_squared_norms(data, &panels, (of_sparse_entries){index, data->root});
}

static void test_block_shape(const of_kernels *kernels, int64_t row_count, int64_t column_count,
                             bool is_row_major, bool is_float32)
{
    const size_t size = is_float32 ? sizeof(float) : sizeof(double);
    char *values = malloc((size_t)(row_count * column_count) * size);
    const void *column[MAX_SLOTS];
    uint64_t state = 7;
    fixture data = {.kernels = kernels,
                    .x = {.row_count = row_count,
                          .column_count = column_count,
                          .is_float32 = is_float32,
                          .column = is_row_major ? nullptr : column,
                          .first_row = values,
                          .row_stride = column_count,
                          .prefetch_offset = row_count}};
    for (int64_t k = 0; k < row_count * column_count; k++) {
        if (is_float32)
            ((float *)values)[k] = (float)(1000 + draw_uniform(&state));
        else
            ((double *)values)[k] = 1000 + draw_uniform(&state);
    }
    for (int64_t j = 0; j < column_count; j++) {
        const int64_t slot = data.slot[j] = of_get_slot(kernels, is_row_major, column_count, j);
        column[j] = values + (size_t)(j * row_count) * size;
        data.centre[slot] = 1000 + draw_uniform(&state), data.scale[slot] = 2,
        data.beta[slot] = draw_uniform(&state) - 0.5;
    }
    for (int64_t i = 0; i < row_count; i++)
        data.root[i] = draw_uniform(&state), data.live[i] = i % 3 != 1;
    snprintf(context, sizeof context, "%s, %d x %d, row-major %d, float32 %d", kernels->name,
             (int)row_count, (int)column_count, is_row_major, is_float32);
    test_vector_products(&data);
    test_column_moments(&data);
    for (int64_t count = 1; count <= MAX_VECTORS; count += count < 7 ? 1 : 8)
        test_matrix_products(&data, count);
    test_panel_kernels(&data, false);
    test_panel_kernels(&data, true);
    free(values);
}

static long double compute_softplus(long double eta)
{
    return fmaxl(eta, 0) + log1pl(expl(-fabsl(eta)));
}

/* Each result is within a few units in the last place, however small it is. */
static void test_logit_derivatives(const of_kernels *kernels, int64_t row_count, double size,
                                   bool is_weighted)
{
    static double eta[OF_BLOCK_ROWS], y[OF_BLOCK_ROWS], weights[OF_BLOCK_ROWS],
        out[7][OF_BLOCK_ROWS];
    const long double tolerance = 4 * DBL_EPSILON;
    uint64_t state = (uint64_t)row_count;
    memset(eta, 0, sizeof eta);
    for (int64_t i = 0; i < row_count; i++) {
        eta[i] = size * (0.5 + draw_uniform(&state) / 2) * (i % 2 ? 1 : -1);
        y[i] = size > 100
                   ? eta[i] > 0
                   : draw_uniform(&state) < 0.5; /* all predicted correctly, so the loss is tiny */
        weights[i] = is_weighted ? 3 * draw_uniform(&state) : 1;
    }
    of_derivatives link = {.residual = out[0], .curvature = out[1], .half_skew = out[2]};
    kernels->evaluate_binomial(OF_LINK_LOGIT,
                               &(of_outcome){.row_count = row_count,
                                             .successes = y,
                                             .weights = is_weighted ? weights : nullptr},
                               eta, &link);
    kernels->predict_binomial(OF_LINK_LOGIT, eta, row_count, out[3], out[6]);
    const double total = kernels->compute_root_weights(&link, row_count, 0, out[4], out[5]);
    snprintf(context, sizeof context, "%s, %d rows near %g, weighted %d", kernels->name,
             (int)row_count, size, is_weighted);
    long double loss = 0;
    for (int64_t i = 0; i < row_count; i++) {
        const long double mu = 1 / (1 + expl(-eta[i])), complement = 1 / (1 + expl(eta[i]));
        const long double residual = weights[i] * (y[i] > 0 ? -complement : mu),
                          curvature = weights[i] * mu * complement;
        check_near("residual", out[0][i], residual, tolerance * fabsl(residual));
        check_near("curvature", out[1][i], curvature, tolerance * curvature);
        check_near("half_skew", out[2][i], mu - 0.5, tolerance);
        check_near("sigmoid", out[3][i], mu, tolerance * mu);
        check_near("complement", out[6][i], complement, tolerance * complement);
        check_near("root", out[4][i], sqrtl(curvature), tolerance * sqrtl(curvature));
        loss += weights[i] * compute_softplus(y[i] > 0 ? -eta[i] : eta[i]);
    }
    check_near("loss", link.loss, loss, 16 * tolerance * loss);
    check_near("curvature sum", link.curvature_sum, total, 16 * tolerance * total);
}

/* Any finite log odds gives a probability in [0, 1] and a finite loss. */
static void test_logit_extremes(const of_kernels *kernels)
{
    const double eta[OF_ROW_GROUP] = {-DBL_MAX, DBL_MAX, -1e300, 750, -708, 0, -DBL_MIN, 1e-320};
    const double y[OF_ROW_GROUP] = {0, 1, 1, 0, 1, 0, 1, 0},
                 expected[OF_ROW_GROUP] = {0, 1, 0, 1, 0, 0.5, 0.5, 0.5};
    double out[4][OF_ROW_GROUP];
    of_derivatives link = {.residual = out[0], .curvature = out[1]};
    kernels->predict_binomial(OF_LINK_LOGIT, eta, OF_ROW_GROUP, out[2], out[3]);
    kernels->evaluate_binomial(
        OF_LINK_LOGIT, &(of_outcome){.row_count = OF_ROW_GROUP, .successes = y}, eta, &link);
    snprintf(context, sizeof context, "%s, extremes", kernels->name);
    for (int i = 0; i < OF_ROW_GROUP; i++) {
        check_near("sigmoid", out[2][i], expected[i], 0);
        check_near("residual", out[0][i], expected[i] - y[i], 0);
    }
    check_near("loss", link.loss, 1e300, 1e285);
}

/* The probability of the event and its complement, and their derivative, in long double. */
typedef struct {
    long double probability, complement, slope, log_slope_derivative;
} link_reference;

static link_reference compute_link_reference(of_link_id link, long double eta)
{
    if (link == OF_LINK_PROBIT)
        return (link_reference){erfcl(-eta / sqrtl(2)) / 2, erfcl(eta / sqrtl(2)) / 2,
                                expl(-eta * eta / 2) / sqrtl(2 * acosl(-1)), -eta};
    const long double t = expl(eta);
    return (link_reference){-expm1l(-t), expl(-t), t * expl(-t), 1 - t};
}

/* One row with 2 events and 3 non-events. Rounding eta^2 / 2 or exp(eta) changes the density by
 * that many units in the last place, so the relative tolerance grows with the exponent. */
static void test_link_accuracy(const of_kernels *kernels, of_link_id link, double value)
{
    const link_reference r = compute_link_reference(link, value);
    const long double tolerance = 16 * DBL_EPSILON * (1 + fabsl(value * r.log_slope_derivative));
    const long double event_hazard = r.slope / r.probability,
                      non_event_hazard = r.slope / r.complement;
    const long double log_p = r.probability < 0.5 ? logl(r.probability) : log1pl(-r.complement);
    const long double log_q = r.complement < 0.5 ? logl(r.complement) : log1pl(-r.probability);
    snprintf(context, sizeof context, "%s, link %d at %g", kernels->name, link, value);
    of_link_values values;
    kernels->evaluate_link(link, &value, 1, &values);
    check_near("log probability", values.log_probability, log_p, -tolerance * log_p);
    check_near("log complement", values.log_complement, log_q, -tolerance * log_q);
    check_near("event hazard", values.event_hazard, event_hazard, tolerance * event_hazard);

    const double eta[OF_ROW_GROUP] = {value};
    double first[OF_ROW_GROUP], second[OF_ROW_GROUP];
    kernels->predict_binomial(link, eta, 1, first, second);
    check_near("probability", first[0], r.probability, tolerance * r.probability);
    check_near("complement", second[0], r.complement, tolerance * r.complement);
    kernels->differentiate_link(link, eta, 1, first, second);
    check_near("slope", first[0], r.slope, tolerance * r.slope);
    check_near("second derivative", second[0], r.slope * r.log_slope_derivative,
               tolerance * r.slope * (1 + fabsl(r.log_slope_derivative)));

    const of_outcome outcome = {
        .row_count = 1, .successes = &(double){2}, .failures = &(double){3}};
    const long double observed = 2 * event_hazard * (event_hazard - r.log_slope_derivative) +
                                 3 * non_event_hazard * (non_event_hazard + r.log_slope_derivative);
    const long double expected_information = 5 * event_hazard * non_event_hazard;
    of_derivatives derivatives = {.residual = first, .curvature = second};
    kernels->evaluate_binomial(link, &outcome, eta, &derivatives);
    check_near("loss", derivatives.loss, -2 * log_p - 3 * log_q, tolerance * derivatives.loss);
    check_near("residual", derivatives.residual_sum, 3 * non_event_hazard - 2 * event_hazard,
               tolerance * (3 * non_event_hazard + 2 * event_hazard));
    // The reference subtracts 1 from a hazard near 1, which leaves an absolute error.
    check_near("observed information", second[0], observed,
               tolerance * observed + 8 * LDBL_EPSILON);
    derivatives.use_expected_information = true;
    kernels->evaluate_binomial(link, &outcome, eta, &derivatives);
    check_near("expected information", second[0], expected_information,
               tolerance * expected_information);
}

/* Infinite linear predictors give probabilities of 0 and 1, and NaN gives NaN. */
static void test_link_limits(const of_kernels *kernels, of_link_id link)
{
    const double eta[OF_ROW_GROUP] = {-INFINITY, INFINITY, -1e300, 1e300, -800, 800, nan("1954")};
    double probability[OF_ROW_GROUP], complement[OF_ROW_GROUP], slope[OF_ROW_GROUP],
        second_derivative[OF_ROW_GROUP];
    snprintf(context, sizeof context, "%s, limits of link %d", kernels->name, link);
    kernels->predict_binomial(link, eta, OF_ROW_GROUP, probability, complement);
    kernels->differentiate_link(link, eta, OF_ROW_GROUP, slope, second_derivative);
    for (int i = 0; i < 6; i++) {
        check_near("probability", probability[i], i % 2, 0);
        check_near("complement", complement[i], 1 - i % 2, 0);
        check_near("slope", slope[i], 0, 0);
        check_near("second derivative", second_derivative[i], 0, 0);
    }
    check_near("NaN", isnan(probability[6]) && isnan(complement[6]) && isnan(slope[6]), 1, 0);
}

static void test_kernel_set(const of_kernels *kernels)
{
    static const int64_t shapes[][2] = {{1, 1},   {3, 8},         {7, 9},   {8, 3},   {13, 15},
                                        {64, 16}, {MAX_ROWS, 23}, {37, 50}, {21, 101}};
    static const double sizes[] = {1e-9, 0.3, 1, 2, 8, 40, 700};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++)
        for (int variant = 0; variant < 4; variant++)
            if (variant < 2 || shapes[k][1] >= OF_MIN_ROW_MAJOR_WIDTH)
                test_block_shape(kernels, shapes[k][0], shapes[k][1], variant >= 2, variant % 2);
    for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++)
        for (int variant = 0; variant < 6; variant++)
            test_logit_derivatives(kernels, (int64_t[]){3, 77, OF_BLOCK_ROWS}[variant / 2],
                                   sizes[k], variant % 2);
    test_logit_extremes(kernels);
    for (int step = -370; step <= 370; step++) {
        test_link_accuracy(kernels, OF_LINK_PROBIT, step / 10.0);
        test_link_accuracy(kernels, OF_LINK_CLOGLOG, step < -200 ? 1.8 * step : step / 57.0);
    }
    for (int link = OF_LINK_LOGIT; link <= OF_LINK_CLOGLOG; link++) test_link_limits(kernels, link);
    for (int64_t count = 1; count <= MAX_VECTORS; count++) {
        snprintf(context, sizeof context, "%s, %d vectors", kernels->name, (int)count);
        test_sparse_products(kernels, count, count % 2);
        test_sparse_products(kernels, count, count % 2 == 0);
        if (count > 2) test_multinomial_derivatives(kernels, count % 2 ? 1 : 300, count);
    }
}

int main(int count, char **arguments)
{
    const bool only_list = count > 1 && strcmp(arguments[1], "--list") == 0;
    for (int index = 0; of_get_supported_kernels(index); index++) {
        puts(of_get_supported_kernels(index)->name);
        if (!only_list) test_kernel_set(of_get_supported_kernels(index));
    }
    if (!only_list) printf("%d checks passed, and %d failed\n", passed_count, failed_count);
    return failed_count > 0;
}
