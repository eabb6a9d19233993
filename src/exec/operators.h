/* The steps of a query, each a source over another. They borrow what they are given, and do no work until opened.
 * Those that must see all their input have one split, and read the input's splits in parallel. They reserve memory when
 * they are opened, and spill or use fewer threads to stay within it.
 */
#pragma once

#include "exec/aggregate.h"
#include "exec/buckets.h"
#include "expr/expr.h"

/* How many threads may read splits at once within `memory_bytes`. Each needs room for a batch and for a copy of it. */
static inline size_t lanes_that_fit(size_t memory_bytes, size_t split_count, const Runtime *runtime)
{
    size_t most = MIN(pool_thread_count(runtime->pool), MAX(split_count, 1));
    return CLAMP(memory_bytes / (2 * (size_t)BATCH_BYTES), 1, most);
}

/* compute.c */

/* One column of `schema` for each of `columns`, in the rows where `predicate` (NULL: none) is true. The columns are
 * computed before rows are dropped. Splits are kept, and a column that is only passed on stays coded and is not copied.
 */
MUST_CHECK Status source_compute(Source **out, Source *input, const Type *schema, const BoundExpr *const *columns,
                                 const BoundExpr *predicate, Runtime *runtime, Arena *arena, Error *error);

/* range.c */

typedef struct {
    int64_t start, end, step; /* `end` is left out; `step` is not 0 */
    size_t split_count;       /* 0: by the number of rows */
} Range;

/* One long column, `id`. */
MUST_CHECK Status source_range(Source **out, Range range, Arena *arena, Error *error);

/* repeat.c */

/* Each row as many times as its last column, a long without NULLs, says. `schema` has the other columns. */
MUST_CHECK Status source_repeat(Source **out, Source *input, const Type *schema, Arena *arena, Error *error);

/* sequence.c */

/* All the rows in order as one split, while several of the input's splits are read at once. */
MUST_CHECK Status source_read_ahead(Source **out, Source *input, Runtime *runtime, Arena *arena, Error *error);
/* The same as a stream, with at most `most_splits` open at once. */
MUST_CHECK Status source_open_ahead(Stream **out, Source *input, size_t most_splits, Runtime *runtime, Arena *arena,
                                    Error *error);
/* Any `count` of the rows, or all if there are fewer, as one flat batch. Reading stops as soon as it has them. */
MUST_CHECK Status source_any_rows(Vector *out, Source *input, size_t count, Runtime *runtime, Arena *arena,
                                  Error *error);
/* At most `limit` rows after the first `offset`, as one split. Reading stops as soon as it has them. */
MUST_CHECK Status source_limit(Source **out, Source *input, uint64_t offset, uint64_t limit, Runtime *runtime,
                               Arena *arena, Error *error);
/* Reads `input` now into sealed buckets, one for each split, which spill past `memory_bytes`. */
MUST_CHECK Status source_to_buckets(Buckets **out, Source *input, size_t memory_bytes, Runtime *runtime, Arena *arena,
                                    Error *error);
/* The same within a reservation, of which it keeps only what the rows take. */
MUST_CHECK Status source_to_reserved_buckets(Buckets **out, Source *input, Runtime *runtime, Arena *arena,
                                             Error *error);
/* The same, as a source with the same splits that can be read any number of times. */
MUST_CHECK Status source_keep(Source **out, Source *input, Runtime *runtime, Arena *arena, Error *error);

/* sort.c */

typedef struct {
    size_t column;
    bool descending, nulls_last;
} SortColumn;

typedef struct {
    const SortColumn *keys;
    size_t key_count;
    uint64_t wanted_rows; /* the rest may be left out; UINT64_MAX for all */
} Ordering;

MUST_CHECK Status source_sort(Source **out, Source *input, Ordering ordering, Runtime *runtime, Arena *arena,
                              Error *error);

/* group.c */

typedef struct {
    const Type *schema; /* of the result: the keys, then the aggregates */
    size_t key_count;   /* the input's first columns. With none, there is exactly one group */
    const Aggregate *aggregates;
    size_t aggregate_count;
} Grouping;

/* One row a group, in no particular order. */
MUST_CHECK Status source_group(Source **out, Source *input, Grouping grouping, Runtime *runtime, Arena *arena,
                               Error *error);
