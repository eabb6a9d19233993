/* The rows that a join gives for one hashed part. */
#pragma once

#include "exec/join/join.h"
#include "exec/join/probe.h"

/* Whether some rows of a side are given by themselves, depending on whether they have a match. */
static inline bool join_gives_alone(JoinKind kind, size_t side)
{
    return join_gives_unmatched(kind, side) || (kind == JOIN_SEMI && side == LEFT_SIDE);
}

/* A stream of the other side's rows probes the part. */
typedef struct {
    const RowJoin *join;
    const Probe *probe;
    Stream *input;
    /* If the same rows probe several parts in turn, a mark for each that has had a match, and whether more parts
     * follow.
     */
    atomic_uchar *earlier;
    bool has_more_parts;
} JoinPass;

/* Gives the pairs that match, and what the join wants of the probing rows by themselves. */
MUST_CHECK Status join_pass_open(Stream **out, JoinPass pass, Arena *arena, Error *error);
/* Once the part's marks are complete, gives what the join wants of its rows [first, end) by themselves. */
MUST_CHECK Status join_marked_open(Stream **out, const RowJoin *join, const Probe *probe, size_t first, size_t end,
                                   Arena *arena, Error *error);
