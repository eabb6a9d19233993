/* The files that a path, folder or glob names. */
#pragma once

#include "base/json.h"
#include "base/runtime.h"
#include "store/store.h"

typedef struct {
    const char *path; /* whole */
    int64_t size_bytes, modified_ms;
    /* From the name=value folders above it, outermost first, unescaped; NULL for Hive's placeholder. */
    StringMap partition_values;
    const char *table_folder; /* a folder above it that the search listed, and that has a Delta log; or NULL */
} FoundFile;

typedef LIST_OF(FoundFile) FoundFileList;

/* The files that `location` names, in order of path: a file; all under a folder, at any depth; or the same for each
 * match of a glob (*, ?, [a-z] and {a,b} within one part of the path). Names starting with "." or "_" are passed over
 * unless spelled out or a partition folder's, and so is what managed_folders.h leaves out of a folder. STATUS_NOT_FOUND
 * when that leaves none.
 */
MUST_CHECK Status find_source_files(FoundFileList *out, Store *store, const char *location, Arena *arena, Error *error);
/* The same, where none is no error. With a `pattern`, `location` is a folder as it is spelled, and that is the glob. */
MUST_CHECK Status find_any_source_files(FoundFileList *out, Store *store, const char *location, const char *pattern,
                                        Arena *arena, Error *error);

void found_files_sort(FoundFileList *files);
/* `files` are in order of path. NULL when there is none. */
const FoundFile *found_files_find(FoundFileList files, const char *path);

/* Says that a reader of whole files has come to this one, so that the small ones after it are asked for. */
void found_files_look_ahead(FoundFileList files, size_t number, Store *store);

/* A file that is replaced or added to while it is read gives parts of both versions, so a reader asks this at its end.
 */
MUST_CHECK Status found_file_check_unchanged(const FoundFile *file, Store *store, Error *error);
MUST_CHECK Status found_files_check_unchanged(FoundFileList files, Store *store, Runtime *runtime, Error *error);
MUST_CHECK Status fail_file_changed(const FoundFile *file, Error *error);
