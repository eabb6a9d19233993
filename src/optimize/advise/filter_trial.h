/* Advice on clustering keys: estimates, from a sample, how much of a table some filters would read under each set. */
#pragma once

#include "scan/scan.h"
#include "table/context.h"

enum { MOST_FILTER_COLUMNS = 6 };

typedef struct {
    const Snapshot *table;
    ColumnPathList columns; /* the candidates for keys */
    Vector values[MOST_FILTER_COLUMNS];
    /* For each column: each row's rank among the distinct values, and the row numbers in order of value. */
    uint32_t *ranks[MOST_FILTER_COLUMNS], *order[MOST_FILTER_COLUMNS];
    size_t row_count;
} FilterSample;

/* `uses` is, for each of the schema's paths, how many filters name it. The most used ones are sampled. */
MUST_CHECK Status filter_sample_take(FilterSample *out, const Snapshot *table, const size_t *uses, Arena *arena,
                                     Error *error);

typedef LIST_OF(const BoundExpr *) FilterList;

/* The place of a filter's leaf among the schema's paths, or -1. */
ptrdiff_t path_of_leaf(const TableSchema *schema, const PruneLeaf *leaf);

typedef struct {
    ColumnPathList keys;
    double share_read; /* the share of the table that a filter would read, on average */
} FilterTrial;

typedef struct {
    LIST_OF(FilterTrial) trials; /* best first */
    double share_read_now;
    size_t file_count; /* how many files the table would have after clustering */
} Advice;

MUST_CHECK Status advice_work_out(Advice *out, const FilterSample *sample, FilterList filters, const Settings *settings,
                                  Arena *arena, Error *error);
