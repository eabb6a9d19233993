/* Checkpoints: a snapshot's actions in Parquet, and the clean-up of the log that they make needless. */
#pragma once

#include "delta/log.h"

/* A set of flags. Sidecar actions are always read. */
typedef unsigned CheckpointColumns;
enum {
    COLUMNS_SIDECARS = 0,
    COLUMNS_DEFINITION = 1, /* protocol, metadata, app transactions and domains */
    COLUMNS_ADDS = 2,
    COLUMNS_REMOVES = 4,
    COLUMNS_ALL = 7,
};

/* Adds the actions of one Parquet checkpoint, part or sidecar to `actions`. Statistics that it keeps only as a struct
 * become JSON like any others.
 */
MUST_CHECK Status checkpoint_read(Actions *actions, const DeltaTable *table, const char *path,
                                  CheckpointColumns columns, Arena *arena, Error *error);
typedef Status (*ActionsVisitor)(void *context, const Actions *actions, Error *error);
/* The same, a batch at a time. A batch lasts only until the visitor returns. */
MUST_CHECK Status checkpoint_visit(const DeltaTable *table, const char *path, CheckpointColumns columns,
                                   ActionsVisitor visit, void *context, Error *error);
/* Fails unless the listing's checkpoint of `version` gives a whole snapshot by itself. */
MUST_CHECK Status checkpoint_check(const DeltaTable *table, const LogFileList *listing, int64_t version, Error *error);
/* The whole path of what a sidecar action names. */
MUST_CHECK Status checkpoint_sidecar_path(const char **out, const DeltaTable *table, const char *uri, Arena *arena,
                                          Error *error);

/* Writes one file, which appears whole or not at all, and then _last_checkpoint. Expired tombstones and app
 * transactions are left out.
 */
MUST_CHECK Status checkpoint_write(const Snapshot *snapshot, Error *error);
/* The version of the checkpoint whose older files have expired, or -1. `listing` is of the whole log. */
MUST_CHECK Status log_find_expiry(int64_t *out, const Snapshot *snapshot, const LogFileList *listing, int64_t now_ms,
                                  Arena *arena, Error *error);
/* Deletes the log's files that only versions older than delta.logRetentionDuration need. */
MUST_CHECK Status log_clean_up(const Snapshot *snapshot, int64_t now_ms, Error *error);
