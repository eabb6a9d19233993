/* Joins cuts.h, which works on ranks and knows nothing of types, to real columns.
 *
 * Each key's sampled values are sorted and replaced by their ranks, the ranks are cut into cells, and the values at the
 * cuts are kept as split values. To locate a row, each of its keys is searched for among that key's split values. The
 * places that are found are small integers, so the walk down the tree compares only those, whatever the keys' types
 * are.
 */
#pragma once

#include "column/vector.h"
#include "layout/cuts.h"

/* One key of a sample of rows. */
typedef struct {
    Vector values;   /* distinct and ascending */
    uint32_t *ranks; /* for each row: which of those it has */
} RankedKey;

/* `rows` is flat. */
MUST_CHECK Status key_rank(RankedKey *out, const Vector *rows, Arena *arena, Error *error);

typedef struct {
    Cuts cuts;
    Vector split_values[CUTS_MAX_KEYS];
} ValueCuts;

/* `sample` lacks its ranks, which `keys` have, and its tie-breakers. The result borrows from neither. */
MUST_CHECK Status value_cuts_build(ValueCuts *out, CutSample sample, const RankedKey *keys, Arena *arena,
                                   Arena *scratch, Error *error);
/* The cell of each row. `keys` has a vector for each key, flat or coded. The rows are numbered from `first_row` on, and
 * a row's number gives its tie-breaker. Many threads may call this at once.
 */
MUST_CHECK Status value_cuts_locate(uint32_t *cells, const ValueCuts *cuts, const Vector *keys, uint64_t first_row,
                                    Arena *scratch, Error *error);

/* Tells where any value of a key lies among those of a sample, as a percentile. */
typedef struct {
    Vector marks; /* values at even distances in the sorted sample */
    /* The sample's rows whose place among the marks is p (see vector_places) lie from edges[p] to edges[p + 1]. */
    const float *edges;
} KeyScale;

/* It borrows nothing. */
MUST_CHECK Status key_scale_make(KeyScale *out, const RankedKey *key, size_t row_count, Arena *arena, Arena *scratch,
                                 Error *error);
/* A percentile for each of `values`, which are distinct and ascending. */
MUST_CHECK Status key_scale_measure(const float **out, const KeyScale *scale, const Vector *values, Arena *arena,
                                    Error *error);

/* Those of `count` neighbouring rows, of which the first is at position `first`. */
MUST_CHECK Status tie_breakers_make(const uint32_t **out, uint64_t first, size_t count, Arena *arena, Error *error);
