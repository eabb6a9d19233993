/* Pieces are surveyed in rounds, each into a shape of its own, and the shapes are merged in order. So the columns,
 * their order and the error that is reported are those that one thread would find.
 */
#include "scan/text/survey.h"

#include "store/requests.h"

enum { LEAST_PIECES_PER_ROUND = 32, RECORDS_PER_STEP = 1024 };

typedef struct {
    Arena *arena;
    Shape root;
    Status status;
    Error error;
} PieceSurvey;

typedef struct {
    const TextPiece *pieces;
    PieceSurvey *results;
    const TextOptions *options;
    const Context *context;
} SurveyRound;

typedef struct {
    PieceReader reader;
    PieceSurvey *result;
    Shape **columns; /* of a CSV file */
    CsvRow row;
} Surveying;

static Status see_record(Surveying *self, Arena *scratch, Error *error)
{
    const PieceReader *reader = &self->reader;
    const TextOptions *options = reader->records.options;
    TRY(piece_check_record(reader, error));
    if (!reader->csv)
        return shape_see_json(&self->result->root, reader->record.text, options, self->result->arena, scratch, error);
    TRY(csv_read_row(&self->row, reader->csv, &reader->header, reader->record.text, scratch, error));
    for (size_t i = 0; i < self->row.count; i++) {
        Shape *column = self->columns[i];
        if (!column->given && column->seen != TYPE_STRING)
            column->seen = cell_type_join(column->seen, cell_infer(self->row.items[i], options));
    }
    return STATUS_OK;
}

static Status add_csv_columns(bool *infers, Surveying *self, Arena *scratch, Error *error)
{
    const StringList *names = &self->reader.header.names;
    ALLOC(self->columns, names->count, scratch, error);
    for (size_t i = 0; i < names->count; i++) {
        TRY(shape_child(&self->columns[i], &self->result->root, names->items[i], self->result->arena, error));
        Shape *column = self->columns[i];
        column->target = NULL;
        if (column->given && type_is_nested(column->given))
            column->given = NULL;
        *infers |= self->reader.records.options->infers && !column->given;
    }
    return STATUS_OK;
}

static Status read_piece(const SurveyRound *round, size_t item, Arena *scratch, Error *error)
{
    Surveying self = {.result = &round->results[item]};
    PieceReader *reader = &self.reader;
    Arena *step = NULL;
    bool reads_rows = round->options->is_json;
    TRY(piece_open(reader, &round->pieces[item], round->options, round->context->store, scratch, error));
    TRY(piece_blame(add_csv_columns(&reads_rows, &self, scratch, error), reader, error));
    TRY(arena_child(&step, scratch, error));
    for (size_t count = 0; reads_rows; count++) {
        if (count % RECORDS_PER_STEP == 0 || step->size_bytes > (size_t)MIB) {
            TRY(runtime_check(round->context->runtime, error));
            arena_release(step);
            self.row = (CsvRow){0};
        }
        TRY(piece_next(reader, error));
        if (!reader->record.text.size)
            break;
        Status status = see_record(&self, step, error);
        if (!round->options->rejects || !is_bad_row(status))
            TRY(piece_blame(status, reader, error));
    }
    return STATUS_OK;
}

static Status survey_piece(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    const SurveyRound *round = context;
    PieceSurvey *result = &round->results[item];
    Arena scratch = arena_on(result->arena->budget);
    result->status = read_piece(round, item, &scratch, &result->error);
    arena_release(&scratch);
    if (result->status)
        *error = result->error;
    return result->status;
}

static Status survey_round(Shape *root, SurveyRound *round, size_t count, Arena *arena, Error *error)
{
    const Context *context = round->context;
    int64_t size_bytes = 0;
    for (size_t i = 0; i < count; i++)
        size_bytes += round->pieces[i].end_offset - round->pieces[i].start.offset;
    size_t lanes = transfer_lanes(context->store, round->pieces->file->path, context->runtime, count, size_bytes);
    Status status = requests_run(context->runtime, count, lanes, survey_piece, round, error);
    for (size_t i = 0; status && i < count; i++) {
        if (round->results[i].status) {
            *error = round->results[i].error;
            return round->results[i].status;
        }
    }
    TRY(status);
    for (size_t i = 0; i < count; i++) {
        TRY_IN(shape_merge(root, &round->results[i].root, arena, error), error, "%s", round->pieces[i].file->path);
        arena_release(round->results[i].arena);
    }
    return STATUS_OK;
}

Status text_survey(Shape *root, TextPieceList pieces, const TextOptions *options, const Context *context, Arena *arena,
                   Error *error)
{
    size_t most = MIN(MAX(LEAST_PIECES_PER_ROUND, 4 * pool_thread_count(context->runtime->pool)), pieces.count);
    SurveyRound round = {.options = options, .context = context};
    Arena *scratch = NULL, *arenas = NULL;
    TRY(arena_child(&scratch, arena, error));
    TRY(arena_children(&arenas, most, scratch, error));
    ALLOC(round.results, most, scratch, error);
    for (size_t first = 0; first < pieces.count; first += most) {
        size_t count = MIN(pieces.count - first, most);
        round.pieces = pieces.items + first;
        for (size_t i = 0; i < count; i++)
            round.results[i] = (PieceSurvey){
                .arena = &arenas[i], .root = {.seen = TYPE_STRUCT, .target = root->target, .extends = root->extends}};
        TRY(survey_round(root, &round, count, arena, error));
    }
    arena_release(scratch);
    return STATUS_OK;
}
