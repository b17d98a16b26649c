/* Estimates the cost of a Hessian from the numbers of dense and sparse entries in a row. */
#include "backend/cost_model.h"

#include "backend/class_pairs.h"

of_backend of_describe_backend(const of_backend_ops *ops, const of_source *source,
                               const of_family *family)
{
    const of_parameter_layout layout = of_get_parameter_layout(family, source->column_count);
    const double dense_count = (double)source->dense_count,
                 sparse_count = (double)source->coded_term_count +
                                (double)source->entry_count / (double)of_max(1, source->row_count);
    const double row_work = (double)of_estimate_pass_row_work(source),
                 gram_row_work = dense_count * (dense_count + 50) / 45 +
                                 sparse_count * (dense_count + 2 * sparse_count) +
                                 (double)source->class_count;
    const double axis_cost = gram_row_work / row_work;
    return (of_backend){.ops = ops,
                        .family = *family,
                        .row_count = source->row_count,
                        .column_count = source->column_count,
                        .class_count = source->class_count,
                        .predictor_count = layout.predictor_count,
                        .coefficient_count = layout.coefficient_count,
                        .has_intercept = source->has_intercept,
                        .has_offset = source->has_offset,
                        .pass_work = row_work * (double)source->row_count,
                        .hessian_cost =
                            axis_cost * (double)of_count_class_pairs(source->class_count),
                        .axis_cost = axis_cost,
                        .mean_row_entries = dense_count + sparse_count};
}
