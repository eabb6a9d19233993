/* What a lookup of one value reads in two versions of a table, by the bounds that the log has for each file. */
#pragma once

#include "delta/snapshot.h"
#include "session/summary/summary.h"

/* "9 files (540 KiB)" */
const char *say_lookup(ResultSummary *summary, double mean_depth, double share_read, int64_t table_bytes);

/* Adds a row to the grid for each key: its label, what is read in `before`, and in `after` unless that is NULL.
 *
 * With no `keys` it takes the table's own, and if it has none, the columns that skip most and least. The statement
 * stands whatever happens here, so a failure only leaves the rows out.
 */
void summarize_lookups(ResultSummary *summary, const Snapshot *before, const Snapshot *after, NamePathList keys);
