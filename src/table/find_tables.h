/* The tables under a folder or bucket. No link is followed, and no hidden folder or table's own folder is entered. */
#pragma once

#include "delta/snapshot.h"
#include "table/declarations.h"

typedef struct {
    const char *path;     /* whole */
    const char *name;     /* the path below the root; the last part of it, if the root is itself a table */
    const char *shortcut; /* if set, this is no table but a place in that OneLake shortcut, which was not entered */
} FoundTable;

typedef LIST_OF(FoundTable) FoundTableList;

/* In the order of their paths. `filter` may be NULL, and a pattern of it that matches no table gets a notice. If that
 * leaves nothing, or there was nothing, it fails with PATH_NOT_FOUND. No log is read, so a table may turn out broken.
 */
MUST_CHECK Status find_tables(FoundTableList *out, const DeltaTable *root, const TableFilter *filter, Arena *arena,
                              Error *error);
