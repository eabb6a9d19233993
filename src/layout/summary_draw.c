/* Draws queries from a summary, for a sample of some or all of a table's rows.
 *
 * The numbers are not random, but multiples of irrational ones, which cover every distribution and every pair of them
 * evenly. A place is turned from a percentile of the table, or an age, into one of the sample, and then moved to the
 * edge of a value. Queries that miss the whole sample are dropped, and others are drawn in their place.
 */
#include <math.h>

#include "layout/summary.h"

enum { MOST_QUERIES = 4096, LEAST_QUERIES = 512, ROWS_PER_QUERY = 64, MOST_ROUNDS = 8 };

/* How far a value's percentile may differ from one sample to the next. */
static const double SAMPLING_ERROR = 0.01;

typedef enum { FOR_PLACE, FOR_WIDTH, FOR_ANYWHERE, DRAWS_PER_TERM } DrawUse;

/* From 0 to 1, for the `number`th query of a shape. */
static double even_number(size_t number, size_t term, DrawUse use)
{
    static const double PRIMES[DRAWS_PER_TERM][SHAPE_MOST_TERMS] = {
        {5, 2, 3, 7, 11, 13, 17, 19}, {23, 29, 31, 37, 41, 43, 47, 53}, {59, 61, 67, 71, 73, 79, 83, 89}};
    double multiple = (double)(number + 1) * sqrt(PRIMES[use][term]);
    return multiple - floor(multiple);
}

/* *is_repeated says whether many queries had just this value. */
static double draw_value(bool *is_repeated, const Distribution *distribution, double share)
{
    const Knot *to = distribution->knots + 1;
    share *= SUMMARY_WHOLE;
    while ((double)to->share <= share && to + 1 < distribution->knots + distribution->count)
        to++;
    const Knot *from = to - 1;
    *is_repeated = from->value == to->value;
    return (double)from->value +
           (double)(to->value - from->value) * (share - (double)from->share) / (double)MAX(to->share - from->share, 1);
}

/* One term of one query, before it is fitted to the sample. */
typedef struct {
    ShapeKind kind;
    double place, width;
    bool is_repeated;
} DrawnTerm;

/* Ranks [start, end). An empty one lies between two values. */
typedef struct {
    size_t start, end;
} RankSpan;

static double in_sample(const Positions *column, double table_percentile)
{
    return (CLAMP(table_percentile, 0, 1) - column->share_below) /
           fmax(1 - column->share_below - column->share_above, 1e-6);
}

static size_t nearest_edge(const Positions *column, double percentile)
{
    size_t rank = positions_find_percentile(column, percentile);
    return MAX(rank + (percentile > column->percentiles[rank]), column->first_value);
}

/* A rare value may have moved by more than its own width since the summary was made, so it is known by that width. */
static size_t find_repeated_value(const Positions *column, double percentile, double width)
{
    size_t best = 0, last = positions_find_percentile(column, percentile + SAMPLING_ERROR);
    double least = INFINITY;
    for (size_t rank = positions_find_percentile(column, percentile - SAMPLING_ERROR); rank <= last; rank++) {
        double own = column->edges[rank + 1] - column->edges[rank];
        double distance = fmax(fabs(column->percentiles[rank] - percentile) - own / 2, 0) / SAMPLING_ERROR +
                          2 * fabs(own - width) / (own + width);
        best = distance < least ? rank : best;
        least = fmin(distance, least);
    }
    return best;
}

static RankSpan span_by_percentiles(const Positions *column, DrawnTerm term)
{
    size_t count = column->values.count;
    double place = in_sample(column, term.place / SUMMARY_WHOLE);
    if (term.kind == SHAPE_FROM)
        return (RankSpan){nearest_edge(column, place), count};
    if (term.kind == SHAPE_UP_TO)
        return (RankSpan){column->first_value, nearest_edge(column, place)};
    double start = in_sample(column, (term.place - term.width) / SUMMARY_WHOLE);
    if (term.kind == SHAPE_BETWEEN)
        return (RankSpan){nearest_edge(column, start), nearest_edge(column, place)};
    if (place < 0 || place > 1)
        return (RankSpan){0, 0};
    size_t rank = term.is_repeated ? find_repeated_value(column, place, term.width / SUMMARY_WHOLE)
                                   : positions_find_percentile(column, place);
    return (RankSpan){MAX(rank, column->first_value), rank + 1};
}

static RankSpan span_by_ages(const Positions *column, DrawnTerm term)
{
    if (term.kind == SHAPE_FROM)
        return (RankSpan){positions_find_age(column, term.place, false), column->values.count};
    return (RankSpan){term.kind == SHAPE_UP_TO ? column->first_value
                                               : positions_find_age(column, term.place + term.width, false),
                      positions_find_age(column, term.place, true)};
}

static RankSpan draw_span(const ShapeTerm *term, const Positions *column, size_t number, size_t t)
{
    if (term->kind == SHAPE_NULL || column->first_value == column->values.count)
        return (RankSpan){0, term->kind == SHAPE_NULL ? column->first_value : 0};
    double share = even_number(number, t, FOR_PLACE);
    DrawnTerm drawn = {.kind = term->kind};
    drawn.width = fmax(draw_value(&drawn.is_repeated, &term->width, even_number(number, t, FOR_WIDTH)), 0);
    drawn.place = draw_value(&drawn.is_repeated, &term->place, share);
    if (even_number(number, t, FOR_ANYWHERE) * SUMMARY_WHOLE < (double)term->anywhere) {
        drawn.is_repeated = false;
        if (term->moves) {
            size_t rank = MAX(positions_find_percentile(column, share), column->first_value);
            drawn.place = positions_age_s(column, vector_get(&column->values, rank));
        } else {
            drawn.place = term->kind == SHAPE_BETWEEN ? drawn.width + share * (SUMMARY_WHOLE - drawn.width)
                                                      : share * SUMMARY_WHOLE;
        }
    }
    return term->moves ? span_by_ages(column, drawn) : span_by_percentiles(column, drawn);
}

static Status draw_query(CutQueries *out, const QueryShape *shape, const Positions *columns, size_t number,
                         Arena *arena, Error *error)
{
    CutTerm terms[SHAPE_MOST_TERMS], *kept = NULL;
    for (size_t t = 0; t < shape->term_count; t++) {
        const Positions *column = &columns[shape->terms[t].column];
        RankSpan span = draw_span(&shape->terms[t], column, number, t);
        bool is_outside = span.end <= column->first_value || span.start == column->values.count;
        if (span.start >= span.end && is_outside)
            return STATUS_OK;
        terms[t] = (CutTerm){.key = (uint32_t)shape->terms[t].column,
                             .low = column->edges[span.start],
                             .high = column->edges[MAX(span.start, span.end)]};
    }
    ALLOC_RAW(kept, shape->term_count, arena, error);
    memcpy(kept, terms, shape->term_count * sizeof *terms);
    PUSH(*out, arena, error, (CutQuery){.terms = kept, .term_count = shape->term_count});
    return STATUS_OK;
}

Status summary_draw(CutQueries *out, const Summary *summary, const Positions *columns, int64_t row_count, Arena *arena,
                    Error *error)
{
    const QueryShape *shapes = summary->shapes.items;
    int64_t total_weight = 0, wanted = CLAMP(row_count / ROWS_PER_QUERY, LEAST_QUERIES, MOST_QUERIES);
    *out = (CutQueries){0};
    for (size_t s = 0; s < summary->shapes.count; s++)
        total_weight += shapes[s].weight;
    for (size_t round = 0; round < MOST_ROUNDS && out->count < (size_t)wanted / 2; round++) {
        for (size_t s = 0; s < summary->shapes.count; s++) {
            size_t count = (size_t)DIV_UP(shapes[s].weight * wanted, MAX(total_weight, 1));
            for (size_t number = round * count; number < (round + 1) * count; number++)
                TRY(draw_query(out, &shapes[s], columns, number, arena, error));
        }
    }
    return STATUS_OK;
}
