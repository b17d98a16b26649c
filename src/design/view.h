/* Sources that present the columns of another source differently, without copying the data. */
#ifndef OF_DESIGN_VIEW_H
#define OF_DESIGN_VIEW_H

#include "design/source.h"

/* Returns a view of the ascending `columns` of `parent`, which must be column-major and have no
 * sparse rows. Check `pool->has_failed` afterwards. */
of_source of_view_columns(const of_source *parent, const int64_t *columns, int64_t column_count,
                          of_pool *pool);

/* Returns a view in which every coded column of `parent` is dense. It borrows `parent`. Check
 * `pool->has_failed` afterwards. */
of_source of_view_as_dense(const of_source *parent, of_pool *pool);

#endif
