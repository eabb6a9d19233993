/* A join in a query. The smaller side has been read into buckets, and the other is a source.
 *
 * 1. If the smaller side fits in memory it is hashed, and each split of the other side probes it as it is read.
 * 2. Whether a hashed row has a match is known only after all the probing. So where the result depends on that, the
 *    other side is first read through to mark the hashed rows, and those of its rows that are needed again are kept.
 * 3. If it doesn't fit, both sides are scattered (scatter.h), and each pair of buckets is one split of the result. The
 *    smaller of the two is hashed. If even that is too large, as when many rows have one key, it is hashed piece by
 *    piece, and the other probes each piece.
 *
 * If ON has alternatives, whatever is hashed is hashed once for each, and a batch probes them in turn.
 */
#pragma once

#include "exec/buckets.h"
#include "exec/join/keys.h"
#include "exec/join/kind.h"

typedef struct {
    JoinKind kind;
    HashJoin hash;
    const bool *is_given[2]; /* for each column of a side's batches: whether the result has it */
    const Type *schema;      /* of the result */
} RowJoin;

static inline bool join_gives_pairs(JoinKind kind)
{
    return kind < JOIN_SEMI;
}

/* Whether the rows of a side that have no match are in the result. */
static inline bool join_gives_unmatched(JoinKind kind, size_t side)
{
    return side == RIGHT_SIDE ? kind == JOIN_RIGHT || kind == JOIN_FULL
                              : kind != JOIN_INNER && kind != JOIN_RIGHT && kind != JOIN_SEMI;
}

typedef struct {
    size_t side; /* that is in `kept`; the right one for JOIN_SINGLE */
    Buckets *kept;
    Source *other;
    Arena *arena; /* of `kept`, and maybe of `other`. It is released if the join comes to need neither any more */
} JoinSources;

/* Unlike other operators, this does all the work that must precede its first row at once. It borrows `join`. */
MUST_CHECK Status source_join(Source **out, const RowJoin *join, JoinSources inputs, Arena *arena, Error *error);
