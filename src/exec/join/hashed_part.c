/* Each step is a parallel loop: the fragments are loaded, each column is put together from them, the keys are computed
 * slice by slice, and each key column is put together from the slices. table.h then hashes those.
 */
#include "exec/join/hashed_part.h"

#include "base/reservation.h"

enum { LEAST_JOIN_BYTES = 4 << 20 };
#define MOST_JOIN_BYTES ((uint64_t)(64 * GIB)) /* it keeps a hash table under 2^31 rows */

typedef struct {
    const HashJoin *join;
    JoinPart part;
    HashedPart *hashed;
    Arena *arenas, *scratches; /* for each lane */
    Vector *fragments;
    size_t slice_count;
    KeyedRows *slices;
    Vector keys;
} Hashing;

JoinPart join_part_of(const Buckets *buckets, size_t low, size_t high, size_t side)
{
    return (JoinPart){.buckets = buckets,
                      .first = buckets_first_fragment(buckets, low),
                      .end = buckets_first_fragment(buckets, high),
                      .side = side};
}

/* Without what strings and lists point to. */
static size_t flat_row_bytes(const Type *type)
{
    size_t size_bytes = 1 + (type_is_nested(type) ? sizeof(uint32_t) : type_width(type));
    for (size_t i = 0; i < type->field_count; i++)
        size_bytes += flat_row_bytes(type->fields[i].type);
    return size_bytes;
}

/* For each row. A key is held in its slice and whole. */
static size_t hashing_bytes(const HashJoin *join)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < join->alternative_count; i++)
        size_bytes += hashing_bytes(&join->alternatives[i]);
    return size_bytes ? size_bytes : 2 * (flat_row_bytes(join->key_type) + sizeof(int64_t)) + JOIN_TABLE_ROW_BYTES;
}

/* A fragment that was spilled is held both as it was read and unpacked. */
uint64_t join_part_bytes(const HashJoin *join, JoinPart part)
{
    size_t row_bytes = flat_row_bytes(join->sides[part.side].schema) + hashing_bytes(join);
    uint64_t size_bytes =
        (part.end - part.first) * (buckets_schema(part.buckets)->field_count + 1) * 2 * sizeof(Vector);
    for (size_t i = part.first; i < part.end; i++) {
        FragmentSize size = buckets_fragment_size(part.buckets, i);
        size_bytes += 2 * size.size_bytes + size.row_count * row_bytes;
    }
    return size_bytes;
}

JoinPart join_part_take(const HashJoin *join, JoinPart *rest, size_t size_bytes)
{
    JoinPart taken = *rest, one = *rest;
    for (uint64_t taken_bytes = 0; rest->first < rest->end && taken_bytes < size_bytes; rest->first++) {
        one.first = rest->first;
        one.end = rest->first + 1;
        taken_bytes += join_part_bytes(join, one);
    }
    taken.end = rest->first;
    return taken;
}

Status join_part_reserve(size_t *out_bytes, const HashJoin *join, JoinPart part, Arena *arena, Error *error)
{
    uint64_t whole_bytes = join_part_bytes(join, part), wanted_bytes = MIN(whole_bytes, MOST_JOIN_BYTES);
    Reservation *memory = NULL;
    TRY(reservation_new(&memory, arena, error));
    *out_bytes = reservation_share(memory, MIN(wanted_bytes, LEAST_JOIN_BYTES), wanted_bytes);
    return STATUS_OK;
}

static Status load_fragment(void *context, size_t item, size_t lane, Error *error)
{
    const Hashing *hashing = context;
    return buckets_load(hashing->part.buckets, hashing->part.first + item, &hashing->fragments[item],
                        &hashing->arenas[lane], error);
}

static Status join_column(void *context, size_t column, size_t lane, Error *error)
{
    const Hashing *hashing = context;
    const Vector *rows = &hashing->hashed->rows;
    size_t count = hashing->part.end - hashing->part.first;
    size_t stored = hashing->part.stored_as ? hashing->part.stored_as[column] : column;
    Vector *out = &rows->children[column], *parts = NULL;
    if (stored == ROW_NUMBER_COLUMN) {
        TRY(vector_init(out, type_of(TYPE_LONG), rows->count, &hashing->arenas[lane], error));
        for (size_t i = 0; i < rows->count; i++)
            out->int64s[i] = (int64_t)i;
        return STATUS_OK;
    }
    arena_release(&hashing->scratches[lane]);
    ALLOC_RAW(parts, count, &hashing->scratches[lane], error);
    for (size_t i = 0; i < count; i++)
        parts[i] = hashing->fragments[i].children[stored];
    return vector_concat(out, rows->type->fields[column].type, parts, count, &hashing->arenas[lane], error);
}

static Status compute_keys(void *context, size_t slice, size_t lane, Error *error)
{
    const Hashing *hashing = context;
    const Vector *rows = &hashing->hashed->rows;
    Arena *arena = &hashing->arenas[lane];
    size_t start = slice * BATCH_ROWS;
    Vector batch = {.type = rows->type, .count = MIN(rows->count - start, BATCH_ROWS)};
    ALLOC(batch.children, rows->type->field_count, arena, error);
    for (size_t i = 0; i < rows->type->field_count; i++)
        if (hashing->join->sides[hashing->part.side].is_keyed[i])
            TRY(vector_slice(&batch.children[i], &rows->children[i], start, batch.count, arena, error));
    return join_keyed_rows(&hashing->slices[slice], hashing->join, hashing->part.side, &batch, arena, error);
}

/* The item after the last key lists the places. */
static Status join_key(void *context, size_t key, size_t lane, Error *error)
{
    const Hashing *hashing = context;
    if (key == hashing->keys.type->field_count) {
        uint32_t *place = hashing->hashed->places;
        for (size_t slice = 0; slice < hashing->slice_count; slice++)
            for (size_t i = 0; i < hashing->slices[slice].keys.count; i++)
                *place++ = (uint32_t)(slice * BATCH_ROWS) + hashing->slices[slice].rows[i];
        return STATUS_OK;
    }
    Vector *parts;
    ALLOC_RAW(parts, hashing->slice_count, &hashing->scratches[lane], error);
    for (size_t slice = 0; slice < hashing->slice_count; slice++)
        parts[slice] = hashing->slices[slice].keys.children[key];
    return vector_concat(&hashing->keys.children[key], hashing->keys.type->fields[key].type, parts,
                         hashing->slice_count, &hashing->arenas[lane], error);
}

static Status load_rows(Hashing *hashing, Pool *pool, Arena *arena, Error *error)
{
    JoinPart part = hashing->part;
    Vector *rows = &hashing->hashed->rows;
    uint64_t size_bytes = 0;
    *rows = (Vector){.type = hashing->join->sides[part.side].schema};
    for (size_t i = part.first; i < part.end; i++) {
        FragmentSize size = buckets_fragment_size(part.buckets, i);
        rows->count += size.row_count;
        size_bytes += size.size_bytes;
    }
    hashing->hashed->row_bytes = size_bytes / MAX(rows->count, 1) + 1;
    ALLOC(rows->children, rows->type->field_count, arena, error);
    ALLOC(hashing->fragments, part.end - part.first, arena, error);
    TRY(pool_run(pool, part.end - part.first, 0, load_fragment, hashing, error));
    return pool_run(pool, rows->type->field_count, 0, join_column, hashing, error);
}

/* It loads the rows too, if the part has buckets. */
static Status hash_part(HashedPart *out, const HashJoin *join, JoinPart part, Arena *arena, Error *error)
{
    Pool *pool = join->runtime->pool;
    Hashing hashing = {.join = join, .part = part, .hashed = out, .keys.type = join->key_type};
    TRY(arena_children(&hashing.arenas, pool_thread_count(pool), arena, error));
    TRY(arena_children(&hashing.scratches, pool_thread_count(pool), arena, error));
    if (part.buckets)
        TRY(load_rows(&hashing, pool, arena, error));
    hashing.slice_count = DIV_UP(out->rows.count, BATCH_ROWS);
    ALLOC(hashing.slices, hashing.slice_count, arena, error);
    TRY(pool_run(pool, hashing.slice_count, 0, compute_keys, &hashing, error));
    for (size_t slice = 0; slice < hashing.slice_count; slice++)
        out->entry_count += hashing.slices[slice].keys.count;
    hashing.keys.count = out->entry_count;
    ALLOC(hashing.keys.children, join->key_type->field_count, arena, error);
    ALLOC_RAW(out->places, out->entry_count, arena, error);
    TRY(pool_run(pool, join->key_type->field_count + 1, 0, join_key, &hashing, error));
    return join_table_build(&out->table, &hashing.keys, join->runtime, arena, error);
}

Status join_part_hash(HashedPart *out, const HashJoin *join, JoinPart part, Arena *arena, Error *error)
{
    *out = (HashedPart){.side = part.side};
    return hash_part(out, join, part, arena, error);
}

Status join_part_rehash(HashedPart *out, const HashJoin *join, const HashedPart *loaded, Arena *arena, Error *error)
{
    *out = (HashedPart){.side = loaded->side, .rows = loaded->rows, .row_bytes = loaded->row_bytes};
    return hash_part(out, join, (JoinPart){.side = loaded->side}, arena, error);
}
