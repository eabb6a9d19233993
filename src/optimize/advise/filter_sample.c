/* Samples the columns that could be clustering keys. It reads up to MOST_SAMPLED_FILES files, spread evenly over the
 * snapshot, and keeps about SAMPLE_ROWS of their rows. Rows are chosen by a hash of their position, so the same table
 * always gives the same sample.
 */
#include "base/hash.h"
#include "column/order.h"
#include "delta/stats.h"
#include "optimize/advise/filter_trial.h"

enum { SAMPLE_ROWS = 1 << 16, MOST_SAMPLED_FILES = 256 };

typedef struct {
    const FilterSample *sample;
    uint64_t stride;
    VectorList parts[MOST_FILTER_COLUMNS];
    size_t read_as[MOST_FILTER_COLUMNS];
    Arena *arena;
} FilterSampling;

ptrdiff_t path_of_leaf(const TableSchema *schema, const PruneLeaf *leaf)
{
    for (size_t i = 0; i < schema->paths.count; i++) {
        const ColumnPath *path = &schema->paths.items[i];
        if (path->depth == leaf->depth && !memcmp(path->fields, leaf->path, leaf->depth * sizeof *leaf->path))
            return (ptrdiff_t)i;
    }
    return -1;
}

static Status choose_columns(FilterSample *sample, const size_t *uses, Arena *arena, Error *error)
{
    const ColumnPathList *paths = &sample->table->schema.paths;
    bool *is_open = NULL;
    TRY(stats_covered_paths(&is_open, sample->table, arena, error));
    while (sample->columns.count < MOST_FILTER_COLUMNS) {
        size_t best = paths->count;
        for (size_t i = 0; i < paths->count; i++) {
            bool has_bounds = is_open[i] && stats_has_bounds(paths->items[i].type);
            if (uses[i] && has_bounds && (best == paths->count || uses[i] > uses[best]))
                best = i;
        }
        if (best == paths->count)
            break;
        is_open[best] = false;
        PUSH(sample->columns, arena, error, paths->items[best]);
    }
    return STATUS_OK;
}

static Status sample_batch(void *context, SourceBatch *batch, Error *error)
{
    FilterSampling *sampling = context;
    LIST_OF(uint32_t) rows = {0};
    for (uint32_t row = 0; row < batch->rows.count; row++)
        if (hash_combine(batch->split, batch->first_row + row) <= UINT64_MAX / sampling->stride)
            PUSH(rows, batch->arena, error, row);
    for (size_t k = 0; rows.count && k < sampling->sample->columns.count; k++) {
        const ColumnPath *path = &sampling->sample->columns.items[k];
        Vector part = batch->rows.children[sampling->read_as[k]];
        for (size_t level = 1; level < path->depth; level++)
            part = part.children[path->fields[level]];
        TRY(vector_take(&part, &part, rows.items, rows.count, batch->arena, error));
        TRY(vector_clone(&part, &part, sampling->arena, error));
        PUSH(sampling->parts[k], sampling->arena, error, part);
    }
    return STATUS_OK;
}

static Status rank_column(FilterSample *sample, size_t k, Arena *arena, Error *error)
{
    const Vector *values = &sample->values[k];
    ALLOC(sample->order[k], values->count, arena, error);
    ALLOC(sample->ranks[k], values->count, arena, error);
    const uint32_t *order = sample->order[k];
    TRY(sort_rows(sample->order[k], values->count, &(SortKey){.vector = values}, 1, arena->budget, error));
    for (size_t i = 1; i < values->count; i++)
        sample->ranks[k][order[i]] =
            sample->ranks[k][order[i - 1]] +
            !!value_compare(values->type, vector_get(values, order[i - 1]), vector_get(values, order[i]));
    return STATUS_OK;
}

Status filter_sample_take(FilterSample *out, const Snapshot *table, const size_t *uses, Arena *arena, Error *error)
{
    *out = (FilterSample){.table = table};
    TRY(choose_columns(out, uses, arena, error));
    if (!out->columns.count)
        return STATUS_OK;
    FilterSampling sampling = {.sample = out, .arena = arena};
    AddFileList files = {0};
    double row_count = 0;
    for (size_t i = 0, count = MIN(table->files.count, MOST_SAMPLED_FILES); i < count; i++) {
        PUSH(files, arena, error, table->files.items[i * table->files.count / count]);
        int64_t logged = stats_row_count(&files.items[i]);
        row_count += (double)(logged < 0 ? files.items[i].size_bytes / 16 : logged);
    }
    sampling.stride = (uint64_t)CLAMP(row_count / SAMPLE_ROWS, 1, 1e15);
    size_t columns[MOST_FILTER_COLUMNS];
    ScanSpec spec = {.columns = columns};
    for (size_t k = 0; k < out->columns.count; k++) {
        size_t *at = &sampling.read_as[k];
        while (*at < spec.column_count && columns[*at] != out->columns.items[k].fields[0])
            ++*at;
        columns[*at] = out->columns.items[k].fields[0];
        spec.column_count += *at == spec.column_count;
    }
    Source *source = NULL;
    TRY(scan_files(&source, table, files, spec, arena, error));
    TRY(source_visit(source,
                     (SourceVisitor){.visit = sample_batch, .context = &sampling, .allow_coded = true, .lanes = 1},
                     table->table.runtime, error));
    for (size_t k = 0; k < out->columns.count; k++) {
        TRY(vector_concat(&out->values[k], out->columns.items[k].type, sampling.parts[k].items, sampling.parts[k].count,
                          arena, error));
        TRY(rank_column(out, k, arena, error));
    }
    out->row_count = out->values[0].count;
    return STATUS_OK;
}
