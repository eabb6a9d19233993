/* Finds each row's cell in a tree of cuts.
 *
 * Which way a row goes at a node can't be predicted, so neither method here branches on it. `walk` moves a block of
 * rows down one level at a time, so that their memory loads overlap. For a small tree, `sweep` is faster: it visits
 * every node in order, and uses AVX2 or NEON to move whichever rows are at that node. One pass is enough, because a
 * node comes before those that it links to. A large tree over few keys is faster still as a grid, with one load for a
 * row.
 */
#include "base/system.h"
#include "base/text.h"
#include "column/kernels.h"
#include "layout/cut_tree.h"

#if HAVE_AVX2
#include <immintrin.h>
#elif HAVE_NEON
#include <arm_neon.h>
#endif

enum { WALKED_TOGETHER = 32, LEAST_GRID_CELLS = 32, MOST_GRID_POINTS = 1 << 18 };

static const uint32_t *column_of(const CutRows *rows, uint32_t column)
{
    return column == CUT_TIE_BREAKER ? rows->tie_breakers : rows->places[column];
}

/* Takes a few rows at a time one level down, until all of them are in cells. */
static void walk(const Cuts *cuts, const CutRows *rows, size_t start, uint32_t *cells)
{
    const CutNode *nodes = cuts->tree->nodes.items;
    const uint32_t *columns[CUT_TIE_BREAKER + 1];
    for (uint32_t column = 0; column <= CUT_TIE_BREAKER; column++)
        columns[column] = column_of(rows, column);
    for (; start < rows->count; start += WALKED_TOGETHER) {
        size_t end = MIN(start + WALKED_TOGETHER, rows->count);
        for (size_t row = start; row < end; row++)
            cells[row] = cuts->tree->root;
        for (uint32_t highest = cuts->tree->root; highest >= cuts->cell_count;) {
            highest = 0;
            for (size_t row = start; row < end; row++) {
                const CutNode *node = &nodes[cells[row]];
                cells[row] = node->next[columns[node->column][row] >= node->threshold];
                highest = MAX(highest, cells[row]);
            }
        }
    }
}

/* Past this many nodes, walking one path a row is the faster. */
enum { MOST_SWEPT_NODES = 128, SWEPT_ROWS = 64 };

#if HAVE_AVX2
enum { SWEPT_REGISTERS = SWEPT_ROWS / 8 };

/* Works on 64 rows at a time, held in registers. Returns how many rows it did; `walk` does the rest. */
TARGET_AVX2 static size_t sweep(const Cuts *cuts, const CutRows *rows, uint32_t *cells)
{
    const CutTree *tree = cuts->tree;
    size_t start = 0;
    for (; start + SWEPT_ROWS <= rows->count; start += SWEPT_ROWS) {
        __m256i at[SWEPT_REGISTERS];
        for (size_t i = 0; i < SWEPT_REGISTERS; i++)
            at[i] = _mm256_set1_epi32((int)tree->root);
        for (size_t number = cuts->cell_count; number < tree->nodes.count; number++) {
            const CutNode *node = &tree->nodes.items[number];
            const __m256i *column = (const __m256i *)(column_of(rows, node->column) + start);
            __m256i here = _mm256_set1_epi32((int)number), threshold = _mm256_set1_epi32((int)node->threshold);
            __m256i lower = _mm256_set1_epi32((int)node->next[0]), upper = _mm256_set1_epi32((int)node->next[1]);
            for (size_t i = 0; i < SWEPT_REGISTERS; i++) {
                __m256i places = _mm256_loadu_si256(column + i);
                __m256i is_upper = _mm256_cmpeq_epi32(_mm256_max_epu32(places, threshold), places);
                at[i] = _mm256_blendv_epi8(at[i], _mm256_blendv_epi8(lower, upper, is_upper),
                                           _mm256_cmpeq_epi32(at[i], here));
            }
        }
        memcpy(cells + start, at, sizeof at);
    }
    return start;
}
#elif HAVE_NEON
enum { SWEPT_REGISTERS = SWEPT_ROWS / 4 };

static size_t sweep(const Cuts *cuts, const CutRows *rows, uint32_t *cells)
{
    const CutTree *tree = cuts->tree;
    size_t start = 0;
    for (; start + SWEPT_ROWS <= rows->count; start += SWEPT_ROWS) {
        uint32x4_t at[SWEPT_REGISTERS];
        for (size_t i = 0; i < SWEPT_REGISTERS; i++)
            at[i] = vdupq_n_u32(tree->root);
        for (size_t number = cuts->cell_count; number < tree->nodes.count; number++) {
            const CutNode *node = &tree->nodes.items[number];
            const uint32_t *column = column_of(rows, node->column) + start;
            uint32x4_t here = vdupq_n_u32((uint32_t)number), threshold = vdupq_n_u32(node->threshold);
            uint32x4_t lower = vdupq_n_u32(node->next[0]), upper = vdupq_n_u32(node->next[1]);
            for (size_t i = 0; i < SWEPT_REGISTERS; i++) {
                uint32x4_t is_upper = vcgeq_u32(vld1q_u32(column + 4 * i), threshold);
                at[i] = vbslq_u32(vceqq_u32(at[i], here), vbslq_u32(is_upper, upper, lower), at[i]);
            }
        }
        memcpy(cells + start, at, sizeof at);
    }
    return start;
}
#endif

static size_t place_count(const Cuts *cuts, size_t key)
{
    return 2 * cuts->keys[key].count + 1;
}

Status cut_tree_add_grid(CutTree *tree, const Cuts *cuts, Arena *arena, Arena *scratch, Error *error)
{
    CutRows points = {.count = 1};
    for (size_t key = 0; key < cuts->key_count && points.count <= MOST_GRID_POINTS; key++)
        points.count *= place_count(cuts, key);
    if (cuts->needs_tie_breakers || cuts->cell_count < LEAST_GRID_CELLS || points.count > MOST_GRID_POINTS)
        return STATUS_OK;
    for (size_t key = 0, step = points.count; key < cuts->key_count; key++) {
        uint32_t *places = NULL;
        ALLOC_RAW(places, points.count, scratch, error);
        step /= place_count(cuts, key);
        for (size_t point = 0; point < points.count; point++)
            places[point] = (uint32_t)(point / step % place_count(cuts, key));
        points.places[key] = places;
    }
    uint32_t *grid = NULL;
    ALLOC_RAW(grid, points.count, arena, error);
    walk(cuts, &points, 0, grid);
    tree->grid = grid;
    return STATUS_OK;
}

static void look_up_in_grid(const Cuts *cuts, const CutRows *rows, uint32_t *restrict cells)
{
    size_t count = rows->count;
    for (size_t row = 0; row < count; row++)
        cells[row] = 0;
    for (size_t key = 0; key < cuts->key_count; key++) {
        const uint32_t *places = rows->places[key];
        uint32_t width = (uint32_t)place_count(cuts, key);
        for (size_t row = 0; width > 1 && row < count; row++)
            cells[row] = cells[row] * width + places[row];
    }
    gather32(cells, cuts->tree->grid, cells, count);
}

void cuts_locate(const Cuts *cuts, const CutRows *rows, uint32_t *cells)
{
    ASSERT(!rows->count || !cuts->needs_tie_breakers || rows->tie_breakers);
    if (cuts->tree->grid) {
        look_up_in_grid(cuts, rows, cells);
        return;
    }
    size_t done = 0;
#if HAVE_AVX2 || HAVE_NEON
    if ((HAVE_NEON || cpu_has_avx2()) && cuts->tree->nodes.count - cuts->cell_count <= MOST_SWEPT_NODES)
        done = sweep(cuts, rows, cells);
#endif
    walk(cuts, rows, done, cells);
}

void cuts_locate_portable(const Cuts *cuts, const CutRows *rows, uint32_t *cells)
{
    walk(cuts, rows, 0, cells);
}
