/* Grows a tree of cuts that lets some given queries skip as many rows as possible, judged by each cell's minimum and
 * maximum alone. The idea is that of the Qd-tree (Yang et al., 2020).
 *
 * A node has some of the sample's rows, a box that bounds them on every key, the queries that reach into that box, and
 * the number of parts that it must make. The parts are files until one is left, and then that file's cells.
 *
 * 1. On each key, list the places where the rows could be cut so that both sides make whole parts. They lie between two
 *    values where possible. Otherwise the rows of one value are divided by their tie-breakers.
 * 2. For each place, find both sides' boxes. A cut on one key also narrows the keys that are correlated with it, as the
 *    date of an order is with the date of its delivery. But a few sampled rows always look narrower than the many that
 *    they stand for, so such a narrowing is believed only when chance can't explain it.
 * 3. Score each cut by the rows that the queries would skip, divided by its entropy. There are only log2(parts) bits to
 *    spend on the way to a leaf, and a lopsided cut spends few, so a rare value can get a file of its own.
 * 4. If no cut helps any query, halve the widest key, for the sake of queries that nobody has foreseen.
 *
 * The rows are sorted by every key once. A cut then divides each sorted list in two, keeping its order.
 */
#include <math.h>

#include "base/text.h"
#include "layout/cut_tree.h"

enum {
    PLACES_PER_KEY = 16,    /* evenly spaced ones, besides those near the ends */
    MOST_PLACES = 64,       /* on one key */
    MOST_LOPSIDED = 64,     /* a side gets at least one in this many parts, which bounds the tree's depth */
    MOST_BOXED_ROWS = 1024, /* of a node, from which its sides' boxes are found */
    /* A side's range is narrower than its node's if chance would have put this many of its rows outside it. */
    LEAST_MISSING_ROWS = 8,
    LANES = 4, /* a point has a multiple of this many coordinates, for the sake of vector instructions */
};

/* How far a part may fall below or above an even share, so that a cut can lie between two values. */
static const double MOST_SHORTFALL = 0.3, MOST_EXCESS = 0.18;

typedef struct {
    float low[CUTS_MAX_KEYS], high[CUTS_MAX_KEYS]; /* percentiles */
} KeyBox;

typedef struct {
    CutSpan span; /* of each of the sorted lists */
    size_t first_cell, part_count, cells_per_part;
    double even_rows; /* of a part */
    KeyBox box;
    size_t query_count; /* the first so many of the grower's reach into the box */
} QueryNode;

typedef struct {
    uint32_t key;
    size_t position;    /* of the first row on the upper side, in the key's sorted list */
    size_t lower_parts; /* how many the lower side gets */
    double score;
    KeyBox sides[2];
} QueryCut;

/* The places on one key, ascending, and what is known of the two sides of each. */
typedef struct {
    size_t count;
    size_t positions[MOST_PLACES], lower_parts[MOST_PLACES];
    /* On both sides, the smallest box comes first, and each lies within the next. */
    KeyBox boxes[2][MOST_PLACES];
} KeyPlaces;

typedef struct {
    const CutSample *sample;
    CutBuilder *builder;
    const float *points; /* for each row, its percentile on each key */
    size_t point_size;
    uint32_t **sorted; /* the rows by each key, and then by tie-breaker */
    CutQuery *queries;

    /* Working memory. */
    KeyPlaces *places;
    uint8_t *is_upper;
    uint32_t *upper_rows;
} Grower;

static size_t row_count_of(const QueryNode *node)
{
    return node->span.end - node->span.start;
}

static uint32_t rank_at(const Grower *grower, uint32_t key, size_t position)
{
    return grower->sample->ranks[key][grower->sorted[key][position]];
}

static float percentile_at(const Grower *grower, uint32_t key, size_t position)
{
    return grower->points[grower->sorted[key][position] * grower->point_size + key];
}

static bool term_misses(const CutTerm *term, const KeyBox *box)
{
    return term->low > box->high[term->key] || term->high < box->low[term->key];
}

/* Moves the node's queries that reach into its box to the front, and forgets the others. */
static void keep_reaching_queries(QueryNode *node, CutQuery *queries)
{
    size_t count = 0;
    for (size_t i = 0; i < node->query_count; i++) {
        CutQuery query = queries[i];
        bool misses = false;
        for (size_t t = 0; t < query.term_count; t++)
            misses |= term_misses(&query.terms[t], &node->box);
        if (!misses) {
            queries[i] = queries[count];
            queries[count++] = query;
        }
    }
    node->query_count = count;
}

/* ---- Step 1 ---- */

/* The allowance for a side grows more slowly than its number of parts, which leaves some for later cuts. */
static bool is_even_enough(const QueryNode *node, size_t row_count, size_t part_count)
{
    double excess = ((double)row_count / node->even_rows - (double)part_count) / sqrt((double)part_count);
    return row_count && excess >= -MOST_SHORTFALL && excess <= MOST_EXCESS;
}

/* The first position in the node whose rank is at least `rank`. */
static size_t find_rank(const Grower *grower, const QueryNode *node, uint32_t key, uint32_t rank)
{
    size_t low = node->span.start, high = node->span.end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (rank_at(grower, key, middle) < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_place(KeyPlaces *places, size_t position, size_t lower_parts)
{
    size_t at = places->count;
    while (at && places->positions[at - 1] > position)
        at--;
    if (places->count == MOST_PLACES || (at && places->positions[at - 1] == position))
        return;
    for (size_t i = places->count++; i > at; i--) {
        places->positions[i] = places->positions[i - 1];
        places->lower_parts[i] = places->lower_parts[i - 1];
    }
    places->positions[at] = position;
    places->lower_parts[at] = lower_parts;
}

static size_t even_position(const QueryNode *node, size_t lower_parts)
{
    return node->span.start + CLAMP(row_count_of(node) * lower_parts / node->part_count, 1, row_count_of(node) - 1);
}

/* Adds the ends of the value that an even cut would divide, or if neither will do, that cut itself. */
static void add_places_near(KeyPlaces *places, const Grower *grower, const QueryNode *node, uint32_t key,
                            size_t lower_parts)
{
    size_t row_count = row_count_of(node), least = DIV_UP(node->part_count, MOST_LOPSIDED);
    ASSUME(row_count > 1 && node->part_count > 1);
    lower_parts = CLAMP(lower_parts, least, node->part_count - least);
    size_t even = even_position(node, lower_parts);
    uint32_t rank = rank_at(grower, key, even);
    bool has_added = false;
    for (uint32_t side = 0; side < 2; side++) {
        size_t position = find_rank(grower, node, key, rank + side), rows = position - node->span.start;
        size_t parts = CLAMP((rows * node->part_count + row_count / 2) / row_count, least, node->part_count - least);
        if (!is_even_enough(node, rows, parts) || !is_even_enough(node, row_count - rows, node->part_count - parts))
            continue;
        add_place(places, position, parts);
        has_added = true;
        if (fabs((double)position - (double)even) < node->even_rows / PLACES_PER_KEY)
            break; /* the other end would be the same cut, or a worse one */
    }
    if (!has_added)
        add_place(places, even, lower_parts);
}

static void list_places(KeyPlaces *places, const Grower *grower, const QueryNode *node, uint32_t key)
{
    size_t parts = node->part_count, steps = MIN(parts, PLACES_PER_KEY);
    places->count = 0;
    for (size_t i = 1; i < steps; i++)
        add_places_near(places, grower, node, key, (i * parts + steps / 2) / steps);
    for (size_t few = parts / PLACES_PER_KEY / 2; few >= DIV_UP(parts, MOST_LOPSIDED); few /= 2) {
        add_places_near(places, grower, node, key, few);
        add_places_near(places, grower, node, key, parts - few);
    }
}

/* ---- Step 2 ---- */

static void box_take(KeyBox *restrict box, const float *restrict point, size_t point_size)
{
    for (size_t start = 0; start < point_size; start += LANES) {
        for (size_t key = start; key < start + LANES; key++) {
            box->low[key] = MIN(box->low[key], point[key]);
            box->high[key] = MAX(box->high[key], point[key]);
        }
    }
}

/* The number of rows on a side of its `index`th smallest box. */
static size_t side_row_count(const KeyPlaces *places, const QueryNode *node, size_t side, size_t index)
{
    return side ? node->span.end - places->positions[places->count - 1 - index]
                : places->positions[index] - node->span.start;
}

static void find_boxes(KeyPlaces *places, const Grower *grower, const QueryNode *node, uint32_t key, size_t side)
{
    size_t row_count = row_count_of(node), step = DIV_UP(row_count, MOST_BOXED_ROWS);
    size_t first = node->span.start, last = node->span.end - 1;
    KeyBox *boxes = places->boxes[side], seen;
    for (size_t k = 0; k < CUTS_MAX_KEYS; k++) {
        seen.low[k] = INFINITY;
        seen.high[k] = -INFINITY;
    }
    for (size_t i = 0, done = 0; i < places->count; i++) {
        for (size_t count = side_row_count(places, node, side, i); done < count; done += step) {
            uint32_t row = grower->sorted[key][side ? last - done : first + done];
            box_take(&seen, grower->points + row * grower->point_size, grower->point_size);
        }
        boxes[i] = seen;
    }
    const KeyBox *outer = &node->box;
    for (size_t i = places->count; i--; outer = &boxes[i]) {
        size_t count = side_row_count(places, node, side, i);
        size_t margin = MIN(LEAST_MISSING_ROWS * row_count / DIV_UP(count, step), row_count);
        for (uint32_t k = 0; k < grower->sample->key_count; k++) {
            if (margin == row_count || boxes[i].low[k] <= percentile_at(grower, k, first + margin))
                boxes[i].low[k] = outer->low[k];
            if (margin == row_count || boxes[i].high[k] >= percentile_at(grower, k, last - margin))
                boxes[i].high[k] = outer->high[k];
        }
        boxes[i].low[key] = side ? percentile_at(grower, key, last + 1 - count) : outer->low[key];
        boxes[i].high[key] = side ? outer->high[key] : percentile_at(grower, key, first + count - 1);
    }
}

/* ---- Step 3 ---- */

/* For each of `count` nested boxes, the number of the node's queries that miss it. */
static void count_misses(uint32_t *misses, const KeyBox *boxes, size_t count, const Grower *grower,
                         const QueryNode *node)
{
    memset(misses, 0, count * sizeof *misses);
    for (const CutQuery *query = grower->queries; query < grower->queries + node->query_count; query++) {
        size_t missed = 0;
        for (const CutTerm *term = query->terms; term < query->terms + query->term_count; term++) {
            if (missed == count || !term_misses(term, &boxes[missed]))
                continue;
            for (size_t left = count - missed; left > 1; left -= left / 2)
                missed += term_misses(term, &boxes[missed + left / 2]) ? left / 2 : 0;
            missed++;
        }
        if (missed)
            misses[missed - 1]++;
    }
    for (size_t i = count - 1; i--;)
        misses[i] += misses[i + 1];
}

static void take_place(QueryCut *out, const KeyPlaces *places, uint32_t key, size_t index, double score)
{
    *out = (QueryCut){.key = key,
                      .position = places->positions[index],
                      .lower_parts = places->lower_parts[index],
                      .score = score,
                      .sides = {places->boxes[0][index], places->boxes[1][places->count - 1 - index]}};
}

/* Replaces *best with a cut on this key, if one scores higher. */
static void try_key(QueryCut *best, const Grower *grower, const QueryNode *node, uint32_t key)
{
    KeyPlaces *places = grower->places;
    uint32_t misses[2][MOST_PLACES];
    list_places(places, grower, node, key);
    for (size_t side = 0; side < 2; side++) {
        find_boxes(places, grower, node, key, side);
        count_misses(misses[side], places->boxes[side], places->count, grower, node);
    }
    for (size_t i = 0; i < places->count; i++) {
        double lower = (double)side_row_count(places, node, 0, i) / (double)row_count_of(node), upper = 1 - lower;
        double skipped = lower * misses[0][i] + upper * misses[1][places->count - 1 - i];
        double score = skipped / -(lower * log2(lower) + upper * log2(upper));
        if (score > best->score)
            take_place(best, places, key, i, score);
    }
}

/* ---- Step 4 ---- */

static void halve_widest_key(QueryCut *out, const Grower *grower, const QueryNode *node)
{
    uint32_t widest = 0;
    float most = 0;
    for (uint32_t key = 0; key < grower->sample->key_count; key++) {
        float width = percentile_at(grower, key, node->span.end - 1) - percentile_at(grower, key, node->span.start);
        widest = width > most ? key : widest;
        most = MAX(width, most);
    }
    grower->places->count = 0;
    add_places_near(grower->places, grower, node, widest, node->part_count / 2);
    for (size_t side = 0; side < 2; side++)
        find_boxes(grower->places, grower, node, widest, side);
    take_place(out, grower->places, widest, 0, 0);
}

/* ---- The tree ---- */

static QueryCut choose_cut(const Grower *grower, const QueryNode *node)
{
    QueryCut cut = {0};
    for (uint32_t key = 0; node->query_count && key < grower->sample->key_count; key++)
        if (rank_at(grower, key, node->span.start) != rank_at(grower, key, node->span.end - 1))
            try_key(&cut, grower, node, key);
    if (cut.score <= 0)
        halve_widest_key(&cut, grower, node);
    return cut;
}

/* A cut within a value has three nodes, as in cuts_quantile.c. */
static Status add_nodes(const Grower *grower, const QueryCut *cut)
{
    uint32_t node = 0, rank = rank_at(grower, cut->key, cut->position);
    TRY(cut_add_node(&node, grower->builder, cut->key, at_rank(rank)));
    if (rank_at(grower, cut->key, cut->position - 1) != rank)
        return STATUS_OK;
    TRY(cut_add_node(&node, grower->builder, cut->key, above_rank(rank)));
    return cut_add_node(&node, grower->builder, CUT_TIE_BREAKER,
                        grower->sample->tie_breakers[grower->sorted[cut->key][cut->position]]);
}

static void divide_rows(const Grower *grower, CutSpan span, const QueryCut *cut)
{
    for (size_t at = span.start; at < span.end; at++)
        grower->is_upper[grower->sorted[cut->key][at]] = at >= cut->position;
    for (size_t key = 0; key < grower->sample->key_count; key++) {
        uint32_t *rows = grower->sorted[key];
        size_t lower_end = span.start, upper_count = 0;
        for (size_t at = span.start; at < span.end; at++) {
            uint32_t row = rows[at];
            rows[lower_end] = grower->upper_rows[upper_count] = row;
            upper_count += grower->is_upper[row];
            lower_end += !grower->is_upper[row];
        }
        memcpy(rows + lower_end, grower->upper_rows, upper_count * sizeof *rows);
    }
}

/* The box was found from some of the node's rows, and the cut that scored best may be one whose box chance had made too
 * narrow. Queries for the values outside it would otherwise be forgotten for good.
 */
static void box_all_rows(QueryNode *node, const Grower *grower)
{
    for (uint32_t key = 0; key < grower->sample->key_count; key++) {
        node->box.low[key] = MIN(node->box.low[key], percentile_at(grower, key, node->span.start));
        node->box.high[key] = MAX(node->box.high[key], percentile_at(grower, key, node->span.end - 1));
    }
}

static Status grow_node(uint32_t *out, const Grower *grower, QueryNode node)
{
    box_all_rows(&node, grower);
    keep_reaching_queries(&node, grower->queries);
    if (node.part_count == 1) {
        node.part_count = node.cells_per_part;
        node.cells_per_part = 1;
        node.even_rows = (double)row_count_of(&node) / (double)node.part_count;
    }
    if (node.part_count == 1 || row_count_of(&node) == 1) {
        *out = (uint32_t)node.first_cell;
        return STATUS_OK;
    }
    CutTree *tree = grower->builder->tree;
    QueryCut cut = choose_cut(grower, &node);
    *out = (uint32_t)tree->nodes.count;
    TRY(add_nodes(grower, &cut));
    uint32_t end = (uint32_t)tree->nodes.count, children[2];
    divide_rows(grower, node.span, &cut);
    for (size_t side = 0; side < 2; side++) {
        QueryNode child = node;
        *(side ? &child.span.start : &child.span.end) = cut.position;
        child.part_count = side ? node.part_count - cut.lower_parts : cut.lower_parts;
        child.first_cell += side * cut.lower_parts * node.cells_per_part;
        child.box = cut.sides[side];
        TRY(grow_node(&children[side], grower, child));
    }
    cut_link(tree, *out, end, children);
    return STATUS_OK;
}

/* A counting sort of the builder's rows, which are in the order of their tie-breakers. */
static Status sort_by_axis(uint32_t *sorted, const CutBuilder *builder, const CutAxis *axis)
{
    uint32_t *next = NULL;
    ALLOC_RAW(next, axis->rank_count, builder->scratch, builder->error);
    memcpy(next, axis->rows_below, axis->rank_count * sizeof *next);
    for (size_t i = 0; i < builder->sample->row_count; i++)
        sorted[next[axis->ranks[builder->rows[i]]]++] = builder->rows[i];
    return STATUS_OK;
}

static Status grower_init(Grower *grower, CutBuilder *builder, Arena *scratch, Error *error)
{
    const CutSample *sample = builder->sample;
    *grower = (Grower){.sample = sample, .builder = builder, .point_size = DIV_UP(sample->key_count, LANES) * LANES};
    float *points = NULL;
    ALLOC(points, sample->row_count * grower->point_size, scratch, error);
    for (size_t row = 0; row < sample->row_count; row++)
        for (size_t key = 0; key < sample->key_count; key++)
            points[row * grower->point_size + key] = sample->percentiles[key][sample->ranks[key][row]];
    grower->points = points;
    ALLOC_RAW(grower->queries, sample->queries->count, scratch, error);
    copy_bytes(grower->queries, sample->queries->items, sample->queries->count * sizeof *grower->queries);
    ALLOC_RAW(grower->places, 1, scratch, error);
    ALLOC_RAW(grower->is_upper, sample->row_count, scratch, error);
    ALLOC_RAW(grower->upper_rows, sample->row_count, scratch, error);
    TRY(cut_sort(builder, (CutSpan){.start = 0, .end = sample->row_count}, sample->tie_breakers));
    ALLOC_RAW(grower->sorted, sample->key_count, scratch, error);
    for (const CutAxis *axis = builder->axes; axis < builder->axes + sample->key_count; axis++) {
        ALLOC_RAW(grower->sorted[axis->key], sample->row_count, scratch, error);
        TRY(sort_by_axis(grower->sorted[axis->key], builder, axis));
    }
    return STATUS_OK;
}

Status cut_for_queries(CutBuilder *builder)
{
    const CutSample *sample = builder->sample;
    Grower grower;
    TRY(grower_init(&grower, builder, builder->scratch, builder->error));
    QueryNode whole = {.span = {.start = 0, .end = sample->row_count},
                       .part_count = sample->file_count,
                       .cells_per_part = sample->cells_per_file,
                       .even_rows = (double)sample->row_count / (double)sample->file_count,
                       .query_count = sample->queries->count};
    for (uint32_t key = 0; key < sample->key_count; key++) {
        whole.box.low[key] = percentile_at(&grower, key, 0);
        whole.box.high[key] = percentile_at(&grower, key, sample->row_count - 1);
    }
    return grow_node(&builder->tree->root, &grower, whole);
}
