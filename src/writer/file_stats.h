/* The statistics of a Parquet file that exists already, for CONVERT and ANALYZE. */
#pragma once

#include "delta/snapshot.h"
#include "parquet/read/reader.h"

typedef struct {
    LeafStats *leaves; /* as stats_format takes them; strings may borrow from the file */
    bool *is_unknown;  /* for each of schema.paths: it is wanted, and its entry in `leaves` lacks something */
    bool has_unknown;
} FileMeasure;

/* Whether Shoal can count the NULLs of a path of this type. */
bool file_stats_can_count(const Type *type);

/* What the footer proves of the `wanted` ones of table->schema.paths, none of which is a partition column. */
MUST_CHECK Status file_stats_from_footer(FileMeasure *out, const Snapshot *table, const ParquetFile *file,
                                         const bool *wanted, Arena *arena, Error *error);
/* Reads the paths that are still unknown, a batch at a time. Strings may be cut, far past what the log keeps of them.
 */
MUST_CHECK Status file_stats_from_values(FileMeasure *measure, const Snapshot *table, const ParquetFile *file,
                                         Arena *arena, Error *error);
