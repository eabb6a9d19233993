/* The number of files decides what a query can skip, and the present size is a poor guide to it: tiny files, another
 * codec or deleted rows all make it differ. So this asks the writer, which encodes a sample as it does for OPTIMIZE.
 * Each column is then encoded twice more, as runs of neighbouring rows and as rows that lay far apart.
 */
#include "optimize/advise/sizes.h"

#include "column/order.h"
#include "optimize/scope.h"
#include "writer/group_plan.h"
#include "writer/policy.h"
#include "writer/row_group.h"

enum { MOST_OPENED_FILES = 1024, SLICE_COUNT = 8, SLICE_ROWS = 1 << 16, SLICE_BYTES = 8 << 20, THINNING = 16 };
/* When cluster.c cuts small cells again, because they came out at another size than it had estimated. */
enum { LEAST_RECUT_FILES = 32, MOST_RECUT_ROWS = 200000 };

enum { MOST_KEPT_SAMPLE_BYTES = 32 << 20 };

typedef struct WriterSample {
    FileOptions options;
    FileJob job;
    SizeSample rows;
} WriterSample;

static Status list_files(TableSizes *sizes, Arena *arena, Arena *scratch, Error *error)
{
    OptimizeScope scope;
    uint64_t *partitions = NULL;
    uint32_t *order = NULL;
    TRY(optimize_scope(&scope, sizes->table, &(OptimizeRequest){0}, scratch, error));
    ALLOC(partitions, scope.count, scratch, error);
    ALLOC(order, scope.count, scratch, error);
    ALLOC(sizes->first_rows, scope.count + 1, arena, error);
    for (uint32_t i = 0; i < scope.count; i++) {
        partitions[i] = scope.partition_of[i];
        order[i] = i;
    }
    TRY(sort_words(partitions, order, scope.count, scratch->budget, error));
    for (size_t i = 0; i < scope.count; i++) {
        const AddFile *file = scope.files[order[i]];
        int64_t row_count = 0;
        TRY(file_row_count(&row_count, sizes->table, file, error));
        row_count -= file->deletion_vector ? file->deletion_vector->cardinality : 0;
        if (__builtin_add_overflow(sizes->row_count, MAX(row_count, 0), &sizes->row_count))
            return FAIL(error, STATUS_CORRUPT, "the log gives %s an impossible number of rows", file->path);
        sizes->first_rows[i + 1] = sizes->row_count;
        if (!i || partitions[i] != partitions[i - 1])
            PUSH(sizes->partitions, arena, error, i);
        PUSH(sizes->files, arena, error, *file);
    }
    PUSH(sizes->partitions, arena, error, scope.count);
    return STATUS_OK;
}

/* Keeps every `step`th row, as far as makes a THINNINGth of the batch. */
static Status keep_rows(VectorList *kept, const Vector *batch, uint32_t step, Arena *arena, Arena *scratch,
                        Error *error)
{
    uint32_t *rows = NULL, count = (uint32_t)DIV_UP(batch->count, THINNING);
    Vector part;
    ALLOC_RAW(rows, count, scratch, error);
    for (uint32_t i = 0; i < count; i++)
        rows[i] = i * step;
    TRY(vector_take(&part, batch, rows, count, scratch, error));
    TRY(vector_clone(&part, &part, arena, error));
    PUSH(*kept, arena, error, part);
    return STATUS_OK;
}

/* The columns' bytes are scaled to add up to the writer's estimate, if it made one. Those of a struct are shared among
 * its paths.
 */
static Status weigh_columns(TableSizes *sizes, const FileJob *job, const RowRanges *ranges, Arena *arena, Error *error)
{
    VectorList neighbours = {0}, apart = {0};
    RowRange all = ranges_all(ranges);
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    int64_t slice_rows = (int64_t)CLAMP(SLICE_BYTES / sizes->decoded_row_bytes, 1, SLICE_ROWS);
    for (int64_t i = 0; i < SLICE_COUNT; i++, arena_release(scratch)) {
        VectorList batches = {0};
        RowRange rows = {.start = all.end / SLICE_COUNT * i};
        rows.end = MIN(rows.start + MIN(slice_rows, all.end / SLICE_COUNT + 1), all.end);
        TRY(ranges_load(&batches, ranges, rows, job->runtime->pool, scratch, error));
        for (size_t b = 0; b < batches.count; b++) {
            TRY(keep_rows(&neighbours, &batches.items[b], 1, arena, scratch, error));
            TRY(keep_rows(&apart, &batches.items[b], THINNING, arena, scratch, error));
        }
    }
    ReadyGroup ordered, scattered;
    TRY(row_group_encode(&ordered, job, neighbours, arena, error));
    TRY(row_group_encode(&scattered, job, apart, arena, error));
    if (ordered.row_count && ranges_decoded_bytes(ranges, all) <= job->target_bytes)
        sizes->written_row_bytes = (double)ordered.size_bytes / (double)ordered.row_count;
    const ColumnPathList *paths = &sizes->table->schema.paths;
    for (size_t i = 0, end = 0; ordered.size_bytes && i < paths->count; i = end) {
        size_t column = paths->items[i].fields[0];
        while (end < paths->count && paths->items[end].fields[0] == column)
            end++;
        if (schema_partition_index(&sizes->table->schema, column) >= 0)
            continue;
        size_t stored = file_job_find(job, &paths->items[i]).column;
        double scale = sizes->written_row_bytes / (double)ordered.size_bytes / (double)(end - i);
        for (size_t path = i; path < end; path++) {
            sizes->ordered_bytes[path] = scale * (double)ordered.columns[stored].size_bytes;
            sizes->scattered_bytes[path] =
                MAX(scale * (double)scattered.columns[stored].size_bytes, sizes->ordered_bytes[path]);
        }
    }
    return STATUS_OK;
}

/* Goes by the file in the middle. Without a page index, a reader can skip only whole row groups. */
static Status find_skipped_rows(TableSizes *sizes, Arena *arena, Error *error)
{
    DataFile file;
    TRY(data_file_open(&file, sizes->table, &sizes->files.items[sizes->files.count / 2], arena, error));
    const RowGroup *group = file.parquet->metadata.row_groups.count ? file.parquet->metadata.row_groups.items : NULL;
    bool has_page_index = !group || !group->columns.count || group->columns.items[0].offset_index.length;
    sizes->skipped_rows = has_page_index ? sizes->page_rows : group->num_rows;
    return STATUS_OK;
}

static Status measure(TableSizes *sizes, const Settings *settings, Arena *lasting, Arena *arena, Error *error)
{
    const Snapshot *table = sizes->table;
    SizeRules rules = policy_size_rules(settings, table, SIZED_OPTIMIZE);
    bool vorder = policy_vorder(settings, table, false, SWITCH_UNSET);
    Reservation *reservation = NULL;
    TRY(reservation_new(&reservation, arena, error));
    WriterSample *sample = NULL;
    ALLOC(sample, 1, lasting, error);
    sample->options = (FileOptions){.snapshot = table,
                                    .parquet = policy_parquet(settings, table, vorder),
                                    .target_bytes = size_target(&rules).target_bytes,
                                    .vorder = vorder,
                                    .memory_bytes = writer_reserve(reservation, &table->table) / 5 * 3,
                                    .extra = table->schema.row_id_fields ? EXTRA_ROW_IDS : EXTRA_NONE};
    FileJob job;
    AddFileList opened = {0};
    const Inputs *inputs = NULL;
    for (size_t i = 0, count = MIN(sizes->files.count, MOST_OPENED_FILES); i < count; i++)
        PUSH(opened, arena, error, sizes->files.items[i * sizes->files.count / count]);
    TRY(file_job_init(&job, &sample->options, lasting, error));
    Snapshot lenient = *table; /* nothing is written, so nothing would be lost */
    lenient.table.drops_nanoseconds = true;
    TRY(inputs_open(&inputs, &job, &lenient, opened, arena, error));
    job.is_clustered = true;
    sizes->limits = file_job_limits(&job);
    sizes->footer_bytes = job.footer_bytes;
    const RowRanges *ranges = &inputs->ranges;
    double size_ratio = 1;
    sizes->decoded_row_bytes =
        (double)MAX(ranges_decoded_bytes(ranges, ranges_all(ranges)), 1) / (double)MAX(ranges->live_row_count, 1);
    sample->job = job;
    TRY(size_sample_load(&sample->rows, &job, ranges, arena, error));
    TRY(size_sample_encode(&size_ratio, &job, &sample->rows, arena, error));
    if (sample->rows.batches.count && sample->rows.decoded_bytes <= MOST_KEPT_SAMPLE_BYTES) {
        VectorList loaded = sample->rows.batches;
        sample->rows.batches = (VectorList){0};
        for (size_t i = 0; i < loaded.count; i++) {
            TRY(vector_clone(&loaded.items[i], &loaded.items[i], lasting, error));
            PUSH(sample->rows.batches, lasting, error, loaded.items[i]);
        }
        sizes->writer_sample = sample;
    }
    sizes->written_row_bytes = size_ratio * sizes->decoded_row_bytes;
    sizes->page_rows = (int64_t)pages_choose_rows(
        sizes->row_count, (int64_t)(sizes->decoded_row_bytes * (double)sizes->row_count), job.leaf_count);
    TRY(find_skipped_rows(sizes, arena, error));
    job.order = NULL;
    return weigh_columns(sizes, &job, ranges, arena, error);
}

Status table_sizes_measure(TableSizes *out, const Snapshot *table, const Settings *settings, Arena *arena, Error *error)
{
    *out = (TableSizes){.table = table};
    ALLOC(out->ordered_bytes, table->schema.paths.count, arena, error);
    ALLOC(out->scattered_bytes, table->schema.paths.count, arena, error);
    Arena scratch = arena_on(arena->budget);
    Status status = list_files(out, arena, &scratch, error);
    if (!status && out->row_count)
        status = measure(out, settings, arena, &scratch, error);
    arena_release(&scratch);
    return status;
}

Status sizes_with_keys(double *out, const TableSizes *sizes, const ColumnPathList *keys, size_t ranked_count,
                       Arena *scratch, Error *error)
{
    *out = sizes->written_row_bytes;
    if (!sizes->writer_sample || !keys->count)
        return STATUS_OK;
    FileJob job = sizes->writer_sample->job;
    PageKey *page_keys = NULL;
    ALLOC_RAW(page_keys, keys->count, scratch, error);
    for (size_t k = 0; k < keys->count; k++)
        page_keys[k] = file_job_find(&job, &keys->items[k]);
    PageLayout pages = {.keys = page_keys,
                        .key_count = keys->count,
                        .ranked_count = ranked_count,
                        .page_rows = (size_t)sizes->page_rows,
                        .vorder = job.options->vorder};
    RowGroupOrder order = {.arrange = pages_arrange, .context = &pages};
    job.order = &order;
    TRY(size_sample_encode(out, &job, &sizes->writer_sample->rows, scratch, error));
    *out *= sizes->decoded_row_bytes;
    return STATUS_OK;
}

/* The writer plans from its sample, whose rows are in too few cells. It makes another number of files only if it cuts
 * them again, or if the planned ones would be too small or too large.
 */
FileShape sizes_shape(const TableSizes *sizes, size_t partition, double growth, int64_t target_bytes)
{
    const size_t *files = &sizes->partitions.items[partition];
    int64_t row_count = sizes->first_rows[files[1]] - sizes->first_rows[files[0]];
    int64_t decoded_bytes = (int64_t)(sizes->decoded_row_bytes * (double)row_count);
    double size_bytes = sizes->written_row_bytes * (double)row_count;
    ShapeLimits limits = sizes->limits;
    limits.target_bytes = target_bytes ? target_bytes : limits.target_bytes;
    if (row_count > limits.most_rows)
        limits.most_rows -= limits.most_rows / 8;
    FileShape shape = shape_files(row_count, decoded_bytes, (int64_t)size_bytes, &limits);
    bool may_recut = shape.groups_per_file == 1 && shape.file_count >= LEAST_RECUT_FILES &&
                     (size_t)row_count / shape.file_count <= MOST_RECUT_ROWS;
    bool holds = may_recut ? growth >= 0.75 && growth <= 1.1 : growth >= 0.5 && growth <= 1.3;
    return holds ? shape : shape_files(row_count, decoded_bytes, (int64_t)(size_bytes * growth), &limits);
}

size_t sizes_file_count(const TableSizes *sizes, size_t *group_count)
{
    size_t file_count = 0;
    *group_count = 0;
    for (size_t partition = 0; sizes->row_count && partition < sizes_partition_count(sizes); partition++) {
        FileShape shape = sizes_shape(sizes, partition, 1, 0);
        file_count += shape.file_count;
        *group_count += shape.file_count * shape.groups_per_file;
    }
    return file_count;
}
