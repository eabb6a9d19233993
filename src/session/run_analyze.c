/* ANALYZE, and the offer of it to a statement whose keys have no statistics. */
#include "base/sql_text.h"
#include "maintenance/statistics/analyze.h"
#include "session/names.h"
#include "table/keys.h"

Status run_analyze(Run *run, const Statement *statement, Error *error)
{
    TablePlace place;
    const Snapshot *table = NULL;
    TRY(run_target(&table, &place, run, &statement->table, error));
    return table_analyze(&run->result, table, run->arena, error);
}

/* Leaves *out as it is if there is nothing to offer. */
static Status compose_offer(const char **out, Run *run, const Snapshot *table, NamePathList keys, Error *error)
{
    ColumnPathList paths = {.count = keys.count};
    StatisticsProperty property;
    Text name;
    ALLOC(paths.items, keys.count, run->arena, error);
    for (size_t k = 0; k < keys.count; k++)
        TRY(schema_find_path(&paths.items[k], &table->schema, &keys.items[k], false, run->arena, error));
    TRY(keys_find_statistics_property(&property, table, &paths, run->arena, error));
    if (!property.lacking)
        return STATUS_OK;
    if (table->properties.stats_columns)
        NEED(property.value = sql_string(run->arena, property.value), run->arena, error);
    TRY(run_table_reference(&name, run, table->table.path, error));
    NEED(*out = arena_printf(
             run->arena,
             "the table keeps no statistics on %s, so ordering by it would skip no files. A key must be "
             "named in " PROPERTY_STATS_COLUMNS ", or be within delta.dataSkippingNumIndexedCols. To "
             "collect them without rewriting a file, first run: ALTER TABLE %s SET TBLPROPERTIES (%s = %s); "
             "ANALYZE TABLE %s COMPUTE DELTA STATISTICS",
             property.lacking, name.data, property.key, property.value, name.data),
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
