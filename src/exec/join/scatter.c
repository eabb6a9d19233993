#include "exec/join/scatter.h"

#include "base/hash.h"
#include "column/order.h"
#include "column/row_set.h"

enum { BUCKETS_PER_PART = 2, MAX_BUCKETS = 4096 };

typedef struct {
    const HashJoin *join;
    JoinScatter how;
    Buckets *buckets;
} Scatterer;

size_t join_bucket_count(uint64_t whole_bytes, size_t part_bytes)
{
    return MIN(DIV_UP(whole_bytes, part_bytes) * BUCKETS_PER_PART, MAX_BUCKETS);
}

static Status drop_repeats(KeyedRows *keyed, Arena *arena, Error *error)
{
    RowSet *seen = NULL;
    uint32_t *ids = NULL, count = 0;
    ALLOC_RAW(ids, keyed->keys.count, arena, error);
    TRY(row_set_new(&seen, keyed->keys.type, arena, error));
    TRY(row_set_add(seen, &keyed->keys, ids, error));
    for (uint32_t row = 0; row < keyed->keys.count; row++) {
        if (ids[row] == count) {
            keyed->rows[count] = keyed->rows[row];
            ids[count++] = row;
        }
    }
    return vector_take(&keyed->keys, &keyed->keys, ids, count, arena, error);
}

static Status scatter_batch(void *context, SourceBatch *batch, Error *error)
{
    const Scatterer *self = context;
    JoinScatter how = self->how;
    KeyedRows keyed;
    uint64_t *hashes = NULL;
    uint32_t *buckets = NULL;
    TRY(join_keyed_rows(&keyed, self->join, how.side, &batch->rows, batch->arena, error));
    if (how.drops_repeats)
        TRY(drop_repeats(&keyed, batch->arena, error));
    size_t count = keyed.keys.count;
    if (!how.keeps_keyless && count < batch->rows.count)
        TRY(vector_take(&batch->rows, &batch->rows, keyed.rows, count, batch->arena, error));
    ALLOC(hashes, count, batch->arena, error);
    ALLOC_RAW(buckets, batch->rows.count, batch->arena, error);
    for (size_t i = 0; count < batch->rows.count && i < batch->rows.count; i++)
        buckets[i] = (uint32_t)(how.bucket_count + how.side);
    vector_hash(&keyed.keys, hashes);
    for (size_t i = 0; i < count; i++)
        buckets[how.keeps_keyless ? keyed.rows[i] : i] =
            (uint32_t)((hash_word(hashes[i]) >> 32) * how.bucket_count >> 32);
    return buckets_scatter(self->buckets, batch, buckets, error);
}

Status join_scatter(Buckets **out, const HashJoin *join, JoinScatter how, Source *rows, Arena *arena, Error *error)
{
    ASSERT(!(how.drops_repeats && how.keeps_keyless));
    Scatterer self = {.join = join, .how = how};
    TRY(buckets_new(&self.buckets, join->sides[how.side].schema, how.memory_bytes, join->runtime, arena, error));
    TRY(source_visit(rows, (SourceVisitor){.visit = scatter_batch, .context = &self, .allow_coded = true},
                     join->runtime, error));
    *out = self.buckets;
    return buckets_seal(*out, error);
}
