/* SHOW PARTITIONS, from the log alone. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"

/* A row such as "year=2024/region=eu" for each partition that has a file, in the order of the values. `wanted` gives
 * the values of some partition columns, as text, and may be empty.
 */
MUST_CHECK Status show_partitions(Source **out, const Snapshot *table, const StringMap *wanted, Arena *arena,
                                  Error *error);
