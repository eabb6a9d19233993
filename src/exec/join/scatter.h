/* For a join whose smaller side doesn't fit in memory. Both sides are scattered to buckets by the hash of their keys,
 * and spill if need be. A row's matches are then all in the other side's bucket of the same number.
 */
#pragma once

#include "exec/buckets.h"
#include "exec/join/keys.h"

typedef struct {
    size_t side, bucket_count, memory_bytes;
    bool drops_repeats; /* one row of a batch stands for all that have its key */
    bool keeps_keyless; /* the rows that can't match go to bucket number bucket_count + side, and are not dropped */
} JoinScatter;

/* So many that each has about half of `part_bytes`. */
size_t join_bucket_count(uint64_t whole_bytes, size_t part_bytes);
/* Reads `rows` now, into sealed buckets. */
MUST_CHECK Status join_scatter(Buckets **out, const HashJoin *join, JoinScatter how, Source *rows, Arena *arena,
                               Error *error);
