#include "session/query_logs.h"

Status run_read_query_log(QueryLog **out, Run *run, const QueryLogName *name, Error *error)
{
    return query_log_read(out, name, run->context, run->arena, error);
}

Status run_find_workload(Workload *out, Run *run, QueryLog *log, const Snapshot *table, bool is_alone, Error *error)
{
    return query_log_workload(out, log, table, is_alone, run->env, run->arena, error);
}

void run_report_query_log(Run *run, const QueryLog *log)
{
    (void)run;
    query_log_report(log);
}
