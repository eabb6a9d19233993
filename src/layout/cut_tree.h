/* The inside of a tree of cuts, for the three ways to grow one and for the lookup. */
#pragma once

#include "layout/cuts.h"

/* The column of a node that compares a row's tie-breaker. */
enum { CUT_TIE_BREAKER = CUTS_MAX_KEYS };

/* A row goes on to next[1] if its place in `column` is at least `threshold`, and otherwise to next[0]. */
typedef struct {
    uint32_t column, threshold;
    uint32_t next[2];
} CutNode;

/* The first cell_count nodes are the cells, and both their links point to themselves. Every other node links only to
 * cells and to nodes that come after it.
 */
struct CutTree {
    LIST_OF(CutNode) nodes;
    uint32_t root;
    /* NULL, or the cell for every combination of places, with the last key's place changing fastest. */
    const uint32_t *grid;
};

/* Gives a large tree a grid, if its keys have few enough places between them. */
MUST_CHECK Status cut_tree_add_grid(CutTree *tree, const Cuts *cuts, Arena *arena, Arena *scratch, Error *error);

/* One key of the sample. The axes are the keys, sorted by their contents instead of in the declared order. */
typedef struct {
    uint32_t key;
    const uint32_t *ranks;
    size_t rank_count;
    const uint32_t *rows_below; /* for each rank, and one past the last: the sample's rows of a lower rank */
} CutAxis;

/* While a tree grows, every rank of the sample counts as a split value, and a key's thresholds come from at_rank and
 * above_rank.
 */
typedef struct {
    const CutSample *sample;
    CutAxis axes[CUTS_MAX_KEYS];
    size_t cell_count;
    CutTree *tree;
    uint32_t *rows;  /* the sample's rows; those of a node lie together */
    uint64_t *words; /* parallel to `rows`: the values that cut_sort last sorted them by */
    Arena *arena, *scratch;
    Error *error;
} CutBuilder;

/* Positions [start, end) of CutBuilder.rows. */
typedef struct {
    size_t start, end;
} CutSpan;

/* The threshold that sends this rank and all higher ones to next[1]. */
static inline uint32_t at_rank(uint64_t rank)
{
    return (uint32_t)(2 * rank + 1);
}

/* The threshold that sends only higher ranks to next[1]. */
static inline uint32_t above_rank(uint64_t rank)
{
    return (uint32_t)(2 * rank + 2);
}

/* Adds a node whose links the caller sets later. */
MUST_CHECK Status cut_add_node(uint32_t *out, CutBuilder *builder, uint32_t column, uint32_t threshold);
/* Links the nodes [first, end) of one cut to each other, and to the cut's lower and upper side. */
void cut_link(CutTree *tree, uint32_t first, uint32_t end, const uint32_t sides[2]);
/* Sorts the span's rows by values[row]. */
MUST_CHECK Status cut_sort(CutBuilder *builder, CutSpan span, const uint32_t *values);

/* These set the tree's root. The sample has at least one row. */
MUST_CHECK Status cut_at_quantiles(CutBuilder *builder);
MUST_CHECK Status cut_along_fixed_curve(CutBuilder *builder);
MUST_CHECK Status cut_for_queries(CutBuilder *builder);
