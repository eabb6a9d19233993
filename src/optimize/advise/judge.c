#include "optimize/advise/judge.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "delta/stats.h"

/* Scans with unknown values are drawn about DRAW_BUDGET times in all. More scattered keys than MOST_DRAWN_VALUES leave
 * nearly nothing to skip.
 */
enum { DRAW_BUDGET = 2048, MOST_DRAWS = 256, MOST_DRAWN_VALUES = 256 };
enum { MARGINS_FROM_END = 8 };

/* ---- Queries ---- */

typedef struct {
    const KeySample *sample;
    double rows_per_value[MOST_SAMPLED_COLUMNS];
    uint64_t seed;
    size_t row; /* the first values of an alternative all come from this row, so that they go together */
    Arena *arena;
} Drawing;

typedef LIST_OF(PlaceRange) PlaceRanges;

static uint32_t place_of_rank(size_t rank)
{
    return (uint32_t)(2 * rank + 1);
}

/* The place of the value that the even sample's row number `row` would have if they were sorted. */
static uint32_t place_at(const SampledColumn *column, double row)
{
    size_t first = 0;
    for (size_t end = column->key.values.count - 1; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (column->rows_below[middle + 1] <= row)
            first = middle + 1;
        else
            end = middle;
    }
    return place_of_rank(first);
}

static double draw_fraction(Drawing *drawing)
{
    return (double)(random_next(&drawing->seed) >> 11) * 0x1p-53;
}

static int by_place(const void *a, const void *b)
{
    return COMPARE(((const PlaceRange *)a)->low, ((const PlaceRange *)b)->low);
}

static Status draw_values(PlaceRanges *out, Drawing *drawing, const SampledColumn *column, size_t count, Error *error)
{
    double null_count = column->rows_below[1], others = (double)drawing->sample->row_count - null_count;
    for (size_t i = 0; i < count && others > 0; i++) {
        uint32_t rank = i ? 0 : column->key.ranks[drawing->row];
        uint32_t place = rank ? place_of_rank(rank) : place_at(column, null_count + others * draw_fraction(drawing));
        PUSH(*out, drawing->arena, error, (PlaceRange){place, place});
    }
    if (out->count)
        qsort(out->items, out->count, sizeof *out->items, by_place);
    return STATUS_OK;
}

/* A range that holds the term's share of the rows. With one end, it runs from there to the end of the column. */
static PlaceRange draw_range(Drawing *drawing, const SampledColumn *column, const WorkloadTerm *term)
{
    double null_count = column->rows_below[1], others = (double)drawing->sample->row_count - null_count;
    bool has_one_end = term->kind == TERM_UNKNOWN_RANGE && term->low.is_set != term->high.is_set;
    double start = null_count + others * (1 - term->share) * (has_one_end ? term->low.is_set : draw_fraction(drawing));
    return (PlaceRange){place_at(column, start), place_at(column, start + MAX(others * term->share - 1, 0))};
}

static PlaceRange known_range(const SampledColumn *column, const WorkloadTerm *term)
{
    return (PlaceRange){.low = term->low.is_set ? sample_place(column, term->low.value) + !term->low.is_included : 0,
                        .high = term->high.is_set ? sample_place(column, term->high.value) - !term->high.is_included
                                                  : UINT32_MAX};
}

/* Adds nothing for a term that can skip nothing. */
static Status add_term(RankTerms *terms, Drawing *drawing, const WorkloadTerm *term, Error *error)
{
    ptrdiff_t k = sample_find_path(drawing->sample, term->path);
    if (k < 0)
        return STATUS_OK;
    const SampledColumn *column = &drawing->sample->columns.items[k];
    PlaceRanges ranges = {0};
    if (term->kind == TERM_VALUES) {
        for (size_t i = 0; i < term->value_count; i++) {
            uint32_t place = sample_place(column, term->values[i]);
            PUSH(ranges, drawing->arena, error, (PlaceRange){place, place});
        }
    } else if (term->kind == TERM_RANGE) {
        PUSH(ranges, drawing->arena, error, known_range(column, term));
    } else if (term->kind == TERM_UNKNOWN_VALUES || (term->kind == TERM_JOIN && term->is_scattered)) {
        double count = term->kind == TERM_JOIN
                           ? ceil(term->share * (double)drawing->sample->sizes->row_count / drawing->rows_per_value[k])
                           : (double)MAX(term->value_count, 1);
        if (count > MOST_DRAWN_VALUES)
            return STATUS_OK;
        TRY(draw_values(&ranges, drawing, column, (size_t)count, error));
    } else if (term->kind != TERM_IS_NULL) {
        PUSH(ranges, drawing->arena, error, draw_range(drawing, column, term));
    }
    PUSH(*terms, drawing->arena, error,
         (RankTerm){.column = (size_t)k,
                    .ranges = ranges.items,
                    .range_count = ranges.count,
                    .seeks_null = term->kind == TERM_IS_NULL,
                    .is_lookup = term->kind == TERM_VALUES || term->kind == TERM_UNKNOWN_VALUES});
    return STATUS_OK;
}

static Status add_alternatives(RankQuery *query, Drawing *drawing, const WorkloadScan *scan, Error *error)
{
    for (size_t a = 0; a < scan->alternatives.count; a++) {
        RankTerms terms = {0};
        drawing->row = random_next(&drawing->seed) % drawing->sample->row_count;
        for (size_t t = 0; t < scan->alternatives.items[a].count; t++)
            TRY(add_term(&terms, drawing, &scan->alternatives.items[a].items[t], error));
        if (!terms.count) {
            query->alternatives.count = 0;
            return STATUS_OK;
        }
        PUSH(query->alternatives, drawing->arena, error, terms);
    }
    return STATUS_OK;
}

static bool has_unknown_values(const WorkloadScan *scan)
{
    for (size_t a = 0; a < scan->alternatives.count; a++) {
        for (size_t t = 0; t < scan->alternatives.items[a].count; t++) {
            TermKind kind = scan->alternatives.items[a].items[t].kind;
            if (kind == TERM_UNKNOWN_VALUES || kind == TERM_UNKNOWN_RANGE || kind == TERM_JOIN)
                return true;
        }
    }
    return false;
}

Status rank_queries_make(RankQueryList *out, const KeySample *sample, const Workload *workload, Arena *arena,
                         Error *error)
{
    Drawing drawing = {.sample = sample, .arena = arena};
    size_t unknown_count = 0;
    *out = (RankQueryList){0};
    for (size_t k = 0; k < sample->columns.count; k++)
        drawing.rows_per_value[k] = sample_rows_per_value(sample, &sample->columns.items[k]);
    for (size_t i = 0; i < workload->scans.count; i++)
        unknown_count += has_unknown_values(&workload->scans.items[i]);
    for (size_t i = 0; i < workload->scans.count; i++) {
        const WorkloadScan *scan = &workload->scans.items[i];
        size_t draws = has_unknown_values(scan) ? CLAMP(DRAW_BUDGET / MAX(unknown_count, 1), 1, MOST_DRAWS) : 1;
        for (size_t draw = 0; draw < draws; draw++) {
            RankQuery query = {.weight = scan->weight / (double)draws, .scan = i};
            TRY(add_alternatives(&query, &drawing, scan, error));
            PUSH(*out, arena, error, query);
        }
    }
    return STATUS_OK;
}

/* ---- Bounds ---- */

static Status cell_bounds_init(CellBounds *out, const KeySample *sample, size_t cell_count, Arena *arena, Error *error)
{
    *out = (CellBounds){.cell_count = cell_count, .column_count = sample->columns.count};
    ALLOC(out->shares, cell_count, arena, error);
    ALLOC_RAW(out->bounds, cell_count * out->column_count, arena, error);
    for (size_t i = 0; i < cell_count * out->column_count; i++)
        out->bounds[i] = (PlaceBounds){.min = UINT32_MAX};
    return STATUS_OK;
}

static void take_in_rows(CellBounds *cells, const KeySample *sample, const uint32_t *cell_of_row, size_t start,
                         size_t end)
{
    for (size_t k = 0; k < cells->column_count; k++) {
        const uint32_t *ranks = sample->columns.items[k].key.ranks;
        for (size_t row = start; row < end; row++) {
            PlaceBounds *bounds = &cells->bounds[cell_of_row[row] * cells->column_count + k];
            uint32_t place = place_of_rank(ranks[row]);
            if (ranks[row]) {
                bounds->min = MIN(bounds->min, place);
                bounds->max = MAX(bounds->max, place);
            } else {
                bounds->has_null = true;
            }
        }
    }
}

/* A cell's range goes beyond its n sampled rows by an nth of their range at each end, on average. Without that margin,
 * a value next to a cut would seem to lie in no cell. Near a column's own ends it would make rare values seem common,
 * so there the witnesses alone decide.
 */
static void widen(CellBounds *cells, const KeySample *sample, size_t cell)
{
    double missed_share = MAX(1 - (double)sample->row_count / (double)sample->sizes->row_count, 0);
    double margin = missed_share / MAX(cells->shares[cell] - 1, 2);
    for (size_t k = 0; k < cells->column_count; k++) {
        PlaceBounds *bounds = &cells->bounds[cell * cells->column_count + k];
        PlaceRange all = sample->columns.items[k].places;
        if (bounds->min >= bounds->max)
            continue;
        uint32_t places = (uint32_t)((bounds->max - bounds->min) * margin);
        bounds->min -= bounds->min - all.low > MARGINS_FROM_END * places ? places : 0;
        bounds->max += all.high - bounds->max > MARGINS_FROM_END * places ? places : 0;
    }
}

Status cell_bounds_of_rows(CellBounds *out, const KeySample *sample, const uint32_t *cell_of_row, size_t cell_count,
                           Arena *arena, Error *error)
{
    TRY(cell_bounds_init(out, sample, cell_count, arena, error));
    take_in_rows(out, sample, cell_of_row, 0, sample->row_count);
    for (size_t row = 0; row < sample->row_count; row++)
        out->shares[cell_of_row[row]]++;
    for (size_t cell = 0; cell < cell_count; cell++) {
        widen(out, sample, cell);
        out->shares[cell] /= (double)sample->row_count;
    }
    take_in_rows(out, sample, cell_of_row, sample->row_count, sample->total_count);
    return STATUS_OK;
}

/* Moves a string's place to that of the bound which the log would hold for it. */
static Status shorten(uint32_t *place, const SampledColumn *column, int64_t length, const char *ending, Arena *arena,
                      Error *error)
{
    Value value = vector_get(&column->key.values, MIN(*place / 2, column->key.values.count - 1));
    Text prefix = {value.text.data, stats_prefix_size(value.text, length)};
    if (value.is_null || prefix.size == value.text.size)
        return STATUS_OK;
    NEED(value.text.data = arena_printf(arena, "%.*s%s", TEXT_ARG(prefix), ending), arena, error);
    value.text.size = strlen(value.text.data);
    *place = sample_place(column, value);
    return STATUS_OK;
}

Status cell_bounds_as_logged(CellBounds *cells, const KeySample *sample, size_t column, bool has_statistics,
                             Arena *arena, Error *error)
{
    const Snapshot *table = sample->sizes->table;
    const SampledColumn *sampled = &sample->columns.items[column];
    if (schema_partition_index(&table->schema, sampled->column->fields[0]) >= 0)
        return STATUS_OK;
    for (size_t cell = 0; cell < cells->cell_count; cell++) {
        PlaceBounds *bounds = &cells->bounds[cell * cells->column_count + column];
        if (!has_statistics) {
            *bounds = UNKNOWN_PLACE_BOUNDS;
        } else if (bounds->min <= bounds->max && !sampled->can_be_key) {
            *bounds = (PlaceBounds){.max = UINT32_MAX, .has_null = bounds->has_null};
        } else if (bounds->min <= bounds->max && sampled->column->type->id == TYPE_STRING) {
            TRY(shorten(&bounds->min, sampled, table->properties.string_prefix_length, "", arena, error));
            TRY(shorten(&bounds->max, sampled, table->properties.string_prefix_length, HIGHEST_CHARACTER, arena,
                        error));
        }
    }
    return STATUS_OK;
}

Status cell_bounds_of_log(CellBounds *out, const KeySample *sample, Arena *arena, Error *error)
{
    const TableSizes *sizes = sample->sizes;
    size_t leaves[MOST_SAMPLED_COLUMNS];
    double size_bytes = (double)MAX(files_size_bytes(&sizes->files), 1);
    Arena *scratch = NULL;
    TRY(arena_child(&scratch, arena, error));
    TRY(cell_bounds_init(out, sample, sizes->files.count, arena, error));
    for (size_t k = 0; k < sample->columns.count; k++)
        leaves[k] = sample->columns.items[k].column->leaf;
    for (size_t file = 0; file < sizes->files.count; file++, arena_release(scratch)) {
        Bounds logged[MOST_SAMPLED_COLUMNS];
        TRY(stats_read(NULL, logged, &sizes->files.items[file], &sizes->table->schema, leaves, sample->columns.count,
                       scratch, error));
        out->shares[file] = (double)sizes->files.items[file].size_bytes / size_bytes;
        for (size_t k = 0; k < sample->columns.count; k++) {
            PlaceBounds *bounds = &out->bounds[file * out->column_count + k];
            bounds->has_null = !logged[k].no_nulls;
            if (logged[k].only_nulls)
                continue;
            bounds->min = logged[k].has_min ? sample_place(&sample->columns.items[k], logged[k].min) : 0;
            bounds->max = logged[k].has_max ? sample_place(&sample->columns.items[k], logged[k].max) : UINT32_MAX;
        }
    }
    return STATUS_OK;
}

/* ---- Judging ---- */

static bool may_match(const RankTerm *term, const PlaceBounds *bounds)
{
    if (term->seeks_null || bounds->min > bounds->max)
        return term->seeks_null && bounds->has_null;
    size_t first = 0;
    for (size_t end = term->range_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (term->ranges[middle].high < bounds->min)
            first = middle + 1;
        else
            end = middle;
    }
    return first < term->range_count && term->ranges[first].low <= bounds->max;
}

static bool reads_cell(const CellBounds *cells, size_t cell, const RankQuery *query)
{
    const PlaceBounds *bounds = &cells->bounds[cell * cells->column_count];
    for (size_t a = 0; a < query->alternatives.count; a++) {
        const RankTerms *terms = &query->alternatives.items[a];
        size_t held = 0;
        while (held < terms->count && may_match(&terms->items[held], &bounds[terms->items[held].column]))
            held++;
        if (held == terms->count)
            return true;
    }
    return !query->alternatives.count;
}

double judge_query(const CellBounds *cells, const RankQuery *query)
{
    double share = 0;
    for (size_t cell = 0; cell < cells->cell_count; cell++)
        share += reads_cell(cells, cell, query) ? cells->shares[cell] : 0;
    return MIN(share, 1);
}

double judge_queries(const CellBounds *cells, RankQueryList queries)
{
    double share = 0, weight = 0;
    for (size_t i = 0; i < queries.count; i++) {
        share += queries.items[i].weight * judge_query(cells, &queries.items[i]);
        weight += queries.items[i].weight;
    }
    return weight > 0 ? share / weight : 1;
}
