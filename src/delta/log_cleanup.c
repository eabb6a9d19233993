/* Expiring the log.
 *
 * 1. Every version that was current within the retention can still be rebuilt.
 * 2. Nothing is deleted until the checkpoint that takes its place has been read back.
 * 3. An empty commit is never deleted, since it may be the only sign that data files which the log lacks hold rows.
 *
 * A bucket deletes many files at once, so a clean-up that is under way or was interrupted leaves gaps among the expired
 * commits. The audit of the log passes over those, and the next clean-up takes the rest.
 */
#include "base/time.h"
#include "delta/checkpoint.h"
#include "delta/digest_set.h"
#include "delta/history.h"
#include "store/path.h"

#define DAY_MS (SECONDS_PER_DAY * 1000)

static int64_t midnight_before(int64_t time_ms)
{
    return time_ms - floor_mod(time_ms, DAY_MS);
}

static bool is_needless(const LogFile *file, int64_t kept_version)
{
    return file->version < kept_version || (file->kind == LOG_COMPACTION && file->version == kept_version);
}

/* Files of one folder that are deleted together. */
typedef struct {
    const char *folder;
    StoreEntryList entries; /* all that it holds */
    StringList paths;
    Arena *arena;
} Expiry;

static Status expiry_list(Expiry *out, const DeltaTable *table, const char *name, Arena *arena, Error *error)
{
    *out = (Expiry){.folder = log_path(arena, table, name), .arena = arena};
    NEED(out->folder, arena, error);
    return table->store->list(table->store, out->folder, NULL, &out->entries, arena, error);
}

/* With the checksum that Hadoop may keep beside it. */
static Status expiry_add(Expiry *expiry, const char *name, Error *error)
{
    Arena *arena = expiry->arena;
    const char *path = path_join(arena, expiry->folder, name);
    const char *checksum = arena_printf(arena, "%s/.%s.crc", expiry->folder, name);
    NEED(path && checksum, arena, error);
    PUSH(expiry->paths, arena, error, path);
    if (store_entries_find(&expiry->entries, path_name(checksum)))
        PUSH(expiry->paths, arena, error, checksum);
    return STATUS_OK;
}

static Status expiry_remove(Expiry *expiry, const DeltaTable *table, Error *error)
{
    size_t most = store_traits(table->store, table->path)->removal_batch_files, count = expiry->paths.count;
    expiry->paths.count = 0;
    for (size_t first = 0; first < count; first += most) {
        TRY(runtime_check(table->runtime, error));
        TRY(table->store->remove(table->store, expiry->paths.items + first, MIN(most, count - first), error));
    }
    return STATUS_OK;
}

static Status note_sidecars(DigestSet *names, const DeltaTable *table, const char *checkpoint, Arena *scratch,
                            Error *error)
{
    Actions actions = {0};
    const char *path = log_path(scratch, table, checkpoint);
    NEED(path, scratch, error);
    TRY(text_ends_with(text_of(path), ".json")
            ? log_read_json(&actions, table, path, scratch, error)
            : checkpoint_read(&actions, table, path, COLUMNS_SIDECARS, scratch, error));
    for (size_t i = 0; i < actions.sidecars.count; i++) {
        bool is_new;
        TRY(checkpoint_sidecar_path(&path, table, actions.sidecars.items[i], scratch, error));
        TRY(digest_set_add(names, digest_append((TextDigest){0}, text_of(path_name(path))), &is_new, error));
    }
    return STATUS_OK;
}

static Status find_used_sidecars(DigestSet *names, const DeltaTable *table, Arena *arena, Error *error)
{
    LogFileList listing;
    Arena *scratch;
    TRY(arena_child(&scratch, arena, error));
    TRY(log_list(&listing, table, 0, arena, error));
    for (size_t i = 0; i < listing.count; i++, arena_release(scratch))
        if (listing.items[i].kind == LOG_CHECKPOINT)
            TRY(note_sidecars(names, table, listing.items[i].name, scratch, error));
    return STATUS_OK;
}

/* Deletes the sidecars that no checkpoint names. Recent ones stay, since their checkpoint may not be written yet. */
static Status remove_sidecars(const DeltaTable *table, int64_t now_ms, Arena *arena, Error *error)
{
    Expiry expiry;
    DigestSet *used;
    TRY(digest_set_new(&used, arena, error));
    TRY(expiry_list(&expiry, table, SIDECAR_FOLDER, arena, error));
    if (expiry.entries.count)
        TRY(find_used_sidecars(used, table, arena, error));
    for (size_t i = 0; i < expiry.entries.count; i++) {
        const StoreEntry *entry = &expiry.entries.items[i];
        bool stays =
            entry->is_folder || entry->name[0] == '.' || entry->modified_ms >= midnight_before(now_ms) - DAY_MS;
        if (!stays && !digest_set_has(used, digest_append((TextDigest){0}, text_of(entry->name))))
            TRY(expiry_add(&expiry, entry->name, error));
    }
    return expiry_remove(&expiry, table, error);
}

static int64_t cutoff_of(const Snapshot *snapshot, int64_t now_ms)
{
    return midnight_before(now_ms - snapshot->properties.log_retention_ms);
}

Status log_find_expiry(int64_t *out, const Snapshot *snapshot, const LogFileList *listing, int64_t now_ms, Arena *arena,
                       Error *error)
{
    LogFileList commits;
    size_t expired;
    TRY(history_list(&commits, listing, snapshot->version, arena, error));
    TRY(history_count_until(&expired, snapshot, &commits, cutoff_of(snapshot, now_ms), arena, error));
    *out = expired ? log_find_checkpoint(listing, commits.items[expired - 1].version, NULL) : -1;
    return STATUS_OK;
}

/* The times of commits are taken to rise, so none has expired if the first hasn't. This spares listing the whole log.
 */
static bool is_young(const Snapshot *snapshot, int64_t cutoff_ms, Arena *arena)
{
    const DeltaTable *table = &snapshot->table;
    const char *path = log_version_path(arena, table, 0, ".json");
    StoreEntry entry;
    Error ignored;
    if (snapshot->properties.in_commit_timestamps || !path ||
        table->store->stat_entry(table->store, path, &entry, &ignored))
        return false;
    return entry.modified_ms > cutoff_ms;
}

static Status clean_up(const Snapshot *snapshot, int64_t now_ms, Arena *arena, Error *error)
{
    const DeltaTable *table = &snapshot->table;
    if (is_young(snapshot, cutoff_of(snapshot, now_ms), arena))
        return STATUS_OK;
    Expiry expiry;
    LogFileList listing;
    int64_t kept;
    TRY(expiry_list(&expiry, table, "", arena, error));
    TRY(log_files_among(&listing, &expiry.entries, arena, error));
    TRY(log_find_expiry(&kept, snapshot, &listing, now_ms, arena, error));
    ASSERT(kept <= snapshot->version);
    /* With checkpoint protection, the versions before the protected one must be deleted all at once, or not at all. */
    if (kept < snapshot->properties.checkpoints_protected_before_version || listing.items[0].version >= kept)
        return STATUS_OK;
    for (size_t i = 0; i < listing.count && is_needless(&listing.items[i], kept); i++)
        if (!listing.items[i].size_bytes)
            return FAIL(error, STATUS_CORRUPT,
                        "the commit %s is empty, and expiring it would hide that from CHECK TABLE and VACUUM. Restore "
                        "it from a copy or, to give up what it did, delete the log's files up to it",
                        listing.items[i].name);
    TRY(checkpoint_check(table, &listing, kept, error));
    /* Commits first, so that an interruption leaves none without the checkpoint that it follows. */
    for (int checkpoints = 0; checkpoints <= 1; checkpoints++) {
        for (size_t i = 0; i < listing.count; i++)
            if (is_needless(&listing.items[i], kept) && (listing.items[i].kind == LOG_CHECKPOINT) == checkpoints)
                TRY(expiry_add(&expiry, listing.items[i].name, error));
        TRY(expiry_remove(&expiry, table, error));
    }
    return remove_sidecars(table, now_ms, arena, error);
}

Status log_clean_up(const Snapshot *snapshot, int64_t now_ms, Error *error)
{
    if (!snapshot->properties.expired_log_cleanup || snapshot->properties.problem)
        return STATUS_OK;
    Arena scratch = arena_on(snapshot->table.runtime->budget);
    Status status = clean_up(snapshot, now_ms, &scratch, error);
    arena_release(&scratch);
    return status;
}
