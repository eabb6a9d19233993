/* A ranking function needs only the extents of a row's partition and peers. Any other function first finds each row's
 * frame, and then gives its result in one of three ways:
 *
 * - A pick, and a minimum or maximum that is no integer, find the position of a row. Its value is fetched later.
 * - A list is collected later, from the frame.
 * - Any other aggregate is finished at once.
 *
 * To pick while ignoring NULLs, positions are turned into counts of the values before them, and back.
 */
#include "exec/window_functions.h"

#include "column/order.h"

#define NO_POSITION UINT64_MAX

/* A position, with the number of values before it that are not NULL. */
typedef struct {
    uint64_t position, count;
} ValueCounter;

struct WindowEvaluator {
    const WindowFunction *function;
    const Type *type;
    const SortColumn *order; /* the last key */
    PageCursor cursor;
    RowSpan frame; /* the last row's */
    uint64_t dense_rank;
    ValueCounter before_start, before_end, before_pick;
    Slider *slider;
    Collector *collector;

    /* Of the current page. `positions`, `frames` or else `results` is set. */
    uint64_t *positions;
    RowSpan *frames;
    Vector results, defaults;
};

Status window_evaluator_new(WindowEvaluator **out, const Windowing *windowing, size_t function, WindowPages *pages,
                            Arena *arena, Error *error)
{
    const Type *schema = windowing->schema;
    const Aggregate *aggregate = &windowing->functions[function].aggregate;
    ALLOC(*out, 1, arena, error);
    **out = (WindowEvaluator){.function = &windowing->functions[function],
                              .type = schema->fields[schema->field_count - windowing->function_count + function].type,
                              .order = windowing->key_count ? &windowing->keys[windowing->key_count - 1] : NULL,
                              .cursor = {.pages = pages, .column = aggregate->column}};
    if ((*out)->function->kind != WINDOW_AGGREGATE)
        return STATUS_OK;
    return aggregate->is_distinct || aggregate->kind == AGGREGATE_COLLECT
               ? collector_new(&(*out)->collector, aggregate, pages, arena, error)
               : slider_new(&(*out)->slider, aggregate, pages, arena, error);
}

/* Ranking */

/* The first tiles have one row more than the others. */
static uint64_t tile_of(uint64_t row, uint64_t row_count, uint64_t tile_count)
{
    uint64_t size = row_count / tile_count, larger_count = row_count % tile_count;
    return row < larger_count * (size + 1) ? row / (size + 1) : (row - larger_count) / size;
}

static Status rank_rows(WindowEvaluator *self, const PageRows *rows, Arena *arena, Error *error)
{
    WindowKind kind = self->function->kind;
    Vector *out = &self->results;
    TRY(vector_init(out, self->type, rows->count, arena, error));
    for (size_t i = 0; i < rows->count; i++) {
        RowSpan partition = rows->partitions[i], peers = rows->peers[i];
        uint64_t position = rows->first + i, size = partition.end - partition.start, rank = position - partition.start;
        if (kind == WINDOW_PERCENT_RANK) {
            out->doubles[i] = size > 1 ? (double)(peers.start - partition.start) / (double)(size - 1) : 0;
            continue;
        }
        if (kind == WINDOW_CUME_DIST) {
            out->doubles[i] = (double)(peers.end - partition.start) / (double)size;
            continue;
        }
        if (kind == WINDOW_RANK)
            rank = peers.start - partition.start;
        else if (kind == WINDOW_DENSE_RANK)
            rank = self->dense_rank = rank ? self->dense_rank + (position == peers.start) : 0;
        else if (kind == WINDOW_NTILE)
            rank = tile_of(rank, size, self->function->number);
        if (rank >= INT32_MAX)
            return FAIL_CLASS(error, STATUS_INVALID, "ARITHMETIC_OVERFLOW",
                              "a row's number or rank is an int, and this partition has over 2,147,483,647 rows; "
                              "partition by more columns, or use count(*) over the window");
        out->int32s[i] = (int32_t)rank + 1;
    }
    return STATUS_OK;
}

/* Frames */

static int compare_in_order(const SortColumn *order, const PageCursor *a, const PageCursor *b)
{
    int nulls = vector_is_null(a->values, a->row) - vector_is_null(b->values, b->row);
    if (nulls)
        return order->nulls_last ? nulls : -nulls;
    int result = vector_compare(a->values, a->row, b->values, b->row);
    return order->descending ? -result : result;
}

/* Sets the start or the end of each frame. */
static Status find_edges(RowSpan *frames, WindowEvaluator *self, const PageRows *rows, bool is_end, Error *error)
{
    const FrameEdge *edge = is_end ? &self->function->end : &self->function->start;
    PageCursor key = {.pages = self->cursor.pages, .column = edge->key_column};
    PageCursor limit = {.pages = self->cursor.pages, .column = edge->limit_column};
    uint64_t at = is_end ? self->frame.end : self->frame.start;
    for (size_t i = 0; i < rows->count; i++) {
        RowSpan partition = rows->partitions[i];
        if (edge->kind == EDGE_ROWS) {
            int64_t wanted = (int64_t)(rows->first + i) + edge->offset + is_end;
            at = (uint64_t)CLAMP(wanted, (int64_t)partition.start, (int64_t)partition.end);
        } else if (edge->kind == EDGE_VALUE) {
            for (at = MAX(at, partition.start); at < partition.end; at++) {
                TRY(cursor_seek(&key, at, error));
                TRY(cursor_seek(&limit, rows->first + i, error));
                if (compare_in_order(self->order, &key, &limit) >= is_end)
                    break;
            }
        } else {
            RowSpan span = edge->kind == EDGE_PEERS ? rows->peers[i] : partition;
            at = is_end ? span.end : span.start;
        }
        if (is_end)
            frames[i].end = MAX(at, frames[i].start);
        else
            frames[i].start = at;
    }
    return STATUS_OK;
}

/* Picking */

static Status count_up_to(ValueCounter *counter, PageCursor *cursor, uint64_t position, Error *error)
{
    for (; counter->position < position; counter->position++) {
        TRY(cursor_seek(cursor, counter->position, error));
        counter->count += !vector_is_null(cursor->values, cursor->row);
    }
    return STATUS_OK;
}

/* Moves to the value that has `count` others before it. */
static Status find_value(ValueCounter *counter, PageCursor *cursor, uint64_t count, Error *error)
{
    for (;; counter->position++) {
        TRY(cursor_seek(cursor, counter->position, error));
        bool has_value = !vector_is_null(cursor->values, cursor->row);
        if (has_value && counter->count == count)
            return STATUS_OK;
        counter->count += has_value;
    }
}

static Status pick_rows(WindowEvaluator *self, const RowSpan *frames, size_t count, Error *error)
{
    const WindowFunction *function = self->function;
    for (size_t i = 0; i < count; i++) {
        RowSpan span = frames[i];
        if (function->ignores_nulls) {
            TRY(count_up_to(&self->before_start, &self->cursor, span.start, error));
            TRY(count_up_to(&self->before_end, &self->cursor, span.end, error));
            span = (RowSpan){self->before_start.count, self->before_end.count};
        }
        uint64_t picked = span.end - span.start < function->number ? NO_POSITION
                          : function->from_end                     ? span.end - function->number
                                                                   : span.start + function->number - 1;
        if (function->ignores_nulls && picked != NO_POSITION) {
            TRY(find_value(&self->before_pick, &self->cursor, picked, error));
            picked = self->before_pick.position;
        }
        self->positions[i] = picked;
    }
    return STATUS_OK;
}

/* Appends a copy of the values at positions[*done] and at those that follow it in one page. */
static Status fetch_from_page(VectorList *parts, PageCursor *cursor, const uint64_t *positions, size_t *done,
                              size_t count, uint32_t *rows, Arena *arena, Error *error)
{
    Vector part;
    size_t taken = 0;
    TRY(cursor_seek(cursor, positions[*done], error));
    for (; *done < count && positions[*done] - cursor->page->first < cursor->values->count; ++*done)
        rows[taken++] = (uint32_t)(positions[*done] - cursor->page->first);
    TRY(vector_take(&part, cursor->values, rows, taken, arena, error));
    TRY(vector_clone(&part, &part, arena, error));
    PUSH(*parts, arena, error, part);
    return STATUS_OK;
}

static Status fetch_picked(Vector *out, WindowEvaluator *self, size_t first, size_t count, Arena *arena, Error *error)
{
    const WindowFunction *function = self->function;
    const Type *input = function->aggregate.input;
    VectorList parts = {0};
    uint64_t *wanted; /* without repeats */
    uint32_t *sources, *rows;
    size_t wanted_count = 0, default_count = function->has_default ? count : 0;
    ALLOC_RAW(wanted, count, arena, error);
    ALLOC_RAW(sources, count, arena, error);
    ALLOC_RAW(rows, count, arena, error);
    if (function->has_default) {
        TRY(vector_slice(out, &self->defaults, first, count, arena, error));
        PUSH(parts, arena, error, *out);
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t position = self->positions[first + i];
        if (position != NO_POSITION && (!wanted_count || wanted[wanted_count - 1] != position))
            wanted[wanted_count++] = position;
        sources[i] = position != NO_POSITION ? (uint32_t)(default_count + wanted_count - 1)
                     : function->has_default ? (uint32_t)i
                                             : NO_ROW;
    }
    for (size_t done = 0; done < wanted_count;)
        TRY(fetch_from_page(&parts, &self->cursor, wanted, &done, wanted_count, rows, arena, error));
    TRY(vector_concat(out, input, parts.items, parts.count, arena, error));
    if (function->aggregate.unwraps)
        *out = out->children[input->field_count - 1];
    return vector_take_or_null(out, out, sources, count, arena, error);
}

/* A page */

static Status fold_frames(WindowEvaluator *self, const RowSpan *frames, size_t count, Arena *arena, Arena *scratch,
                          Error *error)
{
    const Aggregate *aggregate = &self->function->aggregate;
    State *states;
    ALLOC_RAW(states, count, scratch, error);
    TRY(slider_fold(self->slider, frames, count, states, error));
    if (fold_of(aggregate) != FOLD_ROW)
        return states_finish(&self->results, self->type, aggregate, states, count, arena, error);
    ALLOC_RAW(self->positions, count, arena, error);
    for (size_t i = 0; i < count; i++)
        self->positions[i] = states[i].count ? states[i].position : NO_POSITION;
    return STATUS_OK;
}

Status window_evaluator_advance(WindowEvaluator *self, const PageRows *rows, Arena *arena, Arena *scratch, Error *error)
{
    const WindowFunction *function = self->function;
    if (function->kind < WINDOW_PICK)
        return rank_rows(self, rows, arena, error);
    RowSpan *frames;
    bool makes_lists = self->collector && self->type->id == TYPE_ARRAY;
    Arena *frames_arena = makes_lists ? arena : scratch;
    ALLOC_RAW(frames, rows->count, frames_arena, error);
    TRY(find_edges(frames, self, rows, false, error));
    TRY(find_edges(frames, self, rows, true, error));
    self->frame = frames[rows->count - 1];
    if (makes_lists) {
        self->frames = frames;
        return STATUS_OK;
    }
    if (self->collector)
        return collector_fold(&self->results, self->type, self->collector, frames, rows->count, arena, error);
    if (self->slider)
        return fold_frames(self, frames, rows->count, arena, scratch, error);
    if (function->has_default)
        TRY(window_page_load(&self->defaults, self->cursor.pages, rows->page, function->default_column, arena, error));
    ALLOC_RAW(self->positions, rows->count, arena, error);
    return pick_rows(self, frames, rows->count, error);
}

Status window_evaluator_limit(WindowEvaluator *self, size_t first, size_t *count, size_t size_bytes, Error *error)
{
    PageCursor *cursor = &self->cursor;
    if (!self->frames && !(self->positions && aggregate_grows(&self->function->aggregate)))
        return STATUS_OK;
    uint64_t total_bytes = 0;
    size_t fitting = 0;
    for (; fitting < *count && (!fitting || total_bytes < size_bytes); fitting++) {
        if (self->frames) {
            total_bytes +=
                collector_most_values(self->collector, self->frames[first + fitting]) * cursor->pages->row_bytes;
        } else if (self->positions[first + fitting] != NO_POSITION) {
            TRY(cursor_seek(cursor, self->positions[first + fitting], error));
            total_bytes += vector_range_size_bytes(cursor->values, cursor->row, cursor->row + 1);
        }
    }
    *count = fitting;
    return STATUS_OK;
}

Status window_evaluator_take(Vector *out, WindowEvaluator *self, size_t first, size_t count, Arena *arena, Error *error)
{
    if (self->positions)
        return fetch_picked(out, self, first, count, arena, error);
    return self->frames ? collector_fold(out, self->type, self->collector, self->frames + first, count, arena, error)
                        : vector_slice(out, &self->results, first, count, arena, error);
}
