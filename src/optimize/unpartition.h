/* Dropping a table's partitioning. The partition columns stay in the schema, and move from the log into the files. */
#pragma once

#include "delta/transaction.h"

/* Puts the new metadata into a transaction, which must then replace every file. */
MUST_CHECK Status unpartition_stage(Transaction *transaction, Error *error);
/* The table as it will be, but with its old files: what the new ones are written for. */
MUST_CHECK Status unpartition_preview(const Snapshot **out, const Snapshot *table, Arena *arena, Error *error);
/* Tells the user what else will change. */
void unpartition_give_notices(const Snapshot *table, const Snapshot *preview);
