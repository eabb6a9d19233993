/* What is wrong with a table, and the statement that mends each thing. A statement that is given keeps the table's
 * rows, schema and constraints, and running it ends its finding.
 */
#pragma once

#include "exec/result.h"
#include "maintenance/health/survey.h"

/* Adds a struct of kind, finding, fix and rewriteBytes for each. `name` is the table in SQL. */
MUST_CHECK Status health_put_findings(ResultBuilder *result, const Health *health, const char *name,
                                      const Settings *settings, Arena *arena, Error *error);
