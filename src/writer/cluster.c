/* Clustering without a sort. Sorting all the rows would move each of them many times, but a file's bounds depend only
 * on which rows it has, and not on their order within it. So cluster(), at the end of this file, moves each row once:
 *
 * 1. Estimate. A sample of the rows is encoded, to learn how many files and row groups they will make.
 * 2. Cut. A sample of the keys gives a tree of cuts, with one cell for each of those row groups (cells.h).
 * 3. Scatter. Each input batch is decoded, and its rows are copied into their cells' buckets, which spill (scatter.h).
 * 4. Encode. Each cell is cut on into pages (layout/pages.h), and encoded as a row group (pipeline.h).
 * 5. Place. Neighbouring cells make a file (assembler.h).
 *
 * Each batch leaves a fragment in each cell. Where that would be too many fragments to keep track of, step 3 scatters
 * to regions of whole files, and steps 3 to 5 are then done for one region at a time.
 */
#include "writer/cluster.h"

#include <math.h>

#include "writer/assembler.h"
#include "writer/row_group.h"
#include "writer/scatter.h"

enum { FRAGMENT_BOOKKEEPING_BYTES = 128, PROBED_CELLS = 8, SMALL_CELL_ROWS = 200000 };

typedef struct {
    FileJob job; /* with the memory that is left for encoding */
    Scatter scatter;
    FileShape shape;
    PageLayout pages;
    RowGroupOrder order; /* by those pages */
    Buckets *buckets;    /* one for each cell in hand, or at first for each region */
    WrittenFiles *written;
    Arena *results;
} ClusterWrite;

static RowRange cell_rows(const RowRanges *ranges, const Buckets *buckets, size_t cell)
{
    return (RowRange){ranges->starts[buckets_first_fragment(buckets, cell)].row,
                      ranges->starts[buckets_first_fragment(buckets, cell + 1)].row};
}

/* The bytes of all the scattered cells, going by a few of them. */
static Status probe_cells(int64_t *out, const ClusterWrite *clustering, Arena *arena, Error *error)
{
    const Buckets *buckets = clustering->buckets;
    size_t cell_count = buckets_count(buckets);
    const RowRanges *ranges = NULL;
    Arena *scratch = NULL;
    double size_bytes = 0, row_count = 1;
    TRY(ranges_of_fragments(&ranges, buckets, 0, buckets_first_fragment(buckets, cell_count), arena, error));
    TRY(arena_child(&scratch, arena, error));
    for (size_t i = 0; i < PROBED_CELLS; i++, arena_release(scratch)) {
        VectorList batches = {0};
        ReadyGroup group;
        RowRange rows = cell_rows(ranges, buckets, (2 * i + 1) * cell_count / (2 * (size_t)PROBED_CELLS));
        TRY(ranges_load(&batches, ranges, rows, clustering->job.runtime->pool, scratch, error));
        TRY(row_group_encode(&group, &clustering->job, batches, scratch, error));
        size_bytes += (double)(group.size_bytes + clustering->job.footer_bytes);
        row_count += (double)group.row_count;
    }
    *out = (int64_t)(size_bytes / row_count * (double)ranges->live_row_count);
    return STATUS_OK;
}

/* A cell that came out far larger than planned becomes several row groups. */
static Status write_cells(const ClusterWrite *clustering, int64_t progress_units, Arena *arena, Error *error)
{
    const Buckets *buckets = clustering->buckets;
    size_t cell_count = buckets_count(buckets);
    int64_t most_bytes = file_job_limits(&clustering->job).most_decoded_bytes / 4 * 5;
    const RowRanges *ranges = NULL;
    RowGroupPlan groups = {0};
    ASSUME(clustering->shape.groups_per_file > 0);
    TRY(ranges_of_fragments(&ranges, buckets, 0, buckets_first_fragment(buckets, cell_count), arena, error));
    for (size_t cell = 0; cell < cell_count; cell++) {
        RowRange rows = cell_rows(ranges, buckets, cell);
        TRY(group_plan_add(&groups, &clustering->job, ranges, rows,
                           (size_t)DIV_UP(ranges_decoded_bytes(ranges, rows), most_bytes), arena, error));
        if (groups.count && (cell + 1) % clustering->shape.groups_per_file == 0)
            groups.items[groups.count - 1].ends_file = true;
    }
    return assemble_files(clustering->written, &clustering->job, ranges, groups, progress_units, clustering->results,
                          error);
}

static Status write_regions(ClusterWrite *clustering, int64_t progress_units, Arena *arena, Error *error)
{
    Buckets *regions = clustering->buckets;
    size_t count = buckets_count(regions);
    Arena *region_arena = NULL;
    TRY(arena_child(&region_arena, arena, error));
    for (size_t region = 0; region < count; region++, arena_release(region_arena)) {
        TRY(scatter_region(&clustering->buckets, regions, region, &clustering->scatter, region_arena, error));
        TRY(write_cells(clustering, progress_units / (int64_t)count, region_arena, error));
    }
    return STATUS_OK;
}

/* 0 when the rows can go straight to their cells. */
static size_t choose_cells_per_region(const RowRanges *ranges, FileShape shape, size_t memory_bytes)
{
    int64_t batches =
        MAX(ranges->live_row_count / BATCH_ROWS, ranges_decoded_bytes(ranges, ranges_all(ranges)) / BATCH_BYTES);
    double fragments =
        (double)(batches + (int64_t)ranges->piece_count) * (double)(shape.file_count * shape.groups_per_file);
    fragments = MIN(fragments, (double)ranges->live_row_count);
    if (shape.file_count < 16 || fragments * FRAGMENT_BOOKKEEPING_BYTES <= (double)memory_bytes)
        return 0;

    /* The last region must have at least three files too, so that its last file can be a full one. */
    size_t region_count = (size_t)sqrt((double)shape.file_count), files = DIV_UP(shape.file_count, region_count);
    while (shape.file_count % files && shape.file_count % files < 3)
        files++;
    return files * shape.groups_per_file;
}

/* Cells are cut from a sample, and are not quite even. So they aim below a limit on their rows, or many would be split.
 */
static FileShape shape_cells(const FileJob *job, const RowRanges *ranges, int64_t size_bytes)
{
    ShapeLimits limits = file_job_limits(job);
    if (ranges->live_row_count > limits.most_rows)
        limits.most_rows -= limits.most_rows / 8;
    return shape_files(ranges->live_row_count, ranges_decoded_bytes(ranges, ranges_all(ranges)), size_bytes, &limits);
}

static Status cut_and_scatter(ClusterWrite *clustering, const RewriteTask *task, Arena *arena, Error *error)
{
    Scatter *scatter = &clustering->scatter;
    TRY(cells_build(&scatter->map, &clustering->job, scatter->inputs, task, clustering->shape, arena, error));
    cells_guide_pages(scatter->map, &clustering->pages);
    scatter->cells_per_region =
        choose_cells_per_region(&scatter->inputs->ranges, clustering->shape, scatter->memory_bytes);
    if (scatter->cells_per_region)
        scatter->memory_bytes /= 2; /* the regions and one region's cells are held at once */
    return scatter_inputs(&clustering->buckets, scatter, arena, error);
}

/* Small cells compress better than a sample predicts. If their real size would force files to be split or joined, which
 * makes the ranges of their keys overlap, the rows are cut again.
 */
static Status recut_small_cells(ClusterWrite *clustering, const RewriteTask *task, Arena *arena, Error *error)
{
    const RowRanges *ranges = &clustering->scatter.inputs->ranges;
    size_t file_count = clustering->shape.file_count;
    if (clustering->scatter.cells_per_region || clustering->shape.groups_per_file > 1 ||
        file_count < 4 * (size_t)PROBED_CELLS || (size_t)ranges->live_row_count / file_count > SMALL_CELL_ROWS)
        return STATUS_OK;
    int64_t size_bytes = 0;
    TRY(probe_cells(&size_bytes, clustering, arena, error));
    FileShape shape = shape_cells(&clustering->job, ranges, size_bytes);
    if (shape.file_count <= file_count + file_count / 10 && shape.file_count >= file_count - file_count / 4)
        return STATUS_OK;
    arena_release(arena);
    clustering->shape = shape;
    clustering->scatter.progress_units = 0;
    return cut_and_scatter(clustering, task, arena, error);
}

/* Makes the job cut each of its row groups into pages. */
static Status order_by_pages(ClusterWrite *clustering, const RewriteTask *task, Arena *arena, Error *error)
{
    FileJob *job = &clustering->job;
    const RowRanges *ranges = &clustering->scatter.inputs->ranges;
    PageKey *keys = NULL;
    ALLOC_RAW(keys, task->key_count, arena, error);
    for (size_t k = 0; k < task->key_count; k++)
        keys[k] = file_job_find(job, &task->keys[k]);
    int64_t decoded_bytes = ranges_decoded_bytes(ranges, ranges_all(ranges));
    clustering->pages =
        (PageLayout){.keys = keys,
                     .key_count = task->key_count,
                     .ranked_count = task->ranked_count,
                     .page_rows = pages_choose_rows(ranges->live_row_count, decoded_bytes, job->leaf_count),
                     .vorder = job->options->vorder};
    clustering->order = (RowGroupOrder){.arrange = pages_arrange, .context = &clustering->pages};
    job->order = &clustering->order;
    job->is_clustered = true;
    return STATUS_OK;
}

static Status cluster(ClusterWrite *clustering, const RewriteTask *task, int64_t progress_units, Arena *arena,
                      Error *error)
{
    FileJob *job = &clustering->job;
    const RowRanges *ranges = &clustering->scatter.inputs->ranges;
    double size_ratio = 0;
    TRY(estimate_size_ratio(&size_ratio, job, ranges, error));
    clustering->shape =
        shape_cells(job, ranges, (int64_t)((double)ranges_decoded_bytes(ranges, ranges_all(ranges)) * size_ratio));
    if (clustering->shape.file_count * clustering->shape.groups_per_file == 1) { /* only its pages need cuts */
        RowGroupPlan groups = {0};
        if (task->summary) {
            const CellMap *map = NULL;
            TRY(cells_build(&map, job, clustering->scatter.inputs, task, clustering->shape, arena, error));
            cells_guide_pages(map, &clustering->pages);
        }
        TRY(group_plan_add(&groups, job, ranges, ranges_all(ranges), 1, arena, error));
        return assemble_files(clustering->written, job, ranges, groups, progress_units, clustering->results, error);
    }
    clustering->scatter.progress_units = progress_units / 2;
    progress_units -= clustering->scatter.progress_units;
    TRY(cut_and_scatter(clustering, task, arena, error));
    TRY(recut_small_cells(clustering, task, arena, error));
    if (clustering->scatter.cells_per_region)
        return write_regions(clustering, progress_units, arena, error);
    return write_cells(clustering, progress_units, arena, error);
}

Status cluster_write(WrittenFiles *written, const FileJob *job, const Inputs *inputs, const RewriteTask *task,
                     int64_t progress_units, Arena *arena, Error *error)
{
    ClusterWrite clustering = {.job = *job, .written = written, .results = arena};
    clustering.scatter = (Scatter){.job = &clustering.job, .inputs = inputs, .memory_bytes = job->memory_bytes / 5 * 2};
    clustering.job.memory_bytes -= clustering.scatter.memory_bytes;
    TRY(order_by_pages(&clustering, task, arena, error));
    Arena scratch = arena_on(arena->budget);
    Status status = cluster(&clustering, task, progress_units, &scratch, error);
    arena_release(&scratch);
    return status;
}
