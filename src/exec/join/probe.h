/* Finds which rows of a join's two sides have a match, without visiting every pair that does. One side is hashed, and
 * batches of the other probe it, from any number of threads at once.
 */
#pragma once

#include "exec/join/hashed_part.h"

/* Marks are a bit a row. Many threads may call these two at once. */

static inline bool row_is_marked(const atomic_uchar *marks, uint64_t row)
{
    return marks[row / 8] >> row % 8 & 1;
}

/* Reading first spares the threads from passing the same byte back and forth. */
static inline void row_mark(atomic_uchar *marks, uint64_t row)
{
    if (!row_is_marked(marks, row))
        atomic_fetch_or_explicit(&marks[row / 8], 1 << row % 8, memory_order_relaxed);
}

/* In what follows, an entry is a row of the hash table. */
typedef struct Probe Probe;

struct Probe {
    /* The caller sets these. */
    const HashJoin *join;
    HashedPart part;
    bool needs_matches;         /* of the probing rows */
    bool needs_only_one;        /* a probing row's second match ends the search */
    atomic_uchar *marks;        /* optional; for the hashed rows that have a match */
    const int64_t *row_numbers; /* each hashed row's bit in `marks`; NULL for its place in the part */
    const Probe *alternative;   /* optional; the next way in which the same rows can match, with the same marks */

    const uint32_t *next_entries;
    size_t most_pairs; /* that take about a batch's bytes */
    /* These two exist only if rows are marked, and several may match: the first with no `of_both`. */
    atomic_bool *is_key_marked; /* at each key's first entry */
    atomic_uint *shortcuts;     /* like next_entries, but they may pass over entries that have a match */
};

MUST_CHECK Status probe_prepare(Probe *probe, Arena *arena, Error *error);

/* With needs_matches, the batch's rows that have a match, ascending, and for each the place of one in the part. */
typedef struct {
    uint32_t *rows, *places;
    size_t count;
    uint32_t ambiguous_row; /* with needs_only_one, a row that has two, and then the rest means nothing; or NO_ROW */
} Matches;

MUST_CHECK Status probe_batch(Matches *out, const Probe *probe, const Vector *rows, Arena *arena, Error *error);
/* Sets has_match[row] for the rows that match by any alternative, if the probe needs matches. */
MUST_CHECK Status probe_alternatives(uint8_t *has_match, const Probe *probe, const Vector *rows, Arena *arena,
                                     Error *error);
