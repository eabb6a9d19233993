#include "writer/inputs.h"

#include "scan/file_stream.h"

/* Row groups of this many rows or bytes are healthy, and smaller ones are read together up to that. */
enum { HEALTHY_ROWS = 1000 * 1000, HEALTHY_BYTES = 64 << 20 };

/* A reader takes a few kilobytes for each column. Beside more rows than this, that is not worth copying them. */
enum { MOST_COPIED_ROWS = 8192 };

typedef LIST_OF(InputPiece) PieceList;

typedef struct {
    const FileJob *job;
    const Snapshot *source;
    AddFileList files;
    PieceList *pieces; /* for each file */
    Arena *arenas;     /* for each lane */
    atomic_int_least64_t live_row_count;
    LookAhead *ahead;
    Inheritance *inheritance;
} InputSurvey;

/* A footer's numbers are only believed as far as they can't overflow a sum. */
double chunk_decoded_bytes(const ColumnChunk *chunk)
{
    double values = (double)CLAMP(chunk->num_values, 0, TIB);
    double page_bytes = (double)CLAMP(chunk->total_uncompressed_size, 0, TIB);
    switch (chunk->type) {
    case PHYSICAL_BOOLEAN:
        return values;
    case PHYSICAL_INT32:
    case PHYSICAL_FLOAT:
        return values * 4;
    case PHYSICAL_BYTE_ARRAY: /* pages this small hold codes */
        return page_bytes + values * (page_bytes < values * 4 ? 4 : (double)sizeof(Text));
    default:
        return MAX(values * 8, page_bytes);
    }
}

/* A table that names a codec gets it from a rewrite. A chunk that no codec would shrink is stored without one. */
bool group_has_table_codec(const FileJob *job, const RowGroup *group)
{
    Codec wanted;
    if (!properties_codec(&job->options->snapshot->properties, &wanted))
        return true;
    bool uses_it = false;
    for (size_t i = 0; i < group->columns.count; i++) {
        Codec codec = group->columns.items[i].codec;
        if (codec != wanted && codec != CODEC_UNCOMPRESSED)
            return false;
        uses_it |= codec == wanted;
    }
    return uses_it;
}

static bool is_worth_copying(const FileJob *job, const RowGroup *group, int64_t size_bytes)
{
    int64_t most_rows = job->options->parquet.most_group_rows;
    if (most_rows && group->num_rows > most_rows)
        return false;
    bool is_healthy = group->num_rows >= (most_rows ? most_rows / 2 : HEALTHY_ROWS) || size_bytes >= HEALTHY_BYTES;
    return is_healthy && group_has_table_codec(job, group) && parquet_group_has_filters(group, job->plan);
}

static InputPiece describe_group(const FileJob *job, const DataFile *file, size_t number, bool can_splice)
{
    const RowGroup *group = &file->parquet->metadata.row_groups.items[number];
    size_t missing_leaves = job->leaf_count - MIN(job->leaf_count, group->columns.count);
    double decoded_bytes = (double)group->num_rows * (double)(1 + missing_leaves * sizeof(Text));
    int64_t size_bytes = 0;
    for (size_t i = 0; i < group->columns.count; i++) {
        decoded_bytes += chunk_decoded_bytes(&group->columns.items[i]);
        size_bytes += CLAMP(group->columns.items[i].total_compressed_size, 0, file->parquet->size_bytes);
    }
    decoded_bytes *= (double)file->live_row_count / (double)file->parquet->metadata.num_rows;
    return (InputPiece){.add = file->add,
                        .first_row = file->parquet->first_rows[number],
                        .row_count = group->num_rows,
                        .decoded_bytes = (int64_t)CLAMP(decoded_bytes, 1, (double)TIB),
                        .first_group = number,
                        .splice_bytes = can_splice && is_worth_copying(job, group, size_bytes) ? size_bytes : 0};
}

static Status list_pieces(PieceList *pieces, const FileJob *job, const DataFile *file, Arena *arena, Error *error)
{
    bool can_splice = !job->options->vorder && !parquet_is_for_direct_lake(&job->options->parquet) &&
                      job->options->extra == EXTRA_NONE && !file->deleted && file->snapshot == job->options->snapshot &&
                      parquet_can_splice(job->plan, file->parquet);
    const RowGroupList *groups = &file->parquet->metadata.row_groups;
    for (size_t i = 0; file->live_row_count && i < groups->count; i++) {
        if (!groups->items[i].num_rows)
            continue;
        InputPiece piece = describe_group(job, file, i, can_splice);
        InputPiece *last = pieces->count ? &pieces->items[pieces->count - 1] : NULL;
        ASSUME(!pieces->count || pieces->items);
        if (last && !last->splice_bytes && !piece.splice_bytes && last->row_count + piece.row_count <= HEALTHY_ROWS &&
            last->decoded_bytes + piece.decoded_bytes <= HEALTHY_BYTES) {
            last->row_count += piece.row_count;
            last->decoded_bytes += piece.decoded_bytes;
        } else {
            PUSH(*pieces, arena, error, piece);
        }
    }
    return STATUS_OK;
}

static Status survey_file(void *context, size_t item, size_t lane, Error *error)
{
    InputSurvey *survey = context;
    const FileJob *job = survey->job;
    TRY(runtime_check(job->runtime, error));
    Arena scratch = arena_on(job->runtime->budget);
    DataFile file;
    look_ahead_from(survey->ahead, item);
    Status status = data_file_open(&file, survey->source, &survey->files.items[item], &scratch, error);
    if (!status) {
        survey->live_row_count += file.live_row_count;
        status = list_pieces(&survey->pieces[item], job, &file, &survey->arenas[lane], error);
    }
    if (!status)
        status = inheritance_add(survey->inheritance, file.parquet, error);
    arena_release(&scratch);
    return status;
}

static AheadPart piece_at(const void *pieces, size_t number)
{
    const InputPiece *piece = (const InputPiece *)pieces + number;
    return (AheadPart){.add = piece->add, .first_row = piece->first_row, .row_count = piece->row_count};
}

static Status open_piece(Stream **out, const Inputs *inputs, size_t piece, ScanSpec spec, DataFileRange range,
                         Arena *arena, Error *error)
{
    const DataFile *file = NULL;
    TRY(open_files_get(&file, inputs->pieces[piece].open_files, inputs->pieces[piece].add, arena, error));
    range.first_row += inputs->pieces[piece].first_row;
    return data_file_read(out, file, spec, range, arena, error);
}

static Status read_piece(VectorList *batches, const Inputs *inputs, size_t piece, RowRange rows, Arena *arena,
                         Error *error)
{
    DataFileRange range = {
        .first_row = rows.start, .row_count = rows.end - rows.start, .allow_coded = true, .lasting_batches = true};
    Stream *stream = NULL;
    look_ahead_from(inputs->ahead, piece);
    TRY(open_piece(&stream, inputs, piece, inputs->whole_rows, range, arena, error));
    for (;;) {
        Vector batch;
        TRY(runtime_check(inputs->snapshot->table.runtime, error));
        TRY(stream->next(stream, &batch, arena, error));
        if (!batch.count)
            return STATUS_OK;
        batch.type = inputs->schema;
        PUSH(*batches, arena, error, batch);
    }
}

/* Batches borrow from their reader, and that from the footer. A few rows are copied, so that both can go. */
static Status load_piece(const RowRanges *ranges, size_t piece, RowRange rows, VectorList *batches, Arena *arena,
                         Error *error)
{
    const Inputs *inputs = (const Inputs *)ranges;
    if (rows.end - rows.start > MOST_COPIED_ROWS)
        return read_piece(batches, inputs, piece, rows, arena, error);
    Arena *holder = NULL;
    VectorList loaded = {0};
    TRY(arena_child(&holder, arena, error));
    TRY(read_piece(&loaded, inputs, piece, rows, holder, error));
    return ranges_keep_batches(batches, loaded, holder, arena, error);
}

static Status survey_files(PieceList *out, InputSurvey *survey, Arena *arena, Arena *scratch, Error *error)
{
    const FileJob *job = survey->job;
    size_t file_count = survey->files.count;
    ALLOC(survey->pieces, file_count, scratch, error);
    TRY(arena_children(&survey->arenas, pool_thread_count(job->runtime->pool), scratch, error));
    TRY(look_ahead_new(&survey->ahead, survey->source, NULL, file_count, look_ahead_file_at, &survey->files, scratch,
                       error));
    TRY(pool_run(job->runtime->pool, file_count, 0, survey_file, survey, error));
    for (size_t file = 0; file < file_count; file++)
        out->capacity += survey->pieces[file].count;
    ALLOC_RAW(out->items, out->capacity, arena, error);
    for (size_t file = 0; file < file_count; file++)
        for (size_t i = 0; i < survey->pieces[file].count; i++)
            out->items[out->count++] = survey->pieces[file].items[i];
    return STATUS_OK;
}

Status inputs_open(const Inputs **out, const FileJob *job, const Snapshot *source, AddFileList files, Arena *arena,
                   Error *error)
{
    InputSurvey survey = {.job = job, .source = source, .files = files};
    PieceList pieces = {0};
    Arena *scratch = NULL;
    TRY(inheritance_new(&survey.inheritance, job, true, arena, error));
    TRY(arena_child(&scratch, arena, error));
    TRY(survey_files(&pieces, &survey, arena, scratch, error));
    arena_release(scratch);

    OpenFiles *open_files = NULL;
    TRY(open_files_new(&open_files, source, arena, error));
    for (size_t i = 0; i < pieces.count; i++)
        pieces.items[i].open_files = open_files;
    PieceStart *starts = NULL;
    ALLOC(starts, pieces.count + 1, arena, error);
    for (size_t i = 0; i < pieces.count; i++)
        starts[i + 1] = (PieceStart){.row = starts[i].row + pieces.items[i].row_count,
                                     .decoded_bytes = starts[i].decoded_bytes + pieces.items[i].decoded_bytes};
    Inputs *inputs = NULL;
    ALLOC(inputs, 1, arena, error);
    *inputs = (Inputs){.ranges = {.piece_count = pieces.count,
                                  .starts = starts,
                                  .live_row_count = survey.live_row_count,
                                  .load = load_piece},
                       .snapshot = source,
                       .pieces = pieces.items,
                       .whole_rows = {.columns = job->columns,
                                      .column_count = job->column_count,
                                      .with_row_ids = job->options->extra == EXTRA_ROW_IDS,
                                      .is_rewrite = true},
                       .inheritance = survey.inheritance};
    *out = inputs;
    TRY(scan_schema(&inputs->schema, inputs->snapshot->schema.logical, inputs->whole_rows, arena, error));
    return look_ahead_new(&inputs->ahead, inputs->snapshot, &inputs->whole_rows, pieces.count, piece_at, pieces.items,
                          arena, error);
}

static Status load_gathered(const RowRanges *ranges, size_t piece, RowRange rows, VectorList *batches, Arena *arena,
                            Error *error)
{
    const RowRanges *gathered = ((const Inputs *)ranges)->gathered;
    return gathered->load(gathered, piece, rows, batches, arena, error);
}

Status inputs_of_gathered(const Inputs **out, const FileJob *job, const RowRanges *rows, Arena *arena, Error *error)
{
    Inputs *inputs = NULL;
    ALLOC(inputs, 1, arena, error);
    *inputs = (Inputs){.ranges = *rows,
                       .gathered = rows,
                       .snapshot = job->options->snapshot,
                       .whole_rows = {.columns = job->columns,
                                      .column_count = job->column_count,
                                      .with_row_ids = job->options->extra == EXTRA_ROW_IDS}};
    inputs->ranges.load = load_gathered;
    *out = inputs;
    return STATUS_OK;
}

typedef struct {
    Source source;
    const Inputs *inputs;
    ScanSpec spec;
    LookAhead *ahead;
} InputSource;

static Status pick_columns(Vector *batch, const InputSource *self, Arena *arena, Error *error)
{
    const ScanSpec *whole = &self->inputs->whole_rows;
    const Vector *all = batch->children;
    batch->type = self->source.schema;
    if (self->spec.columns == whole->columns)
        return STATUS_OK;
    ASSERT(batch->type->field_count == self->spec.column_count);
    ALLOC_RAW(batch->children, self->spec.column_count, arena, error);
    for (size_t i = 0; i < self->spec.column_count; i++) {
        size_t place = 0;
        while (whole->columns[place] != self->spec.columns[i])
            place++;
        batch->children[i] = all[place];
    }
    return STATUS_OK;
}

static Status open_gathered(const InputSource *self, size_t split, bool allow_coded, Stream **out, Arena *arena,
                            Error *error)
{
    const RowRanges *rows = self->inputs->gathered;
    VectorList batches = {0};
    Source *loaded = NULL;
    TRY(rows->load(rows, split, (RowRange){0, rows->starts[split + 1].row - rows->starts[split].row}, &batches, arena,
                   error));
    for (size_t i = 0; i < batches.count; i++)
        TRY(pick_columns(&batches.items[i], self, arena, error));
    TRY(source_of_batches(&loaded, self->source.schema, batches.items, batches.count, arena, error));
    return loaded->open(loaded, 0, allow_coded, out, arena, error);
}

static Status open_split(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const InputSource *self = (InputSource *)source;
    if (self->inputs->gathered)
        return open_gathered(self, split, allow_coded, out, arena, error);
    DataFileRange range = {.row_count = self->inputs->pieces[split].row_count, .allow_coded = allow_coded};
    look_ahead_from(self->ahead, split);
    return open_piece(out, self->inputs, split, self->spec, range, arena, error);
}

Status inputs_source(Source **out, const Inputs *inputs, ScanSpec spec, Arena *arena, Error *error)
{
    InputSource *source = NULL;
    ALLOC(source, 1, arena, error);
    *source = (InputSource){.source = {.split_count = inputs->ranges.piece_count, .open = open_split},
                            .inputs = inputs,
                            .spec = spec,
                            .ahead = NULL};
    if (!inputs->gathered)
        TRY(look_ahead_new(&source->ahead, inputs->snapshot, &source->spec, inputs->ranges.piece_count, piece_at,
                           inputs->pieces, arena, error));
    *out = &source->source;
    return scan_schema(&source->source.schema, inputs->snapshot->schema.logical, spec, arena, error);
}
