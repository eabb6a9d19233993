/* Making a table's files those of a list, by committing only the difference. No data is copied. */
#pragma once

#include "delta/transaction.h"

/* Removes the table's files that `wanted` lacks, and adds those that only `wanted` has. A file with another deletion
 * vector is another file. Any concurrent commit is then a conflict.
 */
MUST_CHECK Status difference_stage(Transaction *transaction, const AddFileList *wanted, Error *error);
/* The first data file or deletion vector that the transaction adds and the store lacks; NULL when all are there. */
MUST_CHECK Status difference_find_lost(const char **out, const Transaction *transaction, Error *error);
