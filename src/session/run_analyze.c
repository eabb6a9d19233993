/* ANALYZE, and the offer of it to a statement whose keys have no statistics. */
#include "base/sql_text.h"
#include "delta/stats.h"
#include "maintenance/statistics/analyze.h"
#include "session/names.h"

Status run_analyze(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(run_target(&table, &place, run, &statement->table, error));
    return table_analyze(&run->result, table, run->arena, error);
}

typedef struct {
    const char *names; /* of the keys that lack statistics, with commas between; NULL for none */
    size_t reach;      /* the number of indexed columns that would take them all in */
} Unindexed;

static Status find_unindexed(Unindexed *out, const Snapshot *table, NamePathList keys, Arena *arena, Error *error)
{
    const TableSchema *schema = &table->schema;
    *out = (Unindexed){0};
    for (size_t k = 0; k < keys.count; k++) {
        ColumnPath key;
        bool is_covered = false;
        TRY(schema_find_path(&key, schema, &keys.items[k], false, arena, error));
        TRY(stats_cover(&is_covered, table, &key, arena, error));
        if (is_covered || schema_partition_index(schema, key.fields[0]) >= 0)
            continue;
        NEED(out->names = out->names ? arena_printf(arena, "%s,%s", out->names, key.dotted) : key.dotted, arena, error);
        size_t reach = 0, end = key.leaf + type_leaf_count(key.type);
        for (size_t i = 0; i < schema->paths.count && schema->paths.items[i].leaf < end; i++)
            reach += schema_partition_index(schema, schema->paths.items[i].fields[0]) < 0;
        out->reach = MAX(out->reach, reach);
    }
    return STATUS_OK;
}

/* The property that indexes the keys as well as every column that is indexed now. */
static Status choose_property(const char **out, const Snapshot *table, Unindexed keys, Arena *arena, Error *error)
{
    const char *listed = table->properties.stats_columns;
    if (!listed) {
        NEED(*out = arena_printf(arena, "delta.dataSkippingNumIndexedCols = %zu", keys.reach), arena, error);
        return STATUS_OK;
    }
    NEED(listed = text_trim(text_of(listed)).size ? arena_printf(arena, "%s,%s", listed, keys.names) : keys.names,
         arena, error);
    NEED(listed = sql_string(arena, listed), arena, error);
    NEED(*out = arena_printf(arena, PROPERTY_STATS_COLUMNS " = %s", listed), arena, error);
    return STATUS_OK;
}

/* Leaves *out as it is if there is nothing to offer. */
static Status compose_offer(const char **out, Run *run, const Snapshot *table, NamePathList keys, Error *error)
{
    Unindexed unindexed;
    Text name;
    const char *property = NULL;
    TRY(find_unindexed(&unindexed, table, keys, run->arena, error));
    if (!unindexed.names)
        return STATUS_OK;
    TRY(choose_property(&property, table, unindexed, run->arena, error));
    TRY(run_table_reference(&name, run, table->table.path, error));
    NEED(*out =
             arena_printf(run->arena,
                          "the table keeps no statistics on %s, so ordering by it would skip no files. A key must be "
                          "named in " PROPERTY_STATS_COLUMNS ", or be within delta.dataSkippingNumIndexedCols. To "
                          "collect them without rewriting a file, first run: ALTER TABLE %s SET TBLPROPERTIES (%s); "
                          "ANALYZE TABLE %s COMPUTE DELTA STATISTICS",
                          unindexed.names, name.data, property, name.data),
         run->arena, error);
    return STATUS_OK;
}

Status run_offer_statistics(Status status, Run *run, const Snapshot *table, NamePathList keys, Error *error)
{
    const char *error_class = status ? error->error_class : NULL, *offer = NULL;
    if (!error_class || (strcmp(error_class, "DELTA_CLUSTERING_COLUMN_MISSING_STATS") != 0 &&
                         strcmp(error_class, "DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS") != 0))
        return status;
    /* A statement that was cut short would be worse than the general remedy that the error has now. */
    Error ignored;
    if (!compose_offer(&offer, run, table, keys, &ignored) && offer && strlen(offer) < sizeof error->message)
        error_set(error, status, error_class, "%s", offer);
    return status;
}
