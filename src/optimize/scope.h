/* Which files an OPTIMIZE may touch, and which of them share a partition. */
#pragma once

#include "optimize/optimize.h"

typedef struct {
    const AddFile **files; /* in the snapshot's order */
    size_t *partition_of;  /* for each file, the number of its partition */
    size_t count;
    const BoundExpr *range; /* a WHERE that names more than partition columns, which scope_narrow must then apply */
    bool *is_outside;       /* once it has, for each file, whether none of its rows can match */
} OptimizeScope;

/* The live files of the partitions that the request's WHERE matches, or that its `written` files are in. With neither,
 * all the live files.
 */
MUST_CHECK Status optimize_scope(OptimizeScope *out, const Snapshot *snapshot, const OptimizeRequest *request,
                                 Arena *arena, Error *error);

/* Applies what depends on the plan's keys. FULL WHERE on keys marks the files outside its range, and any other column
 * in WHERE is an error. A plan that unpartitions gets all the files as one partition, in the order of the old ones.
 */
MUST_CHECK Status scope_narrow(OptimizeScope *scope, const OptimizePlan *plan, Arena *arena, Error *error);

/* Fails unless all the files of both lists lie in one partition. */
MUST_CHECK Status check_one_partition(const TableSchema *schema, const AddFileList *some, const AddFileList *others,
                                      Budget *budget, Error *error);
