/* A scan avoids reading what it can. scan_prune drops whole files by the partition values and statistics in the log.
 * Within a file, choose_rows.c skips row groups and pages, and only the wanted columns are read.
 *
 * scan_files makes a source with one split for each file, so threads take files independently. A file is opened only
 * when its split is. Its footer is then checked against the log, and its deletion vector is loaded.
 */
#include "scan/scan.h"

#include <inttypes.h>

#include "delta/partition.h"
#include "delta/stats.h"
#include "scan/file_stream.h"
#include "scan/prefetch.h"
#include "store/path.h"

static Status open_parquet(DataFile *file, const char *path, Arena *arena, Error *error)
{
    Store *store = file->snapshot->table.store;
    int64_t size_bytes = file->add->size_bytes;
    Status status = parquet_open(&file->parquet, store, path, MAX(size_bytes, 0), arena, error);
    if (status == STATUS_NOT_FOUND && !path_within(path, file->snapshot->table.path))
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "DELTA_FILE_NOT_FOUND_DETAILED",
                          "the data file %s is missing. It lay outside the table's folder, as a shallow clone's files "
                          "do, so its own table may have been vacuumed, moved or dropped. Make the clone again, or "
                          "give the file's rows up with FSCK REPAIR TABLE",
                          path);
    if (status == STATUS_NOT_FOUND)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "DELTA_FILE_NOT_FOUND_DETAILED",
                          "the data file %s is missing: VACUUM removed it, or it was deleted by hand. Read a newer "
                          "version, restore the file from a copy, or give its rows up with FSCK REPAIR TABLE",
                          path);
    StoreEntry entry;
    Error ignored;
    if (status == STATUS_CORRUPT && !store->stat(store, path, &entry, &ignored) && entry.size_bytes != size_bytes)
        return FAIL(error, STATUS_CORRUPT,
                    "%s is %s: it has %" PRId64 " bytes, but the log says %" PRId64 ". Restore it from a copy", path,
                    entry.size_bytes < size_bytes ? "truncated" : "corrupt", entry.size_bytes, size_bytes);
    return status;
}

static Status read_deleted_rows(DataFile *file, Arena *arena, Error *error)
{
    DeletedRows *deleted;
    TRY(deleted_rows_read(&deleted, &file->snapshot->table, file->add->deletion_vector, arena, error));
    if (deleted_rows_end(deleted) > (uint64_t)file->parquet->metadata.num_rows)
        return FAIL(error, STATUS_CORRUPT,
                    "the deletion vector of %s names rows past the file's end. Restore the table from a copy",
                    file->parquet->path);
    file->deleted = deleted;
    file->live_row_count -= (int64_t)deleted_rows_count(deleted);
    return STATUS_OK;
}

Status data_file_open(DataFile *out, const Snapshot *snapshot, const AddFile *add, Arena *arena, Error *error)
{
    const char *path;
    *out = (DataFile){.snapshot = snapshot, .add = add};
    TRY(table_file_path(&path, &snapshot->table, add->path, arena, error));
    TRY(open_parquet(out, path, arena, error));
    out->live_row_count = out->parquet->metadata.num_rows;
    int64_t logged_count = stats_row_count(add);
    if (logged_count >= 0 && logged_count != out->live_row_count)
        return FAIL(error, STATUS_CORRUPT,
                    "%s is corrupt: it has %" PRId64 " rows, but the log says %" PRId64 ". Restore it from a copy",
                    path, out->live_row_count, logged_count);
    return add->deletion_vector ? read_deleted_rows(out, arena, error) : STATUS_OK;
}

Status file_row_count(int64_t *out, const Snapshot *table, const AddFile *file, Error *error)
{
    *out = stats_row_count(file);
    if (*out >= 0)
        return STATUS_OK;
    Arena scratch = arena_on(table->table.runtime->budget);
    DataFile opened;
    Status status = data_file_open(&opened, table, file, &scratch, error);
    *out = status ? 0 : opened.parquet->metadata.num_rows;
    arena_release(&scratch);
    return status;
}

Status data_file_hide(DataFile *file, const DeletedRows *rows, Arena *arena, Error *error)
{
    DeletedRows *both;
    TRY(deleted_rows_new(&both, arena, error));
    TRY(deleted_rows_union(both, rows, error));
    if (file->deleted)
        TRY(deleted_rows_union(both, file->deleted, error));
    file->deleted = both;
    file->live_row_count -= (int64_t)deleted_rows_count(rows);
    /* The count is right only if every one of `rows` was live. */
    ASSERT(file->live_row_count == file->parquet->metadata.num_rows - (int64_t)deleted_rows_count(both));
    return STATUS_OK;
}

Status data_file_read(Stream **out, const DataFile *file, ScanSpec spec, DataFileRange range, Arena *arena,
                      Error *error)
{
    const TableSchema *schema = &file->snapshot->schema;
    const Value **constants;
    Value *values;
    ALLOC(constants, schema->logical->field_count, arena, error);
    ALLOC(values, schema->partition_count, arena, error);
    for (size_t i = 0; i < schema->partition_count; i++) {
        TRY_IN(partition_value(&values[i], schema, &file->add->partition_values, i, error), error, "cannot read %s",
               file->parquet->path);
        constants[schema->partition_columns[i]] = &values[i];
    }
    size_t wanted_count = spec.columns ? spec.column_count : schema->logical->field_count;
    for (size_t i = 0; !spec.skips_unknown && i < wanted_count; i++)
        TRY(column_check_known(&schema->logical->fields[spec.columns ? spec.columns[i] : i], error));
    bool keeps_digits = spec.is_rewrite && !file->snapshot->table.drops_nanoseconds;
    ScannedFile scanned = {.parquet = file->parquet,
                           .logical = schema->logical,
                           .physical = schema->physical,
                           .match_by_id = schema->mapping == MAPPING_ID,
                           .nanoseconds = keeps_digits ? NANOSECONDS_KEPT : NANOSECONDS_CUT,
                           .constants = constants,
                           .deleted = file->deleted,
                           .row_id_fields = schema->row_id_fields,
                           .row_ids = file->add->row_ids};
    return scan_stream_open(out, scanned, spec, range, arena, error);
}

typedef struct {
    Source source;
    const Snapshot *snapshot;
    AddFileList files;
    ScanSpec spec;
    LookAhead *ahead;
} TableSource;

static Status open_split(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    ASSERT(split < source->split_count);
    const TableSource *self = (const TableSource *)source;
    DataFile file;
    look_ahead_from(self->ahead, split);
    TRY(data_file_open(&file, self->snapshot, &self->files.items[split], arena, error));
    DataFileRange range = {
        .row_count = file.parquet->metadata.num_rows, .file_number = (int32_t)split, .allow_coded = allow_coded};
    TRY(data_file_read(out, &file, self->spec, range, arena, error));
    return scan_stream_report(out, self->snapshot->table.runtime, file.add->size_bytes, arena, error);
}

Status scan_files(Source **out, const Snapshot *snapshot, AddFileList files, ScanSpec spec, Arena *arena, Error *error)
{
    TableSource *self;
    ALLOC(self, 1, arena, error);
    *self = (TableSource){.source = {.split_count = files.count, .open = open_split},
                          .snapshot = snapshot,
                          .files = files,
                          .spec = spec,
                          .ahead = NULL};
    TRY(look_ahead_new(&self->ahead, snapshot, &self->spec, files.count, look_ahead_file_at, &self->files, arena,
                       error));
    *out = &self->source;
    return scan_schema(&self->source.schema, snapshot->schema.logical, spec, arena, error);
}

Status file_pruner_init(FilePruner *out, const Snapshot *snapshot, const BoundExpr *predicate, Arena *arena,
                        Error *error)
{
    *out = (FilePruner){.snapshot = snapshot};
    if (!predicate)
        return STATUS_OK;
    TRY(pruner_init(&out->pruner, predicate, arena, error));
    ALLOC(out->leaves, out->pruner.leaf_count, arena, error);
    for (size_t i = 0; i < out->pruner.leaf_count; i++) {
        const PruneLeaf *leaf = &out->pruner.leaves[i];
        out->leaves[i] = scan_leaf_number(snapshot->schema.logical, leaf->path, leaf->depth);
    }
    return STATUS_OK;
}

Status file_pruner_match(Match *out, const FilePruner *pruner, const AddFile *file, Arena *scratch, Error *error)
{
    *out = MATCH_ALL;
    if (!pruner->leaves)
        return STATUS_OK;
    Bounds *bounds;
    ALLOC(bounds, pruner->pruner.leaf_count, scratch, error);
    TRY(stats_read(NULL, bounds, file, &pruner->snapshot->schema, pruner->leaves, pruner->pruner.leaf_count, scratch,
                   error));
    *out = pruner_match(&pruner->pruner, bounds, scratch->budget);
    return STATUS_OK;
}

enum { FILES_PER_PRUNE_ITEM = 128 };

typedef struct {
    FilePruner pruner;
    Match *matches;
} FilePruning;

static Status match_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const FilePruning *pruning = context;
    const Snapshot *snapshot = pruning->pruner.snapshot;
    Arena arena = arena_on(snapshot->table.runtime->budget);
    Status status = runtime_check(snapshot->table.runtime, error);
    size_t first = item * FILES_PER_PRUNE_ITEM, end = MIN(first + FILES_PER_PRUNE_ITEM, snapshot->files.count);
    for (size_t i = first; !status && i < end; i++)
        status = file_pruner_match(&pruning->matches[i], &pruning->pruner, &snapshot->files.items[i], &arena, error);
    arena_release(&arena);
    return status;
}

Status scan_prune(PrunedFiles *out, const Snapshot *snapshot, const BoundExpr *predicate, Arena *arena, Error *error)
{
    size_t count = snapshot->files.count;
    FilePruning pruning;
    *out = (PrunedFiles){.total_file_count = (int64_t)count, .total_size_bytes = snapshot_size_bytes(snapshot)};
    ALLOC(out->all_match, count, arena, error);
    ALLOC(out->numbers, count, arena, error);
    ALLOC(pruning.matches, count, arena, error);
    TRY(file_pruner_init(&pruning.pruner, snapshot, predicate, arena, error));
    TRY(pool_run(snapshot->table.runtime->pool, DIV_UP(count, FILES_PER_PRUNE_ITEM), 0, match_item, &pruning, error));
    for (size_t i = 0; i < count; i++) {
        if (pruning.matches[i] == MATCH_NONE)
            continue;
        out->all_match[out->files.count] = pruning.matches[i] == MATCH_ALL;
        out->numbers[out->files.count] = i;
        out->size_bytes += snapshot->files.items[i].size_bytes;
        PUSH(out->files, arena, error, snapshot->files.items[i]);
    }
    return STATUS_OK;
}
