/* OPTIMIZE and REORG, which move a table's rows into better files without changing any row.
 *
 * A statement has three phases, and only plain data passes between them:
 *
 * - Plan (plan.c) chooses the files to rewrite and groups them into tasks. It checks the whole request, and writes
 *   nothing.
 * - Run (run.c) rewrites each task's files through writer/rewrite.h. It writes only new data files, which no reader
 *   sees yet.
 * - Commit (commit.c) checks the new files, and swaps them for the old ones. If other writers have deleted rows of the
 *   old ones meanwhile, it hides the same rows in the new (catch_up/). A task that can't catch up is "lost": the others
 *   are committed, and the statement's rerun plans what is left (progress.c).
 *
 * Usually one session calls optimize_plan and then optimize_execute. DRY RUN stops after planning. To spread the work
 * over several machines, the plan is divided into steps (steps.h) and sent as JSON (plan_json.h).
 *
 * These always hold:
 *
 * 1. Each commit swaps whole tasks, and changes no row. There is only one, unless the run has a batch size or loses a
 *    task to another writer. New clustering keys and a new adaptive file size go into the first.
 * 2. A plan holds everything that decides the output, so its tasks may run in any session and in any order.
 */
#pragma once

#include "column/source.h"
#include "delta/digest_set.h"
#include "delta/transaction.h"
#include "expr/expr.h"
#include "layout/plan.h"
#include "parquet/write/writer.h"
#include "table/context.h"

/* How much memory a task needs for each byte of Parquet that it reads, counting the decoded rows and their copies. It
 * is a guess on the high side. A task that outgrows its share spills to disk.
 */
enum { MEMORY_PER_STORED_BYTE = 16 };

/* A layout that was learned from a query log. */
typedef struct {
    ColumnPathList keys, ranked;
    const struct TableWorkload *workload; /* NULL for plain keys */
} LearnedLayout;

typedef struct {
    bool full, vorder;
    bool purge; /* REORG ... APPLY (PURGE) */
    const Expr *where;
    const ExprEnv *env;
    NamePathList zorder_by;
    NamePathList cluster_by;    /* if given, these become the table's clustering keys in the same commit */
    NamePathList ranked;        /* likewise the ranked ones among them */
    LearnedLayout learned;      /* instead of those, if it has keys. Its columns gain statistics if they have none */
    bool upgrade_protocol;      /* store those keys with the `clustering` feature, not in a table property */
    bool unpartition;           /* also drop the table's partitioning, if it has any; needs `cluster_by` */
    int64_t budget_bytes;       /* rewrite only the most useful files, of at most this size in all; 0 for no limit */
    int64_t target_bytes;       /* the file size for this run, overriding all settings; 0 when not given */
    bool keeps_vorder;          /* leave the files that have Microsoft's V-Order alone */
    bool is_quiet;              /* give no notices */
    const AddFileList *written; /* if set, this is auto compaction of the partitions that these files are in */
    size_t placed_count;        /* if set, only this many files at the snapshot's end are selected; see on_write.c */
} OptimizeRequest;

typedef struct {
    int64_t file_count, size_bytes;
} FileTally;

/* Files that are rewritten together. */
typedef struct {
    AddFileList inputs;  /* live in the plan's snapshot, and of one partition unless the plan unpartitions */
    Reason *reasons;     /* why each was chosen; NULL in a plan from JSON */
    int64_t live_bytes;  /* their size, less the share of their deleted rows */
    int64_t partition;   /* tasks whose files will be in one partition have one number, and are next to each other */
    CubePlan cubes;      /* for clustering; the same for all those tasks */
    bool continues_cube; /* an earlier batch has written to that open cube */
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
    const char *idle_cause; /* why there are no tasks, if there are none; a string literal */
} PlanReport;

typedef struct {
    const char *id;
    const Snapshot *snapshot;
    const Snapshot *output; /* what the new files are written for: `snapshot`, unless the plan changes that */
    LayoutMode mode;
    bool full, purge, automatic;
    const char *predicate; /* WHERE as text, or NULL */
    ColumnPathList keys;   /* as declared; none for compaction */
    ColumnPathList ranked; /* some of the keys, the first in rank first */
    /* If set, the rows are cut by this and not by the keys. */
    const struct TableWorkload *workload;

    bool sets_keys, portable;
    bool adds_statistics; /* to the keys and the workload's columns, in the commit that sets the keys */
    bool unpartitions;    /* the tasks hold every file, and must all be committed together, straight after `snapshot` */
    int64_t adaptive_bytes; /* the adaptive file size to store in the table; 0 for no change */
    int64_t batch_bytes;    /* optimize_execute commits after about this much input; 0 to commit once */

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
    const char *loss; /* if set, the task was abandoned for this reason, and has no files */
} TaskOutcome;

typedef struct {
    FileTally total;
    int64_t min_bytes, max_bytes;
} SizeSummary;

/* The sums over a statement's commits. A zeroed one has none. */
typedef struct {
    SizeSummary added, removed;
    FileTally by_reason[REASON_COUNT];
    int64_t vector_count, purged_row_count;
    int64_t task_count, batch_count, output_cube_count;
    int64_t last_version;
    PlanReport report; /* of the plan that made the first commit */
    bool is_full;      /* likewise. A statement becomes FULL by itself when it chooses a new layout */

    /* Optional: memory that lasts over the statement's reruns, for the paths of the files that it has added. */
    Arena *arena;
    DigestSet *added_paths;
} OptimizeProgress;

/* What one call of optimize_commit did. */
typedef struct {
    CommitResult result;
    OptimizePlan done;    /* has only the tasks that were committed, with their inputs as they were removed */
    AddFileList *outputs; /* for each of those, the files as they were added */
    AddFileList unused;   /* the outcomes' other files */
    const char *loss;     /* why the first lost task was lost, or NULL if none was */
} OptimizeCommit;

/* The plan borrows `snapshot`. Notices say why there is nothing to do, and what the plan would lose. */
MUST_CHECK Status optimize_plan(OptimizePlan *out, const Snapshot *snapshot, const OptimizeRequest *request,
                                const Settings *settings, Arena *arena, Error *error);

/* Runs one of plan->steps. If it fails, it leaves no files behind. */
MUST_CHECK Status optimize_run_step(TaskOutcome *out, const OptimizePlan *plan, size_t step, Arena *arena,
                                    Error *error);

/* `outcomes` has one entry for each task, in the plan's order. Checks that each holds as many rows as the task's
 * inputs, and then commits the tasks that are not lost, unless the plan changes nothing. That tasks are lost, even all
 * of them, is no failure. It never deletes a data file, because another call may have committed the same outcomes.
 */
MUST_CHECK Status optimize_commit(OptimizeCommit *out, const OptimizePlan *plan, const TaskOutcome *outcomes,
                                  Arena *arena, Error *error);

/* Runs all the tasks and commits them, adding to `progress`. STATUS_CONFLICT if any was lost, even though others were
 * committed. New files are deleted if they certainly are in no commit.
 */
MUST_CHECK Status optimize_execute(OptimizeProgress *progress, const OptimizePlan *plan, Arena *arena, Error *error);

/* OPTIMIZE's row: `path` and `metrics`. Without `progress` (a dry run), the new files are estimates. */
MUST_CHECK Status optimize_result(Source **out, const OptimizePlan *plan, const OptimizeProgress *progress,
                                  Arena *arena, Error *error);
