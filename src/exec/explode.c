#include "exec/explode.h"

typedef struct {
    Source source;
    Source *input;
    Explosion explosion;
    Runtime *runtime;
} ExplodeSource;

typedef struct {
    Stream stream;
    const ExplodeSource *source;
    Stream *input;
    Arena *batch_arena;
    Vector batch;
    size_t next_row;
    uint32_t next_position;       /* in that row's list */
    uint32_t *parents, *elements; /* of each row of the result */
} ExplodeStream;

/* Chooses the next rows of the result, until they fill a batch or the input's batch ends. Returns their number. */
static size_t choose_elements(ExplodeStream *self)
{
    size_t passed_count = self->source->input->schema->field_count - 1, count = 0, size_bytes = 0;
    const Vector *lists = &self->batch.children[passed_count];
    while (self->next_row < self->batch.count && count < BATCH_ROWS && size_bytes < BATCH_BYTES) {
        size_t row = self->next_row, row_bytes = 1;
        uint32_t start = lists->offsets[row], length = lists->offsets[row + 1] - start;
        uint32_t left = MAX(length, (uint32_t)self->source->explosion.is_outer) - self->next_position;
        for (size_t i = 0; left && i < passed_count; i++)
            row_bytes += vector_range_size_bytes(&self->batch.children[i], row, row + 1);
        size_t taken = MIN(MIN(left, BATCH_ROWS - count), DIV_UP(BATCH_BYTES - size_bytes, row_bytes));
        for (size_t i = 0; i < taken; i++, count++) {
            self->parents[count] = (uint32_t)row;
            self->elements[count] = length ? start + self->next_position + (uint32_t)i : NO_ROW;
        }
        size_bytes += taken * row_bytes;
        self->next_row += taken == left;
        self->next_position = taken == left ? 0 : self->next_position + (uint32_t)taken;
    }
    return count;
}

static Status make_positions(Vector *out, const ExplodeStream *self, const Vector *lists, size_t count, Arena *arena,
                             Error *error)
{
    TRY(vector_init_nullable(out, type_of(TYPE_INT), count, arena, error));
    for (size_t i = 0; i < count; i++) {
        out->nulls[i] = self->elements[i] == NO_ROW;
        out->int32s[i] = out->nulls[i] ? 0 : (int32_t)(self->elements[i] - lists->offsets[self->parents[i]]);
    }
    return STATUS_OK;
}

static Status next_exploded(Stream *stream, Vector *rows, Arena *arena, Error *error)
{
    ExplodeStream *self = (ExplodeStream *)stream;
    const Type *schema = self->source->source.schema;
    size_t passed_count = self->source->input->schema->field_count - 1, count = 0;
    while (!count) {
        TRY(runtime_check(self->source->runtime, error));
        if (self->next_row == self->batch.count) {
            arena_release(self->batch_arena);
            self->next_row = 0;
            TRY(self->input->next(self->input, &self->batch, self->batch_arena, error));
            if (!self->batch.count)
                return vector_init(rows, schema, 0, arena, error);
        }
        count = choose_elements(self);
    }
    const Vector *lists = &self->batch.children[passed_count];
    *rows = (Vector){.type = schema, .count = count};
    ALLOC(rows->children, schema->field_count, arena, error);
    Vector *column = rows->children;
    for (size_t i = 0; i < passed_count; i++)
        TRY(vector_take(column++, &self->batch.children[i], self->parents, count, arena, error));
    if (self->source->explosion.has_position)
        TRY(make_positions(column++, self, lists, count, arena, error));
    for (size_t i = 0; i < lists->type->field_count; i++)
        TRY(vector_take_or_null(column++, &lists->children[i], self->elements, count, arena, error));
    return STATUS_OK;
}

static Status open_exploded(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    const ExplodeSource *explode = (ExplodeSource *)source;
    ExplodeStream *self;
    ALLOC(self, 1, arena, error);
    *self = (ExplodeStream){.stream = {.next = next_exploded}, .source = explode};
    *out = &self->stream;
    ALLOC_RAW(self->parents, BATCH_ROWS, arena, error);
    ALLOC_RAW(self->elements, BATCH_ROWS, arena, error);
    TRY(explode->input->open(explode->input, split, allow_coded, &self->input, arena, error));
    return arena_child(&self->batch_arena, arena, error);
}

Status source_explode(Source **out, Source *input, Explosion explosion, Runtime *runtime, Arena *arena, Error *error)
{
    ExplodeSource *self;
    ALLOC(self, 1, arena, error);
    *self = (ExplodeSource){
        .source = {.schema = explosion.schema, .split_count = input->split_count, .open = open_exploded},
        .input = input,
        .explosion = explosion,
        .runtime = runtime};
    *out = &self->source;
    return STATUS_OK;
}
