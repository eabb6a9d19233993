/* A table's commits and their times. Times always rise with versions: if a commit file's modification time is not after
 * that of the one before, it is taken to be just after.
 */
#pragma once

#include "delta/log.h"

typedef struct {
    int64_t version;
    int64_t timestamp_ms;
    LogFile file;
    CommitInfo info; /* zeroed when the commit has none */
} HistoryEntry;

typedef LIST_OF(HistoryEntry) History;

/* The commits up to `snapshot` that the log still holds, newest first; at most `limit` (0: all). */
MUST_CHECK Status history_read(History *out, const Snapshot *snapshot, size_t limit, Arena *arena, Error *error);
/* The version that was current at a time. As in Spark, a time before the first commit or after the last is an error. */
MUST_CHECK Status history_version_at(int64_t *out, const Snapshot *latest, int64_t timestamp_ms, Error *error);

/* The listing's commits up to `last_version`, each with its file's time raised past the one before. */
MUST_CHECK Status history_list(LogFileList *out, const LogFileList *listing, int64_t last_version, Arena *arena,
                               Error *error);
/* How many of those were made at or before a time. */
MUST_CHECK Status history_count_until(size_t *out, const Snapshot *snapshot, const LogFileList *commits,
                                      int64_t timestamp_ms, Arena *arena, Error *error);
