#include "session/summary/statements.h"

#include "delta/clustering.h"
#include "table/workload.h"

typedef void (*SummaryWriter)(ResultSummary *summary, const FinishedStatement *done);

static SummaryWriter summarizer_of(const Statement *statement)
{
    const Describe *describe = &statement->describe;
    switch (statement->kind) {
    case STATEMENT_OPTIMIZE:
    case STATEMENT_REORG:
        return summarize_optimize;
    case STATEMENT_RESTORE:
        return summarize_restore;
    case STATEMENT_ANALYZE:
        return summarize_analyze;
    case STATEMENT_VACUUM:
        return summarize_vacuum;
    case STATEMENT_CHECK:
        return summarize_check;
    case STATEMENT_CHECK_STORE:
        return summarize_doctor;
    case STATEMENT_ADVISE:
        return summarize_advice;
    case STATEMENT_MAINTAIN:
        return summarize_maintain;
    case STATEMENT_DESCRIBE:
        if (describe->kind == DESCRIBE_HEALTH)
            return describe->as_html ? NULL : summarize_health;
        return describe->kind == DESCRIBE_DETAIL    ? summarize_detail
               : describe->kind == DESCRIBE_HISTORY ? summarize_history
                                                    : NULL;
    default:
        return NULL;
    }
}

Status summarize_statement(Text *out, FinishedStatement done, Source *result, const TimeZone *zone, Runtime *runtime,
                           Error *error)
{
    SummaryWriter summarize = summarizer_of(done.statement);
    ResultSummary *summary = NULL;
    *out = (Text){0};
    if (!summarize)
        return STATUS_OK;
    if (done.statement->kind == STATEMENT_VACUUM) {
        Stream *stream = NULL;
        TRY(source_open_all(result, &stream, done.arena, error));
        TRY(stream->next(stream, &done.rows, done.arena, error));
    } else {
        TRY(source_collect(result, &done.rows, runtime, done.arena, error));
    }
    TRY(summary_new(&summary, zone, done.arena, error));
    summarize(summary, &done);
    return summary_finish(summary, out, error);
}

void summary_more(ResultSummary *summary, int64_t count, int64_t shown)
{
    if (count > shown)
        summary_line(summary, "  ... and %s more, which the full result lists (--verbose)",
                     say_number(summary, count - shown));
}

void summary_workload(ResultSummary *summary, const FinishedStatement *done)
{
    Clustering clustering;
    const TableWorkload *workload = NULL;
    Error ignored;
    if (clustering_read(&clustering, done->before, done->arena, &ignored) ||
        workload_read(&workload, done->before, &clustering.keys, true, done->arena, &ignored) || !workload)
        return;
    const char *names = "";
    for (size_t i = 0; i < workload->columns.count; i++)
        names = say_also(summary, names, workload->columns.items[i].dotted);
    summary_fact(summary, "cut by", "a workload that filters on %s", names);
}
