/* Files are revised side by side, each within a share of the memory. A file's row groups are done in turn, since its
 * patches come as one stream: those of the row group are collected, and revise_group.c does the rest.
 */
#include "writer/revise.h"

#include "scan/prefetch.h"
#include "store/requests.h"
#include "writer/inherit.h"
#include "writer/revise_group.h"
#include "writer/sink.h"

enum {
    /* A file's share of the memory is this many times its size if there is that much, but within these limits. */
    MEMORY_PER_STORED_BYTE = 16,
    LEAST_SHARE_BYTES = 16 << 20,
    MOST_SHARE_BYTES = 192 << 20,
    MOST_GROUP_ROWS = 1 << 30,
    MOST_INDEX_BYTES = 16 << 20,
    EXPECTED_GROUP_BYTES = 64 << 20,
};

typedef struct {
    const Revision *revision;
    FileJob job; /* with one file's share of the memory */
    LookAhead *ahead;
    Arena *results; /* for each lane */
} Revising;

typedef struct {
    const Revision *revision;
    RevisedFile *result;
    FileOptions options;
    FileJob job;
    DataFile file;
    GroupRevision whole; /* what all the file's row groups share */
    FileSink *sink;

    Stream *patches; /* NULL at their end */
    Arena *batch_arena;
    Vector batch;
    size_t next_patch;
    int64_t last_position;
} FileReviser;

/* ---- Patches ---- */

static const int64_t *patch_positions(const FileReviser *reviser)
{
    return reviser->batch.children[reviser->batch.type->field_count - 1].int64s;
}

static Status fail_misplaced(Error *error)
{
    return FAIL(error, STATUS_INTERNAL,
                "an updated row has no place in its file, so nothing was committed; please report this");
}

static Status refill_patches(FileReviser *reviser, Error *error)
{
    if (!reviser->patches || reviser->next_patch < reviser->batch.count)
        return STATUS_OK;
    arena_release(reviser->batch_arena);
    reviser->next_patch = 0;
    TRY(reviser->patches->next(reviser->patches, &reviser->batch, reviser->batch_arena, error));
    if (!reviser->batch.count)
        reviser->patches = NULL;
    return STATUS_OK;
}

/* Copies the next `count` patches of the batch into `part`, and adds their size to *size_bytes. */
static Status keep_patches(GroupRevision *part, size_t *size_bytes, FileReviser *reviser, size_t count, Arena *arena,
                           Error *error)
{
    const FileJob *job = &reviser->job;
    size_t table_count = job->options->snapshot->schema.logical->field_count;
    for (size_t i = 0; i < count; i++) {
        int64_t position = patch_positions(reviser)[reviser->next_patch + i];
        if (position <= reviser->last_position || !deleted_rows_contain(reviser->result->changed, (uint64_t)position))
            return fail_misplaced(error);
        PUSH(part->positions, arena, error, reviser->last_position = position);
    }
    for (size_t i = 0; i < job->schema->field_count; i++) {
        size_t column = i < job->column_count ? job->columns[i] : table_count + i - job->column_count;
        if (column < table_count && !reviser->revision->is_assigned[column])
            continue;
        Vector values;
        TRY(vector_slice(&values, &reviser->batch.children[column], reviser->next_patch, count, arena, error));
        TRY(vector_clone(&values, &values, arena, error));
        PUSH(part->patches[i], arena, error, values);
        *size_bytes += vector_size_bytes(&values);
    }
    reviser->next_patch += count;
    reviser->result->patched_count += (int64_t)count;
    return STATUS_OK;
}

/* If the patches of part->rows outgrow the memory, the part ends early. */
static Status collect_patches(GroupRevision *part, FileReviser *reviser, Arena *arena, Error *error)
{
    size_t size_bytes = 0;
    ALLOC(part->patches, reviser->job.schema->field_count, arena, error);
    for (;;) {
        TRY(refill_patches(reviser, error));
        size_t count = 0;
        while (reviser->next_patch + count < reviser->batch.count &&
               patch_positions(reviser)[reviser->next_patch + count] < part->rows.end)
            count++;
        if (!count)
            return STATUS_OK;
        if (size_bytes > reviser->job.memory_bytes / 3) {
            part->rows.end = reviser->last_position + 1;
            return STATUS_OK;
        }
        TRY(keep_patches(part, &size_bytes, reviser, count, arena, error));
    }
}

/* ---- Row groups ---- */

/* All the columns were cut at the same rows, but long values make more pages. So the shortest index tells best. */
static Status read_pages(OffsetIndex *out, const ParquetFile *file, const RowGroup *group, Arena *arena, Error *error)
{
    const ColumnChunk *best = NULL;
    for (const ColumnChunk *chunk = group->columns.items; chunk != group->columns.items + group->columns.count; chunk++)
        if (chunk->offset_index.length > 0 && chunk->offset_index.length <= MOST_INDEX_BYTES &&
            (!best || chunk->offset_index.length < best->offset_index.length))
            best = chunk;
    if (!best)
        return STATUS_OK;
    char *bytes = NULL;
    size_t size_bytes = (size_t)best->offset_index.length;
    ALLOC_RAW(bytes, size_bytes, arena, error);
    TRY(file->store->read(file->store, file->path, best->offset_index.offset, size_bytes, bytes, error));
    Status status = parquet_parse_offset_index(out, (Text){bytes, size_bytes}, arena, error);
    if (status == STATUS_CORRUPT) /* as for a reader, a damaged index counts as absent */
        *out = (OffsetIndex){0};
    return status == STATUS_CORRUPT ? STATUS_OK : status;
}

/* Tells the store of the chunks that are about to be read: all of them, or those that `ready` copies. */
static void expect_chunks(const ParquetFile *file, const RowGroup *group, const ReadyGroup *ready)
{
    const EncodedColumn *column = ready ? ready->columns : NULL;
    FileRange run = {0};
    int64_t left_bytes = EXPECTED_GROUP_BYTES;
    for (size_t i = 0, first = 0; i <= group->columns.count && left_bytes > 0; i++) {
        const ColumnChunk *chunk = i < group->columns.count ? &group->columns.items[i] : NULL;
        while (column && chunk && i >= first + column->leaf_count)
            first += column++->leaf_count;
        if (chunk && (chunk->num_values <= 0 || (column && column->chunks)))
            continue;
        if (!chunk || column_chunk_offset(chunk) != run.offset + run.length) {
            if (run.length)
                file->store->expect(file->store, file->path, run.offset, MIN(run.length, left_bytes));
            left_bytes -= run.length;
            run = (FileRange){.offset = chunk ? column_chunk_offset(chunk) : 0};
        }
        run.length += chunk ? chunk->total_compressed_size : 0;
    }
}

/* The page indexes lie together before the footer, and would otherwise take two requests for each chunk. */
static void expect_indexes(const ParquetFile *file)
{
    const RowGroupList *groups = &file->metadata.row_groups;
    FileRange first =
        groups->count && groups->items->columns.count ? groups->items->columns.items->column_index : (FileRange){0};
    if (first.length > 0 && first.offset < file->footer_offset)
        file->store->expect(file->store, file->path, first.offset,
                            MIN(file->footer_offset - first.offset, MOST_INDEX_BYTES));
}

static Status write_part(GroupRevision *part, FileReviser *reviser, Arena *arena, Error *error)
{
    ReadyGroup ready;
    TRY(runtime_check(reviser->job.runtime, error));
    TRY(collect_patches(part, reviser, arena, error));
    TRY(revise_group(&ready, part, arena, error));
    if (!ready.row_count)
        return STATUS_OK;
    if (file_sink_size(reviser->sink) / 2 > MAX(reviser->job.target_bytes, reviser->file.parquet->size_bytes))
        TRY(file_sink_close(reviser->sink, error));
    if (ready.file)
        expect_chunks(ready.file, &ready.file->metadata.row_groups.items[ready.number], &ready);
    return file_sink_append(reviser->sink, &ready, error);
}

static Status write_group(FileReviser *reviser, size_t number, Arena *arena, Error *error)
{
    const ParquetFile *file = reviser->file.parquet;
    const RowGroup *group = &file->metadata.row_groups.items[number];
    GroupRevision whole = reviser->whole;
    whole.number = number;
    expect_chunks(file, group, NULL);
    TRY(read_pages(&whole.pages, file, group, arena, error));
    int64_t most_rows =
        reviser->options.parquet.most_group_rows ? reviser->options.parquet.most_group_rows : MOST_GROUP_ROWS;
    int64_t part_count = MAX(DIV_UP(revise_group_bytes(&whole), (int64_t)reviser->job.memory_bytes / 3 * 2),
                             DIV_UP(group->num_rows, MIN(most_rows, MOST_GROUP_ROWS)));
    int64_t part_rows = DIV_UP(group->num_rows, part_count), end = file->first_rows[number + 1];
    Arena *part_arena = NULL;
    TRY(arena_child(&part_arena, arena, error));
    for (int64_t start = file->first_rows[number]; start < end; arena_release(part_arena)) {
        GroupRevision part = whole;
        part.rows = (RowRange){start, start + MIN(part_rows, end - start)};
        TRY(write_part(&part, reviser, part_arena, error));
        start = part.rows.end;
    }
    return STATUS_OK;
}

/* ---- Files ---- */

/* Each file keeps its own partition, bloom filters and footer keys. */
static Status fit_job_to_file(FileReviser *reviser, Arena *arena, Error *error)
{
    FileJob *job = &reviser->job;
    Inheritance *inheritance = NULL;
    reviser->options = *job->options;
    if (reviser->result->is_vordered && reviser->options.parquet.dictionaries == DICTIONARY_IF_SMALLER)
        reviser->options.parquet.dictionaries = DICTIONARY_IF_REPEATED;
    job->options = &reviser->options;
    job->partition_values = reviser->result->add->partition_values;
    const bool *filtered_leaves = job->filtered_leaves;
    ALLOC_RAW(job->filtered_leaves, job->leaf_count, arena, error);
    copy_bytes(job->filtered_leaves, filtered_leaves, job->leaf_count * sizeof *filtered_leaves);
    TRY(inheritance_new(&inheritance, job, !reviser->revision->patches, arena, error));
    TRY(inheritance_add(inheritance, reviser->file.parquet, error));
    return inheritance_apply(job, inheritance, arena, error);
}

static Status write_file(FileReviser *reviser, size_t number, Arena *results, Arena *arena, Error *error)
{
    RevisedFile *result = reviser->result;
    DataFile *file = &reviser->file;
    Source *patches = reviser->revision->patches;
    TRY(data_file_open(file, reviser->job.options->snapshot, result->add, arena, error));
    expect_indexes(file->parquet);
    TRY(fit_job_to_file(reviser, arena, error));
    DataFile unchanged = *file;
    TRY(data_file_hide(&unchanged, result->changed, arena, error));
    file->deleted = NULL;
    const RowGroupList *groups = &file->parquet->metadata.row_groups;
    reviser->whole =
        (GroupRevision){.job = &reviser->job,
                        .file = file,
                        .gone = unchanged.deleted,
                        .has_same_schema = groups->count && groups->items->columns.count == reviser->job.leaf_count &&
                                           parquet_can_splice(reviser->job.plan, file->parquet)};
    if (patches)
        TRY(patches->open(patches, number, false, &reviser->patches, arena, error));
    Arena *group_arena = NULL;
    TRY(arena_child(&reviser->batch_arena, arena, error));
    TRY(file_sink_new(&reviser->sink, &reviser->job, &result->written, results, arena, error));
    TRY(arena_child(&group_arena, arena, error));
    for (size_t group = 0; group < groups->count; group++, arena_release(group_arena)) {
        if (groups->items[group].num_rows)
            TRY(write_group(reviser, group, group_arena, error));
        pool_note_round(reviser->job.runtime->pool);
    }
    if (reviser->patches)
        return fail_misplaced(error);
    TRY(file_sink_finish(reviser->sink, error));
    runtime_advance(reviser->job.runtime, (uint64_t)result->add->size_bytes);
    return written_files_check(&result->written, unchanged.live_row_count + result->patched_count, error);
}

static Status revise_file(void *context, size_t item, size_t lane, Error *error)
{
    const Revising *revising = context;
    FileReviser reviser = {.revision = revising->revision,
                           .result = &revising->revision->files[item],
                           .job = revising->job,
                           .last_position = -1};
    look_ahead_from(revising->ahead, item);
    Arena scratch = arena_on(reviser.job.runtime->budget);
    Status status = write_file(&reviser, item, &revising->results[lane], &scratch, error);
    arena_release(&scratch);
    return status;
}

static AheadPart revised_file_at(const void *files, size_t number)
{
    return (AheadPart){.add = ((const RevisedFile *)files)[number].add};
}

static Status revise_all(const Revision *revision, const FileOptions *options, Arena *arena, Arena *scratch,
                         Error *error)
{
    Revising revising = {.revision = revision};
    FileJob *job = &revising.job;
    Reservation *reservation = NULL;
    TRY(file_job_init(job, options, scratch, error));
    const DeltaTable *table = &options->snapshot->table;
    int64_t most_bytes = 0, size_bytes = 0;
    for (size_t i = 0; i < revision->file_count; i++) {
        most_bytes = MAX(most_bytes, MIN(revision->files[i].add->size_bytes, MOST_SHARE_BYTES));
        size_bytes += MIN(revision->files[i].add->size_bytes, TIB);
    }
    size_t most_lanes = transfer_lanes(table->store, table->path, job->runtime, revision->file_count, size_bytes);
    size_t share_bytes = (size_t)CLAMP(most_bytes * MEMORY_PER_STORED_BYTE, LEAST_SHARE_BYTES, MOST_SHARE_BYTES);
    /* The patches may come from a sort, which has yet to ask for its memory. */
    TRY(reservation_new(&reservation, scratch, error));
    size_t memory_bytes = reservation_share(reservation, LEAST_SHARE_BYTES, SIZE_MAX);
    size_t lanes = CLAMP(memory_bytes / share_bytes, 1, MIN(most_lanes, revision->file_count));
    ASSUME(lanes > 0);
    job->memory_bytes = memory_bytes / lanes;

    ScanSpec *whole_rows = NULL;
    ALLOC(whole_rows, 1, scratch, error);
    TRY(look_ahead_new(&revising.ahead, options->snapshot, whole_rows, revision->file_count, revised_file_at,
                       revision->files, scratch, error));
    TRY(arena_children(&revising.results, lanes, arena, error));
    return requests_run(job->runtime, revision->file_count, lanes, revise_file, &revising, error);
}

Status revise_files(const Revision *revision, const FileOptions *options, Arena *arena, Error *error)
{
    ASSERT(revision->file_count && options->extra != EXTRA_CHANGE_TYPE);
    FileOptions untagged = *options;
    untagged.vorder = false;
    Arena scratch = arena_on(arena->budget);
    Status status = revise_all(revision, &untagged, arena, &scratch, error);
    arena_release(&scratch);
    Discards discards = {.table = &options->snapshot->table};
    for (size_t i = 0; status && i < revision->file_count; i++)
        discards_add(&discards, &revision->files[i].written.files);
    discards_finish(&discards);
    return status;
}
