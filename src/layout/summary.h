/* A workload's summary: a small model of a table's queries, from which any number of similar ones can be drawn.
 *
 * Queries that filter the same columns in the same ways have one shape. For each term of a shape, the summary has the
 * distribution of where it falls and of how wide it is. Cuts that are fitted to thousands of queries drawn from that
 * suit the queries to come, and not only the few that were seen.
 *
 * 1. It holds no value of any column. Places and widths are in millionths of the table's rows or, in a term that moves
 *    with the data, in seconds (positions.h).
 * 2. Its size is bounded, whatever the number of queries.
 */
#pragma once

#include "layout/positions.h"

enum { SUMMARY_WHOLE = 1000 * 1000, SUMMARY_MOST_TERMS = 128, SHAPE_MOST_TERMS = 8, MOST_KNOTS = 20 };

/* A share of the queries, in millionths, have at most this value. */
typedef struct {
    int64_t share, value;
} Knot;

/* It is even between two knots. Both their members ascend, and the shares go from 0 to SUMMARY_WHOLE. */
typedef struct {
    Knot knots[MOST_KNOTS];
    size_t count;
} Distribution;

/* What a term asks for, and which point of that is its place. */
typedef enum {
    SHAPE_VALUE,   /* the middle of the value's rows */
    SHAPE_BETWEEN, /* the upper end */
    SHAPE_FROM,    /* the lower end */
    SHAPE_UP_TO,   /* the upper end */
    SHAPE_NULL,
    SHAPE_KIND_COUNT,
} ShapeKind;

typedef struct {
    size_t column;
    ShapeKind kind;
    bool moves;       /* its places are ages. Never for SHAPE_VALUE or SHAPE_NULL */
    int64_t anywhere; /* the share of SHAPE_VALUE's or SHAPE_BETWEEN's queries that fall at a random row instead */
    Distribution place, width;
} ShapeTerm;

typedef struct {
    int64_t weight; /* its share of the queries, above 0 */
    ShapeTerm *terms;
    size_t term_count;
} QueryShape;

typedef struct Summary {
    LIST_OF(QueryShape) shapes;
} Summary;

/* One term of a real query, in the units of a summary. */
typedef struct {
    size_t column;
    ShapeKind kind;
    bool moves, is_unknown; /* the place of an unknown one means nothing */
    const double *places;   /* one, or several for the values of a list */
    size_t place_count;
    double width;
} SeenTerm;

typedef struct {
    SeenTerm terms[SHAPE_MOST_TERMS]; /* in order of column */
    size_t term_count;                /* at least 1 */
    double weight, run_count;
} SeenQuery;

/* Orders queries by their shapes. */
int seen_query_compare(const SeenQuery *a, const SeenQuery *b);
/* Reorders `queries`. The lightest shapes are left out if there are too many. */
MUST_CHECK Status summary_fit(Summary *out, SeenQuery *queries, size_t count, Arena *arena, Error *error);
/* Draws queries that reach the rows of a sample, in its percentiles. `columns` has an entry for each that the terms
 * name. Few are drawn if `row_count`, the rows that are to be cut, is too small to repay many. The same arguments give
 * the same queries.
 */
MUST_CHECK Status summary_draw(CutQueries *out, const Summary *summary, const Positions *columns, int64_t row_count,
                               Arena *arena, Error *error);
