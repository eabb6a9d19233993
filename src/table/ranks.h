/* Ranked clustering keys: those that order the rows before the other keys do, as in "always by day, then by customer".
 * They are listed, the first in rank first, in shoal.clustering.ranked or in Databricks's property for the same.
 */
#pragma once

#include "delta/transaction.h"

/* The table's ranked columns that are among `keys`. Another engine may have changed the keys and left the list. */
MUST_CHECK Status ranks_read(ColumnPathList *out, const Snapshot *snapshot, const ColumnPathList *keys, Arena *arena,
                             Error *error);
/* The columns that a user names as ranked. Each must be one of `keys`, and be named once. */
MUST_CHECK Status ranks_find(ColumnPathList *out, const Snapshot *snapshot, const NamePathList *names,
                             const ColumnPathList *keys, Arena *arena, Error *error);
/* Checks the list in the same way, unless it is still `before`, which may be NULL. */
MUST_CHECK Status ranks_check(const Transaction *transaction, const char *before, Error *error);
/* Records the ranks, which may be none, unless the table already says the same. */
MUST_CHECK Status ranks_write(Transaction *transaction, const ColumnPathList *ranked, Error *error);
/* The keys in the order in which rows are laid out: the ranked ones first, and the others as the schema has them. */
MUST_CHECK Status ranks_order_keys(ColumnPathList *out, const ColumnPathList *keys, const ColumnPathList *ranked,
                                   Arena *arena, Error *error);
