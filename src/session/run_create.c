/* CREATE TABLE. A name whose table lies elsewhere, by LOCATION, is a symbolic link in the warehouse. */
#include <strings.h>

#include "ddl/create.h"
#include "maintenance/clone.h"
#include "session/run.h"
#include "store/local/link.h"
#include "store/path.h"
#include "table/folder_tree.h"
#include "table/location.h"

static Status check_provider(const Run *run, const char *provider, Error *error)
{
    if (provider && strcmp(provider, "parquet") == 0)
        runtime_notice(run->context->runtime, "USING PARQUET makes a Delta table, whose data files are Parquet");
    else if (provider && strcmp(provider, "delta") != 0)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "USING %s is not supported: every table is a Delta table. Write USING DELTA", provider);
    return STATUS_OK;
}

/* As in Spark, OPTIONS may also hold Delta's table properties, and the location as `path`. */
static Status build_request(TableRequest *out, const char **location, const CreateTable *create, Arena *arena,
                            Error *error)
{
    *out = (TableRequest){.or_replace = create->or_replace,
                          .columns = create->columns,
                          .partitioned_by = create->partitioned_by,
                          .cluster_by = create->cluster_by,
                          .constraints = create->constraints,
                          .comment = create->comment};
    *location = create->location;
    for (size_t i = 0; i < create->options.count; i++) {
        Option option = create->options.items[i];
        if (names_match(option.key, "path") && *location)
            return FAIL(error, STATUS_INVALID, "LOCATION and the option path both say where the table is. Keep one");
        if (names_match(option.key, "path"))
            *location = option.value;
        else if (strncasecmp(option.key, "delta.", strlen("delta.")) == 0)
            PUSH(out->properties, arena, error, option);
        else
            PUSH(out->options, arena, error, option);
    }
    for (size_t i = 0; i < create->properties.count; i++)
        PUSH(out->properties, arena, error, create->properties.items[i]);
    return STATUS_OK;
}

static Status is_same_folder(bool *out, const char *a, const char *b, Arena *arena, Error *error)
{
    TRY(link_resolve(&a, a, arena, error));
    TRY(link_resolve(&b, b, arena, error));
    *out = strcmp(a, b) == 0;
    return STATUS_OK;
}

static Status create_from_table(Run *run, const Snapshot *base, const CreateTable *create, TableRequest *request,
                                Error *error)
{
    TablePlace place;
    if (base->version >= 0 && !create->or_replace)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                          "there is a table at %s already. Choose an empty folder, or use CREATE OR REPLACE TABLE",
                          base->table.path);
    TRY(run_find_table(&place, run, &create->source, error));
    if (create->is_like) {
        TRY(run_load_latest(&request->like, run, &place, NEEDS_DEFINITION, error));
        return table_create(base, request, run->context, run->arena, error);
    }
    CloneRequest clone = {.source_name = place.display,
                          .is_latest = !create->as_of.version && !create->as_of.timestamp,
                          .comment = request->comment,
                          .properties = request->properties};
    TRY(run_load_table(&clone.source, run, &place, &create->as_of, error));
    return table_clone(&run->result, base, &clone, run->arena, error);
}

static Status create_at(Run *run, const TablePlace *place, const CreateTable *create, TableRequest *request,
                        Error *error)
{
    const Snapshot *base = NULL;
    DeltaTable site = run_table_at(run, place->path);
    if (place->exists)
        TRY(run_load_table(&base, run, place, NULL, error));
    else
        TRY(snapshot_empty(&base, &site, run->arena, error));
    if (create->is_like || create->is_clone)
        return create_from_table(run, base, create, request, error);
    if (place->exists && !create->or_replace && create->query)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
                          "there is a table at %s already. Leave out AS SELECT to give it this name, or use CREATE OR "
                          "REPLACE TABLE",
                          place->path);
    if (place->exists && !create->or_replace)
        return table_check_declared(base, request, run->arena, error);
    run->planner.overwritten = place->exists ? base : NULL;
    if (create->query)
        TRY(planner_query(&request->rows, &run->planner, create->query, error));
    request->reads_table = place->exists && planner_has_read(&run->planner, base);
    return table_create(base, request, run->context, run->arena, error);
}

/* The link comes first, since it can be taken back and a commit can't. */
static Status create_linked(Run *run, const TablePlace *name, const TablePlace *target, const CreateTable *create,
                            TableRequest *request, Error *error)
{
    if (!name->name)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_AMBIGUOUS_PATHS_IN_CREATE_TABLE",
                          "the table is given by the path %s, but its LOCATION is %s. Keep one", name->path,
                          target->path);
    DeltaTable site = run_table_at(run, name->path);
    bool is_taken = false;
    StoreEntry entry;
    TRY(stat_if_present(&is_taken, &entry, site.store, site.path, error));
    if (is_taken || name->pointer)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_TABLE_LOCATION_MISMATCH",
                          "the name %s stands for %s, which is not %s. Drop that table first, or choose another name",
                          name->display, name->path, target->path);
    TRY(site_check_outside_tables(&site, run->arena, error));
    const char *pointer = NULL;
    if (!store_traits(site.store, target->path)->has_links) {
        NEED(pointer = path_join(run->arena, name->path, POINTER_NAME), run->arena, error);
        TRY(site.store->create(site.store, pointer, text_of(target->path), &is_taken, error));
    } else if (!store_traits(site.store, name->path)->has_links) {
        return FAIL(error, STATUS_UNSUPPORTED, "a warehouse in an object store can't name a table on the local disk");
    } else {
        TRY(site.store->link(site.store, name->path, target->path, run->arena, error));
    }
    Status status = create_at(run, target, create, request, error);
    Error ignored;
    if (status && run->context->runtime->committed_version < 0)
        (void)!(pointer ? run_remove_pointer(run, pointer, &ignored) : store_remove(site.store, name->path, &ignored));
    return status;
}

Status run_create_table(Run *run, const Statement *statement, Error *error)
{
    const CreateTable *create = &statement->create;
    TableRequest request;
    const char *location = NULL;
    TablePlace place;
    TRY(check_provider(run, create->provider, error));
    TRY(build_request(&request, &location, create, run->arena, error));
    TRY((create->must_exist ? run_find_table : run_locate_table)(&place, run, &statement->table, error));
    if (place.exists && create->if_not_exists)
        return STATUS_OK;
    if (place.exists && !create->or_replace)
        return FAIL_CLASS(
            error, STATUS_EXISTS, "TABLE_OR_VIEW_ALREADY_EXISTS",
            "the table %s already exists. Use CREATE OR REPLACE TABLE or IF NOT EXISTS, or INSERT into it",
            place.display);
    request.is_managed = place.name && !location;
    if (!location)
        return create_at(run, &place, create, &request, error);

    TablePlace target;
    bool is_same = false;
    TRY(run_locate_table(&target, run, &(TableName){.path = location}, error));
    TRY(is_same_folder(&is_same, place.path, target.path, run->arena, error));
    return is_same ? create_at(run, &place, create, &request, error)
                   : create_linked(run, &place, &target, create, &request, error);
}
