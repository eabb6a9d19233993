/* A hash table maps each row's hash to its number. The rows themselves are kept as vectors: each call that finds new
 * rows copies them into one chunk, and a binary search over the chunks finds a row by its number.
 *
 * A matching hash is normally confirmed by comparing the rows. That is skipped when a row is a single value of at most
 * 64 bits and no NULL has been seen, because different values then always have different hashes.
 */
#include "column/row_set.h"

#include "column/order.h"
#include "column/slots.h"

enum { LOOKAHEAD_ROWS = 16 };

struct RowSet {
    const Type *type;
    Arena *arena;
    Slots table;
    VectorList chunks; /* the rows that each call added */
    LIST_OF(uint32_t) chunk_starts;
    size_t count;
    bool hash_is_key; /* one word or less a row, and the hash of a word is a bijection */
};

/* One batch being looked up. Its new rows are numbered from the set's count, and still lie in the batch. */
typedef struct {
    const RowSet *set;
    const Vector *rows;
    uint64_t *hashes;
    uint32_t *new_rows;
    size_t new_count;
} RowLookup;

/* Looks through structs of one field. */
static const Vector *innermost(const Vector *vector)
{
    while (vector->type->id == TYPE_STRUCT && vector->type->field_count == 1)
        vector = &vector->children[0];
    return vector;
}

Status row_set_new(RowSet **out, const Type *type, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (RowSet){.type = type, .arena = arena};
    while (type->id == TYPE_STRUCT && type->field_count == 1)
        type = type->fields[0].type;
    (*out)->hash_is_key = type_orders_by_word(type);
    return slots_init(&(*out)->table, arena, error);
}

size_t row_set_count(const RowSet *set)
{
    return set->count;
}

static bool is_same_row(const RowLookup *lookup, size_t row, uint32_t number)
{
    const RowSet *set = lookup->set;
    if (number >= set->count)
        return vector_compare(lookup->rows, row, lookup->rows, lookup->new_rows[number - set->count]) == 0;
    size_t chunk = 0;
    for (size_t left = set->chunks.count; left > 1; left -= left / 2)
        chunk += set->chunk_starts.items[chunk + left / 2] <= number ? left / 2 : 0;
    return vector_compare(lookup->rows, row, &set->chunks.items[chunk], number - set->chunk_starts.items[chunk]) == 0;
}

/* The row's slot, or the free one where it belongs. */
static Slot *find_slot(const RowLookup *lookup, size_t row, bool trusts_hash)
{
    const Slots *table = &lookup->set->table;
    if (row + LOOKAHEAD_ROWS < lookup->rows->count)
        __builtin_prefetch(slots_first(table, lookup->hashes[row + LOOKAHEAD_ROWS]));
    uint64_t hash = lookup->hashes[row];
    Slot *slot = slots_first(table, hash);
    while (slot->is_used && !(slot->key == hash && (trusts_hash || is_same_row(lookup, row, slot->number))))
        slot = slots_next(table, slot);
    return slot;
}

/* A NULL has the same hash as some value, so equal hashes prove equal rows only while neither the set nor the batch has
 * a NULL.
 */
static bool can_trust_hash(const RowSet *set, const Vector *rows)
{
    return set->hash_is_key && !vector_null_count(innermost(rows));
}

static Status lookup_init(RowLookup *lookup, const RowSet *set, const Vector *rows, Arena *scratch, Error *error)
{
    *lookup = (RowLookup){.set = set, .rows = rows};
    ALLOC(lookup->hashes, rows->count, scratch, error);
    ALLOC_RAW(lookup->new_rows, rows->count, scratch, error);
    vector_hash(rows, lookup->hashes);
    return STATUS_OK;
}

static Status add_rows(RowSet *set, const Vector *rows, uint32_t *ids, Arena *scratch, Error *error)
{
    RowLookup lookup;
    TRY(lookup_init(&lookup, set, rows, scratch, error));
    set->hash_is_key = can_trust_hash(set, rows);
    for (size_t row = 0; row < rows->count; row++) {
        Slot *slot = find_slot(&lookup, row, set->hash_is_key);
        if (slot->is_used) {
            ids[row] = slot->number;
            continue;
        }
        ids[row] = (uint32_t)(set->count + lookup.new_count);
        *slot = (Slot){.key = lookup.hashes[row], .number = ids[row], .is_used = true};
        lookup.new_rows[lookup.new_count++] = (uint32_t)row;
        TRY(slots_reserve(&set->table, set->count + lookup.new_count + 1, error));
    }
    if (!lookup.new_count)
        return STATUS_OK;
    Vector chunk;
    TRY(vector_take(&chunk, rows, lookup.new_rows, lookup.new_count, scratch, error));
    TRY(vector_clone(&chunk, &chunk, set->arena, error));
    PUSH(set->chunk_starts, set->arena, error, (uint32_t)set->count);
    PUSH(set->chunks, set->arena, error, chunk);
    set->count += lookup.new_count;
    return STATUS_OK;
}

Status row_set_add(RowSet *set, const Vector *rows, uint32_t *ids, Error *error)
{
    Arena scratch = arena_on(set->arena->budget);
    Vector typed = *rows;
    typed.type = set->type; /* the batch's own type may not last as long as its clone */
    Status status = add_rows(set, &typed, ids, &scratch, error);
    arena_release(&scratch);
    return status;
}

Status row_set_find(const RowSet *set, const Vector *rows, uint32_t *ids, Error *error)
{
    Arena scratch = arena_on(set->arena->budget);
    RowLookup lookup;
    Status status = lookup_init(&lookup, set, rows, &scratch, error);
    bool trusts_hash = can_trust_hash(set, rows);
    for (size_t row = 0; !status && row < rows->count; row++) {
        const Slot *slot = find_slot(&lookup, row, trusts_hash);
        ids[row] = slot->is_used ? slot->number : NO_ROW;
    }
    arena_release(&scratch);
    return status;
}

Status row_set_rows(const RowSet *set, Vector *out, Arena *arena, Error *error)
{
    return vector_concat(out, set->type, set->chunks.items, set->chunks.count, arena, error);
}
