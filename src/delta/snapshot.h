/* A table, and its state at one version. A snapshot is immutable, so threads may share it. */
#pragma once

#include "base/runtime.h"
#include "delta/properties.h"
#include "store/store.h"

/* Where a table is, or is to be, and the session's settings that bear on its log and files. */
typedef struct {
    Store *store;
    const char *path; /* whole, as path_locate gives it */
    Runtime *runtime;
    const TimeZone *zone;      /* of the partition timestamps that name none */
    const char *user_metadata; /* for every commit that has none of its own; may be NULL */
    bool drops_nanoseconds;    /* a rewrite may cut a timestamp to microseconds */
    bool skips_checksums;
} DeltaTable;

/* Sums over live files. */
typedef struct {
    int64_t file_count, size_bytes;
    int64_t vector_count, deleted_row_count;
} FileTotals;

/* It holds no tombstones: tombstones.h reads them from the log. */
typedef struct {
    DeltaTable table;
    int64_t version;            /* -1 for a table that doesn't exist yet */
    int64_t timestamp_ms;       /* of its commit: the in-commit timestamp, or else the file's time */
    int64_t log_file_ms;        /* the commit file's time, or 0; a table that was made anew has another */
    int64_t checkpoint_version; /* of the checkpoint that it was built on, or -1 */
    Protocol protocol;
    Metadata metadata;
    TableSchema schema;
    TableProperties properties;
    AddFileList files;   /* live, oldest commit first */
    bool lacks_files;    /* its statement asked for less than NEEDS_FILES, and `files` is empty */
    FileTotals unlisted; /* of the files that it lacks; zero with NEEDS_DEFINITION */
    AppTransactionList app_transactions;
    DomainList domains; /* live */
} Snapshot;

enum { LATEST_VERSION = -1 };

/* How much of a snapshot a statement uses. It may be given more. */
typedef enum {
    NEEDS_DEFINITION, /* nothing of the files, so it must not commit */
    NEEDS_TOTALS,     /* their number and size: enough to add new files, or to change the metadata */
    NEEDS_FILES,
} SnapshotNeeds;

/* Whether the log holds any commit or checkpoint. */
MUST_CHECK Status table_exists(bool *out, const DeltaTable *table, Error *error);
/* The whole path of the file that an action's `path` names. */
MUST_CHECK Status table_file_path(const char **out, const DeltaTable *table, const char *uri, Arena *arena,
                                  Error *error);

/* The table at `version`, in `arena`. STATUS_NOT_FOUND when no table is there; STATUS_INVALID for a version that it
 * doesn't have; STATUS_UNSUPPORTED, by name, for a feature that Shoal can't read.
 */
MUST_CHECK Status snapshot_load(const Snapshot **out, const DeltaTable *table, int64_t version, Arena *arena,
                                Error *error);
/* The same, reading only the commits after `base`, from which it borrows. It is `base` when there are none. */
MUST_CHECK Status snapshot_refresh(const Snapshot **out, const Snapshot *base, int64_t version, Arena *arena,
                                   Error *error);
/* `snapshot` itself, or if it lacks its files, a copy that has them. STATUS_CONFLICT if the table has been replaced. */
MUST_CHECK Status snapshot_with_files(const Snapshot **out, const Snapshot *snapshot, Arena *arena, Error *error);
/* Version -1, without a schema: what the transaction that creates a table begins from. */
MUST_CHECK Status snapshot_empty(const Snapshot **out, const DeltaTable *table, Arena *arena, Error *error);

/* Derives `schema` and `properties` from the protocol and metadata. */
MUST_CHECK Status snapshot_describe(Snapshot *snapshot, Arena *arena, Error *error);

/* Compares the tables' ids, not their paths or versions. True if either has no id. */
bool snapshot_is_same_table(const Snapshot *a, const Snapshot *b);
/* The domain's configuration, or NULL. */
const char *snapshot_domain(const Snapshot *snapshot, const char *domain);
/* The bytes of the live files. */
int64_t snapshot_size_bytes(const Snapshot *snapshot);
FileTotals snapshot_totals(const Snapshot *snapshot);
/* By delta.setTransactionRetentionDuration. */
bool app_transaction_has_expired(const Snapshot *snapshot, const AppTransaction *app, int64_t now_ms);
