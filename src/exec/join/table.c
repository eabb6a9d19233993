/* The table is divided into regions by hash, so that threads can fill it without locks, and each works within its
 * cache. Building takes three parallel loops:
 *
 * 1. Each slice of the keys is hashed, and counts its rows for each region.
 * 2. Each slice lists its rows under their regions, at places that the counts have set aside for it.
 * 3. Each region puts its rows into its own slots, by linear probing. A slot holds one key, and the rows with that key
 *    are chained.
 *
 * Most of the rows that a MERGE looks up have no match. So each key also sets one bit in a sieve, which is a sixteenth
 * of the slots' size, and turns away nearly all other keys without a branch that could be mispredicted.
 *
 * The result doesn't depend on the number of threads.
 */
#include "exec/join/table.h"

#include "base/hash.h"
#include "column/order.h"

enum { REGION_ROWS = 1 << 14, MOST_REGIONS = 1024, LOOKAHEAD_ROWS = 16, SPARE_SIEVE_WORDS = 256 };
/* A larger table's sieve would not stay in the cache. */
enum { MOST_SIEVED_ROWS = 1 << 19 };

typedef struct {
    uint64_t hash;
    uint32_t first_row; /* NO_ROW in a free slot */
} KeySlot;

struct JoinTable {
    Vector keys;
    size_t region_count;
    uint32_t *region_starts; /* the rows in the regions before each; one more entry ends the last */
    KeySlot *slots;          /* a region has two for each of its rows, and one more */
    uint16_t *sieve;         /* a region has a word for each of its rows, and SPARE_SIEVE_WORDS more; or NULL */
    uint32_t *next_rows;
    bool hash_is_key;
};

typedef struct {
    JoinTable *table;
    Runtime *runtime;
    uint64_t *hashes;
    uint32_t *places; /* for each slice and region: first its count of rows, and then its next place in `listed` */
    uint32_t *listed;
} Building;

/* Different values of at most 64 bits always have different hashes, but a NULL has the hash of some value. */
static bool is_told_by_hash(const Vector *keys)
{
    while (keys->type->id == TYPE_STRUCT && keys->type->field_count == 1)
        keys = &keys->children[0];
    return type_orders_by_word(keys->type) && !vector_null_count(keys);
}

/* The hashes are mixed once more, because a caller may have chosen the table's rows by theirs. */
static void hash_keys(const Vector *keys, uint64_t *hashes)
{
    memset(hashes, 0, keys->count * sizeof *hashes);
    vector_hash(keys, hashes);
    for (size_t i = 0; i < keys->count; i++)
        hashes[i] = hash_combine(0, hashes[i]);
}

static size_t region_of(const JoinTable *table, uint64_t hash)
{
    return (hash >> 32) * table->region_count >> 32;
}

static KeySlot *region_slots(const JoinTable *table, size_t region)
{
    return table->slots + 2 * (size_t)table->region_starts[region] + region;
}

static KeySlot *first_slot(const JoinTable *table, uint64_t hash)
{
    size_t region = region_of(table, hash);
    KeySlot *start = region_slots(table, region);
    return start + ((hash & UINT32_MAX) * (size_t)(region_slots(table, region + 1) - start) >> 32);
}

static inline uint16_t *sieve_word(const JoinTable *table, uint64_t hash)
{
    size_t region = region_of(table, hash), start = table->region_starts[region];
    size_t count = table->region_starts[region + 1] - start + SPARE_SIEVE_WORDS;
    return table->sieve + start + region * SPARE_SIEVE_WORDS + ((hash & UINT32_MAX) * count >> 32);
}

static inline uint16_t sieve_bit(uint64_t hash)
{
    return (uint16_t)(1U << (hash >> 32 & 15));
}

/* The slot of keys[row], or the free one where it belongs. */
static KeySlot *find_slot(const JoinTable *table, const Vector *keys, size_t row, uint64_t hash, bool trusts_hash)
{
    KeySlot *slot = first_slot(table, hash);
    size_t region = region_of(table, hash);
    while (slot->first_row != NO_ROW &&
           !(slot->hash == hash && (trusts_hash || !vector_compare(keys, row, &table->keys, slot->first_row))))
        if (++slot == region_slots(table, region + 1))
            slot = region_slots(table, region);
    return slot;
}

static Status count_slice(void *context, size_t slice, size_t lane, Error *error)
{
    (void)lane;
    const Building *building = context;
    const JoinTable *table = building->table;
    size_t start = slice * BATCH_ROWS, count = MIN(table->keys.count - start, BATCH_ROWS);
    Arena scratch = arena_on(building->runtime->budget);
    Vector keys;
    Status status = vector_slice(&keys, &table->keys, start, count, &scratch, error);
    if (!status)
        hash_keys(&keys, building->hashes + start);
    arena_release(&scratch);
    TRY(status);
    for (size_t row = start; row < start + count; row++)
        building->places[slice * table->region_count + region_of(table, building->hashes[row])]++;
    return runtime_check(building->runtime, error);
}

static Status list_slice(void *context, size_t slice, size_t lane, Error *error)
{
    (void)lane;
    const Building *building = context;
    const JoinTable *table = building->table;
    uint32_t *places = building->places + slice * table->region_count;
    for (size_t row = slice * BATCH_ROWS; row < MIN((slice + 1) * BATCH_ROWS, table->keys.count); row++)
        building->listed[places[region_of(table, building->hashes[row])]++] = (uint32_t)row;
    return runtime_check(building->runtime, error);
}

static Status fill_region(void *context, size_t region, size_t lane, Error *error)
{
    (void)lane;
    const Building *building = context;
    const JoinTable *table = building->table;
    KeySlot *slots = region_slots(table, region);
    memset(slots, 0xff, (size_t)(region_slots(table, region + 1) - slots) * sizeof *slots);
    for (size_t i = table->region_starts[region + 1]; i-- > table->region_starts[region];) {
        uint32_t row = building->listed[i];
        KeySlot *slot = find_slot(table, &table->keys, row, building->hashes[row], table->hash_is_key);
        if (table->sieve)
            *sieve_word(table, building->hashes[row]) |= sieve_bit(building->hashes[row]);
        table->next_rows[row] = slot->first_row;
        *slot = (KeySlot){.hash = building->hashes[row], .first_row = row};
    }
    return runtime_check(building->runtime, error);
}

static Status fill_table(JoinTable *table, Runtime *runtime, Arena *scratch, Error *error)
{
    size_t slice_count = DIV_UP(table->keys.count, BATCH_ROWS);
    Building building = {.table = table, .runtime = runtime};
    ALLOC_RAW(building.hashes, table->keys.count, scratch, error);
    ALLOC_RAW(building.listed, table->keys.count, scratch, error);
    ALLOC(building.places, slice_count * table->region_count, scratch, error);
    TRY(pool_run(runtime->pool, slice_count, 0, count_slice, &building, error));
    uint32_t total = 0;
    for (size_t region = 0; region < table->region_count; region++) {
        for (size_t slice = 0; slice < slice_count; slice++) {
            uint32_t *place = &building.places[slice * table->region_count + region], count = *place;
            *place = total;
            total += count;
        }
        table->region_starts[region + 1] = total;
    }
    TRY(pool_run(runtime->pool, slice_count, 0, list_slice, &building, error));
    return pool_run(runtime->pool, table->region_count, 0, fill_region, &building, error);
}

Status join_table_build(JoinTable **out, const Vector *keys, Runtime *runtime, Arena *arena, Error *error)
{
    ASSERT(keys->count <= INT32_MAX);
    JoinTable *table = NULL;
    ALLOC(table, 1, arena, error);
    *table = (JoinTable){.keys = *keys,
                         .region_count = CLAMP(keys->count / REGION_ROWS, 1, MOST_REGIONS),
                         .hash_is_key = is_told_by_hash(keys)};
    *out = table;
    ALLOC(table->region_starts, table->region_count + 1, arena, error);
    ALLOC_RAW(table->slots, 2 * keys->count + table->region_count, arena, error);
    if (keys->count <= MOST_SIEVED_ROWS)
        ALLOC(table->sieve, keys->count + table->region_count * SPARE_SIEVE_WORDS, arena, error);
    ALLOC_RAW(table->next_rows, keys->count, arena, error);
    Arena scratch = arena_on(runtime->budget);
    Status status = fill_table(table, runtime, &scratch, error);
    arena_release(&scratch);
    return status;
}

Status join_table_find(uint32_t **first_rows, const JoinTable *table, const Vector *keys, Arena *arena, Error *error)
{
    uint64_t *hashes = NULL;
    ALLOC_RAW(hashes, keys->count, arena, error);
    uint32_t *passed = NULL;
    size_t passed_count = 0;
    ALLOC_RAW(passed, keys->count, arena, error);
    ALLOC_RAW(*first_rows, keys->count, arena, error);
    hash_keys(keys, hashes);
    for (size_t row = 0; row < keys->count; row++) {
        (*first_rows)[row] = NO_ROW;
        passed[passed_count] = (uint32_t)row;
        passed_count += !table->sieve || (*sieve_word(table, hashes[row]) & sieve_bit(hashes[row]));
    }
    bool trusts_hash = table->hash_is_key && is_told_by_hash(keys);
    for (size_t i = 0; i < passed_count; i++) {
        size_t row = passed[i];
        if (i + LOOKAHEAD_ROWS < passed_count)
            __builtin_prefetch(first_slot(table, hashes[passed[i + LOOKAHEAD_ROWS]]));
        (*first_rows)[row] = find_slot(table, keys, row, hashes[row], trusts_hash)->first_row;
    }
    return STATUS_OK;
}

const uint32_t *join_table_next_rows(const JoinTable *table)
{
    return table->next_rows;
}
