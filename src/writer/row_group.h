/* Makes one row group, ready to be added to a file. */
#pragma once

#include "writer/job.h"

typedef struct {
    int64_t row_count; /* 0 when there is nothing to add */
    int64_t size_bytes;
    const LeafStats *stats; /* for each leaf */
    /* Either these, or a row group to copy, or both as parquet_writer_revise takes them. */
    const EncodedColumn *columns;
    const ParquetFile *file;
    size_t number, sorted_count;
} ReadyGroup;

/* Encodes the batches, in the job's order, columns in parallel. The result borrows nothing from them. */
MUST_CHECK Status row_group_encode(ReadyGroup *out, const FileJob *job, VectorList batches, Arena *arena, Error *error);
