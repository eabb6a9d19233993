/* Choosing rows of one vector: slice, take, place, filter and flatten. */
#include "column/kernels.h"
#include "column/vector.h"

Status vector_slice(Vector *out, const Vector *in, size_t start, size_t count, Arena *arena, Error *error)
{
    ASSERT(start <= in->count && count <= in->count - start);
    Vector slice = *in;
    slice.count = count;
    if (in->nulls)
        slice.nulls += start;
    if (in->type->id == TYPE_STRUCT) {
        ALLOC_RAW(slice.children, in->type->field_count, arena, error);
        for (size_t i = 0; i < in->type->field_count; i++)
            TRY(vector_slice(&slice.children[i], &in->children[i], start, count, arena, error));
    } else if (in->offsets) {
        slice.offsets += start;
    } else if (in->dictionary) {
        slice.codes += start;
    } else if (start) {
        slice.bytes += start * type_width(in->type);
    }
    *out = slice;
    return STATUS_OK;
}

static void gather(void *out, const void *table, size_t width, const uint32_t *rows, size_t count)
{
    if (width == 4) {
        gather32(out, table, rows, count);
    } else if (width == 8) {
        gather64(out, table, rows, count);
    } else if (width == 1) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)out)[i] = ((const uint8_t *)table)[rows[i]];
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out + i * 16, (const char *)table + (size_t)rows[i] * 16, 16);
    }
}

/* The rows being taken. */
typedef struct {
    const uint32_t *rows;
    size_t count;
    bool has_no_row;
} TakenRows;

static Status take(Vector *out, const Vector *in, TakenRows choice, Arena *arena, Error *error);

/* NO_ROW gives zeros. */
static void *take_array(const void *table, size_t width, TakenRows choice, Arena *arena)
{
    char *out = arena_alloc(arena, choice.count, width);
    if (out && !choice.has_no_row)
        gather(out, table, width, choice.rows, choice.count);
    for (size_t i = 0; out && choice.has_no_row && i < choice.count; i++) {
        if (choice.rows[i] == NO_ROW)
            memset(out + i * width, 0, width);
        else
            memcpy(out + i * width, (const char *)table + choice.rows[i] * width, width);
    }
    return out;
}

#define GATHER_NARROWED(Narrow)                   \
    do {                                          \
        __typeof__(Narrow) *narrow = table;       \
        for (size_t i = 0; i < count; i++)        \
            narrow[i] = (Narrow)codes[i];         \
        for (size_t i = 0; i < choice.count; i++) \
            out[i] = narrow[choice.rows[i]];      \
    } while (0)

/* Reordering a whole row group reads its codes in random order, which is limited by cache misses. So the codes are
 * first narrowed to one or two bytes, of which more fit in the cache.
 */
static uint32_t *take_codes(const Vector *in, TakenRows choice, Arena *arena)
{
    enum { CACHED_CODES = 1 << 19 };
    size_t count = in->count, entry_count = in->dictionary->count;
    const uint32_t *codes = in->codes;
    if (count < CACHED_CODES || choice.count < count || choice.has_no_row || entry_count > UINT16_MAX)
        return take_array(codes, sizeof *codes, choice, arena);
    Arena scratch = arena_on(arena->budget);
    uint32_t *out = arena_alloc(arena, choice.count, sizeof *out);
    void *table = out ? arena_alloc(&scratch, count, entry_count > UINT8_MAX ? 2 : 1) : NULL;
    if (table && entry_count > UINT8_MAX)
        GATHER_NARROWED(uint16_t);
    else if (table)
        GATHER_NARROWED(uint8_t);
    arena_release(&scratch);
    return table ? out : NULL;
}

/* Fills out->offsets, and turns a choice of lists into a choice of their elements. */
static Status take_offsets(Vector *out, const Vector *in, TakenRows *choice, Arena *arena, Error *error)
{
    ALLOC_RAW(out->offsets, choice->count + 1, arena, error);
    size_t total = 0;
    out->offsets[0] = 0;
    for (size_t i = 0; i < choice->count; i++) {
        uint32_t row = choice->rows[i];
        total += row == NO_ROW ? 0 : in->offsets[row + 1] - in->offsets[row];
        out->offsets[i + 1] = (uint32_t)total;
    }
    if (total > INT32_MAX)
        return FAIL(error, STATUS_UNSUPPORTED, "one batch of arrays or maps has over 2,147,483,647 elements");
    uint32_t *elements = NULL;
    ALLOC_RAW(elements, total, arena, error);
    for (size_t i = 0; i < choice->count; i++)
        for (uint32_t at = out->offsets[i]; at < out->offsets[i + 1]; at++)
            elements[at] = in->offsets[choice->rows[i]] + at - out->offsets[i];
    *choice = (TakenRows){.rows = elements, .count = total, .has_no_row = false};
    return STATUS_OK;
}

static Status take_nulls(Vector *out, const Vector *in, TakenRows choice, Arena *arena, Error *error)
{
    if (choice.has_no_row) {
        ALLOC_RAW(out->nulls, choice.count, arena, error);
        for (size_t i = 0; i < choice.count; i++)
            out->nulls[i] = choice.rows[i] == NO_ROW || vector_is_null(in, choice.rows[i]);
    } else if (in->nulls) {
        NEED(out->nulls = take_array(in->nulls, 1, choice, arena), arena, error);
    }
    return STATUS_OK;
}

static Status take(Vector *out, const Vector *in, TakenRows choice, Arena *arena, Error *error)
{
    Vector taken = {.type = in->type, .count = choice.count, .dictionary = in->dictionary};
    TRY(take_nulls(&taken, in, choice, arena, error));
    if (type_is_nested(in->type)) {
        if (in->type->id != TYPE_STRUCT)
            TRY(take_offsets(&taken, in, &choice, arena, error));
        ALLOC_RAW(taken.children, in->type->field_count, arena, error);
        for (size_t i = 0; i < in->type->field_count; i++)
            TRY(take(&taken.children[i], &in->children[i], choice, arena, error));
    } else if (in->dictionary) {
        NEED(taken.codes = take_codes(in, choice, arena), arena, error);
    } else {
        NEED(taken.values = take_array(in->values, type_width(in->type), choice, arena), arena, error);
    }
    *out = taken;
    return STATUS_OK;
}

static bool rows_exist(const Vector *in, const uint32_t *rows, size_t count, bool allow_no_row)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i] >= in->count && !(allow_no_row && rows[i] == NO_ROW))
            return false;
    return true;
}

Status vector_take(Vector *out, const Vector *in, const uint32_t *rows, size_t count, Arena *arena, Error *error)
{
    ASSERT(rows_exist(in, rows, count, false));
    return take(out, in, (TakenRows){.rows = rows, .count = count, .has_no_row = false}, arena, error);
}

Status vector_take_or_null(Vector *out, const Vector *in, const uint32_t *rows, size_t count, Arena *arena,
                           Error *error)
{
    ASSERT(rows_exist(in, rows, count, true));
    uint32_t lowest = 0, highest = 0;
    if (count)
        kernels()->min_max_uint32(rows, count, &lowest, &highest);
    return take(out, in, (TakenRows){.rows = rows, .count = count, .has_no_row = highest == NO_ROW}, arena, error);
}

ALWAYS_INLINE void place_items(char *restrict out, const char *restrict items, size_t width, const uint32_t *places,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + places[i] * width, items + i * width, width);
}

static void *place_array(const void *items, size_t width, const uint32_t *places, size_t count, Arena *arena)
{
    char *out = arena_alloc(arena, count, width);
    if (out && width == 1)
        place_items(out, items, 1, places, count);
    else if (out && width == 4)
        place_items(out, items, 4, places, count);
    else if (out && width == 8)
        place_items(out, items, 8, places, count);
    else if (out)
        place_items(out, items, 16, places, count);
    return out;
}

Status vector_place(Vector *out, const Vector *in, const uint32_t *places, Arena *arena, Error *error)
{
    ASSERT(!type_is_nested(in->type) && rows_exist(in, places, in->count, false));
    Vector placed = {.type = in->type, .count = in->count, .dictionary = in->dictionary};
    if (in->nulls)
        NEED(placed.nulls = place_array(in->nulls, 1, places, in->count, arena), arena, error);
    if (in->dictionary)
        NEED(placed.codes = place_array(in->codes, sizeof *in->codes, places, in->count, arena), arena, error);
    else
        NEED(placed.values = place_array(in->values, type_width(in->type), places, in->count, arena), arena, error);
    *out = placed;
    return STATUS_OK;
}

Status vector_filter(Vector *out, const Vector *in, const uint8_t *keep, Arena *arena, Error *error)
{
    size_t count = kernels()->sum_bytes(keep, in->count);
    if (count == in->count) {
        *out = *in;
        return STATUS_OK;
    }
    uint32_t *rows = NULL;
    ALLOC_RAW(rows, count + 1, arena, error);
    for (size_t i = 0, kept = 0; kept < count; i++) {
        rows[kept] = (uint32_t)i;
        kept += keep[i];
    }
    return vector_take(out, in, rows, count, arena, error);
}

void vector_copy_values(void *out, const Vector *in)
{
    size_t width = type_width(in->type), count = in->count;
    if (!in->dictionary) {
        copy_bytes(out, in->values, count * width);
        return;
    }
    gather(out, in->dictionary->values, width, in->codes, count);
    const uint8_t *nulls = in->nulls;
    if (!nulls)
        return;
    if (width == 4) {
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)out)[i] &= (uint32_t)nulls[i] - 1;
    } else if (width == 8) {
        for (size_t i = 0; i < count; i++)
            ((uint64_t *)out)[i] &= (uint64_t)nulls[i] - 1;
    } else {
        for (size_t i = 0; i < count; i++)
            if (nulls[i])
                memset((char *)out + i * width, 0, width);
    }
}

Status vector_flatten(Vector *out, const Vector *in, Arena *arena, Error *error)
{
    Vector flat = *in;
    if (in->dictionary) {
        flat = (Vector){.type = in->type, .count = in->count, .nulls = in->nulls};
        NEED(flat.values = arena_alloc(arena, in->count, type_width(in->type)), arena, error);
        vector_copy_values(flat.values, in);
    } else if (type_is_nested(in->type)) {
        ALLOC_RAW(flat.children, in->type->field_count, arena, error);
        for (size_t i = 0; i < in->type->field_count; i++)
            TRY(vector_flatten(&flat.children[i], &in->children[i], arena, error));
    }
    *out = flat;
    return STATUS_OK;
}
