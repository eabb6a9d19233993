/* Running a statement again: after a conflict with another writer, for as long as table/reruns.h says, and once on a
 * single thread if it ran out of memory on several.
 */
#include "session/execution.h"
#include "store/router/router.h"
#include "table/reruns.h"

/* Such a statement so seldom needs its rows again that a stream's aren't worth keeping. */
static bool only_adds(const Statement *statement)
{
    if (statement->kind == STATEMENT_CREATE_TABLE)
        return !statement->create.or_replace;
    return statement->kind == STATEMENT_INSERT && !statement->insert.overwrite && !statement->insert.replace_where;
}

static bool is_spent_stream(Status status, const Error *error)
{
    return status && error->error_class && !strcmp(error->error_class, STREAM_IS_SPENT);
}

static Status run_once(Run *run, Handler handler, const Statement *statement, Error *error)
{
    TRY(planner_define(&run->planner, &statement->with, error));
    return handler(run, statement, error);
}

static Status run_past_conflicts(Execution *execution, Handler handler, const Statement *statement, Error *error)
{
    /* The later a RESTORE commits, the more it undoes. It also conflicts for good with a VACUUM that was killed. */
    Reruns reruns = {
        .context = &execution->context, .subject = statement->verb, .is_brief = statement->kind == STATEMENT_RESTORE};
    execution->streams.keeps_rows = reruns_are_allowed(&execution->settings) && !only_adds(statement);
    Status status = run_once(&execution->run, handler, statement, error);
    while (status == STATUS_CONFLICT) {
        Error conflict = *error;
        TRY(reruns_wait(&reruns, error));
        router_end(execution->store->router); /* a source file may have changed since it was read ahead */
        execution_begin_run(execution);
        status = run_once(&execution->run, handler, statement, error);
        if (is_spent_stream(status, error))
            return (*error = conflict).status;
    }
    return status;
}

/* The pool runs fewer threads when memory is short, but it goes by what earlier work needed. If some rows then need far
 * more, several threads may reach the ceiling where one would not. This is safe only if nothing was committed. A commit
 * whose outcome is in doubt never fails with STATUS_NO_MEMORY (delta/commit.c).
 */
static Status run_again_alone(Execution *execution, Handler handler, const Statement *statement, Error *error)
{
    Error shortage = *error;
    runtime_notice(&execution->runtime, "%s ran out of memory on several threads; running it again on one",
                   statement->verb);
    snapshot_cache_clear(execution->store->snapshots);
    execution_begin_run(execution);
    pool_resize(execution->runtime.pool, 1);
    Status status = run_past_conflicts(execution, handler, statement, error);
    if (is_spent_stream(status, error))
        status = (*error = shortage).status;
    return status;
}

Status execution_run_and_rerun(Execution *execution, Handler handler, const Statement *statement, Error *error)
{
    Runtime *runtime = &execution->runtime;
    size_t refusal_count = budget_refusal_count(runtime->budget);
    Status status = run_past_conflicts(execution, handler, statement, error);
    if (status == STATUS_NO_MEMORY && budget_refusal_count(runtime->budget) > refusal_count &&
        runtime->committed_version < 0 && pool_thread_count(runtime->pool) > 1)
        status = run_again_alone(execution, handler, statement, error);
    return status;
}
