/* OPTIMIZE and REORG, which move a table's rows into better files without changing any row.
 *
 * A statement has three phases, and only plain data passes between them:
 *
 * - Plan (plan.c) chooses the files to rewrite and groups them into tasks. It checks the whole request, and writes
 *   nothing.
 * - Run (run.c) rewrites each task's files through writer/rewrite.h. It writes only new data files, which no reader
 *   sees yet.
 * - Commit (commit.c) checks the new files, and swaps them for the old ones.
 *
 * Usually one session calls optimize_plan and then optimize_execute. DRY RUN stops after planning. To spread the work
 * over several machines, the plan is divided into steps (steps.h) and sent as JSON (plan_json.h).
 *
 * These always hold:
 *
 * 1. There is at most one commit. New clustering keys and a new adaptive file size go into that commit too, so a
 *    failure leaves the table as it was.
 * 2. A plan holds everything that decides the output, so its tasks may run in any session and in any order.
 */
#pragma once

#include "column/source.h"
#include "delta/transaction.h"
#include "expr/expr.h"
#include "layout/plan.h"
#include "parquet/write/writer.h"
#include "table/context.h"

typedef struct {
    bool full, vorder;
    bool purge; /* REORG ... APPLY (PURGE) */
    const Expr *where;
    const ExprEnv *env;
    NamePathList zorder_by;
    NamePathList cluster_by;    /* if given, these become the table's clustering keys in the same commit */
    NamePathList ranked;        /* likewise the ranked ones among them */
    bool upgrade_protocol;      /* store those keys with the `clustering` feature, not in a table property */
    bool unpartition;           /* also drop the table's partitioning, if it has any; needs `cluster_by` */
    int64_t budget_bytes;       /* rewrite only the most useful files, of at most this size in all; 0 for no limit */
    int64_t target_bytes;       /* the file size for this run, overriding all settings; 0 when not given */
    bool is_quiet;              /* give no notices */
    const AddFileList *written; /* if set, this is auto compaction of the partitions that these files are in */
} OptimizeRequest;

typedef struct {
    int64_t file_count, size_bytes;
} FileTally;

/* Files that are rewritten together. */
typedef struct {
    AddFileList inputs; /* live in the plan's snapshot, and of one partition unless the plan unpartitions */
    int64_t live_bytes; /* their size, less the share of their deleted rows */
    int64_t partition;  /* tasks whose files will be in one partition have one number, and are next to each other */
    CubePlan cubes;     /* for clustering; the same for all those tasks */
} OptimizeTask;

/* What one worker does of a task: all of it, or one part of a task that is shared out. steps.c explains slices, regions
 * and staged files.
 */
typedef struct {
    size_t task;
    size_t slice, slice_count, region_count; /* 0 unless the step scatters a slice to regions */
    AddFileList staged;                      /* the inputs of a step that lays out one region */
} OptimizeStep;

/* What planning found, for the metrics in the result. */
typedef struct {
    int64_t start_ms;
    FileTally in_cubes, outside_cubes; /* together, the files in scope */
    int64_t cube_count;
    int64_t partition_count; /* of the partitions that have tasks */
    FileTally deferred;      /* files that fast optimize left for a later run */
    FileTally by_reason[REASON_COUNT];
} PlanReport;

typedef struct {
    const char *id;
    const Snapshot *snapshot;
    const Snapshot *output; /* what the new files are written for: `snapshot`, unless the plan unpartitions */
    LayoutMode mode;
    bool full, purge, automatic;
    const char *predicate; /* WHERE as text, or NULL */
    ColumnPathList keys;   /* as declared; none for compaction */
    ColumnPathList ranked; /* some of the keys, the first in rank first */

    bool sets_keys, portable;
    bool unpartitions; /* the tasks hold every file, and must all be committed together, straight after `snapshot` */
    int64_t adaptive_bytes; /* the adaptive file size to store in the table; 0 for no change */

    SizeTarget target;
    ParquetWriteOptions parquet;
    bool vorder, fixed_curve, verify, file_level_targets;
    PlanReport report;
    LIST_OF(OptimizeTask) tasks;
    LIST_OF(OptimizeStep) steps; /* of this round, when other sessions run the tasks */
} OptimizePlan;

/* The files that one task wrote. In the outcome of a step, `task` is the step's number. */
typedef struct {
    size_t task;
    AddFileList files;
} TaskOutcome;

/* The plan borrows `snapshot`. Notices say why there is nothing to do, and what the plan would lose. */
MUST_CHECK Status optimize_plan(OptimizePlan *out, const Snapshot *snapshot, const OptimizeRequest *request,
                                const Settings *settings, Arena *arena, Error *error);

/* Runs one of plan->steps. If it fails, it leaves no files behind. */
MUST_CHECK Status optimize_run_step(TaskOutcome *out, const OptimizePlan *plan, size_t step, Arena *arena,
                                    Error *error);

/* `outcomes` has one entry for each task, in the plan's order. Checks that each holds as many rows as the task's
 * inputs, and then commits, unless the plan changes nothing. It never deletes a file, even after a failure, because
 * another call may have committed the same outcomes.
 */
MUST_CHECK Status optimize_commit(CommitResult *out, const OptimizePlan *plan, const TaskOutcome *outcomes,
                                  Arena *arena, Error *error);

/* Runs all the tasks and commits. The new files are deleted if the commit certainly wasn't made. */
MUST_CHECK Status optimize_execute(TaskOutcome **outcomes, const OptimizePlan *plan, Arena *arena, Error *error);

/* OPTIMIZE's row: `path` and `metrics`. Without `outcomes` (a dry run), the new files are estimates. */
MUST_CHECK Status optimize_result(Source **out, const OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena,
                                  Error *error);
