/* CLUSTER BY AUTO. Each scan leaves a file in _shoal/filters, with a line such as "= `day`" for each column that it
 * compares with one value ("=") or a range ("<"). No value is kept.
 */
#pragma once

#include "optimize/optimize.h"

/* Records the columns that a scan's filter terms compare, if the table has AUTO. A failure is ignored, since it must
 * not fail the query.
 */
void automatic_record(const Snapshot *table, const BoundExpr *const *terms, size_t count);
/* If the table has AUTO, and other keys would save the recorded scans more than a rewrite costs, sets `cluster_by` and
 * `full` in the request. A request that has keys, a WHERE or PURGE of its own is left alone.
 */
MUST_CHECK Status automatic_choose_keys(OptimizeRequest *request, const Snapshot *table, const Context *context,
                                        Arena *arena, Error *error);
