/* Committing a transaction. No lock is taken. Version N belongs to whichever writer first creates the log file N.json,
 * which the store does atomically, and only if that name is free.
 *
 * After checking that the actions make sense by themselves, it repeats this attempt:
 *
 * 1. Catch up: list the log, and read each commit made since the last one seen. Each of these "winners" either
 *    conflicts with the transaction (conflicts.c), which ends it, or the transaction is rebased on it. A transaction
 *    that has a Reconciler may then change its actions.
 * 2. Format the commit for the next version. This is done anew each time, because row ids and the in-commit timestamp
 *    depend on the commit before.
 * 3. Create the file. If the name is taken, pause for a random time, and try again.
 *
 * The caller deletes its new data files if the commit wasn't made, so COMMIT_NOT_MADE must be certain. A store may
 * create the file and still report a failure, or retry the request and find its own file in the way. So each commit
 * carries a random id, by which step 1 recognises it, and while there is doubt the outcome is COMMIT_UNKNOWN.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json_scan.h"
#include "base/system.h"
#include "delta/conflicts.h"
#include "delta/engines.h"
#include "delta/log.h"
#include "delta/manifest.h"
#include "delta/post_commit.h"
#include "delta/stats.h"

enum { MAX_ATTEMPTS = 10000, PAUSE_STEPS = 8, WINNERS_AHEAD = 256 };

typedef struct {
    const Transaction *transaction;
    const DeltaTable *table;
    ConflictChecker checker; /* its `rebased` has the version and times of the last commit seen */
    ActionsList steps;       /* as in Committed */
    int64_t settled_version; /* the last that the transaction's Reconciler has settled */
    int64_t time_slack_ms;   /* how far the time of the last commit seen may lie from the one that a listing gives it */
    Uuid id;
    Arena *arena;
} Commit;

static Status check_features(const Commit *commit, Error *error)
{
    const Snapshot *base = commit->transaction->base;
    if (base->version >= 0)
        TRY(features_check(base, commit->checker.access, error));
    /* A table that is being replaced may become append-only in the same commit. */
    Snapshot after = commit->checker.rebased;
    after.properties.append_only = false;
    if (after.properties.symlink_manifests && commit->checker.access != ACCESS_METADATA)
        TRY(manifests_check(&after, &commit->transaction->actions.adds, error));
    return features_check(&after, commit->checker.access, error);
}

static Status check_adds(const Commit *commit, Arena *arena, Error *error)
{
    const Actions *actions = &commit->transaction->actions;
    FileIndex added;
    TRY(file_index_init(&added, actions->adds.count, arena, error));
    for (size_t i = 0; i < actions->adds.count; i++) {
        const AddFile *file = &actions->adds.items[i];
        FileKey key;
        TRY(file_index_key(&key, &added, file->path, error));
        *file_index_put(&added, key, NULL) = i;
        size_t remove = file_index_get(&commit->checker.removed, key, NULL);
        if (added.count != i + 1 ||
            (remove != NO_FILE &&
             deletion_vector_same(file->deletion_vector, actions->removes.items[remove].deletion_vector)))
            return FAIL(error, STATUS_INTERNAL, "the commit would name the file %s twice", file->path);
        if (file->deletion_vector && (!protocol_has(&commit->checker.rebased.protocol, "deletionVectors") ||
                                      stats_row_count(file) < file->deletion_vector->cardinality))
            return FAIL(error, STATUS_INTERNAL, "a deletion vector on %s needs its table feature and a row count",
                        file->path);
    }
    return STATUS_OK;
}

static bool same_partitioning(const TableSchema *a, const TableSchema *b)
{
    bool same = a->partition_count == b->partition_count;
    for (size_t i = 0; same && i < a->partition_count; i++)
        same = names_match(a->physical->fields[a->partition_columns[i]].name,
                           b->physical->fields[b->partition_columns[i]].name);
    return same;
}

/* Refuses new metadata that would misread a file that stays. */
static Status check_kept_files(Transaction *transaction, Error *error)
{
    const Snapshot *base = transaction->base, *next = &transaction->pending;
    if (base->version < 0 || !transaction->actions.metadata)
        return STATUS_OK;
    ColumnMapping from = base->schema.mapping, to = next->schema.mapping;
    bool is_remapped = from != to && (from != MAPPING_NONE || to != MAPPING_NAME);
    bool is_repartitioned = !same_partitioning(&base->schema, &next->schema), lacks_row_ids = false;
    bool starts_tracking = next->properties.row_tracking && !base->properties.row_tracking;
    bool starts_manifests = next->properties.symlink_manifests && !base->properties.symlink_manifests;
    if (is_remapped || is_repartitioned || starts_tracking || starts_manifests)
        TRY(snapshot_with_files(&base, base, transaction->arena, error));
    for (size_t i = 0; starts_tracking && i < base->files.count; i++)
        lacks_row_ids |= !base->files.items[i].row_ids.has_base_row_id;
    transaction->read_whole_table |= is_remapped || is_repartitioned || starts_tracking;
    if (transaction->actions.removes.count >= base->files.count)
        return STATUS_OK;
    if (is_remapped)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_COLUMN_MAPPING_MODE_CHANGE",
                          PROPERTY_MAPPING_MODE " can only change from 'none' to 'name' while the table keeps its "
                                                "files; replace the table instead");
    if (starts_manifests && !transaction->actions.removes.count)
        TRY(manifests_check(next, &base->files, error));
    if (is_repartitioned)
        return FAIL(error, STATUS_INVALID, "the partition columns can only change when the table is replaced");
    if (lacks_row_ids)
        return FAIL_CLASS(error, STATUS_UNSUPPORTED, "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE",
                          "Shoal cannot enable the feature rowTracking for rows that have no ids; enable it when the "
                          "table is created or replaced");
    return STATUS_OK;
}

/* Gives new files their ids above the table's high-water mark, and raises that. */
static Status assign_row_ids(Actions *actions, const Snapshot *table, int64_t version, Arena *arena, Error *error)
{
    if (!protocol_has(&table->protocol, "rowTracking") || table->properties.row_tracking_suspended)
        return STATUS_OK;
    const char *domain = snapshot_domain(table, ROW_TRACKING_DOMAIN);
    int64_t old_mark = -1;
    if (domain && (!parse_int64(json_scan_find(text_of(domain), "rowIdHighWaterMark"), &old_mark) || old_mark < -1))
        return FAIL(error, STATUS_CORRUPT, "the domain " ROW_TRACKING_DOMAIN " has no rowIdHighWaterMark");
    int64_t mark = old_mark;
    AddFile *files;
    ALLOC_RAW(files, actions->adds.count, arena, error);
    for (size_t i = 0; i < actions->adds.count; i++) {
        files[i] = actions->adds.items[i];
        RowIds *ids = &files[i].row_ids;
        if (!ids->has_commit_version)
            ids->default_commit_version = version;
        int64_t row_count = ids->has_base_row_id ? 0 : stats_row_count(&files[i]);
        if (row_count < 0 || mark >= INT64_MAX - row_count)
            return FAIL_CLASS(error, STATUS_INVALID, "DELTA_ROW_ID_ASSIGNMENT_WITHOUT_STATS",
                              "the table tracks rows, so the file %s needs a row count", files[i].path);
        if (!ids->has_base_row_id)
            ids->base_row_id = mark + 1;
        mark += row_count;
        ids->has_base_row_id = ids->has_commit_version = true;
    }
    actions->adds.items = files;
    if (mark == old_mark)
        return STATUS_OK;
    NEED(domain = arena_printf(arena, "{\"rowIdHighWaterMark\":%" PRId64 "}", mark), arena, error);
    return domains_apply(&actions->domains,
                         &(DomainMetadata){.domain = ROW_TRACKING_DOMAIN, .configuration = domain, .removed = false},
                         arena, error);
}

static Status set_or_remove(StringMap *map, const char *key, int64_t value, Arena *arena, Error *error)
{
    if (!value)
        return string_map_remove(map, key, arena, error);
    const char *text = arena_printf(arena, "%" PRId64, value);
    NEED(text, arena, error);
    return string_map_set(map, key, text, arena, error);
}

/* New metadata says since when in-commit timestamps have been kept, unless that is since the table began. */
static Status record_timestamps_start(Actions *actions, const Commit *commit, int64_t timestamp_ms, Arena *arena,
                                      Error *error)
{
    const TableProperties *old = &commit->transaction->base->properties;
    int64_t version = commit->checker.rebased.version + 1;
    if (old->in_commit_timestamps) {
        version = old->in_commit_timestamps_since_version;
        timestamp_ms = old->in_commit_timestamps_since_ms;
    }
    if (!version || !commit->checker.rebased.properties.in_commit_timestamps)
        version = timestamp_ms = 0;
    Metadata *metadata;
    ALLOC(metadata, 1, arena, error);
    *metadata = *actions->metadata;
    actions->metadata = metadata;
    TRY(set_or_remove(&metadata->configuration, PROPERTY_TIMESTAMPS_SINCE_VERSION, version, arena, error));
    return set_or_remove(&metadata->configuration, PROPERTY_TIMESTAMPS_SINCE_MS, timestamp_ms, arena, error);
}

static void format_commit_info(Buffer *out, const Commit *commit, int64_t timestamp_ms)
{
    const Transaction *transaction = commit->transaction;
    const TableProperties *properties = &commit->checker.rebased.properties;
    json_open(out, NULL, '{');
    json_open(out, "commitInfo", '{');
    if (properties->in_commit_timestamps)
        json_put_int64(out, "inCommitTimestamp", timestamp_ms);
    json_put_int64(out, "timestamp", timestamp_ms);
    json_put_string(out, "operation", transaction->operation);
    json_open(out, "operationParameters", '{');
    for (size_t i = 0; i < transaction->parameters.count; i++)
        json_put_raw(out, transaction->parameters.items[i].key, text_of(transaction->parameters.items[i].value));
    json_close(out, '}');
    if (transaction->base->version >= 0)
        json_put_int64(out, "readVersion", transaction->base->version);
    json_put_string(out, "isolationLevel",
                    commit->checker.access == ACCESS_REWRITE ? "SnapshotIsolation"
                    : properties->write_serializable         ? "WriteSerializable"
                                                             : "Serializable");
    json_put_bool(out, "isBlindAppend", transaction_is_blind_append(transaction));
    json_put_map(out, "operationMetrics", &transaction->metrics);
    const char *user_metadata = transaction->user_metadata ? transaction->user_metadata : commit->table->user_metadata;
    if (user_metadata)
        json_put_string(out, "userMetadata", user_metadata);
    /* Every operation that copies or updates rows keeps their ids. */
    if (properties->row_tracking)
        json_put_raw(out, "tags", text_of("{\"delta.rowTracking.preserved\":\"true\"}"));
    json_put_string(out, "engineInfo", "Shoal/" SHOAL_VERSION_TEXT);
    json_put_string(out, "txnId", commit->id.text);
    buffer_append_string(out, "}}\n");
}

static int64_t choose_timestamp_ms(const Snapshot *rebased)
{
    int64_t now_ms = clock_now_ms();
    return rebased->properties.in_commit_timestamps ? MAX(now_ms, MIN(rebased->timestamp_ms, INT64_MAX - 1) + 1)
                                                    : now_ms;
}

/* Gives the text of the commit file. `actions` gets the actions as written there, with their row ids filled in. */
static Status format_commit(Text *out, Actions *actions, const Commit *commit, int64_t timestamp_ms, Arena *arena,
                            Error *error)
{
    const Snapshot *rebased = &commit->checker.rebased;
    *actions = commit->transaction->actions;
    actions->protocol = transaction_changes_protocol(commit->transaction) ? &rebased->protocol : NULL;
    if (actions->metadata)
        TRY(record_timestamps_start(actions, commit, timestamp_ms, arena, error));
    TRY(assign_row_ids(actions, rebased, rebased->version + 1, arena, error));
    Buffer *buffer;
    TRY(buffer_in(&buffer, arena, error));
    format_commit_info(buffer, commit, timestamp_ms);
    actions_format(actions, buffer);
    TRY(buffer_check(buffer, error));
    *out = buffer_view(buffer);
    /* Other engines could read nothing after such a commit. */
    if (!text_is_utf8(*out))
        return FAIL(error, STATUS_INVALID,
                    "a name, comment, property or predicate is not UTF-8, which the log must be");
    return STATUS_OK;
}

/* Reads the commit that took the next version. It is either this transaction's own, or is checked for conflicts. */
static Status pass_winner(Commit *commit, const LogFile *file, CommitResult *result, Error *error)
{
    Arena *arena = commit->transaction->reconciler.pass ? commit->transaction->arena : commit->arena;
    Actions *winner = NULL;
    ALLOC(winner, 1, arena, error);
    TRY(log_read_commit(winner, commit->table, file->version, file->size_bytes, arena, error));
    if (actions_are_empty(winner))
        return FAIL(error, STATUS_CORRUPT,
                    "another writer took version %" PRId64 " of %s, but its commit reads as empty, so a conflict "
                    "can't be ruled out. Run CHECK TABLE, and then the statement again",
                    file->version, commit->table->path);
    PUSH(commit->steps, commit->arena, error, *winner);
    const CommitInfo *info = winner->commit_info;
    /* A store that repeats a request may report our own file as being in the way. */
    if (info && info->transaction_id && strcmp(info->transaction_id, commit->id.text) == 0) {
        *result = (CommitResult){.outcome = COMMIT_MADE, .version = file->version};
    } else {
        result->outcome = COMMIT_NOT_MADE;
        TRY(conflict_checker_pass(&commit->checker, winner, file->version, error));
    }
    Snapshot *rebased = &commit->checker.rebased;
    rebased->version = file->version;
    rebased->log_file_ms = file->modified_ms;
    rebased->timestamp_ms = info && info->has_in_commit_timestamp ? info->in_commit_timestamp_ms : file->modified_ms;
    return STATUS_OK;
}

/* Takes the next version's size and time from the listing. One made during commits may lack it, or show it still
 * empty, so it is then looked for by name.
 */
static Status find_next(LogFile *out, Commit *commit, const LogFileList *listing, Arena *scratch, Error *error)
{
    Store *store = commit->table->store;
    int64_t version = commit->checker.rebased.version + 1;
    const LogFile *listed = log_find_commit(listing, version);
    if (listed && listed->size_bytes) {
        *out = *listed;
        commit->time_slack_ms = 0;
        return STATUS_OK;
    }
    StoreEntry entry;
    const char *path = log_version_path(scratch, commit->table, version, ".json");
    NEED(path, scratch, error);
    TRY(store->stat(store, path, &entry, error));
    *out = (LogFile){
        .version = version, .size_bytes = entry.is_folder ? -1 : entry.size_bytes, .modified_ms = entry.modified_ms};
    commit->time_slack_ms = store_traits(store, path)->time_slack_ms;
    return STATUS_OK;
}

/* *is_there is false if the next version has no file. */
static Status pass_next(bool *is_there, Commit *commit, const LogFileList *listing, CommitResult *result,
                        Arena *scratch, Error *error)
{
    LogFile next;
    Status status = find_next(&next, commit, listing, scratch, error);
    if (!status)
        status = pass_winner(commit, &next, result, error);
    *is_there = status != STATUS_NOT_FOUND;
    return *is_there ? status : STATUS_OK;
}

/* Checks every commit that has been made since the last one seen. It isn't enough that the next version's name is free:
 * that commit may have been cleaned up, or the table dropped and made again. So the last commit seen must still be in
 * the log, with the same modification time.
 */
static Status catch_up(Commit *commit, CommitResult *result, Arena *scratch, Error *error)
{
    const Snapshot *rebased = &commit->checker.rebased;
    LogFileList listing;
    TRY(log_list(&listing, commit->table, MAX(rebased->version, 0), scratch, error));
    int64_t latest = log_latest_version(&listing);
    const LogFile *last = log_find_commit(&listing, rebased->version);
    bool is_intact = latest >= rebased->version &&
                     llabs((last ? last->modified_ms : 0) - rebased->log_file_ms) <= commit->time_slack_ms;
    /* The file that was in the way may be ours, whatever has become of the one before it. */
    if (!is_intact && result->outcome == COMMIT_UNKNOWN)
        TRY(pass_next(&(bool){0}, commit, &listing, result, scratch, error));
    for (size_t i = 0; is_intact && rebased->version < latest && result->outcome != COMMIT_MADE; i++) {
        if (i % WINNERS_AHEAD == 0 && rebased->version + 1 < latest)
            log_expect_commits(commit->table, &listing, rebased->version + 1, rebased->version + WINNERS_AHEAD);
        TRY(pass_next(&is_intact, commit, &listing, result, scratch, error));
    }
    if (result->outcome == COMMIT_MADE)
        return STATUS_OK;
    if (is_intact)
        return log_check_no_lost_end(&listing, commit->table, scratch, error);
    return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentWriteException",
                      "the log of %s no longer carries on from the version that this statement read: the table was "
                      "dropped or replaced, or its log was cleaned up%s",
                      commit->table->path, result->outcome == COMMIT_UNKNOWN ? "" : ". Run the statement again");
}

/* Never a conflict or a lack of memory, after which the session would run the statement again, and might add its rows
 * twice.
 */
static Status fail_in_doubt(const Commit *commit, Status status, Error *error)
{
    error_add_context(error, "version %" PRId64 " may or may not have been committed; see DESCRIBE HISTORY",
                      commit->checker.rebased.version + 1);
    if (status != STATUS_NO_MEMORY && status != STATUS_CONFLICT)
        return status;
    error->error_class = NULL;
    return error->status = STATUS_IO;
}

static Status settle(Commit *commit, Arena *scratch, Error *error)
{
    const Reconciler *reconciler = &commit->transaction->reconciler;
    if (!reconciler->settle || commit->settled_version == commit->checker.rebased.version)
        return STATUS_OK;
    TRY(reconciler->settle(reconciler->context, &commit->checker.rebased, error));
    commit->settled_version = commit->checker.rebased.version;
    TRY(conflict_checker_reindex(&commit->checker, error));
    return check_adds(commit, scratch, error);
}

/* STATUS_EXISTS when the version was taken meanwhile. */
static Status attempt(Commit *commit, CommitResult *result, Arena *scratch, Error *error)
{
    TRY(catch_up(commit, result, scratch, error));
    if (result->outcome == COMMIT_MADE)
        return STATUS_OK;
    TRY(settle(commit, scratch, error));
    TRY(check_features(commit, error));
    Snapshot *rebased = &commit->checker.rebased;
    int64_t version = rebased->version + 1, timestamp_ms = choose_timestamp_ms(rebased);
    Text content;
    Actions own;
    TRY(format_commit(&content, &own, commit, timestamp_ms, scratch, error));
    const char *path = log_version_path(scratch, commit->table, version, ".json");
    NEED(path, scratch, error);
    TRY(runtime_check(commit->table->runtime, error));
    PUSH(commit->steps, commit->arena, error, own); /* now, since nothing may fail once the file is made */
    bool may_exist = false;
    Status status = commit->table->store->create(commit->table->store, path, content, &may_exist, error);
    if (!status) {
        *result = (CommitResult){.outcome = COMMIT_MADE, .version = version};
        rebased->version = version;
        rebased->timestamp_ms = timestamp_ms;
        arena_adopt(commit->arena, scratch);
        return STATUS_OK;
    }
    commit->steps.count--;
    if (status == STATUS_EXISTS || may_exist) /* until the file in the way has been read, it may be ours */
        result->outcome = COMMIT_UNKNOWN;
    return status;
}

static Status commit_with_retries(Commit *commit, CommitResult *result, Error *error)
{
    TRY(uuid_random(&commit->id, error));
    TRY(conflict_checker_init(&commit->checker, commit->transaction, commit->arena, error));
    TRY(check_adds(commit, commit->arena, error));
    PUSH(commit->steps, commit->arena, error, snapshot_actions(commit->transaction->base));
    uint64_t seed = hash_text(text_of(commit->id.text));
    for (int attempts = 0, stalls = 0; attempts < MAX_ATTEMPTS; attempts++) {
        int64_t version = commit->checker.rebased.version;
        Arena scratch = arena_on(commit->arena->budget);
        Status status = attempt(commit, result, &scratch, error);
        arena_release(&scratch);
        if (status != STATUS_EXISTS)
            return status && result->outcome == COMMIT_UNKNOWN ? fail_in_doubt(commit, status, error) : status;
        if (attempts && commit->checker.rebased.version == version && ++stalls > 3)
            return FAIL(error, STATUS_CORRUPT,
                        "something that is not a commit has the name of version %" PRId64 " in "
                        "%s/" LOG_FOLDER "; move it away",
                        version + 1, commit->table->path);
        /* Writers that lost together would otherwise meet again at the next version. The pause doubles, and then starts
         * short again, so that a writer that has often lost isn't passed for ever by those that have just come.
         */
        clock_sleep_ms((int64_t)(random_next(&seed) % (1U << attempts % PAUSE_STEPS)));
    }
    return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentWriteException",
                      "other writers took each of %d versions first; run the statement again", MAX_ATTEMPTS);
}

Status transaction_commit(Transaction *transaction, CommitResult *out, Error *error)
{
    const Snapshot *base = transaction->base;
    *out = (CommitResult){.outcome = COMMIT_NOT_MADE, .version = -1};
    if (base->version < 0 && !transaction->actions.metadata)
        return FAIL(error, STATUS_INTERNAL, "a table's first commit needs metadata");
    TRY(check_kept_files(transaction, error));
    const char *consequences = NULL;
    if (transaction->actions.metadata || transaction_changes_protocol(transaction))
        TRY(engines_describe_change(&consequences, base, &transaction->pending, transaction->arena, error));
    Arena scratch = arena_on(transaction->arena->budget);
    Commit commit = {
        .transaction = transaction, .table = &base->table, .settled_version = base->version, .arena = &scratch};
    Status status = commit_with_retries(&commit, out, error);
    ASSERT(status || out->outcome == COMMIT_MADE);
    ASSERT(out->outcome != COMMIT_MADE || out->version > base->version);
    if (out->outcome != COMMIT_NOT_MADE)
        runtime_report(base->table.runtime,
                       (RuntimeEvent){.kind = out->outcome == COMMIT_MADE ? EVENT_COMMIT : EVENT_COMMIT_IN_DOUBT,
                                      .text = transaction->operation,
                                      .version = out->version});
    if (!status) {
        base->table.runtime->committed_version = out->version;
        if (consequences)
            runtime_notice(base->table.runtime, "%s", consequences);
        Committed made = {.rebased = &commit.checker.rebased, .steps = commit.steps, .transaction_id = commit.id.text};
        status = post_commit_run(&made, &scratch, error);
    }
    arena_release(&scratch);
    return status;
}
