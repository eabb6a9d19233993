#include "table/keys.h"

#include <stdlib.h>

#include "delta/stats.h"
#include "layout/cuts.h"

#define STATISTICS_REMEDY \
    "Name it in delta.dataSkippingStatsColumns, or raise delta.dataSkippingNumIndexedCols to reach it"

static bool path_starts_with(const ColumnPath *path, const ColumnPath *start)
{
    return path->depth >= start->depth && memcmp(path->fields, start->fields, start->depth * sizeof(size_t)) == 0;
}

bool keys_same_column(const ColumnPath *a, const ColumnPath *b)
{
    return a->depth == b->depth && path_starts_with(a, b);
}

bool keys_equal(const ColumnPathList *a, const ColumnPathList *b)
{
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = keys_same_column(&a->items[i], &b->items[i]);
    return equal;
}

bool keys_hold(const ColumnPathList *keys, const ColumnPath *key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys_same_column(&keys->items[i], key))
            return true;
    return false;
}

static Status find_key(ColumnPath *out, const Snapshot *snapshot, const StringList *names, const char *error_class,
                       Arena *arena, Error *error)
{
    Status status = schema_find_path(out, &snapshot->schema, names, false, arena, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    error->status = STATUS_INVALID;
    error->error_class = error_class;
    return STATUS_INVALID;
}

static bool leaves_have_bounds(const Type *type)
{
    if (!type_is_nested(type))
        return stats_has_bounds(type);
    for (size_t i = 0; i < type->field_count; i++)
        if (!leaves_have_bounds(type->fields[i].type))
            return false;
    return type->field_count > 0;
}

static Status check_key_type(const ColumnPath *key, bool complex_types, Error *error)
{
    const char *error_class = "DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED";
    if (!leaves_have_bounds(key->type))
        return FAIL_CLASS(error, STATUS_INVALID, error_class,
                          "can't cluster by %s, which is of type %s. Keys are made of numbers, decimals, dates, "
                          "timestamps and strings",
                          key->dotted, type_name(key->type).text);
    if (type_is_nested(key->type) && !complex_types)
        return FAIL_CLASS(error, STATUS_INVALID, error_class,
                          "can't cluster by %s, which is of type %s. Name a field of a struct, or set "
                          "spark.microsoft.delta.clusteredTable.complexTypes.enabled to true",
                          key->dotted, type_name(key->type).text);
    return STATUS_OK;
}

Status keys_check_statistics(const Snapshot *snapshot, const ColumnPathList *keys, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &snapshot->schema.paths;
    bool *covered = NULL;
    if (keys->count)
        TRY(stats_indexed_paths(&covered, snapshot, arena, error));
    for (size_t k = 0; k < keys->count; k++) {
        for (size_t i = 0; i < paths->count; i++) {
            const ColumnPath *path = &paths->items[i];
            if (!covered[i] && path_starts_with(path, &keys->items[k]) && !type_is_nested(path->type))
                return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_COLUMN_MISSING_STATS",
                                  "a clustering key needs statistics, and the table would keep none on %s. %s",
                                  path->dotted, STATISTICS_REMEDY);
        }
    }
    return STATUS_OK;
}

Status keys_find_statistics_property(StatisticsProperty *out, const Snapshot *snapshot, const ColumnPathList *keys,
                                     Arena *arena, Error *error)
{
    const TableSchema *schema = &snapshot->schema;
    ColumnPathList lacking = {0};
    size_t end = 0, reach = 0;
    *out = (StatisticsProperty){0};
    for (const ColumnPath *key = keys->items; key != keys->items + keys->count; key++) {
        bool is_covered = false;
        TRY(stats_cover(&is_covered, snapshot, key, arena, error));
        if (is_covered || schema_partition_index(schema, key->fields[0]) >= 0)
            continue;
        PUSH(lacking, arena, error, *key);
        end = MAX(end, key->leaf + type_leaf_count(key->type));
    }
    if (!lacking.count)
        return STATUS_OK;
    TRY(keys_joined(&out->lacking, &lacking, arena, error));
    const char *listed = snapshot->properties.stats_columns;
    for (size_t i = 0; i < schema->paths.count && schema->paths.items[i].leaf < end; i++)
        reach += schema_partition_index(schema, schema->paths.items[i].fields[0]) < 0;
    out->key = listed ? PROPERTY_STATS_COLUMNS : "delta.dataSkippingNumIndexedCols";
    if (!listed)
        out->value = arena_printf(arena, "%zu", reach);
    else
        out->value =
            text_trim(text_of(listed)).size ? arena_printf(arena, "%s,%s", listed, out->lacking) : out->lacking;
    NEED(out->value, arena, error);
    return STATUS_OK;
}

Status keys_check_not_partitions(const Snapshot *snapshot, const ColumnPathList *keys, Error *error)
{
    for (size_t i = 0; i < keys->count; i++)
        if (schema_partition_index(&snapshot->schema, keys->items[i].fields[0]) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED",
                              "%s is a partition column, so it has one value in each file. Leave it out of the keys, "
                              "or drop the partitions with `shoal optimize --cluster-by ... --unpartition` or ALTER "
                              "TABLE ... REPLACE PARTITIONED BY WITH CLUSTER BY",
                              keys->items[i].dotted);
    return STATUS_OK;
}

Status keys_for_clustering(ColumnPathList *out, const Snapshot *snapshot, const StringList *names, size_t count,
                           bool complex_types, Arena *arena, Error *error)
{
    *out = (ColumnPathList){0};
    if (count > MAX_CLUSTERING_KEYS)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS",
                          "CLUSTER BY takes at most %d columns, not %zu. Keep those that queries filter on most",
                          MAX_CLUSTERING_KEYS, count);
    for (size_t i = 0; i < count; i++) {
        ColumnPath key;
        TRY_IN(find_key(&key, snapshot, &names[i], "DELTA_COLUMN_NOT_FOUND_IN_SCHEMA", arena, error), error,
               "CLUSTER BY");
        if (keys_hold(out, &key))
            return FAIL_CLASS(error, STATUS_INVALID, "COLUMN_ALREADY_EXISTS",
                              "CLUSTER BY names %s twice. Name each key once", key.dotted);
        TRY(check_key_type(&key, complex_types, error));
        PUSH(*out, arena, error, key);
    }
    TRY(keys_check_not_partitions(snapshot, out, error));
    return keys_check_statistics(snapshot, out, arena, error);
}

Status keys_for_zorder(ColumnPathList *out, const Snapshot *snapshot, const StringList *names, size_t count,
                       Arena *arena, Error *error)
{
    *out = (ColumnPathList){0};
    if (count > CUTS_MAX_KEYS)
        return FAIL(error, STATUS_INVALID, "ZORDER BY takes at most %d columns, not %zu", CUTS_MAX_KEYS, count);
    for (size_t i = 0; i < count; i++) {
        ColumnPath key;
        TRY_IN(find_key(&key, snapshot, &names[i], "DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST", arena, error), error,
               "ZORDER BY");
        if (schema_partition_index(&snapshot->schema, key.fields[0]) >= 0)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_ZORDERING_ON_PARTITION_COLUMN",
                              "%s is a partition column, so it has one value in each file. Leave it out of ZORDER BY",
                              key.dotted);
        bool covered;
        TRY(stats_cover(&covered, snapshot, &key, arena, error));
        if (!covered)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS",
                              "the table keeps no statistics on %s, so ordering by it would skip no files. %s",
                              key.dotted, STATISTICS_REMEDY);
        if (!keys_hold(out, &key))
            PUSH(*out, arena, error, key);
    }
    return STATUS_OK;
}

Status keys_names(StringList *out, const ColumnPathList *keys, Arena *arena, Error *error)
{
    *out = (StringList){0};
    for (size_t i = 0; i < keys->count; i++)
        PUSH(*out, arena, error, keys->items[i].dotted);
    return STATUS_OK;
}

Status keys_joined(const char **out, const ColumnPathList *keys, Arena *arena, Error *error)
{
    *out = "";
    for (size_t i = 0; i < keys->count; i++)
        NEED(*out = arena_printf(arena, "%s%s%s", *out, i ? "," : "", keys->items[i].dotted), arena, error);
    return STATUS_OK;
}

static int compare_places(const void *a, const void *b)
{
    const ColumnPath *left = a, *right = b;
    int order = COMPARE(left->leaf, right->leaf);
    return order ? order : COMPARE(left->depth, right->depth);
}

Status keys_in_schema_order(ColumnPathList *out, const ColumnPathList *keys, Arena *arena, Error *error)
{
    *out = (ColumnPathList){.count = keys->count, .capacity = keys->count};
    ALLOC_RAW(out->items, keys->count, arena, error);
    copy_bytes(out->items, keys->items, keys->count * sizeof *keys->items);
    qsort(out->items, out->count, sizeof *out->items, compare_places);
    return STATUS_OK;
}
