/* The statistics of each data file in the log: its row count, and its columns' minima, maxima and counts of NULLs. */
#pragma once

#include "delta/snapshot.h"
#include "parquet/write/writer.h"

/* U+10FFFF, which ends a string's maximum that was cut short. */
#define HIGHEST_CHARACTER "\xF4\x8F\xBF\xBF"

/* The tag of a file in whose statistics a column with a count of NULLs has all the bounds that can be written. */
#define TAG_ANALYZED "SHOAL_ANALYZED"

/* What the log tells of one file. Many threads may call it at once, each with its own arena.
 *
 * *row_count (optional) is the physical count, deleted rows included, or -1 when unknown. bounds[i] is for the leaf
 * numbered leaves[i] in schema->logical (ColumnPath.leaf); a partition column's are exact. Whatever is missing or
 * malformed is unknown, never an error. Strings are copied into `arena`.
 *
 * A float's maximum is only given where it is known to cover NaN, that is, when Shoal wrote the file.
 */
MUST_CHECK Status stats_read(int64_t *row_count, Bounds *bounds, const AddFile *file, const TableSchema *schema,
                             const size_t *leaves, size_t leaf_count, Arena *arena, Error *error);
/* The row count alone, much faster. */
int64_t stats_row_count(const AddFile *file);
/* -1 when unknown. */
int64_t stats_null_count(const AddFile *file, const ColumnPath *path);
/* Whether the file's statistics lack its row count, or anything on a path that is `wanted`. That is the count of NULLs,
 * or both bounds of a column that has values, unless Shoal has found that neither can be written. `wanted` and `gaps`
 * (optional) have an entry for each of schema->paths.
 */
bool stats_find_gaps(bool *gaps, const AddFile *file, const TableSchema *schema, const bool *wanted);

/* Whether delta.dataSkippingStatsColumns or delta.dataSkippingNumIndexedCols covers every leaf of `path`, so that all
 * engines keep statistics on it.
 */
MUST_CHECK Status stats_cover(bool *out, const Snapshot *snapshot, const ColumnPath *path, Arena *arena, Error *error);
/* The same for each of snapshot->schema.paths. */
MUST_CHECK Status stats_indexed_paths(bool **out, const Snapshot *snapshot, Arena *arena, Error *error);
/* For each of snapshot->schema.paths, whether Shoal keeps statistics on it. It does on the paths that those properties
 * cover, and on the clustering keys.
 */
MUST_CHECK Status stats_covered_paths(bool **out, const Snapshot *snapshot, Arena *arena, Error *error);
/* Whether the type has a minimum and maximum: numbers, dates, timestamps and strings. */
bool stats_has_bounds(const Type *type);
/* The bytes of the first `count` characters, to which a string's bounds are cut. */
size_t stats_prefix_size(Text text, int64_t count);

/* An add's `stats`. `leaves` has one entry for each leaf of snapshot->schema.data, in Parquet's order. A
 * negative null_count is unknown.
 */
MUST_CHECK Status stats_format(Text *out, const Snapshot *snapshot, int64_t row_count, const LeafStats *leaves,
                               Arena *arena, Error *error);
/* The same for a file that is in the table: `leaves` gives the paths that are `gaps`, and the others keep what they
 * have. The counts and bounds cover deleted rows too.
 */
MUST_CHECK Status stats_fill_gaps(Text *out, const Snapshot *snapshot, const AddFile *file, const bool *gaps,
                                  int64_t row_count, const LeafStats *leaves, Arena *arena, Error *error);
/* The `stats` of a file that gains a deletion vector: the same, with the physical `row_count` and wide bounds. */
MUST_CHECK Status stats_widen(Text *out, const AddFile *file, int64_t row_count, Arena *arena, Error *error);
/* A value of a type that has bounds, as statistics spell it, timestamps to the microsecond. `key` is as in json_open.
 * Writes nothing for what JSON or other engines can't spell: NaN, infinity, bad UTF-8, years outside 1 to 9999.
 */
void stats_put_value(Buffer *out, const char *key, const Type *type, Value value);
