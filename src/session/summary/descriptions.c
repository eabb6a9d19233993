/* The summaries of DESCRIBE DETAIL, DESCRIBE HISTORY and CHECK TABLE. */
#include <inttypes.h>

#include "session/summary/statements.h"
#include "table/workload.h"

static void put_unless_empty(ResultSummary *summary, const char *label, const char *text)
{
    if (*text)
        summary_fact(summary, label, "%s", text);
}

void summarize_detail(ResultSummary *summary, const FinishedStatement *done)
{
    ResultPart row = finished_row(done, 0), properties = part_of(row, "properties");
    summary_line(summary, "%s is at version %" PRId64 ", of %s.", part_string(summary, row, "location"),
                 done->before->version, say_time(summary, part_integer(row, "lastModified")));
    put_unless_empty(summary, "name", part_string(summary, row, "name"));
    put_unless_empty(summary, "comment", part_string(summary, row, "description"));
    summary_fact(summary, "files", "%s", say_number(summary, part_integer(row, "numFiles")));
    summary_fact(summary, "size", "%s", say_size(summary, part_integer(row, "sizeInBytes")));
    put_unless_empty(summary, "partitioned by", part_list(summary, row, "partitionColumns"));
    put_unless_empty(summary, "clustered by", part_list(summary, row, "clusteringColumns"));
    summary_workload(summary, done);
    summary_fact(summary, "protocol", "reader %" PRId64 ", writer %" PRId64, part_integer(row, "minReaderVersion"),
                 part_integer(row, "minWriterVersion"));
    put_unless_empty(summary, "features", part_list(summary, row, "tableFeatures"));
    for (size_t i = 0; i < part_count(properties); i++) {
        const char *key = part_string(summary, part_item(properties, i), NULL);
        const char *value = part_string(summary, properties, key);
        if (!strcmp(key, PROPERTY_CLUSTERING_WORKLOAD))
            value = say(summary, "(%s of JSON)", say_size(summary, (int64_t)strlen(value)));
        summary_fact(summary, i ? "" : "properties", "%s = %s", key, value);
    }
}

/* Operations and engines name the same figure differently. The first name that a commit has is taken. */
static const struct {
    const char *noun, *verb;
    const char *names[8];
} METRICS[] = {
    {"row", "inserted", {"numTargetRowsInserted", "num_target_rows_inserted", "numOutputRows", "num_added_rows"}},
    {"row", "updated", {"numTargetRowsUpdated", "num_target_rows_updated", "numUpdatedRows", "num_updated_rows"}},
    {"row", "deleted", {"numTargetRowsDeleted", "num_target_rows_deleted", "numDeletedRows", "num_deleted_rows"}},
    {"file",
     "added",
     {"numTargetFilesAdded", "num_target_files_added", "numAddedFiles", "num_added_files", "numFilesAdded", "numFiles",
      "numCopiedFiles", "numConvertedFiles"}},
    {"file", "restored", {"numRestoredFiles", "numRestoredFile"}},
    {"file",
     "removed",
     {"numTargetFilesRemoved", "num_target_files_removed", "numRemovedFiles", "num_removed_files", "numFilesRemoved",
      "numRemovedFile"}},
    {"file", "analyzed", {"numAnalyzedFiles"}},
    {"file", "to delete", {"numFilesToDelete"}},
    {"file", "deleted", {"numDeletedFiles"}},
};

/* "1 row inserted, 2 updated, 3 files added" */
static const char *say_changes(ResultSummary *summary, ResultPart metrics)
{
    const char *changes = "", *said_noun = "";
    for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
        ResultPart figure = {0};
        for (size_t k = 0; k < COUNT_OF(METRICS[i].names) && METRICS[i].names[k] && !figure.vector; k++)
            figure = part_of(metrics, METRICS[i].names[k]);
        int64_t count = part_integer(figure, NULL);
        if (count <= 0)
            continue;
        const char *amount = strcmp(said_noun, METRICS[i].noun) ? say_count(summary, count, METRICS[i].noun)
                                                                : say_number(summary, count);
        changes = say_also(summary, changes, say(summary, "%s %s", amount, METRICS[i].verb));
        said_noun = METRICS[i].noun;
    }
    return changes;
}

/* The first word of "Apache-Spark/3.5.1 Delta-Lake/3.2.0" or "delta-rs:py-1.0.2", without the version. */
static const char *say_engine(ResultSummary *summary, ResultPart commit)
{
    const char *engine = part_string(summary, commit, "engineInfo");
    return say(summary, "%.*s", (int)strcspn(engine, "/: "), engine);
}

void summarize_history(ResultSummary *summary, const FinishedStatement *done)
{
    static const char *const HEADINGS[] = {"version", "time", "operation", "engine", "changes"};
    for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
        summary_cell(summary, "%s", HEADINGS[i]);
    summary_end_row(summary);
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart commit = finished_row(done, i), parameters = part_of(commit, "operationParameters");
        const char *operation = part_string(summary, commit, "operation");
        const char *changes = say_changes(summary, part_of(commit, "operationMetrics"));
        const char *note = part_string(summary, commit, "userMetadata");
        if (!strcmp(operation, "RESTORE") && part_of(parameters, "version").vector)
            changes =
                say_also(summary, say(summary, "to version %s", part_string(summary, parameters, "version")), changes);
        summary_right_cell(summary, "%" PRId64, part_integer(commit, "version"));
        summary_cell(summary, "%s", say_time(summary, part_integer(commit, "timestamp")));
        summary_cell(summary, "%s", operation);
        summary_cell(summary, "%s", say_engine(summary, commit));
        summary_cell(summary, "%s", say_also(summary, changes, *note ? say(summary, "\"%s\"", note) : ""));
        summary_end_row(summary);
    }
}

void summarize_check(ResultSummary *summary, const FinishedStatement *done)
{
    ResultPart row = finished_row(done, 0), problems = part_of(row, "problems");
    size_t count = part_count(problems), shown = MIN(count, SUMMARY_ITEMS);
    summary_line(summary, "Checked version %" PRId64 " of %s in %s: %s.", part_integer(row, "version"), done->path,
                 say_duration(summary, done->duration_ms), count ? part_string(summary, row, "error") : "no problems");
    for (size_t i = 0; i < shown; i++)
        summary_item(summary, "%s: %s", part_string(summary, part_item(problems, i), "path"),
                     part_string(summary, part_item(problems, i), "problem"));
    summary_more(summary, (int64_t)count, (int64_t)shown);
    summary_fact(summary, "files", "%s", say_number(summary, part_integer(row, "numFiles")));
    summary_fact(summary, "size", "%s", say_size(summary, part_integer(row, "sizeInBytes")));
    summary_fact(summary, count ? "sound rows" : "rows", "%s", say_number(summary, part_integer(row, "numRows")));
}
