/* A source must know its schema before it gives any row. So the files are cut into pieces (pieces.c), and surveyed for
 * their columns (survey.c), before the streams here parse their values.
 *
 * A row is left out only once it is on record. At the first bad row of a piece, a second reader goes through the whole
 * piece and writes all its bad rows to reject files. That happens once, however often and however far the piece is
 * read.
 */
#include "scan/text/source.h"

#include <inttypes.h>

#include "scan/folder_columns.h"
#include "scan/text/json_rows.h"
#include "scan/text/rejects.h"
#include "scan/text/survey.h"

typedef struct {
    atomic_int_least64_t rejected_count; /* 0 until its bad rows are on record */
    atomic_bool is_read;                 /* to its end */
} PieceProgress;

typedef struct {
    Source source;
    TextScan scan;
    const Context *context;
    const Type *parsed; /* the schema with strings for the folders' columns, whose values in the files go unused */
    TextPieceList pieces;
    PieceProgress *progress;
    atomic_size_t read_count;
    atomic_int_least64_t rejected_count;
    atomic_bool has_told_of_rejects;
} TextSource;

typedef struct {
    Stream stream;
    TextSource *source;
    size_t split;
    PieceReader reader;
    ptrdiff_t *cell_of; /* for each of the source's columns: its place in the CSV file, or -1 */
    const Value **constants;
    Arena *batch;
    CsvRow cells;     /* in `batch` */
    Rejects *rejects; /* set in the reader that records them */
    int64_t bad_count;
    bool has_ended;
} TextStream;

static Status open_stream(TextStream *out, TextSource *source, size_t split, Arena *arena, Error *error)
{
    const TextPiece *piece = &source->pieces.items[split];
    const Type *schema = source->source.schema;
    *out = (TextStream){.source = source, .split = split};
    TRY(arena_child(&out->batch, arena, error));
    TRY(folder_values(&out->constants, piece->file, schema, source->context->zone, arena, error));
    TRY(piece_open(&out->reader, piece, &source->scan.options, source->context->store, arena, error));
    ALLOC(out->cell_of, schema->field_count, arena, error);
    memset(out->cell_of, 0xff, schema->field_count * sizeof *out->cell_of);
    for (size_t i = 0; i < out->reader.header.names.count; i++) {
        ptrdiff_t column = type_find_field(schema, out->reader.header.names.items[i]);
        if (column < 0)
            return fail_file_changed(piece->file, error);
        out->cell_of[column] = (ptrdiff_t)i;
    }
    return STATUS_OK;
}

static Status add_cell(ResultBuilder *rows, const TextStream *self, const Type *type, Text cell, Error *error)
{
    const TextOptions *options = &self->source->scan.options;
    Value value = NULL_VALUE;
    if (cell.data && type_is_numeric(type) && !options->point && self->reader.header.dialect.separator == ';' &&
        cell_may_group_thousands(cell)) /* the row is sound, so it must not be rejected */
        return FAIL(error, options->rejects ? STATUS_UNSUPPORTED : STATUS_INVALID,
                    "the point in '%s' may group thousands. Say whether, with decimalComma = true or false", cell.data);
    if (cell.data)
        TRY(cell_parse(&value, type, cell, options, error));
    result_value(rows, value);
    return STATUS_OK;
}

static Status add_row(ResultBuilder *rows, TextStream *self, Error *error)
{
    const PieceReader *reader = &self->reader;
    const Type *schema = self->source->parsed;
    TRY(piece_check_record(reader, error));
    if (!reader->csv)
        return json_row_add(rows, schema, reader->record.text, reader->records.options, self->batch, error);
    TRY(csv_read_row(&self->cells, reader->csv, &reader->header, reader->record.text, self->batch, error));
    for (size_t i = 0; self->cells.count && i < schema->field_count; i++) {
        Text cell = self->cell_of[i] < 0 ? (Text){0} : self->cells.items[self->cell_of[i]];
        TRY_IN(add_cell(rows, self, schema->fields[i].type, cell, error), error, "column %s", schema->fields[i].name);
    }
    return STATUS_OK;
}

static Status reject_row(TextStream *self, Error *error)
{
    TextSource *source = self->source;
    self->bad_count++;
    if (!self->rejects)
        return STATUS_OK;
    Error cause = *error;
    if (!atomic_exchange(&source->has_told_of_rejects, true))
        runtime_notice(source->context->runtime, "leaving out bad rows, such as %s, line %" PRId64 ": %s",
                       self->reader.piece->file->path, self->reader.record.line, cause.message);
    return rejects_add(self->rejects, &self->reader, cause.message, error);
}

/* The rows of the next records, which may be none, in self->batch. */
static Status read_batch(TextStream *self, Vector *out, Error *error)
{
    ResultBuilder *rows = NULL;
    arena_release(self->batch);
    self->cells = (CsvRow){0};
    TRY(runtime_check(self->source->context->runtime, error));
    TRY(result_of_type(&rows, self->source->parsed, self->batch, error));
    size_t most_bytes = self->batch->size_bytes + (self->rejects ? (size_t)MIB : (size_t)BATCH_BYTES);
    for (size_t count = 0; count < BATCH_ROWS && self->batch->size_bytes < most_bytes; count++) {
        TRY(piece_next(&self->reader, error));
        self->has_ended = !self->reader.record.text.size;
        if (self->has_ended)
            break;
        Status status = add_row(rows, self, error);
        if (!is_bad_row(status) || !self->source->scan.options.rejects) {
            TRY(piece_blame(status, &self->reader, error));
            continue;
        }
        result_drop_partial_row(rows);
        TRY(reject_row(self, error));
    }
    return result_rows(rows, out, error);
}

/* Reads a piece only for its faults. It fails at the first, or where rows are rejected, records them all. */
static Status check_piece(int64_t *bad_count, TextSource *source, size_t split, Arena *scratch, Error *error)
{
    TextStream checker;
    Rejects rejects = {.store = source->context->store};
    TRY(buffer_in(&rejects.lines, scratch, error));
    TRY(open_stream(&checker, source, split, scratch, error));
    checker.rejects = &rejects;
    for (Vector rows; !checker.has_ended;)
        TRY(read_batch(&checker, &rows, error));
    *bad_count = checker.bad_count;
    return rejects_flush(&rejects, &checker.reader, error);
}

static Status record_rejects(const TextStream *self, Error *error)
{
    TextSource *source = self->source;
    Arena scratch = arena_on(self->batch->budget);
    int64_t count = 0, none = 0;
    Status status = check_piece(&count, source, self->split, &scratch, error);
    arena_release(&scratch);
    TRY(status);
    if (!atomic_compare_exchange_strong(&source->progress[self->split].rejected_count, &none, count))
        return STATUS_OK;
    source->rejected_count += count;
    if (source->scan.rejected_count)
        *source->scan.rejected_count += count;
    return STATUS_OK;
}

/* Other threads may still be reading the file's earlier pieces. A fault in one of those is the one to report. */
static Status prefer_earlier_fault(Status status, const TextStream *self, Error *error)
{
    TextSource *source = self->source;
    if (!is_bad_row(status) || source->scan.options.rejects)
        return status;
    size_t split = self->split;
    while (source->pieces.items[split].start.offset)
        split--;
    for (; split < self->split; split++) {
        Arena scratch = arena_on(self->batch->budget);
        Error earlier;
        int64_t bad_count = 0;
        Status found =
            source->progress[split].is_read ? STATUS_OK : check_piece(&bad_count, source, split, &scratch, &earlier);
        arena_release(&scratch);
        if (found) {
            *error = earlier;
            return found;
        }
    }
    return status;
}

/* Where each question is a request, the files are asked about together, once all have been read. */
static Status note_end(const TextStream *self, Error *error)
{
    TextSource *source = self->source;
    const Context *context = source->context;
    const FoundFile *file = self->reader.piece->file;
    const char *folder = source->scan.options.reject_folder;
    bool checks = !source->scan.caller_checks_files;
    bool is_first_reading = !atomic_exchange(&source->progress[self->split].is_read, true);
    bool checks_together = is_first_reading && store_traits(context->store, file->path)->parallel_requests > 1;
    if (checks && !checks_together)
        TRY(found_file_check_unchanged(file, context->store, error));
    if (!is_first_reading || ++source->read_count < source->pieces.count)
        return STATUS_OK;
    if (checks && checks_together)
        TRY(found_files_check_unchanged(source->scan.files, context->store, context->runtime, error));
    if (source->rejected_count)
        runtime_notice(context->runtime, "rejected %s of %s. %s%s",
                       format_count((int64_t)source->rejected_count, "bad row").text, source->scan.location,
                       folder ? "They are in " : "To keep such rows, set badRecordsPath", folder ? folder : "");
    return STATUS_OK;
}

static Status next_rows(Stream *stream, Vector *out, Arena *arena, Error *error)
{
    TextStream *self = (TextStream *)stream;
    const Type *schema = self->source->source.schema;
    const PieceProgress *progress = &self->source->progress[self->split];
    bool had_ended = self->has_ended;
    for (out->count = 0; !out->count && !self->has_ended;)
        TRY(prefer_earlier_fault(read_batch(self, out, error), self, error));
    if (self->bad_count && !progress->rejected_count)
        TRY(record_rejects(self, error));
    if (self->has_ended ? self->bad_count != progress->rejected_count : self->bad_count > progress->rejected_count)
        return fail_file_changed(self->reader.piece->file, error);
    if (self->has_ended && !had_ended)
        TRY(note_end(self, error));
    if (!out->count)
        return vector_init(out, schema, 0, arena, error);
    arena_adopt(arena, self->batch);
    out->type = schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (self->constants[i])
            TRY(vector_repeat(&out->children[i], schema->fields[i].type, *self->constants[i], out->count, arena,
                              error));
    return STATUS_OK;
}

static Status open_split(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)allow_coded;
    TextStream *self = NULL;
    ALLOC(self, 1, arena, error);
    TextSource *text = (TextSource *)source;
    found_files_look_ahead(text->scan.files, (size_t)(text->pieces.items[split].file - text->scan.files.items),
                           text->context->store);
    TRY(open_stream(self, text, split, arena, error));
    self->stream.next = next_rows;
    *out = &self->stream;
    return STATUS_OK;
}

/* The columns of files without a header go to those of the target that no folder gives, in order. */
static Status name_by_position(const Type **target, const FoundFile *file, Arena *arena, Error *error)
{
    FieldList fields = {0};
    for (size_t i = 0, position = 0; i < (*target)->field_count; i++) {
        Field field = (*target)->fields[i];
        if (!folder_gives(file, field.name))
            NEED(field.name = arena_printf(arena, "_c%zu", position++), arena, error);
        PUSH(fields, arena, error, field);
    }
    return type_struct(target, fields.items, fields.count, arena, error);
}

static Status find_columns(TextSource *self, Arena *arena, Error *error)
{
    const TextScan *scan = &self->scan;
    const FoundFile *first = &scan->files.items[0];
    Shape root = {.seen = TYPE_STRUCT, .target = scan->target, .extends = scan->extends_target}, *column = NULL;
    FieldList from_folders, parsed = {0};
    TRY(folder_columns(&from_folders, scan->files, scan->target, arena, error));
    if (root.target && !scan->options.has_header)
        TRY(name_by_position(&root.target, first, arena, error));
    TRY(text_pieces_cut(&self->pieces, scan->files, &scan->options, self->context, arena, error));
    TRY(text_survey(&root, self->pieces, &scan->options, self->context, arena, error));
    if (!root.children.count && root.target && (scan->may_be_empty || scan->options.rejects))
        for (size_t i = 0; i < root.target->field_count; i++)
            TRY(shape_child(&column, &root, root.target->fields[i].name, arena, error));
    if (!root.children.count)
        return FAIL(error, STATUS_INVALID, "%s %s, so it has no columns", first->path,
                    scan->options.rejects ? "has no good row" : "is empty");
    for (size_t i = 0; i < from_folders.count; i++) {
        TRY(shape_child(&column, &root, from_folders.items[i].name, arena, error));
        *column = (Shape){.name = column->name, .name_hash = column->name_hash, .given = from_folders.items[i].type};
    }
    TRY(shape_type(&self->source.schema, &root, arena, error));
    for (size_t i = 0; i < self->source.schema->field_count; i++) {
        Field field = self->source.schema->fields[i];
        field.type = folder_gives(first, field.name) ? type_of(TYPE_STRING) : field.type;
        PUSH(parsed, arena, error, field);
    }
    return type_struct(&self->parsed, parsed.items, parsed.count, arena, error);
}

Status scan_text(Source **out, TextScan scan, const Context *context, Arena *arena, Error *error)
{
    TextSource *self = NULL;
    ALLOC(self, 1, arena, error);
    self->source.open = open_split;
    self->scan = scan;
    self->scan.options.zone = context->zone;
    self->context = context;
    TRY(rejects_check_folder(&scan.options, scan.location, scan.files, arena, error));
    TRY(find_columns(self, arena, error));
    ALLOC(self->progress, self->pieces.count, arena, error);
    self->source.split_count = self->pieces.count;
    *out = &self->source;
    return STATUS_OK;
}

const FoundFile *scan_text_file(const Source *source, size_t split)
{
    ASSERT(source->open == open_split && split < source->split_count);
    return ((const TextSource *)source)->pieces.items[split].file;
}
