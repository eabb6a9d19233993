/* The other engines that a table's protocol features shut out. docs/other-engines.md gives the versions. */
#pragma once

#include "delta/snapshot.h"

typedef struct {
    const char *engine;
    bool can_read;       /* if so, it is only writing that the engine refuses */
    StringList features; /* those that it can't read, or else those that it can't write */
} ShutOut;

typedef LIST_OF(ShutOut) ShutOutList;

MUST_CHECK Status engines_shut_out(ShutOutList *out, const Snapshot *table, Arena *arena, Error *error);
/* NULL if the engine can both read and write. */
const ShutOut *engines_find(const ShutOutList *list, const char *engine);
/* The features that keep delta-rs from writing to the table, as a phrase; NULL when there are none. */
MUST_CHECK Status engines_delta_rs_obstacles(const char **out, const Snapshot *table, Arena *arena, Error *error);
/* What to tell the user of a commit that turns `before`, which may be snapshot_empty, into `after`: the engines that it
 * shuts out, and the features that an existing table gains. NULL when there is neither.
 */
MUST_CHECK Status engines_describe_change(const char **out, const Snapshot *before, const Snapshot *after, Arena *arena,
                                          Error *error);
