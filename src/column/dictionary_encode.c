/* Chooses between a dictionary and plain values for one column of a row group, and builds the dictionary.
 *
 * The plain way to find the distinct values is to hash every row, which is slow. `encode` takes the first of these that
 * applies, so that it seldom has to:
 *
 * 1. All the parts are coded on one dictionary: keep the entries that are used, and renumber the codes.
 * 2. The parts' dictionaries are short: merge those, hashing their entries instead of the rows.
 * 3. Otherwise the values are made flat. If a small sample shows almost no repeats, they stay flat.
 * 4. They are 64-bit integers in ascending order: a new entry starts wherever the value changes.
 * 5. They are integers in a narrow range: mark the ones that occur, in an array that covers the range.
 * 6. Hash every row.
 *
 * Once the distinct values are known, dictionary_pays estimates both sizes, and the column stays flat if that is the
 * smaller. The dictionary is sorted, so that codes have the order of their values: V-Order sorts by codes, and a page's
 * minimum and maximum follow from its lowest and highest code.
 */
#include <math.h>

#include "base/hash.h"
#include "column/dictionary.h"
#include "column/kernels.h"

typedef struct {
    DictionaryUse use;
    const Type *type;
    const Vector *parts;
    size_t part_count;
    Vector whole;       /* the count and NULLs of the parts end to end */
    size_t value_count; /* the rows that are not NULL */
    Arena *result;      /* released when the dictionary is given up */
    Arena *scratch;
} ColumnParts;

static bool is_integer(const Type *type)
{
    return type_storage(type) == STORAGE_INT32 || type_storage(type) == STORAGE_INT64;
}

static int64_t integer_at(const Vector *flat, size_t row)
{
    return type_storage(flat->type) == STORAGE_INT32 ? flat->int32s[row] : flat->int64s[row];
}

/* About what a value takes after compression, which halves text and removes most of a number's unused bytes. */
static double stored_bytes(const Type *type, uint64_t range, double text_bytes)
{
    if (type_storage(type) == STORAGE_TEXT)
        return 2 + text_bytes / 2;
    return MIN((double)type_width(type), is_integer(type) ? 2.5 + bit_width(range) / 8.0 : INFINITY);
}

static bool dictionary_pays(const ColumnParts *column, size_t entry_count, uint64_t range, double text_bytes)
{
    double value_bytes = stored_bytes(column->type, range, text_bytes), values = (double)column->value_count;
    if (column->use == DICTIONARY_ALWAYS ||
        (column->use == DICTIONARY_IF_REPEATED && (double)entry_count <= 0.8 * values))
        return true;
    /* A large dictionary of numbers must save more than a little. Readers miss the cache in it, and read all of it for
     * the sake of one page.
     */
    double most_share = entry_count > UINT16_MAX && is_integer(column->type) ? 0.85 : 1;
    return (double)entry_count * value_bytes + values * bit_width(entry_count - 1) / 8 <
           most_share * values * value_bytes;
}

static bool entries_pay(const ColumnParts *column, const Vector *entries, const uint32_t *used, size_t used_count)
{
    int64_t min = INT64_MAX, max = INT64_MIN;
    size_t text_bytes = 0;
    bool is_text = type_storage(column->type) == STORAGE_TEXT;
    for (size_t i = 0; is_text && i < used_count; i++)
        text_bytes += entries->texts[used[i]].size;
    for (size_t i = 0; is_integer(column->type) && i < used_count; i++) {
        int64_t value = integer_at(entries, used[i]);
        min = MIN(min, value);
        max = MAX(max, value);
    }
    return dictionary_pays(column, used_count, (uint64_t)max - (uint64_t)min, (double)text_bytes / (double)used_count);
}

/* `is_used` has a spare last byte, which NULL rows mark. */
static void mark_used(uint8_t *is_used, size_t entry_count, const Vector *part)
{
    const uint32_t *codes = part->codes;
    const uint8_t *nulls = part->nulls;
    if (nulls) {
        for (size_t i = 0, count = part->count; i < count; i++)
            is_used[codes[i] + (((uint32_t)entry_count - codes[i]) & -(uint32_t)nulls[i])] = 1;
        return;
    }
    /* Small dictionaries are soon all marked. */
    size_t step = MAX(entry_count * 4, 1024);
    for (size_t start = 0; start < part->count && memchr(is_used, 0, entry_count); start += step)
        for (size_t i = start, end = MIN(start + step, part->count); i < end; i++)
            is_used[codes[i]] = 1;
}

/* The codes that the parts use, ascending. */
static Status find_used(uint32_t **used, size_t *used_count, const Vector *parts, size_t part_count, size_t entry_count,
                        Arena *scratch, Error *error)
{
    uint8_t *is_used = NULL;
    ALLOC(is_used, entry_count + 1, scratch, error);
    for (size_t i = 0; i < part_count; i++)
        mark_used(is_used, entry_count, &parts[i]);
    *used_count = kernels()->sum_bytes(is_used, entry_count);
    ALLOC_RAW(*used, *used_count + 1, scratch, error);
    uint32_t *next = *used;
    for (size_t code = 0; code < entry_count; code++) {
        *next = (uint32_t)code;
        next += is_used[code];
    }
    return STATUS_OK;
}

/* Gives the column `entries`, and as its codes the parts' codes through `new_codes`. */
static Status set_codes(ColumnParts *column, const Vector *entries, const Vector *parts, size_t part_count,
                        const uint32_t *new_codes, Error *error)
{
    Vector *dictionary = NULL;
    ALLOC(dictionary, 1, column->result, error);
    *dictionary = *entries;
    dictionary->is_sorted_set = true;
    column->whole.dictionary = dictionary;
    if (!column->whole.codes)
        ALLOC_RAW(column->whole.codes, column->whole.count, column->result, error);
    for (size_t i = 0, at = 0; i < part_count; at += parts[i++].count)
        gather32(column->whole.codes + at, new_codes, parts[i].codes, parts[i].count);
    return STATUS_OK;
}

/* For parts that are all coded on `entries`: drops the unused entries, and sorts the others. */
static Status encode_coded(ColumnParts *column, const Vector *entries, const Vector *parts, size_t part_count,
                           Error *error)
{
    uint32_t *used = NULL, *new_codes = NULL, *sorted_codes = NULL;
    size_t used_count = 0;
    TRY(find_used(&used, &used_count, parts, part_count, entries->count, column->scratch, error));
    if (!entries_pay(column, entries, used, used_count))
        return STATUS_OK;
    Vector kept;
    TRY(vector_take(&kept, entries, used, used_count, column->result, error));
    if (!entries->is_sorted_set) {
        Vector unsorted = kept;
        ALLOC_RAW(sorted_codes, used_count, column->scratch, error);
        TRY(dictionary_sort(&kept, sorted_codes, &unsorted, column->scratch, error));
        TRY(vector_clone(&kept, &kept, column->result, error));
    }
    ALLOC(new_codes, entries->count, column->scratch, error);
    for (size_t i = 0; i < used_count; i++)
        new_codes[used[i]] = sorted_codes ? sorted_codes[i] : (uint32_t)i;
    return set_codes(column, &kept, parts, part_count, new_codes, error);
}

static Status encode_by_hashing(ColumnParts *column, Error *error)
{
    Dictionary *dictionary = NULL;
    TRY(dictionary_new(&dictionary, column->type, column->scratch, error));
    ALLOC_RAW(column->whole.codes, column->whole.count, column->result, error);
    TRY(dictionary_merge(dictionary, column->parts, column->part_count, column->whole.codes, column->scratch, error));
    Vector entries = dictionary_view(dictionary), coded = column->whole;
    return encode_coded(column, &entries, &coded, 1, error);
}

/* For integers in [min, min + range]. A value's distance from `min` serves as a temporary code, so nothing is hashed or
 * sorted.
 */
static Status encode_by_offset(ColumnParts *column, const Vector *flat, int64_t min, uint64_t range, Error *error)
{
    uint32_t *codes = NULL, *used = NULL, *new_codes = NULL;
    size_t count = flat->count, used_count = 0;
    ALLOC_RAW(codes, count, column->result, error);
    bool is_narrow = type_storage(flat->type) == STORAGE_INT32;
    for (size_t i = 0; is_narrow && i < count; i++)
        codes[i] = (uint32_t)flat->int32s[i] - (uint32_t)min;
    for (size_t i = 0; !is_narrow && i < count; i++)
        codes[i] = (uint32_t)flat->int64s[i] - (uint32_t)min;
    for (size_t i = 0; flat->nulls && i < count; i++)
        codes[i] &= (uint32_t)flat->nulls[i] - 1;
    column->whole.codes = codes;
    Vector coded = column->whole, entries;
    TRY(find_used(&used, &used_count, &coded, 1, range + 1, column->scratch, error));
    if (!dictionary_pays(column, used_count, range, 0))
        return STATUS_OK;

    TRY(vector_init(&entries, column->type, used_count, column->result, error));
    ALLOC_RAW(new_codes, range + 1, column->scratch, error);
    new_codes[0] = 0;
    for (size_t i = 0; i < used_count; i++) {
        new_codes[used[i]] = (uint32_t)i;
        if (is_narrow)
            entries.int32s[i] = (int32_t)(min + used[i]);
        else
            entries.int64s[i] = min + used[i];
    }
    return set_codes(column, &entries, &coded, 1, new_codes, error);
}

/* The number of distinct values if they ascend, as times of arrival do; else 0. */
static size_t count_ascending(const Vector *flat)
{
    size_t count = 1;
    for (size_t i = 1; i < flat->count; i++) {
        if (flat->int64s[i] < flat->int64s[i - 1])
            return 0;
        count += flat->int64s[i] != flat->int64s[i - 1];
    }
    return count;
}

static Status encode_ascending(ColumnParts *column, const Vector *flat, size_t entry_count, Error *error)
{
    const int64_t *values = flat->int64s;
    Vector *entries = NULL;
    uint32_t *codes = NULL;
    if (!dictionary_pays(column, entry_count, (uint64_t)values[flat->count - 1] - (uint64_t)values[0], 0))
        return STATUS_OK;
    ALLOC(entries, 1, column->result, error);
    TRY(vector_init(entries, column->type, entry_count, column->result, error));
    ALLOC_RAW(codes, flat->count, column->result, error);
    for (size_t i = 0, code = 0; i < flat->count; i++) {
        code += i && values[i] != values[i - 1];
        entries->int64s[code] = values[i];
        codes[i] = (uint32_t)code;
    }
    entries->is_sorted_set = true;
    column->whole.codes = codes;
    column->whole.dictionary = entries;
    return STATUS_OK;
}

static void integer_bounds(const Vector *flat, int64_t *min, int64_t *max)
{
    if (flat->nulls) {
        *min = INT64_MAX, *max = INT64_MIN;
        for (size_t i = 0; i < flat->count; i++) {
            int64_t value = integer_at(flat, i);
            *min = MIN(*min, flat->nulls[i] ? INT64_MAX : value);
            *max = MAX(*max, flat->nulls[i] ? INT64_MIN : value);
        }
    } else if (type_storage(flat->type) == STORAGE_INT32) {
        int32_t low = 0, high = 0;
        kernels()->min_max_int32(flat->int32s, flat->count, &low, &high);
        *min = low, *max = high;
    } else {
        kernels()->min_max_int64(flat->int64s, flat->count, min, max);
    }
}

/* Whether a sample shows that nearly all values are distinct. If a dictionary would pay, then about 8 * sqrt(n) values
 * drawn at random from n are expected to hold 12 repeats or more. A large one of numbers needs about 30.
 */
static Status looks_distinct(bool *out, const ColumnParts *column, const Vector *flat, Error *error)
{
    bool needs_many = column->use == DICTIONARY_IF_SMALLER && is_integer(column->type) &&
                      column->value_count > 2 * (size_t)UINT16_MAX;
    size_t few_repeats = needs_many ? 12 : 4;
    uint64_t stride = (uint64_t)(sqrt((double)column->value_count) / 8), seed = 0;
    *out = false;
    if (stride < 4 || column->use == DICTIONARY_ALWAYS)
        return STATUS_OK;
    LIST_OF(uint32_t) rows = {0};
    for (size_t row = 0; row < flat->count; row += 1 + random_next(&seed) % (2 * stride - 1))
        if (!vector_is_null(flat, row))
            PUSH(rows, column->scratch, error, (uint32_t)row);
    Vector sample;
    Dictionary *seen = NULL;
    TRY(vector_take(&sample, flat, rows.items, rows.count, column->scratch, error));
    TRY(dictionary_new(&seen, column->type, column->scratch, error));
    TRY(dictionary_add(seen, &sample, rows.items, error));
    *out = rows.count > stride * 32 && rows.count - dictionary_count(seen) < few_repeats;
    return STATUS_OK;
}

static Status encode_flat(ColumnParts *column, const Vector *flat, Error *error)
{
    bool is_distinct = false;
    TRY(looks_distinct(&is_distinct, column, flat, error));
    if (is_distinct)
        return STATUS_OK;
    size_t entry_count = type_storage(column->type) == STORAGE_INT64 && !flat->nulls ? count_ascending(flat) : 0;
    if (entry_count)
        return encode_ascending(column, flat, entry_count, error);
    if (is_integer(column->type)) {
        int64_t min = 0, max = 0;
        integer_bounds(flat, &min, &max);
        uint64_t range = (uint64_t)max - (uint64_t)min;
        if (range < MIN(flat->count * 8 + 256, INT32_MAX))
            return encode_by_offset(column, flat, min, range, error);
    }
    return encode_by_hashing(column, error);
}

/* The dictionary that all the parts share, if there is one and it is not far longer than the column; otherwise NULL. */
static const Vector *shared_dictionary(const ColumnParts *column)
{
    const Vector *entries = column->parts[0].dictionary;
    for (size_t i = 1; i < column->part_count; i++)
        if (column->parts[i].dictionary != entries)
            return NULL;
    return entries && entries->count / 32 <= column->whole.count ? entries : NULL;
}

/* How many values merging the parts' dictionaries would hash. */
static size_t values_to_hash(const ColumnParts *column)
{
    size_t count = 0;
    for (size_t i = 0; i < column->part_count; i++) {
        const Vector *part = &column->parts[i];
        if (!part->dictionary)
            count += part->count;
        else if (!i || part->dictionary != part[-1].dictionary)
            count += part->dictionary->count;
    }
    return count;
}

static Status make_flat(Vector *flat, const ColumnParts *column, Arena *arena, Error *error)
{
    if (column->part_count != 1 || column->parts[0].dictionary)
        return vector_concat(flat, column->type, column->parts, column->part_count, arena, error);
    *flat = column->parts[0];
    flat->type = column->type;
    if (column->value_count == flat->count)
        flat->nulls = NULL;
    return STATUS_OK;
}

/* The result is in column->result if it is coded, else in `flat_arena`. */
static Status encode(Vector *out, ColumnParts *column, Arena *flat_arena, Error *error)
{
    TRY(vector_concat_nulls(&column->whole, column->parts, column->part_count, column->result, error));
    column->value_count = column->whole.count - vector_null_count(&column->whole);
    if (!column->value_count)
        return make_flat(out, column, flat_arena, error);

    Vector flat = {0};
    const Vector *shared = shared_dictionary(column);
    if (shared) {
        TRY(encode_coded(column, shared, column->parts, column->part_count, error));
    } else if (values_to_hash(column) < column->whole.count / (is_integer(column->type) ? 8 : 2)) {
        TRY(encode_by_hashing(column, error));
    } else {
        TRY(make_flat(&flat, column, flat_arena, error));
        TRY(encode_flat(column, &flat, error));
    }
    if (!column->whole.dictionary && !flat.type)
        TRY(make_flat(&flat, column, flat_arena, error));
    *out = column->whole.dictionary ? column->whole : flat;
    return STATUS_OK;
}

Status dictionary_encode_for(DictionaryUse use, Vector *out, const Type *type, const Vector *parts, size_t part_count,
                             Arena *arena, Error *error)
{
    if (type_is_nested(type) || type_storage(type) == STORAGE_BYTE)
        return vector_concat(out, type, parts, part_count, arena, error);
    Arena coded = arena_on(arena->budget), flat = coded, scratch = coded;
    ColumnParts column = {.use = use,
                          .type = type,
                          .parts = parts,
                          .part_count = part_count,
                          .whole = {.type = type},
                          .result = &coded,
                          .scratch = &scratch};
    Status status = encode(out, &column, &flat, error);
    if (!status)
        arena_adopt(arena, out->dictionary ? &coded : &flat);
    arena_release(&scratch);
    arena_release(&flat);
    arena_release(&coded);
    return status;
}

Status dictionary_encode(Vector *out, const Type *type, const Vector *parts, size_t part_count, Arena *arena,
                         Error *error)
{
    return dictionary_encode_for(DICTIONARY_IF_SMALLER, out, type, parts, part_count, arena, error);
}
