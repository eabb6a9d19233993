/* Decides which output file, row group and page each row goes to when rows are clustered.
 *
 * The rows are never sorted by their keys. Instead, a sample of them is used to build a binary tree like a k-d tree.
 * Each inner node is a cut: it compares one key with one split value. Each leaf is a cell, which becomes one row group,
 * or one page. Any row's cell is then found by walking down the tree, and the caller scatters the rows to their cells
 * in one pass.
 *
 * When one value is too common to fit in a cell, its rows are divided by another key. Rows that are equal on all the
 * keys are divided by a tie-breaker: a pseudo-random number that the caller gives each row.
 *
 * 1. File f is made of the `cells_per_file` cells from f * cells_per_file on. Cells with neighbouring numbers hold rows
 *    with nearby keys.
 * 2. Files get equal shares of the sample, and so do the cells of a file. A share may be off by up to 15% when that
 *    keeps the rows of one value together.
 * 3. Unless `fixed` is set, the key ranges of two cells don't overlap, except on a value that is divided.
 * 4. The order in which the keys are given changes nothing, except among the ranked ones. Rows are cut on a ranked key
 *    for as long as they differ on it, so the cells ascend by the first, then by the second, and so on.
 * 5. Nothing here knows about types. The sample's keys are given as ranks, and other rows' keys as places among the
 *    split values (see CutRows).
 */
#pragma once

#include "base/arena.h"
#include "layout/curve.h"

enum { CUTS_MAX_KEYS = CURVE_MAX_AXES };

/* A range of a key, in the terms of CutSample.percentiles. */
typedef struct {
    uint32_t key;
    float low, high;
} CutTerm;

/* It reads each cell whose bounds meet all its terms. */
typedef struct {
    const CutTerm *terms;
    size_t term_count;
} CutQuery;

typedef LIST_OF(CutQuery) CutQueries;

typedef struct {
    size_t key_count;    /* 1 to CUTS_MAX_KEYS */
    size_t ranked_count; /* the first keys are the ranked ones. With any, `fixed` has no effect */
    /* How many rows the sample has. Give each cell 1,000 or more, or else pass all the rows there are. */
    size_t row_count;
    const uint32_t *ranks[CUTS_MAX_KEYS]; /* each row's dense rank in the sample; NULL ranks lowest */
    /* For each rank, from 0 to 1: where it lies among the values of all the rows that queries will look for. NULL when
     * the sample itself shows that.
     */
    const float *percentiles[CUTS_MAX_KEYS];
    const uint32_t *tie_breakers;      /* one for each row: uniform, and unrelated to the keys */
    size_t file_count, cells_per_file; /* each at least 1 */
    Curve curve;
    /* Lay the rows along the classic curve, over at most 1,000 ranges of each key, instead of cutting at the data's
     * quantiles.
     */
    bool fixed;
    /* If set, the cuts are those that serve these queries, and `ranked_count`, `curve` and `fixed` have no effect.
     * Every key then needs its percentiles. A share may be up to 30% short, and rule 4 doesn't hold.
     */
    const CutQueries *queries;
    bool locates_many; /* millions of rows will be located, which repays more preparation */
} CutSample;

typedef struct {
    const uint32_t *ranks; /* the sample ranks of the key's split values, ascending */
    size_t count;
} KeyCuts;

typedef struct CutTree CutTree;

typedef struct {
    size_t key_count, cell_count;
    KeyCuts keys[CUTS_MAX_KEYS];
    bool needs_tie_breakers;
    const CutTree *tree;
} Cuts;

/* How many rows to sample for cuts on keys: about 2,000 for each cell, and at least 65,536. It is a power of two, so
 * that advice, which knows the number of cells only roughly, can take the very sample that OPTIMIZE will.
 */
size_t cuts_sample_rows(size_t cell_count);
/* Cutting for queries takes more time and memory for each sampled value. So OPTIMIZE halves a larger sample than this
 * for it, and advice asks for no larger one on behalf of row groups.
 */
enum { CUTS_LARGE_SAMPLE_ROWS = 1 << 17 };

/* A cell may come out empty when the sample has hardly more rows than there are cells. */
MUST_CHECK Status cuts_build(Cuts *out, const CutSample *sample, Arena *arena, Error *error);

typedef struct {
    size_t count;
    /* For each key, each row's place: twice the number of the key's split values that are below the row's value, plus 1
     * if it equals one of them. vector_places computes these. May be NULL for a key that has no split values.
     */
    const uint32_t *places[CUTS_MAX_KEYS];
    const uint32_t *tie_breakers; /* may be NULL unless Cuts.needs_tie_breakers is set */
} CutRows;

/* Fills cells[0..rows->count). Many threads may call this at once. */
void cuts_locate(const Cuts *cuts, const CutRows *rows, uint32_t *cells);
/* The version without vector instructions, which cuts_locate is tested against. */
void cuts_locate_portable(const Cuts *cuts, const CutRows *rows, uint32_t *cells);
