/* What to do with a table, so that the queries of a workload read less. */
#pragma once

#include "optimize/advise/workload.h"
#include "table/context.h"

typedef enum {
    ADVICE_KEEP,          /* nothing would repay the work */
    ADVICE_INDEX,         /* the rows stay in their order, and get statistics or bloom filters */
    ADVICE_CLUSTER,       /* by keys */
    ADVICE_WORKLOAD_CUTS, /* by the queries themselves */
} AdviceAction;

/* Shares are of the table's bytes, in the files that the average query can't skip. */
typedef struct {
    ColumnPathList keys;
    double share_read;
} RankedKeySet;

/* Queries that differ only in their literals. Bytes are those of one run, as costs.h counts them. */
typedef struct {
    const WorkloadScan *first;
    double run_count, bytes, bytes_now;
} QueryShapeCost;

typedef struct {
    LIST_OF(RankedKeySet) key_sets; /* without ranks or anything else, best first */
    double share_read_now;

    AdviceAction action;
    ColumnPathList keys, ranked;
    ColumnPathList bloom_columns;      /* that should get bloom filters, and have none now */
    ColumnPathList statistics_columns; /* that should get statistics in the log */
    int64_t target_bytes;              /* 0 to leave the size of files as it is */
    size_t file_count;
    double share_read;
    QueryShapeCost all;             /* the average query */
    LIST_OF(QueryShapeCost) slower; /* those that lose the most come first */
} Advice;

/* It borrows from the table and the workload. */
MUST_CHECK Status advice_work_out(Advice *out, const Snapshot *table, const Workload *workload,
                                  const Settings *settings, Arena *arena, Error *error);
