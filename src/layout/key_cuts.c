#include "layout/key_cuts.h"

#include "column/order.h"

enum { SCALE_MARKS = 4096 };

Status key_rank(RankedKey *out, const Vector *rows, Arena *arena, Error *error)
{
    uint32_t *order = NULL;
    ALLOC_RAW(order, rows->count, arena, error);
    ALLOC_RAW(out->ranks, rows->count, arena, error);
    TRY(sort_rows(order, rows->count, &(SortKey){.vector = rows}, 1, arena->budget, error));
    size_t distinct_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t row = order[i];
        if (!distinct_count || vector_compare(rows, order[distinct_count - 1], rows, row))
            order[distinct_count++] = row;
        out->ranks[row] = (uint32_t)distinct_count - 1;
    }
    return vector_take(&out->values, rows, order, distinct_count, arena, error);
}

Status tie_breakers_make(const uint32_t **out, uint64_t first, size_t count, Arena *arena, Error *error)
{
    uint32_t *tie_breakers = NULL;
    ALLOC_RAW(tie_breakers, count, arena, error);
    /* Multiples of the golden ratio: any run of rows is spread evenly. */
    for (size_t i = 0; i < count; i++)
        tie_breakers[i] = (uint32_t)((first + i) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    *out = tie_breakers;
    return STATUS_OK;
}

static Status copy_values(Vector *out, const RankedKey *key, const uint32_t *ranks, size_t count, Arena *arena,
                          Arena *scratch, Error *error)
{
    TRY(vector_take(out, &key->values, ranks, count, scratch, error));
    return vector_clone(out, out, arena, error);
}

Status value_cuts_build(ValueCuts *out, CutSample sample, const RankedKey *keys, Arena *arena, Arena *scratch,
                        Error *error)
{
    for (size_t k = 0; k < sample.key_count; k++)
        sample.ranks[k] = keys[k].ranks;
    TRY(tie_breakers_make(&sample.tie_breakers, 0, sample.row_count, scratch, error));
    TRY(cuts_build(&out->cuts, &sample, arena, error));
    for (size_t k = 0; k < sample.key_count; k++) {
        const KeyCuts *cuts = &out->cuts.keys[k];
        TRY(copy_values(&out->split_values[k], &keys[k], cuts->ranks, cuts->count, arena, scratch, error));
    }
    return STATUS_OK;
}

Status value_cuts_locate(uint32_t *cells, const ValueCuts *cuts, const Vector *keys, uint64_t first_row, Arena *scratch,
                         Error *error)
{
    CutRows rows = {.count = keys->count};
    for (size_t k = 0; k < cuts->cuts.key_count; k++) {
        if (!cuts->split_values[k].count)
            continue;
        uint32_t *places = NULL;
        ALLOC_RAW(places, rows.count, scratch, error);
        TRY(vector_places(places, &keys[k], &cuts->split_values[k], scratch, error));
        rows.places[k] = places;
    }
    if (cuts->cuts.needs_tie_breakers)
        TRY(tie_breakers_make(&rows.tie_breakers, first_row, rows.count, scratch, error));
    cuts_locate(&cuts->cuts, &rows, cells);
    return STATUS_OK;
}

Status key_scale_make(KeyScale *out, const RankedKey *key, size_t row_count, Arena *arena, Arena *scratch, Error *error)
{
    uint32_t *counts = NULL;
    ALLOC(counts, key->values.count, scratch, error);
    for (size_t row = 0; row < row_count; row++)
        counts[key->ranks[row]]++;
    LIST_OF(uint32_t) marks = {0};
    LIST_OF(float) edges = {0};
    PUSH(edges, arena, error, 0);
    for (size_t rank = 0, below = 0; row_count && rank < key->values.count; below += counts[rank++]) {
        size_t through = below + counts[rank];
        if (below * SCALE_MARKS / row_count == through * SCALE_MARKS / row_count)
            continue;
        PUSH(marks, scratch, error, (uint32_t)rank);
        PUSH(edges, arena, error, (float)below / (float)row_count);
        PUSH(edges, arena, error, (float)through / (float)row_count);
    }
    PUSH(edges, arena, error, 1);
    out->edges = edges.items;
    return copy_values(&out->marks, key, marks.items, marks.count, arena, scratch, error);
}

/* The values that fall between the same two marks are spread evenly there. */
Status key_scale_measure(const float **out, const KeyScale *scale, const Vector *values, Arena *arena, Error *error)
{
    uint32_t *places = NULL;
    float *percentiles = NULL;
    ALLOC_RAW(places, values->count, arena, error);
    ALLOC_RAW(percentiles, values->count, arena, error);
    TRY(vector_places(places, values, &scale->marks, arena, error));
    for (size_t start = 0, end = 0; start < values->count; start = end) {
        while (end < values->count && places[end] == places[start])
            end++;
        const float *edge = &scale->edges[places[start]];
        for (size_t i = start; i < end; i++)
            percentiles[i] = edge[0] + (edge[1] - edge[0]) * ((float)(i - start) + 0.5F) / (float)(end - start);
    }
    *out = percentiles;
    return STATUS_OK;
}
