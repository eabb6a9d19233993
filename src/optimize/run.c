/* Running an OPTIMIZE's tasks. Each is one call of rewrite_run, which reads the inputs and writes the new files.
 *
 * What is decided here is how the tasks share the machine. A table with many partitions has many small tasks, none of
 * which can keep all the threads busy, while a large task needs all the memory it can get if it is not to spill. So the
 * free memory is reserved, and divided into equal shares, at most one for each thread. The tasks that would not fit in
 * a share run first, one at a time, with all the threads and memory. The rest then run side by side, each within a
 * share.
 *
 * The log is watched meanwhile (catch_up/watch.h). A task that is lost is not started, and a large one is interrupted.
 * The tasks that the runtime's deadline stops count as lost too, so that those finished before it are committed.
 *
 * With a batch size, the tasks are run and committed a batch at a time. Each batch is a plan of its own, on the version
 * that the batch before it committed. Its tasks read their inputs as that version has them, and its clustered files
 * carry on with that batch's cube and clock.
 */
#include "optimize/catch_up/watch.h"
#include "optimize/progress.h"
#include "optimize/steps.h"
#include "optimize/tags.h"
#include "store/requests.h"
#include "table/ranks.h"
#include "table/workload.h"
#include "writer/job.h"
#include "writer/rewrite.h"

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
    *out = plan->workload ? plan->workload->columns : plan->keys;
    if (plan->workload || plan->mode != MODE_CLUSTER)
        return STATUS_OK;
    return ranks_order_keys(out, &plan->keys, &plan->ranked, arena, error);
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
                           .summary = plan->workload ? &plan->workload->summary : NULL,
                           .curve = plan->mode == MODE_CLUSTER && keys.count > 1 ? CURVE_HILBERT : CURVE_Z,
                           .fixed_curve = plan->fixed_curve,
                           .verify = plan->verify};
    FileOptions options = {.snapshot = plan->output,
                           .parquet = plan->parquet,
                           .target_bytes = plan->target.target_bytes,
                           .vorder = plan->vorder,
                           .memory_bytes = memory_bytes};
    if (step.region_count || (step.staged.count && plan->workload))
        TRY(step_sampled_files(&rewrite.sampled, plan, &step, arena, error));
    /* Staged files are read once and then deleted, so they are written for speed and not for queries. */
    if (step.region_count) {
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

/* ---- One batch ---- */

typedef struct {
    const OptimizePlan *plan;
    TaskOutcome *outcomes;
    LogWatch *watch;
    size_t large_task; /* the one that is running */
    LIST_OF(size_t) small_tasks;
    size_t share_bytes;
    Arena **arenas; /* one a lane */
} BatchRun;

static Status run_unless_lost(BatchRun *run, size_t task, size_t memory_bytes, Arena *arena, Error *error)
{
    Status status = log_watch_check(run->watch, task, error);
    if (!status)
        status = run_task(&run->outcomes[task], run->plan, (OptimizeStep){.task = task}, memory_bytes, arena, error);
    const char *loss = status == STATUS_CONFLICT ? log_watch_loss(run->watch, task) : NULL;
    if (status == STATUS_CANCELLED && runtime_is_past_deadline(run->plan->snapshot->table.runtime))
        loss = "the time limit was reached";
    if (!loss || run->plan->unpartitions)
        return status;
    run->outcomes[task] = (TaskOutcome){.task = task, .loss = loss};
    return STATUS_OK;
}

static Status run_small_task(void *context, size_t item, size_t lane, Error *error)
{
    BatchRun *run = context;
    return run_unless_lost(run, run->small_tasks.items[item], run->share_bytes, run->arenas[lane], error);
}

static Status check_large_task(void *context, Error *error)
{
    const BatchRun *run = context;
    return log_watch_check(run->watch, run->large_task, error);
}

static Status run_large_task(BatchRun *run, size_t task, size_t memory_bytes, Arena *arena, Error *error)
{
    Runtime *runtime = run->plan->snapshot->table.runtime;
    run->large_task = task;
    runtime->interrupter = run;
    runtime->interrupt = check_large_task;
    Status status = run_unless_lost(run, task, memory_bytes, arena, error);
    runtime->interrupt = NULL;
    return status;
}

static Status run_all(TaskOutcome *outcomes, const OptimizePlan *plan, size_t available_bytes, Arena *arena,
                      Error *error)
{
    Runtime *runtime = plan->snapshot->table.runtime;
    const DeltaTable *table = &plan->snapshot->table;
    int64_t size_bytes = 0;
    for (size_t task = 0; task < plan->tasks.count; task++)
        size_bytes += input_bytes(&plan->tasks.items[task]);
    size_t most_lanes = transfer_lanes(table->store, table->path, runtime, plan->tasks.count, size_bytes);
    size_t lanes = MIN(most_lanes, MIN(plan->tasks.count, available_bytes / MIN_SHARE_BYTES));
    BatchRun run = {.plan = plan, .outcomes = outcomes, .share_bytes = available_bytes / MAX(lanes, 1)};
    AddFileList *inputs;
    TRY(plan_inputs(&inputs, plan, arena, error));
    TRY(log_watch_new(&run.watch, plan->snapshot, inputs, plan->tasks.count, arena, error));
    for (size_t task = 0; task < plan->tasks.count; task++) {
        if (lanes > 1 && (size_t)input_bytes(&plan->tasks.items[task]) <= run.share_bytes / MEMORY_PER_STORED_BYTE)
            PUSH(run.small_tasks, arena, error, task);
        else
            TRY(run_large_task(&run, task, available_bytes, arena, error));
    }
    if (!run.small_tasks.count)
        return STATUS_OK;
    ALLOC(run.arenas, lanes, arena, error);
    for (size_t lane = 0; lane < lanes; lane++)
        TRY(arena_child(&run.arenas[lane], arena, error));
    return requests_run(runtime, run.small_tasks.count, lanes, run_small_task, &run, error);
}

static Status run_and_commit(OptimizeCommit *out, const OptimizePlan *plan, Arena *arena, Error *error)
{
    const DeltaTable *table = &plan->snapshot->table;
    TaskOutcome *outcomes;
    Reservation *reservation = NULL;
    *out = (OptimizeCommit){.result = {.outcome = COMMIT_NOT_MADE}};
    ALLOC(outcomes, plan->tasks.count, arena, error);
    TRY(reservation_new(&reservation, arena, error));
    size_t memory_bytes = writer_reserve(reservation, table);
    Status status = plan->tasks.count ? run_all(outcomes, plan, memory_bytes, arena, error) : STATUS_OK;
    reservation_shrink(reservation, 0);
    int64_t deadline_ms = table->runtime->deadline_ms;
    table->runtime->deadline_ms = 0; /* finished work is committed however late it is */
    if (!status)
        status = optimize_commit(out, plan, outcomes, arena, error);
    table->runtime->deadline_ms = deadline_ms;
    Discards discards = {.table = table};
    if (out->result.outcome == COMMIT_MADE)
        discards_add(&discards, &out->unused);
    for (size_t i = 0; out->result.outcome == COMMIT_NOT_MADE && i < plan->tasks.count; i++)
        discards_add(&discards, &outcomes[i].files);
    discards_finish(&discards);
    return status;
}

/* ---- All the batches ---- */

/* What one batch leaves for the next. */
typedef struct {
    int64_t version;   /* the last that was committed, or -1 */
    int64_t partition; /* of the last task that was, when clustering; otherwise -1 */
    CubePlan cubes;    /* of that partition */
    const char *loss;  /* why the first lost task was lost */
} BatchState;

/* Leaves out the inputs that are no longer live, and the tasks that then have none. */
static Status refresh_tasks(OptimizePlan *batch, const BatchState *state, Arena *arena, Error *error)
{
    const AddFileList *live = &batch->snapshot->files;
    const OptimizeTask *tasks = batch->tasks.items;
    size_t task_count = batch->tasks.count;
    FileIndex index;
    FileKey key;
    TRY(file_index_init(&index, live->count, arena, error));
    for (size_t i = 0; i < live->count; i++) {
        TRY(file_index_key(&key, &index, live->items[i].path, error));
        *file_index_put(&index, key, NULL) = i;
    }
    batch->tasks.count = batch->tasks.capacity = 0;
    for (const OptimizeTask *task = tasks; task < tasks + task_count; task++) {
        OptimizeTask fresh;
        TRY(task_without_inputs(&fresh, task, arena, error));
        for (size_t i = 0; i < task->inputs.count; i++) {
            TRY(file_index_key(&key, &index, task->inputs.items[i].path, error));
            size_t number = file_index_get(&index, key, NULL);
            if (number != NO_FILE)
                task_keep_input(&fresh, task, i, &live->items[number]);
        }
        fresh.continues_cube = task->partition == state->partition;
        fresh.cubes = fresh.continues_cube ? state->cubes : task->cubes;
        if (fresh.inputs.count)
            PUSH(batch->tasks, arena, error, fresh);
    }
    return STATUS_OK;
}

/* The commit of the batch before has checked that the table's definition still suits the plan. */
static Status plan_batch(OptimizePlan *out, const OptimizePlan *plan, size_t first, size_t end, const BatchState *state,
                         Arena *arena, Error *error)
{
    *out = *plan;
    out->tasks.items = first ? &plan->tasks.items[first] : plan->tasks.items;
    out->tasks.count = out->tasks.capacity = end - first;
    if (state->version < 0)
        return STATUS_OK;
    TRY(snapshot_load(&out->snapshot, &plan->snapshot->table, state->version, arena, error));
    if (!snapshot_is_same_table(out->snapshot, plan->snapshot))
        return FAIL_CLASS(error, STATUS_CONFLICT, "ConcurrentWriteException", "%s was dropped and made again",
                          plan->snapshot->table.path);
    out->output = out->snapshot;
    out->sets_keys = out->adds_statistics = false;
    out->adaptive_bytes = 0;
    return refresh_tasks(out, state, arena, error);
}

static Status note_batch(BatchState *state, const OptimizeCommit *commit, Arena *arena, Error *error)
{
    if (commit->loss && !state->loss)
        NEED(state->loss = arena_strdup(arena, commit->loss), arena, error);
    if (commit->result.outcome != COMMIT_MADE)
        return STATUS_OK;
    state->version = commit->result.version;
    const OptimizePlan *done = &commit->done;
    if (done->mode != MODE_CLUSTER || !done->tasks.count)
        return STATUS_OK;
    state->partition = done->tasks.items[done->tasks.count - 1].partition;
    state->cubes = tags_cubes_after(commit->outputs, done);
    if (state->cubes.open.id)
        NEED(state->cubes.open.id = arena_strdup(arena, state->cubes.open.id), arena, error);
    return STATUS_OK;
}

static Status run_batches(OptimizeProgress *progress, const OptimizePlan *plan, Arena *arena, Error *error)
{
    BatchState state = {.version = -1, .partition = -1};
    Arena *scratch;
    TRY(arena_child(&scratch, arena, error));
    size_t end = 0;
    do {
        size_t first = end;
        OptimizePlan batch;
        OptimizeCommit commit;
        end = plan_batch_end(plan, first);
        TRY(plan_batch(&batch, plan, first, end, &state, scratch, error));
        TRY(run_and_commit(&commit, &batch, scratch, error));
        TRY(progress_add(progress, &commit, error));
        TRY(note_batch(&state, &commit, arena, error));
        arena_release(scratch);
    } while (end < plan->tasks.count);
    return state.loss ? fail_for_loss(state.loss, error) : STATUS_OK;
}

Status optimize_execute(OptimizeProgress *progress, const OptimizePlan *plan, Arena *arena, Error *error)
{
    int64_t total_bytes = 0;
    for (size_t task = 0; task < plan->tasks.count; task++)
        total_bytes += input_bytes(&plan->tasks.items[task]);
    if (plan->tasks.count)
        begin_stage(plan, total_bytes);
    Status status = run_batches(progress, plan, arena, error);
    return status == STATUS_CONFLICT ? progress_explain_conflict(progress, error) : status;
}
