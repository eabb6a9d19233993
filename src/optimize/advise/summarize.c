/* Each literal of a query is replaced by its position in the sample (layout/positions.h), and layout/summary_fit.c does
 * the rest. A query is simplified on the way:
 *
 * - Each alternative of an OR counts as a query, and each value of an IN as a place that its term may fall.
 * - A term on a date or timestamp moves with the data if it was worked out from the present time, or if it reaches into
 *   the newer half of the rows.
 * - A term that nearly every row passes is left out. So is one on a partition column, which instead makes the query
 *   count for less, since it reads fewer partitions.
 */
#include "optimize/advise/summarize.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LISTED_VALUES = 32 };
static const double MOST_SHARE_PASSING = 0.97, LEAST_WEIGHT = 1e-9;

/* Rows [start, end) of a column of the even sample, ranked among only the values that they have. */
static Status rank_rows(RankedKey *out, const SampledColumn *column, size_t start, size_t end, Arena *arena,
                        Error *error)
{
    uint32_t *renumbered = NULL;
    LIST_OF(uint32_t) used = {0};
    ALLOC(renumbered, column->key.values.count, arena, error);
    ALLOC_RAW(out->ranks, end - start, arena, error);
    for (size_t row = start; row < end; row++)
        renumbered[column->key.ranks[row]] = 1;
    for (uint32_t rank = 0; rank < column->key.values.count; rank++) {
        if (renumbered[rank]) {
            renumbered[rank] = (uint32_t)used.count;
            PUSH(used, arena, error, rank);
        }
    }
    for (size_t row = start; row < end; row++)
        out->ranks[row - start] = renumbered[column->key.ranks[row]];
    return vector_take(&out->values, &column->key.values, used.items, used.count, arena, error);
}

/* ---- From queries to a summary ---- */

typedef struct {
    const KeySample *sample;
    Positions *columns; /* one for each of the sample's */
    size_t prefix_bytes;
    LIST_OF(SeenQuery) queries;
    Arena *arena;
    Error *error;
} Summarizer;

typedef struct {
    SeenTerm term;
    double share; /* of the rows that pass */
} PlacedTerm;

static double percentile_of(const Summarizer *self, const Positions *column, Value value, bool is_after)
{
    return column->edges[positions_find_value(column, value, is_after, self->prefix_bytes)];
}

/* Statistics can't tell whether a bound that they have cut short is included. */
static double percentile_of_end(const Summarizer *self, const Positions *column, RangeEnd end, bool is_upper)
{
    if (!end.is_set)
        return is_upper ? 1 : column->edges[column->first_value];
    bool is_cut_short = column->values.type->id == TYPE_STRING && end.value.text.size >= self->prefix_bytes;
    return percentile_of(self, column, end.value, (end.is_included || is_cut_short) == is_upper);
}

static double age_of_end(const Positions *column, RangeEnd end, bool is_upper)
{
    double step_s = end.is_included ? 0 : column->values.type->id == TYPE_DATE ? SECONDS_PER_DAY : 1;
    return positions_age_s(column, end.value) + (is_upper ? step_s : -step_s);
}

static bool moves(const Positions *column, const WorkloadTerm *term, double upper_percentile)
{
    return type_has_ages(column->values.type) && (term->is_relative || upper_percentile > 0.5);
}

static ShapeKind range_kind(const WorkloadTerm *term)
{
    return !term->high.is_set ? SHAPE_FROM : term->low.is_set ? SHAPE_BETWEEN : SHAPE_UP_TO;
}

static void place_range(PlacedTerm *out, double *place, const Summarizer *self, const WorkloadTerm *term)
{
    const Positions *column = &self->columns[out->term.column];
    double low = percentile_of_end(self, column, term->low, false);
    double high = percentile_of_end(self, column, term->high, true);
    out->share = fmax(high - low, 0);
    out->term.kind = range_kind(term);
    out->term.moves = moves(column, term, high);
    bool is_from = out->term.kind == SHAPE_FROM;
    if (out->term.moves)
        *place = age_of_end(column, is_from ? term->low : term->high, !is_from);
    else
        *place = (is_from ? low : high) * SUMMARY_WHOLE;
    if (out->term.kind == SHAPE_BETWEEN)
        out->term.width = out->term.moves ? age_of_end(column, term->low, false) - *place : out->share * SUMMARY_WHOLE;
}

/* A date that moves is a window of no length, and a string that statistics cut short is the range of its prefix. */
static void place_values(PlacedTerm *out, double *places, const Summarizer *self, const WorkloadTerm *term)
{
    const Positions *column = &self->columns[out->term.column];
    Value last = term->values[term->value_count - 1];
    bool is_cut_short = column->values.type->id == TYPE_STRING && last.text.size >= self->prefix_bytes;
    out->term.moves = moves(column, term, percentile_of(self, column, last, true));
    out->term.kind = out->term.moves || is_cut_short ? SHAPE_BETWEEN : SHAPE_VALUE;
    out->term.place_count = term->value_count;
    out->share = 0;
    for (size_t i = 0; i < term->value_count; i++) {
        double low = percentile_of(self, column, term->values[i], false);
        double high = percentile_of(self, column, term->values[i], true);
        places[i] = out->term.moves ? positions_age_s(column, term->values[i])
                                    : (is_cut_short ? high : (low + high) / 2) * SUMMARY_WHOLE;
        out->share += high - low;
    }
    out->term.width = out->term.moves ? 0 : out->share / (double)term->value_count * SUMMARY_WHOLE;
}

static void place_unknown_range(PlacedTerm *out, double *place, ShapeKind kind, double share)
{
    out->share = share;
    out->term.kind = kind;
    out->term.is_unknown = true;
    out->term.width = kind == SHAPE_BETWEEN ? share * SUMMARY_WHOLE : 0;
    *place = (kind == SHAPE_FROM ? 1 - share : share) * SUMMARY_WHOLE;
}

/* out->share is 1 for a term that minima and maxima can't serve. */
static Status place_term(PlacedTerm *out, const Summarizer *self, const WorkloadTerm *term, size_t column)
{
    const Positions *positions = &self->columns[column];
    double *places = NULL;
    ALLOC(places, CLAMP(term->value_count, 1, MOST_LISTED_VALUES), self->arena, self->error);
    *out = (PlacedTerm){.term = {.column = column, .places = places, .place_count = 1}, .share = 1};
    bool is_long_list = term->value_count > MOST_LISTED_VALUES;
    if (term->kind == TERM_RANGE) {
        place_range(out, places, self, term);
    } else if (term->kind == TERM_VALUES && is_long_list) {
        WorkloadTerm hull = *term;
        hull.low = (RangeEnd){.is_set = true, .is_included = true, .value = term->values[0]};
        hull.high = (RangeEnd){.is_set = true, .is_included = true, .value = term->values[term->value_count - 1]};
        place_range(out, places, self, &hull);
    } else if (term->kind == TERM_VALUES && term->value_count) {
        place_values(out, places, self, term);
    } else if (term->kind == TERM_IS_NULL) {
        out->term.kind = SHAPE_NULL;
        out->share = positions->edges[positions->first_value];
    } else if (term->kind == TERM_UNKNOWN_VALUES && !is_long_list) {
        out->term.is_unknown = true;
        out->share = (double)term->value_count / (double)positions->values.count;
    } else if (term->kind == TERM_UNKNOWN_RANGE || (term->kind == TERM_JOIN && !term->is_scattered)) {
        place_unknown_range(out, places, term->kind == TERM_JOIN ? SHAPE_BETWEEN : range_kind(term), term->share);
    }
    return STATUS_OK;
}

static int by_share(const void *a, const void *b)
{
    const PlacedTerm *x = a, *y = b;
    return x->share != y->share ? COMPARE(x->share, y->share) : COMPARE(x->term.column, y->term.column);
}

static int by_column(const void *a, const void *b)
{
    const SeenTerm *x = a, *y = b;
    return x->column != y->column ? COMPARE(x->column, y->column) : COMPARE(x->kind, y->kind);
}

/* *reads_all is set if no cut and no partitioning could spare the alternative a row. */
static Status add_alternative(bool *reads_all, Summarizer *self, const WorkloadScan *scan, const WorkloadTerms *terms)
{
    const TableSchema *schema = &self->sample->sizes->table->schema;
    LIST_OF(PlacedTerm) placed = {0};
    double partition_share = 1;
    for (const WorkloadTerm *term = terms->items; term < terms->items + terms->count; term++) {
        ptrdiff_t k = sample_find_path(self->sample, term->path);
        if (k < 0)
            continue;
        const SampledColumn *column = &self->sample->columns.items[k];
        PlacedTerm one;
        TRY(place_term(&one, self, term, (size_t)k));
        if (schema_partition_index(schema, column->column->fields[0]) >= 0)
            partition_share *= fmin(one.share, 1);
        else if (column->can_be_key && one.share <= MOST_SHARE_PASSING)
            PUSH(placed, self->arena, self->error, one);
    }
    *reads_all = !placed.count && partition_share > MOST_SHARE_PASSING;
    if (!placed.count)
        return STATUS_OK;
    SeenQuery query = {.term_count = MIN(placed.count, SHAPE_MOST_TERMS),
                       .weight = fmax(scan->weight * partition_share / (double)scan->alternatives.count, LEAST_WEIGHT),
                       .run_count = fmax(scan->run_count, 1)};
    qsort(placed.items, placed.count, sizeof *placed.items, by_share);
    for (size_t t = 0; t < query.term_count; t++)
        query.terms[t] = placed.items[t].term;
    qsort(query.terms, query.term_count, sizeof *query.terms, by_column);
    PUSH(self->queries, self->arena, self->error, query);
    return STATUS_OK;
}

static Status add_scan(Summarizer *self, const WorkloadScan *scan)
{
    size_t before = self->queries.count;
    bool reads_all = false;
    for (size_t i = 0; !reads_all && i < scan->alternatives.count; i++)
        TRY(add_alternative(&reads_all, self, scan, &scan->alternatives.items[i]));
    self->queries.count = reads_all ? before : self->queries.count;
    return STATUS_OK;
}

static Status summarize(const TableWorkload **out, Summarizer *self, const Workload *workload,
                        const ColumnPathList *keys, Arena *arena)
{
    const KeySample *sample = self->sample;
    Error *error = self->error;
    ColumnPathList columns = {0};
    Summary summary;
    ALLOC_RAW(self->columns, sample->columns.count, self->arena, error);
    for (size_t k = 0; k < sample->columns.count; k++) {
        RankedKey key;
        TRY(rank_rows(&key, &sample->columns.items[k], 0, sample->row_count, self->arena, error));
        TRY(positions_make(&self->columns[k], &key, sample->row_count, self->arena, error));
        PUSH(columns, self->arena, error, *sample->columns.items[k].column);
    }
    for (size_t i = 0; i < workload->scans.count; i++)
        TRY(add_scan(self, &workload->scans.items[i]));
    TRY(summary_fit(&summary, self->queries.items, self->queries.count, self->arena, error));
    if (!summary.shapes.count)
        return STATUS_OK;
    return workload_new(out, &summary, &columns, keys, &sample->sizes->table->schema, arena, error);
}

Status workload_summarize(const TableWorkload **out, const KeySample *sample, const Workload *workload,
                          const ColumnPathList *keys, Arena *arena, Error *error)
{
    Arena scratch = arena_on(arena->budget);
    int64_t prefix_length = sample->sizes->table->properties.string_prefix_length;
    Summarizer self = {.sample = sample,
                       .prefix_bytes = (size_t)MIN(prefix_length, MOST_SAMPLED_TEXT_BYTES),
                       .arena = &scratch,
                       .error = error};
    *out = NULL;
    Status status = summarize(out, &self, workload, keys, arena);
    arena_release(&scratch);
    return status;
}

/* ---- From a summary to cells ---- */

bool workload_is_sampled(const TableWorkload *workload, const KeySample *sample)
{
    for (size_t k = 0; k < workload->columns.count; k++)
        if (sample_find_column(sample, &workload->columns.items[k]) < 0)
            return false;
    return true;
}

/* The rest of the sample stands for the table's other files: as one that lies below the partition, and one above. */
static void place_partition(Positions *positions, const KeySample *sample, const SampledColumn *column)
{
    if (positions->first_value == positions->values.count)
        return;
    const Vector *all = &column->key.values;
    size_t lowest = sample_place(column, vector_get(&positions->values, positions->first_value)) / 2;
    size_t end = sample_place(column, vector_get(&positions->values, positions->values.count - 1)) / 2 + 1, top = end;
    while (column->rows_below[top] < sample->row_count)
        top++;
    positions->share_below = (double)(column->rows_below[lowest] - column->rows_below[1]) / (double)sample->row_count;
    if (top > end)
        positions_add_file(
            positions,
            &(Bounds){.has_min = true, .has_max = true, .min = vector_get(all, end), .max = vector_get(all, top - 1)},
            1 - (double)column->rows_below[end] / (double)sample->row_count);
}

Status workload_cut_partition(uint32_t *cell_of_row, const TableWorkload *workload, const KeySample *sample,
                              size_t partition, FileShape shape, Arena *scratch, Error *error)
{
    const size_t *even = &sample->partition_starts[0][partition];
    const SampledColumn *columns[CUTS_MAX_KEYS];
    RankedKey keys[CUTS_MAX_KEYS];
    Positions positions[CUTS_MAX_KEYS];
    CutQueries queries;
    CutSample cut = {.key_count = workload->columns.count,
                     .row_count = even[1] - even[0],
                     .file_count = shape.file_count,
                     .cells_per_file = shape.groups_per_file,
                     .queries = &queries};
    for (size_t k = 0; k < cut.key_count; k++) {
        ptrdiff_t sampled = sample_find_column(sample, &workload->columns.items[k]);
        ASSUME(sampled >= 0);
        columns[k] = &sample->columns.items[sampled];
        TRY(rank_rows(&keys[k], columns[k], even[0], even[1], scratch, error));
        TRY(positions_make(&positions[k], &keys[k], cut.row_count, scratch, error));
        place_partition(&positions[k], sample, columns[k]);
        cut.percentiles[k] = positions[k].percentiles;
    }
    ValueCuts cuts;
    TRY(summary_draw(&queries, &workload->summary, positions, sample->sizes->row_count, scratch, error));
    TRY(value_cuts_build(&cuts, cut, keys, scratch, scratch, error));
    for (size_t part = 0; part < 2; part++) {
        const size_t *starts = &sample->partition_starts[part][partition];
        Vector rows[CUTS_MAX_KEYS];
        for (size_t k = 0; k < cut.key_count; k++)
            TRY(vector_take(&rows[k], &columns[k]->key.values, columns[k]->key.ranks + starts[0], starts[1] - starts[0],
                            scratch, error));
        TRY(value_cuts_locate(cell_of_row + starts[0], &cuts, rows, 0, scratch, error));
    }
    return STATUS_OK;
}
