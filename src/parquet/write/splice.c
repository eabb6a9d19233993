/* Copies a row group from one file into another without decoding it, which makes compaction of large row groups little
 * more than I/O. For each column chunk:
 *
 * 1. Its bytes pass through a window of bounded size. Each page's header is parsed and any checksum verified on the
 *    way, so that damage is not copied into a new file unnoticed.
 * 2. The pages' value counts must add up to what the footer says.
 * 3. Its minimum and maximum are kept only if Shoal's own reader would trust them.
 * 4. An offset index is built from the pages that were seen. For a leaf inside an array or map, page headers don't give
 *    row numbers, so those come from the source's index; without one that matches, the chunk gets none. The column
 *    index is copied if the source's offset index matches and the bounds are trusted.
 * 5. Its encoding_stats are counted from the pages that were seen, so that they are there even if the source had none.
 *
 * The bloom filters of the leaves that should have one are copied after the last chunk. A statement that changes some
 * of a row group's columns gives their new chunks, and only the others are copied.
 */
#include <libdeflate.h>

#include "parquet/write/file.h"
#include "parquet/write/thrift.h"

enum {
    /* Small enough to be still in the cache when it is checked and written. */
    WINDOW_BYTES = 1 << 20,
    /* Some writers put whole values in a page header's statistics. */
    MAX_HEADER_BYTES = 64 << 20,
    MAX_INDEX_BYTES = 64 << 20,
};

/* The element's logical type, ignoring an annotation that only says that a 32- or 64-bit integer is signed. */
static LogicalType meaning_of(const SchemaElement *element)
{
    LogicalType logical = element->logical;
    int32_t full_width = element->type == PHYSICAL_INT64 ? 64 : 32;
    bool says_nothing = logical.kind == LOGICAL_INTEGER && logical.is_signed && logical.bit_width == full_width;
    return says_nothing ? (LogicalType){0} : logical;
}

static bool same_meaning(LogicalType a, LogicalType b)
{
    switch (a.kind == b.kind ? a.kind : LOGICAL_NONE) {
    case LOGICAL_DECIMAL:
        return a.precision == b.precision && a.scale == b.scale;
    case LOGICAL_TIMESTAMP:
        return a.unit == b.unit && a.is_adjusted_to_utc == b.is_adjusted_to_utc;
    case LOGICAL_INTEGER:
        return a.bit_width == b.bit_width && a.is_signed == b.is_signed;
    default:
        return a.kind == b.kind;
    }
}

static bool same_element(const SchemaElement *ours, const SchemaElement *theirs)
{
    if (strcmp(ours->name, theirs->name) != 0 || ours->is_group != theirs->is_group ||
        ours->repetition != theirs->repetition || ours->has_field_id != theirs->has_field_id ||
        (ours->has_field_id && ours->field_id != theirs->field_id) ||
        !same_meaning(meaning_of(ours), meaning_of(theirs)))
        return false;
    if (ours->is_group)
        return ours->num_children == theirs->num_children;
    return ours->type == theirs->type &&
           (ours->type != PHYSICAL_FIXED_LEN_BYTE_ARRAY || ours->type_length == theirs->type_length);
}

bool parquet_can_splice(const ParquetPlan *plan, const ParquetFile *file)
{
    const SchemaElementList *ours = &plan->elements, *theirs = &file->metadata.schema;
    if (ours->count != theirs->count || ours->items[0].num_children != theirs->items[0].num_children)
        return false;
    for (size_t i = 1; i < ours->count; i++) {
        LogicalKind kind = ours->items[i].logical.kind;
        bool has_calendar = kind == LOGICAL_DATE || kind == LOGICAL_TIMESTAMP;
        if (!same_element(&ours->items[i], &theirs->items[i]) || (has_calendar && file->legacy_datetimes))
            return false;
    }
    return true;
}

enum { EXPECTED_BYTES = 32 << 20 };

/* One chunk on its way. Positions count from the chunk's first byte. */
typedef struct {
    ParquetWriter *writer;
    const ParquetFile *file;
    Runtime *runtime;
    Buffer *window;
    int64_t file_offset, size_bytes;
    int64_t window_start, position; /* the window's bytes before `position` are checked, and not yet written */
    int64_t expected_end;
    int64_t value_count;
    bool has_empty_page;
    EncodedChunk chunk;
    Arena *scratch;
    Error *error;
} ChunkCopy;

static Text unread(const ChunkCopy *copy)
{
    size_t used = (size_t)(copy->position - copy->window_start);
    return used < copy->window->size ? (Text){copy->window->data + used, copy->window->size - used} : (Text){0};
}

/* Writes what has been checked, and reads up to `size_bytes` from where that ends. */
static Status slide_window(ChunkCopy *copy, size_t size_bytes)
{
    TRY(runtime_check(copy->runtime, copy->error));
    Text checked = {copy->window->data, (size_t)(copy->position - copy->window_start)};
    if (checked.size)
        TRY(writer_put_bytes(copy->writer, checked, copy->error));
    copy->window_start = copy->position;
    copy->window->size = 0;
    size_bytes = MIN(size_bytes, (size_t)(copy->size_bytes - copy->position));
    if (!size_bytes)
        return STATUS_OK;
    char *bytes = buffer_reserve(copy->window, size_bytes);
    if (!bytes)
        return FAIL_NO_MEMORY(copy->error, copy->window->budget);
    Store *store = copy->file->store;
    if (copy->position >= copy->expected_end) {
        copy->expected_end = MIN(copy->position + EXPECTED_BYTES, copy->size_bytes);
        store->expect(store, copy->file->path, copy->file_offset + copy->position, copy->expected_end - copy->position);
    }
    TRY(store->read(store, copy->file->path, copy->file_offset + copy->position, size_bytes, bytes, copy->error));
    copy->window->size = size_bytes;
    return STATUS_OK;
}

static Status damaged(const ChunkCopy *copy, const char *fault)
{
    return FAIL(copy->error, STATUS_CORRUPT, "%s; the file is corrupt, so restore it from a copy", fault);
}

static Status pass_header(ChunkCopy *copy, PageHeader *header)
{
    for (size_t wanted = WINDOW_BYTES;; wanted *= 4) {
        Text bytes = unread(copy);
        size_t header_bytes = bytes.size ? parquet_parse_page_header(header, bytes) : 0;
        if (header_bytes) {
            copy->position += (int64_t)header_bytes;
            return STATUS_OK;
        }
        if (wanted > MAX_HEADER_BYTES || (int64_t)bytes.size == copy->size_bytes - copy->position)
            return damaged(copy, "a page header is not valid");
        TRY(slide_window(copy, wanted));
    }
}

static Status pass_body(ChunkCopy *copy, const PageHeader *header)
{
    if (header->compressed_page_size < 0 || header->compressed_page_size > copy->size_bytes - copy->position)
        return damaged(copy, "a page runs past the end of its column chunk");
    uint32_t crc = 0;
    for (size_t left = (size_t)header->compressed_page_size; left;) {
        if (!unread(copy).size)
            TRY(slide_window(copy, WINDOW_BYTES));
        Text bytes = unread(copy);
        bytes.size = MIN(bytes.size, left);
        if (header->has_crc)
            crc = libdeflate_crc32(crc, bytes.data, bytes.size);
        copy->position += (int64_t)bytes.size;
        left -= bytes.size;
    }
    return header->has_crc && crc != header->crc ? damaged(copy, "a page does not match its checksum") : STATUS_OK;
}

static Status count_page(ChunkCopy *copy, const PageHeader *header)
{
    ColumnChunk *metadata = &copy->chunk.metadata;
    if ((uint32_t)header->encoding > ENCODING_ALP)
        return damaged(copy, "a page has an unknown encoding");
    size_t i = 0;
    while (i < metadata->encoding_stats.count && (metadata->encoding_stats.items[i].page_type != header->type ||
                                                  metadata->encoding_stats.items[i].encoding != header->encoding))
        i++;
    if (i == metadata->encoding_stats.count)
        PUSH(metadata->encoding_stats, copy->scratch, copy->error,
             (PageEncodingStats){.page_type = header->type, .encoding = header->encoding});
    metadata->encoding_stats.items[i].count++;
    return STATUS_OK;
}

/* Notes each data page's place. Its first row is right only outside arrays and maps, where values are rows. */
static Status copy_pages(ChunkCopy *copy)
{
    while (copy->position < copy->size_bytes) {
        int64_t start = copy->position;
        PageHeader header;
        TRY(pass_header(copy, &header));
        TRY(pass_body(copy, &header));
        TRY(count_page(copy, &header));
        if (header.type == PAGE_DICTIONARY && start == 0)
            continue;
        if ((header.type != PAGE_DATA && header.type != PAGE_DATA_V2) || header.num_values < 0 ||
            copy->position - start > INT32_MAX)
            return damaged(copy, "a page is not the data page that belongs there");
        PUSH(copy->chunk.pages, copy->scratch, copy->error,
             (PageLocation){.offset = start,
                            .compressed_page_size = (int32_t)(copy->position - start),
                            .first_row_index = copy->value_count});
        copy->value_count += header.num_values;
        copy->has_empty_page |= header.num_values == 0;
    }
    if (!copy->chunk.pages.count || copy->value_count != copy->chunk.metadata.num_values)
        return damaged(copy, "the pages do not hold the number of values that the footer gives");
    copy->chunk.metadata.data_page_offset = copy->chunk.pages.items[0].offset;
    return slide_window(copy, 0);
}

/* An index that is absent or too large reads as empty. */
static Status read_index(Text *out, const ChunkCopy *copy, FileRange range)
{
    *out = (Text){0};
    if (range.length <= 0 || range.length > MAX_INDEX_BYTES)
        return STATUS_OK;
    char *bytes;
    ALLOC_RAW(bytes, (size_t)range.length, copy->scratch, copy->error);
    *out = (Text){bytes, (size_t)range.length};
    return copy->file->store->read(copy->file->store, copy->file->path, range.offset, out->size, bytes, copy->error);
}

/* Whether the source's offset index describes the pages that were seen. */
static bool index_matches(const ChunkCopy *copy, const OffsetIndex *theirs, int64_t row_count)
{
    if (theirs->count != copy->chunk.pages.count || theirs->items[0].first_row_index != 0)
        return false;
    for (size_t i = 0; i < theirs->count; i++) {
        int64_t next_row = i + 1 < theirs->count ? theirs->items[i + 1].first_row_index : row_count;
        if (theirs->items[i].offset != copy->file_offset + copy->chunk.pages.items[i].offset ||
            theirs->items[i].first_row_index >= next_row)
            return false;
    }
    return true;
}

static Status carry_indexes(ChunkCopy *copy, const PlanLeaf *leaf, int64_t row_count, bool bounds_hold)
{
    EncodedChunk *chunk = &copy->chunk;
    OffsetIndex theirs = {0};
    Text bytes;
    TRY(read_index(&bytes, copy, chunk->metadata.offset_index));
    if (bytes.size)
        TRY(parquet_parse_offset_index(&theirs, bytes, copy->scratch, copy->error));
    bool matches = index_matches(copy, &theirs, row_count);
    if (copy->has_empty_page || (leaf->max_repetition && !matches)) {
        chunk->pages.count = 0;
        return STATUS_OK;
    }
    for (size_t i = 0; leaf->max_repetition && i < theirs.count; i++)
        chunk->pages.items[i].first_row_index = theirs.items[i].first_row_index;
    return matches && bounds_hold ? read_index(&chunk->column_index, copy, chunk->metadata.column_index) : STATUS_OK;
}

static Status copy_chunk(ChunkCopy copy, const RowGroup *group, size_t column)
{
    const PlanLeaf *leaf = copy.writer->plan->leaves.items[column];
    const FileMetaData *footer = &copy.file->metadata;
    copy.chunk.metadata = group->columns.items[column];
    copy.chunk.metadata.encoding_stats.count = copy.chunk.metadata.encoding_stats.capacity = 0;
    copy.file_offset = column_chunk_offset(&copy.chunk.metadata);
    copy.size_bytes = copy.chunk.metadata.total_compressed_size;
    copy.window->size = 0;
    int64_t value_count = copy.chunk.metadata.num_values;
    if (value_count < group->num_rows || (!leaf->max_repetition && value_count != group->num_rows))
        return damaged(&copy, "the column does not have its row group's number of rows");
    TRY(copy_pages(&copy));

    /* Our footer says that bounds are in the type's order, which must be what the source said. It also names
     * another writer, so no reader could tell any more that they came from one with a known fault.
     */
    bool bounds_hold = footer->column_orders.count &&
                       footer->column_orders.items[column] == COLUMN_ORDER_TYPE_DEFINED &&
                       parquet_chunk_has_sound_bounds(copy.file, group, column, leaf->type);
    if (!bounds_hold)
        copy.chunk.metadata.statistics.has_min_value = copy.chunk.metadata.statistics.has_max_value = false;
    TRY(carry_indexes(&copy, leaf, group->num_rows, bounds_hold));
    return writer_end_chunk(copy.writer, &copy.chunk, copy.error);
}

static Status copy_bloom_filter(const ChunkCopy *copy, const RowGroup *group, size_t column)
{
    FileRange blocks;
    TRY(parquet_find_bloom_filter(&blocks, copy->file, &group->columns.items[column], copy->error));
    if (!blocks.length)
        return STATUS_OK;
    Buffer *filter = copy->window;
    filter->size = 0;
    append_bloom_header(filter, (size_t)blocks.length);
    char *bytes = buffer_reserve(filter, (size_t)blocks.length);
    if (!bytes)
        return FAIL_NO_MEMORY(copy->error, filter->budget);
    Store *store = copy->file->store;
    TRY(store->read(store, copy->file->path, blocks.offset, (size_t)blocks.length, bytes, copy->error));
    filter->size += (size_t)blocks.length;
    return writer_put_bloom_filter(copy->writer, column, buffer_view(filter), copy->error);
}

/* For each of the plan's leaves, the chunk that replaces the source's, or NULL. `columns` may be NULL. */
static Status find_replacements(const EncodedChunk ***out, const ChunkCopy *start, const EncodedColumn *columns)
{
    const ParquetPlan *plan = start->writer->plan;
    ALLOC(*out, plan->leaves.count, start->scratch, start->error);
    for (size_t i = 0, first = 0; columns && i < plan->leaves.count; i++) {
        size_t number = plan->leaves.items[i]->number;
        while (number >= first + columns->leaf_count)
            first += columns++->leaf_count;
        (*out)[i] = columns->chunks ? &columns->chunks[number - first] : NULL;
    }
    return STATUS_OK;
}

static Status copy_row_group(ChunkCopy *start, const RowGroup *group, const EncodedColumn *columns, size_t sorted_count)
{
    ParquetWriter *writer = start->writer;
    const EncodedChunk **replacements = NULL;
    int64_t row_count = columns ? columns->row_count : group->num_rows;
    TRY(find_replacements(&replacements, start, columns));
    TRY(buffer_in(&start->window, start->scratch, start->error));
    TRY(writer_begin_row_group(writer, row_count, start->error));
    for (size_t i = 0; i < group->columns.count; i++) {
        ASSERT(replacements[i] || row_count == group->num_rows);
        if (replacements[i])
            TRY(writer_put_chunk(writer, replacements[i], start->error));
        else
            TRY_IN(copy_chunk(*start, group, i), start->error, "copying column `%s` of %s",
                   writer->plan->leaves.items[i]->name, start->file->path);
    }
    for (size_t i = 0; i < group->columns.count; i++) {
        if (replacements[i] && replacements[i]->bloom_filter.size)
            TRY(writer_put_bloom_filter(writer, i, replacements[i]->bloom_filter, start->error));
        else if (!replacements[i] && writer->plan->leaves.items[i]->has_bloom_filter)
            TRY(copy_bloom_filter(start, group, i));
    }
    RowGroup *copied = &writer->group;
    for (size_t i = 0; i < MIN(sorted_count, group->sorting_columns.count); i++)
        PUSH(copied->sorting_columns, writer->group_arena, start->error, group->sorting_columns.items[i]);
    return STATUS_OK;
}

Status parquet_writer_revise(ParquetWriter *writer, const ParquetFile *file, size_t row_group,
                             const EncodedColumn *columns, size_t sorted_count, Runtime *runtime, Error *error)
{
    if (!parquet_can_splice(writer->plan, file))
        return FAIL(error, STATUS_INTERNAL, "%s does not have the schema of the file it was to be copied into",
                    file->path);
    ASSERT(row_group < file->metadata.row_groups.count);
    const RowGroup *group = &file->metadata.row_groups.items[row_group];
    if (!group->num_rows)
        return STATUS_OK;
    Arena scratch = arena_on(writer->arena->budget);
    ChunkCopy start = {.writer = writer, .file = file, .runtime = runtime, .scratch = &scratch, .error = error};
    Status status = copy_row_group(&start, group, columns, sorted_count);
    arena_release(&scratch);
    return status;
}

Status parquet_writer_splice(ParquetWriter *writer, const ParquetFile *file, size_t row_group, Runtime *runtime,
                             Error *error)
{
    return parquet_writer_revise(writer, file, row_group, NULL, SIZE_MAX, runtime, error);
}
