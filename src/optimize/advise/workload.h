/* What the queries of a log ask of one table, as plain data. querylog/query_log.h makes it.
 *
 * 1. A scan's filter is an OR of alternatives, and each of those is an AND of terms on one column each.
 * 2. Every row that a query needs passes the filter. What min/max can't judge has been left out, so more rows may pass.
 * 3. An alternative has at least one term, and may have several on one column. Its known values and ranges on one
 *    column have been intersected into one term.
 * 4. Values have the type of their column, and are never NULL.
 */
#pragma once

#include "column/value.h"

typedef enum {
    TERM_VALUES,         /* `values`: = or IN */
    TERM_RANGE,          /* `low`, `high`, at least one of which is set */
    TERM_IS_NULL,        /* IS NULL */
    TERM_UNKNOWN_VALUES, /* `value_count` values that the log doesn't give, as in `= ?` */
    TERM_UNKNOWN_RANGE,  /* a range that the log doesn't give, with the ends that `low.is_set` and `high.is_set` say */
    TERM_JOIN,           /* the column is joined to the keys of a filtered table */
} TermKind;

typedef struct {
    bool is_set, is_included;
    Value value;
} RangeEnd;

typedef struct {
    TermKind kind;
    size_t path;         /* the column's place among the schema's `paths` */
    const Value *values; /* in order, and distinct */
    size_t value_count;
    RangeEnd low, high;
    /* For an unknown range or a join, the share of the column's rows that probably pass, above 0 and at most 1. */
    double share;
    bool is_scattered; /* a join's keys probably lie all over the column. Otherwise they are neighbours */
    bool is_relative;  /* the values were worked out from the present time, as "the last week" is */
} WorkloadTerm;

typedef LIST_OF(WorkloadTerm) WorkloadTerms;

/* One reading of the table. A query that names the table twice has two, and a query that was repeated has one. */
typedef struct {
    LIST_OF(WorkloadTerms) alternatives; /* none: the whole table is read */
    const bool *reads;                   /* for each of the schema's `paths`, whether it is read */
    double run_count;                    /* how often the query ran */
    /* What the query counts for. It is `run_count`, unless the log has durations. It is then the time of all its runs,
     * in a unit in which the log's average run takes 1.
     */
    double weight;
    int64_t query_number; /* the place of the query's first run in the log, from 1 */
    uint64_t shape;       /* the same for queries that differ only in their literals */
    const char *example;  /* the start of the query, on one line */
} WorkloadScan;

/* For qsort, on pointers to the scans of one workload. Those of one shape stay in the log's order. */
static inline int scan_pointers_by_shape(const void *a, const void *b)
{
    const WorkloadScan *x = *(const WorkloadScan *const *)a, *y = *(const WorkloadScan *const *)b;
    return x->shape != y->shape ? COMPARE(x->shape, y->shape) : COMPARE(x, y);
}

typedef struct {
    LIST_OF(WorkloadScan) scans; /* in the log's order */
} Workload;
