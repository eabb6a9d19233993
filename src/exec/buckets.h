/* Scatters rows into numbered buckets, and then reads each bucket back. This is how rows are brought together by cell,
 * by partition or by hash when there may be more than fit in memory. What doesn't fit is compressed with LZ4 and
 * spilled to files that have no name, so nothing is left behind.
 *
 * 1. All scattering comes before buckets_seal, and all reading after it. Both may be done by many threads at once.
 * 2. A bucket's rows are in the order that they had in the source, by (split, first_row), whichever threads scattered
 *    them.
 * 3. A column whose values repeat is kept as codes, on one dictionary that all the buckets share.
 */
#pragma once

#include "column/source.h"

typedef struct Buckets Buckets;

/* Holds at most about `memory_bytes`. Released with `arena`. */
MUST_CHECK Status buckets_new(Buckets **out, const Type *schema, size_t memory_bytes, Runtime *runtime, Arena *arena,
                              Error *error);
/* Copies row i into bucket bucket_of_row[i], or every row into bucket 0 when that is NULL. The work grows with the
 * range of the numbers, so they should not have large gaps.
 */
MUST_CHECK Status buckets_scatter(Buckets *buckets, const SourceBatch *batch, const uint32_t *bucket_of_row,
                                  Error *error);
MUST_CHECK Status buckets_seal(Buckets *buckets, Error *error);

const Type *buckets_schema(const Buckets *buckets);
/* About the memory that all the rows scattered so far would take once loaded. */
uint64_t buckets_size_bytes(const Buckets *buckets);
/* One more than the highest number scattered to. Higher buckets read as empty. */
size_t buckets_count(const Buckets *buckets);
uint64_t buckets_row_count(const Buckets *buckets, size_t bucket);
/* Buckets [first, first + count) as a source, one split a bucket. It can be read any number of times. */
MUST_CHECK Status buckets_source(Source **out, Buckets *buckets, size_t first, size_t count, Arena *arena,
                                 Error *error);
/* One bucket as a source of many splits, for many threads to read. */
MUST_CHECK Status buckets_split_source(Source **out, Buckets *buckets, size_t bucket, Arena *arena, Error *error);
/* The same for buckets [low, high). */
MUST_CHECK Status buckets_range_source(Source **out, Buckets *buckets, size_t low, size_t high, Arena *arena,
                                       Error *error);

/* A fragment is the rows that one batch gave to one bucket. Bucket b consists of the fragments from
 * buckets_first_fragment(b) up to, but not including, buckets_first_fragment(b + 1).
 */
size_t buckets_first_fragment(const Buckets *buckets, size_t bucket);

typedef struct {
    size_t row_count;
    size_t size_bytes; /* about, once loaded */
} FragmentSize;

FragmentSize buckets_fragment_size(const Buckets *buckets, size_t fragment);
/* A fragment's rows. Columns may be coded, and may borrow from the buckets. */
MUST_CHECK Status buckets_load(const Buckets *buckets, size_t fragment, Vector *out, Arena *arena, Error *error);
