/* Since no row moves, each column can be dealt with by itself, and the threads share the columns out. Only those in
 * hand are ever decoded. A column goes one of three ways:
 *
 * 1. If no row is left out and no patch has a value for it, its chunks are copied without being decoded.
 * 2. If the patches have values for it, it is decoded and compared with them. `UPDATE SET *` assigns every column but
 *    changes few, and the others are still copied.
 * 3. Otherwise it is encoded again, without the rows that are left out and with the patches in their places. Its
 *    dictionary is made from what remains, so no old value lingers in the new file.
 */
#include "writer/revise_group.h"

#include "column/identical.h"
#include "parquet/write/traits.h"
#include "writer/splice.h"

/* Opening a reader takes time for each of the table's columns, so a wide table's are read several at once. */
enum { MOST_RUNS = 64, COLUMN_COPIES = 3 };

typedef struct {
    const GroupRevision *revision;
    const RowGroup *group;
    size_t old_count, new_count;
    uint8_t *keep;   /* for each old row */
    uint32_t *order; /* the new rows, among the old ones followed by the patches */
    PageBreaks breaks;
    const Bounds *bounds; /* NULL when nothing can be copied */
    size_t *first_leaves; /* for each column */
    bool *is_changed;     /* for each column: a patch gave it another value */
    EncodedColumn *columns;
    LeafStats *stats;
    Arena *results; /* for each lane */
} GroupReviser;

static size_t columns_per_run(const FileJob *job)
{
    return DIV_UP(job->column_count, MOST_RUNS);
}

int64_t revise_group_bytes(const GroupRevision *revision)
{
    const ParquetFile *file = revision->file->parquet;
    const RowGroup *group = &file->metadata.row_groups.items[revision->number];
    double stored_bytes = 0, all_bytes = 0, most_bytes = 0;
    for (size_t i = 0; i < group->columns.count; i++) {
        double decoded_bytes = chunk_decoded_bytes(&group->columns.items[i]);
        stored_bytes += (double)CLAMP(group->columns.items[i].total_compressed_size, 0, file->size_bytes);
        all_bytes += decoded_bytes;
        most_bytes = MAX(most_bytes, decoded_bytes);
    }
    size_t most_leaves = 1;
    for (size_t i = 0; i < revision->job->schema->field_count; i++)
        most_leaves = MAX(most_leaves, type_leaf_count(revision->job->schema->fields[i].type));
    double run_bytes = MIN(most_bytes * (double)(most_leaves * columns_per_run(revision->job)), all_bytes);
    return (int64_t)MIN(stored_bytes + COLUMN_COPIES * run_bytes + 5 * (double)group->num_rows, (double)TIB);
}

/* Sets `keep`, `new_count` and `order`. */
static Status choose_rows(GroupReviser *reviser, Arena *arena, Error *error)
{
    const GroupRevision *revision = reviser->revision;
    size_t count = reviser->old_count, patch_count = revision->positions.count;
    ALLOC_RAW(reviser->keep, count, arena, error);
    reviser->new_count =
        count - deleted_rows_mask(revision->gone, (uint64_t)revision->rows.start, count, reviser->keep) + patch_count;
    if (!patch_count)
        return STATUS_OK;
    ALLOC_RAW(reviser->order, count + 1, arena, error);
    for (size_t row = 0, at = 0, patch = 0; row < count; row++) {
        bool is_patched =
            patch < patch_count && revision->positions.items[patch] == revision->rows.start + (int64_t)row;
        ASSERT(!is_patched || !reviser->keep[row]);
        reviser->order[at] = (uint32_t)(is_patched ? count + patch++ : row);
        reviser->keep[row] |= is_patched;
        at += reviser->keep[row];
    }
    return STATUS_OK;
}

/* The old pages' first rows, counted among the rows that remain. An index that makes no sense only gives other cuts. */
static Status find_breaks(GroupReviser *reviser, Arena *arena, Error *error)
{
    const GroupRevision *revision = reviser->revision;
    int64_t skipped = revision->rows.start - revision->file->parquet->first_rows[revision->number];
    LIST_OF(uint32_t) breaks = {0};
    size_t row = 0, kept_count = 0, last = 0;
    for (size_t i = 0; i < revision->pages.count; i++) {
        int64_t first_row = MAX(revision->pages.items[i].first_row_index, skipped) - skipped;
        for (; (int64_t)row < first_row && row < reviser->old_count; row++)
            kept_count += reviser->keep[row];
        if (kept_count > last && kept_count < reviser->new_count)
            PUSH(breaks, arena, error, (uint32_t)(last = kept_count));
    }
    reviser->breaks = (PageBreaks){.rows = breaks.items, .count = breaks.count};
    return STATUS_OK;
}

/* A NULL among row ids or commit versions stands for a number that the old file's add action gave. */
static bool may_copy(const GroupReviser *reviser, size_t column)
{
    if (!reviser->bounds || column < reviser->revision->job->column_count)
        return reviser->bounds;
    const ParquetStatistics *stated = &reviser->group->columns.items[reviser->first_leaves[column]].statistics;
    return stated->has_null_count && !stated->null_count;
}

static bool patches_differ(const GroupRevision *revision, VectorList old, VectorList patches)
{
    const int64_t *position = revision->positions.items;
    const Vector *part = old.items;
    int64_t first_row = revision->rows.start;
    for (const Vector *patch = patches.items; patch != patches.items + patches.count; patch++) {
        for (size_t i = 0; i < patch->count; i++, position++) {
            while (*position >= first_row + (int64_t)part->count)
                first_row += (int64_t)part++->count;
            if (!vector_identical(part, (size_t)(*position - first_row), patch, i))
                return true;
        }
    }
    return false;
}

/* Replaces `parts`, the column's old values, by its new ones. */
static Status apply_changes(VectorList *parts, const GroupReviser *reviser, size_t column, Arena *arena, Error *error)
{
    const Type *type = reviser->revision->job->schema->fields[column].type;
    if (!reviser->is_changed[column]) {
        const uint8_t *keep = reviser->keep;
        for (size_t i = 0; reviser->new_count < reviser->old_count && i < parts->count; i++) {
            size_t count = parts->items[i].count;
            TRY(vector_filter(&parts->items[i], &parts->items[i], keep, arena, error));
            keep += count;
        }
        return STATUS_OK;
    }
    const VectorList *patches = &reviser->revision->patches[column];
    bool is_coded = parts->items[parts->count - 1].dictionary;
    for (size_t i = 0; i < patches->count; i++)
        PUSH(*parts, arena, error, patches->items[i]);
    Vector all;
    if (is_coded)
        TRY(dictionary_encode_for(DICTIONARY_ALWAYS, &all, type, parts->items, parts->count, arena, error));
    else
        TRY(vector_concat(&all, type, parts->items, parts->count, arena, error));
    parts->count = 1;
    return vector_take(parts->items, &all, reviser->order, reviser->new_count, arena, error);
}

/* `old` has no parts if the column was not read. */
static Status revise_column(GroupReviser *reviser, size_t column, VectorList old, Arena *arena, Arena *scratch,
                            Error *error)
{
    const GroupRevision *revision = reviser->revision;
    const FileJob *job = revision->job;
    const Type *type = job->schema->fields[column].type;
    EncodedColumn *out = &reviser->columns[column];
    size_t leaf = reviser->first_leaves[column];
    reviser->is_changed[column] =
        revision->patches[column].count && patches_differ(revision, old, revision->patches[column]);
    if (!reviser->is_changed[column] && may_copy(reviser, column)) {
        *out = (EncodedColumn){.row_count = (int64_t)reviser->new_count, .leaf_count = type_leaf_count(type)};
        return splice_column_stats(reviser->stats + leaf, job, revision->file, revision->number, reviser->bounds,
                                   column, leaf, arena, error);
    }
    Vector values;
    TRY(apply_changes(&old, reviser, column, scratch, error));
    TRY(dictionary_encode_for(job->options->parquet.dictionaries, &values, type, old.items, old.count, scratch, error));
    TRY(parquet_encode_column(out, job->plan, column, &values, reviser->breaks, arena, error));
    copy_bytes(reviser->stats + leaf, out->stats, out->leaf_count * sizeof *out->stats);
    return STATUS_OK;
}

/* Fills parts[i] for each of the job's columns first + i that has to be decoded. Row ids are read with their versions.
 */
static Status read_columns(VectorList *parts, const GroupReviser *reviser, size_t first, size_t end, Arena *arena,
                           Error *error)
{
    const GroupRevision *revision = reviser->revision;
    const FileJob *job = revision->job;
    size_t *columns = NULL, *places = NULL, count = 0;
    ALLOC_RAW(columns, end - first, arena, error);
    ALLOC_RAW(places, end - first, arena, error);
    ScanSpec spec = {.columns = columns, .with_row_ids = first >= job->column_count, .is_rewrite = true};
    for (size_t column = first; column < end; column++) {
        if (!spec.with_row_ids && !revision->patches[column].count && may_copy(reviser, column))
            continue;
        places[count++] = column - first;
        if (!spec.with_row_ids)
            columns[spec.column_count++] = job->columns[column];
    }
    if (!count)
        return STATUS_OK;
    DataFileRange range = {.first_row = revision->rows.start,
                           .row_count = (int64_t)reviser->old_count,
                           .allow_coded = true,
                           .lasting_batches = true};
    Stream *stream = NULL;
    TRY(data_file_read(&stream, revision->file, spec, range, arena, error));
    for (;;) {
        Vector batch;
        TRY(runtime_check(job->runtime, error));
        TRY(stream->next(stream, &batch, arena, error));
        if (!batch.count)
            return STATUS_OK;
        for (size_t i = 0; i < count; i++)
            PUSH(parts[places[i]], arena, error, batch.children[i]);
    }
}

static Status revise_columns(GroupReviser *reviser, size_t first, size_t end, Arena *arena, Arena *scratch,
                             Error *error)
{
    VectorList *parts = NULL;
    Arena *column_arena = NULL;
    ALLOC(parts, end - first, scratch, error);
    TRY(read_columns(parts, reviser, first, end, scratch, error));
    TRY(arena_child(&column_arena, scratch, error));
    for (size_t column = first; column < end; column++, arena_release(column_arena))
        TRY(revise_column(reviser, column, parts[column - first], arena, column_arena, error));
    return STATUS_OK;
}

/* The runs of the table's columns are followed by one of the row ids and their versions. */
static Status revise_run(void *context, size_t item, size_t lane, Error *error)
{
    GroupReviser *reviser = context;
    const FileJob *job = reviser->revision->job;
    size_t first = MIN(item * columns_per_run(job), job->column_count);
    size_t end =
        first < job->column_count ? MIN(first + columns_per_run(job), job->column_count) : job->schema->field_count;
    Arena scratch = arena_on(job->runtime->budget);
    Status status = revise_columns(reviser, first, end, &reviser->results[lane], &scratch, error);
    arena_release(&scratch);
    return status;
}

/* Leaving rows out keeps any order, but a new value may break it. */
static size_t count_still_sorted(const GroupReviser *reviser)
{
    const RowGroup *group = reviser->group;
    size_t count = 0;
    for (; count < group->sorting_columns.count; count++) {
        size_t leaf = (size_t)group->sorting_columns.items[count].column_idx, column = 0;
        if (leaf >= group->columns.count)
            break;
        while (reviser->first_leaves[column + 1] <= leaf)
            column++;
        if (reviser->is_changed[column])
            break;
    }
    return count;
}

static bool can_copy_chunks(const GroupReviser *reviser)
{
    const FileJob *job = reviser->revision->job;
    return reviser->revision->has_same_schema && (int64_t)reviser->new_count == reviser->group->num_rows &&
           job->options->parquet.dictionaries != DICTIONARY_ALWAYS && group_has_table_codec(job, reviser->group) &&
           parquet_group_has_filters(reviser->group, job->plan);
}

static Status revise(ReadyGroup *out, GroupReviser *reviser, Arena *arena, Arena *scratch, Error *error)
{
    const GroupRevision *revision = reviser->revision;
    const FileJob *job = revision->job;
    size_t count = job->schema->field_count;
    TRY(choose_rows(reviser, scratch, error));
    if (!reviser->new_count)
        return STATUS_OK;
    TRY(find_breaks(reviser, scratch, error));
    if (can_copy_chunks(reviser)) {
        Bounds *bounds = NULL;
        ParquetReadOptions matching = {.schema = job->schema,
                                       .match_by_id = job->options->snapshot->schema.mapping == MAPPING_ID};
        TRY(parquet_row_group_bounds(&bounds, revision->file->parquet, revision->number, matching, arena, error));
        reviser->bounds = bounds;
    }
    ALLOC(reviser->first_leaves, count + 1, scratch, error);
    for (size_t i = 0; i < count; i++)
        reviser->first_leaves[i + 1] = reviser->first_leaves[i] + type_leaf_count(job->schema->fields[i].type);
    ALLOC(reviser->is_changed, count, scratch, error);
    ALLOC(reviser->columns, count, arena, error);
    ALLOC(reviser->stats, job->leaf_count, arena, error);
    TRY(arena_children(&reviser->results, pool_thread_count(job->runtime->pool), arena, error));
    size_t run_count = DIV_UP(job->column_count, columns_per_run(job)) + (count > job->column_count);
    TRY(pool_run(job->runtime->pool, run_count, 0, revise_run, reviser, error));

    *out = (ReadyGroup){.row_count = (int64_t)reviser->new_count, .stats = reviser->stats, .columns = reviser->columns};
    for (size_t i = 0; i < count; i++)
        if (reviser->columns[i].row_count != out->row_count)
            return FAIL(error, STATUS_INTERNAL, "the columns of a row group differ in length; please report this");
    if (revision->has_same_schema) {
        out->file = revision->file->parquet;
        out->number = revision->number;
        out->sorted_count = count_still_sorted(reviser);
    }
    return STATUS_OK;
}

Status revise_group(ReadyGroup *out, const GroupRevision *revision, Arena *arena, Error *error)
{
    *out = (ReadyGroup){0};
    GroupReviser reviser = {.revision = revision,
                            .group = &revision->file->parquet->metadata.row_groups.items[revision->number],
                            .old_count = (size_t)(revision->rows.end - revision->rows.start)};
    Arena scratch = arena_on(arena->budget);
    Status status = revise(out, &reviser, arena, &scratch, error);
    arena_release(&scratch);
    return status;
}
