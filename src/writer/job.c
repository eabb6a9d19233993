#include "writer/job.h"

#include <inttypes.h>

#include "delta/features.h"
#include "layout/vorder.h"
#include "scan/file_stream.h"

enum {
    GROUP_ROWS = 1000 * 1000,
    CLUSTERED_GROUP_ROWS = 500 * 1000, /* docs/clustering.md gives the reason */
    DIRECT_LAKE_GROUP_ROWS = 2000 * 1000,
    DIRECT_LAKE_CELL_ROWS = 2400 * 1000,  /* two to six million, even where a cut is uneven */
    GROUP_COPIES = 3,                     /* a row group is in memory as batches, as whole columns, and encoded */
    LEAST_JOB_BYTES = 32 << 20,           /* with less, row groups would be too small to be worth writing */
    READING_LANE_BYTES = 3 * BATCH_BYTES, /* a batch is in memory as it was read, rearranged, and packed */
    FOOTER_BYTES = 200,
    FOOTER_BYTES_PER_LEAF = 150,
};

/* Partition columns come after the others, where the table wants them in its files too. */
static Status choose_columns(FileJob *job, Arena *arena, Error *error)
{
    static const char *const STORING_PARTITIONS[] = {"materializePartitionColumns", "icebergCompatV1",
                                                     "icebergCompatV2", "icebergCompatV3"};
    const Snapshot *snapshot = job->options->snapshot;
    const TableSchema *schema = &snapshot->schema;
    size_t *columns = NULL, data_count = schema->data->field_count;
    ALLOC(columns, schema->logical->field_count, arena, error);
    copy_bytes(columns, schema->data_columns, data_count * sizeof *columns);
    copy_bytes(columns + data_count, schema->partition_columns, schema->partition_count * sizeof *columns);
    job->columns = columns;
    job->column_count = snapshot->properties.stores_partitions ? schema->logical->field_count : data_count;
    for (size_t i = 0; i < COUNT_OF(STORING_PARTITIONS); i++)
        if (protocol_has(&snapshot->protocol, STORING_PARTITIONS[i]))
            job->column_count = schema->logical->field_count;

    FieldList fields = {0};
    for (size_t i = 0; i < job->column_count; i++)
        PUSH(fields, arena, error, schema->physical->fields[columns[i]]);
    for (size_t i = 0; job->options->extra == EXTRA_ROW_IDS && i < 2; i++)
        PUSH(fields, arena, error, schema->row_id_fields[i]);
    if (job->options->extra == EXTRA_CHANGE_TYPE)
        PUSH(fields, arena, error, (Field){.name = CHANGE_TYPE_COLUMN, .type = type_of(TYPE_STRING), .nullable = true});
    return type_struct(&job->schema, fields.items, fields.count, arena, error);
}

/* Nobody looks up a row in the change data feed. */
static Status choose_filters(FileJob *job, Arena *arena, Error *error)
{
    const Snapshot *snapshot = job->options->snapshot;
    ColumnPathList listed;
    ALLOC(job->filtered_leaves, job->leaf_count, arena, error);
    TRY_IN(schema_find_listed(&listed, &snapshot->schema, snapshot->properties.bloom_columns, false, arena, error),
           error, PROPERTY_BLOOM_COLUMNS);
    for (size_t i = 0; i < listed.count && job->options->extra != EXTRA_CHANGE_TYPE; i++) {
        const ColumnPath *path = &listed.items[i];
        if (schema_partition_index(&snapshot->schema, path->fields[0]) < 0 && !type_is_nested(path->type))
            job->filtered_leaves[file_job_find(job, path).leaf] = true;
    }
    return STATUS_OK;
}

void file_job_aim(FileJob *job, int64_t target_bytes)
{
    job->target_bytes = MAX(target_bytes, 4 * job->footer_bytes);
}

Status file_job_init(FileJob *job, const FileOptions *options, Arena *arena, Error *error)
{
    Runtime *runtime = options->snapshot->table.runtime;
    *job = (FileJob){.options = options, .runtime = runtime, .memory_bytes = options->memory_bytes};
    TRY(choose_columns(job, arena, error));
    job->order = options->vorder ? &VORDER_ALONE : NULL;
    job->leaf_count = type_leaf_count(job->schema);
    job->footer_bytes = FOOTER_BYTES + (int64_t)job->leaf_count * FOOTER_BYTES_PER_LEAF;
    file_job_aim(job, options->target_bytes);
    TRY(choose_filters(job, arena, error));
    return file_job_plan(job, (KeyValueList){0}, arena, error);
}

/* A store that reads ahead and uploads in parts has yet to ask for its own memory. */
size_t writer_reserve(Reservation *reservation, const DeltaTable *table)
{
    size_t least_bytes = MIN(budget_limit(reservation->budget), LEAST_JOB_BYTES);
    size_t share_bytes = table->runtime->share_bytes;
    size_t size_bytes = reservation_resize(reservation, least_bytes, share_bytes ? share_bytes : SIZE_MAX);
    if (store_traits(table->store, table->path)->reads_ahead)
        reservation_shrink(reservation, MAX(size_bytes - size_bytes / 4, least_bytes));
    return reservation->size_bytes;
}

size_t writer_reading_lanes(const Runtime *runtime, size_t memory_bytes)
{
    return MIN(MAX(memory_bytes / READING_LANE_BYTES, 2), pool_thread_count(runtime->pool));
}

Status file_job_plan(FileJob *job, KeyValueList footer_keys, Arena *arena, Error *error)
{
    ParquetWriteOptions options = job->options->parquet;
    options.filtered_leaves = job->filtered_leaves;
    options.footer_keys = footer_keys;
    return parquet_plan_new(&job->plan, job->schema, options, arena, error);
}

PageKey file_job_find(const FileJob *job, const ColumnPath *path)
{
    PageKey key = {.fields = path->fields + 1, .depth = path->depth - 1};
    while (job->columns[key.column] != path->fields[0])
        key.leaf += type_leaf_count(job->schema->fields[key.column++].type);
    key.leaf += scan_leaf_number(job->schema->fields[key.column].type, key.fields, key.depth);
    return key;
}

static int64_t least_group_rows(const FileJob *job)
{
    if (parquet_is_for_direct_lake(&job->options->parquet))
        return job->is_clustered ? DIRECT_LAKE_CELL_ROWS : DIRECT_LAKE_GROUP_ROWS;
    return job->is_clustered ? CLUSTERED_GROUP_ROWS : GROUP_ROWS;
}

ShapeLimits file_job_limits(const FileJob *job)
{
    /* Two row groups at once keep any number of threads busy, since they also share out each one's columns. */
    size_t lanes = MIN(pool_thread_count(job->runtime->pool), 2);
    int64_t decoded_bytes = (int64_t)(job->memory_bytes / lanes / GROUP_COPIES);
    return (ShapeLimits){.target_bytes = job->target_bytes,
                         .group_rows = least_group_rows(job),
                         .most_rows = job->options->parquet.most_group_rows,
                         .most_decoded_bytes = CLAMP(decoded_bytes, MIB, 2 * GIB)};
}

size_t file_job_lanes(const FileJob *job, int64_t group_decoded_bytes)
{
    /* Rounded to the nearest, since few row groups are at their peak together. */
    size_t fit = (job->memory_bytes * 2 / GROUP_COPIES / (size_t)MAX(group_decoded_bytes, 1) + 1) / 2;
    return CLAMP(fit, 1, pool_thread_count(job->runtime->pool));
}

Status written_files_add(WrittenFiles *all, const WrittenFiles *more, Arena *arena, Error *error)
{
    for (size_t i = 0; i < more->files.count; i++)
        PUSH(all->files, arena, error, more->files.items[i]);
    all->row_count += more->row_count;
    all->size_bytes += more->size_bytes;
    return STATUS_OK;
}

Status written_files_check(const WrittenFiles *written, int64_t rows_read, Error *error)
{
    if (written->row_count == rows_read)
        return STATUS_OK;
    return FAIL(error, STATUS_INTERNAL,
                "%" PRId64 " rows were read but %" PRId64 " written, so nothing was committed; please report this",
                rows_read, written->row_count);
}
