#include "session/query_logs.h"

#include "maintenance/maintain.h"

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

typedef struct {
    QueryLog *log;
    const ExprEnv *env;
    const char *root;
    bool is_wanted;
    pthread_mutex_t lock;
} SharedLog;

static Status find_shared(void *log, Workload *out, const Snapshot *table, Arena *arena, Error *error)
{
    SharedLog *shared = log;
    pthread_mutex_lock(&shared->lock);
    shared->is_wanted = true;
    Status status = query_log_workload(out, shared->log, table, !strcmp(table->table.path, shared->root), shared->env,
                                       arena, error);
    pthread_mutex_unlock(&shared->lock);
    return status;
}

Status run_maintain_with_log(Run *run, const char *root, const Statement *statement, Error *error)
{
    SharedLog *shared = NULL;
    ALLOC(shared, 1, run->arena, error);
    *shared = (SharedLog){.env = run->env, .root = root};
    TRY(arena_init_lock(&shared->lock, run->arena, error));
    TRY(run_read_query_log(&shared->log, run, &statement->log, error));
    TRY(maintain_tables(&run->result, root, &statement->maintain, (WorkloadFinder){.find = find_shared, .log = shared},
                        run->context, run->arena, error));
    if (shared->is_wanted)
        query_log_report(shared->log);
    else
        runtime_notice(run->context->runtime, "no table here has CLUSTER BY AUTO, so the query log was not used");
    return STATUS_OK;
}
