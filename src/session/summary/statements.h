/* The summary of each kind of statement that has one. statements.c says which kind has which. */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"
#include "session/summary/summary.h"
#include "sql/statement.h"

/* A statement that has succeeded, with what its rows leave out. */
typedef struct {
    const Statement *statement;
    const char *path;          /* of its table, or of the folder of its tables */
    const Snapshot *before;    /* the table as the statement found it; NULL if it loaded none */
    const void *details;       /* what its handler left in Run.details */
    int64_t committed_version; /* the last that it made; -1 for none */
    int64_t duration_ms;
    Vector rows; /* its result. Of VACUUM's, which may be long, only the first batch */
    Arena *arena;
} FinishedStatement;

/* A list in a summary stops after this many items, and says how many more the full result has. */
enum { SUMMARY_ITEMS = 20 };

static inline ResultPart finished_row(const FinishedStatement *done, size_t row)
{
    return (ResultPart){.vector = &done->rows, .row = row};
}

/* out->data is NULL if this kind of statement has no summary. It fills in done.rows, from `result`. */
MUST_CHECK Status summarize_statement(Text *out, FinishedStatement done, Source *result, const TimeZone *zone,
                                      Runtime *runtime, Error *error);
/* Ends a list that has shown `shown` of `count` items. */
void summary_more(ResultSummary *summary, int64_t count, int64_t shown);

/* A fact that names the columns of the workload that the table is cut by, if it is. */
void summary_workload(ResultSummary *summary, const FinishedStatement *done);

/* changes.c. OPTIMIZE's details are its plan's idle_cause, RESTORE's are the Snapshot that it went back to, and
 * VACUUM's are its VacuumTotals.
 */
void summarize_optimize(ResultSummary *summary, const FinishedStatement *done);
void summarize_restore(ResultSummary *summary, const FinishedStatement *done);
void summarize_analyze(ResultSummary *summary, const FinishedStatement *done);
void summarize_vacuum(ResultSummary *summary, const FinishedStatement *done);
/* descriptions.c */
void summarize_detail(ResultSummary *summary, const FinishedStatement *done);
void summarize_history(ResultSummary *summary, const FinishedStatement *done);
void summarize_check(ResultSummary *summary, const FinishedStatement *done);
/* doctor.c */
void summarize_doctor(ResultSummary *summary, const FinishedStatement *done);
/* advice.c */
void summarize_advice(ResultSummary *summary, const FinishedStatement *done);
/* health.c */
void summarize_health(ResultSummary *summary, const FinishedStatement *done);
/* maintain.c */
void summarize_maintain(ResultSummary *summary, const FinishedStatement *done);
