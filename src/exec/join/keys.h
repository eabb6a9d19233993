/* A join's condition made ready for the batches of its two sides, each of which has only some of the layout's columns.
 * This is what hashing, probing and scattering share.
 */
#pragma once

#include "column/source.h"
#include "exec/join/condition.h"

typedef struct {
    const Type *schema;      /* of its batches */
    const BoundExpr *filter; /* a row that fails it has no match; may be NULL */
    const BoundExpr **keys;
    bool *is_keyed, *is_tested; /* for each column: whether the filter or a key reads it, and whether `of_both` does */
} JoinInput;

typedef struct HashJoin HashJoin;

struct HashJoin {
    const JoinCondition *condition;
    JoinInput sides[2];
    const Type *key_type;     /* a struct of the keys. If the condition has none, a constant stands in */
    const BoundExpr *of_both; /* on the left's columns and then the right's; may be NULL */
    Runtime *runtime;
    /* Optional: the same condition as several that no pair meets two of. A part is then hashed for each of those. */
    const HashJoin *alternatives;
    size_t alternative_count;
};

/* has[side] says which columns of `layout` that side's batches have. It borrows `condition`. */
MUST_CHECK Status hash_join_init(HashJoin *out, const JoinCondition *condition, const Type *layout,
                                 const bool *const has[2], Runtime *runtime, Arena *arena, Error *error);

/* The rows of a batch that can match: they pass their side's filter, and no key of an `=` is NULL. */
typedef struct {
    Vector keys;
    uint32_t *rows; /* their numbers in the batch, ascending */
} KeyedRows;

/* Of `batch`, only the columns that are keyed are looked at. */
MUST_CHECK Status join_keyed_rows(KeyedRows *out, const HashJoin *join, size_t side, const Vector *batch, Arena *arena,
                                  Error *error);

/* Whether some row could make that an error. */
bool join_keys_can_fail(const HashJoin *join, size_t side);
/* Does it for all of `rows`, and keeps nothing. */
MUST_CHECK Status join_try_keys(const HashJoin *join, size_t side, Source *rows, Error *error);

typedef struct {
    const Vector *batches[2];
    uint32_t *rows[2]; /* pair i is rows[side][i] of each batch */
    size_t count;
} RowPairs;

/* Sets (*holds)[i] to whether pair i meets `of_both`. */
MUST_CHECK Status join_test_pairs(uint8_t **holds, const HashJoin *join, const RowPairs *pairs, Arena *arena,
                                  Error *error);
