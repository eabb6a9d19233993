/* What a table's recent commits say about how it is written. */
#pragma once

#include "delta/snapshot.h"

/* Over the MERGEs whose metrics say that they copied rows. */
typedef struct {
    int64_t count, copied_rows;
    int64_t changed_rows; /* updated, deleted or inserted */
    bool any_by_delta_rs;
} MergeTotals;

typedef struct {
    double write_amplification; /* the bytes written for each byte by which the table grew; 0 when it didn't */
    MergeTotals merges;
} RecentCommits;

MUST_CHECK Status commits_measure(RecentCommits *out, const Snapshot *table, Arena *arena, Error *error);
