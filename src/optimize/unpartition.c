#include "optimize/unpartition.h"

#include "delta/partition.h"
#include "delta/stats.h"
#include "table/keys.h"

Status unpartition_choose_keys(ColumnPathList *out, const TableSchema *schema, ColumnPathList own, Arena *arena,
                               Error *error)
{
    *out = (ColumnPathList){0};
    for (size_t index = 0; index < schema->partition_count; index++)
        for (const ColumnPath *path = schema->paths.items; path != schema->paths.items + schema->paths.count; path++)
            if (path->fields[0] == schema->partition_columns[index] && stats_has_bounds(path->type))
                PUSH(*out, arena, error, *path);
    for (size_t k = 0; k < own.count; k++)
        if (!keys_hold(out, &own.items[k]))
            PUSH(*out, arena, error, own.items[k]);
    out->count = MIN(out->count, MAX_CLUSTERING_KEYS);
    return STATUS_OK;
}

/* Queries skip files by a partition column without statistics. Once it is an ordinary column it needs them, and it also
 * takes a place among the first 32. If either it or a column that it displaces would go without, the table gets a list
 * of the columns that have statistics.
 */
static Status keep_statistics(Transaction *transaction, Error *error)
{
    const TableSchema *schema = &transaction->base->schema;
    Arena *arena = transaction->arena;
    bool *before = NULL, *after = NULL, is_lacking = false;
    TRY(stats_indexed_paths(&before, transaction->base, arena, error));
    TRY(stats_indexed_paths(&after, &transaction->pending, arena, error));
    Buffer *listed = NULL;
    TRY(buffer_in(&listed, arena, error));
    for (size_t i = 0; i < schema->paths.count; i++) {
        const ColumnPath *path = &schema->paths.items[i];
        if (stats_has_bounds(path->type) && (before[i] || schema_partition_index(schema, path->fields[0]) >= 0)) {
            buffer_printf(listed, "%s%s", listed->size ? "," : "", path->dotted);
            is_lacking |= !after[i];
        }
    }
    if (!is_lacking)
        return STATUS_OK;
    Text names;
    Metadata metadata = transaction->pending.metadata;
    TRY(buffer_take_text(listed, &names, arena, error));
    TRY(string_map_set(&metadata.configuration, PROPERTY_STATS_COLUMNS, names.data, arena, error));
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

Status unpartition_stage(Transaction *transaction, Error *error)
{
    Metadata metadata = transaction->pending.metadata;
    TRY(transaction_parameter_list(transaction, "oldPartitionBy", &metadata.partition_columns, error));
    metadata.partition_columns = (StringList){0};
    /* A file that another writer added meanwhile would lack the columns, and would read as NULL. */
    transaction->is_exclusive = true;
    transaction->operation = "REPLACE PARTITIONED BY WITH CLUSTER BY";
    TRY(transaction_set_metadata(transaction, &metadata, NULL, error));
    return keep_statistics(transaction, error);
}

Status unpartition_preview(const Snapshot **out, const Snapshot *table, Arena *arena, Error *error)
{
    Transaction *trial = NULL;
    ALLOC(trial, 1, arena, error);
    transaction_begin(trial, table, NULL, arena);
    *out = &trial->pending;
    return unpartition_stage(trial, error);
}

static bool has_local_times(const Snapshot *table, size_t index)
{
    int64_t wall_clock_us = 0;
    for (size_t i = 0; i < table->files.count; i++)
        if (partition_is_local_time(&wall_clock_us, &table->schema, &table->files.items[i].partition_values, index))
            return true;
    return false;
}

static bool has_empty_strings(const Snapshot *table, size_t index)
{
    if (table->schema.logical->fields[table->schema.partition_columns[index]].type->id != TYPE_STRING)
        return false;
    for (size_t i = 0; i < table->files.count; i++) {
        const char *text = partition_text(&table->schema, &table->files.items[i].partition_values, index);
        if (text && !*text)
            return true;
    }
    return false;
}

void unpartition_give_notices(const Snapshot *table, const Snapshot *preview)
{
    Runtime *runtime = table->table.runtime;
    const char *before = table->properties.stats_columns, *after = preview->properties.stats_columns;
    if (after && (!before || strcmp(before, after) != 0))
        runtime_notice(runtime, "the former partition columns need statistics, so " PROPERTY_STATS_COLUMNS
                                " will list them, with the columns that have statistics now");
    for (size_t i = 0; i < table->schema.partition_count; i++) {
        if (has_empty_strings(table, i))
            runtime_notice(runtime,
                           "the log gives %s an empty string, which in a partition column means NULL, although "
                           "deltalake reads it as ''. It will be stored as NULL",
                           table->metadata.partition_columns.items[i]);
        if (has_local_times(table, i))
            runtime_notice(runtime,
                           "the log gives values of %s without a time zone, so they will be stored as times "
                           "in spark.sql.session.timeZone",
                           table->metadata.partition_columns.items[i]);
    }
}
