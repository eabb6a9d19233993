/* The rows are read in parallel. Each lane keeps the least and the greatest of each key. The distinct values go into
 * shared sets, but only until those are full, so the turns that threads take at them don't grow with the rows.
 */
#include "exec/join/key_filter.h"

#include "base/reservation.h"
#include "column/order.h"
#include "column/row_set.h"

/* An IN list takes about SET_COPIES times the memory of the set that it is made from, while it is being made. */
enum { SET_COPIES = 4, LEAST_FILTER_BYTES = 1 << 20, MOST_FILTER_BYTES = 512 << 20 };

typedef struct {
    RowSet *values; /* NULL once they are too many */
    Arena *arena;   /* theirs */
} KeyValues;

typedef struct {
    Vector ends[2]; /* the least and the greatest, if any isn't NULL */
    bool has_null;
} KeyEnds;

typedef struct {
    const HashJoin *join;
    size_t side;
    KeyEnds *ranges; /* for each lane and key */
    Arena *arenas;   /* for each lane */
    size_t key_bytes;
    pthread_mutex_t lock; /* guards what follows */
    KeyValues *keys;
    KeyValues together; /* of several keys, as a struct */
} JoinKeySummary;

static Status widen_ends(KeyEnds *key, const Vector *values, Arena *arena, Error *error)
{
    for (int end = 0, sign = -1; end < 2; end++, sign = 1) {
        const Vector *best = key->ends[end].count ? &key->ends[end] : NULL;
        size_t best_row = 0;
        for (size_t row = 0; row < values->count; row++) {
            key->has_null |= vector_is_null(values, row);
            if (!vector_is_null(values, row) &&
                (!best || vector_compare(values, row, best, best_row) * (int64_t)sign > 0)) {
                best = values;
                best_row = row;
            }
        }
        if (best != values)
            continue;
        TRY(vector_slice(&key->ends[end], values, best_row, 1, arena, error));
        TRY(vector_clone(&key->ends[end], &key->ends[end], arena, error));
    }
    return STATUS_OK;
}

static Status add_values(KeyValues *key, const Vector *values, uint32_t *ids, size_t most_bytes, Error *error)
{
    enum { SLOT_BYTES = 64 }; /* what a value takes in the sets, beyond itself */
    if (key->values)
        TRY(row_set_add(key->values, values, ids, error));
    if (key->values && key->arena->size_bytes + row_set_count(key->values) * SLOT_BYTES > most_bytes) {
        arena_release(key->arena);
        key->values = NULL;
    }
    return STATUS_OK;
}

static Status summarize_batch(void *context, SourceBatch *batch, Error *error)
{
    enum { TOGETHER_BYTES = 4 << 20 }; /* more rows than fit in this leave hardly a page without one */
    JoinKeySummary *summary = context;
    KeyedRows keyed;
    uint32_t *ids = NULL;
    TRY(join_keyed_rows(&keyed, summary->join, summary->side, &batch->rows, batch->arena, error));
    Vector keys = keyed.keys;
    ALLOC_RAW(ids, keys.count, batch->arena, error);
    size_t count = summary->join->condition->keys.count;
    for (size_t i = 0; i < count; i++)
        TRY(widen_ends(&summary->ranges[batch->lane * count + i], &keys.children[i], &summary->arenas[batch->lane],
                       error));
    pthread_mutex_lock(&summary->lock);
    Status status = add_values(&summary->together, &keys, ids, MIN(summary->key_bytes, TOGETHER_BYTES), error);
    for (size_t i = 0; !status && i < count; i++)
        status = add_values(&summary->keys[i], &keys.children[i], ids, summary->key_bytes, error);
    pthread_mutex_unlock(&summary->lock);
    return status;
}

/* `value IN` the set's rows. The set is freed. */
static Status in_values(const BoundExpr **out, const BoundExpr *value, KeyValues *key, Arena *arena, Error *error)
{
    Vector rows;
    TRY(row_set_rows(key->values, &rows, key->arena, error));
    TRY(vector_clone(&rows, &rows, arena, error));
    arena_release(key->arena);
    key->values = NULL;
    return bound_in(out, value, rows, arena, error);
}

/* A page may hold one row's first key and another's second. Only the keys taken together rule that page out. */
static Status together_predicate(const BoundExpr **out, const JoinCondition *condition, size_t side, KeyValues *keys,
                                 Arena *arena, Error *error)
{
    const BoundExpr **args, *row = NULL;
    ALLOC(args, 2 * condition->keys.count, arena, error);
    for (size_t i = 0; i < condition->keys.count; i++) {
        TRY(bound_literal(&args[2 * i], type_of(TYPE_STRING), (Value){.text = text_of("")}, arena, error));
        args[2 * i + 1] = condition->keys.items[i].sides[side];
    }
    TRY(bound_call(&row, "named_struct", args, 2 * condition->keys.count, arena, error));
    return in_values(out, row, keys, arena, error);
}

/* The range of one key over all the lanes. */
static Status whole_range(KeyEnds *out, const JoinKeySummary *summary, size_t key, size_t lane_count, Arena *arena,
                          Error *error)
{
    *out = (KeyEnds){0};
    for (size_t lane = 0; lane < lane_count; lane++) {
        const KeyEnds *own = &summary->ranges[lane * summary->join->condition->keys.count + key];
        out->has_null |= own->has_null;
        for (size_t end = 0; end < 2; end++)
            TRY(widen_ends(out, &own->ends[end], arena, error));
    }
    return STATUS_OK;
}

static Status key_predicate(const BoundExpr **out, const BoundExpr *key, KeyValues *values, const KeyEnds *range,
                            Arena *arena, Error *error)
{
    const BoundExpr *tests[2], *between[3] = {key};
    if (!range->ends[0].count) {
        TRY(bound_literal(&tests[0], type_of(TYPE_BOOLEAN), (Value){.integer = 0}, arena, error));
    } else if (values->values) {
        TRY(in_values(&tests[0], key, values, arena, error));
    } else {
        for (size_t end = 0; end < 2; end++)
            TRY(bound_constant(&between[end + 1], range->ends[end], arena, error));
        TRY(bound_call(&tests[0], "between", between, 3, arena, error));
    }
    TRY(bound_call(&tests[1], "isnull", &key, 1, arena, error));
    return bound_call(out, "or", tests, 1 + range->has_null, arena, error);
}

static Status key_values_init(KeyValues *out, const Type *type, Arena *arena, Error *error)
{
    TRY(arena_child(&out->arena, arena, error));
    return row_set_new(&out->values, type, out->arena, error);
}

static Status make_filter(BoundList *terms, JoinKeySummary summary, Source *rows, Arena *arena, Arena *scratch,
                          Error *error)
{
    const HashJoin *join = summary.join;
    size_t count = join->condition->keys.count, lane_count = pool_thread_count(join->runtime->pool);
    Reservation *memory = NULL;
    TRY(reservation_new(&memory, scratch, error));
    size_t shared_bytes = reservation_share(memory, LEAST_FILTER_BYTES, MOST_FILTER_BYTES) / SET_COPIES / count;
    summary.key_bytes = MIN(summary.key_bytes, shared_bytes);
    ALLOC(summary.keys, count, scratch, error);
    ALLOC(summary.ranges, lane_count * count, scratch, error);
    TRY(arena_children(&summary.arenas, lane_count, scratch, error));
    for (size_t i = 0; i < count; i++)
        TRY(key_values_init(&summary.keys[i], join->key_type->fields[i].type, scratch, error));
    if (count > 1)
        TRY(key_values_init(&summary.together, join->key_type, scratch, error));
    TRY(source_visit(rows, (SourceVisitor){.visit = summarize_batch, .context = &summary, .allow_coded = true},
                     join->runtime, error));
    const BoundExpr *term = NULL;
    for (size_t i = 0; i < count; i++) {
        KeyEnds range;
        TRY(whole_range(&range, &summary, i, lane_count, arena, error));
        TRY(key_predicate(&term, join->condition->keys.items[i].sides[!summary.side], &summary.keys[i], &range, arena,
                          error));
        PUSH(*terms, arena, error, term);
    }
    if (summary.together.values) {
        TRY(together_predicate(&term, join->condition, !summary.side, &summary.together, arena, error));
        PUSH(*terms, arena, error, term);
    }
    return STATUS_OK;
}

Status join_key_filter(BoundList *terms, const HashJoin *join, size_t side, Source *rows, size_t most_key_bytes,
                       Arena *arena, Error *error)
{
    if (!join->condition->keys.count)
        return STATUS_OK;
    Arena scratch = arena_on(arena->budget);
    JoinKeySummary summary = {
        .join = join, .side = side, .key_bytes = most_key_bytes, .lock = PTHREAD_MUTEX_INITIALIZER};
    Status status = make_filter(terms, summary, rows, arena, &scratch, error);
    arena_release(&scratch);
    return status;
}
