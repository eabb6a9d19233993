/* RESTORE copies no data. It commits the difference between two snapshots: it sets the target version's metadata,
 * removes the files that only the latest version has, and adds those that only the target has, after checking that they
 * still exist. The difference holds only for the version that was read, so any concurrent commit is a conflict.
 */
#include "maintenance/restore.h"

#include <inttypes.h>

#include "delta/clustering.h"
#include "delta/engines.h"
#include "delta/features.h"
#include "delta/history.h"
#include "maintenance/difference.h"
#include "maintenance/restore_marks.h"
#include "maintenance/vacuum/vacuum.h"
#include "table/definition.h"
#include "table/loaded_files.h"

static Status restore_files(Transaction *transaction, const Snapshot *target, Error *error)
{
    const char *lost = NULL;
    TRY(difference_stage(transaction, &target->files, error));
    TRY(difference_find_lost(&lost, transaction, error));
    if (!lost)
        return STATUS_OK;
    return FAIL_CLASS(error, STATUS_NOT_FOUND, "DELTA_RESTORE_MISSING_DATA_FILES",
                      "version %" PRId64 " needs %s, which is gone, most likely by VACUUM. Restore a later version",
                      target->version, lost);
}

/* The restored files and columns may need a feature that has been dropped since. */
static Status restore_features(Transaction *transaction, const Snapshot *target, Error *error)
{
    StringList features;
    TRY(protocol_features(&features, &target->protocol, transaction->arena, error));
    for (size_t i = 0; i < features.count; i++) {
        Status status = transaction_require_feature(transaction, features.items[i], error);
        if (status != STATUS_UNSUPPORTED) /* one that Shoal lacks is for writers only, or the version had not loaded */
            TRY(status);
    }
    return restore_row_id_mark(transaction, target, error);
}

/* The restored files keep their rows' ids in the columns that their own version names. */
static Status restore_properties(StringMap *configuration, const Snapshot *target, const Snapshot *latest, Arena *arena,
                                 Error *error)
{
    static const char *const KEYS[] = {PROPERTY_ROW_ID_COLUMN, PROPERTY_ROW_VERSION_COLUMN};
    TRY(definition_carry_properties(configuration, latest, arena, error));
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        const char *name = string_map_get(&target->metadata.configuration, KEYS[i]);
        if (name)
            TRY(string_map_set(configuration, KEYS[i], name, arena, error));
    }
    return STATUS_OK;
}

static Status restore_definition(Transaction *transaction, const Snapshot *target, Error *error)
{
    const Snapshot *latest = transaction->base;
    if (target->schema.mapping != latest->schema.mapping)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
                          "column mapping has changed since version %" PRId64 ", and can't be changed back. Copy the "
                          "rows instead: INSERT OVERWRITE t SELECT * FROM t VERSION AS OF %" PRId64,
                          target->version, target->version);
    TRY(restore_features(transaction, target, error));
    /* A partitioned table can't have the feature. None of the files that were clustered with it stays. */
    if (target->schema.partition_count && protocol_has(&transaction->pending.protocol, "clustering")) {
        TRY(transaction_set_domain(transaction, CLUSTERING_DOMAIN, NULL, error));
        TRY(protocol_remove(&transaction->pending.protocol, "clustering", transaction->arena, error));
    }
    Metadata metadata = target->metadata;
    const Type *schema = NULL;
    TRY(restore_properties(&metadata.configuration, target, latest, transaction->arena, error));
    TRY(restore_identity_marks(&schema, target, latest, transaction->arena, error));
    TRY(transaction_set_metadata(transaction, &metadata, schema, error));
    if (!protocol_has(&transaction->pending.protocol, "clustering"))
        return STATUS_OK;
    Clustering clustering;
    TRY(clustering_read(&clustering, target, transaction->arena, error));
    return clustering_write(transaction, &clustering.keys, false, error);
}

/* A file that is there now may be one that a running VACUUM is about to delete. */
static Status check_no_vacuum(const Snapshot *latest, const Snapshot *target, Arena *arena, Error *error)
{
    History history;
    TRY(history_read(&history, latest, (size_t)(latest->version - target->version), arena, error));
    for (size_t i = 0; i < history.count; i++) {
        const char *operation = history.items[i].info.operation;
        if (operation && strcmp(operation, VACUUM_END) == 0)
            break;
        if (operation && strcmp(operation, VACUUM_START) == 0)
            return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentWriteException",
                              "a VACUUM began at version %" PRId64 " and has not ended, so the files to restore may "
                              "yet be deleted. Wait for it or, if it was killed, run VACUUM again",
                              history.items[i].version);
    }
    return STATUS_OK;
}

static Status report(Source **out, Transaction *transaction, const Snapshot *target, Error *error)
{
    const Actions *actions = &transaction->actions;
    const DifferenceFigure figures[] = {
        {"tableSizeAfterRestore", snapshot_size_bytes(target)},
        {"numOfFilesAfterRestore", (int64_t)target->files.count},
        {"numRemovedFiles", (int64_t)actions->removes.count},
        {"numRestoredFiles", (int64_t)actions->adds.count},
        {"removedFilesSize", actions_removed_bytes(actions)},
        {"restoredFilesSize",
         snapshot_size_bytes(target) - snapshot_size_bytes(transaction->base) + actions_removed_bytes(actions)},
    };
    return difference_report(
        out, transaction,
        "table_size_after_restore bigint, num_of_files_after_restore bigint, num_removed_files bigint, "
        "num_restored_files bigint, removed_files_size bigint, restored_files_size bigint",
        figures, COUNT_OF(figures), error);
}

static bool same_properties(const StringMap *a, const StringMap *b)
{
    for (size_t i = 0; i < a->count; i++) {
        const char *left = a->items[i].value, *right = string_map_get(b, a->items[i].key);
        if (left && right ? strcmp(left, right) != 0 : left != right)
            return false;
    }
    return a->count == b->count;
}

/* Keys that can't be read count as none, since RESTORE is a way to mend them. */
static Status name_layout(const char **out, const Snapshot *table, Arena *arena, Error *error)
{
    StringList keys = {0};
    const char *partitions = NULL, *key_names = NULL;
    if (definition_key_names(&keys, table, arena, error) == STATUS_NO_MEMORY)
        return STATUS_NO_MEMORY;
    TRY(json_format_strings(&partitions, &table->metadata.partition_columns, arena, error));
    TRY(json_format_strings(&key_names, &keys, arena, error));
    NEED(*out = arena_printf(arena, "partition columns %s and clustering keys %s", partitions, key_names), arena,
         error);
    return STATUS_OK;
}

/* The result tells only of files. */
static Status describe_dry_run(const Transaction *transaction, const Snapshot *target, Error *error)
{
    const Snapshot *before = transaction->base, *after = &transaction->pending;
    const char *consequences = NULL, *old_layout = NULL, *new_layout = NULL;
    bool keeps_columns = type_equal(before->schema.logical, after->schema.logical);
    bool keeps_properties = same_properties(&before->metadata.configuration, &after->metadata.configuration);
    TRY(engines_describe_change(&consequences, before, after, transaction->arena, error));
    runtime_notice_outcome(before->table.runtime, keeps_columns && keeps_properties,
                           "nothing was changed. Version %" PRId64 " can be restored%s%s", target->version,
                           keeps_columns ? "" : ". Its columns differ from today's",
                           keeps_properties ? "" : ". Its properties differ from today's");
    TRY(name_layout(&old_layout, before, transaction->arena, error));
    TRY(name_layout(&new_layout, target, transaction->arena, error));
    if (strcmp(old_layout, new_layout) != 0)
        runtime_notice(before->table.runtime, "that version has %s, while today's has %s", new_layout, old_layout);
    if (consequences)
        runtime_notice(before->table.runtime, "if it is restored, %s", consequences);
    return STATUS_OK;
}

Status table_restore(Source **out, const Snapshot *latest, const Snapshot *target, bool dry_run, Arena *arena,
                     Error *error)
{
    Transaction transaction;
    TRY(features_check(latest, ACCESS_CHANGE, error));
    transaction_begin(&transaction, latest, "RESTORE", arena);
    TRY(restore_definition(&transaction, target, error));
    TRY(restore_files(&transaction, target, error));
    TRY(loaded_files_adopt(&transaction, target, error));
    if (transaction.actions.adds.count)
        TRY(check_no_vacuum(latest, target, arena, error));

    CommitResult result;
    TRY(transaction_parameter_number(&transaction, "version", target->version, error));
    TRY(report(out, &transaction, target, error));
    return dry_run ? describe_dry_run(&transaction, target, error) : transaction_commit(&transaction, &result, error);
}
