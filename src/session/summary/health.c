/* The summary of DESCRIBE HEALTH: the findings, each with the command that mends it, and then the main figures. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "session/summary/statements.h"

/* The program's own command if it has one for the statement, and else `shoal sql`. */
static void put_fix(ResultSummary *summary, const char *fix, const char *path, Arena *arena)
{
    static const struct {
        const char *verb, *clauses, *command, *flags;
    } SHORTHANDS[] = {
        {"OPTIMIZE", "", "optimize", ""},
        {"OPTIMIZE", " FULL", "optimize", " --full"},
        {"OPTIMIZE", " VORDER", "optimize", " --vorder"},
        {"OPTIMIZE", " FULL VORDER", "optimize", " --full --vorder"},
        {"VACUUM", "", "vacuum", ""},
    };
    Buffer quoted = buffer_on(arena->budget);
    buffer_append_backticked(&quoted, path);
    const char *name = say(summary, "delta.%.*s", TEXT_ARG(buffer_view(&quoted)));
    buffer_release(&quoted);
    for (size_t i = 0; i < COUNT_OF(SHORTHANDS); i++) {
        if (!strcmp(fix, say(summary, "%s %s%s", SHORTHANDS[i].verb, name, SHORTHANDS[i].clauses))) {
            summary_command(summary, SHORTHANDS[i].command, path, SHORTHANDS[i].flags);
            return;
        }
    }
    char keys[100] = ""; /* if they need no quotes */
    const char *start = say(summary, "OPTIMIZE %s WITH (clusterBy = '", name);
    if (text_starts_with(text_of(fix), start) && sscanf(fix + strlen(start), "%99[A-Za-z0-9_.,]", keys) == 1 &&
        !strcmp(fix, say(summary, "%s%s', unpartition = true)", start, keys)))
        summary_command(summary, "optimize", path, say(summary, " --cluster-by %s --unpartition", keys));
    else
        summary_command(summary, "sql", fix, "");
}

static void put_findings(ResultSummary *summary, ResultPart row, const char *path, Arena *arena)
{
    ResultPart findings = part_of(row, "findings");
    for (size_t i = 0; i < part_count(findings); i++) {
        ResultPart finding = part_item(findings, i);
        int64_t size_bytes = part_integer(finding, "rewriteBytes");
        const char *fix = part_string(summary, finding, "fix"), *kind = part_string(summary, finding, "kind");
        summary_item(summary, "%s.%s", part_string(summary, finding, "finding"),
                     *fix && size_bytes ? say(summary, " Mending that rewrites %s.", say_size(summary, size_bytes))
                                        : "");
        if (*fix)
            put_fix(summary, fix, path, arena);
        else if (!strcmp(kind, "unreadableFiles"))
            summary_command(summary, "check", path, "");
    }
}

static const char *say_findings(ResultSummary *summary, ResultPart row)
{
    size_t count = part_count(part_of(row, "findings"));
    return count ? say_count(summary, (int64_t)count, "finding") : "no findings";
}

static void put_sizes(ResultSummary *summary, ResultPart row)
{
    int64_t deleted = part_integer(row, "numDeletedRows"), partitions = part_integer(row, "numPartitions");
    summary_fact(summary, "files", "%s", say_number(summary, part_integer(row, "numFiles")));
    summary_fact(summary, "size", "%s", say_size(summary, part_integer(row, "sizeInBytes")));
    if (part_integer(row, "numFiles"))
        summary_fact(summary, "file size", "median %s, target %s",
                     say_size(summary, part_integer(part_of(row, "fileSizes"), "median")),
                     say_size(summary, part_integer(row, "targetFileSize")));
    if (part_of(row, "numRows").vector)
        summary_fact(summary, "rows", "%s%s", say_number(summary, part_integer(row, "numRows")),
                     deleted ? say(summary, ", and %s deleted", say_number(summary, deleted)) : "");
    if (partitions)
        summary_fact(summary, "partitions", "%s, median %s", say_number(summary, partitions),
                     say_size(summary, part_integer(part_of(row, "partitionSizes"), "median")));
}

static void put_keys(ResultSummary *summary, const FinishedStatement *done, ResultPart row)
{
    ResultPart keys = part_of(row, "keys");
    bool is_clustered = part_integer(row, "isClustered");
    const char *names = "", *whole = is_clustered && part_integer(row, "numPartitions") ? "its partition" : "the table";
    for (size_t i = 0; is_clustered && i < part_count(keys); i++)
        names = say_also(summary, names, part_string(summary, part_item(keys, i), "name"));
    if (*names)
        summary_fact(summary, "clustered by", "%s", names);
    summary_workload(summary, done);
    for (size_t i = 0; part_integer(row, "numFiles") && i < part_count(keys); i++) {
        ResultPart key = part_item(keys, i);
        summary_fact(summary, say(summary, "lookup on %s", part_string(summary, key, "name")), "%s, %s of %s",
                     say_count(summary, llround(part_double(key, "meanDepth")), "file"),
                     say_share(summary, part_double(key, "shareRead")), whole);
    }
}

static void summarize_table(ResultSummary *summary, const FinishedStatement *done)
{
    ResultPart row = finished_row(done, 0), engines = part_of(row, "shutOut");
    summary_line(summary, "Version %" PRId64 " of %s has %s.", part_integer(row, "version"), done->path,
                 say_findings(summary, row));
    put_findings(summary, row, done->path, done->arena);
    if (part_count(part_of(row, "findings")))
        summary_gap(summary);
    put_sizes(summary, row);
    put_keys(summary, done, row);
    for (size_t i = 0; i < part_count(engines); i++) {
        ResultPart engine = part_item(engines, i);
        summary_fact(summary, i ? "" : "shut out", "%s can't %s it (%s)", part_string(summary, engine, "engine"),
                     part_string(summary, engine, "cannot"), part_list(summary, engine, "features"));
    }
}

static bool needs_attention(ResultPart row)
{
    return part_count(part_of(row, "findings")) || part_of(row, "error").vector;
}

/* The tables under a folder come with the neediest first. Every one that failed is shown, wherever it comes. */
static void summarize_tables(ResultSummary *summary, const FinishedStatement *done)
{
    int64_t needy_count = 0, shown = 0;
    for (size_t i = 0; i < done->rows.count; i++)
        needy_count += needs_attention(finished_row(done, i));
    summary_line(summary, "Measured %s under %s in %s: %s %s attention.",
                 say_count(summary, (int64_t)done->rows.count, "table"), done->path,
                 say_duration(summary, done->duration_ms), needy_count ? say_number(summary, needy_count) : "none",
                 needy_count > 1 ? "need" : "needs");
    for (size_t i = 0; i < done->rows.count; i++) {
        ResultPart row = finished_row(done, i);
        const char *path = part_string(summary, row, "path"), *problem = part_string(summary, row, "error");
        if (!needs_attention(row) || (shown >= SUMMARY_ITEMS && !*problem))
            continue;
        shown++;
        summary_gap(summary);
        if (*problem) {
            summary_line(summary, "%s could not be measured.", path);
            summary_item(summary, "%s", problem);
            continue;
        }
        summary_line(summary, "%s, with %s, has %s.", path,
                     say_files(summary, part_integer(row, "numFiles"), part_integer(row, "sizeInBytes")),
                     say_findings(summary, row));
        put_findings(summary, row, path, done->arena);
    }
    summary_more(summary, needy_count, shown);
}

void summarize_health(ResultSummary *summary, const FinishedStatement *done)
{
    (type_find_field(done->rows.type, "path") < 0 ? summarize_table : summarize_tables)(summary, done);
}
