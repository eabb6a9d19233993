/* What the handlers of tables share, and those that only pass a statement on. */
#include "ddl/alter.h"
#include "ddl/convert.h"
#include "ddl/describe.h"
#include "ddl/drop.h"
#include "ddl/show_create.h"
#include "ddl/show_partitions.h"
#include "delta/manifest.h"
#include "maintenance/check.h"
#include "maintenance/health/lakehouse.h"
#include "maintenance/health/page.h"
#include "maintenance/health/report.h"
#include "maintenance/maintain.h"
#include "maintenance/repair.h"
#include "maintenance/restore.h"
#include "maintenance/vacuum/vacuum.h"
#include "session/names.h"
#include "session/query_logs.h"
#include "store/local/link.h"
#include "store/path.h"
#include "table/folder_tree.h"

DeltaTable run_table_at(const Run *run, const char *path)
{
    return context_table(run->context, path);
}

Status run_target(const Snapshot **out, TablePlace *place, Run *run, const TableName *table, Error *error)
{
    TRY(run_find_table(place, run, table, error));
    return run_load_table(out, run, place, NULL, error);
}

static Status find_and_load(const Snapshot **out, TablePlace *place, Run *run, const TableName *table,
                            SnapshotNeeds needs, Error *error)
{
    TRY(run_find_table(place, run, table, error));
    return run_load_latest(out, run, place, needs, error);
}

/* For the statements that judge the log itself, or delete files by it. They take nothing on trust from earlier ones. */
static Status load_afresh(const Snapshot **out, Run *run, const TableName *name, Error *error)
{
    TablePlace place;
    TRY(run_find_table(&place, run, name, error));
    DeltaTable table = run_table_at(run, place.path);
    snapshot_cache_clear(run->snapshots);
    TRY(snapshot_load(out, &table, LATEST_VERSION, run->arena, error));
    PUSH(run->latest, run->arena, error, *out);
    return STATUS_OK;
}

static Status name_in_sql(const char **out, void *run, const char *path, Error *error)
{
    Text name;
    TRY(run_table_reference(&name, run, path, error));
    *out = name.data;
    return STATUS_OK;
}

static Status describe_lakehouse(Run *run, const Statement *statement, Error *error)
{
    Lakehouse lakehouse = {.filter = &statement->describe.filter, .name_table = name_in_sql, .namer = run};
    TRY(run_absolute_path(&lakehouse.root, run, statement->table.path, error));
    return (statement->describe.as_html ? lakehouse_page : lakehouse_report)(&run->result, &lakehouse, run->context,
                                                                             run->arena, error);
}

Status run_describe(Run *run, const Statement *statement, Error *error)
{
    if (statement->describe.is_under)
        return describe_lakehouse(run, statement, error);
    TablePlace place;
    const Snapshot *table = NULL;
    DescribeKind kind = statement->describe.kind;
    SnapshotNeeds needs = kind == DESCRIBE_DETAIL || kind == DESCRIBE_HEALTH ? NEEDS_FILES : NEEDS_DEFINITION;
    TRY(find_and_load(&table, &place, run, &statement->table, needs, error));
    switch (kind) {
    case DESCRIBE_COLUMNS:
    case DESCRIBE_EXTENDED:
        return describe_columns(&run->result, table, place.name, kind == DESCRIBE_EXTENDED, run->arena, error);
    case DESCRIBE_DETAIL:
        return describe_detail(&run->result, table, place.name, run->arena, error);
    case DESCRIBE_HISTORY:
        return describe_history(&run->result, table, statement->describe.limit, run->arena, error);
    case DESCRIBE_HEALTH:
        break;
    }
    const AsOf *as_of = &statement->describe.earlier;
    const Snapshot *earlier = NULL;
    if (as_of->version || as_of->timestamp)
        TRY(run_load_table(&earlier, run, &place, as_of, error));
    const char *name = NULL;
    TRY(name_in_sql(&name, run, place.path, error));
    if (statement->describe.as_html)
        return health_page(&run->result, table, earlier, name, run->context->settings, run->arena, error);
    return health_report(&run->result, table, name, run->context->settings, run->arena, error);
}

Status run_show_properties(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(find_and_load(&table, &place, run, &statement->table, NEEDS_DEFINITION, error));
    return describe_properties(&run->result, table, statement->key, run->arena, error);
}

Status run_show_partitions(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(run_target(&table, &place, run, &statement->table, error));
    return show_partitions(&run->result, table, &statement->partition, run->arena, error);
}

Status run_show_create(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    const char *location = NULL;
    StoreEntry entry = {0};
    TRY(find_and_load(&table, &place, run, &statement->table, NEEDS_DEFINITION, error));
    if (place.name && store_traits(run->context->store, place.path)->has_links)
        TRY(run->context->store->stat(run->context->store, place.path, &entry, error));
    if (place.pointer || entry.is_link)
        TRY(link_resolve(&location, place.path, run->arena, error));
    return show_create_table(&run->result, table, place.name, location, run->arena, error);
}

/* Every statement reads the log anew, so there is nothing to refresh. The name must still be right. */
Status run_refresh(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    if (catalog_find_source(run->planner.catalog, &statement->table))
        return STATUS_OK;
    return run_find_table(&place, run, &statement->table, error);
}

Status run_alter_table(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(find_and_load(&table, &place, run, &statement->table, NEEDS_TOTALS, error));
    Status status = table_alter(table, &statement->alter, run->context, run->arena, error);
    return statement->alter.kind == ALTER_CLUSTER_BY
               ? run_offer_statistics(status, run, table, statement->alter.paths, error)
               : status;
}

Status run_drop_table(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    bool is_present = false;
    StoreEntry entry;
    TRY(run_locate_table(&place, run, &statement->table, error));
    if (place.pointer) {
        DeltaTable folder = run_table_at(run, path_parent(run->arena, place.pointer));
        NEED(folder.path, run->arena, error);
        TRY(drop_refuse_shortcut(&folder, run->arena, error));
        runtime_notice(run->context->runtime, "only the name was dropped: the table's files stay at its location");
        return run_remove_pointer(run, place.pointer, error);
    }
    TRY(stat_if_present(&is_present, &entry, run->context->store, place.path, error));
    bool is_stale_name = place.name && is_present && entry.is_link;
    if (!place.exists && !is_stale_name)
        return statement->if_exists ? STATUS_OK : run_find_table(&place, run, &statement->table, error);
    DeltaTable table = run_table_at(run, place.path);
    return table_drop(&table, run_warehouse(run), run->arena, error);
}

Status run_convert(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    TRY(run_locate_table(&place, run, &statement->table, error));
    if (place.exists) {
        runtime_notice(run->context->runtime, "nothing was changed: %s is a Delta table already", place.path);
        return STATUS_OK;
    }
    DeltaTable folder = run_table_at(run, place.path);
    return table_convert(&folder, &statement->convert.partitioned_by, !statement->convert.no_statistics, run->context,
                         run->arena, error);
}

Status run_vacuum(Run *run, const Statement *statement, Error *error)
{
    const Snapshot *table = NULL;
    TRY(load_afresh(&table, run, &statement->table, error));
    VacuumTotals *totals = NULL;
    ALLOC(totals, 1, run->arena, error);
    run->details = totals;
    return table_vacuum(&run->result, totals, table, &statement->vacuum, run->context, run->arena, error);
}

Status run_restore(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *latest = NULL;
    const Snapshot *target = NULL;
    TRY(run_target(&latest, &place, run, &statement->table, error));
    TRY(run_load_table(&target, run, &place, &statement->restore.as_of, error));
    run->details = target;
    return table_restore(&run->result, latest, target, statement->restore.dry_run, run->arena, error);
}

Status run_check(Run *run, const Statement *statement, Error *error)
{
    const Snapshot *table = NULL;
    TRY(load_afresh(&table, run, &statement->table, error));
    return table_check(&run->result, table, run->context->settings->refuses_damaged_log, run->arena, error);
}

Status run_repair(Run *run, const Statement *statement, Error *error)
{
    const Snapshot *table = NULL;
    TRY(load_afresh(&table, run, &statement->table, error));
    return table_repair(&run->result, table, statement->dry_run, run->arena, error);
}

Status run_generate(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(run_target(&table, &place, run, &statement->table, error));
    TRY(manifests_check(table, &table->files, error));
    return manifests_write(table, NULL, error);
}

Status run_maintain(Run *run, const Statement *statement, Error *error)
{
    const char *root = NULL;
    TRY(run_absolute_path(&root, run, statement->table.path, error));
    if (query_log_is_named(&statement->log))
        return run_maintain_with_log(run, root, statement, error);
    return maintain_tables(&run->result, root, &statement->maintain, (WorkloadFinder){0}, run->context, run->arena,
                           error);
}
