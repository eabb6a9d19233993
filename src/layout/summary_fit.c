/* Makes a summary from real queries.
 *
 * A distribution starts as a straight line from the least value seen to the greatest. The point that it misses by most
 * becomes a knot, again and again, until what is left could be chance, by the measure of the Kolmogorov-Smirnov test.
 * So forty airports that were picked at random become "any airport", while one that is asked for again and again keeps
 * its place.
 */
#include <math.h>
#include <stdlib.h>

#include "layout/summary.h"

enum { MOST_WIDTH_KNOTS = 6 };

/* With n values, a line that misses no point by more than this divided by the root of n is close enough. */
static const double CHANCE = 1.0;
static const double MOST_SECONDS = 1e12;

typedef struct {
    double share, value;
} CurvePoint;

typedef LIST_OF(CurvePoint) CurvePoints;

static int by_value(const void *a, const void *b)
{
    return COMPARE(((const CurvePoint *)a)->value, ((const CurvePoint *)b)->value);
}

/* Turns values with weights, which are in `share`, into the corners of their cumulative distribution. */
static Status make_steps(CurvePoints *out, CurvePoints seen, Arena *arena, Error *error)
{
    double total = 0, below = 0;
    ASSUME(seen.items);
    qsort(seen.items, seen.count, sizeof *seen.items, by_value);
    for (size_t i = 0; i < seen.count; i++)
        total += seen.items[i].share;
    for (size_t i = 0; i < seen.count; i++) {
        double value = seen.items[i].value;
        if (!i || value != seen.items[i - 1].value)
            PUSH(*out, arena, error, (CurvePoint){.share = below / total, .value = value});
        below += seen.items[i].share;
        if (i + 1 == seen.count || value != seen.items[i + 1].value)
            PUSH(*out, arena, error, (CurvePoint){.share = below / total, .value = value});
    }
    return STATUS_OK;
}

static double miss_of(CurvePoint point, CurvePoint from, CurvePoint to)
{
    if (from.value == to.value)
        return 0;
    return fabs(from.share + (to.share - from.share) * (point.value - from.value) / (to.value - from.value) -
                point.share);
}

/* The values to come will reach a little beyond those seen: by the usual gap between two, at that end. */
static double reach_beyond(CurvePoint end, CurvePoint next, double run_count)
{
    return end.value + (end.value - next.value) / fmax(fabs(end.share - next.share) * run_count, 2);
}

typedef struct {
    size_t most_knots;
    double least, most; /* of a value */
} FitLimits;

static Status fit_distribution(Distribution *out, CurvePoints seen, double run_count, FitLimits limits, Arena *arena,
                               Error *error)
{
    CurvePoints steps = {0};
    TRY(make_steps(&steps, seen, arena, error));
    ASSUME(steps.count >= 2);
    const CurvePoint *points = steps.items;
    size_t knots[MOST_KNOTS] = {0, steps.count - 1}, count = 2;
    for (; count < limits.most_knots; count++) {
        size_t worst = 0, before = 0;
        double worst_miss = CHANCE / sqrt(run_count);
        for (size_t k = 1; k < count; k++) {
            for (size_t i = knots[k - 1] + 1; i < knots[k]; i++) {
                double miss = miss_of(points[i], points[knots[k - 1]], points[knots[k]]);
                if (miss > worst_miss) {
                    worst = i;
                    before = k;
                    worst_miss = miss;
                }
            }
        }
        if (!worst)
            break;
        memmove(&knots[before + 1], &knots[before], (count - before) * sizeof *knots);
        knots[before] = worst;
    }
    out->count = count;
    for (size_t k = 0; k < count; k++) {
        CurvePoint point = points[knots[k]];
        if (!k || k + 1 == count)
            point.value = reach_beyond(point, points[knots[k ? k - 1 : 1]], run_count);
        out->knots[k] = (Knot){.share = llround(point.share * SUMMARY_WHOLE),
                               .value = llround(CLAMP(point.value, limits.least, limits.most))};
    }
    return STATUS_OK;
}

/* Term `t` of `count` queries of one shape. */
static Status fit_term(ShapeTerm *out, const SeenQuery *queries, size_t count, size_t t, Arena *arena, Error *error)
{
    const SeenTerm *first = &queries->terms[t];
    CurvePoints places = {0}, widths = {0};
    double run_count = 0;
    for (const SeenQuery *query = queries; query < queries + count; query++) {
        const SeenTerm *term = &query->terms[t];
        for (size_t i = 0; i < term->place_count; i++)
            PUSH(places, arena, error,
                 (CurvePoint){.share = query->weight / (double)term->place_count, .value = term->places[i]});
        PUSH(widths, arena, error, (CurvePoint){.share = query->weight, .value = term->width});
        run_count += query->run_count;
    }
    *out = (ShapeTerm){.column = first->column, .kind = first->kind, .moves = first->moves};
    /* A place that has been seen only once is as likely as not to be another next time. */
    if (out->kind == SHAPE_VALUE || out->kind == SHAPE_BETWEEN)
        out->anywhere = first->is_unknown ? SUMMARY_WHOLE : llround(SUMMARY_WHOLE / (run_count + 1));
    double most = out->moves ? MOST_SECONDS : SUMMARY_WHOLE;
    FitLimits place_limits = {.most_knots = MOST_KNOTS, .least = out->moves ? -most : 0, .most = most};
    TRY(fit_distribution(&out->place, places, run_count, place_limits, arena, error));
    return fit_distribution(&out->width, widths, run_count, (FitLimits){.most_knots = MOST_WIDTH_KNOTS, .most = most},
                            arena, error);
}

static size_t form_of(const SeenTerm *term)
{
    return ((term->column * SHAPE_KIND_COUNT + term->kind) * 2 + term->moves) * 2 + term->is_unknown;
}

int seen_query_compare(const SeenQuery *a, const SeenQuery *b)
{
    int order = COMPARE(a->term_count, b->term_count);
    for (size_t t = 0; !order && t < a->term_count; t++)
        order = COMPARE(form_of(&a->terms[t]), form_of(&b->terms[t]));
    return order;
}

static int by_shape(const void *a, const void *b)
{
    return seen_query_compare(a, b);
}

/* The queries of one shape. */
typedef struct {
    const SeenQuery *queries;
    size_t count;
    double weight;
} SeenShape;

static int by_weight(const void *a, const void *b)
{
    const SeenShape *x = a, *y = b;
    return x->weight != y->weight ? COMPARE(y->weight, x->weight) : COMPARE(x->queries, y->queries);
}

static Status fit(Summary *out, SeenQuery *queries, size_t count, Arena *arena, Arena *scratch, Error *error)
{
    LIST_OF(SeenShape) shapes = {0};
    double total_weight = 0;
    qsort(queries, count, sizeof *queries, by_shape);
    for (size_t i = 0; i < count; i++) {
        if (!i || seen_query_compare(&queries[i - 1], &queries[i]))
            PUSH(shapes, scratch, error, (SeenShape){.queries = &queries[i]});
        shapes.items[shapes.count - 1].count++;
        shapes.items[shapes.count - 1].weight += queries[i].weight;
        total_weight += queries[i].weight;
    }
    qsort(shapes.items, shapes.count, sizeof *shapes.items, by_weight);
    size_t term_count = 0;
    for (const SeenShape *seen = shapes.items; seen < shapes.items + shapes.count; seen++) {
        QueryShape shape = {.weight = MAX(llround(seen->weight / total_weight * SUMMARY_WHOLE), 1),
                            .term_count = seen->queries->term_count};
        term_count += shape.term_count;
        if (term_count > SUMMARY_MOST_TERMS)
            break;
        ALLOC_RAW(shape.terms, shape.term_count, arena, error);
        for (size_t t = 0; t < shape.term_count; t++)
            TRY(fit_term(&shape.terms[t], seen->queries, seen->count, t, scratch, error));
        PUSH(out->shapes, arena, error, shape);
    }
    return STATUS_OK;
}

Status summary_fit(Summary *out, SeenQuery *queries, size_t count, Arena *arena, Error *error)
{
    *out = (Summary){0};
    Arena scratch = arena_on(arena->budget);
    Status status = count ? fit(out, queries, count, arena, &scratch, error) : STATUS_OK;
    arena_release(&scratch);
    return status;
}
