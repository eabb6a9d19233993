/* Grows a tree of cuts at the data's own quantiles. This is the default layout.
 *
 * A fixed curve cuts each key in the same places everywhere, so with skewed or correlated keys a file's rows come from
 * several boxes, and files' bounds overlap. Here each cut is placed for the rows that reach it, and each file is one
 * box.
 *
 * cut_subset takes some of the sample's rows and the number of parts that they must make. The parts are files until one
 * file is left, and then that file's cells.
 *
 * 1. Measure the rows' range on each key, in percentiles of the whole sample.
 * 2. Choose the key to cut. It is the first ranked key on which the rows differ. Without one, it is the key that the
 * curve would halve next, if that is nearly as wide as the widest. Otherwise it is the widest, and the curve starts
 * again from the corner nearest to the last cell made. Cutting wide keys keeps the boxes narrow on all keys, so that a
 * filter on any of them skips files.
 * 3. Sort the rows by that key, and split them near the middle, between two distinct values if the parts stay even
 *    enough. If they don't, one value's rows are divided by another key, or else by their tie-breakers.
 * 4. Do the same for both sides, in the order in which the curve visits them, so that cells with neighbouring numbers
 *    are near each other.
 */
#include <math.h>

#include "layout/cut_tree.h"

/* How far a file or cell may be from an even share, to keep equal values together. */
static const double TOLERANCE = 0.15;
/* The key that the curve would halve is cut if its range is at least this share of the widest key's. */
static const double WIDE_ENOUGH = 0.8;

typedef struct {
    CutBuilder *builder;
    double last_centre[CUTS_MAX_KEYS]; /* of the last cell made, in percentiles */
} CutWalk;

/* Rows to be cut into equal parts, which are files or else cells. */
typedef struct {
    CutSpan span;
    size_t first_cell, part_count, cells_per_part;
    double even_rows; /* of a part */
} CutSubset;

typedef struct {
    double low[CUTS_MAX_KEYS], high[CUTS_MAX_KEYS]; /* percentiles */
    unsigned widest;
    unsigned ranked; /* the first ranked key on which the rows differ; else CUTS_MAX_KEYS */
    bool is_point;   /* they differ on no key */
} Extent;

typedef struct {
    size_t position;    /* of the first row on the upper side */
    size_t lower_parts; /* how many the lower side gets */
} Split;

static double percentile(const CutBuilder *builder, const CutAxis *axis, uint32_t rank)
{
    if (builder->sample->percentiles[axis->key])
        return builder->sample->percentiles[axis->key][rank];
    return ((double)axis->rows_below[rank] + axis->rows_below[rank + 1]) / 2 / (double)builder->sample->row_count;
}

static double width_of(const Extent *extent, unsigned axis)
{
    return extent->high[axis] - extent->low[axis];
}

static Extent extent_of(const CutBuilder *builder, CutSpan span)
{
    Extent extent = {.ranked = CUTS_MAX_KEYS, .is_point = true};
    for (unsigned i = 0; i < builder->sample->key_count; i++) {
        const CutAxis *axis = &builder->axes[i];
        uint32_t low = UINT32_MAX, high = 0;
        for (size_t at = span.start; at < span.end; at++) {
            low = MIN(low, axis->ranks[builder->rows[at]]);
            high = MAX(high, axis->ranks[builder->rows[at]]);
        }
        extent.low[i] = percentile(builder, axis, low);
        extent.high[i] = percentile(builder, axis, high);
        if (low == high)
            continue;
        if (extent.is_point || width_of(&extent, i) > width_of(&extent, extent.widest))
            extent.widest = i;
        if (extent.is_point && i < builder->sample->ranked_count)
            extent.ranked = i;
        extent.is_point = false;
    }
    return extent;
}

static CurveHalves choose_halves(const CutWalk *walk, const CurveBox *box, const Extent *extent)
{
    if (extent->ranked < CUTS_MAX_KEYS)
        return (CurveHalves){.axis = extent->ranked, .first = *box, .second = *box};
    if (box->bits_left) {
        CurveHalves halves = curve_halve(box);
        if (width_of(extent, halves.axis) >= WIDE_ENOUGH * width_of(extent, extent->widest))
            return halves;
    }
    uint64_t entry = 0;
    for (unsigned i = 0; i < box->axis_count; i++)
        entry |= (uint64_t)(walk->last_centre[i] > (extent->low[i] + extent->high[i]) / 2) << i;
    CurveBox afresh = curve_turned(box->curve, box->axis_count, extent->widest, entry);
    return curve_halve(&afresh);
}

static size_t row_count_of(CutSpan span)
{
    return span.end - span.start;
}

/* The rows around `position` that share its word. */
static CutSpan run_at(const uint64_t *words, CutSpan span, size_t position)
{
    CutSpan run = {.start = position, .end = position};
    while (run.start > span.start && words[run.start - 1] == words[position])
        run.start--;
    while (run.end < span.end && words[run.end] == words[position])
        run.end++;
    return run;
}

/* The split that gives every part the same number of rows. */
static Split even_split(const CutSubset *subset, size_t lower_parts)
{
    size_t row_count = row_count_of(subset->span), lower_rows = row_count * lower_parts / subset->part_count;
    return (Split){.position = subset->span.start + CLAMP(lower_rows, 1, row_count - 1), .lower_parts = lower_parts};
}

/* The split at `position` whose sides get parts in proportion to their rows. */
static Split split_at(const CutSubset *subset, size_t position)
{
    size_t row_count = MAX(row_count_of(subset->span), 1);
    size_t lower_parts = ((position - subset->span.start) * subset->part_count + row_count / 2) / row_count;
    return (Split){.position = position, .lower_parts = CLAMP(lower_parts, 1, subset->part_count - 1)};
}

/* The allowance for a side grows only with the square root of its number of parts, which leaves some tolerance for the
 * cuts that are made within it later.
 */
static bool is_even_enough(const CutSubset *subset, size_t row_count, size_t part_count)
{
    double parts = (double)part_count;
    return fabs((double)row_count - parts * subset->even_rows) <= TOLERANCE * subset->even_rows * sqrt(parts);
}

static bool is_allowed(const CutSubset *subset, Split split)
{
    return is_even_enough(subset, split.position - subset->span.start, split.lower_parts) &&
           is_even_enough(subset, subset->span.end - split.position, subset->part_count - split.lower_parts);
}

/* Looks at the run of rows that have the median value, and splits at its nearer end, or else at its farther end. If
 * both make the parts too uneven, the run itself is divided, at the even split closest to its nearer end, so that as
 * much of it as possible stays on one side.
 */
static Split choose_split(const CutSubset *subset, const uint64_t *words)
{
    CutSpan span = subset->span;
    Split middle = even_split(subset, subset->part_count / 2);
    CutSpan run = run_at(words, span, middle.position);
    if (row_count_of(run) == row_count_of(span))
        return middle;
    bool is_start_nearer =
        run.end == span.end || (run.start > span.start && middle.position - run.start <= run.end - middle.position);
    Split nearer = split_at(subset, is_start_nearer ? run.start : run.end);
    Split farther = split_at(subset, is_start_nearer ? run.end : run.start);
    if (is_allowed(subset, nearer))
        return nearer;
    return is_allowed(subset, farther) ? farther : even_split(subset, nearer.lower_parts);
}

/* Adds the nodes that send the span's rows from `position` on to the upper side. The rows are sorted by `key`.
 *
 * A cut between two values is one node. A cut within a value starts with two: the first sets apart the lower values,
 * and the second the higher ones. The value's own rows are then cut in the same way on another key, and if they differ
 * on none, by a last node that compares the tie-breaker. So a cut has an odd number of nodes.
 */
static Status add_cut(CutBuilder *builder, uint32_t key, CutSpan span, size_t position)
{
    uint32_t node = 0;
    uint64_t rank = builder->words[position];
    TRY(cut_add_node(&node, builder, key, at_rank(rank)));
    if (builder->words[position - 1] != rank)
        return STATUS_OK;
    TRY(cut_add_node(&node, builder, key, above_rank(rank)));
    CutSpan run = run_at(builder->words, span, position);
    Extent extent = extent_of(builder, run);
    if (extent.is_point) {
        TRY(cut_sort(builder, run, builder->sample->tie_breakers));
        return cut_add_node(&node, builder, CUT_TIE_BREAKER, (uint32_t)builder->words[position]);
    }
    const CutAxis *axis = &builder->axes[extent.ranked < CUTS_MAX_KEYS ? extent.ranked : extent.widest];
    TRY(cut_sort(builder, run, axis->ranks));
    return add_cut(builder, axis->key, run, position);
}

static Status cut_subset(uint32_t *out, CutWalk *walk, CutSubset subset, const CurveBox *box)
{
    CutBuilder *builder = walk->builder;
    size_t row_count = row_count_of(subset.span);
    if (subset.part_count == 1)
        subset = (CutSubset){.span = subset.span,
                             .first_cell = subset.first_cell,
                             .part_count = subset.cells_per_part,
                             .cells_per_part = 1,
                             .even_rows = (double)row_count / (double)subset.cells_per_part};
    Extent extent = extent_of(builder, subset.span);
    if (subset.part_count == 1 || row_count == 1) {
        for (unsigned i = 0; i < box->axis_count; i++)
            walk->last_centre[i] = (extent.low[i] + extent.high[i]) / 2;
        *out = (uint32_t)subset.first_cell;
        return STATUS_OK;
    }

    CurveHalves halves = choose_halves(walk, box, &extent);
    const CutAxis *axis = &builder->axes[halves.axis];
    TRY(cut_sort(builder, subset.span, axis->ranks));
    Split split = choose_split(&subset, builder->words);
    *out = (uint32_t)builder->tree->nodes.count;
    TRY(add_cut(builder, axis->key, subset.span, split.position));
    uint32_t end = (uint32_t)builder->tree->nodes.count;

    CutSubset sides[2] = {subset, subset};
    sides[0].span.end = sides[1].span.start = split.position;
    sides[0].part_count = split.lower_parts;
    sides[1].part_count -= split.lower_parts;
    size_t first = halves.upper_first, second = !halves.upper_first;
    sides[second].first_cell += sides[first].part_count * subset.cells_per_part;
    uint32_t nodes[2];
    TRY(cut_subset(&nodes[first], walk, sides[first], &halves.first));
    TRY(cut_subset(&nodes[second], walk, sides[second], &halves.second));
    cut_link(builder->tree, *out, end, nodes);
    return STATUS_OK;
}

Status cut_at_quantiles(CutBuilder *builder)
{
    const CutSample *sample = builder->sample;
    CutWalk walk = {.builder = builder};
    CutSubset whole = {.span = {.start = 0, .end = sample->row_count},
                       .part_count = sample->file_count,
                       .cells_per_part = sample->cells_per_file,
                       .even_rows = (double)sample->row_count / (double)sample->file_count};
    CurveBox box = curve_whole(sample->curve, (unsigned)sample->key_count);
    return cut_subset(&builder->tree->root, &walk, whole, &box);
}
