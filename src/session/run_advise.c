/* ADVISE: how a table, or each table under a folder, should be laid out for the queries of a log. */
#include <math.h>

#include "exec/result.h"
#include "session/advice_statements.h"
#include "session/query_logs.h"
#include "table/keys.h"
#include "table/table_loop.h"

#define ADVICE_COLUMNS                                                                                            \
    "keys array<string>, bytesRead bigint, shareRead double, shareReadNow double, path string, "                  \
    "advice struct<action:string,keys:array<string>,ranked:array<string>,bloomFilterColumns:array<string>,"       \
    "statisticsColumns:array<string>,targetFileSize:bigint,numFiles:bigint,shareRead:double,numQueries:bigint,"   \
    "queryBytes:bigint,queryBytesNow:bigint,queriesToRepay:bigint,numSlower:bigint,"                              \
    "slower:array<struct<query:bigint,example:string,numQueries:bigint,queryBytes:bigint,queryBytesNow:bigint>>," \
    "statements:array<string>>"

enum { PATH_COLUMN = 4, MOST_LISTED_SLOWER = 100 };

typedef struct {
    Run *run;
    const QueryLogName *log_name;
    QueryLog *log;
    ResultBuilder *result;
    bool is_under;
} AdviseRun;

static void put_estimate(ResultBuilder *result, double value)
{
    result_integer(result, llround(MIN(value, 0x1p62)));
}

static void put_names(ResultBuilder *result, const ColumnPathList *columns)
{
    result_begin(result);
    for (size_t i = 0; i < columns->count; i++)
        result_string(result, columns->items[i].dotted);
    result_end(result);
}

static void put_cost(ResultBuilder *result, const QueryShapeCost *cost)
{
    put_estimate(result, cost->run_count);
    put_estimate(result, cost->bytes);
    put_estimate(result, cost->bytes_now);
}

static void put_advice(ResultBuilder *result, const Advice *advice, const Snapshot *table, StringList statements)
{
    static const char *const ACTIONS[] = {[ADVICE_KEEP] = "keep",
                                          [ADVICE_INDEX] = "index",
                                          [ADVICE_CLUSTER] = "cluster",
                                          [ADVICE_WORKLOAD_CUTS] = "workloadCuts"};
    result_begin(result);
    result_string(result, ACTIONS[advice->action]);
    put_names(result, &advice->keys);
    put_names(result, &advice->ranked);
    put_names(result, &advice->bloom_columns);
    put_names(result, &advice->statistics_columns);
    if (advice->target_bytes)
        result_integer(result, advice->target_bytes);
    else
        result_null(result);
    result_integer(result, (int64_t)advice->file_count);
    result_ratio(result, advice->share_read);
    put_cost(result, &advice->all);
    /* A rewrite reads the table once, and writes it once. */
    if (advice->all.bytes < advice->all.bytes_now)
        put_estimate(result,
                     ceil(2 * (double)snapshot_size_bytes(table) / (advice->all.bytes_now - advice->all.bytes)));
    else
        result_null(result);
    result_integer(result, (int64_t)advice->slower.count);
    result_begin(result);
    for (size_t i = 0; i < MIN(advice->slower.count, MOST_LISTED_SLOWER); i++) {
        result_begin(result);
        result_integer(result, advice->slower.items[i].first->query_number);
        result_string(result, advice->slower.items[i].first->example);
        put_cost(result, &advice->slower.items[i]);
        result_end(result);
    }
    result_end(result);
    result_strings(result, statements.items, statements.count);
    result_end(result);
}

/* A row for each set of keys, or under a folder only for the best. The first row has the advice. */
static void put_rows(const AdviseRun *advise, const Advice *advice, const Snapshot *table, StringList statements)
{
    ResultBuilder *result = advise->result;
    RankedKeySet none = {.share_read = advice->share_read_now};
    for (size_t i = 0; !i || (!advise->is_under && i < advice->key_sets.count); i++) {
        const RankedKeySet *set = advice->key_sets.count ? &advice->key_sets.items[i] : &none;
        put_names(result, &set->keys);
        put_estimate(result, set->share_read * (double)snapshot_size_bytes(table));
        result_ratio(result, set->share_read);
        result_ratio(result, advice->share_read_now);
        result_string(result, table->table.path);
        if (i)
            result_null(result);
        else
            put_advice(result, advice, table, statements);
    }
}

static Status advise_table(const AdviseRun *advise, const Snapshot *table, Arena *arena, Error *error)
{
    Workload workload;
    Advice advice;
    StringList statements;
    TRY(query_log_workload(&workload, advise->log, table, !advise->is_under, advise->run->env, arena, error));
    if (!advise->is_under) {
        run_report_query_log(advise->run, advise->log);
        if (!workload.scans.count)
            return FAIL(error, STATUS_INVALID,
                        "none of the queries could be used for this table. If they call it by another name, give that "
                        "with --logged-as, or with the option loggedAs");
        if (!table->files.count)
            return FAIL(error, STATUS_INVALID, "the table is empty, so there is nothing to try keys on; load it first");
    }
    TRY(advice_work_out(&advice, table, &workload, advise->run->context->settings, arena, error));
    TRY(advice_statements(&statements, advise->run, &advice, table, advise->log_name, arena, error));
    put_rows(advise, &advice, table, statements);
    return STATUS_OK;
}

static Status advise_job(const TableTurn *turn, Error *error)
{
    const AdviseRun *advise = turn->caller;
    const Snapshot *snapshot = NULL;
    TRY(snapshot_load(&snapshot, turn->table, LATEST_VERSION, turn->scratch, error));
    TRY(advise_table(advise, snapshot, turn->scratch, error));
    result_null(advise->result);
    result_null(advise->result);
    turn->job->outcome = "advised";
    return STATUS_OK;
}

/* One table at a time, since each uses all the threads. Those that fail come last. */
static Status advise_under(AdviseRun *advise, const Statement *statement, Error *error)
{
    Run *run = advise->run;
    const char *root = NULL;
    TableLoop *loop = NULL;
    TableJobList jobs;
    TRY(run_absolute_path(&root, run, statement->table.path, error));
    TRY(table_loop_begin(&loop, &jobs, sizeof(TableJob), root, &statement->advise.filter, run->context, run->arena,
                         error));
    for (size_t i = 0; i < jobs.count; i++)
        jobs.items[i]->pace = PACE_ALONE;
    TRY(table_loop_run(loop, "advising tables", jobs, advise_job, advise, error));
    run_report_query_log(run, advise->log);
    for (size_t i = 0; i < jobs.count; i++) {
        const TableJob *job = jobs.items[i];
        if (!job->has_failed)
            continue;
        for (size_t column = 0; column < PATH_COLUMN; column++)
            result_null(advise->result);
        result_string(advise->result, job->table.path);
        result_null(advise->result);
        result_string(advise->result, job->error_class);
        result_string(advise->result, job->problem);
    }
    return STATUS_OK;
}

Status run_advise(Run *run, const Statement *statement, Error *error)
{
    AdviseRun advise = {.run = run, .log_name = &statement->log, .is_under = statement->advise.is_under};
    TablePlace place;
    const Snapshot *table = NULL;
    if (!advise.is_under)
        TRY(run_target(&table, &place, run, &statement->table, error));
    TRY(run_read_query_log(&advise.log, run, &statement->log, error));
    TRY(result_new(&advise.result,
                   advise.is_under ? ADVICE_COLUMNS ", errorClass string, error string" : ADVICE_COLUMNS, run->arena,
                   error));
    TRY(table ? advise_table(&advise, table, run->arena, error) : advise_under(&advise, statement, error));
    return result_finish(advise.result, &run->result, error);
}
