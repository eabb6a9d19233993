/* The hidden columns that say which file a row comes from: the struct _metadata, and input_file_name(). */
#pragma once

#include "scan/parquet_dataset.h"

enum { FILE_COLUMN_COUNT = 2 };

#define METADATA_COLUMN "_metadata"

/* The file that a split reads. What it needs goes into `arena`. */
typedef Status (*SplitFile)(FoundFile *out, const void *context, size_t split, Arena *arena, Error *error);

typedef struct {
    SplitFile file_of;
    const void *context;
    Store *store;
    bool are_of_table;
} SplitFiles;

/* `schema` with the FILE_COLUMN_COUNT columns after its own. */
MUST_CHECK Status schema_with_file_columns(const Type **out, const Type *schema, Arena *arena, Error *error);
/* The same for rows. */
MUST_CHECK Status source_with_file_columns(Source **out, Source *input, SplitFiles files, Arena *arena, Error *error);
