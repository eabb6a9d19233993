/* COPY INTO, which appends the rows of each file in a folder exactly once. copy_begin chooses the files, the caller
 * makes a source of their rows, and copy_commit writes those.
 */
#pragma once

#include "dml/write/write.h"
#include "scan/parquet_dataset.h"
#include "table/loaded_files.h"

typedef struct {
    const char *location;
    const char *pattern; /* a glob within that folder, or NULL */
    StringList names;    /* the only files to load, within that folder; or none */
    StringMap options;   /* force, and writer options */
} CopyRequest;

typedef struct {
    CopyRequest request;
    TableWrite *write;
    bool is_forced;
    FoundFileList files;                  /* to load, in order of path */
    LoadedFiles records;                  /* of those */
    int64_t skipped_count, changed_count; /* of the files that were loaded before; the second is part of the first */
    atomic_int_least64_t rejected_count;  /* of rows; for the caller's source to fill in */
} CopyJob;

/* The job has no files when there is nothing to do. */
MUST_CHECK Status copy_begin(CopyJob **out, const Snapshot *table, CopyRequest request, const Context *context,
                             Arena *arena, Error *error);
/* `reads_table` says that `rows` depend on the table itself. */
MUST_CHECK Status copy_commit(CopyJob *job, Source *rows, Alignment how, bool reads_table, Error *error);
