#include "table/table_loop.h"

#include "base/system.h"

/* Rather than give a table less than this, fewer run at once. */
#define LEAST_SHARE_BYTES (32 * MIB)
/* That hides the wait for a request to a bucket, or for a disk to sync a small file. */
enum { WAITING_LANES = 16 };

void table_job_pass_over(TableJob *job, const char *shortcut, Runtime *runtime)
{
    runtime_notice(runtime, "passed over %s, since %s is a OneLake shortcut", job->table.path, shortcut);
    job->outcome = "shortcut";
}

static void free_pool(void *pool)
{
    pool_free(pool);
}

static Status divide_machine(TableLoop *loop, Error *error)
{
    Runtime *runtime = loop->context->runtime;
    size_t available_bytes = budget_available(runtime->budget), thread_count = pool_thread_count(runtime->pool);
    size_t most = MAX(available_bytes / LEAST_SHARE_BYTES, 1);
    loop->lanes[PACE_SMALL] = MIN(thread_count, most);
    loop->lanes[PACE_WAITING] = MIN(MAX(thread_count, WAITING_LANES), most);
    loop->share_bytes = available_bytes / loop->lanes[PACE_SMALL];
    loop->pools[PACE_SMALL] = loop->pools[PACE_WAITING] = runtime->pool;
    if (loop->lanes[PACE_WAITING] <= thread_count)
        return STATUS_OK;
    NEED(loop->pools[PACE_WAITING] = pool_new(loop->lanes[PACE_WAITING]), loop->arena, error);
    pool_set_budget(loop->pools[PACE_WAITING], runtime->budget);
    return arena_defer(loop->arena, free_pool, loop->pools[PACE_WAITING], error);
}

Status table_loop_begin(TableLoop **out, TableJobList *jobs, size_t job_bytes, const char *root,
                        const TableFilter *filter, const Context *context, Arena *arena, Error *error)
{
    DeltaTable top = context_table(context, root);
    FoundTableList tables;
    ASSERT(job_bytes >= sizeof(TableJob));
    TRY(find_tables(&tables, &top, filter, arena, error));
    Pace pace = store_traits(context->store, root)->parallel_requests > 1 ? PACE_WAITING : PACE_SMALL;
    *jobs = (TableJobList){0};
    for (size_t i = 0; i < tables.count; i++) {
        TableJob *job = NULL;
        NEED(job = arena_alloc_zeroed(arena, 1, job_bytes), arena, error);
        *job = (TableJob){.table = tables.items[i], .pace = pace, .version = -1};
        if (job->table.shortcut)
            table_job_pass_over(job, job->table.shortcut, context->runtime);
        PUSH(*jobs, arena, error, job);
    }
    ALLOC(*out, 1, arena, error);
    **out = (TableLoop){.context = context, .arena = arena};
    TRY(arena_init_lock(&(*out)->lock, arena, error));
    return divide_machine(*out, error);
}

/* Neighbouring jobs that run side by side, or a single one. */
typedef struct {
    TableLoop *loop;
    TableWork work;
    void *caller;
    TableJob **jobs;
    size_t share_bytes; /* 0 when they run one at a time */
} JobGroup;

/* Neither the deadline nor losing to another writer is a failure: the next run will see what is left. */
static Status store_failure(TableJob *job, Status status, TableLoop *loop, Error *error)
{
    pthread_mutex_lock(&loop->lock);
    job->problem = arena_strdup(loop->arena, error->message);
    pthread_mutex_unlock(&loop->lock);
    NEED(job->problem, loop->arena, error);
    job->has_failed = status != STATUS_CONFLICT && status != STATUS_CANCELLED;
    job->outcome = job->has_failed ? "failed" : status == STATUS_CONFLICT ? "busy" : "outOfTime";
    job->error_class = error->error_class;
    return STATUS_OK;
}

static Status run_job(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const JobGroup *group = context;
    TableLoop *loop = group->loop;
    TableJob *job = group->jobs[item];
    Runtime *statement = loop->context->runtime, runtime;
    TRY(runtime_check(statement, error));
    runtime_init_for_table(&runtime, statement, job->table.path);
    runtime.deadline_ms = loop->deadline_ms;
    runtime.share_bytes = group->share_bytes;
    Context own = *loop->context;
    own.runtime = &runtime;
    DeltaTable table = context_table(&own, job->table.path);
    Arena scratch = arena_on(runtime.budget);
    TableTurn turn = {.caller = group->caller, .job = job, .table = &table, .context = &own, .scratch = &scratch};

    int64_t start_us = clock_now_us();
    Status status = runtime_check(&runtime, error);
    if (!status)
        status = group->work(&turn, error);
    arena_release(&scratch);
    job->duration_us += MAX(clock_now_us() - start_us, 0);
    job->version = MAX(job->version, runtime.committed_version);
    if (runtime.committed_version >= 0) /* so that an error of the statement says that work is committed */
        statement->committed_version = runtime.committed_version;

    if (status == STATUS_NO_MEMORY && group->share_bytes) {
        job->pace = PACE_ALONE;
        return STATUS_OK;
    }
    if (status == STATUS_CANCELLED && (!runtime_is_past_deadline(&runtime) || runtime_check(statement, error))) {
        runtime_report(&runtime, (RuntimeEvent){.kind = EVENT_TABLE, .text = "cancelled"});
        return status;
    }
    if (status)
        TRY(store_failure(job, status, loop, error));
    if (job->outcome)
        runtime_report(
            &runtime,
            (RuntimeEvent){.kind = EVENT_TABLE, .text = job->outcome, .error = job->has_failed ? error : NULL});
    runtime_advance(statement, 1);
    return STATUS_OK;
}

static Status run_group(JobGroup group, size_t count, Error *error)
{
    TableLoop *loop = group.loop;
    Pace pace = group.jobs[0]->pace;
    bool is_shared = pace != PACE_ALONE && count > 1 && loop->lanes[pace] > 1;
    if (is_shared) {
        group.share_bytes = loop->share_bytes;
        TRY(pool_run(loop->pools[pace], count, loop->lanes[pace], run_job, &group, error));
        group.share_bytes = 0;
    }
    for (size_t i = 0; i < count; i++)
        if (!is_shared || group.jobs[i]->pace == PACE_ALONE)
            TRY(run_job(&group, i, 0, error));
    return STATUS_OK;
}

Status table_loop_run(TableLoop *loop, const char *stage, TableJobList jobs, TableWork work, void *caller, Error *error)
{
    TableJobList open = {0};
    for (size_t i = 0; i < jobs.count; i++)
        if (!jobs.items[i]->outcome)
            PUSH(open, loop->arena, error, jobs.items[i]);
    if (open.count)
        runtime_begin_stage(loop->context->runtime, stage, open.count);
    Status status = STATUS_OK;
    for (size_t first = 0, end = 0; !status && first < open.count; first = end) {
        while (end < open.count && open.items[end]->pace == open.items[first]->pace)
            end++;
        JobGroup group = {.loop = loop, .work = work, .caller = caller, .jobs = &open.items[first]};
        status = run_group(group, end - first, error);
    }
    if (loop->pools[PACE_WAITING] != loop->context->runtime->pool)
        pool_stop_workers(loop->pools[PACE_WAITING]);
    return status;
}
