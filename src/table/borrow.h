/* Giving a table the definition of another, for CREATE TABLE ... LIKE and SHALLOW CLONE. */
#pragma once

#include "table/definition.h"

typedef struct {
    const Snapshot *source;
    const char *comment;
    StringMap properties; /* a user's, which replace the source's */
    /* The table will hold the source's files. Its columns then keep what describes those: physical names, earlier
     * types, and the last identity values.
     */
    bool with_files;
} BorrowedDefinition;

/* Sets the columns, partitioning, clustering keys and properties, and raises the protocol to include the source's. */
MUST_CHECK Status definition_borrow(Transaction *transaction, const BorrowedDefinition *borrowed, Error *error);
/* Whether a property describes one table's own log, files or place, and so is false of a copy. */
bool property_is_bound_to_table(const char *key);
