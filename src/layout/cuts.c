/* Builds a tree of cuts (see cuts.h). This file does what the ways of growing a tree have in common.
 *
 * 1. Add a node for each cell, so that a cell's number is also its node's.
 * 2. Count the sample's rows at each rank of each key, which gives the ranks' percentiles.
 * 3. Sort the keys that are not ranked by their contents, so that the order in which they were declared can't affect
 * the result.
 * 4. Grow the tree, by cuts_quantile.c, cuts_fixed.c or cuts_workload.c. At this stage its thresholds refer to ranks in
 *    the sample.
 * 5. List the few ranks that the tree really compares with, which are the split values, and renumber the thresholds to
 *    refer to those. A row then has to be compared only with the split values, and not with the whole sample.
 */
#include <stdlib.h>

#include "column/kernels.h"
#include "column/order.h"
#include "layout/cut_tree.h"

Status cut_add_node(uint32_t *out, CutBuilder *builder, uint32_t column, uint32_t threshold)
{
    *out = (uint32_t)builder->tree->nodes.count;
    PUSH(builder->tree->nodes, builder->arena, builder->error,
         (CutNode){.column = column, .threshold = threshold, .next = {*out, *out}});
    return STATUS_OK;
}

void cut_link(CutTree *tree, uint32_t first, uint32_t end, const uint32_t sides[2])
{
    for (uint32_t i = first; i < end; i++) {
        uint32_t *next = tree->nodes.items[i].next;
        next[0] = sides[0];
        next[1] = sides[1];
        if (i + 1 < end)
            next[(i - first) % 2 == 0] = i + 1;
    }
}

Status cut_sort(CutBuilder *builder, CutSpan span, const uint32_t *values)
{
    for (size_t i = span.start; i < span.end; i++)
        builder->words[i] = values[builder->rows[i]];
    return sort_words(builder->words + span.start, builder->rows + span.start, span.end - span.start,
                      builder->scratch->budget, builder->error);
}

static Status count_ranks(CutAxis *axis, size_t row_count, Arena *scratch, Error *error)
{
    uint32_t lowest = 0, highest = 0, *rows_below = NULL;
    kernels()->min_max_uint32(axis->ranks, row_count, &lowest, &highest);
    axis->rank_count = (size_t)highest + 1;
    ALLOC(rows_below, axis->rank_count + 1, scratch, error);
    for (size_t row = 0; row < row_count; row++)
        rows_below[axis->ranks[row] + 1]++;
    for (size_t rank = 0; rank < axis->rank_count; rank++)
        rows_below[rank + 1] += rows_below[rank];
    axis->rows_below = rows_below;
    return STATUS_OK;
}

static int compare_axes(const void *a, const void *b, void *context)
{
    const CutAxis *x = a, *y = b;
    const CutBuilder *builder = context;
    if (x->rank_count != y->rank_count)
        return COMPARE(x->rank_count, y->rank_count);
    return memcmp(x->ranks, y->ranks, builder->sample->row_count * sizeof *x->ranks);
}

/* Step 5, for one key. */
static Status keep_cut_ranks(KeyCuts *out, CutBuilder *builder, const CutAxis *axis)
{
    CutNode *first = builder->tree->nodes.items + builder->cell_count;
    CutNode *end = builder->tree->nodes.items + builder->tree->nodes.count;
    uint32_t *numbers = NULL;
    ALLOC(numbers, axis->rank_count, builder->scratch, builder->error);
    for (CutNode *node = first; node < end; node++)
        if (node->column == axis->key)
            numbers[(node->threshold - 1) / 2] = 1;

    LIST_OF(uint32_t) ranks = {0};
    for (uint32_t rank = 0; rank < axis->rank_count; rank++) {
        if (numbers[rank]) {
            numbers[rank] = (uint32_t)ranks.count;
            PUSH(ranks, builder->arena, builder->error, rank);
        }
    }
    for (CutNode *node = first; node < end; node++) {
        uint32_t rank = (node->threshold - 1) / 2;
        if (node->column == axis->key)
            node->threshold -= 2 * (rank - numbers[rank]);
    }
    *out = (KeyCuts){.ranks = ranks.items, .count = ranks.count};
    return STATUS_OK;
}

static Status grow(Cuts *out, CutBuilder *builder)
{
    const CutSample *sample = builder->sample;
    for (uint32_t cell = 0, node = 0; cell < builder->cell_count; cell++)
        TRY(cut_add_node(&node, builder, 0, 0));
    if (!sample->row_count)
        return STATUS_OK;

    for (uint32_t key = 0; key < sample->key_count; key++) {
        builder->axes[key] = (CutAxis){.key = key, .ranks = sample->ranks[key]};
        TRY(count_ranks(&builder->axes[key], sample->row_count, builder->scratch, builder->error));
    }
    qsort_r(builder->axes + sample->ranked_count, sample->key_count - sample->ranked_count, sizeof *builder->axes,
            compare_axes, builder);
    ALLOC_RAW(builder->rows, sample->row_count, builder->scratch, builder->error);
    ALLOC_RAW(builder->words, sample->row_count, builder->scratch, builder->error);
    for (uint32_t row = 0; row < sample->row_count; row++)
        builder->rows[row] = row;
    if (sample->queries)
        TRY(cut_for_queries(builder));
    else
        TRY(sample->fixed && !sample->ranked_count ? cut_along_fixed_curve(builder) : cut_at_quantiles(builder));

    for (size_t i = 0; i < sample->key_count; i++)
        TRY(keep_cut_ranks(&out->keys[builder->axes[i].key], builder, &builder->axes[i]));
    CutNode *nodes = builder->tree->nodes.items;
    for (size_t i = builder->cell_count; i < builder->tree->nodes.count; i++)
        out->needs_tie_breakers |= nodes[i].column == CUT_TIE_BREAKER;
    /* A lookup moves many rows at once, and keeps stepping those that have already reached a cell. So a cell's node
     * must name a column that the caller provides.
     */
    for (size_t cell = 0; cell < builder->cell_count; cell++)
        nodes[cell].column = nodes[builder->tree->root].column;
    return STATUS_OK;
}

/* Checks the order of nodes that cut_tree.h promises, without which a lookup could loop or miss its cell. */
static bool tree_is_ordered(const CutTree *tree, size_t cell_count)
{
    for (size_t node = 0; node < tree->nodes.count; node++) {
        for (size_t side = 0; side < 2; side++) {
            size_t next = tree->nodes.items[node].next[side];
            if (node < cell_count ? next != node : next >= tree->nodes.count || (next >= cell_count && next <= node))
                return false;
        }
    }
    return tree->root < tree->nodes.count;
}

size_t cuts_sample_rows(size_t cell_count)
{
    enum { LEAST_ROWS = 1 << 16, LEAST_ROWS_PER_CELL = 1400 };
    size_t row_count = LEAST_ROWS;
    while (row_count < cell_count * LEAST_ROWS_PER_CELL)
        row_count *= 2;
    return row_count;
}

Status cuts_build(Cuts *out, const CutSample *sample, Arena *arena, Error *error)
{
    enum { MAX_CELLS = 1 << 24, MAX_SAMPLE_ROWS = 1 << 30 };
    if (!sample->key_count || sample->key_count > CUTS_MAX_KEYS || !sample->file_count || !sample->cells_per_file ||
        sample->file_count > MAX_CELLS / sample->cells_per_file || sample->row_count > MAX_SAMPLE_ROWS)
        return FAIL(error, STATUS_UNSUPPORTED,
                    "cannot cluster by %zu keys into %zu files of %zu row groups at once; the limits are %d keys and "
                    "%d row groups",
                    sample->key_count, sample->file_count, sample->cells_per_file, CUTS_MAX_KEYS, MAX_CELLS);
    Arena scratch = arena_on(arena->budget);
    CutBuilder builder = {.sample = sample,
                          .cell_count = sample->file_count * sample->cells_per_file,
                          .arena = arena,
                          .scratch = &scratch,
                          .error = error};
    ALLOC(builder.tree, 1, arena, error);
    *out = (Cuts){.key_count = sample->key_count, .cell_count = builder.cell_count, .tree = builder.tree};
    Status status = grow(out, &builder);
    ASSERT(status || tree_is_ordered(builder.tree, builder.cell_count));
    if (!status && sample->locates_many)
        status = cut_tree_add_grid(builder.tree, out, arena, &scratch, error);
    arena_release(&scratch);
    return status;
}
