/* Sums up the keys of one side of a join as a predicate, by which the other's files, row groups and pages are skipped.
 */
#pragma once

#include "column/source.h"
#include "exec/join/keys.h"

/* Appends terms on the layout, which are true of each row of the other side that has a match in `rows`. For each key,
 * the term is an IN list of the values, or their range if they are too many for `most_key_bytes` or the memory that is
 * free. With several keys and few enough rows, there is also an IN list of the keys taken together.
 */
MUST_CHECK Status join_key_filter(BoundList *terms, const HashJoin *join, size_t side, Source *rows,
                                  size_t most_key_bytes, Arena *arena, Error *error);
