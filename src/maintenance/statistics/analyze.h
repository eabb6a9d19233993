/* ANALYZE: gives files the statistics that they lack in the log, without rewriting them. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"

/* The columns on which a lack of statistics counts. A file without a row count always lacks them. */
typedef enum {
    GAPS_IN_KEYS,    /* the clustering keys */
    GAPS_IN_BOUNDED, /* the indexed columns that can have bounds */
    GAPS_IN_ANY,     /* those too that have only a count of NULLs, which other writers often leave out */
} GapScope;

/* The live files that lack statistics, in the snapshot's order. They borrow from it. No data file is opened. */
MUST_CHECK Status analyze_find_files(AddFileList *out, const Snapshot *table, GapScope scope, Arena *arena,
                                     Error *error);

typedef struct {
    int64_t file_count; /* that were given statistics */
    int64_t read_count; /* of those, the ones whose footer wasn't enough */
} Analysis;

/* Fills every gap of those files, in one commit, or in none if there are no such files. */
MUST_CHECK Status analyze_table(Analysis *out, const Snapshot *table, GapScope scope, Arena *arena, Error *error);
/* The statement, and its row. */
MUST_CHECK Status table_analyze(Source **out, const Snapshot *table, Arena *arena, Error *error);
/* For after an OPTIMIZE by `keys` that was planned on `before`: analyzes the files that it left without statistics on a
 * key. The OPTIMIZE stands whatever happens, so a failure is only a notice.
 */
void analyze_after_clustering(const Snapshot *before, ColumnPathList keys);
