/* SHOW CREATE TABLE: one statement that makes an empty table with the same definition. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"

/* `name` is the table's in the warehouse, as "schema.name" or "name", or NULL. `location` is NULL unless that name
 * stands for another place. A notice names whatever the statement can't say.
 */
MUST_CHECK Status show_create_table(Source **out, const Snapshot *table, const char *name, const char *location,
                                    Arena *arena, Error *error);
