/* Assembles a Parquet file: the magic bytes, the column chunks and then the bloom filters of each row group, the column
 * indexes, the offset indexes, and the footer.
 *
 * Chunks go to the upload as they come, and only their metadata is kept, with its offsets moved from the start of the
 * chunk to the start of the file. The indexes and the footer are written from that at the end (tail.h).
 */
#include "parquet/write/file.h"

Status writer_put_bytes(ParquetWriter *writer, Text bytes, Error *error)
{
    TRY(writer->upload->append(writer->upload, bytes.data, bytes.size, error));
    writer->size_bytes += (int64_t)bytes.size;
    return STATUS_OK;
}

Status parquet_writer_new(ParquetWriter **out, const ParquetPlan *plan, Upload *upload, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (ParquetWriter){.plan = plan, .upload = upload, .arena = arena};
    TRY(arena_child(&(*out)->group_arena, arena, error));
    return writer_put_bytes(*out, text_of(PARQUET_MAGIC), error);
}

static Status leave_row_group(ParquetWriter *writer, Error *error)
{
    if (writer->indexes)
        TRY(file_tail_add(&writer->tail, writer->plan, &writer->group, writer->indexes, writer->arena, error));
    arena_release(writer->group_arena);
    writer->indexes = NULL;
    return STATUS_OK;
}

Status writer_begin_row_group(ParquetWriter *writer, int64_t row_count, Error *error)
{
    size_t leaf_count = writer->plan->leaves.count;
    TRY(leave_row_group(writer, error));
    writer->group = (RowGroup){.num_rows = row_count, .columns = {.capacity = leaf_count}};
    ALLOC_RAW(writer->group.columns.items, leaf_count, writer->group_arena, error);
    ALLOC_RAW(writer->indexes, leaf_count, writer->group_arena, error);
    writer->row_count += row_count;
    return STATUS_OK;
}

static Status keep_text(Text *text, Arena *arena, Error *error)
{
    NEED(text->data = arena_copy(arena, text->data, text->size), arena, error);
    return STATUS_OK;
}

/* Points a list at a copy of its items. */
#define KEEP_LIST(list, arena, error)                                            \
    do {                                                                         \
        (list).capacity = (list).count;                                          \
        const void *borrowed = (list).items;                                     \
        ALLOC_RAW((list).items, (list).count, arena, error);                     \
        copy_bytes((list).items, borrowed, (list).count * sizeof *(list).items); \
    } while (0)

static Status fail_other_schema(Error *error)
{
    return FAIL(error, STATUS_INTERNAL, "a row group's columns were not encoded for this file's schema");
}

Status writer_end_chunk(ParquetWriter *writer, const EncodedChunk *chunk, Error *error)
{
    ASSERT(writer->indexes);
    RowGroup *group = &writer->group;
    if (group->columns.count == writer->plan->leaves.count)
        return fail_other_schema(error);
    Arena *arena = writer->group_arena;
    ColumnChunk metadata = chunk->metadata;
    int64_t start = writer->size_bytes - metadata.total_compressed_size;
    metadata.dictionary_page_offset = metadata.data_page_offset ? start : 0;
    metadata.data_page_offset += start;
    metadata.offset_index = metadata.column_index = (FileRange){0};
    metadata.bloom_filter_offset = metadata.bloom_filter_length = 0;
    TRY(keep_text(&metadata.statistics.min_value, arena, error));
    TRY(keep_text(&metadata.statistics.max_value, arena, error));
    KEEP_LIST(metadata.encoding_stats, arena, error);

    ChunkIndexes indexes = {.pages = chunk->pages, .column_index = chunk->column_index};
    TRY(keep_text(&indexes.column_index, arena, error));
    KEEP_LIST(indexes.pages, arena, error);
    for (size_t i = 0; i < indexes.pages.count; i++)
        indexes.pages.items[i].offset += start;
    writer->indexes[group->columns.count] = indexes;
    group->total_byte_size += metadata.total_uncompressed_size;
    PUSH(group->columns, arena, error, metadata);
    return STATUS_OK;
}

Status writer_put_bloom_filter(ParquetWriter *writer, size_t leaf, Text filter, Error *error)
{
    RowGroup *group = &writer->group;
    ASSERT(group->columns.count == writer->plan->leaves.count);
    group->columns.items[leaf].bloom_filter_offset = writer->size_bytes;
    group->columns.items[leaf].bloom_filter_length = (int32_t)filter.size;
    return writer_put_bytes(writer, filter, error);
}

/* Adds what belongs to the chunks but follows all of them: their bloom filters, and their places in the sort order. */
static Status end_row_group(ParquetWriter *writer, const EncodedColumn *columns, Error *error)
{
    RowGroup *group = &writer->group;
    size_t leaf = 0;
    for (size_t i = 0; i < writer->plan->root.type->field_count; i++) {
        for (const EncodedChunk *chunk = columns[i].chunks; chunk < columns[i].chunks + columns[i].leaf_count;
             chunk++) {
            if (chunk->bloom_filter.size)
                TRY(writer_put_bloom_filter(writer, leaf, chunk->bloom_filter, error));
            while (group->sorting_columns.count < chunk->sort_position)
                PUSH(group->sorting_columns, writer->group_arena, error, (SortingColumn){.nulls_first = true});
            if (chunk->sort_position)
                group->sorting_columns.items[chunk->sort_position - 1].column_idx = (int32_t)leaf;
            leaf += chunk->pieces.count > 0;
        }
    }
    return STATUS_OK;
}

Status writer_put_chunk(ParquetWriter *writer, const EncodedChunk *chunk, Error *error)
{
    for (size_t i = 0; i < chunk->pieces.count; i++)
        TRY(writer_put_bytes(writer, chunk->pieces.items[i], error));
    return writer_end_chunk(writer, chunk, error);
}

static Status append_column(ParquetWriter *writer, const EncodedColumn *column, Error *error)
{
    for (size_t leaf = 0; leaf < column->leaf_count; leaf++)
        if (column->chunks[leaf].pieces.count)
            TRY(writer_put_chunk(writer, &column->chunks[leaf], error));
    return STATUS_OK;
}

Status parquet_writer_append(ParquetWriter *writer, const EncodedColumn *columns, Error *error)
{
    TRY(writer_begin_row_group(writer, columns[0].row_count, error));
    for (size_t i = 0; i < writer->plan->root.type->field_count; i++) {
        if (columns[i].row_count != columns[0].row_count)
            return FAIL(error, STATUS_INTERNAL, "the columns of a row group have %lld and %lld rows",
                        (long long)columns[0].row_count, (long long)columns[i].row_count);
        TRY(append_column(writer, &columns[i], error));
    }
    if (writer->group.columns.count != writer->plan->leaves.count)
        return fail_other_schema(error);
    return end_row_group(writer, columns, error);
}

int64_t parquet_writer_size(const ParquetWriter *writer)
{
    return writer->size_bytes;
}

int64_t parquet_writer_row_count(const ParquetWriter *writer)
{
    return writer->row_count;
}

Status parquet_writer_finish(ParquetWriter *writer, Error *error)
{
    TRY(leave_row_group(writer, error));
    TRY(file_tail_write(&writer->tail, writer->plan, writer->upload, &writer->size_bytes, writer->arena->budget,
                        error));
    return writer->upload->finish(writer->upload, error);
}
