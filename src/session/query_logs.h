/* The query log that an ADVISE, an OPTIMIZE or a MAINTAIN names. */
#pragma once

#include "querylog/query_log.h"
#include "session/run.h"

/* Reads the log once, for any number of tables. */
MUST_CHECK Status run_read_query_log(QueryLog **out, Run *run, const QueryLogName *name, Error *error);
/* What the log asks of one table. `is_alone` says that the statement is about this table only, so that bare filters
 * are meant for it, and so is a SELECT from any one table if the log never names this one.
 */
MUST_CHECK Status run_find_workload(Workload *out, Run *run, QueryLog *log, const Snapshot *table, bool is_alone,
                                    Error *error);
/* Gives notices of what was skipped or sampled, with examples. Call it once, after the last run_find_workload. */
void run_report_query_log(Run *run, const QueryLog *log);

MUST_CHECK Status run_describe_workload(Run *run, const Statement *statement, Error *error);
MUST_CHECK Status run_maintain_with_log(Run *run, const char *root, const Statement *statement, Error *error);
