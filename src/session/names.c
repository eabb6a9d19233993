#include "session/names.h"

#include "delta/history.h"
#include "delta/snapshot_build.h"
#include "expr/cast.h"
#include "session/execution.h"
#include "store/path.h"
#include "store/requests.h"

enum { MAX_NAME_BYTES = 255 };

bool name_is_valid(const char *name)
{
    for (const char *at = name; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '/' || *at == '\\' || *at == '.')
            return false;
    return *name && strlen(name) <= MAX_NAME_BYTES && !names_match(name, "_delta_log");
}

const char *run_warehouse(const Run *run)
{
    return run->session->warehouse;
}

Status run_absolute_path(const char **out, Run *run, const char *path, Error *error)
{
    return path_locate(out, path, run->arena, error);
}

static Status is_table(bool *out, const Run *run, const char *path, Error *error)
{
    DeltaTable table = run_table_at(run, path);
    return snapshot_cache_table_exists(out, run->snapshots, &table, error);
}

/* Whether a warehouse's folder is a table, or holds the location of one. */
static Status examine_folder(TablePlace *place, Run *run, Error *error)
{
    const char *pointer = NULL;
    Text location;
    TRY(is_table(&place->exists, run, place->path, error));
    if (place->exists)
        return STATUS_OK;
    NEED(pointer = path_join(run->arena, place->path, POINTER_NAME), run->arena, error);
    Status status = store_read_all(run->context->store, pointer, &location, run->arena, error);
    if (status)
        return status == STATUS_NOT_FOUND ? STATUS_OK : status;
    if (store_traits(run->context->store, location.data)->has_links) /* a link would have named it instead */
        return FAIL(error, STATUS_CORRUPT, "%s names no place in an object store; delete it", pointer);
    place->pointer = pointer;
    TRY(run_absolute_path(&place->path, run, location.data, error));
    return is_table(&place->exists, run, place->path, error);
}

/* The folder in `parent` that is spelled `name`, or else the one that differs only in case, or else a new one. */
static Status find_folder(SchemaPlace *out, Run *run, const char *parent, const char *name, Error *error)
{
    if (!name_is_valid(name))
        return FAIL_CLASS(error, STATUS_INVALID, "INVALID_SCHEMA_OR_RELATION_NAME",
                          "`%s` can't name a table or a schema: a name has 1 to %d bytes, and no dot, slash or control "
                          "character. A path is written delta.`path`",
                          name, MAX_NAME_BYTES);
    Store *store = run->context->store;
    StoreEntryList entries = {0};
    TRY(store->list(store, parent, NULL, &entries, run->arena, error));
    const char *rival = NULL;
    *out = (SchemaPlace){.name = name};
    for (size_t i = 0; i < entries.count; i++) {
        const StoreEntry *entry = &entries.items[i];
        if (!entry->is_folder || !names_match(entry->name, name))
            continue;
        bool exact = strcmp(entry->name, name) == 0;
        rival = out->exists && !exact ? out->name : NULL;
        *out = (SchemaPlace){.name = entry->name, .exists = true};
        if (exact)
            break;
    }
    if (rival)
        return FAIL(error, STATUS_INVALID, "%s could be the folder %s or %s in %s; spell it exactly", name, rival,
                    out->name, parent);
    NEED(out->path = path_join(run->arena, parent, out->name), run->arena, error);
    return STATUS_OK;
}

Status run_locate_schema(SchemaPlace *out, Run *run, const char *name, Error *error)
{
    *out = (SchemaPlace){.path = run_warehouse(run), .name = "", .exists = true};
    return *name ? find_folder(out, run, run_warehouse(run), name, error) : STATUS_OK;
}

typedef struct {
    const Run *run;
    const char *parent;
    StringList names;
    bool *are_tables;
} FolderSurvey;

static Status examine_item(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const FolderSurvey *survey = context;
    Arena scratch = arena_on(survey->run->arena->budget);
    Run own = *survey->run;
    own.arena = &scratch;
    TablePlace place = {.path = path_join(&scratch, survey->parent, survey->names.items[item])};
    Status status = place.path ? examine_folder(&place, &own, error) : FAIL_NO_MEMORY(error, scratch.budget);
    survey->are_tables[item] = place.exists || place.pointer;
    arena_release(&scratch);
    return status;
}

Status run_list_folders(StringList *out, Run *run, const char *folder, bool tables, Error *error)
{
    Store *store = run->context->store;
    StoreEntryList entries = {0};
    FolderSurvey survey = {.run = run, .parent = folder};
    TRY(store->list(store, folder, NULL, &entries, run->arena, error));
    for (size_t i = 0; i < entries.count; i++)
        if (entries.items[i].is_folder && name_is_valid(entries.items[i].name))
            PUSH(survey.names, run->arena, error, entries.items[i].name);
    ALLOC(survey.are_tables, survey.names.count, run->arena, error);
    TRY(requests_run_each(store, folder, run->context->runtime, survey.names.count, examine_item, &survey, error));
    for (size_t i = 0; i < survey.names.count; i++)
        if (survey.are_tables[i] == tables)
            PUSH(*out, run->arena, error, survey.names.items[i]);
    return STATUS_OK;
}

Status run_remove_pointer(Run *run, const char *pointer, Error *error)
{
    const char *folder = path_parent(run->arena, pointer);
    NEED(folder, run->arena, error);
    TRY(store_remove(run->context->store, pointer, error));
    return run->context->store->remove_folder(run->context->store, folder, error);
}

static Status locate_in_schema(TablePlace *out, Run *run, const char *schema_name, const char *name, Error *error)
{
    SchemaPlace schema, folder;
    TRY(run_locate_schema(&schema, run, schema_name, error));
    TRY(find_folder(&folder, run, schema.path, name, error));
    *out = (TablePlace){.path = folder.path};
    NEED(out->name = arena_printf(run->arena, "%s%s%s", schema.name, *schema.name ? "." : "", folder.name), run->arena,
         error);
    out->display = out->name;
    return folder.exists ? examine_folder(out, run, error) : STATUS_OK;
}

static Status locate_table(TablePlace *out, Run *run, const TableName *table, Error *error)
{
    if (table->path) {
        *out = (TablePlace){0};
        TRY(run_absolute_path(&out->path, run, table->path, error));
        NEED(out->display = arena_printf(run->arena, "delta.`%s`", out->path), run->arena, error);
        return is_table(&out->exists, run, out->path, error);
    }
    TRY(locate_in_schema(out, run, table->schema ? table->schema : "", table->name, error));
    if (out->exists || out->pointer || table->schema)
        return STATUS_OK;
    return locate_in_schema(out, run, run->planner.default_schema, table->name, error);
}

/* The statement's table is the one that it acts on. For a query, it is the first that it reads. */
Status run_locate_table(TablePlace *out, Run *run, const TableName *table, Error *error)
{
    const TableName *target = run->statement ? &run->statement->table : NULL;
    const char *path = NULL;
    TRY(locate_table(out, run, table, error));
    if (!target || (table != target && (target->name || target->path)))
        return STATUS_OK;
    NEED(path = arena_strdup(run->lasting_arena, out->path), run->lasting_arena, error);
    runtime_announce(run->context->runtime, path);
    return STATUS_OK;
}

Status run_find_table(TablePlace *out, Run *run, const TableName *table, Error *error)
{
    if (catalog_find_source(&run->session->catalog, table))
        return FAIL_CLASS(error, STATUS_INVALID, "EXPECT_TABLE_NOT_VIEW",
                          "%s is a view or a bound stream, and this needs a table; for a table of that name, write "
                          "schema.%s",
                          table->name, table->name);
    TRY(run_locate_table(out, run, table, error));
    if (out->exists)
        return STATUS_OK;
    if (table->path)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "DELTA_MISSING_DELTA_TABLE",
                          "%s is not a Delta table: it has no _delta_log with a commit. Check the path; plain Parquet "
                          "files are read as parquet.`path`, or made a table by CONVERT TO DELTA",
                          out->path);
    return FAIL_CLASS(error, STATUS_NOT_FOUND, "TABLE_OR_VIEW_NOT_FOUND",
                      "there is no table %s in the warehouse %s; SHOW TABLES lists them, and a table elsewhere is "
                      "written delta.`path`",
                      out->name, run_warehouse(run));
}

/* A statement that first needed less of a table gets the rest at the same version. */
static Status complete_latest(const Snapshot **latest, Run *run, Error *error)
{
    const Snapshot *first = *latest, *whole = NULL;
    Status status =
        snapshot_cache_load(&whole, run->snapshots, &first->table, first->version, NEEDS_FILES, run->arena, error);
    TRY(snapshot_check_reloaded(status, &whole, first, error));
    *latest = whole;
    return STATUS_OK;
}

Status run_load_latest(const Snapshot **out, Run *run, const TablePlace *place, SnapshotNeeds needs, Error *error)
{
    for (size_t i = 0; i < run->latest.count; i++) {
        const Snapshot **latest = &run->latest.items[i];
        if (strcmp((*latest)->table.path, place->path) != 0)
            continue;
        if ((*latest)->lacks_files && needs != NEEDS_DEFINITION)
            TRY(complete_latest(latest, run, error));
        *out = *latest;
        return STATUS_OK;
    }
    DeltaTable table = run_table_at(run, place->path);
    TRY(snapshot_cache_load(out, run->snapshots, &table, LATEST_VERSION, needs, run->arena, error));
    PUSH(run->latest, run->arena, error, *out);
    return STATUS_OK;
}

Status run_load_table(const Snapshot **out, Run *run, const TablePlace *place, const AsOf *as_of, Error *error)
{
    DeltaTable table = run_table_at(run, place->path);
    int64_t version = 0;
    if (!as_of || (!as_of->version && !as_of->timestamp))
        return run_load_latest(out, run, place, NEEDS_FILES, error);
    if (as_of->version) {
        TRY(planner_constant(&version, &run->planner, as_of->version, TYPE_LONG, "VERSION AS OF", error));
        if (version < 0)
            return FAIL(error, STATUS_INVALID, "versions count from 0; DESCRIBE HISTORY %s lists them", place->display);
    } else {
        int64_t time_us = 0;
        TRY(planner_constant(&time_us, &run->planner, as_of->timestamp, TYPE_TIMESTAMP, "TIMESTAMP AS OF", error));
        TRY(run_load_latest(out, run, place, NEEDS_DEFINITION, error));
        TRY(history_version_at(&version, *out, floor_div(time_us, 1000), error));
    }
    return snapshot_load(out, &table, version, run->arena, error);
}

static void append_quoted(Buffer *out, Text name)
{
    buffer_append_byte(out, '`');
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '`')
            buffer_append_byte(out, '`');
        buffer_append_byte(out, name.data[i]);
    }
    buffer_append_byte(out, '`');
}

Status run_table_reference(Text *out, Run *run, const char *table, Error *error)
{
    Buffer *sql;
    const char *path, *dot = strchr(table, '.');
    bool is_path = strchr(table, '/') || dot == table;
    TRY(buffer_in(&sql, run->arena, error));
    if (!is_path) {
        StoreEntry entry;
        Store *store = run->context->store;
        TRY(run_absolute_path(&path, run, table, error));
        if (!store->stat(store, path, &entry, error) && entry.is_folder)
            TRY(is_table(&is_path, run, path, error));
    }
    if (is_path) {
        buffer_append_string(sql, "delta.");
    } else if (dot) {
        append_quoted(sql, (Text){table, (size_t)(dot - table)});
        buffer_append_byte(sql, '.');
        table = dot + 1;
    }
    append_quoted(sql, text_of(table));
    return buffer_take_text(sql, out, run->arena, error);
}
