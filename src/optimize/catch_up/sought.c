/* The bag is an open hash table. A slot holds a row's 64-bit hash, which is quick to compute for a whole batch, and a
 * 128-bit digest of all its bytes, which is computed only for the rows that pass the first.
 */
#include "optimize/catch_up/sought.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/hash.h"
#include "delta/digest_set.h"

enum { SPARE_SLOTS = 64, PREFETCHED_ROWS = 16 };

typedef struct {
    uint64_t hash; /* odd, or 0 in an empty slot */
    TextDigest digest;
    atomic_int_least64_t count;
} SoughtSlot;

struct SoughtRows {
    SoughtSlot *slots;
    size_t slot_count, used_count;
    size_t part, part_count;
    atomic_int_least64_t row_count;
    pthread_mutex_t lock; /* for adding */
};

Status sought_rows_new(SoughtRows **out, size_t row_count, size_t part, size_t part_count, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (SoughtRows){.slot_count = row_count * SOUGHT_ROW_BYTES / sizeof(SoughtSlot) + SPARE_SLOTS,
                         .part = part,
                         .part_count = part_count,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    ALLOC((*out)->slots, (*out)->slot_count, arena, error);
    return STATUS_OK;
}

int64_t sought_rows_count(const SoughtRows *bag)
{
    return bag->row_count;
}

/* Different values of one type never give the same bytes, nor do one's begin with another's. */
static void append_value(Buffer *out, const Vector *vector, size_t row)
{
    ASSERT(!vector->dictionary);
    const Type *type = vector->type;
    bool is_null = vector_is_null(vector, row) || type->id == TYPE_VOID;
    buffer_append_byte(out, is_null);
    if (is_null)
        return;
    if (type_is_nested(type)) {
        size_t first = type->id == TYPE_STRUCT ? row : vector->offsets[row];
        size_t count = type->id == TYPE_STRUCT ? 1 : vector->offsets[row + 1] - first;
        buffer_append(out, &count, sizeof count);
        for (size_t i = 0; i < type->field_count; i++)
            for (size_t at = first; at < first + count; at++)
                append_value(out, &vector->children[i], at);
    } else if (type_storage(type) == STORAGE_TEXT) {
        Text text = vector->texts[row];
        buffer_append(out, &text.size, sizeof text.size);
        buffer_append(out, text.data, text.size);
    } else {
        size_t width = type_width(type);
        buffer_append(out, vector->bytes + row * width, width);
    }
}

static Status digest_row(TextDigest *out, const Vector *rows, size_t row, Buffer *bytes, Error *error)
{
    bytes->size = 0;
    append_value(bytes, rows, row);
    TRY(buffer_check(bytes, error));
    *out = digest_append((TextDigest){0}, buffer_view(bytes));
    return STATUS_OK;
}

static bool same_digest(TextDigest a, TextDigest b)
{
    return a.low == b.low && a.high == b.high;
}

static bool is_in_part(const SoughtRows *bag, uint64_t hash)
{
    return bag->part_count == 1 || hash_word(hash) % bag->part_count == bag->part;
}

static SoughtSlot *first_slot(const SoughtRows *bag, uint64_t hash)
{
    return &bag->slots[(size_t)((int128)(hash >> 1) * (int128)bag->slot_count >> 63)];
}

static SoughtSlot *next_slot(const SoughtRows *bag, SoughtSlot *slot)
{
    return slot + 1 == bag->slots + bag->slot_count ? bag->slots : slot + 1;
}

/* A search ends only at an empty slot, so some are always left. */
static bool put_row(SoughtRows *bag, uint64_t hash, TextDigest digest)
{
    SoughtSlot *slot = first_slot(bag, hash);
    while (slot->hash && (slot->hash != (hash | 1) || !same_digest(slot->digest, digest)))
        slot = next_slot(bag, slot);
    if (!slot->hash && bag->used_count >= bag->slot_count - bag->slot_count / 8)
        return false;
    bag->used_count += !slot->hash;
    slot->hash = hash | 1;
    slot->digest = digest;
    slot->count++;
    bag->row_count++;
    return true;
}

Status sought_rows_add(SoughtRows *bag, const Vector *rows, const uint64_t *hashes, Arena *scratch, Error *error)
{
    TextDigest *digests;
    Buffer *bytes;
    ALLOC(digests, rows->count, scratch, error);
    TRY(buffer_in(&bytes, scratch, error));
    for (size_t i = 0; i < rows->count; i++)
        if (is_in_part(bag, hashes[i]))
            TRY(digest_row(&digests[i], rows, i, bytes, error));
    bool has_room = true;
    pthread_mutex_lock(&bag->lock);
    for (size_t i = 0; has_room && i < rows->count; i++) {
        __builtin_prefetch(first_slot(bag, hashes[MIN(i + PREFETCHED_ROWS, rows->count - 1)]));
        has_room = !is_in_part(bag, hashes[i]) || put_row(bag, hashes[i], digests[i]);
    }
    pthread_mutex_unlock(&bag->lock);
    return has_room ? STATUS_OK : FAIL(error, STATUS_CONFLICT, "the deleted rows don't fit in memory");
}

static bool take_one(SoughtSlot *slot)
{
    int_least64_t count = slot->count;
    while (count > 0)
        if (atomic_compare_exchange_weak(&slot->count, &count, count - 1))
            return true;
    return false;
}

Status sought_rows_take(SoughtRows *bag, const Vector *rows, const uint64_t *hashes, uint8_t *is_taken, Arena *scratch,
                        Error *error)
{
    Buffer *bytes;
    TRY(buffer_in(&bytes, scratch, error));
    for (size_t i = 0; i < rows->count; i++) {
        __builtin_prefetch(first_slot(bag, hashes[MIN(i + PREFETCHED_ROWS, rows->count - 1)]));
        bool may_take = is_taken[i] && is_in_part(bag, hashes[i]);
        is_taken[i] = false;
        for (SoughtSlot *slot = first_slot(bag, hashes[i]); may_take && slot->hash; slot = next_slot(bag, slot)) {
            if (slot->hash != (hashes[i] | 1) || !slot->count)
                continue;
            TextDigest digest;
            TRY(digest_row(&digest, rows, i, bytes, error));
            may_take = !same_digest(slot->digest, digest);
            is_taken[i] = !may_take && take_one(slot);
        }
        if (is_taken[i])
            bag->row_count--;
    }
    return STATUS_OK;
}
