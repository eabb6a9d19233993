/* DESCRIBE HEALTH's row. */
#pragma once

#include "exec/result.h"
#include "maintenance/health/findings.h"

/* Its columns, as result_new takes them, and their values. */
extern const char HEALTH_COLUMNS[];
enum { HEALTH_COLUMN_COUNT = 24 };
void health_put_row(ResultBuilder *result, const Health *health, const FindingList *findings);

/* `name` is the table in SQL, for the statements that the findings give. */
MUST_CHECK Status health_report(Source **out, const Snapshot *table, const char *name, const Settings *settings,
                                Arena *arena, Error *error);
