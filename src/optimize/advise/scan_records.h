/* What CLUSTER BY AUTO knows of a table's queries.
 *
 * A scan's record has a line such as "= `day`" for each column that it compares with one value ("=") or a range ("<").
 * No value is kept. Each of Shoal's own scans leaves its record as a file in _shoal/filters. A query log leaves one
 * file with many records, and an empty line after each.
 */
#pragma once

#include "delta/snapshot.h"
#include "expr/expr.h"
#include "optimize/advise/workload.h"

/* These two do nothing unless the table has AUTO. A failure is ignored, since it must not fail the statement. */

/* Records the columns that a scan's filter terms compare. */
void records_add_scan(const Snapshot *table, const BoundExpr *const *terms, size_t count);
/* The same for the WHERE of an UPDATE or a DELETE, or the ON of a MERGE. `qualifier` is the table's, or NULL. */
void records_add_change(const Snapshot *table, const char *qualifier, const Expr *condition);

/* The records that stand for a query log. Zeroed is none. */
typedef struct {
    Text text;
    uint64_t hash; /* tells a log that has been added before */
} LogRecords;

MUST_CHECK Status records_of_log(LogRecords *out, const Workload *workload, const Snapshot *table, Arena *arena,
                                 Error *error);
/* Does nothing if the table has them already. */
MUST_CHECK Status records_add_log(const Snapshot *table, LogRecords log, Arena *arena, Error *error);
/* A scan for each of the latest records that names a column with statistics, as if `pending` had been added. */
MUST_CHECK Status records_read(Workload *out, const Snapshot *table, LogRecords pending, Arena *arena, Error *error);
