/* A record says which row changes, but doesn't hold that row's old values. This source reads them from the data file
 * again, and joins them to the file's records. Both come in order of row position, so it is a merge join that holds one
 * batch of each. Records that were found out of order are sorted first.
 */
#include "dml/edit/edits.h"
#include "exec/operators.h"

typedef struct {
    Source source;
    Edits *edits;
    TargetFileNumbers files;
    const PairColumns *target;
    Source *rows; /* NULL when nothing of the target is needed */
    bool in_order;
} RecordSource;

/* One of the two inputs, and how far it has been read. */
typedef struct {
    Stream *stream;
    const PairColumns *columns;
    Arena *arena;
    Vector pairs;
    const int64_t *positions;
    size_t next;
} EditCursor;

typedef struct {
    Stream stream;
    EditCursor records, rows;
} RecordStream;

static Status refill(EditCursor *cursor, Error *error)
{
    Vector positions;
    arena_release(cursor->arena);
    cursor->next = 0;
    TRY(cursor->stream->next(cursor->stream, &cursor->pairs, cursor->arena, error));
    if (!cursor->pairs.count)
        return STATUS_OK;
    TRY(pairs_from_dense(&cursor->pairs, &cursor->pairs, cursor->columns, cursor->arena, error));
    TRY(vector_flatten(&positions, pair_extra(&cursor->pairs, PAIR_POSITION), cursor->arena, error));
    cursor->positions = positions.int64s;
    return STATUS_OK;
}

static Status fail_lost_row(Error *error)
{
    return FAIL(error, STATUS_INTERNAL,
                "a row that was found could not be read again, so nothing was committed; please report this");
}

static Status next_records(Stream *stream, Vector *out, Arena *arena, Error *error)
{
    EditCursor *records = &((RecordStream *)stream)->records, *rows = &((RecordStream *)stream)->rows;
    if (records->next == records->pairs.count)
        TRY(refill(records, error));
    *out = records->pairs;
    if (!out->count || !rows->stream) {
        records->next = out->count;
        return STATUS_OK;
    }
    while (!rows->pairs.count || rows->positions[rows->pairs.count - 1] < records->positions[records->next]) {
        TRY(refill(rows, error));
        if (!rows->pairs.count)
            return fail_lost_row(error);
    }
    uint32_t *record_rows = NULL, *target_rows = NULL;
    size_t count = 0;
    ALLOC_RAW(record_rows, rows->pairs.count, arena, error);
    ALLOC_RAW(target_rows, rows->pairs.count, arena, error);
    for (; rows->next < rows->pairs.count && records->next < records->pairs.count; rows->next++) {
        if (rows->positions[rows->next] < records->positions[records->next])
            continue;
        if (rows->positions[rows->next] > records->positions[records->next])
            return fail_lost_row(error);
        ASSERT(!records->next || records->positions[records->next - 1] < records->positions[records->next]);
        record_rows[count] = (uint32_t)records->next++;
        target_rows[count++] = (uint32_t)rows->next;
    }
    Vector target;
    TRY(pairs_take(out, &records->pairs, record_rows, count, arena, error));
    TRY(pairs_take(&target, &rows->pairs, target_rows, count, arena, error));
    pairs_complete(out, &target);
    return count ? STATUS_OK : fail_lost_row(error);
}

static Status open_records(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)allow_coded;
    const RecordSource *self = (const RecordSource *)source;
    Edits *edits = self->edits;
    size_t file = self->files.items[split];
    RecordStream *stream = NULL;
    Source *records = NULL;
    ALLOC(stream, 1, arena, error);
    *stream = (RecordStream){
        .stream = {.next = next_records}, .records = {.columns = &edits->recorded}, .rows = {.columns = self->target}};
    *out = &stream->stream;
    TRY(buckets_source(&records, edits->records, file, 1, arena, error));
    if (edits->is_unordered && (self->rows || self->in_order)) {
        SortColumn *position = NULL;
        ALLOC(position, 1, arena, error);
        position->column = records->schema->field_count - 2; /* before the clause */
        TRY(source_sort(&records, records, (Ordering){.keys = position, .key_count = 1, .wanted_rows = UINT64_MAX},
                        edits->table->table.runtime, arena, error));
    }
    TRY(records->open(records, 0, false, &stream->records.stream, arena, error));
    if (self->rows && buckets_row_count(edits->records, file))
        TRY(self->rows->open(self->rows, split, true, &stream->rows.stream, arena, error));
    TRY(arena_child(&stream->records.arena, arena, error));
    return arena_child(&stream->rows.arena, arena, error);
}

Status edits_read_records(Source **out, Edits *edits, EditScan scan, Arena *arena, Error *error)
{
    RecordSource *self = NULL;
    ALLOC(self, 1, arena, error);
    *self = (RecordSource){
        .source = {.schema = edits->clauses->layout.schema, .split_count = scan.files.count, .open = open_records},
        .edits = edits,
        .files = scan.files,
        .target = scan.columns,
        .rows = NULL,
        .in_order = scan.in_order};
    *out = &self->source;
    scan.needs_only_changed = true;
    bool has_only_places = scan.columns->dense->field_count == 2;
    return has_only_places ? STATUS_OK : edits_scan(&self->rows, edits, scan, arena, error);
}
