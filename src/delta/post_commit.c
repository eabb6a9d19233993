#include "delta/post_commit.h"

#include <inttypes.h>

#include "base/system.h"
#include "delta/checkpoint.h"
#include "delta/checksum.h"
#include "delta/manifest.h"

static void give_notice(const Snapshot *table, const char *work, const Error *problem)
{
    runtime_notice(table->table.runtime, "version %" PRId64 " is committed, but its %s failed: %s", table->version,
                   work, problem->message);
}

/* New metadata may turn manifests on or change the partitioning, and so makes all of them due. */
static Status update_manifests(const Snapshot *table, const Actions *own, Error *error)
{
    if (!own->metadata && !own->adds.count && !own->removes.count)
        return STATUS_OK;
    TRY_IN(manifests_write(table, own->metadata ? NULL : own, error), error,
           "its symlink manifests are out of date until GENERATE symlink_format_manifest FOR TABLE is run");
    return STATUS_OK;
}

static bool is_checkpoint_due(const Snapshot *table)
{
    return properties_checkpoint_is_due(&table->properties, table->version);
}

/* Without the files, the new totals are known only if nothing but new files came: the commit of another writer may have
 * added a live file again.
 */
static bool add_to_totals(FileTotals *totals, const Committed *commit, const Actions *own)
{
    FileTotals added = snapshot_totals(&(Snapshot){.files = own->adds});
    totals->file_count += added.file_count;
    return commit->steps.count == 2 && !own->removes.count && !added.vector_count &&
           !__builtin_add_overflow(totals->size_bytes, added.size_bytes, &totals->size_bytes);
}

/* Brings `table` to the state that the commit leaves. It gets its files if what follows needs them. */
static Status apply_commit(Snapshot *table, const Committed *commit, const Actions *own, Arena *arena, Error *error)
{
    TRY(replay_steps(table, commit->steps.items, commit->steps.count, arena, error));
    if (own->metadata)
        TRY(snapshot_describe(table, arena, error));
    if (!table->lacks_files || ((add_to_totals(&table->unlisted, commit, own) || table->table.skips_checksums) &&
                                !table->properties.symlink_manifests && !is_checkpoint_due(table)))
        return STATUS_OK;
    const Snapshot *whole;
    TRY(snapshot_with_files(&whole, table, arena, error));
    *table = *whole;
    return STATUS_OK;
}

Status post_commit_run(const Committed *commit, Arena *arena, Error *error)
{
    ASSERT(commit->steps.count >= 2);
    Snapshot table = *commit->rebased;
    const TableProperties *properties = &table.properties;
    const Actions *own = &commit->steps.items[commit->steps.count - 1];
    if (properties->universal_formats && *properties->universal_formats)
        runtime_notice(table.table.runtime,
                       "Shoal doesn't write this table's %s metadata, so such readers see the commit only after the "
                       "next one by Spark",
                       properties->universal_formats);
    Status status = apply_commit(&table, commit, own, arena, error);
    if (status) {
        give_notice(&table, "upkeep of the log", error);
        if (status == STATUS_CONFLICT) /* the statement must not be run again */
            status = error->status = STATUS_CORRUPT;
        return properties->symlink_manifests ? status : STATUS_OK;
    }
    Error problem;
    if (!table.table.skips_checksums && checksum_write(&table, commit->transaction_id, arena, &problem))
        give_notice(&table, "checksum", &problem);
    if (properties->symlink_manifests)
        status = update_manifests(&table, own, error);
    if (is_checkpoint_due(&table) &&
        (checkpoint_write(&table, &problem) || log_clean_up(&table, clock_now_ms(), &problem)))
        give_notice(&table, "checkpoint or log clean-up", &problem);
    return status;
}
