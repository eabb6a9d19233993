/* CREATE TABLE ... SHALLOW CLONE: a table with a log of its own, which starts out listing another table's files. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"

typedef struct {
    const Snapshot *source;
    const char *source_name; /* for the history */
    bool is_latest;          /* otherwise a VACUUM may have taken some of its files */
    const char *comment;
    StringMap properties;
} CloneRequest;

/* `base` is the table to be replaced, or snapshot_empty. */
MUST_CHECK Status table_clone(Source **out, const Snapshot *base, const CloneRequest *request, Arena *arena,
                              Error *error);
