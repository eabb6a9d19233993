/* Rewrites files that OPTIMIZE has laid out so that they keep their layout, and the next OPTIMIZE leaves them alone. */
#pragma once

#include "dml/edit/edits.h"

/* Whether the file, which has that many live rows, has a layout that its changes would leave standing. */
bool in_place_suits(const Edits *edits, size_t file, int64_t live_row_count);

/* Updated rows, of the clauses' `written` type, with a split for each file. Either is NULL if there are none. */
typedef struct {
    Source *moved; /* those that could not stay in their place, which the caller has yet to write */
    Source *all;   /* only if the table has a change data feed */
} UpdatedRows;

/* Writes the files' successors and adds them to the transaction. All the updated rows are checked against the table's
 * constraints. The edits must have been sealed.
 */
MUST_CHECK Status in_place_rewrite(UpdatedRows *out, Edits *edits, TargetFileNumbers files, Error *error);
