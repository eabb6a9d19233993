#include "writer/sink.h"

#include "base/system.h"
#include "delta/partition.h"
#include "delta/stats.h"
#include "parquet/codec.h"
#include "writer/leaf_stats.h"

typedef struct {
    Arena *arena;
    ParquetWriter *writer; /* NULL when there is no file */
    const char *uri;
    LeafStats *stats;
    int64_t group_count;
} SinkFile;

struct FileSink {
    const FileJob *job;
    WrittenFiles *written;
    Arena *results;
    SinkFile open, closed;
};

Status file_sink_new(FileSink **out, const FileJob *job, WrittenFiles *written, Arena *results, Arena *arena,
                     Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (FileSink){.job = job, .written = written, .results = results};
    TRY(arena_child(&(*out)->open.arena, arena, error));
    return arena_child(&(*out)->closed.arena, arena, error);
}

static Status open_file(FileSink *sink, Error *error)
{
    const FileJob *job = sink->job;
    const Snapshot *snapshot = job->options->snapshot;
    SinkFile *file = &sink->open;
    Codec codec = job->options->parquet.codec;
    const char *suffix = ".parquet";
    if (codec != CODEC_UNCOMPRESSED)
        NEED(suffix = arena_printf(file->arena, ".%s.parquet", codec_name(codec)), file->arena, error);
    DataFileName name;
    size_t number = sink->written->files.count + (sink->closed.writer != NULL);
    TRY(data_file_name(&name, snapshot, &job->partition_values, job->options->extra == EXTRA_CHANGE_TYPE, number,
                       suffix, file->arena, error));
    file->uri = name.uri;
    ALLOC(file->stats, job->leaf_count, file->arena, error);
    Upload *upload = NULL;
    Store *store = snapshot->table.store;
    TRY(store->write(store, name.path, WRITE_NEW, &upload, file->arena, error));
    return parquet_writer_new(&file->writer, job->plan, upload, file->arena, error);
}

Status file_sink_append(FileSink *sink, const ReadyGroup *group, Error *error)
{
    ASSERT(group->row_count > 0 && (group->file || group->columns));
    SinkFile *file = &sink->open;
    if (!file->writer)
        TRY(open_file(sink, error));
    file->group_count++;
    TRY(leaf_stats_merge(file->stats, group->stats, sink->job->schema, file->arena, error));
    if (group->file && group->columns)
        return parquet_writer_revise(file->writer, group->file, group->number, group->columns, group->sorted_count,
                                     sink->job->runtime, error);
    if (group->file)
        return parquet_writer_splice(file->writer, group->file, group->number, sink->job->runtime, error);
    return parquet_writer_append(file->writer, group->columns, error);
}

int64_t file_sink_size(const FileSink *sink)
{
    const SinkFile *file = &sink->open;
    return file->writer ? parquet_writer_size(file->writer) + file->group_count * sink->job->footer_bytes : 0;
}

/* The file is listed before it is finished, so that no failure can leave it on disk and unlisted. */
static Status finish_file(FileSink *sink, const SinkFile *file, Error *error)
{
    const FileOptions *options = sink->job->options;
    WrittenFiles *written = sink->written;
    Arena *arena = sink->results;
    int64_t row_count = parquet_writer_row_count(file->writer);
    AddFile add = {.partition_values = sink->job->partition_values, .modified_ms = clock_now_ms(), .data_change = true};
    NEED(add.path = arena_strdup(arena, file->uri), arena, error);
    if (options->extra != EXTRA_CHANGE_TYPE)
        TRY(stats_format(&add.stats, options->snapshot, row_count, file->stats, arena, error));
    if (options->vorder)
        TRY(string_map_set(&add.tags, TAG_VORDER, "true", arena, error));
    PUSH(written->files, arena, error, add);

    TRY(parquet_writer_finish(file->writer, error));
    int64_t size_bytes = parquet_writer_size(file->writer);
    written->files.items[written->files.count - 1].size_bytes = size_bytes;
    written->size_bytes += size_bytes;
    written->row_count += row_count;
    return STATUS_OK;
}

Status file_sink_close(FileSink *sink, Error *error)
{
    Arena *spare = sink->closed.arena;
    if (sink->closed.writer)
        TRY(finish_file(sink, &sink->closed, error));
    arena_release(spare);
    sink->closed = sink->open;
    sink->open = (SinkFile){.arena = spare};
    return STATUS_OK;
}

Status file_sink_finish(FileSink *sink, Error *error)
{
    while (sink->open.writer || sink->closed.writer)
        TRY(file_sink_close(sink, error));
    return STATUS_OK;
}
