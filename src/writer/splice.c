#include "writer/splice.h"

#include "delta/stats.h"
#include "writer/leaf_stats.h"

/* Whether the footer gave the leaves' statistics. It can't for floats, since writers leave NaN out unannounced, nor for
 * nested types, whose NULLs writers count in different ways.
 */
static bool from_footer(LeafStats *out, const Type *type, const Bounds *bounds, const ColumnChunk *chunks)
{
    const ParquetStatistics *stated = &chunks->statistics;
    if (type_is_nested(type) || type_is_floating(type) || !stated->has_null_count || stated->null_count < 0)
        return false;
    *out = (LeafStats){.has_bounds = bounds->has_min && bounds->has_max && !bounds->only_nulls,
                       .min = bounds->min,
                       .max = bounds->max,
                       .null_count = stated->null_count};
    return out->has_bounds || bounds->only_nulls || !stats_has_bounds(type);
}

static Status from_values(LeafStats *out, const DataFile *file, size_t row_group, size_t column, Arena *scratch,
                          Arena *arena, Error *error)
{
    Stream *stream = NULL;
    Arena *batch_arena = NULL;
    DataFileRange range = {.first_row = file->parquet->first_rows[row_group],
                           .row_count = file->parquet->metadata.row_groups.items[row_group].num_rows};
    TRY(data_file_read(&stream, file, (ScanSpec){.columns = &column, .column_count = 1}, range, scratch, error));
    TRY(arena_child(&batch_arena, scratch, error));
    for (;; arena_release(batch_arena)) {
        Vector batch;
        TRY(stream->next(stream, &batch, batch_arena, error));
        if (!batch.count)
            return STATUS_OK;
        TRY(leaf_stats_add_rows(out, &batch, arena, error));
    }
}

Status splice_column_stats(LeafStats *out, const FileJob *job, const DataFile *file, size_t row_group,
                           const Bounds *bounds, size_t column, size_t leaf, Arena *arena, Error *error)
{
    const RowGroup *group = &file->parquet->metadata.row_groups.items[row_group];
    const Type *type = job->schema->fields[column].type;
    bool stores_every_leaf = group->columns.count == job->leaf_count;
    if (stores_every_leaf && from_footer(out, type, bounds + leaf, group->columns.items + leaf))
        return STATUS_OK;
    memset(out, 0, type_leaf_count(type) * sizeof *out);
    if (column >= job->column_count) /* the log has no statistics of row ids */
        return STATUS_OK;
    Arena scratch = arena_on(arena->budget);
    Status status = from_values(out, file, row_group, job->columns[column], &scratch, arena, error);
    arena_release(&scratch);
    return status;
}

Status splice_prepare(ReadyGroup *out, const FileJob *job, const InputPiece *piece, Arena *arena, Error *error)
{
    const TableSchema *schema = &job->options->snapshot->schema;
    const DataFile *file = NULL;
    Bounds *bounds = NULL;
    LeafStats *stats = NULL;
    ParquetReadOptions matching = {.schema = job->schema, .match_by_id = schema->mapping == MAPPING_ID};
    TRY(open_files_get(&file, piece->open_files, piece->add, arena, error));
    TRY(parquet_row_group_bounds(&bounds, file->parquet, piece->first_group, matching, arena, error));
    ALLOC(stats, job->leaf_count, arena, error);
    for (size_t i = 0, leaf = 0; i < job->schema->field_count; leaf += type_leaf_count(job->schema->fields[i++].type))
        TRY(splice_column_stats(stats + leaf, job, file, piece->first_group, bounds, i, leaf, arena, error));
    *out = (ReadyGroup){.row_count = piece->row_count,
                        .size_bytes = piece->splice_bytes,
                        .stats = stats,
                        .file = file->parquet,
                        .number = piece->first_group};
    return STATUS_OK;
}
