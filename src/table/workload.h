/* The workload that a table is cut by: a summary of its queries, kept in the property shoal.clustering.workload.
 * docs/workload-cuts.md gives the format.
 *
 * Such a table also has ordinary keys, which cubes, levels and other engines go by. The summary names them, and holds
 * only while they stay the same and none is ranked. So an engine that knows nothing of it can still change the layout.
 */
#pragma once

#include "delta/transaction.h"
#include "layout/summary.h"

#define PROPERTY_CLUSTERING_WORKLOAD "shoal.clustering.workload"

typedef struct TableWorkload {
    const char *id;   /* a UUID, which the files that follow it have as a tag */
    const char *json; /* as stored */
    ColumnPathList keys;
    ColumnPathList columns; /* what the summary's terms name: 1 to CUTS_MAX_KEYS, and no partition column */
    Summary summary;
} TableWorkload;

/* Gives the summary an id. Its terms name `columns`, of which the result keeps only those that are used. */
MUST_CHECK Status workload_new(const TableWorkload **out, const Summary *summary, const ColumnPathList *columns,
                               const ColumnPathList *keys, const TableSchema *schema, Arena *arena, Error *error);
/* STATUS_CORRUPT if it is damaged. Terms on columns that have gone are left out, and *out is NULL if none is left. */
MUST_CHECK Status workload_parse(const TableWorkload **out, const char *json, const TableSchema *schema, Arena *arena,
                                 Error *error);
/* *out is NULL unless the table, which has these keys, is cut by a workload. A summary that can't be used is no error.
 * Unless `is_quiet`, a notice then says why.
 */
MUST_CHECK Status workload_read(const TableWorkload **out, const Snapshot *table, const ColumnPathList *keys,
                                bool is_quiet, Arena *arena, Error *error);
/* Stores it, or with NULL removes whatever is stored. */
MUST_CHECK Status workload_write(Transaction *transaction, const TableWorkload *workload, Error *error);
