/* A bag of rows that are being looked for, each as often as it was added. Threads may add at once, or take at once.
 *
 * Two rows are the same when every value has the same bits, so NaNs and the two zeros differ, as do maps whose entries
 * are in another order. A row costs SOUGHT_ROW_BYTES whatever its size, because only its digest is kept.
 */
#pragma once

#include "column/vector.h"

typedef struct SoughtRows SoughtRows;

enum { SOUGHT_ROW_BYTES = 48 };

/* With room for about `row_count` distinct rows. It takes only that share of all rows which is number `part` of
 * `part_count`, so that a bag that is too large for memory can be done a part at a time.
 */
MUST_CHECK Status sought_rows_new(SoughtRows **out, size_t row_count, size_t part, size_t part_count, Arena *arena,
                                  Error *error);
/* `rows` are flat, and `hashes` are their vector_hash_exact. STATUS_CONFLICT when there is no room. */
MUST_CHECK Status sought_rows_add(SoughtRows *bag, const Vector *rows, const uint64_t *hashes, Arena *scratch,
                                  Error *error);
/* Takes one copy out of the bag for each row that is in it. `is_taken` comes in as 1 for the rows that may be taken,
 * and is left 1 for those that were.
 */
MUST_CHECK Status sought_rows_take(SoughtRows *bag, const Vector *rows, const uint64_t *hashes, uint8_t *is_taken,
                                   Arena *scratch, Error *error);
int64_t sought_rows_count(const SoughtRows *bag);
