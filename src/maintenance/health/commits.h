/* What a table's recent commits say about how it is written, and how it has grown. */
#pragma once

#include "delta/snapshot.h"

/* Over the MERGEs whose metrics say that they copied rows. */
typedef struct {
    int64_t count, copied_rows;
    int64_t changed_rows; /* updated, deleted or inserted */
    bool any_by_delta_rs;
} MergeTotals;

/* The table's live files after one commit. */
typedef struct {
    int64_t version, timestamp_ms;
    const char *operation; /* may be NULL */
    int64_t file_count, size_bytes;
} VersionTotals;

typedef struct {
    double write_amplification; /* the bytes written for each byte by which the table grew; 0 when it didn't */
    MergeTotals merges;
    LIST_OF(VersionTotals) versions; /* oldest first, up to the snapshot's; as far back as the log tells them */
} RecentCommits;

MUST_CHECK Status commits_measure(RecentCommits *out, const Snapshot *table, Arena *arena, Error *error);
