/* The tables are measured side by side. No snapshot outlives its table's turn: what is kept of each is its row, or its
 * part of the page, and the few figures that rank it. Those are put in order at the end.
 */
#include "maintenance/health/lakehouse.h"

#include <stdlib.h>

#include "maintenance/health/page.h"
#include "maintenance/health/report.h"
#include "table/table_loop.h"

/* The files that all the maps draw together, unless that leaves a table fewer than the least. */
enum { PAGE_DRAWN_FILES = 200 * 1000, LEAST_DRAWN_FILES = 100 };

typedef struct {
    TableJob base;
    const char *name; /* in SQL */
    bool has_unreadable_files;
    int64_t gain_bytes, garbage_bytes;
    size_t finding_count;
    uint32_t row; /* in the report, as it was made */
    Text json;    /* for the page */
} HealthJob;

typedef struct {
    TableLoop *loop;
    TableJobList jobs;
    ResultBuilder *result; /* NULL when making the page */
    uint32_t row_count;
} LakehouseRun;

static void keep_row(LakehouseRun *run, HealthJob *job, const Health *health, const FindingList *findings)
{
    pthread_mutex_lock(&run->loop->lock);
    job->row = run->row_count++;
    result_string(run->result, job->base.table.path);
    result_integer(run->result, job->gain_bytes);
    health_put_row(run->result, health, findings);
    result_null(run->result);
    result_null(run->result);
    pthread_mutex_unlock(&run->loop->lock);
}

static Status keep_json(LakehouseRun *run, HealthJob *job, const Health *health, const FindingList *findings,
                        Arena *scratch, Error *error)
{
    Buffer *json = NULL;
    PageTable table = {.name = job->base.table.name,
                       .health = health,
                       .findings = findings,
                       .most_drawn = MAX(PAGE_DRAWN_FILES / run->jobs.count, LEAST_DRAWN_FILES)};
    TRY(buffer_in(&json, scratch, error));
    TRY(page_put_table(json, &table, scratch, error));
    pthread_mutex_lock(&run->loop->lock);
    Status status = buffer_take_text(json, &job->json, run->loop->arena, error);
    pthread_mutex_unlock(&run->loop->lock);
    return status;
}

static Status measure_job(const TableTurn *turn, Error *error)
{
    LakehouseRun *run = turn->caller;
    HealthJob *job = (HealthJob *)turn->job;
    const Settings *settings = turn->context->settings;
    Arena *scratch = turn->scratch;
    const Snapshot *snapshot = NULL;
    Health health;
    FindingList findings;
    TRY(snapshot_load(&snapshot, turn->table, LATEST_VERSION, scratch, error));
    TRY(health_measure(&health, snapshot, settings, scratch, error));
    TRY(health_find(&findings, &health, job->name, settings, scratch, error));
    job->has_unreadable_files = health.footers.unreadable_count > 0;
    job->gain_bytes = health_gain_bytes(health.plan);
    job->garbage_bytes = health.garbage.size_bytes;
    job->finding_count = findings.count;
    if (run->result)
        keep_row(run, job, &health, &findings);
    else
        TRY(keep_json(run, job, &health, &findings, scratch, error));
    job->base.outcome = "measured";
    return STATUS_OK;
}

/* What is broken needs a person, and so comes before what is only slow. */
static int by_need(const void *a, const void *b)
{
    const HealthJob *x = *(HealthJob *const *)a, *y = *(HealthJob *const *)b;
    const int orders[] = {COMPARE(!x->base.problem, !y->base.problem),
                          COMPARE(y->has_unreadable_files, x->has_unreadable_files),
                          COMPARE(y->gain_bytes, x->gain_bytes), COMPARE(y->finding_count, x->finding_count),
                          COMPARE(y->garbage_bytes, x->garbage_bytes)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(x->base.table.path, y->base.table.path);
}

/* Leaves run->jobs in the order of need, without the shortcuts. */
static Status measure_all(LakehouseRun *run, const Lakehouse *lakehouse, const Context *context, Arena *arena,
                          Error *error)
{
    TableJobList found;
    TRY(table_loop_begin(&run->loop, &found, sizeof(HealthJob), lakehouse->root, lakehouse->filter, context, arena,
                         error));
    for (size_t i = 0; i < found.count; i++) {
        HealthJob *job = (HealthJob *)found.items[i];
        if (job->base.table.shortcut)
            continue;
        TRY(lakehouse->name_table(&job->name, lakehouse->namer, job->base.table.path, error));
        PUSH(run->jobs, arena, error, &job->base);
    }
    TRY(table_loop_run(run->loop, "measuring tables", run->jobs, measure_job, run, error));
    if (run->jobs.count)
        qsort((void *)run->jobs.items, run->jobs.count, sizeof(TableJob *), by_need);
    return STATUS_OK;
}

static void put_failure(LakehouseRun *run, HealthJob *job)
{
    job->row = run->row_count++;
    result_string(run->result, job->base.table.path);
    for (size_t i = 0; i < 1 + HEALTH_COLUMN_COUNT; i++)
        result_null(run->result);
    result_string(run->result, job->base.error_class);
    result_string(run->result, job->base.problem); /* the program looks for failures in the last column */
}

Status lakehouse_report(Source **out, const Lakehouse *lakehouse, const Context *context, Arena *arena, Error *error)
{
    LakehouseRun run = {0};
    const char *columns =
        arena_printf(arena, "path string, gainBytes bigint, %s, errorClass string, error string", HEALTH_COLUMNS);
    uint32_t *order = NULL;
    Vector rows, *ranked = NULL;
    NEED(columns, arena, error);
    TRY(result_new(&run.result, columns, arena, error));
    TRY(measure_all(&run, lakehouse, context, arena, error));
    ALLOC_RAW(order, run.jobs.count, arena, error);
    for (size_t i = 0; i < run.jobs.count; i++) {
        HealthJob *job = (HealthJob *)run.jobs.items[i];
        if (job->base.problem)
            put_failure(&run, job);
        order[i] = job->row;
    }
    TRY(result_rows(run.result, &rows, error));
    ALLOC(ranked, 1, arena, error);
    TRY(vector_take(ranked, &rows, order, run.jobs.count, arena, error));
    return source_of_batches(out, ranked->type, ranked, 1, arena, error);
}

Status lakehouse_page(Source **out, const Lakehouse *lakehouse, const Context *context, Arena *arena, Error *error)
{
    LakehouseRun run = {0};
    Buffer *json = NULL;
    TRY(measure_all(&run, lakehouse, context, arena, error));
    TRY(buffer_in(&json, arena, error));
    for (size_t i = 0; i < run.jobs.count; i++) {
        const HealthJob *job = (const HealthJob *)run.jobs.items[i];
        if (job->base.problem)
            page_put_failure(json, &job->base.table, job->base.problem);
        else
            json_put_raw(json, NULL, job->json);
    }
    return page_finish(out, lakehouse->root, json, arena, error);
}
