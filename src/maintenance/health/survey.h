/* The figures of a table's health. Of the data files, only a sample of footers is read. Nothing is written. */
#pragma once

#include "delta/engines.h"
#include "layout/spread.h"
#include "maintenance/health/commits.h"
#include "maintenance/health/footers.h"
#include "optimize/optimize.h"

enum { MOST_HEALTH_COLUMNS = 8 };

typedef struct {
    const Snapshot *table;
    bool is_clustered;
    ColumnPathList columns;              /* the clustering keys, or else the first columns; only those with bounds */
    Spread spreads[MOST_HEALTH_COLUMNS]; /* within each partition, if the table has keys */
    int64_t size_bytes, row_count, deleted_row_count; /* row_count is -1 if a file has no statistics */
    SizeTarget target;
    SizeSpread file_bytes, partition_bytes;
    int64_t small_file_count, vordered_bytes;
    int64_t partition_count, tiny_partition_count;
    FileTally uncut; /* the files, clustered by the current keys, whose pages don't follow those keys */
    bool is_for_direct_lake;
    ShutOutList shut_out;
    FooterSample footers;
    FileTally garbage;
    RecentCommits commits;
    int64_t without_statistics; /* the files that lack them on an indexed column */
    const OptimizePlan *plan;   /* of a plain OPTIMIZE; NULL when that is refused */
    const OptimizePlan *full;   /* the same with FULL */
    const char *refusal;
} Health;

/* The layout, what VACUUM and OPTIMIZE would do, and what the recent commits did. */
MUST_CHECK Status health_measure(Health *out, const Snapshot *table, const Settings *settings, Arena *arena,
                                 Error *error);

/* A SpreadFile for each of `columns` and each live file: out[column * file count + file]. */
MUST_CHECK Status health_read_bounds(SpreadFile **out, const Snapshot *table, ColumnPathList columns, Arena *arena,
                                     Error *error);
/* The files that a lookup of one value can't skip, on average over the keys or, if there are none, over the first
 * columns. Zero if that can't be measured.
 */
FileTally health_mean_lookup(const Snapshot *table, ColumnPathList keys);
/* The bytes that a typical query would no longer read after the plan; none if `plan` is NULL. */
int64_t health_gain_bytes(const OptimizePlan *plan);
/* The files that the plan would rewrite; none if `plan` is NULL. */
FileTally health_rewritten(const OptimizePlan *plan);
