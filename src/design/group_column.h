/* Converts the table column that identifies clusters or fold groups to row groups. */
#ifndef OF_DESIGN_GROUP_COLUMN_H
#define OF_DESIGN_GROUP_COLUMN_H

#include "design/design.h"

/* Sets design->group and design->group_column for the column `name`, which gets labels if it is
 * numeric. With shards, this may take a round. */
[[nodiscard]] oddsfit_status of_prepare_group_column(of_design *design, of_expr *name);

/* Sets design->groups. design->source must already have all rows. */
[[nodiscard]] oddsfit_status of_assign_group_ids(of_design *design);

#endif
