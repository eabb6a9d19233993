/* MAINTAIN works through the tables under a folder, with a budget of bytes that it may rewrite and a limit on its time.
 *
 * 1. Plan an OPTIMIZE of each table, and rank the tables by what queries would gain for each byte rewritten, so that
 *    the budget and the time go where they do most good. A table that needs nothing is done with here.
 * 2. In that order, set aside the bytes of each plan that fits in what is left of the budget.
 * 3. Plan each of those tables again, and run the plan. Then, whether or not there was anything to rewrite, fill in the
 *    statistics that the files still lack, write a checkpoint if there are new commits, and vacuum if asked to.
 * 4. Give what is left of the budget to the other tables, one at a time, for the most useful part of their plans.
 *
 * Steps 1 and 3 run small tables side by side (table_loop.h). The budget is shared out between the loops, so which
 * tables get it doesn't depend on which thread is faster. No snapshot is kept from one step to the next.
 */
#include "maintenance/maintain.h"

#include <stdlib.h>

#include "base/system.h"
#include "delta/checkpoint.h"
#include "delta/clustering.h"
#include "delta/features.h"
#include "delta/log.h"
#include "exec/result.h"
#include "maintenance/health/survey.h"
#include "maintenance/statistics/analyze.h"
#include "maintenance/vacuum/vacuum.h"
#include "optimize/advise/automatic.h"
#include "store/path.h"
#include "store/requests.h"
#include "table/folder_tree.h"
#include "table/table_loop.h"

/* A rewrite of more than this keeps many threads busy by itself, and takes long enough to want its progress shown. */
#define MOST_SMALL_REWRITE_BYTES (64 * MIB)
/* The checkpoint of a snapshot of up to this size takes less time to make than to store. */
#define MOST_TINY_SNAPSHOT_BYTES MIB

typedef struct {
    TableJob base;
    FileTally rewritten;                /* by its latest plan */
    double gain;                        /* for each byte of that */
    int64_t allowed_bytes, spent_bytes; /* in step 3, of the budget */
    Pace pace;                          /* likewise */
    FileTally removed, added;
    FileTally lookup_before, lookup_after; /* zero unless measured */
    VacuumTotals vacuumed;
    int64_t analyzed_count; /* in a dry run, the files that lack statistics now */
    bool has_rewrite;       /* when it was ranked */
    bool is_fed, is_checkpointed, is_vacuumed;
} MaintainJob;

typedef struct {
    const Maintain *request;
    WorkloadFinder queries;
    TableLoop *loop;
    int64_t budget_bytes; /* that is left */
} MaintainRun;

static MaintainJob *job_of(const TableTurn *turn)
{
    return (MaintainJob *)turn->job;
}

static MaintainRun *run_of(const TableTurn *turn)
{
    return turn->caller;
}

typedef struct {
    const DeltaTable *table;
    StringList folders;
    const char **shortcuts; /* for each folder */
    Arena *arenas;          /* for each lane */
} ShortcutSearch;

static Status ask_about_folder(void *context, size_t item, size_t lane, Error *error)
{
    const ShortcutSearch *search = context;
    return find_shortcut_below(&search->shortcuts[item], search->table, search->folders.items[item],
                               &search->arenas[lane], error);
}

/* A shortcut that the work would write through: the table's log, or a folder whose files are to be rewritten. */
static Status find_inner_shortcut(const char **out, const DeltaTable *table, const OptimizePlan *plan, Arena *scratch,
                                  Error *error)
{
    ShortcutSearch search = {.table = table};
    const char *folder = path_join(scratch, table->path, LOG_FOLDER);
    NEED(folder, scratch, error);
    PUSH(search.folders, scratch, error, folder);
    for (size_t i = 0; i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        for (size_t j = 0; j < task->inputs.count; j++) {
            const char *file = NULL;
            TRY(table_file_path(&file, table, task->inputs.items[j].path, scratch, error));
            NEED(folder = path_parent(scratch, file), scratch, error);
            if (path_within(folder, table->path) && strcmp(folder, search.folders.items[search.folders.count - 1]) != 0)
                PUSH(search.folders, scratch, error, folder);
        }
    }
    size_t count = search.folders.count, lanes = request_lanes(table->store, table->path, table->runtime, count);
    ALLOC(search.shortcuts, count, scratch, error);
    TRY(arena_children(&search.arenas, lanes, scratch, error));
    TRY(requests_run(table->runtime, count, lanes, ask_about_folder, &search, error));
    for (size_t i = 0; !*out && i < count; i++)
        *out = search.shortcuts[i];
    return STATUS_OK;
}

/* Ends the job if the table has opted out, which it may do while others are worked on. */
static Status load_latest(const Snapshot **out, const TableTurn *turn, Error *error)
{
    TRY(snapshot_load(out, turn->table, LATEST_VERSION, turn->scratch, error));
    turn->job->version = (*out)->version;
    if ((*out)->properties.maintained == FLAG_FALSE)
        turn->job->outcome = "optedOut";
    return STATUS_OK;
}

/* Gives the query log to a table with AUTO. A dry run stores nothing, and needs the records each time that it plans. */
static Status feed_log(LogRecords *out, const TableTurn *turn, const Snapshot *table, Error *error)
{
    Workload workload;
    const char *shortcut = NULL;
    if (!run_of(turn)->queries.find || !table->properties.auto_clustering || job_of(turn)->is_fed)
        return STATUS_OK;
    TRY(run_of(turn)->queries.find(run_of(turn)->queries.log, &workload, table, turn->scratch, error));
    TRY(records_of_log(out, &workload, table, turn->scratch, error));
    TRY(find_inner_shortcut(&shortcut, turn->table, &(OptimizePlan){0}, turn->scratch, error));
    job_of(turn)->is_fed = !run_of(turn)->request->dry_run && !shortcut;
    return job_of(turn)->is_fed ? records_add_log(table, *out, turn->scratch, error) : STATUS_OK;
}

/* There is a plan unless this ends the job. */
static Status plan_job(OptimizePlan *plan, const TableTurn *turn, OptimizeRequest request, Error *error)
{
    MaintainJob *job = job_of(turn);
    const Snapshot *snapshot = NULL;
    const char *shortcut = NULL;
    TRY(load_latest(&snapshot, turn, error));
    job->rewritten = (FileTally){0};
    job->gain = 0;
    if (job->base.outcome)
        return STATUS_OK;
    request.keeps_vorder = run_of(turn)->request->keeps_vorder;
    LogRecords fed = {0};
    TRY(feed_log(&fed, turn, snapshot, error));
    TRY(automatic_choose_keys_after(&request, snapshot, fed, turn->context, turn->scratch, error));
    TRY(optimize_plan(plan, snapshot, &request, turn->context->settings, turn->scratch, error));
    TRY(find_inner_shortcut(&shortcut, turn->table, plan, turn->scratch, error));
    if (shortcut) {
        table_job_pass_over(&job->base, shortcut, turn->table->runtime);
        return STATUS_OK;
    }
    job->rewritten = health_rewritten(plan);
    job->gain = (double)health_gain_bytes(plan) / (double)MAX(job->rewritten.size_bytes, 1);
    return STATUS_OK;
}

static bool needs_checkpoint(const Snapshot *table)
{
    return table->version > 0 && table->version > log_checkpoint_hint(&table->table);
}

static Pace choose_pace(const MaintainJob *job, size_t snapshot_bytes, size_t share_bytes)
{
    int64_t size_bytes = job->rewritten.size_bytes;
    if (size_bytes > MOST_SMALL_REWRITE_BYTES ||
        snapshot_bytes + (size_t)size_bytes * MEMORY_PER_STORED_BYTE > share_bytes)
        return PACE_ALONE;
    bool computes = job->rewritten.file_count || job->analyzed_count || snapshot_bytes > MOST_TINY_SNAPSHOT_BYTES;
    return computes ? PACE_SMALL : PACE_WAITING;
}

static Status rank_job(const TableTurn *turn, Error *error)
{
    const MaintainRun *run = run_of(turn);
    MaintainJob *job = job_of(turn);
    OptimizePlan plan = {0};
    AddFileList lacking = {0};
    TRY(plan_job(&plan, turn, (OptimizeRequest){0}, error));
    if (job->base.outcome)
        return STATUS_OK;
    if (run->request->dry_run || !job->rewritten.file_count)
        TRY(analyze_find_files(&lacking, plan.snapshot, GAPS_IN_BOUNDED, turn->scratch, error));
    job->analyzed_count = (int64_t)lacking.count;
    job->has_rewrite = job->rewritten.file_count > 0;
    job->pace = choose_pace(job, turn->scratch->size_bytes, run->loop->share_bytes);
    if (!job->rewritten.file_count && !run->request->vacuums &&
        (run->request->dry_run || (!lacking.count && !needs_checkpoint(plan.snapshot))))
        job->base.outcome = "healthy";
    return STATUS_OK;
}

/* The tasks that were finished before a conflict or the deadline are committed, and are counted here. */
static Status optimize_job(const TableTurn *turn, const OptimizePlan *plan, Error *error)
{
    MaintainJob *job = job_of(turn);
    Runtime *runtime = turn->table->runtime;
    OptimizeProgress progress = {0};
    if (!job->removed.file_count)
        job->lookup_before = health_mean_lookup(plan->snapshot, plan->keys);
    Status status = optimize_execute(&progress, plan, turn->scratch, error);
    job->removed.file_count += progress.removed.total.file_count;
    job->added.file_count += progress.added.total.file_count;
    job->added.size_bytes += progress.added.total.size_bytes;
    if ((status != STATUS_CONFLICT && status != STATUS_CANCELLED) || !runtime_is_past_deadline(runtime))
        return status;
    if (!job->removed.file_count)
        runtime_notice(runtime,
                       "the time ran out before any of the %s to rewrite was finished. If that keeps happening, give "
                       "a budget, which divides the work among runs",
                       format_size(job->rewritten.size_bytes).text);
    return runtime_check(runtime, error);
}

/* Fills in the statistics, and writes a checkpoint. */
static Status update_log(const Snapshot **table, const TableTurn *turn, Error *error)
{
    MaintainJob *job = job_of(turn);
    const Snapshot *latest = *table;
    Analysis analysis;
    TRY(features_check(latest, ACCESS_METADATA, error));
    TRY(analyze_table(&analysis, latest, GAPS_IN_BOUNDED, turn->scratch, error));
    job->analyzed_count += analysis.file_count;
    if (analysis.file_count)
        TRY(snapshot_refresh(&latest, latest, LATEST_VERSION, turn->scratch, error));
    if (needs_checkpoint(latest)) {
        TRY(checkpoint_write(latest, error));
        job->is_checkpointed = true;
        TRY(log_clean_up(latest, clock_now_ms(), error));
    }
    *table = latest;
    return STATUS_OK;
}

static Status finish_job(const TableTurn *turn, Error *error)
{
    MaintainJob *job = job_of(turn);
    const Maintain *request = run_of(turn)->request;
    const Snapshot *latest = NULL;
    Source *ignored = NULL;
    Clustering clustering;
    arena_release(turn->scratch);
    TRY(load_latest(&latest, turn, error));
    if (job->base.outcome)
        return STATUS_OK;
    if (!request->dry_run)
        TRY(update_log(&latest, turn, error));
    if (job->removed.file_count) {
        TRY(clustering_read(&clustering, latest, turn->scratch, error));
        job->lookup_after = health_mean_lookup(latest, clustering.keys);
    }
    if (request->vacuums)
        TRY(table_vacuum(&ignored, &job->vacuumed, latest, &(Vacuum){.dry_run = request->dry_run}, turn->context,
                         turn->scratch, error));
    job->is_vacuumed = request->vacuums && !request->dry_run;
    return STATUS_OK;
}

/* `plan` is NULL if nothing is to be rewritten. */
static Status carry_out(const TableTurn *turn, const OptimizePlan *plan, const char *outcome, Error *error)
{
    const Maintain *request = run_of(turn)->request;
    if (plan && !request->dry_run)
        TRY(optimize_job(turn, plan, error));
    if (!request->dry_run || request->vacuums)
        TRY(finish_job(turn, error));
    if (!turn->job->outcome)
        turn->job->outcome = outcome;
    return STATUS_OK;
}

/* It is planned again, since the table may have changed while others were worked on. Its notices have been given. A job
 * that has outgrown its allowance is left for step 4.
 */
static Status run_whole_job(const TableTurn *turn, Error *error)
{
    const MaintainRun *run = run_of(turn);
    MaintainJob *job = job_of(turn);
    OptimizePlan plan;
    bool dry_run = run->request->dry_run;
    if (!dry_run && job->has_rewrite)
        TRY(plan_job(&plan, turn, (OptimizeRequest){.is_quiet = true}, error));
    if (job->base.outcome || job->rewritten.size_bytes > job->allowed_bytes)
        return STATUS_OK;
    job->spent_bytes = MAX(job->spent_bytes, job->rewritten.size_bytes);
    if (!job->rewritten.file_count)
        return carry_out(turn, NULL, job->removed.file_count ? "optimized" : "healthy", error);
    return carry_out(turn, &plan, dry_run ? "planned" : "optimized", error);
}

/* These jobs run alone, so they can share the budget. What others have handed back may be enough for all of one. */
static Status run_part_of_job(const TableTurn *turn, Error *error)
{
    MaintainRun *run = run_of(turn);
    MaintainJob *job = job_of(turn), whole = *job;
    OptimizePlan plan;
    bool dry_run = run->request->dry_run;
    if (run->budget_bytes)
        TRY(plan_job(&plan, turn, (OptimizeRequest){.is_quiet = true, .budget_bytes = run->budget_bytes}, error));
    if (job->base.outcome)
        return STATUS_OK;
    if (!run->budget_bytes || !job->rewritten.file_count) {
        job->rewritten = whole.rewritten;
        job->gain = whole.gain;
        return carry_out(turn, NULL, "overBudget", error);
    }
    run->budget_bytes -= job->rewritten.size_bytes;
    if (job->rewritten.size_bytes >= whole.rewritten.size_bytes)
        return carry_out(turn, &plan, dry_run ? "planned" : "optimized", error);
    return carry_out(turn, &plan, dry_run ? "partlyPlanned" : "partlyOptimized", error);
}

/* Steps 2 to 4. */
static Status spend_budget(MaintainRun *run, TableJobList jobs, Arena *arena, Error *error)
{
    TableJobList fitting = {0};
    bool has_budget = run->budget_bytes != INT64_MAX;
    for (size_t i = 0; i < jobs.count; i++) {
        MaintainJob *job = (MaintainJob *)jobs.items[i];
        job->analyzed_count = run->request->dry_run ? job->analyzed_count : 0;
        if (job->base.outcome || job->rewritten.size_bytes > run->budget_bytes)
            continue;
        job->base.pace = job->pace;
        job->allowed_bytes = has_budget ? job->rewritten.size_bytes : INT64_MAX;
        run->budget_bytes -= has_budget ? job->allowed_bytes : 0;
        PUSH(fitting, arena, error, &job->base);
    }
    TRY(table_loop_run(run->loop, "maintaining tables", fitting, run_whole_job, run, error));
    for (size_t i = 0; has_budget && i < jobs.count; i++) {
        MaintainJob *job = (MaintainJob *)jobs.items[i];
        run->budget_bytes += job->allowed_bytes - job->spent_bytes;
        job->base.pace = PACE_ALONE;
    }
    return table_loop_run(run->loop, "maintaining tables", jobs, run_part_of_job, run, error);
}

static int by_gain(const void *a, const void *b)
{
    const MaintainJob *x = *(MaintainJob *const *)a, *y = *(MaintainJob *const *)b;
    return x->gain != y->gain ? COMPARE(y->gain, x->gain) : strcmp(x->base.table.path, y->base.table.path);
}

static void put_lookup(ResultBuilder *result, FileTally lookup)
{
    lookup.file_count ? result_integer(result, lookup.file_count) : result_null(result);
    lookup.file_count ? result_integer(result, lookup.size_bytes) : result_null(result);
}

static void put_job(ResultBuilder *result, const MaintainJob *job)
{
    const TableJob *base = &job->base;
    result_string(result, base->table.path);
    result_string(result, base->outcome);
    result_integer(result, job->rewritten.file_count);
    result_integer(result, job->rewritten.size_bytes);
    result_ratio(result, job->gain);
    result_boolean(result, job->is_checkpointed);
    result_boolean(result, job->is_vacuumed);
    result_integer(result, job->analyzed_count);
    result_integer(result, (base->duration_us + 500) / 1000);
    base->version < 0 ? result_null(result) : result_integer(result, base->version);
    result_integer(result, job->removed.file_count);
    result_integer(result, job->added.file_count);
    result_integer(result, job->added.size_bytes);
    result_integer(result, job->vacuumed.deleted.file_count);
    result_integer(result, job->vacuumed.deleted.size_bytes);
    put_lookup(result, job->lookup_before);
    put_lookup(result, job->lookup_after);
    result_string(result, base->has_failed ? base->error_class : NULL);
    /* The program looks for failures in the last column. */
    result_string(result, base->has_failed ? base->problem : NULL);
}

Status maintain_tables(Source **out, const char *root, const Maintain *request, WorkloadFinder queries,
                       const Context *context, Arena *arena, Error *error)
{
    int64_t start_ms = clock_now_ms();
    MaintainRun run = {.request = request, .queries = queries, .budget_bytes = request->budget_bytes};
    TableJobList jobs;
    ResultBuilder *result = NULL;
    size_t late_count = 0;
    TRY(table_loop_begin(&run.loop, &jobs, sizeof(MaintainJob), root, &request->filter, context, arena, error));
    run.loop->deadline_ms = request->time_limit_ms ? start_ms + request->time_limit_ms : 0;
    TRY(table_loop_run(run.loop, "planning tables", jobs, rank_job, &run, error));
    qsort((void *)jobs.items, jobs.count, sizeof(TableJob *), by_gain);
    TRY(spend_budget(&run, jobs, arena, error));

    TRY(result_new(
        &result,
        "path string, outcome string, numFiles bigint, rewriteBytes bigint, gainPerByte double, "
        "checkpointed boolean, vacuumed boolean, numFilesAnalyzed bigint, durationMs bigint, "
        "version bigint, numFilesRemoved bigint, numFilesAdded bigint, numBytesAdded bigint, "
        "numFilesVacuumed bigint, numBytesVacuumed bigint, lookupFilesBefore bigint, "
        "lookupBytesBefore bigint, lookupFilesAfter bigint, lookupBytesAfter bigint, errorClass string, error string",
        arena, error));
    for (size_t i = 0; i < jobs.count; i++) {
        put_job(result, (const MaintainJob *)jobs.items[i]);
        late_count += strcmp(jobs.items[i]->outcome, "outOfTime") == 0;
    }
    if (late_count)
        runtime_notice_outcome(context->runtime, true,
                               "the time limit left %zu of %s unfinished. What was done is kept", late_count,
                               format_count((int64_t)jobs.count, "table").text);
    return result_finish(result, out, error);
}
