/* Writes new rows, which may belong to any partition and come in any order.
 *
 * Keeping a file open for each partition would take memory for each. So the rows are first scattered into a bucket
 * for each partition, which can spill, and each bucket is then planned and assembled into files by itself.
 *
 * That is done in passes, so that a source of any length needs only so much spill space. A pass ends when its buckets
 * hold about PASS_TARGETS target sizes each. With optimize write, a pass that isn't the last carries some of each
 * bucket over to the next, so that the write doesn't end on a small file.
 *
 * While the source is read, the write reserves only a share of the memory, since the source may be a sort or a join
 * that has yet to ask for its own. While a pass's files are written, it reserves whatever the source has left free.
 *
 * With clustering keys, a large bucket is laid out as OPTIMIZE would (cluster.h), straight from its fragments. Each
 * pass then makes a layer of files of its own, so passes are as long as OPTIMIZE's bins.
 *
 * A streaming source for a table without partitions skips all this, and goes to streaming.h. Files for Direct Lake
 * can't, because their row groups have to be large and even, nor can rows that may have to be clustered.
 */
#include "writer/data_writer.h"

#include "store/path.h"
#include "store/requests.h"
#include "writer/assembler.h"
#include "writer/cluster.h"
#include "writer/inherit.h"
#include "writer/partitions.h"
#include "writer/streaming.h"

/* In decoded bytes, as multiples of the target. */
enum { PASS_TARGETS = 64, LEAST_WRITTEN_TARGETS = 32 };

/* The most bytes in a file for each decoded byte that is reckoned with. */
enum { MOST_SIZE_RATIO = 16 };

/* The least memory for reading the source, and for each partition that is written beside others. */
enum { LEAST_READING_BYTES = 4 << 20, LEAST_LANE_BYTES = 4 << 20, LANE_BYTES_PER_LEAF = 8 << 10 };

/* One thread's place in the source, kept from pass to pass. */
typedef struct {
    Stream *stream; /* NULL between splits */
    size_t split;
    uint64_t first_row;
} SourceCursor;

typedef struct {
    Source *source;
    FileJob job;
    bool optimize_write;
    Reservation *reservation;
    size_t reading_bytes, bucket_memory_bytes; /* the second is part of the first */
    Partitions *partitions;
    atomic_size_t next_split;
    atomic_int_least64_t row_count;
    atomic_bool has_failed;
    size_t lane_count;
    SourceCursor *cursors;
    Arena *cursor_arenas;
    Buckets *buckets;
    Arena *pass_arenas;            /* this pass's and the next one's, by turns */
    Arena *results;                /* for each lane */
    LIST_OF(WrittenFiles) written; /* by partition number */
} Writing;

static bool pass_is_full(Writing *writing)
{
    uint64_t decoded_bytes = buckets_size_bytes(writing->buckets);
    uint64_t bucket_count = writing->optimize_write ? partitions_count(writing->partitions) : 1;
    return decoded_bytes > writing->bucket_memory_bytes &&
           decoded_bytes / MAX(bucket_count, 1) > (uint64_t)writing->job.options->clustering.bin_bytes &&
           decoded_bytes / MAX(bucket_count, 1) / PASS_TARGETS > (uint64_t)writing->job.target_bytes;
}

static Status take_file_columns(void *context, Vector *rows, Arena *arena, Error *error)
{
    const FileJob *job = context;
    size_t extra_count = job->schema->field_count - job->column_count;
    Vector *columns = NULL;
    ALLOC_RAW(columns, job->schema->field_count, arena, error);
    for (size_t i = 0; i < job->column_count; i++)
        columns[i] = rows->children[job->columns[i]];
    for (size_t i = 0; i < extra_count; i++)
        columns[job->column_count + i] = rows->children[job->options->snapshot->schema.logical->field_count + i];
    *rows = (Vector){.type = job->schema, .count = rows->count, .children = columns};
    return STATUS_OK;
}

static Status scatter_batch(Writing *writing, SourceBatch *batch, Error *error)
{
    uint32_t *numbers = NULL;
    TRY(partitions_number(writing->partitions, batch, &numbers, error));
    TRY(take_file_columns(&writing->job, &batch->rows, batch->arena, error));
    batch->split++; /* after the rows carried over */
    writing->row_count += (int64_t)batch->rows.count;
    return buckets_scatter(writing->buckets, batch, numbers, error);
}

static Status read_batch(Writing *writing, size_t lane, Arena *arena, Error *error)
{
    SourceCursor *cursor = &writing->cursors[lane];
    Arena *stream_arena = &writing->cursor_arenas[lane];
    TRY(runtime_check(writing->job.runtime, error));
    if (!cursor->stream)
        TRY(writing->source->open(writing->source, cursor->split, true, &cursor->stream, stream_arena, error));
    SourceBatch batch = {.split = cursor->split, .first_row = cursor->first_row, .lane = lane, .arena = arena};
    TRY(cursor->stream->next(cursor->stream, &batch.rows, arena, error));
    cursor->first_row += batch.rows.count;
    if (batch.rows.count)
        return scatter_batch(writing, &batch, error);
    arena_release(arena);
    arena_release(stream_arena);
    cursor->stream = NULL;
    return STATUS_OK;
}

static Status fill_pass(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    Writing *writing = context;
    SourceCursor *cursor = &writing->cursors[item];
    Status status = STATUS_OK;
    while (!status && !writing->has_failed && !pass_is_full(writing)) {
        if (!cursor->stream)
            *cursor = (SourceCursor){.split = writing->next_split++};
        if (cursor->split >= writing->source->split_count)
            break;
        Arena arena = arena_on(writing->job.runtime->budget);
        status = read_batch(writing, item, &arena, error);
        arena_release(&arena);
        pool_note_round(writing->job.runtime->pool);
    }
    if (status)
        writing->has_failed = true;
    return status;
}

static bool source_is_spent(const Writing *writing)
{
    for (size_t i = 0; i < writing->lane_count; i++)
        if (writing->cursors[i].stream)
            return false;
    return writing->next_split >= writing->source->split_count;
}

/* One bucket's fragments in one pass: those before `kept` are written, and the others go on to the next pass. */
typedef struct {
    const Partition *partition;
    size_t first, kept, end;
    uint64_t decoded_bytes;
} PartitionRows;

typedef LIST_OF(PartitionRows) PartitionRowsList;

typedef struct {
    Writing *writing;
    PartitionRowsList partitions;
    size_t memory_bytes; /* for each */
} PartitionWrites;

static PartitionRows rows_of_partition(const Writing *writing, const Partition *partition, bool carries_over)
{
    size_t first = buckets_first_fragment(writing->buckets, partition->number);
    size_t end = buckets_first_fragment(writing->buckets, partition->number + 1);
    PartitionRows rows = {.partition = partition, .first = first, .kept = end, .end = end, .decoded_bytes = 0};
    for (size_t i = first; i < end; i++)
        rows.decoded_bytes += buckets_fragment_size(writing->buckets, i).size_bytes;
    if (carries_over) {
        bool is_enough = rows.decoded_bytes / LEAST_WRITTEN_TARGETS >= (uint64_t)writing->job.target_bytes;
        rows.kept = is_enough ? end - (end - first) / 4 : first;
    }
    return rows;
}

/* Coded rows may take less memory than their file will, so the size of all but very few rows is estimated. */
static Status is_worth_clustering(bool *out, FileJob job, const RowRanges *ranges, Error *error)
{
    const WriteClustering *clustering = &job.options->clustering;
    int64_t decoded_bytes = ranges_decoded_bytes(ranges, ranges_all(ranges));
    double size_ratio = 0;
    job.target_bytes = MAX(MIN(clustering->target.small_bytes, decoded_bytes / 2), 1);
    if (clustering->keys.count && decoded_bytes >= clustering->target.small_bytes / MOST_SIZE_RATIO)
        TRY(estimate_size_ratio(&size_ratio, &job, ranges, error));
    *out = size_ratio > 0 && (double)decoded_bytes * size_ratio >= (double)clustering->target.small_bytes;
    return STATUS_OK;
}

static Status write_clustered(WrittenFiles *written, FileJob job, const RowRanges *ranges, Arena *results,
                              Arena *scratch, Error *error)
{
    const WriteClustering *clustering = &job.options->clustering;
    RewriteTask task = {.keys = clustering->keys.items,
                        .key_count = clustering->keys.count,
                        .ranked_count = clustering->ranked_count,
                        .summary = clustering->summary,
                        .curve = clustering->keys.count > 1 ? CURVE_HILBERT : CURVE_Z,
                        .fixed_curve = clustering->fixed_curve};
    const Inputs *inputs = NULL;
    size_t first = written->files.count;
    file_job_aim(&job, clustering->target.target_bytes);
    TRY(inputs_of_gathered(&inputs, &job, ranges, scratch, error));
    TRY(cluster_write(written, &job, inputs, &task, 0, results, error));
    for (size_t i = first; i < written->files.count; i++)
        TRY(string_map_set(&written->files.items[i].tags, TAG_PAGES, "true", results, error));
    return STATUS_OK;
}

static Status write_fragments(const PartitionWrites *writes, const PartitionRows *rows, Arena *results, Arena *scratch,
                              Error *error)
{
    Writing *writing = writes->writing;
    FileJob job = writing->job;
    job.memory_bytes = writes->memory_bytes;
    job.partition_values = rows->partition->values;
    const RowRanges *ranges = NULL;
    RowGroupPlan groups;
    TRY(ranges_of_fragments(&ranges, writing->buckets, rows->first, rows->kept, scratch, error));
    WrittenFiles *written = &writing->written.items[rows->partition->number];
    bool is_large = false;
    TRY(is_worth_clustering(&is_large, job, ranges, error));
    if (is_large)
        return write_clustered(written, job, ranges, results, scratch, error);
    TRY(group_plan_make(&groups, &job, ranges, NULL, scratch, error));
    return assemble_files(written, &job, ranges, groups, 0, results, error);
}

static Status write_partition(void *context, size_t item, size_t lane, Error *error)
{
    const PartitionWrites *writes = context;
    Arena scratch = arena_on(writes->writing->job.runtime->budget);
    Status status =
        write_fragments(writes, &writes->partitions.items[item], &writes->writing->results[lane], &scratch, error);
    arena_release(&scratch);
    return status;
}

typedef struct {
    const Writing *writing;
    Buckets *next;
    PartitionRows rows;
} CarryOver;

static Status scatter_again(const CarryOver *carry, size_t fragment, Arena *arena, Error *error)
{
    SourceBatch batch = {.first_row = fragment, .arena = arena};
    uint32_t *numbers = NULL;
    TRY(runtime_check(carry->writing->job.runtime, error));
    TRY(buckets_load(carry->writing->buckets, fragment, &batch.rows, arena, error));
    ALLOC_RAW(numbers, batch.rows.count, arena, error);
    for (size_t row = 0; row < batch.rows.count; row++)
        numbers[row] = carry->rows.partition->number;
    return buckets_scatter(carry->next, &batch, numbers, error);
}

static Status carry_over(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const CarryOver *carry = context;
    Arena scratch = arena_on(carry->writing->job.runtime->budget);
    Status status = scatter_again(carry, carry->rows.kept + item, &scratch, error);
    arena_release(&scratch);
    return status;
}

/* Small buckets are written side by side, and large ones each with all the memory and threads. */
static Status write_pass(Writing *writing, PartitionList partitions, bool carries_over, Arena *arena, Error *error)
{
    const FileJob *job = &writing->job;
    size_t reserved_bytes = writer_reserve(writing->reservation, &job->options->snapshot->table);
    size_t memory_bytes = MAX(reserved_bytes - MIN(writing->reading_bytes, reserved_bytes), reserved_bytes / 4);
    const DeltaTable *table = &job->options->snapshot->table;
    int64_t decoded_bytes = 0;
    for (size_t i = 0; i < partitions.count; i++)
        decoded_bytes += (int64_t)rows_of_partition(writing, &partitions.items[i], carries_over).decoded_bytes;
    size_t most_lanes = transfer_lanes(table->store, table->path, job->runtime, partitions.count, decoded_bytes);
    size_t lanes = CLAMP(memory_bytes / MAX(job->leaf_count * LANE_BYTES_PER_LEAF, LEAST_LANE_BYTES), 1, most_lanes);
    PartitionWrites small = {.writing = writing, .memory_bytes = memory_bytes / lanes};
    PartitionWrites large = {.writing = writing, .memory_bytes = memory_bytes};
    for (size_t i = 0; i < partitions.count; i++) {
        PartitionRows rows = rows_of_partition(writing, &partitions.items[i], carries_over);
        PartitionWrites *writes = rows.decoded_bytes * 6 <= small.memory_bytes ? &small : &large;
        if (rows.first < rows.kept)
            PUSH(writes->partitions, arena, error, rows);
    }
    TRY(pool_run(job->runtime->pool, large.partitions.count, 1, write_partition, &large, error));
    TRY(requests_run(job->runtime, small.partitions.count, lanes, write_partition, &small, error));
    reservation_shrink(writing->reservation, writing->reading_bytes);
    return STATUS_OK;
}

static Status begin_pass(Writing *writing, PartitionList partitions, Arena *arena, Error *error)
{
    Buckets *next = NULL;
    TRY(buckets_new(&next, writing->job.schema, writing->bucket_memory_bytes, writing->job.runtime, arena, error));
    for (size_t i = 0; writing->optimize_write && i < partitions.count; i++) {
        CarryOver carry = {
            .writing = writing, .next = next, .rows = rows_of_partition(writing, &partitions.items[i], true)};
        TRY(pool_run(writing->job.runtime->pool, carry.rows.end - carry.rows.kept, 0, carry_over, &carry, error));
    }
    writing->buckets = next;
    return STATUS_OK;
}

static Status write_passes(Writing *writing, PartitionList *partitions, Arena *arena, Arena *scratch, Error *error)
{
    bool is_last = false;
    for (size_t pass = 0; !is_last; pass++) {
        Arena *pass_arena = &writing->pass_arenas[pass % 2];
        TRY(begin_pass(writing, *partitions, pass_arena, error));
        arena_release(&writing->pass_arenas[1 - pass % 2]);
        TRY(pool_run(writing->job.runtime->pool, writing->lane_count, 0, fill_pass, writing, error));
        TRY(buckets_seal(writing->buckets, error));
        is_last = source_is_spent(writing);
        TRY(partitions_list(partitions, writing->partitions, arena, error));
        while (writing->written.count < partitions->count)
            PUSH(writing->written, scratch, error, (WrittenFiles){0});
        TRY(write_pass(writing, *partitions, writing->optimize_write && !is_last, pass_arena, error));
    }
    return STATUS_OK;
}

static Status write_all(WrittenFiles *out, Writing *writing, const FileOptions *options, Arena *arena, Arena *scratch,
                        Error *error)
{
    FileJob *job = &writing->job;
    TRY(file_job_init(job, options, scratch, error));
    TRY(reservation_new(&writing->reservation, scratch, error));
    TRY(inherit_from_origins(job, scratch, error));
    if (writing->source->is_streaming && !options->snapshot->schema.partition_count &&
        !options->clustering.keys.count && !parquet_is_for_direct_lake(&options->parquet)) {
        Source *rows = NULL;
        job->memory_bytes = writer_reserve(writing->reservation, &options->snapshot->table);
        PUSH(writing->written, scratch, error, (WrittenFiles){0});
        TRY(source_map(&rows, writing->source, job->schema, take_file_columns, job, false, scratch, error));
        TRY(streaming_write(writing->written.items, job, rows, arena, error));
        return written_files_add(out, writing->written.items, arena, error);
    }
    writing->reading_bytes = reservation_share(writing->reservation, LEAST_READING_BYTES, SIZE_MAX);
    writing->bucket_memory_bytes = writing->reading_bytes / 5 * 4;
    writing->lane_count = writer_reading_lanes(job->runtime, writing->reading_bytes / 2);
    ALLOC(writing->cursors, writing->lane_count, scratch, error);
    TRY(arena_children(&writing->cursor_arenas, writing->lane_count, scratch, error));
    TRY(arena_children(&writing->pass_arenas, 2, scratch, error));
    const DeltaTable *table = &options->snapshot->table;
    TRY(arena_children(&writing->results, request_lanes(table->store, table->path, job->runtime, SIZE_MAX), arena,
                       error));
    TRY(partitions_new(&writing->partitions, &options->snapshot->schema, options->origins, !writing->optimize_write,
                       scratch, error));

    PartitionList partitions = {0};
    TRY(write_passes(writing, &partitions, arena, scratch, error));
    for (size_t i = 0; i < partitions.count; i++) {
        TRY(written_files_add(out, &writing->written.items[partitions.items[i].number], arena, error));
        out->partition_count += partitions.items[i].is_first;
    }
    return written_files_check(out, writing->row_count, error);
}

Status data_write(WrittenFiles *out, Source *rows, const FileOptions *options, bool optimize_write, Arena *arena,
                  Error *error)
{
    *out = (WrittenFiles){0};
    Writing writing = {.source = rows, .optimize_write = optimize_write || options->clustering.keys.count};
    Arena scratch = arena_on(arena->budget);
    Status status = write_all(out, &writing, options, arena, &scratch, error);
    Discards discards = {.table = &options->snapshot->table};
    for (size_t i = 0; status && i < writing.written.count; i++)
        discards_add(&discards, &writing.written.items[i].files);
    discards_finish(&discards);
    if (status)
        *out = (WrittenFiles){0};
    arena_release(&scratch);
    return status;
}
