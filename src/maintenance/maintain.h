/* MAINTAIN: looks after every table under a folder. */
#pragma once

#include "column/source.h"
#include "optimize/advise/workload.h"
#include "table/context.h"
#include "table/declarations.h"

/* What a query log asks of any table. Several threads may call `find` at once. Zeroed is no log. */
typedef struct {
    Status (*find)(void *log, Workload *out, const Snapshot *table, Arena *arena, Error *error);
    void *log;
} WorkloadFinder;

/* Gives a row for each table, in the order of the work. If a table fails, its row says so, and the statement goes on.
 */
MUST_CHECK Status maintain_tables(Source **out, const char *root, const Maintain *request, WorkloadFinder queries,
                                  const Context *context, Arena *arena, Error *error);
