/* Lays out the rows within one row group of a clustered file, so that a filter on a key can skip most of its pages.
 *
 * The row group is cut as a whole task is (cuts.h), until each cell is a page. That gives one order of the rows, which
 * every column follows, and the rows at which all of them begin a new page. There are three cases:
 *
 * - With one key, or when all the keys but one are ranked, the cuts would only be a sort. So the rows are sorted, which
 *   the footer can then declare, and the pages end where the leading keys change.
 * - With V-Order, the cells are far larger than pages, and V-Order sorts the rows of each. Small cells would leave it
 * no runs to make.
 * - Otherwise a cell is a page, and its rows keep the order in which they arrived. But rows that arrived in order of
 * time may owe their small size to runs that the cuts have broken up. If the row group would grow by much, each page is
 *   sorted as V-Order would sort it, which makes other runs in their place. Pages that are cut for a workload never
 *   are, since its queries also join and group by what arrived together.
 */
#pragma once

#include "layout/key_cuts.h"
#include "parquet/write/writer.h"

/* A key of the rows. */
typedef struct {
    size_t column;
    const size_t *fields; /* the way down from the column, through `depth` structs */
    size_t depth;
    size_t leaf; /* the number of its first leaf among the rows' */
} PageKey;

typedef struct {
    const PageKey *keys; /* 1 to CUTS_MAX_KEYS, the ranked ones first */
    size_t key_count, ranked_count;
    /* For each key, its scale over the whole task. NULL when the row group is the whole task. */
    const KeyScale *scales;
    const CutQueries *queries; /* what to cut for, in the terms of `scales`; NULL for plain keys */
    size_t page_rows;          /* from pages_choose_rows */
    bool vorder;
} PageLayout;

/* How many rows the pages of a task should have. */
size_t pages_choose_rows(int64_t task_rows, int64_t task_decoded_bytes, size_t leaf_count);

/* A RowGroupOrder's `arrange`, whose context is a PageLayout. */
MUST_CHECK Status pages_arrange(const void *layout, RowArrangement *out, const Vector *columns, size_t column_count,
                                const ParquetWriteOptions *options, Pool *pool, Arena *arena, Error *error);
