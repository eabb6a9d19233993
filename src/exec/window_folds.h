/* Private to windows: aggregates over a series of frames, of which neither edge ever moves back. */
#pragma once

#include "exec/aggregate_state.h"
#include "exec/window_pages.h"

/* The rows from `start` up to, but not including, `end`. */
typedef struct {
    uint64_t start, end;
} RowSpan;

/* For any fold but FOLD_LIST. It takes constant time for each row, on average, however long the frames are. */
typedef struct Slider Slider;

MUST_CHECK Status slider_new(Slider **out, const Aggregate *aggregate, WindowPages *pages, Arena *arena, Error *error);
MUST_CHECK Status slider_fold(Slider *slider, const RowSpan *frames, size_t count, State *states, Error *error);

/* Holds a frame's values, or its distinct ones, in memory. It begins afresh whenever the frame's start moves. */
typedef struct Collector Collector;

MUST_CHECK Status collector_new(Collector **out, const Aggregate *aggregate, WindowPages *pages, Arena *arena,
                                Error *error);
/* No frame that is yet to come has more values than this gives. */
uint64_t collector_most_values(const Collector *collector, RowSpan frame);
/* A list or a count for each frame, whichever `type` is. */
MUST_CHECK Status collector_fold(Vector *out, const Type *type, Collector *collector, const RowSpan *frames,
                                 size_t count, Arena *arena, Error *error);
