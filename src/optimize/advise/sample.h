/* A sample of the columns that a workload filters on, as ranks.
 *
 * 1. The first `row_count` rows are an even sample of the table. Cuts are placed by these, and shares measured by them.
 * 2. The rest are witnesses: rows with values that the queries ask about, and that are too rare for the even sample.
 *    One such row is enough to make a query read a file, so they count in bounds, and in nothing else.
 *    Some rows of the even sample also have the table's next row among them, to show whether a layout parts neighbours.
 * 3. Each of the two parts is in the order of TableSizes.files, and the same table always gives the same sample.
 * 4. Strings that agree in their first MOST_SAMPLED_TEXT_BYTES are one value.
 */
#pragma once

#include "layout/key_cuts.h"
#include "optimize/advise/sizes.h"
#include "optimize/advise/workload.h"

enum { MOST_SAMPLED_COLUMNS = 32, MOST_SAMPLED_TEXT_BYTES = 256 };

/* Places among a column's values: see sample_place. */
typedef struct {
    uint32_t low, high; /* both are included */
} PlaceRange;

typedef struct {
    size_t path; /* among the schema's paths */
    const ColumnPath *column;
    /* The values include all that the workload names, so some have no row. Rank 0 is always NULL. */
    RankedKey key;
    const uint32_t *rows_below; /* for each rank, and one past the last: the even sample's rows of a lower rank */
    /* Each row's place (see vector_places) among the distinct values that the even sample has in its partition. */
    const uint32_t *partition_places;
    PlaceRange places; /* from the lowest row to the highest, NULLs aside */
    bool can_be_key;
    bool has_statistics; /* new files would have its bounds in the log */
} SampledColumn;

typedef struct {
    const TableSizes *sizes;
    LIST_OF(SampledColumn) columns; /* the most used first */
    size_t row_count, total_count;
    const int64_t *positions; /* of each row among the table's live rows */
    /* For the even sample and for the witnesses: the first row of each partition, and then the end of the last. */
    size_t *partition_starts[2];
} KeySample;

/* The result borrows `sizes`. It has no rows if the table has none, or if the workload filters on no column. */
MUST_CHECK Status key_sample_take(KeySample *out, const TableSizes *sizes, const Workload *workload, Arena *arena,
                                  Error *error);
/* The number of the sampled column that is this one of the schema's paths, or -1. */
ptrdiff_t sample_find_path(const KeySample *sample, size_t path);
ptrdiff_t sample_find_column(const KeySample *sample, const ColumnPath *column);
/* A value's place among the column's values: 2 * rank + 1 if it is one of them, and otherwise even. */
uint32_t sample_place(const SampledColumn *column, Value value);
/* About how many of the table's rows share a row's value in this column. */
double sample_rows_per_value(const KeySample *sample, const SampledColumn *column);
