/* One pass over the rows serves a batch of scenarios. By the chain rule, the gradient of an average
 * is X'J, where J is the Jacobian of the rows' values in the linear predictors. One matrix product
 * computes this with the observed X for the whole batch, and the entries of the columns that a
 * scenario changes are then corrected. */
#include "effects/scenario_averages.h"

#include "backend/accumulators.h"
#include "effects/separation_limit.h"
#include "family/probability_derivatives.h"
#include "linalg/algebra.h"

constexpr int MAX_CLASS_COUNT = 32;
constexpr int64_t MAX_BATCH_VECTORS = 64; // of the Jacobians, unless one scenario has more
constexpr int64_t MIN_THREAD_WORK = 100'000;
constexpr int64_t WORK_PER_CANCELLATION_CHECK = 1 << 27;
constexpr int64_t STRIDE = OF_VECTOR_STRIDE;

/* A design, or a part of one, with the model's coefficients for its columns. */
typedef struct {
    of_source source;
    const int64_t *columns; // the model's column for each of the source's; null if they are equal
    of_column_layout layout;
    of_packed_vectors beta;
} packed_design;

typedef struct {
    of_scenario scenario;
    packed_design *replaced, *replacement; // those of `scenario`, or null
    bool *is_replaced;                     // for each column; only under separation
    oddsfit_state *state;                  // of the limit under separation
} packed_scenario;

/* The buffers and the sums of one thread. */
typedef struct {
    void *block_scratch, *partial_block_scratch;
    double *weights; // each row's trials

    /* A vector for each class, of which the first is 0 in the four of eta. */
    double *observed_eta;
    double *limit_eta;     // its limit under separation
    double *unchanged_eta; // its part from the columns that are not replaced
    double *scenario_eta, *observed_probabilities, *scenario_probabilities;

    double *direction;            // the derivative of each linear predictor
    double *slopes;               // the derivative of each target's probability
    double *jacobians;            // J of every scenario
    double *probability_jacobian; // of `observed_probabilities`

    of_gradient_accumulator observed_sums, *replacement_sums;
    double total_weight, *value_sums;

    /* The block's coded terms as sparse rows, which are faster to multiply by many vectors. */
    int64_t *row_starts;
    int32_t *entry_indices;
    double *entry_values;
} thread_workspace;

typedef struct {
    const oddsfit_model *model;
    const of_task *task;
    of_separation_limit *limit; // null unless the model is separated
    oddsfit_state *states;      // of each scenario's targets in turn
    of_pool pool;
    int64_t class_count, predictor_count, target_count;
    int64_t jacobian_size; // the vectors in the Jacobian of one scenario
    packed_design *observed;
    of_source summed_source; // `observed`, perhaps with sparse rows in place of coded terms
    of_column_layout summed_layout;
    int64_t scenario_count;
    packed_scenario scenarios[MAX_BATCH_VECTORS];
    int workspace_count;
    thread_workspace *workspaces;
} scenario_batch;

/* Lays out `source` for the kernels, with the model's coefficients for its `columns`. */
static oddsfit_status pack_design(scenario_batch *batch, const of_source *source,
                                  const int64_t *columns, packed_design **out)
{
    const oddsfit_model *model = batch->model;
    const int64_t model_column_count = model->summary.n_coefficients / batch->predictor_count;
    packed_design *design = *out = OF_NEW(&batch->pool, packed_design, 1);
    double *beta = OF_NEW(&batch->pool, double, (batch->predictor_count * source->column_count));
    if (batch->pool.has_failed) return of_fail_no_memory(batch->task->error);
    *design = (packed_design){.source = *source, .columns = columns};
    design->source.class_count = model->summary.n_labels;
    OF_TRY(
        of_init_column_layout(&design->layout, &design->source, &batch->pool, batch->task->error));
    design->beta = of_create_packed_vectors(&design->layout, batch->predictor_count, &batch->pool);
    if (batch->pool.has_failed) return of_fail_no_memory(batch->task->error);
    for (int64_t m = 0; m < batch->predictor_count; m++)
        for (int64_t j = 0; j < source->column_count; j++)
            beta[m * source->column_count + j] =
                model->beta[m * model_column_count + (columns ? columns[j] : j)];
    of_pack_coefficients(&design->beta, &design->layout, beta);
    return ODDSFIT_OK;
}

/* Reads `block` from `design`, and writes X beta + offset for each linear predictor to `out`. */
static void read_and_multiply(const packed_design *design, int64_t first_row, int64_t max_row_count,
                              void *scratch, of_block *block, double *out)
{
    design->source.read_block(&design->source, first_row, max_row_count, scratch, block);
    of_multiply_block(&design->layout, &design->beta, block, block->outcome.offset, out);
}

/* Returns the offset of the first target class in a buffer that has a vector for each class. */
static int64_t get_target_offset(const scenario_batch *batch)
{
    return (batch->class_count - batch->target_count) * STRIDE;
}

/* Writes the `probabilities` at `eta`. Both have a vector for each class. */
static of_probability_block predict_probabilities(const scenario_batch *batch,
                                                  const thread_workspace *workspace, double *eta,
                                                  int64_t row_count, double *probabilities)
{
    const of_probability_block block = {
        .family = &batch->model->family,
        .kernels = batch->observed->layout.kernels,
        .row_count = row_count,
        .eta = {eta + get_target_offset(batch), batch->target_count, STRIDE},
        .probabilities = probabilities,
        .weights = workspace->weights};
    of_predict_block(block.family, block.kernels, block.eta, row_count, probabilities);
    return block;
}

/* Scenarios need the finite linear predictors, so a limit under separation is applied to a copy. */
static of_probability_block predict_observed_rows(const scenario_batch *batch,
                                                  const thread_workspace *workspace,
                                                  const of_block *block)
{
    double *eta = workspace->observed_eta;
    if (batch->limit) {
        const of_design_rows rows = {
            .source = &batch->observed->source, .block = block, .unit_column = -1};
        of_copy_vector(batch->class_count * STRIDE, eta, workspace->limit_eta);
        eta = workspace->limit_eta;
        of_apply_separation_limit(batch->limit, &rows, eta, STRIDE);
    }
    return predict_probabilities(batch, workspace, eta, block->dense.row_count,
                                 workspace->observed_probabilities);
}

/* The kernels read whole row groups, so a Jacobian must be zero after the last row. */
static void clear_row_padding(const scenario_batch *batch, int64_t row_count, double *jacobian)
{
    for (int64_t k = 0; k < batch->jacobian_size; k++, jacobian += STRIDE)
        for (int64_t i = row_count; i < of_round_up(row_count, OF_ROW_GROUP); i++) jacobian[i] = 0;
}

/* Adds a derivative scenario's terms for one block, except X'J. Returns the targets' values. The
 * slopes also depend on beta through the direction, which adds the design's derivative times the
 * Jacobian of the probabilities to the gradient. */
static const double *evaluate_derivative(const scenario_batch *batch,
                                         const thread_workspace *workspace, int64_t index,
                                         int64_t first_row, const of_probability_block *observed,
                                         double *jacobian)
{
    const packed_scenario *packed = &batch->scenarios[index];
    const int64_t row_count = observed->row_count;
    if (packed->replacement) {
        of_block block;
        read_and_multiply(packed->replacement, first_row, row_count,
                          workspace->partial_block_scratch, &block, workspace->direction);
        of_compute_probability_jacobian(observed, workspace->probability_jacobian);
        clear_row_padding(batch, row_count, workspace->probability_jacobian);
        of_accumulate_columns(&workspace->replacement_sums[index], &packed->replacement->layout,
                              &block, workspace->probability_jacobian);
    } else {
        for (int64_t m = 0; m < batch->predictor_count; m++)
            for (int64_t i = 0; i < row_count; i++)
                workspace->direction[m * STRIDE + i] = m == packed->scenario.column;
    }
    of_compute_probability_slopes(observed, workspace->direction, workspace->slopes, jacobian);
    clear_row_padding(batch, row_count, jacobian);
    return workspace->slopes;
}

/* Sets workspace->scenario_eta, and reads the replacement's rows, if any, into `replacement_block`.
 * Consecutive scenarios that replace the same columns share workspace->unchanged_eta. */
static void compute_scenario_eta(const scenario_batch *batch, const thread_workspace *workspace,
                                 const packed_scenario *packed, int64_t first_row,
                                 int64_t row_count, of_block *replacement_block)
{
    const int64_t column_count = batch->observed->source.column_count,
                  column = packed->scenario.column;
    if (packed == batch->scenarios || packed[-1].replaced != packed->replaced) {
        of_block replaced_block;
        read_and_multiply(packed->replaced, first_row, row_count, workspace->partial_block_scratch,
                          &replaced_block, workspace->unchanged_eta + STRIDE);
        for (int64_t m = 1; m < batch->class_count; m++)
            for (int64_t i = m * STRIDE; i < m * STRIDE + row_count; i++)
                workspace->unchanged_eta[i] =
                    workspace->observed_eta[i] - workspace->unchanged_eta[i];
    }
    if (packed->replacement)
        read_and_multiply(packed->replacement, first_row, row_count,
                          workspace->partial_block_scratch, replacement_block,
                          workspace->scenario_eta + STRIDE);
    for (int64_t m = 1; m < batch->class_count; m++) {
        double *eta = workspace->scenario_eta + m * STRIDE;
        const double *unchanged = workspace->unchanged_eta + m * STRIDE,
                     constant =
                         column < 0 ? 0 : batch->model->beta[(m - 1) * column_count + column];
        if (packed->replacement)
            of_add_scaled(row_count, 1, unchanged, eta);
        else
            for (int64_t i = 0; i < row_count; i++) eta[i] = unchanged[i] + constant;
    }
}

/* Adds a probability scenario's terms for one block, except X'J. Returns the targets' values. */
static const double *evaluate_probability(const scenario_batch *batch,
                                          const thread_workspace *workspace, int64_t index,
                                          int64_t first_row, const of_block *block,
                                          double *jacobian)
{
    const packed_scenario *packed = &batch->scenarios[index];
    const int64_t row_count = block->dense.row_count;
    of_block replacement_block;
    compute_scenario_eta(batch, workspace, packed, first_row, row_count, &replacement_block);
    if (batch->limit && *packed->state == ODDSFIT_FINITE) {
        const of_design_rows rows = {.source = &batch->observed->source,
                                     .block = block,
                                     .is_replaced = packed->is_replaced,
                                     .replacement = packed->scenario.replacement,
                                     .replacement_block = &replacement_block,
                                     .unit_column =
                                         packed->replacement ? -1 : packed->scenario.column};
        *packed->state =
            of_apply_separation_limit(batch->limit, &rows, workspace->scenario_eta, STRIDE);
    }
    const of_probability_block predicted = predict_probabilities(
        batch, workspace, workspace->scenario_eta, row_count, workspace->scenario_probabilities);
    of_compute_probability_jacobian(&predicted, jacobian);
    clear_row_padding(batch, row_count, jacobian);
    if (packed->replacement)
        of_accumulate_columns(&workspace->replacement_sums[index], &packed->replacement->layout,
                              &replacement_block, jacobian);
    return predicted.probabilities + get_target_offset(batch);
}

/* Gives `block` the form of batch->summed_source. */
static void convert_coded_terms_to_rows(const scenario_batch *batch,
                                        const thread_workspace *workspace, of_block *block)
{
    const int64_t term_count = batch->observed->source.coded_term_count,
                  row_count = block->dense.row_count;
    if (batch->summed_source.coded_term_count == term_count) return;
    for (int64_t i = 0; i <= row_count; i++) workspace->row_starts[i] = i * term_count;
    for (int64_t t = 0; t < term_count; t++) {
        for (int64_t i = 0; i < row_count; i++) {
            workspace->entry_indices[i * term_count + t] = block->coded[t].index[i];
            workspace->entry_values[i * term_count + t] =
                block->coded[t].value ? block->coded[t].value[i] : 1;
        }
    }
    block->sparse = (of_sparse_block){workspace->row_starts, workspace->entry_indices,
                                      workspace->entry_values, false};
}

static double sum_weighted_values(int64_t count, const double *weights, const double *values)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++) sum += weights[i] * values[i];
    return sum;
}

/* Adds the block that starts at `first_row` to the sums, and returns its row count. */
static int64_t add_block(const scenario_batch *batch, thread_workspace *workspace,
                         int64_t first_row, int64_t max_row_count)
{
    of_block block;
    read_and_multiply(batch->observed, first_row, max_row_count, workspace->block_scratch, &block,
                      workspace->observed_eta + STRIDE);
    const int64_t row_count = block.dense.row_count;
    for (int64_t i = 0; i < row_count; i++)
        workspace->total_weight += workspace->weights[i] =
            of_get_weighted_trials(&block.outcome, i);
    const of_probability_block observed = predict_observed_rows(batch, workspace, &block);
    for (int64_t s = 0; s < batch->scenario_count; s++) {
        double *jacobian = workspace->jacobians + s * batch->jacobian_size * STRIDE;
        const double *values =
            batch->scenarios[s].scenario.is_derivative
                ? evaluate_derivative(batch, workspace, s, first_row, &observed, jacobian)
                : evaluate_probability(batch, workspace, s, first_row, &block, jacobian);
        for (int64_t k = 0; k < batch->target_count; k++)
            workspace->value_sums[s * batch->target_count + k] +=
                sum_weighted_values(row_count, workspace->weights, values + k * STRIDE);
    }
    convert_coded_terms_to_rows(batch, workspace, &block);
    of_accumulate_columns(&workspace->observed_sums, &batch->summed_layout, &block,
                          workspace->jacobians);
    of_accumulate_constant(&workspace->observed_sums, row_count, workspace->jacobians);
    return row_count;
}

/* The batch's pool records any failure. */
static void allocate_workspace(scenario_batch *batch, thread_workspace *workspace)
{
    of_pool *pool = &batch->pool;
    const of_source *source = &batch->observed->source;
    int64_t partial_scratch_bytes = 0;
    workspace->replacement_sums = OF_NEW(pool, of_gradient_accumulator, batch->scenario_count);
    for (int64_t s = 0; workspace->replacement_sums && s < batch->scenario_count; s++) {
        const packed_design *replaced = batch->scenarios[s].replaced,
                            *replacement = batch->scenarios[s].replacement;
        if (replaced)
            partial_scratch_bytes = of_max(partial_scratch_bytes, replaced->source.scratch_bytes);
        if (!replacement) continue;
        partial_scratch_bytes = of_max(partial_scratch_bytes, replacement->source.scratch_bytes);
        workspace->replacement_sums[s] =
            of_create_gradient_accumulator(&replacement->layout, batch->jacobian_size, pool);
    }
    workspace->block_scratch = OF_NEW(pool, char, source->scratch_bytes);
    workspace->partial_block_scratch = OF_NEW(pool, char, partial_scratch_bytes);
    workspace->weights = OF_NEW(pool, double, STRIDE);
    double **const class_buffers[] = {&workspace->observed_eta,
                                      &workspace->limit_eta,
                                      &workspace->unchanged_eta,
                                      &workspace->scenario_eta,
                                      &workspace->observed_probabilities,
                                      &workspace->scenario_probabilities,
                                      &workspace->direction,
                                      &workspace->slopes};
    for (size_t k = 0; k < sizeof class_buffers / sizeof *class_buffers; k++)
        *class_buffers[k] = OF_NEW(pool, double, (batch->class_count * STRIDE));
    const int64_t vector_count = batch->scenario_count * batch->jacobian_size;
    workspace->jacobians = OF_NEW(pool, double, (vector_count * STRIDE));
    workspace->probability_jacobian = OF_NEW(pool, double, (batch->jacobian_size * STRIDE));
    workspace->observed_sums =
        of_create_gradient_accumulator(&batch->summed_layout, vector_count, pool);
    workspace->value_sums = OF_NEW(pool, double, (batch->scenario_count * batch->target_count));
    workspace->row_starts = OF_NEW(pool, int64_t, STRIDE);
    workspace->entry_indices = OF_NEW(pool, int32_t, (source->coded_term_count * STRIDE));
    workspace->entry_values = OF_NEW(pool, double, (source->coded_term_count * STRIDE));
}

/* Fills the workspaces' sums. The separation limit has state, so it allows only one thread. */
static oddsfit_status sum_over_rows(scenario_batch *batch)
{
    const of_source *source = &batch->observed->source;
    const int64_t vector_count = batch->scenario_count * batch->jacobian_size,
                  row_work =
                      of_estimate_row_work(source) * (8 + vector_count) / 8 + 8 * vector_count;
    const int64_t max_block_rows = of_choose_multivector_block_rows(source, vector_count);
    const int part_count = batch->workspace_count =
        batch->limit
            ? 1
            : of_count_task_parts(batch->task, source->row_count * row_work, MIN_THREAD_WORK);
    batch->summed_source = *source;
    if (vector_count > 2 && source->entry_count == 0) batch->summed_source.coded_term_count = 0;
    batch->summed_layout = batch->observed->layout;
    batch->summed_layout.source = &batch->summed_source;
    batch->workspaces = OF_NEW(&batch->pool, thread_workspace, part_count);
    for (int k = 0; batch->workspaces && k < part_count; k++)
        allocate_workspace(batch, &batch->workspaces[k]);
    if (!batch->workspaces || batch->pool.has_failed) return of_fail_no_memory(batch->task->error);
    const int64_t rows_per_check =
        part_count * of_max(max_block_rows, WORK_PER_CANCELLATION_CHECK / row_work);
    for (int64_t first = 0; first < source->row_count; first += rows_per_check) {
        const int64_t count = of_min(rows_per_check, source->row_count - first);
#pragma omp parallel for num_threads(of_get_team_size(part_count))
        for (int part = 0; part < part_count; part++) {
            thread_workspace workspace = batch->workspaces[part]; // a copy avoids false sharing
            const of_range range = of_get_range(count, part, part_count);
            for (int64_t row = range.first; row < range.end;)
                row += add_block(batch, &workspace, first + row,
                                 of_min(max_block_rows, range.end - row));
            batch->workspaces[part].total_weight = workspace.total_weight;
        }
        OF_TRY(of_check_cancellation(batch->task));
    }
    return ODDSFIT_OK;
}

/* `gradient` is X'J with the observed X, for one `vector` of the Jacobian of scenario `index`.
 * Corrects the entries of the columns that the scenario changes. */
static void correct_gradient(const scenario_batch *batch, int64_t index, int64_t vector,
                             const double *replacement_sums, double *gradient)
{
    const packed_design *replaced = batch->scenarios[index].replaced,
                        *replacement = batch->scenarios[index].replacement;
    const int64_t unit_column =
        replaced && !replacement ? batch->scenarios[index].scenario.column : -1;
    for (int64_t j = 0; replaced && j < replaced->source.column_count; j++)
        gradient[replaced->columns[j]] = 0;
    for (int64_t j = 0; replacement && j < replacement->source.column_count; j++)
        gradient[replacement->columns[j]] +=
            replacement_sums[vector * replacement->source.column_count + j];
    for (int k = 0; unit_column >= 0 && k < batch->workspace_count; k++)
        gradient[unit_column] +=
            batch->workspaces[k].observed_sums.sums.constant[index * batch->jacobian_size + vector];
}

/* Writes the gradient and the value of each average to `out`, in the layout of of_estimands. */
static oddsfit_status merge_sums(scenario_batch *batch, double *out)
{
    const int64_t column_count = batch->observed->source.column_count,
                  p = batch->predictor_count * column_count;
    double *sums = OF_NEW(&batch->pool, double, (batch->scenario_count * batch->target_count * p));
    double total_weight = 0;
    for (int k = 0; sums && k < batch->workspace_count; k++) {
        of_merge_gradient_accumulator(&batch->workspaces[k].observed_sums, &batch->summed_layout,
                                      OF_ALL_COLUMNS, sums);
        total_weight += batch->workspaces[k].total_weight;
    }
    for (int64_t s = 0; s < batch->scenario_count; s++) {
        const packed_design *replacement = batch->scenarios[s].replacement;
        double *replacement_sums =
            OF_NEW(&batch->pool, double,
                   replacement ? batch->jacobian_size * replacement->source.column_count : 0);
        if (batch->pool.has_failed) return of_fail_no_memory(batch->task->error);
        for (int k = 0; replacement && k < batch->workspace_count; k++)
            of_merge_gradient_accumulator(&batch->workspaces[k].replacement_sums[s],
                                          &replacement->layout, OF_ALL_COLUMNS, replacement_sums);
        for (int64_t t = 0; t < batch->target_count; t++, sums += p, out += p + 1) {
            for (int64_t m = 0; m < batch->predictor_count; m++)
                correct_gradient(batch, s, t * batch->predictor_count + m, replacement_sums,
                                 sums + m * column_count);
            of_copy_vector(p, sums, out);
            for (int k = 0; k < batch->workspace_count; k++)
                out[p] += batch->workspaces[k].value_sums[s * batch->target_count + t];
            of_scale_vector(p + 1, 1 / total_weight, out);
            batch->states[s * batch->target_count + t] = *batch->scenarios[s].state;
        }
    }
    return ODDSFIT_OK;
}

/* Packs the designs of scenario `index` of the batch, whose of_scenario has been made. */
static oddsfit_status pack_scenario(scenario_batch *batch, int64_t index)
{
    packed_scenario *packed = &batch->scenarios[index];
    const of_partial_design *replaced = packed->scenario.replaced,
                            *replacement = packed->scenario.replacement;
    if (index > 0 && replaced == packed[-1].scenario.replaced)
        packed->replaced = packed[-1].replaced;
    else if (replaced)
        OF_TRY(pack_design(batch, &replaced->source, replaced->columns, &packed->replaced));
    if (replacement)
        OF_TRY(
            pack_design(batch, &replacement->source, replacement->columns, &packed->replacement));
    packed->state = batch->states + index * batch->target_count;
    if (!batch->limit || !replaced) return ODDSFIT_OK;
    packed->is_replaced = OF_NEW(&batch->pool, bool, batch->observed->source.column_count);
    if (!packed->is_replaced) return of_fail_no_memory(batch->task->error);
    for (int64_t j = 0; j < replaced->source.column_count; j++)
        packed->is_replaced[replaced->columns[j]] = true;
    return ODDSFIT_OK;
}

static oddsfit_status average_batch(scenario_batch *batch, const of_source *source,
                                    of_scenario_list scenarios, int64_t first_scenario, double *out)
{
    OF_TRY(pack_design(batch, source, nullptr, &batch->observed));
    of_scenario scenario = {};
    for (int64_t s = 0; s < batch->scenario_count; s++) {
        OF_TRY(scenarios.make_scenario(scenarios.context, first_scenario + s, &batch->pool,
                                       &scenario));
        if (batch->pool.has_failed) return of_fail_no_memory(batch->task->error);
        batch->scenarios[s].scenario = scenario;
        OF_TRY(pack_scenario(batch, s));
    }
    OF_TRY(sum_over_rows(batch));
    return merge_sums(batch, out);
}

oddsfit_status of_average_scenarios(const oddsfit_model *model, const of_source *source,
                                    of_scenario_list scenarios, const of_task *task, of_pool *pool,
                                    of_estimands *out)
{
    if (model->family.class_count > MAX_CLASS_COUNT)
        return OF_FAIL(task->error, ODDSFIT_BAD_DATA,
                       "marginal effects and risks are limited to %d classes; merge some",
                       MAX_CLASS_COUNT);
    const of_parameter_layout layout =
        of_get_parameter_layout(&model->family, source->column_count);
    const int64_t target_count = of_count_target_classes(model),
                  jacobian_size = target_count * layout.predictor_count,
                  batch_size = of_max(1, MAX_BATCH_VECTORS / jacobian_size);
    *out = of_allocate_estimands(scenarios.count * target_count, layout.coefficient_count, pool);
    if (pool->has_failed) return of_fail_no_memory(task->error);
    of_separation_limit *limit = nullptr;
    if (model->summary.separated)
        OF_TRY(of_create_separation_limit(model, source, task, pool, &limit));
    for (int64_t first = 0; first < scenarios.count; first += batch_size) {
        scenario_batch batch = {.model = model,
                                .task = task,
                                .limit = limit,
                                .states = out->states + first * target_count,
                                .class_count = model->family.class_count,
                                .predictor_count = layout.predictor_count,
                                .target_count = target_count,
                                .jacobian_size = jacobian_size,
                                .scenario_count = of_min(batch_size, scenarios.count - first)};
        const oddsfit_status status = average_batch(
            &batch, source, scenarios, first, of_get_estimand_gradient(out, first * target_count));
        of_free_pool(&batch.pool);
        OF_TRY(status);
        if (pool->has_failed) return of_fail_no_memory(task->error); // `limit` allocates from it
    }
    return ODDSFIT_OK;
}
