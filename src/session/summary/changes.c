/* The summaries of the statements that change one table's files: a sentence, and then the table before and after. */
#include <inttypes.h>

#include "maintenance/vacuum/vacuum.h"
#include "optimize/optimize.h"
#include "session/summary/lookups.h"
#include "session/summary/statements.h"

static FileTally files_of(const Snapshot *table)
{
    return (FileTally){.file_count = (int64_t)table->files.count, .size_bytes = snapshot_size_bytes(table)};
}

/* NULL if the statement committed nothing, or if that version can't be loaded now. */
static const Snapshot *load_after(const FinishedStatement *done)
{
    const Snapshot *after = NULL;
    Error ignored;
    if (done->committed_version < 0)
        return NULL;
    return snapshot_refresh(&after, done->before, done->committed_version, done->arena, &ignored) ? NULL : after;
}

/* `deed` is such as "Compacted /data/sales", or for a dry run "Would compact /data/sales". */
static void put_headline(ResultSummary *summary, const FinishedStatement *done, const char *deed)
{
    const char *time = say_duration(summary, done->duration_ms);
    if (done->committed_version >= 0)
        summary_line(summary, "%s in %s, and committed version %" PRId64 ".", deed, time, done->committed_version);
    else
        summary_line(summary, "%s. It stays at version %" PRId64 " (checked in %s).", deed, done->before->version,
                     time);
}

static void put_pair(ResultSummary *summary, const char *label, const char *before, const char *after)
{
    summary_cell(summary, "%s", label);
    summary_cell(summary, "%s", before);
    summary_cell(summary, "%s", after);
    summary_end_row(summary);
}

static void put_comparison(ResultSummary *summary, FileTally before, FileTally after, bool dry_run)
{
    put_pair(summary, "", dry_run ? "now" : "before", dry_run ? "would be" : "after");
    put_pair(summary, "files", say_number(summary, before.file_count), say_number(summary, after.file_count));
    put_pair(summary, "size", say_size(summary, before.size_bytes), say_size(summary, after.size_bytes));
}

static void put_unchanged(ResultSummary *summary, const Snapshot *table, NamePathList keys)
{
    summary_fact(summary, "files", "%s", say_number(summary, (int64_t)table->files.count));
    summary_fact(summary, "size", "%s", say_size(summary, snapshot_size_bytes(table)));
    summarize_lookups(summary, table, NULL, keys);
}

/* OPTIMIZE and REORG */

static FileTally total_of(ResultPart metrics, const char *name)
{
    ResultPart sizes = part_of(metrics, name);
    return (FileTally){.file_count = part_integer(sizes, "totalFiles"), .size_bytes = part_integer(sizes, "totalSize")};
}

static const char *say_reasons(ResultSummary *summary, ResultPart metrics)
{
    static const char *const WORDS[REASON_COUNT] = {
        [REASON_UNCLUSTERED] = "not clustered yet",      [REASON_SMALL] = "small",
        [REASON_DELETED_ROWS] = "with deleted rows",     [REASON_OVERLAPPING] = "overlapping newer rows",
        [REASON_OTHER_KEYS] = "clustered by other keys", [REASON_REQUESTED] = "as asked",
    };
    const char *reasons = "";
    for (Reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++) {
        int64_t count =
            part_integer(part_of(part_of(metrics, "filesRemovedBreakdown"), reason_name(reason)), "numFiles");
        if (count)
            reasons = say_also(
                summary, reasons,
                say(summary, "%s %s", say_number(summary, count), WORDS[reason] ? WORDS[reason] : reason_name(reason)));
    }
    return reasons;
}

static const char *optimize_verb(const Statement *statement, ResultPart metrics)
{
    bool dry_run = statement->optimize.dry_run;
    if (statement->kind == STATEMENT_REORG)
        return dry_run ? "Would purge" : "Purged";
    if (part_of(metrics, "clusteringStats").vector)
        return dry_run ? "Would cluster" : "Clustered";
    if (part_of(metrics, "zOrderStats").vector)
        return dry_run ? "Would Z-order" : "Z-ordered";
    return dry_run ? "Would compact" : "Compacted";
}

void summarize_optimize(ResultSummary *summary, const FinishedStatement *done)
{
    const Optimize *request = &done->statement->optimize;
    NamePathList keys = request->zorder_by.count ? request->zorder_by : request->cluster_by;
    ResultPart metrics = part_of(finished_row(done, 0), "metrics");
    FileTally removed = total_of(metrics, "filesRemoved"), added = total_of(metrics, "filesAdded");
    const Snapshot *after = load_after(done);
    if (!removed.file_count) {
        const char *deed = done->committed_version < 0 ? "No file to rewrite in" : "Rewrote no file, but updated";
        put_headline(summary, done, say(summary, "%s %s", deed, done->path));
        put_unchanged(summary, after ? after : done->before, keys);
        if (done->details)
            summary_line(summary, "That is because %s.", (const char *)done->details);
        return;
    }

    /* Both sides are reckoned from one version, so that what other writers did meanwhile doesn't show as a change. */
    FileTally old = files_of(after ? after : done->before), new = old, *other = after ? &old : &new;
    int64_t sign = after ? -1 : 1;
    other->file_count += sign * (added.file_count - removed.file_count);
    other->size_bytes += sign * (added.size_bytes - removed.size_bytes);
    put_headline(summary, done, say(summary, "%s %s", optimize_verb(done->statement, metrics), done->path));
    put_comparison(summary, old, new, request->dry_run);
    summarize_lookups(summary, done->before, after, keys);

    int64_t purged = part_integer(part_of(metrics, "deletionVectorStats"), "numDeletionVectorRowsRemoved");
    summary_line(summary, "%s %s as %s%s: %s.", request->dry_run ? "Would rewrite" : "Rewrote",
                 say_files(summary, removed.file_count, removed.size_bytes), request->dry_run ? "about " : "",
                 say_files(summary, added.file_count, added.size_bytes), say_reasons(summary, metrics));
    if (purged)
        summary_line(summary, "%s %s.", request->dry_run ? "Would drop" : "Dropped",
                     say_count(summary, purged, "deleted row"));
}

/* The others */

void summarize_restore(ResultSummary *summary, const FinishedStatement *done)
{
    const Snapshot *target = done->details;
    ResultPart row = finished_row(done, 0);
    bool dry_run = done->statement->restore.dry_run;
    put_headline(
        summary, done,
        say(summary, "%s %s to version %" PRId64, dry_run ? "Would restore" : "Restored", done->path, target->version));
    put_comparison(summary, files_of(done->before), files_of(target), dry_run);
    summarize_lookups(summary, done->before, target, (NamePathList){0});
    summary_line(summary, "%s back %s, and %s out %s.", dry_run ? "Would bring" : "Brought",
                 say_files(summary, part_integer(row, "num_restored_files"), part_integer(row, "restored_files_size")),
                 dry_run ? "take" : "took",
                 say_files(summary, part_integer(row, "num_removed_files"), part_integer(row, "removed_files_size")));
}

void summarize_analyze(ResultSummary *summary, const FinishedStatement *done)
{
    ResultPart row = finished_row(done, 0);
    const Snapshot *after = load_after(done);
    int64_t analyzed = part_integer(row, "numFilesAnalyzed"), read = part_integer(row, "numFilesRead");
    put_headline(summary, done, say(summary, "%s %s", analyzed ? "Analyzed" : "No file to analyze in", done->path));
    if (after) {
        put_comparison(summary, files_of(done->before), files_of(after), false);
        summarize_lookups(summary, done->before, after, (NamePathList){0});
    } else {
        put_unchanged(summary, done->before, (NamePathList){0});
    }
    if (analyzed)
        summary_line(summary, "Gave statistics to %s: %s from the footer, and %s by reading the rows.",
                     say_count(summary, analyzed, "file"), say_number(summary, analyzed - read),
                     say_number(summary, read));
}

void summarize_vacuum(ResultSummary *summary, const FinishedStatement *done)
{
    const VacuumTotals *totals = done->details;
    bool dry_run = done->statement->vacuum.dry_run;
    FileTally live = files_of(done->before);
    FileTally found = totals->found;
    FileTally left = {.file_count = found.file_count - totals->deleted.file_count,
                      .size_bytes = found.size_bytes - totals->deleted.size_bytes};
    const char *deed = !dry_run ? "Vacuumed" : totals->deleted.file_count ? "Would vacuum" : "No file to delete in";
    put_headline(summary, done, say(summary, "%s %s", deed, done->path));
    if (!done->statement->vacuum.lite) /* which has not seen the whole folder */
        put_comparison(summary, found, left, dry_run);
    summary_line(summary, "%s %s. The table uses %s, and the retention is %g hours.",
                 dry_run ? "Would delete" : "Deleted",
                 say_files(summary, totals->deleted.file_count, totals->deleted.size_bytes),
                 say_files(summary, live.file_count, live.size_bytes), (double)totals->retention_ms / 3600000);
    if (!dry_run)
        return;
    size_t shown = MIN(done->rows.count, SUMMARY_ITEMS);
    for (size_t i = 0; i < shown; i++)
        summary_line(summary, "  %s", part_string(summary, finished_row(done, i), "path"));
    summary_more(summary, totals->deleted.file_count, (int64_t)shown);
}
