#include "querylog/filters/known_tables.h"

#include <strings.h>

#include "base/hash.h"
#include "delta/stats.h"
#include "scan/scan.h"
#include "store/path.h"

/* A larger table is sampled in runs of rows, which are spread evenly over it. */
enum { MOST_WHOLE_ROWS = 100000, SAMPLE_RUNS = 32, RUN_ROWS = 256, MOST_LOADED_TABLES = 64 };

static double rows_of(const AddFile *file)
{
    int64_t logged = stats_row_count(file);
    return (double)(logged < 0 ? file->size_bytes / 16 : logged);
}

static Status know_table(KnownTable **out, const Snapshot *snapshot, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &snapshot->schema.paths;
    KnownTable table = {.snapshot = snapshot};
    ALLOC(table.name_hashes, paths->count, arena, error);
    ALLOC(table.value_counts, paths->count, arena, error);
    ALLOC(table.newest, paths->count, arena, error);
    ALLOC(table.sample, paths->count, arena, error);
    for (size_t i = 0; i < paths->count; i++)
        table.name_hashes[i] = hash_name(paths->items[i].names[0]);
    for (size_t i = 0; i < snapshot->files.count; i++)
        table.row_count += rows_of(&snapshot->files.items[i]);
    table.is_whole = table.row_count <= MOST_WHOLE_ROWS && snapshot->files.count <= SAMPLE_RUNS;
    ALLOC(*out, 1, arena, error);
    **out = table;
    return STATUS_OK;
}

Status known_tables_init(KnownTables *out, const Snapshot *target, const char *logged_as, Arena *arena, Error *error)
{
    const char *path = target->table.path, *dot = logged_as ? strrchr(logged_as, '.') : NULL;
    *out = (KnownTables){.names = {path_name(path), target->metadata.name}, .path = dot ? NULL : path, .arena = arena};
    if (logged_as)
        out->names[0] = out->names[1] = dot ? dot + 1 : logged_as;
    if (dot) {
        const char *start = dot;
        while (start > logged_as && start[-1] != '.')
            start--;
        NEED(out->schema = arena_copy(arena, start, (size_t)(dot - start)), arena, error);
    }
    if (text_ends_with(text_of(out->names[0]), ".delta"))
        NEED(out->names[1] = arena_copy(arena, out->names[0], strlen(out->names[0]) - strlen(".delta")), arena, error);
    return know_table(&out->target, target, arena, error);
}

/* Whether it names any folder above the table, as `shop` does shop.Lakehouse/Tables/dbo. */
static bool is_own_schema(const KnownTables *tables, const char *schema)
{
    size_t size = strlen(schema);
    for (const char *at = tables->path; at && (at = strchr(at, '/')); at++)
        if (!strncasecmp(at + 1, schema, size) && (at[size + 1] == '/' || at[size + 1] == '.'))
            return true;
    return tables->schema && names_match(schema, tables->schema);
}

bool known_tables_is_target(const KnownTables *tables, LoggedName name)
{
    if (tables->takes_any_name || !*name.name)
        return true;
    return (names_match(name.name, tables->names[0]) ||
            (tables->names[1] && names_match(name.name, tables->names[1]))) &&
           (!tables->needs_schema || !name.schema || is_own_schema(tables, name.schema));
}

static Status list_siblings(KnownTables *tables, const char *folder, Error *error)
{
    Store *store = tables->target->snapshot->table.store;
    StoreEntryList entries;
    tables->is_listed = true;
    TRY(store->list(store, folder, NULL, &entries, tables->arena, error));
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].is_folder)
            PUSH(tables->siblings, tables->arena, error, (SiblingFolder){.name = entries.items[i].name});
    return STATUS_OK;
}

static Status find_sibling(KnownTable **out, KnownTables *tables, const char *name, Error *error)
{
    DeltaTable place = tables->target->snapshot->table;
    const char *folder = NULL;
    const Snapshot *snapshot = NULL;
    if (!tables->is_listed) {
        NEED(folder = path_parent(tables->arena, place.path), tables->arena, error);
        TRY(list_siblings(tables, folder, error));
    }
    for (size_t i = 0; i < tables->siblings.count; i++) {
        SiblingFolder *sibling = &tables->siblings.items[i];
        if (!names_match(sibling->name, name))
            continue;
        if (!sibling->is_tried && tables->loaded_count++ < MOST_LOADED_TABLES) {
            sibling->is_tried = true;
            NEED(folder = path_parent(tables->arena, place.path), tables->arena, error);
            NEED(place.path = path_join(tables->arena, folder, sibling->name), tables->arena, error);
            TRY(snapshot_load(&snapshot, &place, LATEST_VERSION, tables->arena, error));
            TRY(know_table(&sibling->table, snapshot, tables->arena, error));
        }
        *out = sibling->table;
        break;
    }
    return STATUS_OK;
}

Status known_tables_find(KnownTable **out, KnownTables *tables, LoggedName name, Error *error)
{
    bool is_target = known_tables_is_target(tables, name);
    *out = is_target ? tables->target : NULL;
    if (is_target || names_match(name.name, path_name(tables->target->snapshot->table.path)))
        return STATUS_OK;
    Status status = find_sibling(out, tables, name.name, error);
    return status == STATUS_CANCELLED || status == STATUS_NO_MEMORY ? status : STATUS_OK;
}

bool known_path_starts_with(const KnownTable *table, size_t path, const char *const *names, size_t count,
                            uint64_t first_hash)
{
    const ColumnPath *known = &table->snapshot->schema.paths.items[path];
    bool matches = table->name_hashes[path] == first_hash;
    for (size_t level = 1; matches && level < MIN(count, known->depth); level++)
        matches = names_match(names[level], known->names[level]);
    return matches;
}

typedef struct {
    const Snapshot *snapshot;
    const ColumnPath *path;
    VectorList parts;
    Arena *arena; /* of the parts */
} KnownColumnParts;

/* The rows from `position` (0 to 1) of a file on; all of them if that is negative. */
static Status sample_run(KnownColumnParts *sampling, const AddFile *add, double position, Arena *scratch, Error *error)
{
    DataFile file;
    Stream *stream = NULL;
    TRY(data_file_open(&file, sampling->snapshot, add, scratch, error));
    DataFileRange range = {.row_count = file.parquet->metadata.num_rows};
    if (position >= 0) {
        range.first_row = (int64_t)(position * (double)range.row_count);
        range.row_count = MIN(range.row_count - range.first_row, RUN_ROWS);
    }
    TRY(data_file_read(&stream, &file, (ScanSpec){.columns = sampling->path->fields, .column_count = 1}, range, scratch,
                       error));
    for (Vector rows, part;;) {
        TRY(stream->next(stream, &rows, scratch, error));
        if (!rows.count)
            return STATUS_OK;
        TRY(vector_clone(&part, schema_path_values(rows.children, sampling->path), sampling->arena, error));
        PUSH(sampling->parts, sampling->arena, error, part);
    }
}

static Status sample_column(Vector *out, const KnownTable *table, const ColumnPath *path, Arena *parts, Arena *arena,
                            Error *error)
{
    KnownColumnParts sampling = {.snapshot = table->snapshot, .path = path, .arena = parts};
    const AddFileList *files = &table->snapshot->files;
    double step = table->row_count / SAMPLE_RUNS, next = 0;
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, parts, error));
    for (size_t i = 0; i < files->count; i++, arena_release(scratch)) {
        double row_count = rows_of(&files->items[i]);
        if (table->is_whole)
            TRY(sample_run(&sampling, &files->items[i], -1, scratch, error));
        while (!table->is_whole && next < row_count) {
            TRY(sample_run(&sampling, &files->items[i], next / row_count, scratch, error));
            next += step;
        }
        next -= row_count;
    }
    Vector joined;
    TRY(vector_concat(&joined, path->type, sampling.parts.items, sampling.parts.count, parts, error));
    return vector_clone(out, &joined, arena, error);
}

Status known_table_sample(Vector *out, KnownTable *table, const ColumnPath *path, Arena *arena, Error *error)
{
    Vector *values = &table->sample[path - table->snapshot->schema.paths.items];
    if (!values->type) {
        Arena parts = arena_on(arena->budget);
        Status status = sample_column(out, table, path, &parts, arena, error);
        arena_release(&parts);
        /* A table that can't be read is not tried again. */
        *values = status ? (Vector){.type = path->type} : *out;
        TRY(status);
    }
    *out = *values;
    return STATUS_OK;
}

Status known_table_newest(Value *out, KnownTable *table, const ColumnPath *path, Arena *arena, Error *error)
{
    const Snapshot *snapshot = table->snapshot;
    const Value **known = &table->newest[path - snapshot->schema.paths.items];
    if (!*known) {
        Value *newest = NULL;
        Arena *scratch = NULL;
        ALLOC(newest, 1, arena, error);
        TRY(arena_child(&scratch, arena, error));
        *newest = NULL_VALUE;
        for (size_t i = 0; i < snapshot->files.count; i++, arena_release(scratch)) {
            Bounds bounds;
            TRY(stats_read(NULL, &bounds, &snapshot->files.items[i], &snapshot->schema, &path->leaf, 1, scratch,
                           error));
            if (bounds.has_max && (newest->is_null || bounds.max.integer > newest->integer))
                *newest = bounds.max;
        }
        *known = newest;
    }
    *out = **known;
    return STATUS_OK;
}

Status known_table_count_values(double *out, KnownTable *table, const ColumnPath *path, Arena *arena, Error *error)
{
    double *count = &table->value_counts[path - table->snapshot->schema.paths.items];
    Vector values = {0};
    int64_t least = INT64_MAX, most = INT64_MIN;
    if (!*count && (type_is_integer(path->type) || path->type->id == TYPE_DATE))
        TRY(known_table_sample(&values, table, path, arena, error));
    for (size_t row = 0; row < values.count; row++) {
        Value value = vector_get(&values, row);
        least = value.is_null ? least : MIN(least, value.integer);
        most = value.is_null ? most : MAX(most, value.integer);
    }
    if (!*count)
        *count = MAX(least <= most ? MIN((double)most - (double)least + 1, table->row_count) : table->row_count, 1);
    *out = *count;
    return STATUS_OK;
}
