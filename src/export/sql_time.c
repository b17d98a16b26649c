/* Parses ISO 8601 dates and times with the string functions that all three databases have. */
#include "export/sql_time.h"

/* The number in a substring of $a whose pattern has been checked; 0 if the substring is empty. */
#define FIELD(start, length) "CAST('0' || SUBSTR($a, " #start ", " #length ") AS DOUBLE PRECISION)"

/* Returns `text` with each digit replaced by 0. */
static of_operand compile_pattern(of_program *program, of_operand text)
{
    for (int digit = 1; digit <= 9; digit++) of_append_code(program, "REPLACE(");
    OF_APPEND_TEMPLATE(program, "$a", text);
    for (int digit = 1; digit <= 9; digit++)
        of_append_format(&program->pending, ", '%d', '0')", digit);
    return of_finish_step(program);
}

/* Returns the days from 1970-01-01 to the first day of a month. `month_index` counts from March of
 * the year 0, so that a leap day is the last day of its year. The 5 months from March have 153
 * days, and so do the next 5. */
static of_operand compile_month_start(of_program *program, of_operand month_index)
{
    const of_operand year = OF_ADD_STEP(program, "FLOOR($a / 12)", month_index);
    return OF_ADD_STEP(program,
                       "365 * $a + FLOOR($a / 4) - FLOOR($a / 100) + FLOOR($a / 400)\n"
                       "        + FLOOR((153 * ($b - 12 * $a) + 2) / 5) - 719468",
                       year, month_index);
}

of_operand of_compile_sql_time(of_program *program, of_operand text)
{
    const of_operand zone = OF_ADD_STEP(program, "LTRIM($a, '0123456789:.')", text);
    const of_operand clock =
        OF_ADD_STEP(program, "SUBSTR($a, 1, LENGTH($a) - LENGTH($b))", text, zone);
    const of_operand clock_pattern = compile_pattern(program, clock);
    const of_operand zone_pattern = compile_pattern(program, zone);
    const of_operand clock_seconds = OF_ADD_STEP(
        program,
        "CASE WHEN $b IN ('', '00:00', '00:00:00') OR RTRIM($b, '0') = '00:00:00.'\n"
        "        THEN 3600 * " FIELD(1, 2) " + 60 * " FIELD(4, 2) " + " FIELD(7, 20) " END",
        clock, clock_pattern);
    const of_operand zone_seconds =
        OF_ADD_STEP(program,
                    "CASE WHEN $b IN ('', 'z', '+00', '-00', '+00:00', '-00:00')\n"
                    "        THEN CASE WHEN $a LIKE '-%' THEN -1 ELSE 1 END\n"
                    "            * (3600 * " FIELD(2, 2) " + 60 * " FIELD(5, 2) ") END",
                    zone, zone_pattern);
    return OF_ADD_STEP(program, "CASE WHEN $a <= 86400 THEN ($a - $b) / 86400 END", clock_seconds,
                       zone_seconds);
}

of_operand of_compile_sql_date(of_program *program, of_operand text)
{
    const of_operand pattern = compile_pattern(program, text);
    const of_operand date =
        OF_ADD_STEP(program,
                    "CASE WHEN SUBSTR($b, 1, 11) IN ('0000-00-00', '0000-00-00 ', '0000-00-00t')\n"
                    "        AND SUBSTR($a, 6, 2) BETWEEN '01' AND '12' THEN $a END",
                    text, pattern);
    const of_operand month =
        OF_ADD_STEP(program, "12 * " FIELD(1, 4) " + " FIELD(6, 2) " - 3", date);
    const of_operand day = OF_ADD_STEP(program, FIELD(9, 2), date);
    const of_operand month_start = compile_month_start(program, month);
    const of_operand month_end =
        compile_month_start(program, OF_ADD_STEP(program, "$a + 1", month));
    const of_operand time =
        of_compile_sql_time(program, OF_ADD_STEP(program, "SUBSTR($a, 12)", date));
    return OF_ADD_STEP(program, "CASE WHEN $a BETWEEN 1 AND $c - $b THEN $b + $a - 1 + $d END", day,
                       month_start, month_end, time);
}
