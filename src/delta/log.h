/* The files in _delta_log: their names, and which of them make up a version. */
#pragma once

#include "delta/snapshot.h"

#define LOG_FOLDER "_delta_log"
#define SIDECAR_FOLDER "_sidecars"
#define LAST_CHECKPOINT_NAME "_last_checkpoint"

typedef enum { LOG_COMMIT, LOG_COMPACTION, LOG_CHECKPOINT, LOG_CHECKSUM } LogFileKind;

typedef struct {
    const char *name;
    LogFileKind kind;
    int64_t version;
    int64_t last_version;     /* over `version` only for a compaction */
    int64_t part, part_count; /* 1 of 1, but for a multi-part checkpoint */
    int64_t size_bytes, modified_ms;
} LogFile;

typedef LIST_OF(LogFile) LogFileList;

/* False for a name that is no log file's. Borrows `name`. */
bool log_file_parse(LogFile *out, const char *name);
/* Whole paths; NULL when out of memory. `suffix` follows the version's twenty digits. */
char *log_path(Arena *arena, const DeltaTable *table, const char *name);
char *log_version_path(Arena *arena, const DeltaTable *table, int64_t version, const char *suffix);

/* The files of `first_version` and later, by version. */
MUST_CHECK Status log_list(LogFileList *out, const DeltaTable *table, int64_t first_version, Arena *arena,
                           Error *error);
/* The log's files among the sorted entries of its folder. */
MUST_CHECK Status log_files_among(LogFileList *out, const StoreEntryList *entries, Arena *arena, Error *error);
/* The version that _last_checkpoint names; 0 when it is missing or makes no sense. */
int64_t log_checkpoint_hint(const DeltaTable *table);

/* -1 when the listing holds no commit, compaction or whole checkpoint. */
int64_t log_latest_version(const LogFileList *listing);
/* The oldest version that can be rebuilt, or -1. */
int64_t log_earliest_version(const LogFileList *listing);
/* NULL when it isn't listed. */
const LogFile *log_find_commit(const LogFileList *listing, int64_t version);
const LogFile *log_find_checksum(const LogFileList *listing, int64_t version);
/* The version of the newest checkpoint up to `version` that has all its parts, or -1. *last_part is optional. */
int64_t log_find_checkpoint(const LogFileList *listing, int64_t version, const LogFile **last_part);

/* STATUS_CORRUPT when a checksum shows that the log once had a commit after its last. */
MUST_CHECK Status log_check_no_lost_end(const LogFileList *listing, const DeltaTable *table, Arena *arena,
                                        Error *error);
/* Asks the store, since a listing that is made during commits or a clean-up may be wrong about it. */
MUST_CHECK Status log_has_commit(bool *out, const DeltaTable *table, int64_t version, Arena *arena, Error *error);

/* The files to replay, in order: the parts of at most one checkpoint, then commits and compactions without a gap. */
typedef struct {
    LogFileList files;
    int64_t checkpoint_version; /* -1 for none */
} LogSegment;

/* What leads to `version` from the newest checkpoint up to `checkpoint_limit`. STATUS_NOT_FOUND at a gap. */
MUST_CHECK Status log_segment_find(LogSegment *out, const LogFileList *listing, int64_t version,
                                   int64_t checkpoint_limit, Arena *arena, Error *error);
/* Appends the commits and compactions of versions first..last. STATUS_NOT_FOUND at a gap. */
MUST_CHECK Status log_segment_extend(LogSegment *segment, const LogFileList *listing, int64_t first, int64_t last,
                                     Arena *arena, Error *error);

/* Adds the actions of a JSON file, given by its whole path, to `actions`. */
MUST_CHECK Status log_read_json(Actions *actions, const DeltaTable *table, const char *path, Arena *arena,
                                Error *error);
/* STATUS_NOT_FOUND when the log no longer holds that commit. */
MUST_CHECK Status log_read_commit(Actions *out, const DeltaTable *table, int64_t version, int64_t size_bytes,
                                  Arena *arena, Error *error);
/* log_read_json. Here and above, a size that is known spares a request; one that isn't is negative. */
MUST_CHECK Status log_read_sized(Actions *actions, const DeltaTable *table, const char *path, int64_t size_bytes,
                                 Arena *arena, Error *error);
/* Says that the files of one kind among these are about to be read. */
void log_expect(const DeltaTable *table, const LogFile *files, size_t count, LogFileKind kind);
/* The same for the listed commits of these versions. */
void log_expect_commits(const DeltaTable *table, const LogFileList *listing, int64_t first, int64_t last);
/* Says that log_read_commit_info is about to be called for each of these. */
void log_expect_commit_infos(const DeltaTable *table, const LogFile *commits, size_t count);
/* A commit's commitInfo alone, zeroed when it has none. */
MUST_CHECK Status log_read_commit_info(CommitInfo *out, const DeltaTable *table, const LogFile *commit, Arena *arena,
                                       Error *error);
