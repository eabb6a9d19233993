/* Dropping a table's partitioning. The partition columns stay in the schema, and move from the log into the files. */
#pragma once

#include "delta/transaction.h"

/* The keys for when the user names none: the partition columns that can be keys, and then `own`, the keys inside the
 * partitions, as far as there is room. There may be none.
 */
MUST_CHECK Status unpartition_choose_keys(ColumnPathList *out, const TableSchema *schema, ColumnPathList own,
                                          Arena *arena, Error *error);
/* Puts the new metadata into a transaction, which must then replace every file. */
MUST_CHECK Status unpartition_stage(Transaction *transaction, Error *error);
/* The table as it will be, but with its old files: what the new ones are written for. */
MUST_CHECK Status unpartition_preview(const Snapshot **out, const Snapshot *table, Arena *arena, Error *error);
/* Tells the user what else will change. */
void unpartition_give_notices(const Snapshot *table, const Snapshot *preview);
