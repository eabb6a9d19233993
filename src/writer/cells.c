/* To build the map, the inputs are divided into even strata, and one row is sampled from each. layout/key_cuts.h cuts
 * that sample into cells. The sample also gives each key's scale, by which the cells are later cut into pages.
 *
 * With a workload's summary, queries are drawn for the sample, and both the cells and their pages are cut for those.
 * The summary speaks of the whole table, so the log's statistics are used to find where the inputs lie within it.
 */
#include "writer/cells.h"

#include "base/hash.h"
#include "column/row_set.h"
#include "delta/stats.h"

enum { LEAST_SAMPLE_ROWS_PER_CELL = 32, MANY_ROWS = 1 << 22 };
enum { WORKLOAD_BYTES_PER_VALUE = 32, MOST_CONSULTED_FILES = 256 };

struct CellMap {
    const Inputs *inputs;
    const ColumnPath *keys;
    size_t data_columns[CUTS_MAX_KEYS]; /* where each key's column is among a data file's */
    ValueCuts cuts;
    KeyScale scales[CUTS_MAX_KEYS];
    const CutQueries *queries; /* in the terms of those scales; NULL for plain keys */
};

/* One row from each stratum of `stride` positions in the inputs. A key's distinct values are held once. */
typedef struct {
    const CellMap *map;
    size_t key_count;
    size_t columns[CUTS_MAX_KEYS], column_count; /* to read */
    size_t read_as[CUTS_MAX_KEYS];               /* where each key's column is among those */
    uint64_t stride;
    size_t count;
    pthread_mutex_t lock; /* guards `values` */
    RowSet *values[CUTS_MAX_KEYS];
    uint32_t *ids[CUTS_MAX_KEYS]; /* NO_ROW where deleted rows left a stratum without one */
} Sample;

static uint64_t first_position(const Inputs *inputs, const SourceBatch *batch)
{
    return (uint64_t)inputs->ranges.starts[batch->split].row + batch->first_row;
}

static Status sample_batch(void *context, SourceBatch *batch, Error *error)
{
    Sample *sample = context;
    uint64_t start = first_position(sample->map->inputs, batch), end = start + batch->rows.count, first_stratum = 0;
    LIST_OF(uint32_t) rows = {0};
    for (uint64_t stratum = start / sample->stride; stratum * sample->stride < end; stratum++) {
        uint64_t position = stratum * sample->stride + hash_word(stratum + 1) % sample->stride;
        first_stratum = rows.count ? first_stratum : stratum;
        if (position >= start && position < end)
            PUSH(rows, batch->arena, error, (uint32_t)(position - start));
    }
    for (size_t k = 0; rows.count && k < sample->key_count; k++) {
        Vector values;
        const Vector *key = schema_path_values(&batch->rows.children[sample->read_as[k]], &sample->map->keys[k]);
        TRY(vector_take(&values, key, rows.items, rows.count, batch->arena, error));
        pthread_mutex_lock(&sample->lock);
        Status status = row_set_add(sample->values[k], &values, sample->ids[k] + first_stratum, error);
        pthread_mutex_unlock(&sample->lock);
        TRY(status);
    }
    return STATUS_OK;
}

/* A whole row's decoded size bounds that of its keys. */
static uint64_t choose_stride(const FileJob *job, const RewriteTask *task, const RowRanges *ranges, size_t cell_count)
{
    uint64_t rows = (uint64_t)ranges->live_row_count;
    uint64_t row_bytes = (uint64_t)ranges_decoded_bytes(ranges, ranges_all(ranges)) / rows + 64;
    uint64_t wanted = cuts_sample_rows(cell_count);
    wanted /= task->summary && wanted > CUTS_LARGE_SAMPLE_ROWS ? 2 : 1;
    row_bytes += task->summary ? task->key_count * WORKLOAD_BYTES_PER_VALUE : 0;
    wanted = MIN(wanted, job->memory_bytes / 2 / row_bytes);
    return MAX(rows / MAX(wanted, cell_count * LEAST_SAMPLE_ROWS_PER_CELL), 1);
}

static Status take_sample(Sample *sample, const FileJob *job, Arena *arena, Error *error)
{
    const Inputs *inputs = sample->map->inputs;
    sample->count = DIV_UP((uint64_t)ranges_all(&inputs->ranges).end, sample->stride);
    for (size_t k = 0; k < sample->key_count; k++) {
        const ColumnPath *key = &sample->map->keys[k];
        size_t *at = &sample->read_as[k];
        while (*at < sample->column_count && sample->columns[*at] != key->fields[0])
            ++*at;
        sample->columns[*at] = key->fields[0];
        sample->column_count = MAX(sample->column_count, *at + 1);
        TRY(row_set_new(&sample->values[k], key->type, arena, error));
        ALLOC_RAW(sample->ids[k], sample->count, arena, error);
        memset(sample->ids[k], 0xff, sample->count * sizeof(uint32_t));
    }
    Source *source = NULL;
    TRY(inputs_source(&source, inputs, (ScanSpec){.columns = sample->columns, .column_count = sample->column_count},
                      arena, error));
    return source_visit(source, (SourceVisitor){.visit = sample_batch, .context = sample, .allow_coded = true},
                        job->runtime, error);
}

/* Turns a key's ids into ranks, leaving out the gaps. */
static Status rank_key(RankedKey *out, size_t *row_count, const Sample *sample, size_t k, Arena *arena, Error *error)
{
    Vector distinct;
    uint32_t *ids = sample->ids[k];
    TRY(row_set_rows(sample->values[k], &distinct, arena, error));
    TRY(key_rank(out, &distinct, arena, error));
    *row_count = 0;
    for (size_t i = 0; i < sample->count; i++)
        if (ids[i] != NO_ROW)
            ids[(*row_count)++] = out->ranks[ids[i]];
    out->ranks = ids;
    return STATUS_OK;
}

static Status place_in_table(Positions *columns, const Snapshot *table, const RewriteTask *task, Arena *scratch,
                             Error *error)
{
    size_t leaves[CUTS_MAX_KEYS], count = MIN(table->files.count, MOST_CONSULTED_FILES);
    const AddFile *files[MOST_CONSULTED_FILES];
    double size_bytes = 1;
    for (size_t k = 0; k < task->key_count; k++)
        leaves[k] = task->keys[k].leaf;
    for (size_t i = 0; i < count; i++) {
        files[i] = &table->files.items[(i + 1) * table->files.count / count - 1];
        size_bytes += (double)files[i]->size_bytes;
    }
    for (size_t i = 0; i < count; i++) {
        Bounds bounds[CUTS_MAX_KEYS];
        TRY(stats_read(NULL, bounds, files[i], &table->schema, leaves, task->key_count, scratch, error));
        for (size_t k = 0; k < task->key_count; k++)
            positions_add_file(&columns[k], &bounds[k], (double)files[i]->size_bytes / size_bytes);
    }
    return STATUS_OK;
}

/* What cells_build works from. */
typedef struct {
    const FileJob *job;
    const RewriteTask *task;
    const CellMap *whole; /* of the task that the inputs are a region of, or NULL */
    CutSample cut;
    RankedKey keys[CUTS_MAX_KEYS];
} CellCutter;

static Status draw_queries(CellMap *map, CellCutter *cutter, Arena *arena, Arena *scratch, Error *error)
{
    CutSample *cut = &cutter->cut;
    Positions columns[CUTS_MAX_KEYS];
    CutQueries *queries = NULL;
    ALLOC(queries, 1, arena, error);
    map->queries = queries;
    if (!cut->row_count)
        return STATUS_OK;
    for (size_t k = 0; k < cut->key_count; k++) {
        TRY(positions_make(&columns[k], &cutter->keys[k], cut->row_count, scratch, error));
        cut->percentiles[k] = columns[k].percentiles;
    }
    TRY(place_in_table(columns, cutter->job->options->snapshot, cutter->task, scratch, error));
    return summary_draw(queries, cutter->task->summary, columns, map->inputs->ranges.live_row_count, arena, error);
}

static Status cut_sample(CellMap *map, const Sample *sample, CellCutter *cutter, Arena *arena, Arena *scratch,
                         Error *error)
{
    CutSample *cut = &cutter->cut;
    for (size_t k = 0; k < sample->key_count; k++) {
        RankedKey *key = &cutter->keys[k];
        TRY(rank_key(key, &cut->row_count, sample, k, scratch, error));
        if (cutter->whole) {
            map->scales[k] = cutter->whole->scales[k];
            TRY(key_scale_measure(&cut->percentiles[k], &map->scales[k], &key->values, scratch, error));
        } else {
            TRY(key_scale_make(&map->scales[k], key, cut->row_count, arena, scratch, error));
        }
    }
    if (cutter->whole)
        map->queries = cutter->whole->queries;
    else if (cutter->task->summary)
        TRY(draw_queries(map, cutter, arena, scratch, error));
    cut->queries = map->queries;
    return value_cuts_build(&map->cuts, *cut, cutter->keys, arena, scratch, error);
}

static Status build_map(const CellMap **out, CellCutter cutter, const Inputs *inputs, FileShape shape, Arena *arena,
                        Error *error)
{
    const FileJob *job = cutter.job;
    const RewriteTask *task = cutter.task;
    CellMap *map = NULL;
    ALLOC(map, 1, arena, error);
    *map = (CellMap){.inputs = inputs, .keys = task->keys};
    *out = map;
    for (size_t k = 0; k < task->key_count; k++)
        map->data_columns[k] = file_job_find(job, &task->keys[k]).column;

    Sample sample = {.map = map,
                     .key_count = task->key_count,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .stride = choose_stride(job, task, &inputs->ranges, shape.file_count * shape.groups_per_file)};
    cutter.cut = (CutSample){.key_count = task->key_count,
                             .ranked_count = task->ranked_count,
                             .file_count = shape.file_count,
                             .cells_per_file = shape.groups_per_file,
                             .curve = task->curve,
                             .fixed = task->fixed_curve,
                             .locates_many = inputs->ranges.live_row_count >= MANY_ROWS};
    Arena scratch = arena_on(arena->budget);
    Status status = take_sample(&sample, job, &scratch, error);
    if (!status)
        status = cut_sample(map, &sample, &cutter, arena, &scratch, error);
    arena_release(&scratch);
    pthread_mutex_destroy(&sample.lock);
    return status;
}

Status cells_build(const CellMap **out, const FileJob *job, const Inputs *inputs, const RewriteTask *task,
                   FileShape shape, Arena *arena, Error *error)
{
    if (task->key_count > CUTS_MAX_KEYS)
        return FAIL(error, STATUS_UNSUPPORTED, "rows can be ordered by at most %d columns; name fewer", CUTS_MAX_KEYS);
    CellCutter cutter = {.job = job, .task = task};
    const Inputs *sampled = NULL;
    const CellMap *whole = NULL;
    if (task->sampled.count && !task->region_count)
        TRY(inputs_open(&sampled, job, task->source, task->sampled, arena, error));
    if (sampled && sampled->ranges.live_row_count)
        TRY(build_map(&whole, cutter, sampled, (FileShape){.file_count = 1, .groups_per_file = 1}, arena, error));
    cutter.whole = whole;
    return build_map(out, cutter, inputs, shape, arena, error);
}

void cells_guide_pages(const CellMap *map, PageLayout *pages)
{
    pages->scales = map->scales;
    pages->queries = map->queries;
}

Status cells_locate(const CellMap *map, const Inputs *inputs, const SourceBatch *batch, uint32_t **out, Error *error)
{
    Vector keys[CUTS_MAX_KEYS];
    for (size_t k = 0; k < map->cuts.cuts.key_count; k++)
        keys[k] = *schema_path_values(&batch->rows.children[map->data_columns[k]], &map->keys[k]);
    ALLOC_RAW(*out, batch->rows.count, batch->arena, error);
    return value_cuts_locate(*out, &map->cuts, keys, first_position(inputs, batch), batch->arena, error);
}
