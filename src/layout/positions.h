/* Where a column's values lie, in the two measures that a workload's summary uses in place of literals: a percentile of
 * the rows, and for dates and timestamps an age, which is the time before the column's newest value.
 */
#pragma once

#include "layout/key_cuts.h"

typedef struct {
    Vector values;            /* a sample's, distinct and ascending */
    size_t first_value;       /* the lowest rank that is not NULL */
    const float *edges;       /* the sample's rows of rank r lie from edges[r] to edges[r + 1], out of 0 to 1 */
    const float *percentiles; /* for each rank, the middle of those */
    double newest_s;          /* of a date or timestamp */
    /* When the sample is of a part of the table, the shares of the table's rows that lie below and above all of it. */
    double share_below, share_above;
} Positions;

/* For a sample of the whole table, which has at least one row. It borrows from `key`. */
MUST_CHECK Status positions_make(Positions *out, const RankedKey *key, size_t row_count, Arena *arena, Error *error);
/* Takes note of one of the table's files, which has `share` of its rows, for a sample that is of a part of it. */
void positions_add_file(Positions *positions, const Bounds *bounds, double share);

bool type_has_ages(const Type *type);
double positions_age_s(const Positions *positions, Value value);
/* The number of ranks below `value`, with its own if `is_after`. Strings are compared on only their first
 * `prefix_bytes`, as statistics are.
 */
size_t positions_find_value(const Positions *positions, Value value, bool is_after, size_t prefix_bytes);
/* The same for the value that has this age. */
size_t positions_find_age(const Positions *positions, double age_s, bool is_after);
/* The rank that holds a percentile of the sample. */
size_t positions_find_percentile(const Positions *positions, double percentile);
