/* Judges a layout as engines do: by whether a query can skip each cell, going by the cell's minima and maxima. A cell
 * is a file, a row group or a page. Values are given as places among a sampled column's values (see sample_place).
 */
#pragma once

#include "optimize/advise/sample.h"

typedef struct {
    size_t column;            /* of the sample */
    const PlaceRange *ranges; /* ascending */
    size_t range_count;
    bool seeks_null;
    bool is_lookup; /* an equality or an IN, which a bloom filter can answer */
} RankTerm;

typedef LIST_OF(RankTerm) RankTerms;

typedef struct {
    LIST_OF(RankTerms) alternatives; /* an OR of ANDs. None: the whole table is read */
    double weight;
    size_t scan; /* its place in the workload */
} RankQuery;

typedef LIST_OF(RankQuery) RankQueryList;

/* A scan whose values are known gives one query. Any other gives several that share its weight, with values and join
 * keys that are drawn from the sample. The sample has at least one row.
 */
MUST_CHECK Status rank_queries_make(RankQueryList *out, const KeySample *sample, const Workload *workload, Arena *arena,
                                    Error *error);

typedef struct {
    uint32_t min, max; /* min is above max where all the values are NULL */
    bool has_null;
} PlaceBounds;

#define UNKNOWN_PLACE_BOUNDS ((PlaceBounds){.max = UINT32_MAX, .has_null = true})

typedef struct {
    size_t cell_count, column_count;
    double *shares;      /* each cell's share of the table */
    PlaceBounds *bounds; /* a cell's are together, one for each sampled column */
} CellBounds;

/* The bounds that the table's rows would have. `cell_of_row` has the sample's total_count entries. */
MUST_CHECK Status cell_bounds_of_rows(CellBounds *out, const KeySample *sample, const uint32_t *cell_of_row,
                                      size_t cell_count, Arena *arena, Error *error);
/* Makes a column's bounds those that the log would give for files: with strings cut short, or else none at all. */
MUST_CHECK Status cell_bounds_as_logged(CellBounds *cells, const KeySample *sample, size_t column, bool has_statistics,
                                        Arena *arena, Error *error);
/* The bounds of the table's present files, in the order of TableSizes.files, exactly as its log has them. */
MUST_CHECK Status cell_bounds_of_log(CellBounds *out, const KeySample *sample, Arena *arena, Error *error);

/* The share of the table in the cells that the query can't skip. */
double judge_query(const CellBounds *cells, const RankQuery *query);
/* The mean of that, by the queries' weights. */
double judge_queries(const CellBounds *cells, RankQueryList queries);
