/* Rebuilding every version to compare it with its checksum would take the table's size times its history. So the audit
 * only adds up each commit's adds and removes. That sum is wrong where a commit adds a file that is live already, so a
 * version whose checksum disagrees with it is rebuilt, and only that decides.
 */
#include "delta/log_audit.h"

#include <inttypes.h>

#include "base/system.h"
#include "delta/checkpoint.h"
#include "delta/checksum.h"
#include "delta/log_stream.h"

enum { FILES_AHEAD = 256 };

#define REMEDY "Restore it from a copy"

typedef struct {
    const Snapshot *latest;
    LogFileList listing;
    LogProblemList *problems;
    /* By the commits up to next_version - 1, when all have been read since the start or since a checksum. */
    FileTotals expected;
    bool is_expected;
    int64_t next_version;
    bool has_mismatch; /* every later checksum would repeat it */
    bool knows_expiry;
    int64_t expiry_version;
    Arena *arena, *scratch;
} LogAudit;

static Status report(LogProblemList *problems, const char *name, bool risks_rows, Arena *arena, Error *error)
{
    LogProblem found = {.path = arena_printf(arena, LOG_FOLDER "/%s", name),
                        .problem = arena_strdup(arena, error->message),
                        .risks_rows = risks_rows};
    NEED(found.path && found.problem, arena, error);
    PUSH(*problems, arena, error, found);
    return STATUS_OK;
}

/* Turns a finding into a problem. A file that is not found has just been taken by the log's clean-up. */
static Status note(Status status, const LogAudit *audit, const char *name, bool risks_rows, Error *error)
{
    if (status == STATUS_CORRUPT)
        return report(audit->problems, name, risks_rows, audit->arena, error);
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

static Status note_commit(Status status, const LogAudit *audit, int64_t version, Error *error)
{
    const char *name = status ? arena_printf(audit->scratch, "%020" PRId64 ".json", version) : "";
    NEED(name, audit->scratch, error);
    return note(status, audit, name, true, error);
}

/* Between the commit before `first` and that of `end`. */
static Status check_gap(LogAudit *audit, int64_t first, int64_t end, Error *error)
{
    const DeltaTable *table = &audit->latest->table;
    LogSegment compactions = {0};
    Status status = log_segment_find(&compactions, &audit->listing, end, first - 1, audit->scratch, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    /* A clean-up leaves gaps before the checkpoint that it keeps, until it has finished. */
    if (!audit->knows_expiry)
        TRY(log_find_expiry(&audit->expiry_version, audit->latest, &audit->listing, clock_now_ms(), audit->scratch,
                            error));
    audit->knows_expiry = true;
    if (end <= audit->expiry_version)
        return STATUS_OK;
    bool has_previous = false, has_first = false;
    TRY(log_has_commit(&has_previous, table, first - 1, audit->scratch, error));
    TRY(log_has_commit(&has_first, table, first, audit->scratch, error));
    if (!has_previous || has_first)
        return STATUS_OK;
    return FAIL(error, STATUS_CORRUPT,
                "the commit of version %" PRId64 " is missing, and the log goes on at version %" PRId64 ". " REMEDY
                " or, if it was expired, delete the commits before it too",
                first, end);
}

typedef struct {
    FileTotals totals;
    bool has_overflowed, has_actions;
} CommitSum;

static Status add_piece(void *context, const LogPiece *piece, Error *error)
{
    (void)error;
    CommitSum *sum = context;
    FileTotals *totals = &sum->totals;
    const Actions *actions = &piece->actions;
    sum->has_actions |= !actions_are_empty(actions);
    sum->has_overflowed |=
        __builtin_add_overflow(totals->file_count, (int64_t)actions->adds.count - (int64_t)actions->removes.count,
                               &totals->file_count) ||
        __builtin_add_overflow(totals->size_bytes, files_size_bytes(&actions->adds), &totals->size_bytes) ||
        __builtin_sub_overflow(totals->size_bytes, actions_removed_bytes(actions), &totals->size_bytes);
    return STATUS_OK;
}

static Status add_commit(LogAudit *audit, const LogFile *file, Error *error)
{
    CommitSum sum = {.totals = audit->expected};
    bool follows = audit->is_expected && file->version == audit->next_version;
    audit->is_expected = false;
    audit->next_version = file->version + 1;
    Status status = log_stream(&audit->latest->table, file, 1, COLUMNS_ALL, add_piece, &sum, error);
    if (status == STATUS_CORRUPT)
        error_add_context(error, "the commit of version %" PRId64 " is torn. " REMEDY, file->version);
    TRY(status);
    if (!sum.has_actions)
        return FAIL(error, STATUS_CORRUPT,
                    "the commit of version %" PRId64 " is empty, so the table lacks whatever it did. " REMEDY,
                    file->version);
    audit->expected = sum.totals;
    audit->is_expected = follows && !sum.has_overflowed;
    return STATUS_OK;
}

static bool totals_equal(FileTotals a, FileTotals b)
{
    return a.file_count == b.file_count && a.size_bytes == b.size_bytes;
}

static Status compare_rebuilt(LogAudit *audit, int64_t version, FileTotals stated, Error *error)
{
    const Snapshot *snapshot = audit->latest;
    Status status = version == snapshot->version
                        ? STATUS_OK
                        : snapshot_load(&snapshot, &snapshot->table, version, audit->scratch, error);
    if (status == STATUS_INVALID || status == STATUS_CORRUPT || status == STATUS_UNSUPPORTED)
        return STATUS_OK; /* it has expired, its damage is reported already, or it has a feature since dropped */
    TRY(status);
    FileTotals found = snapshot_totals(snapshot);
    if (totals_equal(found, stated))
        return STATUS_OK;
    audit->has_mismatch = true;
    return FAIL_CLASS(
        error, STATUS_CORRUPT, "DELTA_TXN_LOG_FAILED_INTEGRITY",
        "version %" PRId64 " had %s of %" PRId64 " bytes when it was committed, but the "
        "log now gives it %" PRId64 " of %" PRId64 ". A commit up to it has been cut short or changed. " REMEDY,
        version, format_count(stated.file_count, "file").text, stated.size_bytes, found.file_count, found.size_bytes);
}

/* The newest is always rebuilt, since the sum doesn't pass through the checkpoint that the table is read from. */
static Status check_checksum(LogAudit *audit, const LogFile *file, bool is_newest, Error *error)
{
    FileTotals stated;
    Status status = checksum_read(&stated, &audit->latest->table, file, audit->scratch, error);
    if (status)
        return note(status, audit, file->name, false, error);
    bool agrees =
        audit->is_expected && audit->next_version == file->version + 1 && totals_equal(audit->expected, stated);
    audit->expected = stated;
    audit->is_expected = audit->next_version == file->version + 1;
    if (audit->has_mismatch || (agrees && !is_newest))
        return STATUS_OK;
    return note(compare_rebuilt(audit, file->version, stated, error), audit, file->name, true, error);
}

static Status check_files(LogAudit *audit, Error *error)
{
    const DeltaTable *table = &audit->latest->table;
    const LogFile *files = audit->listing.items, *checksum = NULL, *newest = NULL;
    size_t count = 0;
    for (; count < audit->listing.count && files[count].version <= audit->latest->version; count++)
        newest = files[count].kind == LOG_CHECKSUM ? &files[count] : newest;
    for (size_t i = 0; i < count; i++, arena_release(audit->scratch)) {
        const LogFile *file = &files[i];
        TRY(runtime_check(table->runtime, error));
        if (i % FILES_AHEAD == 0) {
            log_expect(table, file, MIN(count - i, FILES_AHEAD), LOG_COMMIT);
            log_expect(table, file, MIN(count - i, FILES_AHEAD), LOG_CHECKSUM);
        }
        int64_t first_unseen = audit->next_version;
        if (file->kind == LOG_COMMIT && first_unseen && first_unseen < file->version)
            TRY(note_commit(check_gap(audit, first_unseen, file->version, error), audit, first_unseen, error));
        if (file->kind == LOG_COMMIT)
            TRY(note_commit(add_commit(audit, file, error), audit, file->version, error));
        /* A checksum sorts before its commit, and is compared after it. */
        checksum = file->kind == LOG_CHECKSUM ? file : checksum;
        if (checksum && (i + 1 == count || files[i + 1].version > checksum->version)) {
            TRY(check_checksum(audit, checksum, checksum == newest, error));
            checksum = NULL;
        }
    }
    return STATUS_OK;
}

Status log_audit(LogProblemList *out, const Snapshot *latest, Arena *arena, Error *error)
{
    *out = (LogProblemList){0};
    LogAudit audit = {.latest = latest, .problems = out, .is_expected = true, .arena = arena};
    Arena *listing_arena;
    TRY(arena_child(&audit.scratch, arena, error));
    TRY(arena_child(&listing_arena, arena, error));
    TRY(log_list(&audit.listing, &latest->table, 0, listing_arena, error));
    TRY(check_files(&audit, error));
    Status status = log_check_no_lost_end(&audit.listing, &latest->table, audit.scratch, error);
    if (status)
        status = note_commit(status, &audit, audit.listing.items[audit.listing.count - 1].version, error);
    arena_release(listing_arena);
    return status;
}

Status log_problems_refuse(const LogProblemList *problems, Error *error)
{
    for (size_t i = 0; i < problems->count; i++)
        if (problems->items[i].risks_rows)
            return FAIL(error, STATUS_CORRUPT,
                        "the log is damaged at %s: %s. After SET shoal.log.refuseDamaged = false, CHECK TABLE lists "
                        "every problem, and VACUUM deletes the files that the log has lost",
                        problems->items[i].path, problems->items[i].problem);
    return STATUS_OK;
}

Status log_audit_checkpoint(LogProblemList *problems, const Snapshot *latest, Arena *arena, Error *error)
{
    LogFileList listing;
    const LogFile *file = NULL;
    TRY(log_list(&listing, &latest->table, 0, arena, error));
    int64_t version = log_find_checkpoint(&listing, latest->version, &file);
    Status status = version < 0 ? STATUS_OK : checkpoint_check(&latest->table, &listing, version, error);
    if (status != STATUS_CORRUPT && status != STATUS_NOT_FOUND)
        return status == STATUS_UNSUPPORTED ? STATUS_OK : status;
    error_add_context(error, "the checkpoint is damaged. The commits stand in for it, so it can be deleted");
    return report(problems, file->name, false, arena, error);
}
