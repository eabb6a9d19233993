/* CLUSTER BY AUTO. */
#pragma once

#include "optimize/advise/scan_records.h"
#include "optimize/optimize.h"

/* If the table has AUTO, and other keys would save the recorded scans more than a rewrite costs, sets `cluster_by` and
 * `full` in the request. A request that has keys, a WHERE or PURGE of its own is left alone.
 */
MUST_CHECK Status automatic_choose_keys(OptimizeRequest *request, const Snapshot *table, const Context *context,
                                        Arena *arena, Error *error);
/* The same, as if a log's records had been added first. */
MUST_CHECK Status automatic_choose_keys_after(OptimizeRequest *request, const Snapshot *table, LogRecords pending,
                                              const Context *context, Arena *arena, Error *error);
