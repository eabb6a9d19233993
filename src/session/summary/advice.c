/* The summary of ADVISE. */
#include <inttypes.h>

#include "session/summary/statements.h"

enum { SHOWN_KEY_SETS = 5, SHOWN_SLOWER = 5 };

static const char *say_action(ResultSummary *summary, ResultPart advice)
{
    const char *action = part_string(summary, advice, "action");
    if (!strcmp(action, "cluster"))
        return say(summary, "cluster it by %s", part_list(summary, advice, "keys"));
    if (!strcmp(action, "workloadCuts"))
        return "cut it by these queries";
    if (!strcmp(action, "index"))
        return "leave its rows in their order, and index them";
    return part_integer(advice, "numQueries") ? "leave it as it is, since no other layout would be clearly better"
                                              : "leave it as it is, since none of the queries reads it";
}

static void put_list(ResultSummary *summary, const char *label, ResultPart advice, const char *name)
{
    if (part_count(part_of(advice, name)))
        summary_fact(summary, label, "%s", part_list(summary, advice, name));
}

static const char *say_bytes_change(ResultSummary *summary, ResultPart cost)
{
    return say(summary, "%s, now %s", say_size(summary, part_integer(cost, "queryBytes")),
               say_size(summary, part_integer(cost, "queryBytesNow")));
}

static void put_changes(ResultSummary *summary, ResultPart row)
{
    ResultPart advice = part_of(row, "advice"), slower = part_of(advice, "slower");
    ResultPart statements = part_of(advice, "statements");
    put_list(summary, "ranked keys", advice, "ranked");
    put_list(summary, "bloom filters on", advice, "bloomFilterColumns");
    put_list(summary, "statistics on", advice, "statisticsColumns");
    if (part_integer(advice, "targetFileSize"))
        summary_fact(summary, "file size", "%s", say_size(summary, part_integer(advice, "targetFileSize")));
    summary_fact(
        summary, "files that a query opens", "%s of %s, now %s", say_share(summary, part_double(advice, "shareRead")),
        say_number(summary, part_integer(advice, "numFiles")), say_share(summary, part_double(row, "shareReadNow")));
    if (part_integer(advice, "queriesToRepay")) {
        summary_fact(summary, "bytes that it reads", "about %s", say_bytes_change(summary, advice));
        summary_fact(summary, "queries to repay the rewrite", "about %s",
                     say_number(summary, part_integer(advice, "queriesToRepay")));
    }
    size_t shown = MIN(part_count(slower), SHOWN_SLOWER);
    summary_line(summary,
                 shown ? "These queries, and others like them, would get slower:" : "No query would get slower.");
    for (size_t i = 0; i < shown; i++) {
        ResultPart query = part_item(slower, i);
        summary_item(summary, "Query %" PRId64 " would read %s: %s", part_integer(query, "query"),
                     say_bytes_change(summary, query), part_string(summary, query, "example"));
    }
    summary_more(summary, part_integer(advice, "numSlower"), (int64_t)shown);
    summary_line(summary, "To apply this, give `shoal sql` these statements:");
    for (size_t i = 0; i < part_count(statements); i++)
        summary_line(summary, "  %s;", part_string(summary, part_item(statements, i), NULL));
}

static void put_key_sets(ResultSummary *summary, const FinishedStatement *done)
{
    size_t shown = MIN(done->rows.count, SHOWN_KEY_SETS);
    summary_gap(summary);
    summary_line(summary, "With keys alone, a query would open this share of the files:");
    for (size_t i = 0; i < shown; i++) {
        summary_right_cell(summary, "%s", say_share(summary, part_double(finished_row(done, i), "shareRead")));
        summary_cell(summary, "%s", part_list(summary, finished_row(done, i), "keys"));
        summary_end_row(summary);
    }
    summary_more(summary, (int64_t)done->rows.count, (int64_t)shown);
}

void summarize_advice(ResultSummary *summary, const FinishedStatement *done)
{
    bool is_under = done->statement->advise.is_under, is_long = false;
    for (size_t i = 0; i < (is_under ? done->rows.count : 1); i++) {
        ResultPart row = finished_row(done, i), advice = part_of(row, "advice");
        bool has_changes = part_count(part_of(advice, "statements")) > 0;
        if (i && (is_long || has_changes))
            summary_gap(summary);
        is_long = has_changes;
        if (advice.vector)
            summary_line(summary, "%s: %s.", part_string(summary, row, "path"), say_action(summary, advice));
        else
            summary_line(summary, "%s failed: %s", part_string(summary, row, "path"),
                         part_string(summary, row, "error"));
        if (has_changes)
            put_changes(summary, row);
    }
    if (!is_under && part_count(part_of(finished_row(done, 0), "keys")))
        put_key_sets(summary, done);
}
