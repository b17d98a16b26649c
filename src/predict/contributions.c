/* Splits each row's linear predictors into the contributions of the terms. */
#include "predict/contributions.h"

#include "base/option_citation.h"
#include "design/coding.h"

constexpr int MAX_CONTRIBUTIONS = 10'000;
constexpr int64_t MIN_THREAD_WORK = 100'000;

oddsfit_status of_check_contributions(const oddsfit_model *model, oddsfit_error *error)
{
    if (model->summary.separated)
        return OF_FAIL(error, ODDSFIT_BAD_DATA,
                       "the model is separated, so some contributions to the %s are infinite; fit "
                       "it with %s" OF_CITE(lambda),
                       model->family.link->scale_name,
                       of_has_capability(&model->family, OF_FIRTH) ? OF_SPELL(OF_CITE(firth) " or ")
                                                                   : "");
    if (of_count_contributions(model) > MAX_CONTRIBUTIONS)
        return OF_FAIL(error, ODDSFIT_BAD_ARGUMENT,
                       "contributions are limited to %d terms, counted over all classes; "
                       "omit " OF_CITE(contributions),
                       MAX_CONTRIBUTIONS);
    return ODDSFIT_OK;
}

const char *of_get_contribution_name(const oddsfit_model *model, int64_t index, of_pool *pool)
{
    const of_terms *terms = &model->terms;
    const int64_t count_per_predictor = of_count_contribution_terms(terms);
    const int64_t term = index % count_per_predictor - terms->has_intercept;
    const int64_t class_index =
        of_get_parameter_layout(&model->family, 0).first_class + index / count_per_predictor;
    const char *name = term < 0 ? "(Intercept)"
                       : term < terms->term_count + terms->numbered_column_count
                           ? of_format_term_title(terms, term, pool)
                           : "(offset)";
    if (name && model->summary.n_labels)
        name = of_format_string(pool, "%s/%s", model->summary.labels[class_index], name);
    return name ? of_copy_printable(pool, name) : nullptr;
}

/* The contributions of one row to one linear predictor. */
typedef struct {
    const int64_t *index_by_column;
    const double *beta;
    double *values;
} row_contributions;

static void add_entry(void *context, int64_t column, double value)
{
    const row_contributions *row = context;
    row->values[row->index_by_column[column]] += row->beta[column] * value;
}

static void compute_block_contributions(const oddsfit_model *model, const of_source *source,
                                        const of_block *block, const int64_t *index_by_column,
                                        double *out, int64_t stride)
{
    const int64_t count_per_predictor = of_count_contribution_terms(&model->terms);
    for (int64_t i = 0; i < block->dense.row_count; i++) {
        for (int64_t m = 0; m < model->summary.n_predictors; m++) {
            row_contributions row = {index_by_column, model->beta + m * source->column_count,
                                     out + i * stride + m * count_per_predictor};
            for (int64_t k = 0; k < count_per_predictor; k++) row.values[k] = 0;
            of_visit_row_entries(source, nullptr, nullptr, block, i, add_entry, &row);
            if (block->outcome.offset)
                row.values[count_per_predictor - 1] = block->outcome.offset[i];
        }
    }
}

oddsfit_status of_compute_contributions(const oddsfit_model *model, const of_source *source,
                                        const of_task *task, of_pool *pool, double *out,
                                        int64_t stride)
{
    const of_terms *terms = &model->terms;
    const int part_count = of_count_task_parts(
        task, source->row_count * of_estimate_row_work(source), MIN_THREAD_WORK);
    int64_t *index_by_column = OF_NEW(pool, int64_t, source->column_count);
    char *scratch = OF_NEW(pool, char, (part_count * source->scratch_bytes));
    if (pool->has_failed) return of_fail_no_memory(task->error);
    for (int64_t t = 0, j = terms->has_intercept; j < source->column_count; t++)
        for (int64_t end = j + of_get_term_width_at(terms, t); j < end; j++)
            index_by_column[j] = terms->has_intercept + t;
#pragma omp parallel for num_threads(of_get_team_size(part_count))
    for (int part = 0; part < part_count; part++) {
        const of_range rows = of_get_range(source->row_count, part, part_count);
        of_block block;
        for (int64_t row = rows.first; row < rows.end; row += block.dense.row_count) {
            source->read_block(source, row, rows.end - row, scratch + part * source->scratch_bytes,
                               &block);
            compute_block_contributions(model, source, &block, index_by_column, out + row * stride,
                                        stride);
        }
    }
    return ODDSFIT_OK;
}
