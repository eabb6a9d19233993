/* The changes of a range of commits, as one source. First the commits are read, to list the files that hold their
 * changes, and each of those files then becomes a split.
 *
 * If a commit has change files, they hold all its changes. Otherwise the changes follow from its actions: the rows of
 * an added file were inserted, and those of a removed file were deleted. For a file that was removed and added again,
 * they are the difference between its two deletion vectors.
 */
#include "dml/table_changes.h"

#include <inttypes.h>

#include "delta/history.h"
#include "scan/prefetch.h"
#include "scan/scan.h"
#include "writer/data_writer.h"

typedef struct {
    AddFile file;               /* the rows in its deletion vector are left out, as in any scan */
    const DeletionVector *only; /* if set, only the rows in this vector are given */
    const char *change_type;    /* NULL: the file has that column */
    const HistoryEntry *commit;
    bool has_old_metadata; /* the commit that removed it also set new metadata, maybe with other partitions */
} ChangedFile;

typedef struct {
    Source source;
    Snapshot table; /* with `_change_type` as one more column */
    LIST_OF(ChangedFile) files;
    Arena *arena;
    LookAhead *ahead;
} ChangeSource;

/* ---- Reading ---- */

typedef struct {
    Stream stream;
    Stream *rows;
    const Type *schema;
    const ChangedFile *changed;
    DeletedRows *only;
} ChangeStream;

static Status next_changes(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    const ChangeStream *self = (const ChangeStream *)stream;
    size_t column_count = self->schema->field_count - 2;
    for (bool is_empty = true; is_empty; is_empty = !rows->count) {
        uint8_t *keep = NULL;
        TRY(self->rows->next(self->rows, rows, arena, error));
        if (!rows->count || !self->only)
            break;
        ALLOC_RAW(keep, rows->count, arena, error);
        for (size_t i = 0; i < rows->count; i++)
            keep[i] = deleted_rows_contain(self->only, (uint64_t)rows->children[column_count + 1].int64s[i]);
        TRY(vector_filter(rows, rows, keep, arena, error));
    }
    /* The scan's last two columns, the rows' places, give way to the commit's. */
    const ChangedFile *changed = self->changed;
    Value labels[] = {{.text = text_of(changed->change_type ? changed->change_type : "")},
                      {.integer = changed->commit->version},
                      {.integer = CLAMP(changed->commit->timestamp_ms, 0, INT64_MAX / 1000) * 1000}};
    rows->type = self->schema;
    for (size_t i = !changed->change_type; i < COUNT_OF(labels); i++)
        TRY(vector_repeat(&rows->children[column_count - 1 + i], self->schema->fields[column_count - 1 + i].type,
                          labels[i], rows->count, arena, error));
    return STATUS_OK;
}

/* The table, but partitioned by the columns for which `file` has values. The file stores the others. */
static Status partition_like(const Snapshot **table, const AddFile *file, Arena *arena, Error *error)
{
    Snapshot *copy = NULL;
    LIST_OF(size_t) columns = {0};
    ALLOC(copy, 1, arena, error);
    *copy = **table;
    for (size_t i = 0; i < file->partition_values.count; i++) {
        ptrdiff_t column = type_find_field(copy->schema.physical, file->partition_values.items[i].key);
        if (column >= 0 && !type_is_nested(copy->schema.physical->fields[column].type))
            PUSH(columns, arena, error, (size_t)column);
    }
    copy->schema.partition_columns = columns.items;
    copy->schema.partition_count = columns.count;
    *table = copy;
    return STATUS_OK;
}

static AheadPart changed_file_at(const void *source, size_t split)
{
    return (AheadPart){.add = &((const ChangeSource *)source)->files.items[split].file};
}

static Status open_changes(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const ChangeSource *self = (const ChangeSource *)source;
    const ChangedFile *changed = &self->files.items[split];
    ChangeStream *stream = NULL;
    const Snapshot *table = &self->table;
    DataFile file;
    ALLOC(stream, 1, arena, error);
    *stream = (ChangeStream){.stream = {.next = next_changes}, .schema = source->schema, .changed = changed};
    *out = &stream->stream;
    look_ahead_from(self->ahead, split);
    if (changed->has_old_metadata)
        TRY(partition_like(&table, &changed->file, arena, error));
    TRY(data_file_open(&file, table, &changed->file, arena, error));
    if (changed->only)
        TRY(deleted_rows_read(&stream->only, &self->table.table, changed->only, arena, error));
    DataFileRange range = {.row_count = file.parquet->metadata.num_rows, .allow_coded = allow_coded};
    return data_file_read(&stream->rows, &file, (ScanSpec){.with_positions = true}, range, arena, error);
}

/* ---- Listing ---- */

/* A remove may lack the file's size and partition values, which the version before then has. */
static Status removed_file(AddFile *out, ChangeSource *self, const RemoveFile *remove, const Snapshot **before,
                           int64_t version, Error *error)
{
    *out = (AddFile){.path = remove->path,
                     .partition_values = remove->partition_values,
                     .size_bytes = remove->size_bytes,
                     .deletion_vector = remove->deletion_vector};
    if (remove->has_details)
        return STATUS_OK;
    if (!*before)
        TRY(snapshot_load(before, &self->table.table, version - 1, self->arena, error));
    for (size_t i = 0; i < (*before)->files.count; i++)
        if (strcmp((*before)->files.items[i].path, remove->path) == 0) {
            *out = (*before)->files.items[i];
            return STATUS_OK;
        }
    return FAIL(error, STATUS_CORRUPT, "version %" PRId64 " removes %s, which the table didn't have", version,
                remove->path);
}

/* Lists the changes of a commit without change files. In a file that is removed and added again, the rows that only the
 * new vector holds were deleted, and those that only the old one holds were inserted.
 */
static Status list_files(ChangeSource *self, const Actions *actions, const HistoryEntry *commit, Error *error)
{
    const Snapshot *before = NULL;
    bool *is_paired = NULL;
    ALLOC(is_paired, actions->adds.count, self->arena, error);
    for (size_t i = 0; i < actions->removes.count; i++) {
        const RemoveFile *remove = &actions->removes.items[i];
        ChangedFile lost = {.change_type = "delete", .commit = commit, .has_old_metadata = actions->metadata != NULL};
        if (!remove->data_change)
            continue;
        TRY(removed_file(&lost.file, self, remove, &before, commit->version, error));
        const AddFile *again = NULL;
        for (size_t j = 0; !again && j < actions->adds.count; j++) {
            const AddFile *add = &actions->adds.items[j];
            again =
                (add->deletion_vector || remove->deletion_vector) && strcmp(add->path, remove->path) == 0 ? add : NULL;
            is_paired[j] |= again != NULL;
        }
        lost.only = again ? again->deletion_vector : NULL;
        if (!again || lost.only)
            PUSH(self->files, self->arena, error, lost);
        if (again && remove->deletion_vector)
            PUSH(self->files, self->arena, error,
                 (ChangedFile){
                     .file = *again, .only = remove->deletion_vector, .change_type = "insert", .commit = commit});
    }
    for (size_t i = 0; i < actions->adds.count; i++)
        if (actions->adds.items[i].data_change && !is_paired[i])
            PUSH(
                self->files, self->arena, error,
                (ChangedFile){.file = actions->adds.items[i], .only = NULL, .change_type = "insert", .commit = commit});
    return STATUS_OK;
}

/* Spark may copy files in a MERGE that changes no row, and then writes no change file. */
static bool is_empty_merge(const CommitInfo *info)
{
    static const char *const counts[] = {"numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"};
    bool is_empty = info->operation && strcmp(info->operation, "MERGE") == 0;
    for (size_t i = 0; is_empty && i < COUNT_OF(counts); i++) {
        const char *count = string_map_get(&info->metrics, counts[i]);
        is_empty = count && strcmp(count, "0") == 0;
    }
    return is_empty;
}

static Status list_commit(ChangeSource *self, const Actions *actions, const HistoryEntry *commit, Error *error)
{
    for (size_t i = 0; i < actions->changes.count; i++) {
        const ChangeFile *file = &actions->changes.items[i];
        PUSH(self->files, self->arena, error,
             (ChangedFile){.file = {.path = file->path,
                                    .partition_values = file->partition_values,
                                    .size_bytes = file->size_bytes},
                           .commit = commit});
    }
    return actions->changes.count || is_empty_merge(&commit->info) ? STATUS_OK
                                                                   : list_files(self, actions, commit, error);
}

static bool can_read_as(const TableSchema *then, const TableSchema *now)
{
    bool can = then->partition_count == now->partition_count;
    for (size_t i = 0; can && i < then->physical->field_count; i++) {
        ptrdiff_t column = type_find_field(now->physical, then->physical->fields[i].name);
        can = column >= 0 && schema_partition_index(then, i) == schema_partition_index(now, (size_t)column);
    }
    return can;
}

static Status check_version(const Snapshot *then, int64_t version, const Snapshot *now, Error *error)
{
    if (!then->properties.change_data_feed)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_MISSING_CHANGE_DATA",
                          "no changes were recorded for version %" PRId64 ". Read only versions at which "
                          "delta.enableChangeDataFeed was true",
                          version);
    if (!can_read_as(&then->schema, &now->schema))
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CHANGE_DATA_FEED_INCOMPATIBLE_SCHEMA_CHANGE",
                          "columns were dropped or repartitioned after version %" PRId64
                          ". Read the changes before and after "
                          "that separately",
                          version);
    return STATUS_OK;
}

enum { COMMITS_AHEAD = 256 };

/* `commits` is newest first. */
static Status list_changes(ChangeSource *self, const Snapshot *now, History commits, Error *error)
{
    const Snapshot *first = NULL;
    TRY(snapshot_load(&first, &now->table, commits.items[commits.count - 1].version, self->arena, error));
    Snapshot then = *first;
    for (size_t i = commits.count; i-- > 0;) {
        Actions actions;
        TRY(runtime_check(now->table.runtime, error));
        const LogFile *commit = &commits.items[i].file;
        for (size_t k = 0; (commits.count - 1 - i) % COMMITS_AHEAD == 0 && k < MIN(i + 1, COMMITS_AHEAD); k++)
            log_expect(&now->table, &commits.items[i - k].file, 1, LOG_COMMIT);
        TRY(log_read_commit(&actions, &now->table, commit->version, commit->size_bytes, self->arena, error));
        then.protocol = actions.protocol ? *actions.protocol : then.protocol;
        then.metadata = actions.metadata ? *actions.metadata : then.metadata;
        if (actions.metadata)
            TRY(snapshot_describe(&then, self->arena, error));
        TRY(check_version(&then, commits.items[i].version, now, error));
        TRY(list_commit(self, &actions, &commits.items[i], error));
    }
    return STATUS_OK;
}

static int64_t value_for(ChangeBound bound, const HistoryEntry *commit)
{
    return bound.kind == BOUND_VERSION ? commit->version : commit->timestamp_ms;
}

/* A clean-up of the log that hasn't finished leaves gaps, and the changes in those would be left out unnoticed. */
static Status check_no_gap(const History *commits, ChangeBound first, ChangeBound last, Error *error)
{
    for (size_t i = 1; i < commits->count; i++) {
        const HistoryEntry *newer = &commits->items[i - 1], *older = &commits->items[i];
        if (newer->version > older->version + 1 && value_for(first, newer) > first.value &&
            (!last.kind || value_for(last, older) < last.value))
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_VERSION_NOT_FOUND",
                              "the log no longer holds version %" PRId64 ". Start at a later one", newer->version - 1);
    }
    return STATUS_OK;
}

static Status find_commits(History *out, const Snapshot *latest, ChangeBound first, ChangeBound last, Arena *arena,
                           Error *error)
{
    bool by_version = first.kind == BOUND_VERSION;
    size_t wanted = by_version ? (size_t)(latest->version - CLAMP(first.value, 0, latest->version) + 1) : 0;
    TRY(history_read(out, latest, wanted, arena, error));
    if (out->count < wanted)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_VERSION_NOT_FOUND",
                          "the log no longer holds version %" PRId64 ". DESCRIBE HISTORY lists those that it does",
                          first.value);
    TRY(check_no_gap(out, first, last, error));
    while (out->count && value_for(first, &out->items[out->count - 1]) < first.value)
        out->count--;
    for (; last.kind && out->count && value_for(last, out->items) > last.value; out->count--)
        out->items++;
    if (out->count && (!by_version || first.value >= 0))
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_INVALID, "DELTA_INVALID_CDC_RANGE",
                      "no commit lies between the start and the end given; the latest version is %" PRId64,
                      latest->version);
}

static Status append_fields(const Type **type, const Field *fields, size_t count, Arena *arena, Error *error)
{
    FieldList all = {.items = (Field *)(*type)->fields, .count = (*type)->field_count};
    for (size_t i = 0; i < count; i++)
        PUSH(all, arena, error, fields[i]);
    return type_struct(type, all.items, all.count, arena, error);
}

Status table_changes(Source **out, const Snapshot *latest, ChangeBound first, ChangeBound last, Arena *arena,
                     Error *error)
{
    const Field labels[] = {{CHANGE_TYPE_COLUMN, type_of(TYPE_STRING), .nullable = true},
                            {"_commit_version", type_of(TYPE_LONG), .nullable = true},
                            {"_commit_timestamp", type_of(TYPE_TIMESTAMP), .nullable = true}};
    History commits;
    const Snapshot *now = latest;
    ChangeSource *self = NULL;
    TRY(find_commits(&commits, latest, first, last, arena, error));
    if (commits.items->version < latest->version)
        TRY(snapshot_load(&now, &latest->table, commits.items->version, arena, error));
    /* As in Spark, rows have today's columns, unless those may have been renamed or dropped since. */
    if (latest->schema.mapping == MAPPING_NONE && can_read_as(&now->schema, &latest->schema))
        now = latest;
    ALLOC(self, 1, arena, error);
    *self =
        (ChangeSource){.source = {.schema = now->schema.logical, .open = open_changes}, .table = *now, .arena = arena};
    TRY(append_fields(&self->source.schema, labels, COUNT_OF(labels), arena, error));
    TRY(append_fields(&self->table.schema.logical, labels, 1, arena, error));
    TRY(append_fields(&self->table.schema.physical, labels, 1, arena, error));
    TRY(list_changes(self, now, commits, error));
    self->source.split_count = self->files.count;
    *out = &self->source;
    return look_ahead_new(&self->ahead, &self->table, NULL, self->files.count, changed_file_at, self, arena, error);
}
