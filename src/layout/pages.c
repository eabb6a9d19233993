#include "layout/pages.h"

#include "base/hash.h"
#include "column/order.h"
#include "layout/vorder.h"

enum {
    /* docs/clustering.md gives the reasons for these sizes. */
    PAGE_ROWS = 16000,
    LEAST_PAGE_ROWS = 2000,
    PAGES_PER_TASK = 256,
    VORDER_CELL_ROWS = 200 * 1000,
    LEAST_VORDER_CELLS = 4,
    /* Where rows are so long that a page would have to end sooner, the cells do too. */
    PAGE_DECODED_BYTES = 256 << 10,
    LEAST_LONG_ROWS = 16,
    SAMPLE_ROWS_PER_CELL = 128,
    LEAST_SAMPLE_ROWS = 4096,
    LEAST_WORKLOAD_SAMPLE_ROWS = 1024, /* it has many more keys to sort */
};

/* How much larger the cuts may make a row group before its pages are sorted, which takes time. */
static const double MOST_GROWTH = 1.06;

size_t pages_choose_rows(int64_t task_rows, int64_t task_decoded_bytes, size_t leaf_count)
{
    double rows = (double)CLAMP(task_rows / PAGES_PER_TASK, LEAST_PAGE_ROWS, PAGE_ROWS);
    double value_bytes = (double)task_decoded_bytes / (double)MAX(task_rows, 1) / (double)leaf_count;
    return (size_t)CLAMP(PAGE_DECODED_BYTES / value_bytes, LEAST_LONG_ROWS, rows);
}

typedef struct {
    const PageLayout *layout;
    const Vector *columns;
    Vector keys[CUTS_MAX_KEYS];
    size_t column_count, row_count;
    const ParquetWriteOptions *options;
    Pool *pool;
    Arena *arena, *scratch; /* only the arrangement stays in the first */
    Error *error;
} GroupKeys;

/* One row from each of `count` even strata, so that rows which arrived in order are sampled evenly too. */
static Status draw_rows(uint32_t **out, size_t count, const GroupKeys *group)
{
    ALLOC_RAW(*out, count, group->scratch, group->error);
    for (size_t i = 0; i < count; i++) {
        size_t start = i * group->row_count / count, end = (i + 1) * group->row_count / count;
        (*out)[i] = (uint32_t)(start + hash_word(i + 1) % (end - start));
    }
    return STATUS_OK;
}

static Status find_cells(uint32_t *cells, size_t cell_count, const GroupKeys *group)
{
    const PageLayout *layout = group->layout;
    Arena *scratch = group->scratch;
    size_t least_rows = layout->queries ? LEAST_WORKLOAD_SAMPLE_ROWS : LEAST_SAMPLE_ROWS;
    CutSample sample = {.key_count = layout->key_count,
                        .ranked_count = layout->ranked_count,
                        .row_count = MIN(MAX(cell_count * SAMPLE_ROWS_PER_CELL, least_rows), group->row_count),
                        .file_count = cell_count,
                        .cells_per_file = 1,
                        .queries = layout->queries,
                        .curve = layout->key_count > 1 ? CURVE_HILBERT : CURVE_Z};
    uint32_t *rows = NULL;
    RankedKey keys[CUTS_MAX_KEYS];
    TRY(draw_rows(&rows, sample.row_count, group));
    for (size_t k = 0; k < layout->key_count; k++) {
        Vector values;
        TRY(vector_take(&values, &group->keys[k], rows, sample.row_count, scratch, group->error));
        TRY(vector_flatten(&values, &values, scratch, group->error));
        TRY(key_rank(&keys[k], &values, scratch, group->error));
        if (layout->scales)
            TRY(key_scale_measure(&sample.percentiles[k], &layout->scales[k], &keys[k].values, scratch, group->error));
    }
    ValueCuts cuts;
    TRY(value_cuts_build(&cuts, sample, keys, scratch, scratch, group->error));
    if (!layout->queries)
        return value_cuts_locate(cells, &cuts, group->keys, 0, scratch, group->error);

    /* Locating takes memory for every key of every row, which with a workload's many keys would be too much at once. */
    TRY(arena_child(&scratch, scratch, group->error));
    for (size_t start = 0; start < group->row_count; start += BATCH_ROWS, arena_release(scratch)) {
        Vector slices[CUTS_MAX_KEYS];
        for (size_t k = 0; k < layout->key_count; k++)
            TRY(vector_slice(&slices[k], &group->keys[k], start, MIN(group->row_count - start, BATCH_ROWS), scratch,
                             group->error));
        TRY(value_cuts_locate(cells + start, &cuts, slices, start, scratch, group->error));
    }
    return STATUS_OK;
}

/* A counting sort, which keeps the order of each cell's rows. */
static Status order_by_cells(RowArrangement *out, const uint32_t *cells, size_t cell_count, const GroupKeys *group)
{
    size_t row_count = group->row_count;
    uint32_t *next = NULL, *breaks = NULL, *order = NULL, *places = NULL;
    ALLOC(next, cell_count, group->scratch, group->error);
    ALLOC_RAW(breaks, cell_count, group->arena, group->error);
    ALLOC_RAW(order, row_count, group->arena, group->error);
    ALLOC_RAW(places, row_count, group->arena, group->error);
    *out = (RowArrangement){.order = order, .places = places, .breaks = {.rows = breaks}};
    for (size_t row = 0; row < row_count; row++)
        next[cells[row]]++;
    for (uint32_t cell = 0, start = 0; cell < cell_count; cell++) {
        uint32_t count = next[cell];
        if (count && start)
            breaks[out->breaks.count++] = start;
        next[cell] = start;
        start += count;
    }
    for (size_t row = 0; row < row_count; row++) {
        places[row] = next[cells[row]]++;
        order[places[row]] = (uint32_t)row;
    }
    return STATUS_OK;
}

/* The cells of `rows_each` rows, as a coded column. */
static Status cut_cells(Vector *out, RowArrangement *arrangement, size_t rows_each, const GroupKeys *group)
{
    size_t cell_count = MAX((group->row_count + rows_each / 2) / rows_each, 1);
    Vector *numbers = NULL;
    ALLOC(numbers, 1, group->scratch, group->error);
    TRY(vector_init(numbers, type_of(TYPE_INT), cell_count, group->scratch, group->error));
    *out = (Vector){.type = numbers->type, .count = group->row_count, .dictionary = numbers};
    *arrangement = (RowArrangement){0};
    if (cell_count == 1)
        return STATUS_OK;
    ALLOC_RAW(out->codes, group->row_count, group->scratch, group->error);
    TRY(find_cells(out->codes, cell_count, group));
    return order_by_cells(arrangement, out->codes, cell_count, group);
}

/* Whether two rows of the sorted order differ on any of the first `key_count` keys. */
static bool differ(const GroupKeys *group, size_t key_count, uint32_t a, uint32_t b)
{
    for (size_t k = 0; k < key_count; k++)
        if (vector_compare(&group->keys[k], a, &group->keys[k], b))
            return true;
    return false;
}

/* The position in (low, high] at which the first `key_count` keys change, given that they differ at the two ends. It is
 * the first such position if `is_first`, and otherwise the last.
 */
static size_t find_change(const GroupKeys *group, const uint32_t *order, size_t key_count, size_t low, size_t high,
                          bool is_first)
{
    uint32_t end_row = order[is_first ? low : high];
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (differ(group, key_count, end_row, order[middle]) == is_first)
            high = middle;
        else
            low = middle;
    }
    return high;
}

/* Moves a page's end from `even` by up to `reach` rows, to the nearest change in the most significant key that has one
 * there. A lookup of one value then reads no page for a few of its rows.
 */
static size_t place_break(const GroupKeys *group, const uint32_t *order, size_t even, size_t reach)
{
    size_t low = even - reach, high = even + reach;
    for (size_t key_count = 1; key_count <= group->layout->key_count; key_count++) {
        bool has_before = differ(group, key_count, order[low], order[even]);
        bool has_after = differ(group, key_count, order[even], order[high]);
        size_t before = has_before ? find_change(group, order, key_count, low, even, false) : low;
        size_t after = has_after ? find_change(group, order, key_count, even, high, true) : high;
        if (has_before || has_after)
            return has_before && (!has_after || even - before <= after - even) ? before : after;
    }
    return even;
}

static Status sort_by_keys(RowArrangement *out, const GroupKeys *group)
{
    const PageLayout *layout = group->layout;
    Vector codes[CUTS_MAX_KEYS];
    SortKey keys[CUTS_MAX_KEYS];
    for (size_t k = 0; k < layout->key_count; k++) {
        const Vector *key = &group->keys[k];
        codes[k] = (Vector){.type = type_of(TYPE_INT), .count = key->count, .nulls = key->nulls, .values = key->codes};
        bool has_ordered_codes = key->dictionary && key->dictionary->is_sorted_set && !type_is_floating(key->type);
        keys[k] = (SortKey){.vector = has_ordered_codes ? &codes[k] : key};
        if (!type_is_nested(key->type) && out->sorted_leaves.count == k)
            PUSH(out->sorted_leaves, group->arena, group->error, layout->keys[k].leaf);
    }
    ALLOC_RAW(out->order, group->row_count, group->arena, group->error);
    TRY(sort_rows(out->order, group->row_count, keys, layout->key_count, group->arena->budget, group->error));

    LIST_OF(uint32_t) breaks = {0};
    size_t reach = layout->page_rows / 2;
    for (size_t end = 0; end + layout->page_rows + reach < group->row_count;) {
        end = place_break(group, out->order, end + layout->page_rows, reach);
        PUSH(breaks, group->arena, group->error, (uint32_t)end);
    }
    out->breaks = (PageBreaks){.rows = breaks.items, .count = breaks.count};
    return STATUS_OK;
}

/* Lets V-Order sort the rows of each cell. *is_sorted is false, and `out` stays as it is, if that gains nothing. */
static Status sort_within_cells(bool *is_sorted, RowArrangement *out, const Vector *cells, const GroupKeys *group)
{
    uint32_t *order = NULL;
    VorderCells within = {.numbers = out->order ? cells : NULL, .order = out->order};
    TRY(vorder_choose(&order, group->columns, group->column_count, within, group->options, group->pool, group->arena,
                      group->error));
    *is_sorted = order;
    if (order)
        *out = (RowArrangement){.order = order, .breaks = out->breaks};
    return STATUS_OK;
}

static Status arrange(RowArrangement *out, const GroupKeys *group)
{
    const PageLayout *layout = group->layout;
    Vector cells;
    bool is_sorted = false;
    if (layout->vorder) {
        TRY(cut_cells(&cells, out, MAX(MIN(VORDER_CELL_ROWS, group->row_count / LEAST_VORDER_CELLS), layout->page_rows),
                      group));
        TRY(sort_within_cells(&is_sorted, out, &cells, group));
        if (is_sorted)
            return STATUS_OK;
        *out = (RowArrangement){0}; /* V-Order gains nothing here, so it needn't cost lookups anything */
    }
    if (layout->ranked_count + 1 >= layout->key_count)
        return sort_by_keys(out, group);
    TRY(cut_cells(&cells, out, layout->page_rows, group));
    if (!out->order || layout->vorder || layout->queries)
        return STATUS_OK;
    double growth = 1;
    TRY(vorder_compare_orders(&growth, group->columns, group->column_count, out->order, group->options, group->scratch,
                              group->error));
    return growth > MOST_GROWTH ? sort_within_cells(&is_sorted, out, &cells, group) : STATUS_OK;
}

Status pages_arrange(const void *layout, RowArrangement *out, const Vector *columns, size_t column_count,
                     const ParquetWriteOptions *options, Pool *pool, Arena *arena, Error *error)
{
    Arena scratch = arena_on(arena->budget);
    GroupKeys group = {.layout = layout,
                       .columns = columns,
                       .column_count = column_count,
                       .options = options,
                       .pool = pool,
                       .arena = arena,
                       .scratch = &scratch,
                       .error = error};
    for (size_t k = 0; k < group.layout->key_count; k++) {
        const PageKey *key = &group.layout->keys[k];
        const Vector *values = &columns[key->column];
        for (size_t level = 0; level < key->depth; level++)
            values = &values->children[key->fields[level]];
        group.keys[k] = *values;
    }
    group.row_count = group.keys[0].count;
    *out = (RowArrangement){0};
    Status status = arrange(out, &group);
    arena_release(&scratch);
    return status;
}
