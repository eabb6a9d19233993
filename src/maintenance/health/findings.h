/* What is wrong with a table, and the statement that mends each thing. A statement that is given keeps the table's
 * rows, schema and constraints, and running it ends its finding.
 */
#pragma once

#include "maintenance/health/survey.h"

typedef struct {
    const char *kind, *text;
    const char *fix; /* NULL when no statement mends it */
    int64_t rewritten_bytes;
} Finding;

typedef LIST_OF(Finding) FindingList;

/* `name` is the table in SQL. */
MUST_CHECK Status health_find(FindingList *out, const Health *health, const char *name, const Settings *settings,
                              Arena *arena, Error *error);
