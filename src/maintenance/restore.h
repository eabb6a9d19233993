/* RESTORE: a new version with the files and the definition of an earlier one. The protocol keeps its features, apart
 * from clustering when that version is partitioned.
 */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"

/* A dry run makes the same checks and gives the same result, but commits nothing. */
MUST_CHECK Status table_restore(Source **out, const Snapshot *latest, const Snapshot *target, bool dry_run,
                                Arena *arena, Error *error);
