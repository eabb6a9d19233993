/* The summary of MAINTAIN: how many tables had each outcome, a line for each that was not simply healthy, the totals,
 * and the failures.
 */
#include <inttypes.h>

#include "session/summary/statements.h"

static const struct {
    const char *name, *words;
} OUTCOMES[] = {
    {"optimized", "optimized"},   {"partlyOptimized", "partly optimized"},
    {"planned", "to optimize"},   {"partlyPlanned", "to optimize in part"},
    {"healthy", "healthy"},       {"overBudget", "over budget"},
    {"outOfTime", "out of time"}, {"optedOut", "opted out"},
    {"shortcut", "passed over"},  {"busy", "busy"},
    {"failed", "failed"},
};

static const char *say_outcome(ResultSummary *summary, ResultPart row)
{
    const char *name = part_string(summary, row, "outcome");
    for (size_t i = 0; i < COUNT_OF(OUTCOMES); i++)
        if (!strcmp(name, OUTCOMES[i].name))
            return OUTCOMES[i].words;
    return name;
}

static const char *say_outcomes(ResultSummary *summary, const FinishedStatement *done)
{
    int64_t counts[COUNT_OF(OUTCOMES)] = {0};
    const char *list = "";
    for (size_t row = 0; row < done->rows.count; row++) {
        const char *words = say_outcome(summary, finished_row(done, row));
        for (size_t i = 0; i < COUNT_OF(OUTCOMES); i++)
            counts[i] += words == OUTCOMES[i].words;
    }
    for (size_t i = 0; i < COUNT_OF(OUTCOMES); i++)
        if (counts[i])
            list = say_also(summary, list, say(summary, "%s %s", say_number(summary, counts[i]), OUTCOMES[i].words));
    return list;
}

/* Empty if the table needed nothing. */
static const char *say_work(ResultSummary *summary, ResultPart row, bool dry_run)
{
    const char *work = "";
    int64_t planned = part_integer(row, "numFiles"), removed = part_integer(row, "numFilesRemoved");
    const char *chosen = say_files(summary, planned, part_integer(row, "rewriteBytes"));
    int64_t analyzed = part_integer(row, "numFilesAnalyzed"), vacuumed = part_integer(row, "numFilesVacuumed");
    if (removed) /* which is less than was planned after a conflict, or when the time ran out */
        work = say(summary, "%s became %s", removed == planned ? chosen : say_count(summary, removed, "file"),
                   say_files(summary, part_integer(row, "numFilesAdded"), part_integer(row, "numBytesAdded")));
    else if (planned)
        work = say(summary, "%s to rewrite", chosen);
    if (analyzed)
        work =
            say_also(summary, work,
                     say(summary, "%s %s", say_count(summary, analyzed, "file"), dry_run ? "to analyze" : "analyzed"));
    if (vacuumed)
        work = say_also(summary, work,
                        say(summary, "%s %s", say_files(summary, vacuumed, part_integer(row, "numBytesVacuumed")),
                            dry_run ? "to vacuum" : "vacuumed"));
    return work;
}

/* A row of its own, under the table's work. */
static void put_lookup(ResultSummary *summary, ResultPart row)
{
    enum { COLUMNS_BEFORE_WORK = 4 };
    int64_t before = part_integer(row, "lookupFilesBefore"), after = part_integer(row, "lookupFilesAfter");
    if (!before || !after)
        return;
    for (int i = 0; i < COLUMNS_BEFORE_WORK; i++)
        summary_cell(summary, "%s", "");
    summary_cell(summary, "lookup: was %s, now %s", say_files(summary, before, part_integer(row, "lookupBytesBefore")),
                 say_files(summary, after, part_integer(row, "lookupBytesAfter")));
    summary_end_row(summary);
}

static const char *short_path(const char *path, const char *root)
{
    size_t size = strlen(root);
    return !strncmp(path, root, size) && path[size] == '/' ? path + size + 1 : path;
}

static void put_tables(ResultSummary *summary, const FinishedStatement *done)
{
    bool dry_run = done->statement->maintain.dry_run;
    int64_t count = 0;
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart row = finished_row(done, i);
        const char *outcome = say_outcome(summary, row), *work = say_work(summary, row, dry_run);
        if (part_of(row, "error").vector || (!*work && !strcmp(outcome, "healthy")) || count++ >= SUMMARY_ITEMS)
            continue;
        summary_cell(summary, "%s", short_path(part_string(summary, row, "path"), done->path));
        summary_cell(summary, "%s", outcome);
        summary_cell(summary, "%s",
                     part_of(row, "version").vector ? say(summary, "version %" PRId64, part_integer(row, "version"))
                                                    : "");
        if (!dry_run)
            summary_right_cell(summary, "%s", *work ? say_duration(summary, part_integer(row, "durationMs")) : "");
        summary_cell(summary, "%s", work);
        summary_end_row(summary);
        put_lookup(summary, row);
    }
    summary_more(summary, count, SUMMARY_ITEMS);
}

static int64_t sum_of(const FinishedStatement *done, const char *column)
{
    int64_t sum = 0;
    for (size_t i = 0; i < done->rows.count; i++)
        sum += part_integer(finished_row(done, i), column);
    return sum;
}

void summarize_maintain(ResultSummary *summary, const FinishedStatement *done)
{
    const Maintain *request = &done->statement->maintain;
    summary_line(summary, "%s %s under %s in %s%s: %s.", request->dry_run ? "Planned" : "Maintained",
                 say_count(summary, (int64_t)done->rows.count, "table"), done->path,
                 say_duration(summary, done->duration_ms), request->dry_run ? ", and changed nothing" : "",
                 say_outcomes(summary, done));
    put_tables(summary, done);
    int64_t removed = sum_of(done, "numFilesRemoved"), vacuumed = sum_of(done, "numFilesVacuumed");
    if (removed)
        summary_line(summary, "Rewrote %s as %s.", say_count(summary, removed, "file"),
                     say_files(summary, sum_of(done, "numFilesAdded"), sum_of(done, "numBytesAdded")));
    if (request->vacuums)
        summary_line(summary, "%s %s.", request->dry_run ? "Would vacuum" : "Vacuumed",
                     say_files(summary, vacuumed, sum_of(done, "numBytesVacuumed")));
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart row = finished_row(done, i);
        if (!part_of(row, "error").vector)
            continue;
        summary_line(summary, "%s failed.", part_string(summary, row, "path"));
        summary_item(summary, "%s", part_string(summary, row, "error"));
    }
}
