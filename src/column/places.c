/* Finds the places of values among a few sorted split values (see vector_places), by binary search.
 *
 * A NULL split value, which can only be the first, is set aside and accounted for at the end. A coded vector with a
 * short dictionary is searched once for each entry, and not for each row. Types that map to 64-bit words are searched
 * without branches, and the rest by comparing.
 */
#include "column/kernels.h"
#include "column/order.h"

enum { SEARCH_BLOCK = 1024 };

/* One step of the binary search for every row, then the next, so that no load waits for another. */
static void search_words(uint32_t *places, const uint64_t *words, size_t count, const uint64_t *split_values,
                         size_t split_count)
{
    memset(places, 0, count * sizeof *places);
    for (size_t left = split_count; left > 1; left -= left / 2) {
        uint32_t half = (uint32_t)(left / 2);
        for (size_t i = 0; i < count; i++)
            places[i] += half & -(uint32_t)(split_values[places[i] + half] <= words[i]);
    }
    for (size_t i = 0; i < count; i++)
        places[i] = places[i] * 2 + (split_values[places[i]] <= words[i]) + (split_values[places[i]] < words[i]);
}

static Status place_by_words(uint32_t *places, const Vector *vector, const Vector *split_values, Arena *arena,
                             Error *error)
{
    uint64_t *split_words = NULL, words[SEARCH_BLOCK];
    ALLOC_RAW(split_words, split_values->count, arena, error);
    vector_order_words(split_values, NULL, split_values->count, false, split_words);
    for (size_t start = 0; start < vector->count; start += SEARCH_BLOCK) {
        Vector block;
        TRY(vector_slice(&block, vector, start, MIN(vector->count - start, SEARCH_BLOCK), arena, error));
        vector_order_words(&block, NULL, block.count, false, words);
        search_words(places + start, words, block.count, split_words, split_values->count);
    }
    return STATUS_OK;
}

static uint32_t place_by_comparing(const Vector *vector, size_t row, const Vector *split_values)
{
    size_t low = 0, high = split_values->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = vector_compare(vector, row, split_values, middle);
        if (!order)
            return (uint32_t)(middle * 2 + 1);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return (uint32_t)(low * 2);
}

/* No split value is NULL, and a NULL row's place means nothing. */
static Status place_values(uint32_t *places, const Vector *vector, const Vector *split_values, Arena *arena,
                           Error *error)
{
    if (split_values->count && vector->dictionary && vector->dictionary->count < vector->count / 2) {
        uint32_t *entry_places = NULL;
        ALLOC_RAW(entry_places, vector->dictionary->count, arena, error);
        TRY(place_values(entry_places, vector->dictionary, split_values, arena, error));
        gather32(places, entry_places, vector->codes, vector->count);
        return STATUS_OK;
    }
    if (split_values->count && type_orders_by_word(vector->type))
        return place_by_words(places, vector, split_values, arena, error);
    for (size_t i = 0; i < vector->count; i++)
        places[i] = place_by_comparing(vector, i, split_values);
    return STATUS_OK;
}

static bool ascends_strictly(const Vector *values)
{
    for (size_t i = 1; i < values->count; i++)
        if (vector_compare(values, i - 1, values, i) >= 0)
            return false;
    return true;
}

Status vector_places(uint32_t *places, const Vector *vector, const Vector *split_values, Arena *arena, Error *error)
{
    ASSERT(ascends_strictly(split_values));
    uint32_t null_splits = split_values->count && vector_is_null(split_values, 0);
    Vector non_null_splits;
    TRY(vector_slice(&non_null_splits, split_values, null_splits, split_values->count - null_splits, arena, error));
    TRY(place_values(places, vector, &non_null_splits, arena, error));
    for (size_t i = 0; (null_splits || vector->nulls) && i < vector->count; i++)
        places[i] = vector_is_null(vector, i) ? null_splits : places[i] + 2 * null_splits;
    return STATUS_OK;
}
