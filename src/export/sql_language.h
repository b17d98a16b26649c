/* Writes a program as one SELECT statement for SQLite, DuckDB and PostgreSQL. */
#ifndef OF_EXPORT_SQL_LANGUAGE_H
#define OF_EXPORT_SQL_LANGUAGE_H

#include "export/program.h"

extern const of_language of_sql_language;

#endif
