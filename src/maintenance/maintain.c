/* MAINTAIN works through the tables under a folder, with a budget of bytes that it may rewrite.
 *
 * 1. Find the tables. OneLake shortcuts are skipped, since their data belongs to someone else.
 * 2. Plan an OPTIMIZE of each, and rank the tables by what queries would gain for each byte rewritten, so that the
 *    budget goes where it does most good.
 * 3. In that order, plan each table again, and run the plan if it fits in what is left of the budget. Then, whether
 *    or not the table was optimized, fill in the statistics that its files still lack, write a checkpoint if there are
 *    new commits, and vacuum if asked to.
 * 4. Give what is left of the budget to the tables that didn't fit, for the most useful part of their plans.
 *
 * Only one table's snapshot is in memory at a time. A failure is reported in that table's row, and the rest go on.
 */
#include "maintenance/maintain.h"

#include <stdlib.h>

#include "base/system.h"
#include "delta/checkpoint.h"
#include "delta/features.h"
#include "delta/log.h"
#include "exec/result.h"
#include "maintenance/health/survey.h"
#include "maintenance/statistics/analyze.h"
#include "maintenance/vacuum/vacuum.h"
#include "optimize/advise/automatic.h"
#include "store/path.h"
#include "table/folder_tree.h"

typedef struct {
    DeltaTable table;
    double gain; /* for each byte rewritten */
    FileTally rewritten;
    int64_t analyzed_count; /* in a dry run, the files that lack statistics now */
    const char *outcome, *problem;
    bool is_checkpointed, is_vacuumed;
} TableJob;

typedef LIST_OF(TableJob) TableJobList;

typedef struct {
    const Maintain *request;
    const Context *context;
    int64_t budget_bytes; /* that is left */
} MaintainRun;

static double gain_bytes(const OptimizePlan *plan)
{
    double gain = 0;
    for (size_t i = 0; i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        gain += rewrite_gain_bytes(task->inputs.count, files_size_bytes(&task->inputs), task->live_bytes,
                                   plan->target.target_bytes, plan->keys.count > 0);
    }
    return gain;
}

/* What a shortcut points to is for its owner to look after. */
static TableJob pass_over(const DeltaTable *table, const char *shortcut)
{
    runtime_notice(table->runtime, "passed over %s, since %s is a OneLake shortcut", table->path, shortcut);
    return (TableJob){.table = *table, .outcome = "shortcut"};
}

/* A shortcut that the work would write through: the table's log, or a folder whose files are to be rewritten. */
static Status find_inner_shortcut(const char **out, const DeltaTable *table, const OptimizePlan *plan, Arena *scratch,
                                  Error *error)
{
    const char *checked = path_join(scratch, table->path, LOG_FOLDER);
    NEED(checked, scratch, error);
    TRY(find_shortcut_below(out, table, checked, scratch, error));
    for (size_t i = 0; i < plan->tasks.count; i++) {
        const OptimizeTask *task = &plan->tasks.items[i];
        for (size_t j = 0; !*out && j < task->inputs.count; j++) {
            const char *file = NULL, *folder = NULL;
            TRY(table_file_path(&file, table, task->inputs.items[j].path, scratch, error));
            NEED(folder = path_parent(scratch, file), scratch, error);
            if (path_within(folder, table->path) && strcmp(folder, checked) != 0)
                TRY(find_shortcut_below(out, table, checked = folder, scratch, error));
        }
    }
    return STATUS_OK;
}

static Status plan_job(OptimizePlan *plan, TableJob *job, OptimizeRequest request, const MaintainRun *run,
                       Arena *scratch, Error *error)
{
    const Snapshot *snapshot = NULL;
    const char *shortcut = NULL;
    TRY(snapshot_load(&snapshot, &job->table, LATEST_VERSION, scratch, error));
    TRY(automatic_choose_keys(&request, snapshot, run->context, scratch, error));
    TRY(optimize_plan(plan, snapshot, &request, run->context->settings, scratch, error));
    job->rewritten = health_rewritten(plan);
    job->gain = gain_bytes(plan) / (double)MAX(job->rewritten.size_bytes, 1);
    TRY(find_inner_shortcut(&shortcut, &job->table, plan, scratch, error));
    if (shortcut)
        *job = pass_over(&job->table, shortcut);
    return STATUS_OK;
}

static Status finish_job(TableJob *job, const MaintainRun *run, Arena *scratch, Error *error)
{
    const Snapshot *latest = NULL;
    Source *ignored = NULL;
    Analysis analysis;
    TRY(snapshot_load(&latest, &job->table, LATEST_VERSION, scratch, error));
    TRY(features_check(latest, ACCESS_METADATA, error));
    TRY(analyze_table(&analysis, latest, GAPS_IN_BOUNDED, scratch, error));
    job->analyzed_count = analysis.file_count;
    if (analysis.file_count)
        TRY(snapshot_refresh(&latest, latest, LATEST_VERSION, scratch, error));
    if (latest->version > log_checkpoint_hint(&job->table)) {
        TRY(checkpoint_write(latest, error));
        job->is_checkpointed = true;
        TRY(log_clean_up(latest, clock_now_ms(), error));
    }
    if (run->request->vacuums)
        TRY(table_vacuum(&ignored, latest, &(Vacuum){0}, run->context, scratch, error));
    job->is_vacuumed = run->request->vacuums;
    return STATUS_OK;
}

static Status rank_job(TableJob *job, MaintainRun *run, Arena *scratch, Error *error)
{
    OptimizePlan plan;
    AddFileList lacking = {0};
    TRY(plan_job(&plan, job, (OptimizeRequest){0}, run, scratch, error));
    if (run->request->dry_run && !job->outcome)
        TRY(analyze_find_files(&lacking, plan.snapshot, GAPS_IN_BOUNDED, scratch, error));
    job->analyzed_count = (int64_t)lacking.count;
    return STATUS_OK;
}

/* `plan` is in `scratch`, and is used only if the job has files to rewrite. */
static Status carry_out(TableJob *job, const OptimizePlan *plan, MaintainRun *run, Arena *scratch, Error *error)
{
    run->budget_bytes -= job->rewritten.size_bytes;
    if (run->request->dry_run)
        return STATUS_OK;
    if (job->rewritten.file_count)
        TRY(optimize_execute(&(OptimizeProgress){0}, plan, scratch, error));
    arena_release(scratch);
    return finish_job(job, run, scratch, error);
}

/* It is planned again, since the table may have changed while others were worked on. Its notices have been given. A job
 * that doesn't fit is left without an outcome.
 */
static Status run_whole_job(TableJob *job, MaintainRun *run, Arena *scratch, Error *error)
{
    OptimizePlan plan;
    bool dry_run = run->request->dry_run;
    if (!dry_run && job->rewritten.file_count)
        TRY(plan_job(&plan, job, (OptimizeRequest){.is_quiet = true}, run, scratch, error));
    if (job->outcome || job->rewritten.size_bytes > run->budget_bytes)
        return STATUS_OK;
    job->outcome = !job->rewritten.file_count ? "healthy" : dry_run ? "planned" : "optimized";
    return carry_out(job, &plan, run, scratch, error);
}

static Status run_part_of_job(TableJob *job, MaintainRun *run, Arena *scratch, Error *error)
{
    OptimizePlan plan;
    TableJob whole = *job;
    if (run->budget_bytes)
        TRY(plan_job(&plan, job, (OptimizeRequest){.is_quiet = true, .budget_bytes = run->budget_bytes}, run, scratch,
                     error));
    if (job->outcome)
        return STATUS_OK;
    if (run->budget_bytes && job->rewritten.file_count) {
        job->outcome = run->request->dry_run ? "partlyPlanned" : "partlyOptimized";
        return carry_out(job, &plan, run, scratch, error);
    }
    *job = whole;
    job->outcome = "overBudget";
    arena_release(scratch);
    return run->request->dry_run ? STATUS_OK : finish_job(job, run, scratch, error);
}

/* Runs one phase for a table, unless its outcome is known already, and stores a failure in the job. Losing a conflict
 * to another writer, such as a second MAINTAIN, counts as "busy" and not as a failure: the next run will see what is
 * left.
 */
static Status run_phase(Status (*phase)(TableJob *, MaintainRun *, Arena *, Error *), TableJob *job, MaintainRun *run,
                        Arena *scratch, Arena *arena, Error *error)
{
    if (job->outcome)
        return STATUS_OK;
    Runtime *runtime = run->context->runtime;
    runtime->subject = job->table.path;
    Status status = phase(job, run, scratch, error);
    runtime->subject = NULL;
    if (!status || status == STATUS_CANCELLED)
        return status;
    job->outcome = status == STATUS_CONFLICT ? "busy" : "failed";
    if (status != STATUS_CONFLICT)
        NEED(job->problem = arena_strdup(arena, error->message), arena, error);
    return STATUS_OK;
}

static int by_gain(const void *a, const void *b)
{
    const TableJob *x = a, *y = b;
    return x->gain != y->gain ? COMPARE(y->gain, x->gain) : strcmp(x->table.path, y->table.path);
}

static void put_job(ResultBuilder *result, const TableJob *job)
{
    result_string(result, job->table.path);
    result_string(result, job->outcome);
    result_integer(result, job->rewritten.file_count);
    result_integer(result, job->rewritten.size_bytes);
    result_ratio(result, job->gain);
    result_boolean(result, job->is_checkpointed);
    result_boolean(result, job->is_vacuumed);
    result_integer(result, job->analyzed_count);
    result_string(result, job->problem); /* the program looks for failures in the last column */
}

static Status find_jobs(TableJobList *out, const DeltaTable *top, Arena *arena, Error *error)
{
    const char *shortcut = NULL;
    bool is_table = false;
    FolderTree tree = {0};
    TRY(find_enclosing_shortcut(&shortcut, top, arena, error));
    if (shortcut) {
        PUSH(*out, arena, error, pass_over(top, shortcut));
        return STATUS_OK;
    }
    TRY(table_exists(&is_table, top, error));
    if (is_table)
        PUSH(*out, arena, error, (TableJob){.table = *top});
    else
        TRY(folder_tree_list(&tree, top, is_hidden_name, NULL, arena, error));
    for (size_t i = 0; i < tree.count; i++) {
        DeltaTable found = *top;
        found.path = tree.items[i].path;
        if (tree.items[i].is_shortcut)
            PUSH(*out, arena, error, pass_over(&found, found.path));
        else if (tree.items[i].is_table)
            PUSH(*out, arena, error, (TableJob){.table = found});
    }
    return STATUS_OK;
}

Status maintain_tables(Source **out, const char *root, const Maintain *request, const Context *context, Arena *arena,
                       Error *error)
{
    DeltaTable top = context_table(context, root);
    MaintainRun run = {.request = request, .context = context, .budget_bytes = request->budget_bytes};
    TableJobList jobs = {0};
    Arena *scratch = NULL;
    ResultBuilder *result = NULL;
    TRY(find_jobs(&jobs, &top, arena, error));
    if (!jobs.count)
        return FAIL_CLASS(error, STATUS_NOT_FOUND, "PATH_NOT_FOUND", "there are no tables under %s; check the path",
                          root);

    TRY(arena_child(&scratch, arena, error));
    for (TableJob *job = jobs.items; job < jobs.items + jobs.count; job++, arena_release(scratch)) {
        TRY(run_phase(rank_job, job, &run, scratch, arena, error));
    }
    qsort(jobs.items, jobs.count, sizeof *jobs.items, by_gain);
    TRY(result_new(&result,
                   "path string, outcome string, numFiles bigint, rewriteBytes bigint, gainPerByte double, "
                   "checkpointed boolean, vacuumed boolean, numFilesAnalyzed bigint, error string",
                   arena, error));
    for (TableJob *job = jobs.items; job < jobs.items + jobs.count; job++, arena_release(scratch)) {
        TRY(run_phase(run_whole_job, job, &run, scratch, arena, error));
    }
    for (TableJob *job = jobs.items; job < jobs.items + jobs.count; job++, arena_release(scratch)) {
        TRY(run_phase(run_part_of_job, job, &run, scratch, arena, error));
        put_job(result, job);
    }
    return result_finish(result, out, error);
}
