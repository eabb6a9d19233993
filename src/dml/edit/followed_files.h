/* The table's files as other writers' commits change them, and what those commits come to for each file. However many
 * of them give a file a new deletion vector, only the first and the last of its states then need comparing.
 */
#pragma once

#include "delta/file_index.h"
#include "delta/transaction.h"

typedef struct {
    const char *path;
    const AddFile *before, *after; /* at the last followed_files_settle, and now; NULL when it isn't in the table */
    Winner last;                   /* the last commit that touched it */
    int64_t first_version;         /* of those that touched it since it was settled; 0 for none */
} FollowedFile;

typedef struct {
    LIST_OF(FollowedFile) all; /* it begins with the snapshot's files, in their order */
    LIST_OF(size_t) touched;   /* the numbers of those that have a first_version */
    FileIndex index;
    size_t index_capacity;
    Arena *arena;
} FollowedFiles;

MUST_CHECK Status followed_files_init(FollowedFiles *out, const Snapshot *table, Arena *arena, Error *error);
/* NO_FILE for a file that the table has not had. */
MUST_CHECK Status followed_files_find(size_t *out, const FollowedFiles *files, const char *path, Error *error);
/* STATUS_CONFLICT if the commit's actions don't fit the table's state, so that their effect is in doubt. */
MUST_CHECK Status followed_files_apply(FollowedFiles *files, Winner winner, Error *error);
/* Makes each file's `after` its `before`. */
void followed_files_settle(FollowedFiles *files);
/* Fails with STATUS_CONFLICT, saying that the commits which touched the file did `deed` to it. */
MUST_CHECK Status followed_file_conflict(const FollowedFile *file, const char *exception, const char *deed,
                                         Error *error);
