/* Running an OPTIMIZE's tasks. Each is one call of rewrite_run, which reads the inputs and writes the new files.
 *
 * What is decided here is how the tasks share the machine. A table with many partitions has many small tasks, none of
 * which can keep all the threads busy, while a large task needs all the memory it can get if it is not to spill. So the
 * free memory is reserved, and divided into equal shares, at most one for each thread. The tasks that would not fit in
 * a share run first, one at a time, with all the threads and memory. The rest then run side by side, each within a
 * share.
 */
#include "optimize/optimize.h"
#include "optimize/steps.h"
#include "table/keys.h"
#include "writer/job.h"
#include "writer/rewrite.h"

/* How much memory a task needs for each byte of Parquet that it reads, counting the decoded rows and their copies. It
 * is a guess on the high side. A task that outgrows its share spills to disk.
 */
enum { MEMORY_PER_STORED_BYTE = 16 };
/* Rather than make the shares smaller than this, fewer tasks run at once. */
#define MIN_SHARE_BYTES (32 * MIB)

static int64_t input_bytes(const OptimizeTask *task)
{
    return files_size_bytes(&task->inputs);
}

static void begin_stage(const OptimizePlan *plan, int64_t total_bytes)
{
    static const char *const stages[] = {
        [MODE_COMPACT] = "compacting", [MODE_ZORDER] = "z-ordering", [MODE_CLUSTER] = "clustering"};
    runtime_begin_stage(plan->snapshot->table.runtime, stages[plan->mode], (uint64_t)total_bytes);
}

/* The ranked keys come first. The order in which the other clustering keys were declared must change nothing. */
static Status order_keys(ColumnPathList *out, const OptimizePlan *plan, Arena *arena, Error *error)
{
    ColumnPathList others = plan->keys;
    if (plan->mode == MODE_CLUSTER)
        TRY(keys_in_schema_order(&others, &plan->keys, arena, error));
    *out = (ColumnPathList){0};
    for (size_t i = 0; i < plan->ranked.count; i++)
        PUSH(*out, arena, error, plan->ranked.items[i]);
    for (size_t i = 0; i < others.count; i++)
        if (!keys_hold(&plan->ranked, &others.items[i]))
            PUSH(*out, arena, error, others.items[i]);
    return STATUS_OK;
}

static Status run_task(TaskOutcome *out, const OptimizePlan *plan, OptimizeStep step, size_t memory_bytes, Arena *arena,
                       Error *error)
{
    TRY(runtime_check(plan->snapshot->table.runtime, error));
    ColumnPathList keys;
    TRY(order_keys(&keys, plan, arena, error));
    RewriteTask rewrite = {.inputs = step_inputs(plan, &step),
                           .source = step.staged.count ? plan->output : plan->snapshot,
                           .region_count = step.region_count,
                           .keys = keys.items,
                           .key_count = keys.count,
                           .ranked_count = plan->ranked.count,
                           .curve = plan->mode == MODE_CLUSTER && keys.count > 1 ? CURVE_HILBERT : CURVE_Z,
                           .fixed_curve = plan->fixed_curve,
                           .verify = plan->verify};
    FileOptions options = {.snapshot = plan->output,
                           .parquet = plan->parquet,
                           .target_bytes = plan->target.target_bytes,
                           .vorder = plan->vorder,
                           .memory_bytes = memory_bytes};
    /* Staged files are read once and then deleted, so they are written for speed and not for queries. */
    if (step.region_count) {
        TRY(step_sampled_files(&rewrite.sampled, plan, &step, arena, error));
        options = (FileOptions){.snapshot = plan->output,
                                .parquet = {.codec = CODEC_LZ4_RAW},
                                .target_bytes = GIB,
                                .memory_bytes = memory_bytes};
    }
    WrittenFiles written;
    TRY(rewrite_run(&written, &rewrite, &options, arena, error));
    *out = (TaskOutcome){.task = step.task, .files = written.files};
    return STATUS_OK;
}

Status optimize_run_step(TaskOutcome *out, const OptimizePlan *plan, size_t step, Arena *arena, Error *error)
{
    if (step >= plan->steps.count)
        return FAIL(error, STATUS_INVALID, "there is no task %zu: the plan has %zu, numbered from 0", step,
                    plan->steps.count);
    AddFileList inputs = step_inputs(plan, &plan->steps.items[step]);
    begin_stage(plan, files_size_bytes(&inputs));
    Reservation *reservation = NULL;
    TRY(reservation_new(&reservation, arena, error));
    Status status =
        run_task(out, plan, plan->steps.items[step], writer_reserve(reservation, &plan->snapshot->table), arena, error);
    reservation_shrink(reservation, 0);
    out->task = step;
    return status;
}

typedef struct {
    const OptimizePlan *plan;
    TaskOutcome *outcomes;
    LIST_OF(size_t) tasks;
    size_t share_bytes;
    Arena **arenas; /* one a lane */
} SmallTasks;

static Status run_small_task(void *context, size_t item, size_t lane, Error *error)
{
    const SmallTasks *small = context;
    size_t task = small->tasks.items[item];
    return run_task(&small->outcomes[task], small->plan, (OptimizeStep){.task = task}, small->share_bytes,
                    small->arenas[lane], error);
}

static Status run_all(TaskOutcome *outcomes, const OptimizePlan *plan, size_t available_bytes, Arena *arena,
                      Error *error)
{
    Runtime *runtime = plan->snapshot->table.runtime;
    size_t lanes = MIN(pool_thread_count(runtime->pool), MIN(plan->tasks.count, available_bytes / MIN_SHARE_BYTES));
    SmallTasks small = {.plan = plan, .outcomes = outcomes, .share_bytes = available_bytes / MAX(lanes, 1)};
    int64_t total_bytes = 0;
    for (size_t task = 0; task < plan->tasks.count; task++)
        total_bytes += input_bytes(&plan->tasks.items[task]);
    begin_stage(plan, total_bytes);
    for (size_t task = 0; task < plan->tasks.count; task++) {
        if (lanes > 1 && (size_t)input_bytes(&plan->tasks.items[task]) <= small.share_bytes / MEMORY_PER_STORED_BYTE)
            PUSH(small.tasks, arena, error, task);
        else
            TRY(run_task(&outcomes[task], plan, (OptimizeStep){.task = task}, available_bytes, arena, error));
    }
    if (!small.tasks.count)
        return STATUS_OK;
    ALLOC(small.arenas, lanes, arena, error);
    for (size_t lane = 0; lane < lanes; lane++)
        TRY(arena_child(&small.arenas[lane], arena, error));
    return pool_run(runtime->pool, small.tasks.count, lanes, run_small_task, &small, error);
}

Status optimize_execute(TaskOutcome **outcomes, const OptimizePlan *plan, Arena *arena, Error *error)
{
    ALLOC(*outcomes, plan->tasks.count, arena, error);
    CommitResult commit = {.outcome = COMMIT_NOT_MADE};
    Reservation *reservation = NULL;
    TRY(reservation_new(&reservation, arena, error));
    size_t memory_bytes = writer_reserve(reservation, &plan->snapshot->table);
    Status status = plan->tasks.count ? run_all(*outcomes, plan, memory_bytes, arena, error) : STATUS_OK;
    reservation_shrink(reservation, 0);
    if (!status)
        status = optimize_commit(&commit, plan, *outcomes, arena, error);
    for (size_t i = 0; commit.outcome == COMMIT_NOT_MADE && i < plan->tasks.count; i++)
        data_files_discard(&plan->snapshot->table, &(*outcomes)[i].files);
    return status;
}
