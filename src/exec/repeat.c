/* Repeats rows by a count. One row may fill many batches. */
#include "exec/operators.h"

typedef struct {
    Source source;
    Source *input;
} RepeatSource;

typedef struct {
    Stream stream;
    const Type *schema;
    Stream *input;
    Arena *batch; /* of `counted` */
    Vector counted;
    size_t row;
    int64_t given_count; /* of that row */
} RepeatStream;

/* Lists the rows of the next batch; there are none if all that remain of `counted` have a count below 1. */
static size_t list_repeats(uint32_t *rows, RepeatStream *self)
{
    size_t count = 0, size_bytes = 0;
    while (self->row < self->counted.count && count < BATCH_ROWS && size_bytes < BATCH_BYTES) {
        int64_t wanted = self->counted.children[self->schema->field_count].int64s[self->row];
        size_t row_bytes = vector_range_size_bytes(&self->counted, self->row, self->row + 1);
        for (; self->given_count < wanted && count < BATCH_ROWS && size_bytes < BATCH_BYTES; self->given_count++) {
            rows[count++] = (uint32_t)self->row;
            size_bytes += row_bytes;
        }
        if (self->given_count >= wanted) {
            self->row++;
            self->given_count = 0;
        }
    }
    return count;
}

static Status next_repeated(Stream *stream, Vector *out, Arena *arena, Error *error)
{
    RepeatStream *self = (RepeatStream *)stream;
    uint32_t *rows;
    size_t count;
    ALLOC_RAW(rows, BATCH_ROWS, arena, error);
    while (!(count = list_repeats(rows, self))) {
        arena_release(self->batch);
        self->row = 0;
        TRY(self->input->next(self->input, &self->counted, self->batch, error));
        if (!self->counted.count)
            return vector_init(out, self->schema, 0, arena, error);
    }
    Vector values = {.type = self->schema, .count = self->counted.count, .children = self->counted.children};
    return vector_take(out, &values, rows, count, arena, error);
}

static Status open_repeated(Source *source, size_t split, bool allow_coded, Stream **out, Arena *arena, Error *error)
{
    (void)allow_coded;
    Source *input = ((RepeatSource *)source)->input;
    RepeatStream *self;
    ALLOC(self, 1, arena, error);
    *self = (RepeatStream){.stream = {.next = next_repeated}, .schema = source->schema};
    *out = &self->stream;
    TRY(input->open(input, split, false, &self->input, arena, error));
    return arena_child(&self->batch, arena, error);
}

Status source_repeat(Source **out, Source *input, const Type *schema, Arena *arena, Error *error)
{
    RepeatSource *self;
    ALLOC(self, 1, arena, error);
    *self = (RepeatSource){.source = {.schema = schema, .split_count = input->split_count, .open = open_repeated},
                           .input = input};
    *out = &self->source;
    return STATUS_OK;
}
