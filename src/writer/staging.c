#include "writer/staging.h"

#include "writer/assembler.h"
#include "writer/scatter.h"

/* Every worker has to make the same cuts. The size of the sample follows the job's memory, so that is fixed here.
 * Leaves *out NULL when the sampled files have no rows: all is then one region.
 */
static Status cut_regions(const CellMap **out, FileJob job, const RewriteTask *task, Arena *arena, Error *error)
{
    const Inputs *sampled = NULL;
    job.memory_bytes = 256 * MIB;
    TRY(inputs_open(&sampled, &job, task->source, task->sampled, arena, error));
    if (!sampled->ranges.live_row_count)
        return STATUS_OK;
    return cells_build(out, &job, sampled, task, (FileShape){.file_count = task->region_count, .groups_per_file = 1},
                       arena, error);
}

static Status write_region(WrittenFiles *written, const FileJob *job, const Buckets *buckets, size_t region,
                           Arena *arena, Arena *scratch, Error *error)
{
    const RowRanges *ranges = NULL;
    RowGroupPlan groups;
    size_t first = written->files.count;
    const char *number = arena_printf(arena, "%zu", region);
    NEED(number, arena, error);
    TRY(ranges_of_fragments(&ranges, buckets, buckets_first_fragment(buckets, region),
                            buckets_first_fragment(buckets, region + 1), scratch, error));
    TRY(group_plan_make(&groups, job, ranges, NULL, scratch, error));
    TRY(assemble_files(written, job, ranges, groups, 0, arena, error));
    for (size_t i = first; i < written->files.count; i++)
        TRY(string_map_set(&written->files.items[i].tags, TAG_REGION, number, arena, error));
    return STATUS_OK;
}

Status staging_write(WrittenFiles *written, const FileJob *job, const Inputs *inputs, const RewriteTask *task,
                     Arena *arena, Arena *scratch, Error *error)
{
    Scatter scatter = {.job = job, .inputs = inputs, .memory_bytes = job->memory_bytes / 5 * 2};
    Buckets *regions = NULL;
    TRY(cut_regions(&scatter.map, *job, task, scratch, error));
    TRY(scatter_inputs(&regions, &scatter, scratch, error));
    FileJob encoding = *job;
    encoding.memory_bytes /= 2;
    for (size_t region = 0; region < buckets_count(regions); region++)
        if (buckets_row_count(regions, region))
            TRY(write_region(written, &encoding, regions, region, arena, scratch, error));
    return STATUS_OK;
}
