/* What all the steps of writing one partition's files share: the files' schema, their target size, and the memory to
 * use. */
#pragma once

#include "base/reservation.h"
#include "layout/file_shape.h"
#include "layout/pages.h"
#include "writer/data_writer.h"

typedef struct {
    const FileOptions *options;
    Runtime *runtime;
    /* A file holds these columns of the logical schema, and then the options' extra ones. */
    const size_t *columns;
    size_t column_count;
    const Type *schema; /* of the files */
    const ParquetPlan *plan;
    size_t leaf_count;
    bool *filtered_leaves; /* which of them get bloom filters */
    int64_t footer_bytes;  /* about, for each row group */
    int64_t target_bytes;  /* the options', unless a footer would take most of that */
    size_t memory_bytes;   /* for the row groups in hand */
    StringMap partition_values;
    const RowGroupOrder *order; /* NULL to leave each row group's rows as they arrive */
    bool is_clustered;
} FileJob;

/* Claims the memory that is free for writing to the table, and returns its size. */
size_t writer_reserve(Reservation *reservation, const DeltaTable *table);
/* How many threads may read and scatter batches within that much memory. */
size_t writer_reading_lanes(const Runtime *runtime, size_t memory_bytes);

/* Without partition values, and with all of the options' memory. */
MUST_CHECK Status file_job_init(FileJob *job, const FileOptions *options, Arena *arena, Error *error);
void file_job_aim(FileJob *job, int64_t target_bytes);
/* Makes the plan again, after a change to filtered_leaves. It borrows `footer_keys`. */
MUST_CHECK Status file_job_plan(FileJob *job, KeyValueList footer_keys, Arena *arena, Error *error);
/* Where the files have a column or field of the table, which is no partition column. */
PageKey file_job_find(const FileJob *job, const ColumnPath *path);
ShapeLimits file_job_limits(const FileJob *job);
/* How many row groups of this decoded size may be in hand at once. */
size_t file_job_lanes(const FileJob *job, int64_t group_decoded_bytes);

/* Appends the files of `more` and adds its counts. */
MUST_CHECK Status written_files_add(WrittenFiles *all, const WrittenFiles *more, Arena *arena, Error *error);
/* STATUS_INTERNAL unless the files hold that many rows. */
MUST_CHECK Status written_files_check(const WrittenFiles *written, int64_t rows_read, Error *error);
