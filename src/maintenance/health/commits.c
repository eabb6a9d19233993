#include "maintenance/health/commits.h"

#include "delta/log.h"

enum { RECENT_COMMITS = 200 };

/* -1 when it is absent or makes no sense. The limit keeps sums from overflowing. */
static int64_t read_metric(const CommitInfo *info, const char *name)
{
    const char *text = string_map_get(&info->metrics, name);
    int64_t value = 0;
    return text && parse_int64(text_of(text), &value) && value >= 0 ? MIN(value, TIB) : -1;
}

/* Shoal's metrics have Spark's names, and delta-rs has its own. */
static void add_merge(MergeTotals *totals, const CommitInfo *info)
{
    static const char *const NAMES[2][4] = {
        {"numTargetRowsCopied", "numTargetRowsUpdated", "numTargetRowsDeleted", "numTargetRowsInserted"},
        {"num_target_rows_copied", "num_target_rows_updated", "num_target_rows_deleted", "num_target_rows_inserted"},
    };
    bool is_by_delta_rs = read_metric(info, NAMES[0][0]) < 0;
    const char *const *names = NAMES[is_by_delta_rs];
    int64_t copied_rows = read_metric(info, names[0]);
    if (copied_rows <= 0)
        return;
    totals->count++;
    totals->copied_rows += copied_rows;
    totals->any_by_delta_rs |= is_by_delta_rs;
    for (size_t i = 1; i < COUNT_OF(NAMES[0]); i++)
        totals->changed_rows += MAX(read_metric(info, names[i]), 0);
}

static bool is_operation(const Actions *actions, const char *operation)
{
    const CommitInfo *info = actions->commit_info;
    return info && info->operation && strcmp(info->operation, operation) == 0;
}

/* Notes what the commit changed, for sum_versions. The totals before a commit are unknown if it follows a gap in the
 * log, or removes a file without saying how large that is. A commit that removes nothing and changes no data only adds
 * live files again.
 */
static Status note_version(RecentCommits *out, const LogFile *commit, const Actions *actions, Arena *arena,
                           Error *error)
{
    const CommitInfo *info = actions->commit_info;
    VersionTotals change = {.version = commit->version,
                            .timestamp_ms = info && info->timestamp_ms ? info->timestamp_ms : commit->modified_ms,
                            .file_count = -(int64_t)actions->removes.count};
    bool is_known = out->versions.count && out->versions.items[out->versions.count - 1].version == commit->version - 1;
    for (size_t i = 0; i < actions->removes.count; i++) {
        change.size_bytes -= CLAMP(actions->removes.items[i].size_bytes, 0, TIB);
        is_known &= actions->removes.items[i].size_bytes > 0;
    }
    for (size_t i = 0; i < actions->adds.count; i++) {
        bool is_counted = actions->adds.items[i].data_change || actions->removes.count;
        change.file_count += is_counted;
        change.size_bytes += is_counted ? CLAMP(actions->adds.items[i].size_bytes, 0, TIB) : 0;
    }
    if (info && info->operation)
        NEED(change.operation = arena_strdup(arena, info->operation), arena, error);
    out->versions.count = is_known ? out->versions.count : 0;
    PUSH(out->versions, arena, error, change);
    return STATUS_OK;
}

/* Turns each commit's change into the totals after it, going back from the snapshot's own. */
static void sum_versions(RecentCommits *commits, const Snapshot *table)
{
    FileTotals totals = snapshot_totals(table);
    for (size_t i = commits->versions.count; i-- > 0;) {
        VersionTotals *version = &commits->versions.items[i], change = *version;
        version->file_count = totals.file_count;
        version->size_bytes = totals.size_bytes;
        totals.file_count = MAX(totals.file_count - change.file_count, 0);
        totals.size_bytes = MAX(CLAMP(totals.size_bytes, 0, INT64_MAX / 2) - change.size_bytes, 0);
    }
}

/* A commit's new bytes are what it added to the table beyond what it took away. A file that gains a deletion
 * vector is not written again. Nor is one that RESTORE brings back, or one that is added without a change of data by a
 * commit that removes none, as ANALYZE and DROP FEATURE do.
 */
Status commits_measure(RecentCommits *out, const Snapshot *table, Arena *arena, Error *error)
{
    LogFileList listing;
    Arena *scratch = NULL;
    double written_bytes = 0, new_bytes = 0;
    *out = (RecentCommits){0};
    TRY(log_list(&listing, &table->table, MAX(table->version - RECENT_COMMITS + 1, 0), arena, error));
    TRY(arena_child(&scratch, arena, error));
    log_expect(&table->table, listing.items, listing.count, LOG_COMMIT);
    for (size_t i = 0; i < listing.count; i++, arena_release(scratch)) {
        const LogFile *commit = &listing.items[i];
        Actions actions;
        if (commit->kind != LOG_COMMIT || commit->version > table->version)
            continue;
        TRY(log_read_commit(&actions, &table->table, commit->version, commit->size_bytes, scratch, error));
        TRY(note_version(out, commit, &actions, arena, error));
        if (is_operation(&actions, "RESTORE"))
            continue;
        if (is_operation(&actions, "MERGE"))
            add_merge(&out->merges, actions.commit_info);
        double growth_bytes = -(double)actions_removed_bytes(&actions);
        for (const AddFile *add = actions.adds.items; add != actions.adds.items + actions.adds.count; add++) {
            bool is_new = !add->deletion_vector && (add->data_change || actions.removes.count);
            written_bytes += is_new ? (double)add->size_bytes : 0;
            growth_bytes += add->data_change ? (double)add->size_bytes : 0;
        }
        new_bytes += MAX(growth_bytes, 0);
    }
    sum_versions(out, table);
    out->write_amplification = new_bytes > 0 ? written_bytes / new_bytes : 0;
    return STATUS_OK;
}
