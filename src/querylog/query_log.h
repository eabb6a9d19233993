/* A log of queries from any engine, and what it asks of a table. docs/query-logs.md says what is understood. */
#pragma once

#include "expr/expr.h"
#include "optimize/advise/workload.h"
#include "sql/statement.h"
#include "table/context.h"

typedef struct QueryLog QueryLog;

/* Fails only if the options are wrong, or no file of the log can be read. */
MUST_CHECK Status query_log_read(QueryLog **out, const QueryLogName *name, const Context *context, Arena *arena,
                                 Error *error);
/* `is_alone` is as for run_find_workload. The workload is in `arena`, and borrows nothing. One thread at a time may
 * call this.
 */
MUST_CHECK Status query_log_workload(Workload *out, QueryLog *log, const Snapshot *table, bool is_alone,
                                     const ExprEnv *env, Arena *arena, Error *error);
/* Gives notices of what has been skipped or sampled. */
void query_log_report(const QueryLog *log);
