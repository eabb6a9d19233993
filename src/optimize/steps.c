/* Sharing an OPTIMIZE among workers.
 *
 * Usually each task is one step, and there is one round of steps. But clustering may put most of a table into one task,
 * which can't simply be split by input file: rows with nearby keys must end up together, whichever file they came from.
 * Such a task is done in two rounds, which make a shuffle through the table's storage:
 *
 * 1. The task's input files are divided into slices of about equal size, and the space of its keys into regions. Each
 *    step reads one slice and scatters its rows to temporary "staged" files, each tagged with its region. All the steps
 *    derive the regions from the same sample of the inputs, so they agree on them without talking to each other.
 * 2. steps_advance gathers the staged files by region. Each step of the second round clusters one region into final
 *    files. The tasks that were not shared out also run in this round.
 *
 * The outcomes of the last round are then joined into one for each task, so the commit is the same as if one session
 * had done it all. The staged files never enter the log, and are deleted after the commit.
 */
#include "optimize/steps.h"

#include "delta/stats.h"
#include "writer/rewrite.h"

enum { LEAST_REGION_FILES = 4, LEAST_SAMPLED_FILES = 16 };
#define SAMPLED_BYTES (512 * MIB)

/* The count is a power of 2^keys, so that every key is halved equally often. A region then has the same shape as the
 * whole task, and can be clustered by the same rules. It grows until there are `wanted` regions, or until they would be
 * too small. 1 means that the task is not shared out.
 */
static size_t count_regions(const OptimizePlan *plan, const OptimizeTask *task, size_t wanted)
{
    int64_t most = MIN(task->live_bytes / LEAST_REGION_FILES / plan->target.target_bytes, MAX_REGIONS);
    size_t count = 1;
    while (plan->keys.count && count < wanted && (int64_t)(count << plan->keys.count) <= most)
        count <<= plan->keys.count;
    return count;
}

/* Adds a step for each region that has staged files or, if none has, one step for the whole task. */
static Status add_whole_or_regions(OptimizePlan *plan, const OptimizeStep *regions, size_t task, Arena *arena,
                                   Error *error)
{
    size_t before = plan->steps.count;
    for (size_t i = 0; regions && i < regions->region_count; i++)
        if (regions[i].staged.count)
            PUSH(plan->steps, arena, error, (OptimizeStep){.task = task, .staged = regions[i].staged});
    if (plan->steps.count == before)
        PUSH(plan->steps, arena, error, (OptimizeStep){.task = task});
    return STATUS_OK;
}

Status steps_plan(OptimizePlan *plan, size_t worker_count, Arena *arena, Error *error)
{
    ASSERT(plan->steps.count == 0);
    double total_bytes = 1;
    for (size_t task = 0; task < plan->tasks.count; task++)
        total_bytes += (double)plan->tasks.items[task].live_bytes;
    for (size_t number = 0; number < plan->tasks.count; number++) {
        const OptimizeTask *task = &plan->tasks.items[number];
        size_t workers =
            (size_t)((double)MIN(worker_count, MAX_REGIONS) * (double)task->live_bytes / total_bytes + 0.5);
        size_t region_count = count_regions(plan, task, workers), slice_count = MIN(workers, task->inputs.count);
        for (size_t slice = 0; region_count > 1 && slice < slice_count; slice++)
            PUSH(plan->steps, arena, error,
                 (OptimizeStep){
                     .task = number, .slice = slice, .slice_count = slice_count, .region_count = region_count});
    }
    for (size_t task = 0, scatter_count = plan->steps.count; !scatter_count && task < plan->tasks.count; task++)
        TRY(add_whole_or_regions(plan, NULL, task, arena, error));
    return STATUS_OK;
}

bool steps_are_last(const OptimizePlan *plan)
{
    for (size_t i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i].slice_count)
            return false;
    return true;
}

/* A file goes to the slice in which its first byte falls. */
AddFileList step_inputs(const OptimizePlan *plan, const OptimizeStep *step)
{
    ASSERT(step->task < plan->tasks.count);
    ASSERT(step->slice < MAX(step->slice_count, 1));
    AddFileList all = plan->tasks.items[step->task].inputs, own = {.items = all.items};
    if (!step->slice_count)
        return step->staged.count ? step->staged : all;
    int128 total_bytes = (int128)files_size_bytes(&all) + 1, before = 0;
    for (size_t i = 0; i < all.count; before += all.items[i++].size_bytes) {
        size_t slice = (size_t)(before * (int128)step->slice_count / total_bytes);
        own.items += slice < step->slice;
        own.count += slice == step->slice;
    }
    return own;
}

Status step_sampled_files(AddFileList *out, const OptimizePlan *plan, const OptimizeStep *step, Arena *arena,
                          Error *error)
{
    const AddFileList *all = &plan->tasks.items[step->task].inputs;
    size_t count =
        MIN(MAX(all->count * SAMPLED_BYTES / (size_t)MAX(files_size_bytes(all), 1), LEAST_SAMPLED_FILES), all->count);
    *out = (AddFileList){0};
    for (size_t i = 0; i < count; i++)
        PUSH(*out, arena, error, all->items[(2 * i + 1) * all->count / (2 * count)]);
    return STATUS_OK;
}

Status steps_order_outcomes(TaskOutcome **outcomes, size_t count, const OptimizePlan *plan, Arena *arena, Error *error)
{
    const TaskOutcome *given = *outcomes;
    bool *seen = NULL;
    ALLOC(seen, plan->steps.count, arena, error);
    ALLOC(*outcomes, plan->steps.count, arena, error);
    for (size_t i = 0; i < count; i++) {
        size_t step = given[i].task;
        if (step >= plan->steps.count)
            return FAIL(error, STATUS_INVALID, "an outcome is for task %zu, which the plan doesn't have", step);
        if (seen[step])
            return FAIL(error, STATUS_INVALID, "task %zu has two outcomes. Pass exactly one for each task", step);
        seen[step] = true;
        (*outcomes)[step] = given[i];
    }
    for (size_t step = 0; step < plan->steps.count; step++)
        if (!seen[step])
            return FAIL(error, STATUS_INVALID, "task %zu has no outcome. Pass exactly one for each task", step);
    return STATUS_OK;
}

/* Of a staged file's statistics only the row count is kept, since the next round needs no more. */
static Status sort_into_regions(OptimizeStep *regions, const AddFileList *files, Arena *arena, Error *error)
{
    for (size_t i = 0; i < files->count; i++) {
        AddFile file = files->items[i];
        const char *tag = string_map_get(&file.tags, TAG_REGION), *count = NULL;
        int64_t region = -1;
        if (!tag || !parse_int64(text_of(tag), &region) || region < 0 || (size_t)region >= regions->region_count)
            return FAIL(error, STATUS_INVALID, "the staged file %s is in no region", file.path);
        NEED(count = arena_printf(arena, "{\"numRecords\":%lld}", (long long)stats_row_count(&file)), arena, error);
        file.stats = text_of(count);
        PUSH(regions[region].staged, arena, error, file);
    }
    return STATUS_OK;
}

Status steps_advance(OptimizePlan *plan, const TaskOutcome *outcomes, Arena *arena, Error *error)
{
    ASSERT(!steps_are_last(plan));
    OptimizeStep **regions = NULL;
    ALLOC(regions, plan->tasks.count, arena, error);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const OptimizeStep *step = &plan->steps.items[i];
        if (!regions[step->task]) {
            ALLOC(regions[step->task], step->region_count + 1, arena, error);
            regions[step->task]->region_count = step->region_count;
        }
        TRY(sort_into_regions(regions[step->task], &outcomes[i].files, arena, error));
    }
    plan->steps.count = plan->steps.capacity = 0;
    for (size_t task = 0; task < plan->tasks.count; task++)
        TRY(add_whole_or_regions(plan, regions[task], task, arena, error));
    NEED(plan->id = arena_printf(arena, "%s/2", plan->id), arena, error);
    return STATUS_OK;
}

Status steps_join_outcomes(TaskOutcome **outcomes, const OptimizePlan *plan, Arena *arena, Error *error)
{
    ASSERT(steps_are_last(plan));
    const TaskOutcome *of_steps = *outcomes;
    ALLOC(*outcomes, plan->tasks.count, arena, error);
    for (size_t i = 0; i < plan->steps.count; i++) {
        TaskOutcome *joined = &(*outcomes)[plan->steps.items[i].task];
        joined->task = plan->steps.items[i].task;
        for (size_t file = 0; file < of_steps[i].files.count; file++)
            PUSH(joined->files, arena, error, of_steps[i].files.items[file]);
    }
    return STATUS_OK;
}

void steps_discard_staged(const OptimizePlan *plan)
{
    Discards discards = {.table = &plan->snapshot->table};
    for (size_t i = 0; i < plan->steps.count; i++)
        discards_add(&discards, &plan->steps.items[i].staged);
    discards_finish(&discards);
}
