#include "exec/join/keys.h"

/* The AND of the terms, with its columns at `places`; NULL for none. */
static Status place_all(const BoundExpr **out, BoundList terms, const size_t *places, Arena *arena, Error *error)
{
    *out = NULL;
    if (!terms.count)
        return STATUS_OK;
    TRY(bound_all_of(out, terms.items, terms.count, arena, error));
    return bound_remap(out, *out, places, arena, error);
}

static Status init_input(JoinInput *out, const JoinCondition *condition, size_t side, const Type *layout,
                         const bool *has, Arena *arena, Error *error)
{
    FieldList fields = {0};
    size_t *places;
    ALLOC(places, layout->field_count, arena, error);
    for (size_t i = 0; i < layout->field_count; i++) {
        places[i] = fields.count;
        if (has[i])
            PUSH(fields, arena, error, layout->fields[i]);
    }
    TRY(type_struct(&out->schema, fields.items, fields.count, arena, error));
    ALLOC(out->is_keyed, fields.count, arena, error);
    ALLOC(out->keys, MAX(condition->keys.count, 1), arena, error);
    TRY(place_all(&out->filter, condition->of_side[side], places, arena, error));
    if (out->filter)
        bound_mark_columns(out->filter, out->is_keyed);
    for (size_t i = 0; i < condition->keys.count; i++) {
        TRY(bound_remap(&out->keys[i], condition->keys.items[i].sides[side], places, arena, error));
        bound_mark_columns(out->keys[i], out->is_keyed);
    }
    return condition->keys.count ? STATUS_OK : bound_literal(out->keys, type_of(TYPE_INT), (Value){0}, arena, error);
}

static Status init_tests(HashJoin *join, const Type *layout, const bool *const has[2], Arena *arena, Error *error)
{
    size_t *places, count = 0;
    bool *is_tested;
    ALLOC(places, layout->field_count, arena, error);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < layout->field_count; i++)
            if (has[side][i])
                places[i] = count++;
    ALLOC(is_tested, count, arena, error);
    TRY(place_all(&join->of_both, join->condition->of_both, places, arena, error));
    if (join->of_both)
        bound_mark_columns(join->of_both, is_tested);
    join->sides[LEFT_SIDE].is_tested = is_tested;
    join->sides[RIGHT_SIDE].is_tested = is_tested + join->sides[LEFT_SIDE].schema->field_count;
    return STATUS_OK;
}

Status hash_join_init(HashJoin *out, const JoinCondition *condition, const Type *layout, const bool *const has[2],
                      Runtime *runtime, Arena *arena, Error *error)
{
    FieldList keys = {0};
    *out = (HashJoin){.condition = condition, .runtime = runtime};
    for (size_t side = 0; side < 2; side++)
        TRY(init_input(&out->sides[side], condition, side, layout, has[side], arena, error));
    for (size_t i = 0; i < MAX(condition->keys.count, 1); i++)
        PUSH(keys, arena, error, (Field){.name = "", .type = bound_type(out->sides->keys[i]), .nullable = true});
    TRY(type_struct(&out->key_type, keys.items, keys.count, arena, error));
    return init_tests(out, layout, has, arena, error);
}

/* Takes some rows of the `chosen` columns into `columns`, and leaves the others alone. */
static Status take_columns(Vector *columns, const Vector *batch, const bool *chosen, const uint32_t *rows, size_t count,
                           Arena *arena, Error *error)
{
    for (size_t i = 0; i < batch->type->field_count; i++)
        if (chosen[i])
            TRY(vector_take(&columns[i], &batch->children[i], rows, count, arena, error));
    return STATUS_OK;
}

/* Moves the rows whose byte in `keep` is 1 to the front, and counts them. */
static size_t keep_rows(uint32_t *rows, size_t count, const uint8_t *keep)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        rows[kept] = rows[i];
        kept += keep[i];
    }
    return kept;
}

Status join_keyed_rows(KeyedRows *out, const HashJoin *join, size_t side, const Vector *batch, Arena *arena,
                       Error *error)
{
    const JoinInput *input = &join->sides[side];
    Vector passed = *batch;
    uint8_t *keep = NULL;
    ALLOC_RAW(out->rows, batch->count, arena, error);
    for (uint32_t row = 0; row < batch->count; row++)
        out->rows[row] = row;
    if (input->filter) {
        TRY(bound_select(&keep, input->filter, batch, (BatchPlace){0}, arena, error));
        passed.count = keep_rows(out->rows, batch->count, keep);
        keep = NULL;
    }
    if (passed.count < batch->count) {
        ALLOC(passed.children, batch->type->field_count, arena, error);
        TRY(take_columns(passed.children, batch, input->is_keyed, out->rows, passed.count, arena, error));
    }
    out->keys = (Vector){.type = join->key_type, .count = passed.count};
    ALLOC(out->keys.children, join->key_type->field_count, arena, error);
    for (size_t i = 0; i < join->key_type->field_count; i++) {
        Vector *values = &out->keys.children[i];
        TRY(bound_evaluate(values, input->keys[i], &passed, (BatchPlace){0}, arena, error));
        if (!values->nulls || !join->condition->keys.count || join->condition->keys.items[i].null_matches)
            continue;
        if (!keep) {
            ALLOC_RAW(keep, passed.count, arena, error);
            memset(keep, 1, passed.count);
        }
        for (size_t row = 0; row < passed.count; row++)
            keep[row] &= values->nulls[row] ^ 1;
    }
    if (!keep || keep_rows(out->rows, passed.count, keep) == passed.count)
        return STATUS_OK;
    return vector_filter(&out->keys, &out->keys, keep, arena, error);
}

bool join_keys_can_fail(const HashJoin *join, size_t side)
{
    const JoinInput *input = &join->sides[side];
    bool can_fail = input->filter && bound_can_fail(input->filter);
    for (size_t i = 0; i < join->key_type->field_count; i++)
        can_fail |= bound_can_fail(input->keys[i]);
    return can_fail;
}

typedef struct {
    const HashJoin *join;
    size_t side;
} TriedSide;

static Status try_batch(void *context, SourceBatch *batch, Error *error)
{
    const TriedSide *trial = context;
    KeyedRows unused;
    return join_keyed_rows(&unused, trial->join, trial->side, &batch->rows, batch->arena, error);
}

Status join_try_keys(const HashJoin *join, size_t side, Source *rows, Error *error)
{
    TriedSide trial = {.join = join, .side = side};
    return source_visit(rows, (SourceVisitor){.visit = try_batch, .context = &trial, .allow_coded = true},
                        join->runtime, error);
}

Status join_test_pairs(uint8_t **holds, const HashJoin *join, const RowPairs *pairs, Arena *arena, Error *error)
{
    size_t left_count = join->sides[LEFT_SIDE].schema->field_count;
    Vector both = {.count = pairs->count};
    TRY(runtime_check(join->runtime, error));
    ALLOC(both.children, left_count + join->sides[RIGHT_SIDE].schema->field_count, arena, error);
    for (size_t side = 0; side < 2; side++)
        TRY(take_columns(both.children + side * left_count, pairs->batches[side], join->sides[side].is_tested,
                         pairs->rows[side], pairs->count, arena, error));
    return bound_select(holds, join->of_both, &both, (BatchPlace){0}, arena, error);
}
