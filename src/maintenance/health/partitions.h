/* A table's files by partition. Clustering keys order the rows within each partition, so that is where their overlap is
 * judged: the files of two partitions are meant to cover the same keys.
 */
#pragma once

#include "delta/snapshot.h"
#include "layout/spread.h"

typedef struct {
    LIST_OF(size_t) files; /* places in the snapshot; at least one */
    int64_t size_bytes;
} MeasuredPartition;

typedef LIST_OF(MeasuredPartition) MeasuredPartitions;

/* The largest comes first. */
MUST_CHECK Status list_partition_files(MeasuredPartitions *out, const Snapshot *table, Arena *arena, Error *error);
/* "day = 2025-01-01, region = west", for people to read. */
MUST_CHECK Status partition_label(const char **out, const Snapshot *table, const MeasuredPartition *partition,
                                  Arena *arena, Error *error);
/* As spread_measure, for a lookup that also names its row's partition; the share is of that partition's bytes. `files`
 * has each of the snapshot's `count` files. With no partitions listed, the table is measured as a whole.
 */
MUST_CHECK Status spread_within_partitions(Spread *out, const Type *type, const SpreadFile *files, size_t count,
                                           MeasuredPartitions partitions, Arena *arena, Error *error);
