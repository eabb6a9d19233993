/* A plan is made in three steps. First the size that the rows will have in files is estimated, from the row groups that
 * will be copied if they are most of the rows, and otherwise by encoding a sample. That gives the numbers of files and
 * row groups. Then each run of rows between the copied row groups is divided into row groups of even decoded size.
 * Last, files are ended so that each gets an even share of the estimate.
 */
#include "writer/group_plan.h"

#include <math.h>

#include "writer/row_group.h"

enum { SAMPLE_SLICES = 4, LEAST_SAMPLE_BYTES = 16 << 20 };

/* The middle of each quarter of the rows. Dictionaries cost less in a larger sample, so it should be no larger than a
 * row group will be.
 */
Status size_sample_load(SizeSample *out, const FileJob *job, const RowRanges *ranges, Arena *arena, Error *error)
{
    int64_t decoded_bytes = ranges_decoded_bytes(ranges, ranges_all(ranges));
    *out = (SizeSample){0};
    if (decoded_bytes <= job->target_bytes)
        return STATUS_OK;
    int64_t wanted = MIN(MAX(decoded_bytes / 64, LEAST_SAMPLE_BYTES), 4 * job->target_bytes);
    wanted = MIN(wanted, file_job_limits(job).most_decoded_bytes);
    size_t step = (size_t)MAX(decoded_bytes / wanted, 1);
    for (size_t i = 0; i < SAMPLE_SLICES; i++) {
        RowRange rows = ranges_part(ranges, ranges_all(ranges), i * step + step / 2, SAMPLE_SLICES * step);
        rows.end = MIN(MAX(rows.end, rows.start + 1), ranges_all(ranges).end);
        out->decoded_bytes += ranges_decoded_bytes(ranges, rows);
        TRY(ranges_load(&out->batches, ranges, rows, job->runtime->pool, arena, error));
    }
    return STATUS_OK;
}

Status size_sample_encode(double *size_ratio, const FileJob *job, const SizeSample *sample, Arena *arena, Error *error)
{
    ReadyGroup group;
    TRY(row_group_encode(&group, job, sample->batches, arena, error));
    *size_ratio = group.row_count && sample->decoded_bytes
                      ? (double)(group.size_bytes + job->footer_bytes) / (double)sample->decoded_bytes
                      : 1;
    return STATUS_OK;
}

Status estimate_size_ratio(double *size_ratio, const FileJob *job, const RowRanges *ranges, Error *error)
{
    Arena arena = arena_on(job->runtime->budget);
    SizeSample sample;
    Status status = size_sample_load(&sample, job, ranges, &arena, error);
    if (!status)
        status = size_sample_encode(size_ratio, job, &sample, &arena, error);
    arena_release(&arena);
    return status;
}

static RowRange even_part(RowRange rows, int64_t part, int64_t part_count)
{
    int128 row_count = rows.end - rows.start;
    return (RowRange){rows.start + (int64_t)(row_count * part / part_count),
                      rows.start + (int64_t)(row_count * (part + 1) / part_count)};
}

Status group_plan_add(RowGroupPlan *groups, const FileJob *job, const RowRanges *ranges, RowRange rows, size_t count,
                      Arena *arena, Error *error)
{
    int64_t most_rows = job->options->parquet.most_group_rows;
    for (size_t i = 0; i < count; i++) {
        RowRange part = ranges_part(ranges, rows, i, count);
        int64_t piece_count = most_rows ? DIV_UP(part.end - part.start, most_rows) : 1;
        for (int64_t piece = 0; part.start < part.end && piece < piece_count; piece++)
            PUSH(*groups, arena, error, (PlannedGroup){.rows = even_part(part, piece, piece_count)});
    }
    return STATUS_OK;
}

static size_t count_groups(const RowRanges *ranges, RowRange rows, double group_decoded_bytes)
{
    return (size_t)MAX(lround((double)ranges_decoded_bytes(ranges, rows) / group_decoded_bytes), 1);
}

/* Under a limit on rows, the run is first divided evenly by rows. Parts of even size would differ in their rows, and
 * those just over the limit would be halved.
 */
static Status add_run(RowGroupPlan *groups, const FileJob *job, const RowRanges *ranges, RowRange rows,
                      double group_decoded_bytes, Arena *arena, Error *error)
{
    int64_t most_rows = job->options->parquet.most_group_rows, part_count = 1;
    if (most_rows)
        part_count =
            MAX(DIV_UP(rows.end - rows.start, most_rows), (int64_t)count_groups(ranges, rows, group_decoded_bytes));
    for (int64_t i = 0; i < part_count; i++) {
        RowRange part = even_part(rows, i, part_count);
        TRY(group_plan_add(groups, job, ranges, part, count_groups(ranges, part, group_decoded_bytes), arena, error));
    }
    return STATUS_OK;
}

/* Each piece to splice, and each run of the others. */
static Status find_runs(RowGroupPlan *out, const RowRanges *ranges, const InputPiece *pieces, Arena *arena,
                        Error *error)
{
    for (size_t i = 0; i < ranges->piece_count; i++) {
        PlannedGroup planned = {.rows = {ranges->starts[i].row, ranges->starts[i + 1].row},
                                .splice = pieces && pieces[i].splice_bytes ? &pieces[i] : NULL};
        if (out->count && !planned.splice && !out->items[out->count - 1].splice)
            out->items[out->count - 1].rows.end = planned.rows.end;
        else
            PUSH(*out, arena, error, planned);
    }
    return STATUS_OK;
}

static double planned_bytes(const PlannedGroup *planned, const RowRanges *ranges, double size_ratio)
{
    return planned->splice ? (double)planned->splice->splice_bytes
                           : (double)ranges_decoded_bytes(ranges, planned->rows) * size_ratio;
}

/* What the spliced row groups show, where they are most of the rows; else 0. */
static double spliced_size_ratio(const RowGroupPlan *runs, const RowRanges *ranges)
{
    int64_t size_bytes = 0, decoded_bytes = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const InputPiece *piece = runs->items[i].splice;
        size_bytes += piece ? piece->splice_bytes : 0;
        decoded_bytes += piece ? piece->decoded_bytes : 0;
    }
    return decoded_bytes > ranges_decoded_bytes(ranges, ranges_all(ranges)) / 2
               ? (double)size_bytes / (double)decoded_bytes
               : 0;
}

/* A row group goes to the file in which its middle falls. */
static void mark_file_ends(RowGroupPlan *groups, const RowRanges *ranges, double size_ratio, double file_bytes)
{
    double before = 0, last_file = 0;
    for (size_t i = 0; i < groups->count; i++) {
        double size = planned_bytes(&groups->items[i], ranges, size_ratio);
        double file = floor((before + size / 2) / file_bytes);
        if (i && file > last_file)
            groups->items[i - 1].ends_file = true;
        before += size;
        last_file = file;
    }
}

Status group_plan_make(RowGroupPlan *out, const FileJob *job, const RowRanges *ranges, const InputPiece *pieces,
                       Arena *arena, Error *error)
{
    RowGroupPlan runs = {0};
    TRY(find_runs(&runs, ranges, pieces, arena, error));
    double size_ratio = spliced_size_ratio(&runs, ranges), total_bytes = 1;
    if (size_ratio == 0)
        TRY(estimate_size_ratio(&size_ratio, job, ranges, error));
    for (size_t i = 0; i < runs.count; i++)
        total_bytes += planned_bytes(&runs.items[i], ranges, size_ratio);

    ShapeLimits limits = file_job_limits(job);
    int64_t decoded_bytes = ranges_decoded_bytes(ranges, ranges_all(ranges));
    FileShape shape = shape_files(ranges->live_row_count, decoded_bytes, (int64_t)total_bytes, &limits);
    double group_decoded_bytes = (double)decoded_bytes / (double)(shape.file_count * shape.groups_per_file);
    *out = (RowGroupPlan){0};
    for (size_t i = 0; i < runs.count; i++) {
        const PlannedGroup *run = &runs.items[i];
        if (run->splice)
            PUSH(*out, arena, error, *run);
        else
            TRY(add_run(out, job, ranges, run->rows, group_decoded_bytes, arena, error));
    }
    mark_file_ends(out, ranges, size_ratio, total_bytes / (double)shape.file_count);
    return STATUS_OK;
}
