#include "table/ranks.h"

#include "delta/clustering.h"
#include "table/keys.h"

Status ranks_read(ColumnPathList *out, const Snapshot *snapshot, const ColumnPathList *keys, Arena *arena, Error *error)
{
    ColumnPathList listed;
    *out = (ColumnPathList){0};
    TRY_IN(schema_find_listed(&listed, &snapshot->schema, snapshot->properties.ranked_keys, false, arena, error), error,
           "the table's ranked keys");
    for (size_t i = 0; i < listed.count; i++)
        if (keys_hold(keys, &listed.items[i]) && !keys_hold(out, &listed.items[i]))
            PUSH(*out, arena, error, listed.items[i]);
    return STATUS_OK;
}

Status ranks_find(ColumnPathList *out, const Snapshot *snapshot, const NamePathList *names, const ColumnPathList *keys,
                  Arena *arena, Error *error)
{
    *out = (ColumnPathList){0};
    for (size_t i = 0; i < names->count; i++) {
        ColumnPath key;
        Status status = schema_find_path(&key, &snapshot->schema, &names->items[i], false, arena, error);
        if (status)
            return status == STATUS_NOT_FOUND ? (error->status = STATUS_INVALID) : status;
        if (!keys_hold(keys, &key))
            return FAIL(error, STATUS_INVALID,
                        "%s can't be ranked, because it is not a clustering key. Cluster the table by it first",
                        key.dotted);
        if (keys_hold(out, &key))
            return FAIL(error, STATUS_INVALID, "%s is ranked twice. Name each key once", key.dotted);
        PUSH(*out, arena, error, key);
    }
    return STATUS_OK;
}

Status ranks_check(const Transaction *transaction, const char *before, Error *error)
{
    const Snapshot *table = &transaction->pending;
    const char *listed = table->properties.ranked_keys;
    if (!listed || (before && strcmp(listed, before) == 0))
        return STATUS_OK;
    Clustering clustering;
    NamePathList names;
    ColumnPathList ranked;
    TRY(clustering_read(&clustering, table, transaction->arena, error));
    TRY(schema_parse_names(&names, listed, transaction->arena, error));
    TRY_IN(ranks_find(&ranked, table, &names, &clustering.keys, transaction->arena, error), error,
           "the table's ranked keys");
    return STATUS_OK;
}

/* A table that has Databricks's property goes on using it, so that both engines follow the same ranks. */
Status ranks_write(Transaction *transaction, const ColumnPathList *ranked, Error *error)
{
    Arena *arena = transaction->arena;
    const char *listed = NULL, *before = transaction->pending.properties.ranked_keys;
    TRY(keys_joined(&listed, ranked, arena, error));
    if (strcmp(listed, before ? before : "") == 0)
        return STATUS_OK;
    Metadata metadata = transaction->pending.metadata;
    bool had_ours = false, had_theirs = false;
    TRY(properties_unset(&metadata.configuration, PROPERTY_CLUSTERING_RANKED, &had_ours, arena, error));
    TRY(properties_unset(&metadata.configuration, PROPERTY_DATABRICKS_RANKED, &had_theirs, arena, error));
    if (ranked->count)
        TRY(string_map_set(&metadata.configuration,
                           had_theirs ? PROPERTY_DATABRICKS_RANKED : PROPERTY_CLUSTERING_RANKED, listed, arena, error));
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

Status ranks_order_keys(ColumnPathList *out, const ColumnPathList *keys, const ColumnPathList *ranked, Arena *arena,
                        Error *error)
{
    ColumnPathList others;
    TRY(keys_in_schema_order(&others, keys, arena, error));
    *out = (ColumnPathList){0};
    for (size_t i = 0; i < ranked->count; i++)
        PUSH(*out, arena, error, ranked->items[i]);
    for (size_t i = 0; i < others.count; i++)
        if (!keys_hold(ranked, &others.items[i]))
            PUSH(*out, arena, error, others.items[i]);
    return STATUS_OK;
}
