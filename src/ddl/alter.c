#include "ddl/alter.h"

#include "ddl/drop_feature.h"
#include "delta/clustering.h"
#include "delta/features.h"
#include "table/keys.h"
#include "table/ranks.h"
#include "table/workload.h"

/* Keys that can't be read count as keys, so that this statement can mend them. */
static Status set_auto(Transaction *transaction, bool is_on, Error *error)
{
    Metadata metadata = transaction->pending.metadata;
    if (is_on)
        TRY(string_map_set(&metadata.configuration, PROPERTY_CLUSTERING_AUTO, "true", transaction->arena, error));
    else
        TRY(string_map_remove(&metadata.configuration, PROPERTY_CLUSTERING_AUTO, transaction->arena, error));
    return transaction_set_metadata(transaction, &metadata, NULL, error);
}

static Status cluster_by(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Arena *arena = transaction->arena;
    Clustering before;
    Clustering after;
    ColumnPathList ranked;
    bool is_auto = transaction->base->properties.auto_clustering;
    if (!clustering_read(&before, transaction->base, arena, error) && !before.keys.count && !change->paths.count &&
        !is_auto) {
        runtime_notice(context->runtime, "nothing was changed: the table has no clustering keys");
        return STATUS_OK;
    }
    transaction->operation = "CLUSTER BY";
    const char *joined = NULL;
    if (is_auto)
        TRY(set_auto(transaction, false, error));
    TRY(definition_set_keys(transaction, &change->paths, context, error));
    TRY(clustering_read(&after, &transaction->pending, arena, error));
    TRY(ranks_read(&ranked, &transaction->pending, &after.keys, arena, error));
    TRY(ranks_write(transaction, &ranked, error));
    TRY(workload_write(transaction, NULL, error));
    TRY(keys_joined(&joined, &before.keys, arena, error));
    TRY(transaction_parameter(transaction, "oldClusteringColumns", joined, error));
    TRY(keys_joined(&joined, &after.keys, arena, error));
    return transaction_parameter(transaction, "newClusteringColumns", joined, error);
}

static Status cluster_by_auto(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    (void)change, (void)context;
    if (transaction->base->schema.partition_count)
        return FAIL(error, STATUS_INVALID,
                    "AUTO doesn't choose keys inside partitions. Name the keys, or first drop the partitions with "
                    "ALTER TABLE ... REPLACE PARTITIONED BY WITH CLUSTER BY");
    transaction->operation = "CLUSTER BY";
    TRY(workload_write(transaction, NULL, error));
    return set_auto(transaction, true, error);
}

/* Keys that were portable move into the protocol when the table no longer asks for that, or gains the feature. */
static Status change_properties(Transaction *transaction, const Metadata *metadata, const Context *context,
                                Error *error)
{
    NamePathList keys;
    TRY(definition_keys(&keys, transaction->base, transaction->arena, error));
    TRY(transaction_set_metadata(transaction, metadata, NULL, error));
    const Snapshot *before = transaction->base, *after = &transaction->pending;
    bool gains_feature = protocol_has(&after->protocol, "clustering") && !protocol_has(&before->protocol, "clustering");
    if (keys.count &&
        (gains_feature || (before->properties.portable_clustering && !after->properties.portable_clustering)))
        return definition_set_keys(transaction, &keys, context, error);
    return STATUS_OK;
}

static Status set_properties(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    transaction->operation = "SET TBLPROPERTIES";
    Metadata metadata = transaction->pending.metadata;
    TRY(definition_set_properties(&metadata, &change->properties, transaction->arena, error));
    TRY(change_properties(transaction, &metadata, context, error));
    return definition_log_properties(transaction, &change->properties, error);
}

static Status unset_properties(Transaction *transaction, const AlterTable *change, const Context *context, Error *error)
{
    Metadata metadata = transaction->pending.metadata;
    for (size_t i = 0; i < change->keys.count; i++) {
        const char *key = change->keys.items[i];
        bool was_set = false;
        TRY(properties_unset(&metadata.configuration, key, &was_set, transaction->arena, error));
        if (was_set)
            transaction->operation = "UNSET TBLPROPERTIES";
        else if (!change->if_exists)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_UNSET_NON_EXISTENT_PROPERTY",
                              "the table has no property %s. SHOW TBLPROPERTIES lists them, and UNSET TBLPROPERTIES IF "
                              "EXISTS passes over missing ones",
                              key);
    }
    if (!transaction->operation)
        return STATUS_OK;
    TRY(change_properties(transaction, &metadata, context, error));
    TRY(transaction_parameter_list(transaction, "properties", &change->keys, error));
    return transaction_parameter_bool(transaction, "ifExists", change->if_exists, error);
}

static Status check_keys_are_indexed(const Snapshot *table, Arena *arena, Error *error)
{
    Clustering clustering;
    TRY(clustering_read(&clustering, table, arena, error));
    return keys_check_statistics(table, &clustering.keys, arena, error);
}

/* Another engine may have chosen keys past the indexed columns, which is no fault of this statement. */
static Status check_keys_keep_statistics(const Transaction *transaction, Error *error)
{
    Status status = check_keys_are_indexed(transaction->base, transaction->arena, error);
    if (status)
        return status == STATUS_NO_MEMORY ? status : STATUS_OK;
    return check_keys_are_indexed(&transaction->pending, transaction->arena, error);
}

Status table_alter(const Snapshot *table, const AlterTable *change, const Context *context, Arena *arena, Error *error)
{
    static AlterStep *const STEPS[] = {
        [ALTER_CLUSTER_BY] = cluster_by,
        [ALTER_CLUSTER_BY_AUTO] = cluster_by_auto,
        [ALTER_SET_PROPERTIES] = set_properties,
        [ALTER_UNSET_PROPERTIES] = unset_properties,
        [ALTER_ADD_COLUMNS] = alter_add_columns,
        [ALTER_RENAME_COLUMN] = alter_rename_column,
        [ALTER_DROP_COLUMNS] = alter_drop_columns,
        [ALTER_SET_NOT_NULL] = alter_column,
        [ALTER_DROP_NOT_NULL] = alter_column,
        [ALTER_COLUMN_COMMENT] = alter_column,
        [ALTER_COLUMN_TYPE] = alter_column,
        [ALTER_COLUMN_DEFAULT] = alter_column,
        [ALTER_COLUMN_POSITION] = alter_column_position,
        [ALTER_ADD_CONSTRAINT] = alter_add_constraint,
        [ALTER_DROP_CONSTRAINT] = alter_drop_constraint,
    };
    if (change->kind == ALTER_DROP_FEATURE)
        return table_drop_feature(table, change->name, context, arena, error);
    Transaction transaction;
    TRY(features_check(table, ACCESS_METADATA, error));
    transaction_begin(&transaction, table, NULL, arena);
    TRY(STEPS[change->kind](&transaction, change, context, error));
    if (!transaction.operation)
        return STATUS_OK;
    CommitResult result;
    TRY(check_keys_keep_statistics(&transaction, error));
    TRY(ranks_check(&transaction, table->properties.ranked_keys, error));
    return transaction_commit(&transaction, &result, error);
}
