#include "optimize/progress.h"

#include <inttypes.h>

#include "delta/deletion_vector.h"

Status task_without_inputs(OptimizeTask *out, const OptimizeTask *task, Arena *arena, Error *error)
{
    *out = *task;
    out->inputs = (AddFileList){.capacity = task->inputs.count};
    ALLOC_RAW(out->inputs.items, task->inputs.count, arena, error);
    if (task->reasons)
        ALLOC_RAW(out->reasons, task->inputs.count, arena, error);
    return STATUS_OK;
}

void task_keep_input(OptimizeTask *copy, const OptimizeTask *task, size_t input, const AddFile *file)
{
    if (task->reasons)
        copy->reasons[copy->inputs.count] = task->reasons[input];
    copy->inputs.items[copy->inputs.count++] = *file;
}

Status plan_inputs(AddFileList **out, const OptimizePlan *plan, Arena *arena, Error *error)
{
    ALLOC_RAW(*out, plan->tasks.count, arena, error);
    for (size_t task = 0; task < plan->tasks.count; task++)
        (*out)[task] = plan->tasks.items[task].inputs;
    return STATUS_OK;
}

static void summary_add(SizeSummary *summary, int64_t file_count, int64_t size_bytes)
{
    int64_t each_bytes = size_bytes / file_count;
    summary->min_bytes = summary->total.file_count ? MIN(summary->min_bytes, each_bytes) : each_bytes;
    summary->max_bytes = MAX(summary->max_bytes, each_bytes);
    summary->total.file_count += file_count;
    summary->total.size_bytes += size_bytes;
}

/* Returns the rows that their deletion vectors hide. */
static int64_t count_removed(OptimizeProgress *progress, const OptimizeTask *task)
{
    int64_t hidden_count = 0;
    for (size_t i = 0; i < task->inputs.count; i++) {
        const AddFile *file = &task->inputs.items[i];
        summary_add(&progress->removed, 1, file->size_bytes);
        progress->vector_count += file->deletion_vector != NULL;
        hidden_count += file_hidden_row_count(file);
        if (task->reasons) {
            progress->by_reason[task->reasons[i]].file_count++;
            progress->by_reason[task->reasons[i]].size_bytes += file->size_bytes;
        }
    }
    return hidden_count;
}

/* Without `outputs`, the new files are estimates. */
static void count_tasks(OptimizeProgress *progress, const OptimizePlan *plan, const AddFileList *outputs)
{
    OpenCube cube = {0};
    if (!progress->batch_count) {
        progress->report = plan->report;
        progress->is_full = plan->full;
    }
    for (size_t number = 0; number < plan->tasks.count; number++) {
        const OptimizeTask *task = &plan->tasks.items[number];
        int64_t purged_count = count_removed(progress, task);
        if (!outputs)
            summary_add(&progress->added, (int64_t)expected_file_count(task->live_bytes, plan->target.target_bytes),
                        task->live_bytes);
        for (size_t i = 0; outputs && i < outputs[number].count; i++) {
            summary_add(&progress->added, 1, outputs[number].items[i].size_bytes);
            purged_count -= file_hidden_row_count(&outputs[number].items[i]);
        }
        progress->purged_row_count += MAX(purged_count, 0);
        bool is_first = !number || task->partition != task[-1].partition;
        cube = is_first ? task->cubes.open : cube;
        progress->output_cube_count +=
            open_cube_take(&cube, outputs ? files_size_bytes(&outputs[number]) : task->live_bytes) ||
            (is_first && !task->continues_cube);
    }
    if (plan->tasks.count && !plan->tasks.items->reasons)
        memcpy(progress->by_reason, plan->report.by_reason, sizeof progress->by_reason);
    progress->task_count += (int64_t)plan->tasks.count;
    progress->batch_count += plan->tasks.count > 0;
}

OptimizeProgress progress_estimate(const OptimizePlan *plan)
{
    OptimizeProgress progress = {0};
    count_tasks(&progress, plan, NULL);
    progress.batch_count = 0;
    for (size_t first = 0; first < plan->tasks.count; first = plan_batch_end(plan, first))
        progress.batch_count++;
    return progress;
}

size_t plan_batch_end(const OptimizePlan *plan, size_t first)
{
    size_t end = first;
    for (int64_t size_bytes = 0; end < plan->tasks.count; end++) {
        size_bytes += files_size_bytes(&plan->tasks.items[end].inputs);
        if (plan->batch_bytes && end > first && size_bytes > plan->batch_bytes)
            break;
    }
    return end;
}

/* It takes in the keys, so that a file no longer counts as done once another writer has changed them. */
static TextDigest path_digest(const AddFile *file, const OptimizePlan *plan)
{
    TextDigest digest = {0};
    for (size_t i = 0; i < plan->keys.count; i++)
        digest = digest_append(digest, text_of(plan->keys.items[i].dotted));
    return digest_append(digest, text_of(file->path));
}

Status progress_add(OptimizeProgress *progress, const OptimizeCommit *commit, Error *error)
{
    if (commit->result.outcome != COMMIT_MADE)
        return STATUS_OK;
    count_tasks(progress, &commit->done, commit->outputs);
    progress->last_version = commit->result.version;
    if (!progress->arena)
        return STATUS_OK;
    if (!progress->added_paths)
        TRY(digest_set_new(&progress->added_paths, progress->arena, error));
    bool is_new;
    for (size_t task = 0; task < commit->done.tasks.count; task++)
        for (size_t i = 0; i < commit->outputs[task].count; i++)
            TRY(digest_set_add(progress->added_paths, path_digest(&commit->outputs[task].items[i], &commit->done),
                               &is_new, error));
    return STATUS_OK;
}

/* A partition that has been Z-ordered is done, whatever has come into it since, and one small file can't be compacted.
 */
static bool is_worth_running(const OptimizePlan *plan, const OptimizeTask *rest)
{
    if (!rest->inputs.count || plan->mode == MODE_ZORDER)
        return false;
    return rest->inputs.count > 1 || rest->reasons[0] != REASON_SMALL;
}

Status progress_narrow_plan(OptimizePlan *plan, const OptimizeProgress *progress, Arena *arena, Error *error)
{
    if (!progress->added_paths || plan->unpartitions)
        return STATUS_OK;
    size_t kept_count = 0;
    for (size_t number = 0; number < plan->tasks.count; number++) {
        const OptimizeTask *task = &plan->tasks.items[number];
        OptimizeTask rest;
        TRY(task_without_inputs(&rest, task, arena, error));
        for (size_t i = 0; i < task->inputs.count; i++)
            if (!digest_set_has(progress->added_paths, path_digest(&task->inputs.items[i], plan)))
                task_keep_input(&rest, task, i, &task->inputs.items[i]);
        if (rest.inputs.count == task->inputs.count || is_worth_running(plan, &rest))
            plan->tasks.items[kept_count++] = rest;
    }
    plan->tasks.count = kept_count;
    return STATUS_OK;
}

Status progress_explain_conflict(const OptimizeProgress *progress, Error *error)
{
    if (!progress->batch_count)
        return STATUS_CONFLICT;
    Error cause = *error;
    char *advice = strstr(cause.message, ". Nothing was committed");
    if (advice)
        *advice = '\0';
    return FAIL_CLASS(error, STATUS_CONFLICT, cause.error_class,
                      "%.800s. Only part of the work is committed: %" PRId64 " files were replaced by %" PRId64
                      ", up to version %" PRId64 ". Run the statement again for the rest",
                      cause.message, progress->removed.total.file_count, progress->added.total.file_count,
                      progress->last_version);
}
