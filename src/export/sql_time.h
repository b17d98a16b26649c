/* SQL that converts the ISO 8601 text of a date or a time to days. The three databases share no
 * date function, but each casts a DATE, TIME or TIMESTAMP to such text. */
#ifndef OF_EXPORT_SQL_TIME_H
#define OF_EXPORT_SQL_TIME_H

#include "export/program.h"

/* `text` is in lower case, such as "2024-01-31" or "2024-01-31 18:00:00+01". The result is the days
 * since 1970-01-01 UTC, or NULL for any other text. */
of_operand of_compile_sql_date(of_program *program, of_operand text);
/* The result is the fraction of a day for text such as "18:00", 0 for "", and otherwise NULL. */
of_operand of_compile_sql_time(of_program *program, of_operand text);

#endif
