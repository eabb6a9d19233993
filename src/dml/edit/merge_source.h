/* MERGE's source. It is read several times: to find which files it could match, for the join, and for the rows to
 * insert. Each reading has to give the same rows, even if the source's query is random or can be read only once, so the
 * rows are kept, and spill to disk if need be. An Arrow stream is already kept for reruns, and when the source is
 * that stream itself, and not a query of it, that copy is used.
 *
 * The rows are numbered in their order, in the column PAIR_SOURCE_ROW, and a bit for each records that it has a match.
 */
#pragma once

#include "dml/edit/join_keys.h"
#include "exec/join/probe.h"

typedef struct {
    Clauses *clauses;
    PairColumns columns; /* those that the statement reads, and PAIR_SOURCE_ROW */
    Source *rows;        /* with just those columns */
    int64_t row_count;
    uint64_t size_bytes; /* about, once loaded */

    Buckets *buckets;       /* one for each split */
    bool *is_kept;          /* for each of the source's columns: whether the buckets have it */
    uint64_t *split_starts; /* the number of each split's first row */
    atomic_uchar *matched;  /* a bit a row */
} MergeSource;

MUST_CHECK Status merge_source_keep(MergeSource **out, Source *rows, Clauses *clauses, JoinConditions on, Error *error);

static inline bool merge_source_is_marked(const MergeSource *source, uint64_t row)
{
    ASSERT(row < (uint64_t)source->row_count);
    return row_is_marked(source->matched, row);
}

/* What the clauses WHEN NOT MATCHED make of the rows without a match, in their order. It may be read once. */
MUST_CHECK Status merge_source_inserts(Source **out, MergeSource *source, Error *error);
