/* The shape of a back end, and the time that its passes take on one CPU core. */
#ifndef OF_BACKEND_COST_MODEL_H
#define OF_BACKEND_COST_MODEL_H

#include "backend/backend.h"
#include "design/source.h"

/* Returns the time of a gradient pass for one row, in values read. Linear predictors after the
 * first cost less, because they find the row in cache. */
static inline int64_t of_estimate_pass_row_work(const of_source *source)
{
    return of_estimate_row_work(source) * (8 + source->class_count) / 8 + 4 * source->class_count;
}

/* Returns a back end with its operations, family, dimensions and costs set. It has no
 * standardisation and no totals yet. */
of_backend of_describe_backend(const of_backend_ops *ops, const of_source *source,
                               const of_family *family);

#endif
