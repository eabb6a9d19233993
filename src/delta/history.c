#include "delta/history.h"

#include <inttypes.h>

#include "column/value_text.h"

enum { COMMITS_AHEAD = 512 };

Status history_list(LogFileList *out, const LogFileList *listing, int64_t last_version, Arena *arena, Error *error)
{
    *out = (LogFileList){0};
    for (size_t i = 0; i < listing->count; i++) {
        LogFile file = listing->items[i];
        if (file.kind != LOG_COMMIT || file.version > last_version)
            continue;
        if (out->count)
            file.modified_ms = MAX(file.modified_ms, out->items[out->count - 1].modified_ms + 1);
        PUSH(*out, arena, error, file);
    }
    return STATUS_OK;
}

static bool keeps_own_time(const Snapshot *snapshot, int64_t version)
{
    return snapshot->properties.in_commit_timestamps &&
           version >= snapshot->properties.in_commit_timestamps_since_version;
}

static Status read_entry(HistoryEntry *out, const Snapshot *snapshot, const LogFile *commit, Arena *arena, Error *error)
{
    *out = (HistoryEntry){.version = commit->version, .timestamp_ms = commit->modified_ms, .file = *commit};
    TRY(log_read_commit_info(&out->info, &snapshot->table, commit, arena, error));
    if (keeps_own_time(snapshot, commit->version) && out->info.has_in_commit_timestamp)
        out->timestamp_ms = out->info.in_commit_timestamp_ms;
    return STATUS_OK;
}

Status history_read(History *out, const Snapshot *snapshot, size_t limit, Arena *arena, Error *error)
{
    *out = (History){0};
    LogFileList listing, commits;
    TRY(log_list(&listing, &snapshot->table, 0, arena, error));
    TRY(history_list(&commits, &listing, snapshot->version, arena, error));
    size_t expected = MIN(commits.count, limit ? limit : SIZE_MAX);
    for (size_t i = commits.count; i-- > 0 && out->count < expected;) {
        size_t ahead_count = MIN(expected - out->count, COMMITS_AHEAD);
        if (out->count % COMMITS_AHEAD == 0)
            log_expect_commit_infos(&snapshot->table, commits.items + i + 1 - ahead_count, ahead_count);
        TRY(runtime_check(snapshot->table.runtime, error));
        HistoryEntry entry;
        Status status = read_entry(&entry, snapshot, &commits.items[i], arena, error);
        if (status == STATUS_NOT_FOUND) /* cleaned up since the listing */
            break;
        TRY(status);
        PUSH(*out, arena, error, entry);
    }
    return STATUS_OK;
}

static Status time_of(int64_t *out_ms, const Snapshot *snapshot, const LogFile *commit, Arena *arena, Error *error)
{
    HistoryEntry entry = {.timestamp_ms = commit->modified_ms};
    if (keeps_own_time(snapshot, commit->version))
        TRY(read_entry(&entry, snapshot, commit, arena, error));
    *out_ms = entry.timestamp_ms;
    return STATUS_OK;
}

Status history_count_until(size_t *out, const Snapshot *snapshot, const LogFileList *commits, int64_t timestamp_ms,
                           Arena *arena, Error *error)
{
    /* File times and in-commit timestamps each rise, but a copied table's file times may lie after all the others. */
    size_t first_own = 0;
    while (first_own < commits->count && !keeps_own_time(snapshot, commits->items[first_own].version))
        first_own++;
    int64_t time_ms = INT64_MAX;
    if (first_own < commits->count)
        TRY(time_of(&time_ms, snapshot, &commits->items[first_own], arena, error));
    bool is_own = first_own < commits->count && time_ms <= timestamp_ms;
    size_t low = is_own ? first_own : 0, high = is_own ? commits->count : first_own;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        TRY(time_of(&time_ms, snapshot, &commits->items[middle], arena, error));
        if (time_ms <= timestamp_ms)
            low = middle + 1;
        else
            high = middle;
    }
    *out = low;
    return STATUS_OK;
}

static const char *format_time(ValueText *space, int64_t time_ms)
{
    return timestamp_format_iso(space, TYPE_TIMESTAMP, CLAMP(time_ms, INT64_MIN / 1000, INT64_MAX / 1000) * 1000, 3,
                                NULL)
        .data;
}

static Status find_version(int64_t *out, const Snapshot *latest, int64_t timestamp_ms, Arena *arena, Error *error)
{
    LogFileList listing, commits;
    TRY(log_list(&listing, &latest->table, 0, arena, error));
    TRY(history_list(&commits, &listing, latest->version, arena, error));
    for (int64_t earliest = log_earliest_version(&listing); commits.count && commits.items->version < earliest;) {
        commits.items++;
        commits.count--;
    }
    if (!commits.count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_NO_COMMITS_FOUND",
                          "the log of %s holds no commit to tell the time by; use VERSION AS OF", latest->table.path);
    size_t count;
    TRY(history_count_until(&count, latest, &commits, timestamp_ms, arena, error));
    const LogFile *nearest = &commits.items[count ? count - 1 : 0];
    int64_t nearest_ms;
    TRY(time_of(&nearest_ms, latest, nearest, arena, error));
    if (count && count < commits.count && nearest[1].version > nearest->version + 1 && nearest_ms != timestamp_ms)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_VERSION_NOT_FOUND",
                          "the log of %s no longer holds the commits between versions %" PRId64 " and %" PRId64
                          ", so it can't tell which was current at that time. Use VERSION AS OF",
                          latest->table.path, nearest->version, nearest[1].version);
    *out = nearest->version;
    if (count && (count < commits.count || nearest_ms == timestamp_ms))
        return STATUS_OK;
    ValueText asked, found;
    return FAIL_CLASS(error, STATUS_INVALID,
                      count ? "DELTA_TIMESTAMP_GREATER_THAN_COMMIT" : "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION",
                      "%s is %s version of %s, which is %" PRId64 " of %s. Use that time or VERSION AS OF %" PRId64,
                      format_time(&asked, timestamp_ms), count ? "after the latest" : "before the earliest available",
                      latest->table.path, *out, format_time(&found, nearest_ms), *out);
}

Status history_version_at(int64_t *out, const Snapshot *latest, int64_t timestamp_ms, Error *error)
{
    Arena scratch = arena_on(latest->table.runtime->budget);
    Status status = find_version(out, latest, timestamp_ms, &scratch, error);
    arena_release(&scratch);
    return status;
}
