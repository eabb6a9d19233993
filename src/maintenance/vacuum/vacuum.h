/* VACUUM: deletes the files in a table's folder that no retained version needs. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"
#include "optimize/optimize.h"
#include "table/context.h"
#include "table/declarations.h"

#define VACUUM_START "VACUUM START"
#define VACUUM_END "VACUUM END"

typedef struct {
    FileTally found;   /* in the table's folder, apart from the log; for LITE, those that the log knows */
    FileTally deleted; /* in a dry run, those that would be */
    int64_t retention_ms;
} VacuumTotals;

/* The result is the table's path or, for a dry run, that of each file that would go. What it deletes is added to
 * totals->deleted, even if it then fails.
 */
MUST_CHECK Status table_vacuum(Source **out, VacuumTotals *totals, const Snapshot *table, const Vacuum *request,
                               const Context *context, Arena *arena, Error *error);
