/* An accumulator is an array with one State of fixed size for each group. Functions that need the same kind of state
 * share a Fold: MIN of integers and BIT_OR both keep one integer, for example.
 *
 * Each fold has three steps, which are the sections of this file. Adding takes in a batch of rows. Merging takes in
 * another thread's accumulator. Finishing turns the states into a vector of results.
 */
#include <math.h>

#include "column/order.h"
#include "exec/aggregate_state.h"
#include "exec/row_pack.h"

enum { SUM_EXTRA_DIGITS = 10, AVG_EXTRA_DIGITS = 4 };

struct Accumulator {
    Aggregate aggregate;
    Fold fold;
    Arena *arena;
    Buffer *memory; /* of `states` */
    State *states;
    size_t count;
    Buffer *packing;
    VectorList collected;
    LIST_OF(uint32_t *) collected_groups;
    Vector lists; /* once sealed: what each group has collected */
};

Fold fold_of(const Aggregate *aggregate)
{
    AggregateKind kind = aggregate->kind;
    if (kind == AGGREGATE_COUNT)
        return FOLD_COUNT;
    if (kind == AGGREGATE_COLLECT)
        return FOLD_LIST;
    if (kind == AGGREGATE_SUM || kind == AGGREGATE_AVG)
        return type_is_floating(aggregate->input) ? FOLD_REAL_SUM : FOLD_EXACT_SUM;
    if (kind >= AGGREGATE_VAR_SAMP && kind <= AGGREGATE_STDDEV_POP)
        return FOLD_MOMENTS;
    Storage storage = type_storage(aggregate->input);
    bool is_word = (storage == STORAGE_INT32 || storage == STORAGE_INT64);
    return is_word && kind != AGGREGATE_FIRST && kind != AGGREGATE_LAST ? FOLD_INTEGER : FOLD_ROW;
}

bool aggregate_grows(const Aggregate *aggregate)
{
    Fold fold = fold_of(aggregate);
    return fold == FOLD_LIST ||
           (fold == FOLD_ROW && (type_is_nested(aggregate->input) || type_storage(aggregate->input) == STORAGE_TEXT));
}

Status aggregate_result_type(const Type **out, const Aggregate *aggregate, Arena *arena, Error *error)
{
    const Type *input = aggregate->input;
    Fold fold = fold_of(aggregate);
    bool is_sum = aggregate->kind == AGGREGATE_SUM;
    if (fold == FOLD_LIST)
        return type_array(out, input, false, arena, error);
    if (fold == FOLD_EXACT_SUM && input->id == TYPE_DECIMAL) {
        int precision = input->precision + (is_sum ? SUM_EXTRA_DIGITS : AVG_EXTRA_DIGITS);
        int scale = input->scale + (is_sum ? 0 : AVG_EXTRA_DIGITS);
        return type_decimal(out, MIN(precision, MAX_DECIMAL_PRECISION), MIN(scale, MAX_DECIMAL_PRECISION), arena,
                            error);
    }
    if (fold == FOLD_INTEGER || fold == FOLD_ROW)
        *out = aggregate->unwraps ? input->fields[input->field_count - 1].type : input;
    else
        *out = type_of(fold == FOLD_COUNT || (fold == FOLD_EXACT_SUM && is_sum) ? TYPE_LONG : TYPE_DOUBLE);
    return STATUS_OK;
}

Status accumulator_new(Accumulator **out, const Aggregate *aggregate, Arena *arena, Error *error)
{
    ALLOC(*out, 1, arena, error);
    **out = (Accumulator){.aggregate = *aggregate, .fold = fold_of(aggregate), .arena = arena};
    TRY(buffer_in(&(*out)->packing, arena, error));
    return buffer_in(&(*out)->memory, arena, error);
}

Status accumulator_grow(Accumulator *accumulator, size_t group_count, Error *error)
{
    if (group_count <= accumulator->count)
        return STATUS_OK;
    size_t extra_bytes = (group_count - accumulator->count) * sizeof(State);
    char *room = buffer_reserve(accumulator->memory, extra_bytes);
    NEED(room, accumulator->arena, error);
    memset(room, 0, extra_bytes);
    accumulator->memory->size += extra_bytes;
    accumulator->states = (State *)accumulator->memory->data;
    accumulator->count = group_count;
    return STATUS_OK;
}

Status aggregate_fail_overflow(const Aggregate *aggregate, Error *error)
{
    return FAIL_CLASS(error, STATUS_INVALID, "ARITHMETIC_OVERFLOW",
                      "the %s of these %s values overflows; cast them to double or to a wider decimal first",
                      aggregate->kind == AGGREGATE_SUM ? "sum" : "average", type_name(aggregate->input).text);
}

/* Adding */

/* Runs BODY with `state` and `row`, for each row that has a group and a value. */
#define FOR_EACH_VALUE(BODY)                                      \
    for (size_t row = 0; row < values->count; row++) {            \
        if (groups[row] == NO_ROW || vector_is_null(values, row)) \
            continue;                                             \
        ASSERT(groups[row] < self->count);                        \
        State *state = &self->states[groups[row]];                \
        BODY;                                                     \
        state->count++;                                           \
    }

static bool replaces(AggregateKind kind, const Vector *next, size_t next_row, const Vector *held, size_t held_row)
{
    if (kind == AGGREGATE_FIRST || kind == AGGREGATE_LAST)
        return kind == AGGREGATE_LAST;
    int order = vector_compare(next, next_row, held, held_row);
    return kind == AGGREGATE_MIN ? order < 0 : order > 0;
}

static Status keep_row(Accumulator *self, State *state, const Vector *values, size_t row, Error *error)
{
    Buffer *packing = self->packing;
    packing->size = 0;
    row_pack(values, row, packing);
    TRY(buffer_check(packing, error));
    if (!state->packed || packing->size > state->capacity) {
        size_t capacity = state->packed ? 2 * packing->size : packing->size;
        ALLOC_RAW(state->packed, capacity, self->arena, error);
        state->capacity = (uint32_t)MIN(capacity, UINT32_MAX);
    }
    copy_bytes(state->packed, packing->data, packing->size);
    return STATUS_OK;
}

/* Offers each group its candidate among `values`. The rows that the groups hold are unpacked together, to compare. */
static Status offer_candidates(Accumulator *self, const Vector *values, const uint32_t *groups, Arena *scratch,
                               Error *error)
{
    AggregateKind kind = self->aggregate.kind;
    const char **places;
    uint32_t *rivals;
    size_t count = 0;
    Vector held;
    ALLOC_RAW(places, values->count, scratch, error);
    ALLOC_RAW(rivals, values->count, scratch, error);
    for (uint32_t row = 0; row < values->count; row++) {
        if (groups[row] == NO_ROW || self->states[groups[row]].candidate != row + 1)
            continue;
        State *state = &self->states[groups[row]];
        state->candidate = 0;
        if (!state->packed || kind == AGGREGATE_LAST) {
            TRY(keep_row(self, state, values, row, error));
        } else if (kind != AGGREGATE_FIRST) {
            places[count] = state->packed;
            rivals[count++] = row;
        }
    }
    TRY(rows_unpack(&held, self->aggregate.input, places, count, scratch, error));
    for (size_t i = 0; i < count; i++)
        if (replaces(kind, values, rivals[i], &held, i))
            TRY(keep_row(self, &self->states[groups[rivals[i]]], values, rivals[i], error));
    return STATUS_OK;
}

/* For MIN, MAX, FIRST and LAST of any type. It finds each group's best row within the batch first, so that the value
 * kept from earlier batches is unpacked and compared only once for each group.
 */
static Status add_chosen_rows(Accumulator *self, const Vector *values, const uint32_t *groups, Arena *scratch,
                              Error *error)
{
    FOR_EACH_VALUE({
        if (!state->candidate || replaces(self->aggregate.kind, values, row, values, state->candidate - 1))
            state->candidate = (uint32_t)row + 1;
    })
    return offer_candidates(self, values, groups, scratch, error);
}

/* The rows that some groups hold, with NULL for one that has none. `groups` may be NULL, for the first `count`. */
static Status unpack_chosen_rows(Vector *out, const Accumulator *self, const uint32_t *groups, size_t count,
                                 Arena *arena, Error *error)
{
    Vector null;
    Buffer *none;
    const char **places;
    TRY(vector_repeat(&null, self->aggregate.input, NULL_VALUE, 1, arena, error));
    TRY(buffer_in(&none, arena, error));
    row_pack(&null, 0, none);
    TRY(buffer_check(none, error));
    ALLOC_RAW(places, count, arena, error);
    for (size_t i = 0; i < count; i++) {
        const char *packed = self->states[groups ? groups[i] : i].packed;
        places[i] = packed ? packed : none->data;
    }
    return rows_unpack(out, self->aggregate.input, places, count, arena, error);
}

static Status add_to_lists(Accumulator *self, const Vector *values, const uint32_t *groups, Arena *scratch,
                           Error *error)
{
    uint32_t *rows, *kept_groups;
    size_t count = 0;
    ALLOC_RAW(rows, values->count, scratch, error);
    FOR_EACH_VALUE(rows[count++] = (uint32_t)row)
    if (!count)
        return STATUS_OK;
    ALLOC_RAW(kept_groups, count, self->arena, error);
    for (size_t i = 0; i < count; i++)
        kept_groups[i] = groups[rows[i]];
    Vector kept;
    TRY(vector_take(&kept, values, rows, count, scratch, error));
    TRY(vector_clone(&kept, &kept, self->arena, error));
    PUSH(self->collected, self->arena, error, kept);
    PUSH(self->collected_groups, self->arena, error, kept_groups);
    return STATUS_OK;
}

static Status add_exact_sums(Accumulator *self, const Vector *values, const uint32_t *groups, Error *error)
{
    Storage storage = type_storage(values->type);
    bool overflowed = false;
    if (storage == STORAGE_INT128) {
        FOR_EACH_VALUE(overflowed |= __builtin_add_overflow(state->sum, values->int128s[row], &state->sum))
    } else {
        FOR_EACH_VALUE(state->sum += integer_at(values, storage == STORAGE_INT64, row))
    }
    return overflowed ? aggregate_fail_overflow(&self->aggregate, error) : STATUS_OK;
}

static void add_counts(Accumulator *self, const Vector *values, const uint32_t *groups)
{
    if (self->count > 1) {
        FOR_EACH_VALUE((void)0)
        return;
    }
    int64_t count = 0;
    for (size_t row = 0; row < values->count; row++)
        count += groups[row] != NO_ROW && !vector_is_null(values, row);
    if (count)
        self->states[0].count += count;
}

Status accumulator_add(Accumulator *accumulator, const Vector *rows, const uint32_t *groups, Arena *scratch,
                       Error *error)
{
    Accumulator *self = accumulator;
    const Vector *values = self->aggregate.input ? &rows->children[self->aggregate.column] : rows;
    Vector flat;
    if (self->fold != FOLD_COUNT) {
        TRY(vector_flatten(&flat, values, scratch, error));
        values = &flat;
    }
    bool is_wide = type_storage(values->type) == STORAGE_INT64;
    switch (self->fold) {
    case FOLD_COUNT:
        add_counts(self, values, groups);
        break;
    case FOLD_EXACT_SUM:
        return add_exact_sums(self, values, groups, error);
    case FOLD_REAL_SUM:
        FOR_EACH_VALUE(state->real += values->doubles[row])
        break;
    case FOLD_MOMENTS:
        FOR_EACH_VALUE(fold_moments(state, (State){.mean = values->doubles[row], .squares = 0, .count = 1}))
        break;
    case FOLD_INTEGER:
        FOR_EACH_VALUE(fold_integer(state, self->aggregate.kind, integer_at(values, is_wide, row)))
        break;
    case FOLD_ROW:
        return add_chosen_rows(self, values, groups, scratch, error);
    case FOLD_LIST:
        return add_to_lists(self, values, groups, scratch, error);
    }
    return STATUS_OK;
}

/* Merging */

Status accumulator_seal(Accumulator *accumulator, Error *error)
{
    return accumulator->fold == FOLD_LIST
               ? accumulator_finish(&accumulator->lists, accumulator, accumulator->arena, error)
               : STATUS_OK;
}

static Status merge_lists(Accumulator *self, Vector lists, const uint32_t *to, Arena *scratch, Error *error)
{
    uint32_t *groups;
    ALLOC_RAW(groups, lists.children->count, scratch, error);
    memset(groups, 0xff, lists.children->count * sizeof *groups); /* NO_ROW */
    for (size_t i = 0; i < lists.count; i++)
        for (size_t row = lists.offsets[i]; row < lists.offsets[i + 1]; row++)
            groups[row] = to[i];
    return add_to_lists(self, lists.children, groups, scratch, error);
}

Status accumulator_merge(Accumulator *accumulator, const Accumulator *other, const uint32_t *from, const uint32_t *to,
                         size_t count, Arena *scratch, Error *error)
{
    if (accumulator->fold == FOLD_LIST) {
        Vector lists;
        TRY(vector_take(&lists, &other->lists, from, count, scratch, error));
        return merge_lists(accumulator, lists, to, scratch, error);
    }
    if (accumulator->fold == FOLD_ROW) {
        Vector rows;
        TRY(unpack_chosen_rows(&rows, other, from, count, scratch, error));
        return add_chosen_rows(accumulator, &rows, to, scratch, error);
    }
    for (size_t i = 0; i < count; i++) {
        const State *state = &other->states[from[i]];
        if (state->count &&
            !fold_state(&accumulator->states[to[i]], state, accumulator->fold, accumulator->aggregate.kind))
            return aggregate_fail_overflow(&accumulator->aggregate, error);
    }
    return STATUS_OK;
}

/* Finishing */

/* False on overflow. */
static bool finish_exact_sum(Value *out, const Aggregate *aggregate, const Type *type, const State *state)
{
    int128 result = state->sum;
    if (type->id == TYPE_DOUBLE) {
        out->real = (double)result / (double)state->count;
        return true;
    }
    if (type->id == TYPE_LONG)
        return !__builtin_add_overflow(result, 0, &out->integer);
    if (aggregate->kind == AGGREGATE_AVG) {
        int128 unit = power_of_ten(type->scale - aggregate->input->scale), count = state->count;
        int128 rest = result % count * unit, fraction = (2 * rest + (rest < 0 ? -count : count)) / (2 * count);
        if (__builtin_mul_overflow(result / count, unit, &result) || __builtin_add_overflow(result, fraction, &result))
            return false;
    }
    out->decimal = result;
    return result < power_of_ten(type->precision) && result > -power_of_ten(type->precision);
}

static bool finish_value(Value *out, const Aggregate *aggregate, Fold fold, const Type *type, const State *state)
{
    AggregateKind kind = aggregate->kind;
    int64_t count = state->count - (kind == AGGREGATE_VAR_SAMP || kind == AGGREGATE_STDDEV_SAMP);
    *out = (Value){0};
    if (fold == FOLD_COUNT)
        out->integer = count;
    else if (count <= 0)
        *out = NULL_VALUE;
    else if (fold == FOLD_EXACT_SUM)
        return finish_exact_sum(out, aggregate, type, state);
    else if (fold == FOLD_REAL_SUM)
        out->real = kind == AGGREGATE_AVG ? state->real / (double)count : state->real;
    else if (fold == FOLD_MOMENTS)
        out->real =
            kind >= AGGREGATE_STDDEV_SAMP ? sqrt(state->squares / (double)count) : state->squares / (double)count;
    else if (type->id == TYPE_DECIMAL)
        out->decimal = state->integer;
    else
        out->integer = state->integer;
    return true;
}

static Status finish_chosen_rows(Vector *out, const Accumulator *self, Arena *arena, Error *error)
{
    const Type *type = self->aggregate.input;
    TRY(unpack_chosen_rows(out, self, NULL, self->count, arena, error));
    if (self->aggregate.unwraps)
        *out = out->children[type->field_count - 1];
    return STATUS_OK;
}

static Status finish_lists(Vector *out, const Accumulator *self, const Type *type, Arena *arena, Error *error)
{
    Vector all;
    uint32_t *order, *next, row = 0;
    TRY(vector_concat(&all, self->aggregate.input, self->collected.items, self->collected.count, arena, error));
    TRY(vector_init(out, type, self->count, arena, error));
    ALLOC_RAW(order, all.count, arena, error);
    ALLOC_RAW(next, self->count, arena, error);
    for (size_t i = 0; i < self->count; i++) {
        next[i] = out->offsets[i];
        out->offsets[i + 1] = next[i] + (uint32_t)self->states[i].count;
    }
    for (size_t part = 0; part < self->collected.count; part++)
        for (size_t i = 0; i < self->collected.items[part].count; i++)
            order[next[self->collected_groups.items[part][i]]++] = row++;
    return vector_take(&out->children[0], &all, order, all.count, arena, error);
}

Status states_finish(Vector *out, const Type *type, const Aggregate *aggregate, const State *states, size_t count,
                     Arena *arena, Error *error)
{
    Fold fold = fold_of(aggregate);
    TRY(vector_init_nullable(out, type, count, arena, error));
    for (size_t i = 0; i < count; i++) {
        Value value;
        if (!finish_value(&value, aggregate, fold, type, &states[i]))
            return aggregate_fail_overflow(aggregate, error);
        vector_set(out, i, value);
    }
    if (!vector_null_count(out))
        out->nulls = NULL;
    return STATUS_OK;
}

Status accumulator_finish(Vector *out, const Accumulator *accumulator, Arena *arena, Error *error)
{
    const Type *type;
    if (accumulator->fold == FOLD_ROW)
        return finish_chosen_rows(out, accumulator, arena, error);
    TRY(aggregate_result_type(&type, &accumulator->aggregate, arena, error));
    if (accumulator->fold == FOLD_LIST)
        return finish_lists(out, accumulator, type, arena, error);
    return states_finish(out, type, &accumulator->aggregate, accumulator->states, accumulator->count, arena, error);
}
