/* A dictionary is an array of entries, indexed by code, and a hash table from a value's key to its code. A value of up
 * to eight bytes is its own key, so no entry has to be read to confirm a match. A longer value's key is a hash.
 *
 * In a large dictionary nearly every probe misses the cache. So values are looked up in blocks: the keys of the whole
 * block are computed and their slots prefetched, and only then is each one probed. The loops are written once, and
 * compiled for each width of value.
 */
#include "column/dictionary.h"

#include "base/hash.h"
#include "column/kernels.h"
#include "column/order.h"
#include "column/slots.h"

enum { ADD_BLOCK = 128, CACHED_ENTRIES = 4096 };

struct Dictionary {
    const Type *type;
    Slots table; /* keyed by the value when it fits a word, else by its hash */
    Buffer *entries;
    Arena *strings;
    size_t count;
};

Status dictionary_new(Dictionary **out, const Type *type, Arena *arena, Error *error)
{
    ASSERT(!type_is_nested(type) && type_storage(type) != STORAGE_BYTE);
    ALLOC(*out, 1, arena, error);
    (*out)->type = type;
    TRY(buffer_in(&(*out)->entries, arena, error));
    TRY(arena_child(&(*out)->strings, arena, error));
    return slots_init(&(*out)->table, arena, error);
}

size_t dictionary_count(const Dictionary *dictionary)
{
    return dictionary->count;
}

size_t dictionary_size_bytes(const Dictionary *dictionary)
{
    return dictionary->table.arena->size_bytes + dictionary->entries->capacity + dictionary->strings->size_bytes;
}

Vector dictionary_view(const Dictionary *dictionary)
{
    return (Vector){.type = dictionary->type, .count = dictionary->count, .values = dictionary->entries->data};
}

ALWAYS_INLINE Text bytes_at(const void *values, size_t index, size_t width, bool is_text)
{
    return is_text ? ((const Text *)values)[index] : (Text){(const char *)values + index * width, width};
}

/* The first and last bytes of a string. Together with its size, they identify a string of up to 16 bytes, and are
 * cheaper than calling a hash function and memcmp.
 */
typedef struct {
    uint64_t first, last;
} TextEnds;

ALWAYS_INLINE TextEnds ends_of(Text text)
{
    TextEnds ends = {0};
    if (text.size >= 8) {
        memcpy(&ends.first, text.data, 8);
        memcpy(&ends.last, text.data + text.size - 8, 8);
    } else if (text.size >= 4) {
        memcpy(&ends.first, text.data, 4);
        memcpy(&ends.last, text.data + text.size - 4, 4);
    } else if (text.size) {
        ends.first =
            (uint8_t)text.data[0] << 16 | (uint8_t)text.data[text.size / 2] << 8 | (uint8_t)text.data[text.size - 1];
    }
    return ends;
}

ALWAYS_INLINE uint64_t key_of(Text text)
{
    if (text.size > sizeof(TextEnds))
        return hash_text(text);
    TextEnds ends = ends_of(text);
    return hash_word(ends.first + text.size) ^ ends.last;
}

/* Compares two values whose keys are equal. For short ones it is enough to compare the size and `first`, since those
 * and the key determine `last`.
 */
ALWAYS_INLINE bool is_same(Text a, Text b)
{
    return a.size > sizeof(TextEnds) ? text_equal(a, b) : a.size == b.size && ends_of(a).first == ends_of(b).first;
}

/* Some rows that are not NULL, on their way through the table. */
typedef struct {
    uint64_t keys[ADD_BLOCK];
    uint32_t rows[ADD_BLOCK];
    size_t count;
} Block;

/* A probe follows a slot to an entry to a string. Each step is fetched for the whole block before the next is taken. */
ALWAYS_INLINE void begin_block(Block *block, const Dictionary *dictionary, const Vector *values, size_t start,
                               uint32_t *codes, size_t width, bool is_text)
{
    const Slots table = dictionary->table;
    size_t count = 0;
    for (size_t row = start; row < MIN(start + ADD_BLOCK, values->count); row++) {
        codes[row] = 0;
        block->rows[count] = (uint32_t)row;
        count += !vector_is_null(values, row);
    }
    block->count = count;
    for (size_t i = 0; i < count; i++) {
        Text value = bytes_at(values->values, block->rows[i], width, is_text);
        block->keys[i] = width <= sizeof(uint64_t) ? 0 : key_of(value);
        if (width <= sizeof(uint64_t))
            memcpy(&block->keys[i], value.data, width);
        __builtin_prefetch(slots_first(&table, block->keys[i]));
    }
    if (!is_text || dictionary->count < CACHED_ENTRIES)
        return;
    const Text *texts = (const Text *)dictionary->entries->data, *likely[ADD_BLOCK];
    for (size_t i = 0; i < count; i++) {
        const Slot *slot = slots_first(&table, block->keys[i]);
        likely[i] = &texts[(slot->key == block->keys[i] ? slot : slots_next(&table, slot))->number];
        __builtin_prefetch(likely[i]);
    }
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(likely[i]->data);
        __builtin_prefetch(likely[i]->data + likely[i]->size);
    }
}

/* The value's slot, or the free one where it would go. */
ALWAYS_INLINE Slot *probe(const Slots *table, const char *entries, uint64_t key, Text value, size_t width, bool is_text)
{
    Slot *slot = slots_first(table, key);
    while (slot->is_used && !(slot->key == key && (width <= sizeof(uint64_t) ||
                                                   is_same(value, bytes_at(entries, slot->number, width, is_text)))))
        slot = slots_next(table, slot);
    return slot;
}

/* The caller has reserved enough space for every row of the block to be a new entry. */
ALWAYS_INLINE Status add_block(Dictionary *dictionary, const Vector *values, size_t start, uint32_t *codes,
                               Error *error, size_t width, bool is_text)
{
    const Slots table = dictionary->table;
    char *entries = dictionary->entries->data;
    Block block;
    begin_block(&block, dictionary, values, start, codes, width, is_text);
    for (size_t i = 0; i < block.count; i++) {
        Text value = bytes_at(values->values, block.rows[i], width, is_text);
        Slot *slot = probe(&table, entries, block.keys[i], value, width, is_text);
        if (!slot->is_used) {
            if (is_text)
                NEED(value.data = arena_copy(dictionary->strings, value.data, value.size), dictionary->strings, error);
            memcpy(entries + dictionary->count * width, is_text ? (const void *)&value : value.data, width);
            *slot = (Slot){.key = block.keys[i], .number = (uint32_t)dictionary->count++, .is_used = true};
        }
        codes[block.rows[i]] = slot->number;
    }
    dictionary->entries->size = dictionary->count * width;
    return STATUS_OK;
}

ALWAYS_INLINE void find_block(const Dictionary *dictionary, const Vector *values, size_t start, uint32_t *codes,
                              size_t width, bool is_text)
{
    const Slots table = dictionary->table;
    const char *entries = dictionary->entries->data;
    Block block;
    begin_block(&block, dictionary, values, start, codes, width, is_text);
    for (size_t i = 0; i < block.count; i++) {
        Text value = bytes_at(values->values, block.rows[i], width, is_text);
        const Slot *slot = probe(&table, entries, block.keys[i], value, width, is_text);
        codes[block.rows[i]] = slot->is_used ? slot->number : NO_ROW;
    }
}

/* Calls function(arguments, width, is_text) with the last two as constants. */
#define BY_STORAGE(type, function, ...)                                                    \
    (type_storage(type) == STORAGE_TEXT    ? function(__VA_ARGS__, sizeof(Text), true)     \
     : type_width(type) == sizeof(int32_t) ? function(__VA_ARGS__, sizeof(int32_t), false) \
     : type_width(type) == sizeof(int64_t) ? function(__VA_ARGS__, sizeof(int64_t), false) \
                                           : function(__VA_ARGS__, sizeof(int128), false))

Status dictionary_add(Dictionary *dictionary, const Vector *values, uint32_t *codes, Error *error)
{
    ASSERT(!values->dictionary && type_storage(values->type) == type_storage(dictionary->type));
    for (size_t start = 0; start < values->count; start += ADD_BLOCK) {
        size_t count = MIN(ADD_BLOCK, values->count - start);
        TRY(slots_reserve(&dictionary->table, dictionary->count + count, error));
        NEED(buffer_reserve(dictionary->entries, count * type_width(dictionary->type)), dictionary->strings, error);
        TRY(BY_STORAGE(dictionary->type, add_block, dictionary, values, start, codes, error));
    }
    return STATUS_OK;
}

void dictionary_find(const Dictionary *dictionary, const Vector *values, uint32_t *codes)
{
    ASSERT(!values->dictionary && type_storage(values->type) == type_storage(dictionary->type));
    for (size_t start = 0; start < values->count; start += ADD_BLOCK)
        BY_STORAGE(dictionary->type, find_block, dictionary, values, start, codes);
}

static Status add_rows(Dictionary *dictionary, const Vector *values, uint32_t *codes, Arena *scratch, Error *error)
{
    Vector flat;
    TRY(vector_flatten(&flat, values, scratch, error));
    return dictionary_add(dictionary, &flat, codes, error);
}

/* Neighbouring parts that share a dictionary, such as the batches of one row group, are taken together, so that its
 * entries are hashed only once.
 */
Status dictionary_merge(Dictionary *dictionary, const Vector *parts, size_t part_count, uint32_t *codes, Arena *scratch,
                        Error *error)
{
    for (size_t first = 0, end = 0; first < part_count; first = end) {
        const Vector *entries = parts[first].dictionary;
        size_t row_count = 0;
        for (; end < part_count && parts[end].dictionary == entries; end++)
            row_count += parts[end].count;
        uint32_t *new_codes = NULL;
        if (entries && entries->count <= row_count) {
            ALLOC_RAW(new_codes, entries->count, scratch, error);
            TRY(dictionary_add(dictionary, entries, new_codes, error));
        }
        for (size_t i = first; i < end; codes += parts[i++].count) {
            if (new_codes)
                gather32(codes, new_codes, parts[i].codes, parts[i].count);
            else
                TRY(add_rows(dictionary, &parts[i], codes, scratch, error));
        }
    }
    return STATUS_OK;
}

Status dictionary_sort(Vector *out, uint32_t *new_codes, const Vector *entries, Arena *arena, Error *error)
{
    ASSERT(!entries->dictionary && !vector_null_count(entries));
    uint32_t *order = NULL;
    ALLOC_RAW(order, entries->count, arena, error);
    TRY(sort_rows(order, entries->count, &(SortKey){.vector = entries, .by_bits = true}, 1, arena->budget, error));
    size_t count = 0, width = type_width(entries->type);
    bool is_text = type_storage(entries->type) == STORAGE_TEXT;
    for (size_t i = 0; i < entries->count; i++) {
        uint32_t entry = order[i];
        if (!count || !text_equal(bytes_at(entries->values, entry, width, is_text),
                                  bytes_at(entries->values, order[count - 1], width, is_text)))
            order[count++] = entry;
        new_codes[entry] = (uint32_t)(count - 1);
    }
    TRY(vector_take(out, entries, order, count, arena, error));
    out->is_sorted_set = true;
    return STATUS_OK;
}
