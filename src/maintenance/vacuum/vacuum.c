/* A VACUUM checks the retention and the log, and has survey.c decide which files are garbage. A dry run ends there.
 *
 * A real run then commits VACUUM START, which makes any later RESTORE refuse, and surveys the commits that came in
 * meanwhile, since one of them may have brought a file back. Only then does it delete: the files first, and after them
 * the folders that are empty. It commits VACUUM END even if deleting failed, so that RESTORE is allowed again.
 */
#include "maintenance/vacuum/vacuum.h"

#include "base/system.h"
#include "delta/features.h"
#include "delta/log_audit.h"
#include "delta/manifest.h"
#include "delta/transaction.h"
#include "exec/result.h"
#include "maintenance/vacuum/survey.h"
#include "store/path.h"
#include "store/requests.h"

#define HOUR_MS 3600000.0

enum { DRY_RUN_BATCH_ROWS = 4096 };

typedef struct {
    int64_t file_count, size_bytes, folder_count;
} Tally;

static Status choose_retention(int64_t *out_ms, const Snapshot *table, const Vacuum *request, const Settings *settings,
                               Error *error)
{
    if (table->properties.problem)
        return FAIL(error, STATUS_INVALID, "the table property %s. Mend it with ALTER TABLE SET TBLPROPERTIES",
                    table->properties.problem);
    int64_t least_ms = table->properties.deleted_file_retention_ms;
    *out_ms = request->has_retention ? (int64_t)MIN(request->retain_hours * HOUR_MS + 0.5, 0x1p62) : least_ms;
    if (*out_ms >= least_ms || !settings->retention_check)
        return STATUS_OK;
    return FAIL_CLASS(
        error, STATUS_INVALID, "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
        "RETAIN %g HOURS is less than the table's retention of %g hours, and could delete files that "
        "running queries and writes still need. If none runs that long, lower "
        "delta.deletedFileRetentionDuration, or SET spark.databricks.delta.retentionDurationCheck.enabled "
        "= false",
        request->retain_hours, (double)least_ms / HOUR_MS);
}

/* The files that a damaged commit added are unknown to the log, and may be the only copy of their rows. */
static Status check_log(const Snapshot *table, Arena *arena, Error *error)
{
    LogProblemList problems;
    TRY(log_audit(&problems, table, arena, error));
    TRY_IN(log_problems_refuse(&problems, error), error, "nothing was deleted");
    return STATUS_OK;
}

/* Takes up to `most` more files that may be deleted. It takes none only at the end. */
static Status take_garbage(const char **paths, size_t most, GarbageTally *taken, InventoryCursor *found,
                           const VacuumSurvey *survey, bool with_unknown, Arena *arena, Error *error)
{
    *taken = (GarbageTally){0};
    while (found->file.path && (size_t)taken->file_count < most) {
        if (survey_is_garbage(survey, &found->file, with_unknown)) {
            ASSERT(path_within(found->file.path, survey->table->table.path));
            NEED(paths[taken->file_count++] = arena_strdup(arena, found->file.path), arena, error);
            taken->size_bytes += found->file.size_bytes;
        }
        TRY(inventory_next(found, error));
    }
    return STATUS_OK;
}

static Status delete_files(Tally *out, const VacuumSurvey *survey, const Vacuum *request, Error *error)
{
    const DeltaTable *table = &survey->table->table;
    const char **paths = NULL;
    size_t most = store_traits(table->store, table->path)->removal_batch_files;
    GarbageTally planned, batch;
    InventoryCursor found;
    Arena *scratch = NULL;
    ALLOC(paths, most, survey->arena, error);
    TRY(arena_child(&scratch, survey->arena, error));
    TRY(survey_count_garbage(&planned, survey, !request->lite, error));
    runtime_begin_stage(table->runtime, "deleting files", (uint64_t)planned.file_count);
    TRY(inventory_read(&found, &survey->inventory, survey->arena, error));
    for (; found.file.path; arena_release(scratch)) {
        TRY(take_garbage(paths, most, &batch, &found, survey, !request->lite, scratch, error));
        TRY(runtime_check(table->runtime, error));
        TRY(table->store->remove(table->store, paths, (size_t)batch.file_count, error));
        runtime_advance(table->runtime, (uint64_t)batch.file_count);
        out->file_count += batch.file_count;
        out->size_bytes += batch.size_bytes;
    }
    return STATUS_OK;
}

static void mark_parent(bool *is_occupied, const FolderTree *folders, const char *path)
{
    const TreeItem *parent = folder_tree_find_parent(folders, path);
    if (parent)
        is_occupied[parent - folders->items] = true;
}

/* A folder that holds something that the inventory lacks, such as a hidden file or a new one, refuses to go. */
static Status delete_empty_folders(const VacuumSurvey *survey, bool with_unknown, Error *error)
{
    const DeltaTable *table = &survey->table->table;
    const FolderTree *folders = &survey->inventory.folders;
    if (!folders->count || !store_traits(table->store, table->path)->may_keep_empty_folders)
        return STATUS_OK;
    bool *is_occupied = NULL;
    StringList empty = {0};
    InventoryCursor found;
    ALLOC(is_occupied, folders->count, survey->arena, error);
    TRY(inventory_read(&found, &survey->inventory, survey->arena, error));
    while (found.file.path) {
        if (!survey_is_garbage(survey, &found.file, with_unknown))
            mark_parent(is_occupied, folders, found.file.path);
        TRY(inventory_next(&found, error));
    }
    for (size_t i = folders->count; i-- > 0;) {
        const TreeItem *folder = &folders->items[i];
        if (is_occupied[i] || folder->is_table || folder->is_shortcut)
            mark_parent(is_occupied, folders, folder->path);
        else
            PUSH(empty, survey->arena, error, folder->path);
    }
    store_remove_folders(table->store, empty.items, empty.count, table->runtime);
    return STATUS_OK;
}

static Status delete_garbage(Tally *out, const VacuumSurvey *survey, const Vacuum *request, Error *error)
{
    *out = (Tally){.folder_count = 1};
    TRY(delete_files(out, survey, request, error));
    TRY(delete_empty_folders(survey, !request->lite, error));
    out->folder_count += survey->folder_count;
    return STATUS_OK;
}

/* A dry run's result, which is read from the inventory as it is wanted. */
typedef struct {
    Source source;
    VacuumSurvey survey;
    bool with_unknown;
} GarbageSource;

typedef struct {
    Stream stream;
    const GarbageSource *source;
    InventoryCursor found;
} GarbageStream;

static Status next_garbage(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    GarbageStream *self = (GarbageStream *)stream;
    const GarbageSource *source = self->source;
    const char **paths = NULL;
    GarbageTally taken;
    ResultBuilder *result = NULL;
    ALLOC_RAW(paths, DRY_RUN_BATCH_ROWS, arena, error);
    TRY(take_garbage(paths, DRY_RUN_BATCH_ROWS, &taken, &self->found, &source->survey, source->with_unknown, arena,
                     error));
    TRY(result_of_type(&result, source->source.schema, arena, error));
    for (int64_t i = 0; i < taken.file_count; i++)
        result_value(result, (Value){.text = text_of(paths[i])});
    return result_rows(result, rows, error);
}

static Status open_garbage(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)split, (void)allow_coded;
    GarbageStream *stream = NULL;
    ALLOC(stream, 1, arena, error);
    *stream = (GarbageStream){.stream = {.next = next_garbage}, .source = (GarbageSource *)source};
    *out = &stream->stream;
    return inventory_read(&stream->found, &stream->source->survey.inventory, arena, error);
}

static Status list_garbage(Source **out, FileTally *total, const Type *schema, const VacuumSurvey *survey,
                           bool with_unknown, Error *error)
{
    GarbageTally planned;
    GarbageSource *source = NULL;
    TRY(survey_count_garbage(&planned, survey, with_unknown, error));
    runtime_notice_outcome(survey->table->table.runtime, true, "%s, %s, would be deleted",
                           format_count(planned.file_count, "file").text, format_size(planned.size_bytes).text);
    *total = (FileTally){.file_count = planned.file_count, .size_bytes = planned.size_bytes};
    ALLOC(source, 1, survey->arena, error);
    *source = (GarbageSource){.source = {.schema = schema, .split_count = 1, .open = open_garbage},
                              .survey = *survey,
                              .with_unknown = with_unknown};
    *out = &source->source;
    return STATUS_OK;
}

static Status commit_start(const VacuumSurvey *survey, const Vacuum *request, int64_t retention_ms,
                           const Settings *settings, Error *error)
{
    GarbageTally planned;
    Transaction start;
    CommitResult result;
    TRY(survey_count_garbage(&planned, survey, !request->lite, error));
    transaction_begin(&start, survey->table, VACUUM_START, survey->arena);
    TRY(transaction_parameter_bool(&start, "retentionCheckEnabled", settings->retention_check, error));
    TRY(transaction_parameter_number(&start, "defaultRetentionMillis",
                                     survey->table->properties.deleted_file_retention_ms, error));
    if (request->has_retention)
        TRY(transaction_parameter_number(&start, "specifiedRetentionMillis", retention_ms, error));
    TRY(transaction_metric(&start, "numFilesToDelete", planned.file_count, error));
    TRY(transaction_metric(&start, "sizeOfDataToDelete", planned.size_bytes, error));
    return transaction_commit(&start, &result, error);
}

static Status commit_end(const VacuumSurvey *survey, const Tally *deleted, bool is_complete, Error *error)
{
    const Snapshot *latest = NULL;
    Transaction end;
    CommitResult result;
    TRY(snapshot_refresh(&latest, survey->table, LATEST_VERSION, survey->arena, error));
    transaction_begin(&end, latest, VACUUM_END, survey->arena);
    TRY(transaction_parameter(&end, "status", is_complete ? "COMPLETED" : "FAILED", error));
    TRY(transaction_metric(&end, "numDeletedFiles", deleted->file_count, error));
    TRY(transaction_metric(&end, "numVacuumedDirectories", deleted->folder_count, error));
    return transaction_commit(&end, &result, error);
}

/* A RESTORE that commits before the start is seen by the survey; one that would commit after it sees the start. */
static Status sweep(FileTally *total, VacuumSurvey *survey, const Vacuum *request, int64_t retention_ms,
                    const Context *context, Error *error)
{
    Tally deleted = {0};
    /* Another writer, such as delta-rs, may have left them listing the files that are about to go. */
    if (survey->table->properties.symlink_manifests)
        TRY(manifests_write(survey->table, NULL, error));
    TRY(commit_start(survey, request, retention_ms, context->settings, error));
    Status status = survey_catch_up(survey, error);
    if (!status)
        status = delete_garbage(&deleted, survey, request, error);
    total->file_count += deleted.file_count;
    total->size_bytes += deleted.size_bytes;
    Error end_error;
    int64_t deadline_ms = context->runtime->deadline_ms;
    context->runtime->deadline_ms = 0; /* the end is logged however late it is */
    if (commit_end(survey, &deleted, !status, &end_error))
        runtime_notice(context->runtime, "the end of VACUUM could not be logged: %s", end_error.message);
    context->runtime->deadline_ms = deadline_ms;
    runtime_notice_outcome(context->runtime, !status, "deleted %s, %s", format_count(deleted.file_count, "file").text,
                           format_size(deleted.size_bytes).text);
    return status;
}

static Status count_found(FileTally *out, const VacuumSurvey *survey, Error *error)
{
    Arena *scratch = NULL;
    InventoryCursor found;
    *out = (FileTally){0};
    TRY(arena_child(&scratch, survey->arena, error));
    TRY(inventory_read(&found, &survey->inventory, scratch, error));
    while (found.file.path) {
        out->file_count++;
        out->size_bytes += found.file.size_bytes;
        TRY(inventory_next(&found, error));
    }
    arena_release(scratch);
    return STATUS_OK;
}

Status table_vacuum(Source **out, VacuumTotals *totals, const Snapshot *table, const Vacuum *request,
                    const Context *context, Arena *arena, Error *error)
{
    int64_t retention_ms = 0;
    VacuumSurvey survey;
    ResultBuilder *result = NULL;
    TRY(features_check(table, ACCESS_METADATA, error));
    TRY(choose_retention(&retention_ms, table, request, context->settings, error));
    if (context->settings->refuses_damaged_log)
        TRY(check_log(table, arena, error));
    TRY((request->lite ? survey_begin_lite : survey_begin)(&survey, table, clock_now_ms() - retention_ms, arena,
                                                           error));
    TRY(survey_spare_mirrored(&survey, !request->lite, error));
    if (!request->lite && retention_ms > table->properties.deleted_file_retention_ms && !survey.reaches_cutoff)
        return FAIL(error, STATUS_INVALID,
                    "the log no longer tells which files were removed in the last %g hours, so VACUUM can't be sure to "
                    "keep them. Retain less, or use VACUUM ... LITE, which deletes only what the log knows",
                    request->retain_hours);
    totals->retention_ms = retention_ms;
    TRY(count_found(&totals->found, &survey, error));
    TRY(result_new(&result, "path string", arena, error));
    result_string(result, table->table.path);
    TRY(result_finish(result, out, error));
    if (request->dry_run)
        return list_garbage(out, &totals->deleted, (*out)->schema, &survey, !request->lite, error);
    return sweep(&totals->deleted, &survey, request, retention_ms, context, error);
}
