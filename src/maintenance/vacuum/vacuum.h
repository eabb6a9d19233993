/* VACUUM: deletes the files in a table's folder that no retained version needs. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"
#include "optimize/optimize.h"
#include "table/context.h"
#include "table/declarations.h"

#define VACUUM_START "VACUUM START"
#define VACUUM_END "VACUUM END"

/* The result is the table's path or, for a dry run, that of each file that would go. What it deletes is added to
 * *deleted, even if it then fails.
 */
MUST_CHECK Status table_vacuum(Source **out, FileTally *deleted, const Snapshot *table, const Vacuum *request,
                               const Context *context, Arena *arena, Error *error);
