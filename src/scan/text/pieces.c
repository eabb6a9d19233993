/* A row may have line breaks in it, so only a reading from the top of a file can tell where rows begin. One thread does
 * that reading for a large file, with the same code that finds the records later. It neither decodes nor parses them,
 * and so takes a small part of the whole time. Every few MiB it notes its place, which is where a piece starts.
 *
 * It stops at a fault in the file and leaves the rest as one piece, whose reader meets the fault in its turn.
 */
#include "scan/text/pieces.h"

#include <inttypes.h>

#include "scan/text/json_rows.h"

enum { PIECE_BYTES = 4 << 20, LEAST_CUT_FILE_BYTES = PIECE_BYTES * 3 / 2 };

Status piece_blame(Status status, const PieceReader *reader, Error *error)
{
    if (status && status != STATUS_CANCELLED)
        error_add_context(error, "%s, line %" PRId64, reader->piece->file->path, MAX(reader->record.line, 1));
    return status;
}

static Status skip_lines(PieceReader *reader, int64_t count, Error *error)
{
    Status status = STATUS_OK;
    for (Text line = text_of("\n"); !status && line.size && count > 0; count--)
        status = lines_next(reader->records.lines, &line, error);
    reader->record.line = lines_number(reader->records.lines);
    return status;
}

static Status open_records(PieceReader *out, const TextPiece *piece, const TextOptions *options, bool is_raw,
                           Store *store, Arena *arena, Error *error)
{
    *out = (PieceReader){.piece = piece,
                         .records = {.options = options, .dialect = piece->header.dialect, .place = piece->place},
                         .header = piece->header,
                         .left_count = piece->record_count};
    LinesRequest request = {.file = piece->file,
                            .encoding = options->encoding,
                            .is_raw = is_raw,
                            .start = piece->start,
                            .likely_end = piece->end_offset};
    TRY(lines_open(&out->records.lines, store, request, arena, error));
    return buffer_in(&out->records.joined, arena, error);
}

static Status open_piece(PieceReader *out, const TextPiece *piece, const TextOptions *options, Store *store,
                         Arena *arena, Error *error)
{
    TRY(open_records(out, piece, options, false, store, arena, error));
    if (!options->is_json)
        TRY(csv_rows_new(&out->csv, options, arena, error));
    if (piece->start.offset)
        return STATUS_OK;
    TRY(skip_lines(out, options->skipped_lines, error));
    out->gives_again = out->csv && !options->has_header;
    return out->csv ? csv_read_header(&out->header, &out->record, out->csv, &out->records, arena, error) : STATUS_OK;
}

Status piece_open(PieceReader *out, const TextPiece *piece, const TextOptions *options, Store *store, Arena *arena,
                  Error *error)
{
    return piece_blame(open_piece(out, piece, options, store, arena, error), out, error);
}

Status piece_next(PieceReader *reader, Error *error)
{
    if (reader->gives_again) {
        reader->gives_again = false;
        return STATUS_OK;
    }
    if (!reader->left_count) {
        reader->record.text.size = 0;
        return STATUS_OK;
    }
    TRY(piece_blame(text_record_next(&reader->records, &reader->record, error), reader, error));
    if (reader->left_count < 0)
        return STATUS_OK;
    reader->left_count--;
    return reader->record.text.size ? STATUS_OK : fail_file_changed(reader->piece->file, error);
}

Status piece_check_record(const PieceReader *reader, Error *error)
{
    const TextOptions *options = reader->records.options;
    if (reader->record.problem)
        return FAIL_CLASS(error, STATUS_INVALID, "MALFORMED_RECORD_IN_PARSING", "%s", reader->record.problem);
    /* Otherwise the part of a bad row before its fault would count when types are inferred. */
    return options->is_json && options->rejects ? json_row_check(reader->record.text, error) : STATUS_OK;
}

typedef struct {
    const FoundFile *file;
    TextPieceList pieces;
} LargeFile;

typedef struct {
    LIST_OF(LargeFile) files;
    const TextOptions *options;
    const Context *context;
    Arena *arenas; /* for each lane */
} Cutting;

static TextPiece whole_file(const FoundFile *file)
{
    return (TextPiece){.file = file, .record_count = -1, .end_offset = file->size_bytes};
}

/* Cuts pieces off the front of the last one in the list. */
static Status cut_pieces(TextPieceList *pieces, const Cutting *cutting, Arena *arena, Arena *scratch, Error *error)
{
    Store *store = cutting->context->store;
    TextPiece rest = pieces->items[0], top = rest;
    PieceReader decoded, raw;
    top.end_offset = 0;
    TRY(open_piece(&decoded, &top, cutting->options, store, scratch, error));
    if (!lines_can_seek(decoded.records.lines))
        return STATUS_OK;
    rest.header.dialect = decoded.header.dialect;
    for (size_t i = 0; i < decoded.header.names.count; i++) {
        const char *name = arena_strdup(arena, decoded.header.names.items[i]);
        NEED(name, arena, error);
        PUSH(rest.header.names, arena, error, name);
    }
    TRY(open_records(&raw, &rest, cutting->options, true, store, scratch, error));
    TRY(skip_lines(&raw, lines_number(decoded.records.lines) - 1, error));
    for (int64_t count = 1;; count++) {
        TRY(text_record_next(&raw.records, &raw.record, error));
        LinePlace place = lines_place(raw.records.lines);
        if (!raw.record.text.size || rest.end_offset - place.offset < PIECE_BYTES / 2)
            return STATUS_OK;
        if (place.offset - rest.start.offset < PIECE_BYTES)
            continue;
        TRY(runtime_check(cutting->context->runtime, error));
        pieces->items[pieces->count - 1].record_count = count;
        pieces->items[pieces->count - 1].end_offset = place.offset;
        rest.start = place;
        rest.place = raw.records.place;
        PUSH(*pieces, arena, error, rest);
        count = 0;
    }
}

static Status cut_file(void *context, size_t item, size_t lane, Error *error)
{
    const Cutting *cutting = context;
    LargeFile *large = &cutting->files.items[item];
    Arena *arena = &cutting->arenas[lane];
    PUSH(large->pieces, arena, error, whole_file(large->file));
    Arena scratch = arena_on(arena->budget);
    Status status = cut_pieces(&large->pieces, cutting, arena, &scratch, error);
    arena_release(&scratch);
    return is_bad_row(status) || status == STATUS_UNSUPPORTED ? STATUS_OK : status;
}

Status text_pieces_cut(TextPieceList *out, FoundFileList files, const TextOptions *options, const Context *context,
                       Arena *arena, Error *error)
{
    Cutting cutting = {.options = options, .context = context};
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].size_bytes >= LEAST_CUT_FILE_BYTES)
            PUSH(cutting.files, arena, error, (LargeFile){.file = &files.items[i]});
    TRY(arena_children(&cutting.arenas, pool_thread_count(context->runtime->pool), arena, error));
    TRY(pool_run(context->runtime->pool, cutting.files.count, 0, cut_file, &cutting, error));
    *out = (TextPieceList){0};
    for (size_t i = 0, large = 0; i < files.count; i++) {
        if (large == cutting.files.count || cutting.files.items[large].file != &files.items[i]) {
            PUSH(*out, arena, error, whole_file(&files.items[i]));
            continue;
        }
        const TextPieceList *pieces = &cutting.files.items[large++].pieces;
        for (size_t k = 0; k < pieces->count; k++)
            PUSH(*out, arena, error, pieces->items[k]);
    }
    return STATUS_OK;
}
