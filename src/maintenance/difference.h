/* Making a table's files those of a list, by committing only the difference. No data is copied. */
#pragma once

#include "column/source.h"
#include "delta/transaction.h"

/* Removes the table's files that `wanted` lacks, and adds those that only `wanted` has. A file with another deletion
 * vector is another file. Any concurrent commit is then a conflict.
 */
MUST_CHECK Status difference_stage(Transaction *transaction, const AddFileList *wanted, Error *error);
/* The first data file or deletion vector that the transaction adds and the store lacks; NULL when all are there. */
MUST_CHECK Status difference_find_lost(const char **out, const Transaction *transaction, Error *error);

typedef struct {
    const char *metric;
    int64_t value;
} DifferenceFigure;

/* Gives the figures both as the commit's metrics and as a row with `columns`, which has a bigint for each. */
MUST_CHECK Status difference_report(Source **out, Transaction *transaction, const char *columns,
                                    const DifferenceFigure *figures, size_t count, Error *error);
