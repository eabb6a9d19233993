#include "session/execution.h"

#include "base/system.h"
#include "session/query_logs.h"
#include "session/summary/statements.h"
#include "store/path.h"

static bool find_parameter(void *context, const char *name, Vector *out)
{
    Run *run = context;
    Entry *entry = catalog_find(&run->session->catalog, ENTRY_PARAMETER, name);
    Error ignored;
    if (!entry || entry_hold(entry, run->arena, &ignored))
        return false;
    *out = entry->parameter;
    return true;
}

static Status plan_subquery(void *context, const Expr *expr, Subquery **out, Error *error)
{
    Run *run = context;
    return planner_subquery(out, &run->planner, expr, error);
}

static Status load_table(void *loader, const TableName *table, const AsOf *as_of, const Snapshot **out,
                         const char **shown_name, Error *error)
{
    TablePlace place;
    TRY(run_find_table(&place, loader, table, error));
    *shown_name = place.name ? place.name : place.path;
    return run_load_table(out, loader, &place, as_of, error);
}

static Status run_report(void *loader, const Statement *report, Source **out, Error *error);

void execution_begin_run(Execution *execution)
{
    Run *run = &execution->run;
    arena_release(&execution->run_arena);
    execution->streams.arena = &execution->arena;
    execution->env = (ExprEnv){.zone = execution->context.zone,
                               .now_us = clock_now_us(),
                               .context = run,
                               .find_parameter = find_parameter,
                               .plan_subquery = plan_subquery,
                               .outer = &run->planner.outer_scope};
    *run = (Run){.session = run->session,
                 .statement = run->statement,
                 .context = &execution->context,
                 .env = &execution->env,
                 .arena = &execution->run_arena,
                 .lasting_arena = &execution->arena,
                 .carried = run->carried,
                 .snapshots = execution->store->snapshots};
    run->planner = (Planner){.context = run->context,
                             .env = run->env,
                             .arena = run->arena,
                             .catalog = &run->session->catalog,
                             .streams = &execution->streams,
                             .load_table = load_table,
                             .run_report = run_report,
                             .loader = run,
                             .default_schema = execution->settings.default_schema};
}

static Status apply_settings(Execution *execution, Session *session, Error *error)
{
    Settings *settings = &execution->settings;
    Budget *budget = NULL;
    TRY(configuration_resolve(settings, &session->configuration, &execution->settings_arena, error));
    size_t thread_count = (size_t)settings->threads, limit_bytes = (size_t)settings->memory_limit_bytes;
    pool_resize(session->runtime.pool, thread_count);
    budget_set_limit(session->runtime.budget, limit_bytes);
    TRY(session_find_budget(&budget, session, limit_bytes, error));
    execution->arena = execution->run_arena = arena_on(budget);
    TRY(runtime_init_child(&execution->runtime, &session->runtime, thread_count, budget, settings->spill_directory,
                           error));
    TRY(session_hold_store(&execution->store, session, &execution->arena, error));
    execution->context =
        (Context){.runtime = &execution->runtime, .store = execution->store->router, .settings = settings};
    TRY(time_zone_load(&execution->context.zone, text_of(settings->time_zone), &execution->arena, error));
    execution_begin_run(execution);
    runtime_resume(&execution->runtime);
    return STATUS_OK;
}

Status execution_new(Execution **out, Session *session, Error *error)
{
    Execution *execution = *out = calloc(1, sizeof *execution);
    if (!execution)
        return FAIL(error, STATUS_NO_MEMORY, "out of memory");
    session->references++;
    execution->run.session = session;
    execution->committed_version = -1;
    execution->settings_arena = arena_on(session->runtime.budget);
    Status status = apply_settings(execution, session, error);
    if (status) {
        execution_free(execution);
        *out = NULL;
    }
    return status;
}

void execution_free(Execution *execution)
{
    if (!execution || session_is_inherited(execution->run.session))
        return;
    arena_release(&execution->run_arena);
    arena_release(&execution->arena);
    arena_release(&execution->settings_arena);
    if (execution->store) {
        snapshot_cache_trim(execution->store->snapshots);
        router_end(execution->store->router);
    }
    shared_store_drop(execution->store);
    if (execution->runtime.budget)
        budget_trim(execution->runtime.budget);
    runtime_release(&execution->runtime);
    session_drop(execution->run.session);
    free(execution);
}

static Status run_describe_name(Run *run, const Statement *statement, Error *error)
{
    bool is_view =
        statement->describe.kind <= DESCRIBE_EXTENDED && catalog_find_source(&run->session->catalog, &statement->table);
    return is_view ? run_describe_query(run, statement, error) : run_describe(run, statement, error);
}

static const struct {
    Handler handler;
    bool commits;
} handlers[STATEMENT_RESET + 1] = {
    [STATEMENT_QUERY] = {run_query, false},
    [STATEMENT_EXPLAIN] = {run_explain, false},
    [STATEMENT_CREATE_TABLE] = {run_create_table, true},
    [STATEMENT_ALTER_TABLE] = {run_alter_table, true},
    [STATEMENT_DROP_TABLE] = {run_drop_table, false},
    [STATEMENT_INSERT] = {run_insert, true},
    [STATEMENT_COPY_INTO] = {run_copy_into, true},
    [STATEMENT_UPDATE] = {run_change, true},
    [STATEMENT_DELETE] = {run_change, true},
    [STATEMENT_TRUNCATE] = {run_change, true},
    [STATEMENT_MERGE] = {run_change, true},
    [STATEMENT_OPTIMIZE] = {run_optimize, true},
    [STATEMENT_REORG] = {run_optimize, true},
    [STATEMENT_VACUUM] = {run_vacuum, true},
    [STATEMENT_MAINTAIN] = {run_maintain, false},
    [STATEMENT_ADVISE] = {run_advise, false},
    [STATEMENT_WORKLOAD] = {run_describe_workload, false},
    [STATEMENT_ANALYZE] = {run_analyze, true},
    [STATEMENT_CHECK] = {run_check, false},
    [STATEMENT_CHECK_STORE] = {run_doctor, false},
    [STATEMENT_REPAIR] = {run_repair, true},
    [STATEMENT_GENERATE] = {run_generate, false},
    [STATEMENT_RESTORE] = {run_restore, true},
    [STATEMENT_DESCRIBE] = {run_describe_name, false},
    [STATEMENT_DESCRIBE_QUERY] = {run_describe_query, false},
    [STATEMENT_SHOW_PROPERTIES] = {run_show_properties, false},
    [STATEMENT_SHOW_PARTITIONS] = {run_show_partitions, false},
    [STATEMENT_SHOW_CREATE] = {run_show_create, false},
    [STATEMENT_REFRESH] = {run_refresh, false},
    [STATEMENT_CONVERT] = {run_convert, true},
    [STATEMENT_SHOW_TABLES] = {run_show_tables, false},
    [STATEMENT_SHOW_SCHEMAS] = {run_show_schemas, false},
    [STATEMENT_CREATE_SCHEMA] = {run_create_schema, false},
    [STATEMENT_USE] = {run_use, false},
    [STATEMENT_CREATE_VIEW] = {run_create_view, false},
    [STATEMENT_DROP_VIEW] = {run_drop_view, false},
    [STATEMENT_SET] = {run_set, false},
    [STATEMENT_RESET] = {run_reset, false},
};

static Status run_report(void *loader, const Statement *report, Source **out, Error *error)
{
    Run *run = loader;
    Source *outer = run->result;
    ASSERT(!handlers[report->kind].commits);
    Status status = handlers[report->kind].handler(run, report, error);
    *out = run->result;
    run->result = outer;
    return status;
}

/* A table that is given by name is announced once it has been found (names.c). A bad path is for the handler to refuse.
 */
static void begin_statement(Execution *execution, const Statement *statement)
{
    const char *path = NULL;
    Error ignored;
    execution->run.statement = statement;
    execution->runtime.unannounced = statement->verb;
    if (statement->table.path && !path_locate(&path, statement->table.path, &execution->arena, &ignored))
        runtime_announce(&execution->runtime, path);
}

Status execution_run(Execution *execution, const Statement *statement, Error *error)
{
    Handler handler = handlers[statement->kind].handler;
    int64_t start_ms = clock_now_ms();
    begin_statement(execution, statement);
    Status status = handlers[statement->kind].commits ? execution_run_and_rerun(execution, handler, statement, error)
                                                      : handler(&execution->run, statement, error);
    runtime_announce(&execution->runtime, NULL);
    execution->duration_ms = clock_now_ms() - start_ms;
    if (status == STATUS_NO_MEMORY)
        snapshot_cache_clear(execution->store->snapshots);
    execution->committed_version = execution->context.runtime->committed_version;
    return status;
}

static const Snapshot *loaded_version(const Run *run, const char *path)
{
    for (size_t i = 0; path && i < run->latest.count; i++) {
        if (strcmp(run->latest.items[i]->table.path, path) == 0)
            return run->latest.items[i];
    }
    return NULL;
}

Status execution_summarize(Text *out, Execution *execution, Error *error)
{
    const Run *run = &execution->run;
    Runtime *runtime = &execution->runtime;
    *out = execution->summary;
    if (out->data || !run->statement)
        return STATUS_OK;
    Arena scratch = arena_on(runtime->budget);
    FinishedStatement done = {.statement = run->statement,
                              .path = runtime->table,
                              .before = loaded_version(run, runtime->table),
                              .details = run->details,
                              .committed_version = execution->committed_version,
                              .duration_ms = execution->duration_ms,
                              .arena = &scratch};
    runtime_resume(runtime);
    Status status = summarize_statement(out, done, run->result, execution->context.zone, runtime, error);
    if (!status && out->data && !(out->data = arena_copy(&execution->arena, out->data, out->size)))
        status = FAIL_NO_MEMORY(error, runtime->budget);
    arena_release(&scratch);
    runtime_pause(runtime);
    execution->summary = status ? (Text){0} : *out;
    return status;
}

void execution_note_committed_version(const Execution *execution, Error *error)
{
    if (execution && execution->committed_version >= 0)
        error_add_context(error, "version %lld is committed, but what followed failed",
                          (long long)execution->committed_version);
}
