/* Private to src/exec: the state of an aggregate over some rows, which groups and window frames share. */
#pragma once

#include "exec/aggregate.h"

/* How a group's state is held. */
typedef enum {
    FOLD_COUNT,
    FOLD_EXACT_SUM,
    FOLD_REAL_SUM,
    FOLD_MOMENTS,
    FOLD_INTEGER, /* the least, the greatest, or a bitwise fold */
    FOLD_ROW,     /* one chosen value of any type, packed */
    FOLD_LIST,
} Fold;

typedef struct {
    union {
        int128 sum;
        int64_t integer;
        double real;
        uint64_t position; /* of FOLD_ROW in a window, where the chosen row is not copied */
        struct {
            double mean, squares;
        };
        struct {
            char *packed;
            uint32_t capacity;
            uint32_t candidate; /* 1 + the best row of the batch being added; otherwise 0 */
        };
    };
    int64_t count;
} State;

_Static_assert(sizeof(State) == ACCUMULATOR_GROUP_BYTES, "groupings size themselves by this");

Fold fold_of(const Aggregate *aggregate);
MUST_CHECK Status aggregate_fail_overflow(const Aggregate *aggregate, Error *error);
/* One row of the result's `type` for each state, of any fold but FOLD_ROW and FOLD_LIST. */
MUST_CHECK Status states_finish(Vector *out, const Type *type, const Aggregate *aggregate, const State *states,
                                size_t count, Arena *arena, Error *error);

ALWAYS_INLINE int64_t integer_at(const Vector *values, bool is_wide, size_t row)
{
    return is_wide ? values->int64s[row] : values->int32s[row];
}

ALWAYS_INLINE void fold_integer(State *state, AggregateKind kind, int64_t value)
{
    if (!state->count)
        state->integer = value;
    else if (kind == AGGREGATE_MIN)
        state->integer = MIN(state->integer, value);
    else if (kind == AGGREGATE_MAX)
        state->integer = MAX(state->integer, value);
    else if (kind == AGGREGATE_BIT_AND)
        state->integer &= value;
    else if (kind == AGGREGATE_BIT_OR)
        state->integer |= value;
    else
        state->integer ^= value;
}

/* Chan's formula for joining two samples, which with a sample of one is Welford's. */
ALWAYS_INLINE void fold_moments(State *state, State other)
{
    double gap = other.mean - state->mean, step = gap * (double)other.count / (double)(state->count + other.count);
    state->mean += step;
    state->squares += other.squares + gap * step * (double)state->count;
}

/* Adds `other`, which is not empty, to `state`. Of FOLD_ROW it adds only the count. False on overflow. */
ALWAYS_INLINE bool fold_state(State *state, const State *other, Fold fold, AggregateKind kind)
{
    if (fold == FOLD_EXACT_SUM && __builtin_add_overflow(state->sum, other->sum, &state->sum))
        return false;
    if (fold == FOLD_REAL_SUM)
        state->real += other->real;
    if (fold == FOLD_MOMENTS)
        fold_moments(state, *other);
    if (fold == FOLD_INTEGER)
        fold_integer(state, kind, other->integer);
    state->count += other->count;
    return true;
}
