/* OPTIMIZE and REORG, whole or in three steps. */
#include "delta/clustering.h"
#include "maintenance/statistics/analyze.h"
#include "optimize/advise/automatic.h"
#include "optimize/advise/learn.h"
#include "optimize/catch_up/ledger.h"
#include "optimize/plan_json.h"
#include "optimize/progress.h"
#include "optimize/steps.h"
#include "optimize/unpartition.h"
#include "session/query_logs.h"
#include "writer/data_writer.h"

static NamePathList names_of(PathList paths)
{
    return (NamePathList){.items = paths.items, .count = paths.count, .capacity = paths.capacity};
}

/* What ALTER TABLE ... REPLACE PARTITIONED BY leaves to the table. */
static Status complete_alter(OptimizeRequest *request, const Snapshot *table, Arena *arena, Error *error)
{
    if (!table->schema.partition_count)
        return FAIL(error, STATUS_INVALID, "the table has no partitions to replace. Use ALTER TABLE ... CLUSTER BY");
    request->upgrade_protocol = !table->properties.portable_clustering;
    if (request->cluster_by.count)
        return STATUS_OK;
    Clustering own;
    ColumnPathList keys;
    TRY(clustering_read(&own, table, arena, error));
    TRY(unpartition_choose_keys(&keys, &table->schema, own.keys, arena, error));
    if (!keys.count)
        return FAIL_CLASS(error, STATUS_INVALID, "DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED",
                          "no partition column has a type that can be a key. Name the keys in brackets");
    for (const ColumnPath *key = keys.items; key != keys.items + keys.count; key++)
        PUSH(request->cluster_by, arena, error, (StringList){.items = (const char **)key->names, .count = key->depth});
    return STATUS_OK;
}

/* A rerun that follows a commit finishes the layout that the statement has already chosen. */
static Status choose_layout(OptimizeRequest *request, Run *run, const Statement *statement, const Snapshot *table,
                            Error *error)
{
    const OptimizeProgress *progress = run->carried;
    if (progress && progress->batch_count) {
        request->full |= progress->is_full;
        return STATUS_OK;
    }
    if (!query_log_is_named(&statement->log))
        return automatic_choose_keys(request, table, run->context, run->arena, error);
    QueryLog *log = NULL;
    Workload workload;
    TRY(run_read_query_log(&log, run, &statement->log, error));
    TRY(run_find_workload(&workload, run, log, table, true, error));
    run_report_query_log(run, log);
    return learn_layout(request, table, &workload, run->context->settings, run->arena, error);
}

static Status plan_statement(OptimizePlan *out, Run *run, const Statement *statement, Error *error)
{
    const Optimize *optimize = &statement->optimize;
    TablePlace place;
    const Snapshot *snapshot;
    TRY(run_find_table(&place, run, &statement->table, error));
    TRY(run_load_latest(&snapshot, run, &place, NEEDS_FILES, error));
    OptimizeRequest request = {.full = optimize->full,
                               .vorder = optimize->vorder,
                               .purge = statement->kind == STATEMENT_REORG,
                               .where = optimize->where,
                               .env = run->env,
                               .zorder_by = names_of(optimize->zorder_by),
                               .cluster_by = names_of(optimize->cluster_by),
                               .ranked = names_of(optimize->ranked),
                               .upgrade_protocol = optimize->upgrade_protocol,
                               .unpartition = optimize->unpartition,
                               .target_bytes = optimize->target_size_bytes};
    if (optimize->is_alter)
        TRY(complete_alter(&request, snapshot, run->arena, error));
    TRY(choose_layout(&request, run, statement, snapshot, error));
    Status status = optimize_plan(out, snapshot, &request, run->context->settings, run->arena, error);
    return run_offer_statistics(status, run, snapshot, request.zorder_by.count ? request.zorder_by : request.cluster_by,
                                error);
}

Status run_optimize(Run *run, const Statement *statement, Error *error)
{
    OptimizePlan plan;
    TRY(plan_statement(&plan, run, statement, error));
    run->details = plan.report.idle_cause;
    if (statement->optimize.dry_run)
        return optimize_result(&run->result, &plan, NULL, run->arena, error);
    OptimizeProgress *progress = run->carried;
    if (!progress) {
        ALLOC(progress, 1, run->lasting_arena, error);
        progress->arena = run->lasting_arena;
        run->carried = progress;
    }
    TRY(progress_narrow_plan(&plan, progress, run->arena, error));
    TRY(optimize_execute(progress, &plan, run->arena, error));
    if (plan.mode == MODE_CLUSTER)
        analyze_after_clustering(plan.snapshot, plan.keys);
    return optimize_result(&run->result, &plan, progress, run->arena, error);
}

Status run_optimize_plan(Run *run, const Statement *statement, size_t worker_count, Text *plan, size_t *task_count,
                         Error *error)
{
    if (statement->optimize.dry_run)
        return FAIL(error, STATUS_INVALID, "planning writes nothing, and a plan is for running. Leave DRY RUN out");
    OptimizePlan planned;
    TRY(plan_statement(&planned, run, statement, error));
    TRY(steps_plan(&planned, worker_count, run->arena, error));
    *task_count = planned.steps.count;
    return optimize_plan_to_json(plan, &planned, run->arena, error);
}

Status run_optimize_task(Run *run, Text plan, size_t task, Text *outcome, Error *error)
{
    OptimizePlan planned;
    TaskOutcome written;
    TRY(optimize_plan_from_json(&planned, plan, run->context, run->arena, error));
    TRY(optimize_run_step(&written, &planned, task, run->arena, error));
    Status status = optimize_outcome_to_json(outcome, &planned, &written, run->arena, error);
    if (status)
        data_files_discard(&planned.snapshot->table, &written.files);
    return status;
}

/* The outcomes come out in the order of the steps. */
static Status read_round(OptimizePlan *plan, TaskOutcome **outcomes, Run *run, OptimizeRound round, Error *error)
{
    TRY(optimize_plan_from_json(plan, round.plan, run->context, run->arena, error));
    TRY(optimize_outcomes_from_json(outcomes, plan, round.outcomes, round.outcome_count, run->arena, error));
    return steps_order_outcomes(outcomes, round.outcome_count, plan, run->arena, error);
}

Status run_optimize_advance(Run *run, OptimizeRound round, Text *next, size_t *task_count, Error *error)
{
    OptimizePlan plan;
    TaskOutcome *outcomes;
    TRY(read_round(&plan, &outcomes, run, round, error));
    if (steps_are_last(&plan))
        return STATUS_OK;
    TRY(steps_advance(&plan, outcomes, run->arena, error));
    *task_count = plan.steps.count;
    return optimize_plan_to_json(next, &plan, run->arena, error);
}

Status run_optimize_commit(Run *run, OptimizeRound round, Error *error)
{
    OptimizePlan plan;
    TaskOutcome *outcomes;
    OptimizeCommit commit;
    OptimizeProgress progress = {0};
    TRY(read_round(&plan, &outcomes, run, round, error));
    if (!steps_are_last(&plan))
        return FAIL(error, STATUS_INVALID, "the plan has another round, which shoal_optimize_advance gives");
    TRY(steps_join_outcomes(&outcomes, &plan, run->arena, error));
    TRY(optimize_commit(&commit, &plan, outcomes, run->arena, error));
    steps_discard_staged(&plan);
    TRY(progress_add(&progress, &commit, error));
    if (commit.loss && fail_for_loss(commit.loss, error))
        return progress_explain_conflict(&progress, error);
    if (plan.mode == MODE_CLUSTER)
        analyze_after_clustering(plan.snapshot, plan.keys);
    return optimize_result(&run->result, &plan, &progress, run->arena, error);
}
