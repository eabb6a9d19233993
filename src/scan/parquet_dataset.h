/* Parquet files outside any table as a source: parquet.`file`, parquet.`folder` and parquet.`glob`. */
#pragma once

#include "scan/find_files.h"
#include "scan/scan.h"
#include "table/context.h"

typedef struct {
    Store *store;
    FoundFileList files;
    /* The files' fields merged by name, all nullable and without ids; then those of folder_columns.h. */
    const Type *schema;
    size_t partition_count;
    int64_t size_bytes;
} ParquetDataset;

/* Finds the files and reads their footers. Fields whose types can't be merged are an error that names two files.
 * A folder that is a Delta table is refused, since it also holds files that the table has removed.
 */
MUST_CHECK Status parquet_dataset_open(ParquetDataset *out, const char *location, const Context *context, Arena *arena,
                                       Error *error);
/* The same for files that have been found. `target` is as in folder_columns. */
MUST_CHECK Status parquet_dataset_of(ParquetDataset *out, FoundFileList files, const Type *target,
                                     const Context *context, Arena *arena, Error *error);
MUST_CHECK Status refuse_delta_folder(const char *location, const Context *context, Arena *arena, Error *error);
/* Says that a reader has come to this file, so that the footers after it are asked for. */
void parquet_dataset_look_ahead(const ParquetDataset *dataset, size_t number);
/* One split for each file, as scan_files gives. The spec's columns and predicate go by dataset->schema. */
MUST_CHECK Status parquet_dataset_scan(Source **out, const ParquetDataset *dataset, ScanSpec spec,
                                       const Context *context, Arena *arena, Error *error);
