/* Private to windows: computes one function, a page after another. */
#pragma once

#include "exec/window_folds.h"

/* Where each row of a page lies. */
typedef struct {
    size_t page;
    uint64_t first;
    size_t count;
    RowSpan *partitions, *peers;
} PageRows;

typedef struct WindowEvaluator WindowEvaluator;

MUST_CHECK Status window_evaluator_new(WindowEvaluator **out, const Windowing *windowing, size_t function,
                                       WindowPages *pages, Arena *arena, Error *error);
/* Moves on to the next page. `arena` must last until its results have been taken, and `scratch` need not. */
MUST_CHECK Status window_evaluator_advance(WindowEvaluator *self, const PageRows *rows, Arena *arena, Arena *scratch,
                                           Error *error);
/* A result can be far larger than its row, so a page's results are taken in slices, in order. This lowers *count, to
 * no less than 1, until the results from the page's row `first` on take about `size_bytes`.
 */
MUST_CHECK Status window_evaluator_limit(WindowEvaluator *self, size_t first, size_t *count, size_t size_bytes,
                                         Error *error);
MUST_CHECK Status window_evaluator_take(Vector *out, WindowEvaluator *self, size_t first, size_t count, Arena *arena,
                                        Error *error);
