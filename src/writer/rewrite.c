#include "writer/rewrite.h"

#include "writer/assembler.h"
#include "writer/cluster.h"
#include "writer/staging.h"
#include "writer/verify.h"

static Status rewrite(WrittenFiles *out, const RewriteTask *task, const FileOptions *options, Arena *arena,
                      Arena *scratch, Error *error)
{
    FileJob job;
    const Inputs *inputs = NULL;
    int64_t input_bytes = files_size_bytes(&task->inputs);
    TRY(file_job_init(&job, options, scratch, error));
    TRY(inputs_open(&inputs, &job, task->source, task->inputs, scratch, error));
    if (!inputs->ranges.live_row_count) {
        runtime_advance(job.runtime, (uint64_t)input_bytes);
        return STATUS_OK;
    }
    TRY(inheritance_apply(&job, inputs->inheritance, scratch, error));
    if (options->snapshot->schema.partition_count)
        job.partition_values = task->inputs.items[0].partition_values;
    if (task->region_count) {
        TRY(staging_write(out, &job, inputs, task, arena, scratch, error));
        runtime_advance(job.runtime, (uint64_t)input_bytes);
    } else if (task->key_count) {
        TRY(cluster_write(out, &job, inputs, task, input_bytes, arena, error));
    } else {
        RowGroupPlan groups;
        TRY(group_plan_make(&groups, &job, &inputs->ranges, inputs->pieces, scratch, error));
        TRY(assemble_files(out, &job, &inputs->ranges, groups, input_bytes, arena, error));
    }
    out->partition_count = 1;
    for (size_t i = 0; i < out->files.count; i++)
        out->files.items[i].data_change = false;
    TRY(written_files_check(out, inputs->ranges.live_row_count, error));
    return task->verify ? verify_same_rows(task->source, task->inputs, options->snapshot, out->files, error)
                        : STATUS_OK;
}

Status rewrite_run(WrittenFiles *out, const RewriteTask *task, const FileOptions *options, Arena *arena, Error *error)
{
    ASSERT(task->key_count || !task->region_count);
    *out = (WrittenFiles){0};
    FileOptions files = *options;
    files.extra = options->snapshot->schema.row_id_fields ? EXTRA_ROW_IDS : EXTRA_NONE;
    Arena scratch = arena_on(arena->budget);
    Status status = rewrite(out, task, &files, arena, &scratch, error);
    arena_release(&scratch);
    if (status) {
        data_files_discard(&options->snapshot->table, &out->files);
        *out = (WrittenFiles){0};
    }
    return status;
}
