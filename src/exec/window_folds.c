/* A slider never takes a row out of a state, which a minimum can't do and a sum of doubles would do badly. It divides
 * the frame at a position `middle` instead:
 *
 * 1. The rows from `middle` to the frame's end are one running state, to which rows are added as the end moves.
 * 2. For each position before `middle` it knows the state of the rows from there to `middle`, its suffix. The frame's
 *    state is the suffix at its start, joined with the running state.
 * 3. When the start passes `middle`, that jumps to the frame's end, and the suffixes are made again, backwards.
 * 4. Only one block of suffixes is held, and the first suffix of every other block, from which its others can be made.
 *
 * So a row is folded at most three times.
 */
#include "exec/window_folds.h"

#include "column/order.h"
#include "column/row_set.h"

enum {
    BLOCK_ROWS = 512,
    SHORT_FRAME_ROWS = 32, /* doubles in such a frame are added from first to last, to round exactly as in Spark */
};

struct Slider {
    const Aggregate *aggregate;
    Fold fold;
    PageCursor cursor, other_cursor;
    RowSpan frame;
    uint64_t middle;
    State running;
    LIST_OF(State) block_states; /* [b] is the suffix at middle - b * BLOCK_ROWS */
    size_t block;
    State *suffixes; /* [i] is the suffix at middle - block * BLOCK_ROWS - 1 - i */
    Arena *arena;
};

Status slider_new(Slider **out, const Aggregate *aggregate, WindowPages *pages, Arena *arena, Error *error)
{
    PageCursor cursor = {.pages = pages, .column = aggregate->column};
    ALLOC(*out, 1, arena, error);
    **out = (Slider){
        .aggregate = aggregate, .fold = fold_of(aggregate), .cursor = cursor, .other_cursor = cursor, .arena = arena};
    return STATUS_OK;
}

static Status choose_row(Slider *self, State *state, const State *other, Error *error)
{
    PageCursor *held = &self->other_cursor, *next = &self->cursor;
    TRY(cursor_seek(held, state->position, error));
    TRY(cursor_seek(next, other->position, error));
    int order = vector_compare(next->values, next->row, held->values, held->row);
    if (self->aggregate->kind == AGGREGATE_MIN ? order < 0 : order > 0)
        state->position = other->position;
    return STATUS_OK;
}

ALWAYS_INLINE Status join_states(Slider *self, State *state, const State *other, Error *error)
{
    if (!other->count)
        return STATUS_OK;
    if (!state->count) {
        *state = *other;
        return STATUS_OK;
    }
    if (self->fold == FOLD_ROW)
        TRY(choose_row(self, state, other, error));
    return fold_state(state, other, self->fold, self->aggregate->kind)
               ? STATUS_OK
               : aggregate_fail_overflow(self->aggregate, error);
}

static Status add_row(Slider *self, State *state, uint64_t position, Error *error)
{
    TRY(cursor_seek(&self->cursor, position, error));
    const Vector *values = self->cursor.values;
    size_t row = self->cursor.row;
    State one = {.sum = 0, .count = !vector_is_null(values, row)};
    if (self->fold == FOLD_ROW) {
        one.position = position;
    } else if (self->fold == FOLD_REAL_SUM) {
        one.real = values->doubles[row] + 0.0; /* a sum starts at 0.0, and so is never -0.0 */
    } else if (self->fold == FOLD_MOMENTS) {
        one.mean = values->doubles[row];
        one.squares = one.mean * 0.0 * one.mean; /* NaN unless the value is finite, as fold_moments would have it */
    } else if (self->fold == FOLD_INTEGER) {
        one.integer = integer_at(values, type_storage(values->type) == STORAGE_INT64, row);
    } else if (self->fold == FOLD_EXACT_SUM) {
        Storage storage = type_storage(values->type);
        one.sum = storage == STORAGE_INT128 ? values->int128s[row] : integer_at(values, storage == STORAGE_INT64, row);
    }
    return join_states(self, state, &one, error);
}

/* Makes a block's suffixes, as far back as `start`. */
static Status fill_block(Slider *self, size_t block, uint64_t start, Error *error)
{
    State state = self->block_states.items[block];
    uint64_t end = self->middle - block * BLOCK_ROWS;
    self->block = block;
    for (size_t i = 0; i < MIN(end - start, BLOCK_ROWS); i++) {
        TRY(add_row(self, &state, end - 1 - i, error));
        self->suffixes[i] = state;
    }
    return STATUS_OK;
}

static Status move_middle(Slider *self, uint64_t start, Error *error)
{
    if (!self->suffixes)
        ALLOC(self->suffixes, BLOCK_ROWS, self->arena, error);
    self->middle = self->frame.end;
    self->running = (State){0};
    self->block_states.count = 0;
    for (size_t block = 0; block * BLOCK_ROWS < self->middle - start; block++) {
        PUSH(self->block_states, self->arena, error, block ? self->suffixes[BLOCK_ROWS - 1] : (State){0});
        TRY(fill_block(self, block, start, error));
    }
    return STATUS_OK;
}

static Status slide(State *out, Slider *self, RowSpan frame, Error *error)
{
    ASSERT(frame.start >= self->frame.start && frame.end >= self->frame.end && frame.end >= frame.start);
    bool is_rounded = self->fold == FOLD_REAL_SUM || self->fold == FOLD_MOMENTS;
    if (frame.start >= self->frame.end ||
        (is_rounded && frame.start != self->middle && frame.end - frame.start <= SHORT_FRAME_ROWS)) {
        self->middle = self->frame.end = frame.start;
        self->running = (State){0};
    } else if (frame.start > self->middle) {
        TRY(move_middle(self, frame.start, error));
    }
    for (uint64_t position = self->frame.end; position < frame.end; position++)
        TRY(add_row(self, &self->running, position, error));
    self->frame = frame;
    *out = (State){0};
    if (frame.start < self->middle) {
        uint64_t distance = self->middle - 1 - frame.start;
        if (distance / BLOCK_ROWS != self->block)
            TRY(fill_block(self, distance / BLOCK_ROWS, frame.start, error));
        *out = self->suffixes[distance % BLOCK_ROWS];
    }
    return join_states(self, out, &self->running, error);
}

Status slider_fold(Slider *slider, const RowSpan *frames, size_t count, State *states, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (slider->aggregate->input)
            TRY(slide(&states[i], slider, frames[i], error));
        else
            states[i] = (State){.count = (int64_t)(frames[i].end - frames[i].start)};
    }
    return STATUS_OK;
}

/* Collecting */

struct Collector {
    const Aggregate *aggregate;
    PageCursor cursor;
    RowSpan frame;
    Arena *held, *scratch;
    RowSet *set; /* of a distinct one; else the values are in `parts` */
    VectorList parts;
    size_t count;
};

Status collector_new(Collector **out, const Aggregate *aggregate, WindowPages *pages, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (Collector){.aggregate = aggregate, .cursor = {.pages = pages, .column = aggregate->column}};
    TRY(arena_child(&(*out)->held, arena, error));
    return arena_child(&(*out)->scratch, arena, error);
}

uint64_t collector_most_values(const Collector *collector, RowSpan frame)
{
    return frame.start == collector->frame.start ? collector->count + frame.end - collector->frame.end
                                                 : frame.end - frame.start;
}

static Status collect_values(Collector *self, Vector values, Error *error)
{
    uint8_t *keep;
    uint32_t *ids;
    ALLOC_RAW(keep, values.count, self->scratch, error);
    for (size_t i = 0; i < values.count; i++)
        keep[i] = !vector_is_null(&values, i);
    TRY(vector_filter(&values, &values, keep, self->scratch, error));
    if (!values.count)
        return STATUS_OK;
    if (!self->aggregate->is_distinct) {
        TRY(vector_clone(&values, &values, self->held, error));
        PUSH(self->parts, self->held, error, values);
        self->count += values.count;
        return STATUS_OK;
    }
    if (!self->set)
        TRY(row_set_new(&self->set, self->aggregate->input, self->held, error));
    ALLOC_RAW(ids, values.count, self->scratch, error);
    TRY(row_set_add(self->set, &values, ids, error));
    self->count = row_set_count(self->set);
    return STATUS_OK;
}

static Status collect_frame(Collector *self, RowSpan frame, Error *error)
{
    if (frame.start != self->frame.start) {
        arena_release(self->held);
        self->frame = (RowSpan){frame.start, frame.start};
        self->set = NULL;
        self->parts = (VectorList){0};
        self->count = 0;
    }
    for (PageCursor *cursor = &self->cursor; self->frame.end < frame.end; arena_release(self->scratch)) {
        Vector values;
        TRY(runtime_check(cursor->pages->runtime, error));
        TRY(cursor_seek(cursor, self->frame.end, error));
        size_t count = MIN(cursor->values->count - cursor->row, frame.end - self->frame.end);
        TRY(vector_slice(&values, cursor->values, cursor->row, count, self->scratch, error));
        TRY(collect_values(self, values, error));
        self->frame.end += count;
    }
    return STATUS_OK;
}

static Status copy_collected(Vector *out, const Collector *self, Arena *arena, Error *error)
{
    TRY(self->set
            ? row_set_rows(self->set, out, self->scratch, error)
            : vector_concat(out, self->aggregate->input, self->parts.items, self->parts.count, self->scratch, error));
    TRY(vector_clone(out, out, arena, error));
    arena_release(self->scratch);
    return STATUS_OK;
}

Status collector_fold(Vector *out, const Type *type, Collector *collector, const RowSpan *frames, size_t count,
                      Arena *arena, Error *error)
{
    Vector *lists = NULL;
    TRY(vector_init(out, type, count, arena, error));
    if (type->id == TYPE_ARRAY)
        ALLOC_RAW(lists, count, arena, error);
    for (size_t i = 0; i < count; i++) {
        TRY(collect_frame(collector, frames[i], error));
        if (!lists) {
            out->int64s[i] = (int64_t)collector->count;
            continue;
        }
        if (i && frames[i].start == frames[i - 1].start && collector->count == lists[i - 1].count)
            lists[i] = lists[i - 1];
        else
            TRY(copy_collected(&lists[i], collector, arena, error));
        out->offsets[i + 1] = out->offsets[i] + (uint32_t)collector->count;
    }
    return lists ? vector_concat(out->children, collector->aggregate->input, lists, count, arena, error) : STATUS_OK;
}
