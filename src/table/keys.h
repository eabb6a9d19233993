/* Checks the columns that a user names as clustering or Z-Order keys. Names match without case. */
#pragma once

#include "delta/snapshot.h"

enum { MAX_CLUSTERING_KEYS = 4 };

/* For CLUSTER BY: their number and types, their statistics, duplicates, and that none is a partition column.
 * `snapshot` may be a transaction's `pending`. No names (CLUSTER BY NONE) give no keys.
 */
MUST_CHECK Status keys_for_clustering(ColumnPathList *out, const Snapshot *snapshot, const StringList *names,
                                      size_t count, bool complex_types, Arena *arena, Error *error);
MUST_CHECK Status keys_check_not_partitions(const Snapshot *snapshot, const ColumnPathList *keys, Error *error);
/* Checks only that the keys have statistics. Call it after a change of properties or columns that could end that. */
MUST_CHECK Status keys_check_statistics(const Snapshot *snapshot, const ColumnPathList *keys, Arena *arena,
                                        Error *error);

/* The property that would give some keys statistics, as well as every column that has them now. */
typedef struct {
    const char *lacking; /* the keys that have none, with commas between. If it is NULL, so is the rest */
    const char *key, *value;
} StatisticsProperty;

MUST_CHECK Status keys_find_statistics_property(StatisticsProperty *out, const Snapshot *snapshot,
                                                const ColumnPathList *keys, Arena *arena, Error *error);
/* For ZORDER BY. A column named twice counts once. */
MUST_CHECK Status keys_for_zorder(ColumnPathList *out, const Snapshot *snapshot, const StringList *names, size_t count,
                                  Arena *arena, Error *error);

bool keys_same_column(const ColumnPath *a, const ColumnPath *b);
bool keys_hold(const ColumnPathList *keys, const ColumnPath *key);
/* The same columns in the same order. */
bool keys_equal(const ColumnPathList *a, const ColumnPathList *b);
/* Each key's dotted name. */
MUST_CHECK Status keys_names(StringList *out, const ColumnPathList *keys, Arena *arena, Error *error);
/* "a,s.x", as commitInfo spells the keys of CLUSTER BY. */
MUST_CHECK Status keys_joined(const char **out, const ColumnPathList *keys, Arena *arena, Error *error);
/* A copy in the schema's order, so that the order in which they were declared changes nothing. */
MUST_CHECK Status keys_in_schema_order(ColumnPathList *out, const ColumnPathList *keys, Arena *arena, Error *error);
