/* A query's bytes are the share of the rows in the pages that it can't skip, times the bytes of the columns that it
 * reads. Both depend on the layout: a column such as an order's id, which rises in the order of loading, takes several
 * times the space once that order is lost.
 */
#include "optimize/advise/costs.h"

#include <math.h>

enum { MOST_ADDED_BLOOM_FILTERS = 4 };
/* Opening a file takes about as long as reading this much, as in MAINTAIN's ranking. */
static const double FILE_OPENING_BYTES = 4 * MIB;
static const double FALSE_POSITIVE_RATE = 0.01, MOST_COST_KEPT_BY_BLOOM_FILTER = 0.95;
/* The share of a bloom filter's saving that counts against other layouts. Not every engine reads them, and they spare
 * no file from being opened.
 */
static const double BLOOM_FILTER_CREDIT = 0.5;
/* A column that grows has lost runs of equal or nearby values. Joins and groupings on it then miss the processor's
 * cache far more often, which on TPC-H costs about as much again as reading the extra bytes.
 */
static const double GROWTH_COST = 2;

Status cost_model_init(CostModel *out, const KeySample *sample, const Workload *workload, Arena *arena, Error *error)
{
    const Snapshot *table = sample->sizes->table;
    ColumnPathList filtered;
    *out = (CostModel){.sample = sample, .workload = workload};
    sizes_file_count(sample->sizes, &out->group_count);
    TRY(schema_find_listed(&filtered, &table->schema, table->properties.bloom_columns, false, arena, error));
    for (size_t k = 0; k < sample->columns.count; k++) {
        out->rows_per_value[k] = sample_rows_per_value(sample, &sample->columns.items[k]);
        out->bloom_columns |= (ColumnSet)keys_hold(&filtered, sample->columns.items[k].column) << k;
    }
    return rank_queries_make(&out->queries, sample, workload, arena, error);
}

/* The share of the row groups that bloom filters on these columns let through. */
static double share_passed(const CostModel *model, const RankQuery *query, ColumnSet columns)
{
    double all = !query->alternatives.count;
    for (size_t a = 0; a < query->alternatives.count; a++) {
        double least = 1;
        for (size_t t = 0; t < query->alternatives.items[a].count; t++) {
            const RankTerm *term = &query->alternatives.items[a].items[t];
            double each = model->rows_per_value[term->column] / (double)model->group_count + FALSE_POSITIVE_RATE;
            if (term->is_lookup && columns >> term->column & 1)
                least = MIN(least, each * (double)term->range_count);
        }
        all += least;
    }
    return all;
}

/* The bytes in a row of the columns that the scan reads, with their growth counted `growth_cost` times. */
static double read_row_bytes(const CostModel *model, const LayoutCost *layout, size_t scan, double growth_cost)
{
    const TableSizes *sizes = model->sample->sizes;
    double bytes = 0;
    for (size_t path = 0; path < sizes->table->schema.paths.count; path++)
        if (model->workload->scans.items[scan].reads[path])
            bytes += layout->row_bytes[path] +
                     (growth_cost - 1) * MAX(layout->row_bytes[path] - sizes->ordered_bytes[path], 0);
    return bytes;
}

/* Sets `cost`, and `scans` unless it is NULL. Every query also reads footers, so a tiny table gains nothing. */
static void add_up(LayoutCost *layout, const CostModel *model)
{
    const TableSizes *sizes = model->sample->sizes;
    layout->cost = 0;
    for (size_t scan = 0, i = 0; scan < model->workload->scans.count; scan++) {
        double by_bounds = 0, by_filters = 0, draws = 0, row_count = (double)sizes->row_count;
        for (; i < model->queries.count && model->queries.items[i].scan == scan; i++) {
            draws++;
            double passed = share_passed(model, &model->queries.items[i], layout->bloom_columns);
            by_bounds += layout->shares[i];
            by_filters += MIN(layout->shares[i], passed);
        }
        double share = (by_bounds - BLOOM_FILTER_CREDIT * (by_bounds - by_filters)) / draws;
        double footer_bytes = (double)sizes->footer_bytes * (1 + (double)model->group_count * by_bounds / draws);
        layout->cost += model->workload->scans.items[scan].weight *
                        (share * row_count * read_row_bytes(model, layout, scan, GROWTH_COST) + footer_bytes);
        if (!layout->scans)
            continue;
        double rows_read = by_filters / draws * row_count;
        layout->scans[scan] =
            (ScanCost){.bytes = rows_read * read_row_bytes(model, layout, scan, 1) + footer_bytes,
                       .effort = rows_read * read_row_bytes(model, layout, scan, GROWTH_COST) + footer_bytes};
    }
}

static Status cost_with_bloom_columns(LayoutCost *out, const CostModel *model, const LayoutCost *layout,
                                      ColumnSet columns, Arena *arena, Error *error)
{
    *out = *layout;
    out->bloom_columns = columns;
    ALLOC(out->scans, model->workload->scans.count, arena, error);
    add_up(out, model);
    return STATUS_OK;
}

Status cost_with_bloom_filters(LayoutCost *out, const CostModel *model, const LayoutCost *layout, Arena *arena,
                               Error *error)
{
    *out = *layout;
    out->scans = NULL;
    add_up(out, model);
    for (size_t added = 0; added < MOST_ADDED_BLOOM_FILTERS; added++) {
        LayoutCost best = *out;
        for (size_t k = 0; k < model->sample->columns.count; k++) {
            const SampledColumn *column = &model->sample->columns.items[k];
            LayoutCost with = *out;
            with.bloom_columns |= (ColumnSet)1 << k;
            if (model->rows_per_value[k] >= (double)model->group_count ||
                !(column->can_be_key || column->column->type->id == TYPE_BINARY))
                continue;
            add_up(&with, model);
            best = with.cost < best.cost ? with : best;
        }
        if (best.cost > MOST_COST_KEPT_BY_BLOOM_FILTER * out->cost)
            break;
        *out = best;
    }
    return cost_with_bloom_columns(out, model, layout, out->bloom_columns, arena, error);
}

static Status judge_each(LayoutCost *out, const CostModel *model, const CellBounds *bounds, Arena *arena, Error *error)
{
    *out = (LayoutCost){.bloom_columns = model->bloom_columns};
    ALLOC(out->shares, model->queries.count, arena, error);
    for (size_t i = 0; i < model->queries.count; i++)
        out->shares[i] = judge_query(bounds, &model->queries.items[i]);
    return STATUS_OK;
}

Status cost_of_pages(LayoutCost *out, const CostModel *model, TrialCells pages, Arena *arena, Error *error)
{
    CellBounds bounds;
    LayoutCost plain;
    double *row_bytes = NULL;
    TRY(cell_bounds_of_rows(&bounds, model->sample, pages.cell_of_row, pages.cell_count, arena, error));
    TRY(judge_each(&plain, model, &bounds, arena, error));
    TRY(trial_row_bytes(&row_bytes, model->sample, pages, &bounds, arena, error));
    plain.row_bytes = row_bytes;
    return cost_with_bloom_filters(out, model, &plain, arena, error);
}

Status present_cells(TrialCells *out, const KeySample *sample, int64_t cell_rows, Arena *arena, Error *error)
{
    out->cell_count = (size_t)DIV_UP(sample->sizes->row_count, cell_rows);
    ALLOC_RAW(out->cell_of_row, sample->total_count, arena, error);
    for (size_t row = 0; row < sample->total_count; row++)
        out->cell_of_row[row] = (uint32_t)(sample->positions[row] / cell_rows);
    return STATUS_OK;
}

/* The present pages are taken to be runs of rows that are as long as a trial's, so that both are judged alike. */
Status cost_of_present(LayoutCost *out, const CostModel *model, const CellBounds *files, Arena *arena, Error *error)
{
    const TableSizes *sizes = model->sample->sizes;
    TrialCells pages;
    CellBounds bounds;
    int64_t file_rows = DIV_UP(sizes->row_count, (int64_t)MIN(sizes->files.count, model->group_count));
    int64_t page_rows = MAX(trial_page_rows(sizes), sizes->skipped_rows);
    TRY(present_cells(&pages, model->sample, MIN(page_rows, file_rows), arena, error));
    TRY(cell_bounds_of_rows(&bounds, model->sample, pages.cell_of_row, pages.cell_count, arena, error));
    TRY(judge_each(out, model, &bounds, arena, error));
    out->row_bytes = sizes->ordered_bytes;
    return cost_within_files(out, model, *out, files, arena, error);
}

Status cost_within_files(LayoutCost *out, const CostModel *model, LayoutCost layout, const CellBounds *files,
                         Arena *arena, Error *error)
{
    double *shares = NULL;
    ALLOC_RAW(shares, model->queries.count, arena, error);
    for (size_t i = 0; i < model->queries.count; i++)
        shares[i] = fmin(layout.shares[i], judge_query(files, &model->queries.items[i]));
    layout.shares = shares;
    return cost_with_bloom_columns(out, model, &layout, model->bloom_columns, arena, error);
}

double cost_of_files(const CostModel *model, const LayoutCost *layout, const CellBounds *files)
{
    double cost = 0;
    for (const RankQuery *query = model->queries.items; query < model->queries.items + model->queries.count; query++)
        cost += query->weight * judge_query(files, query) *
                ((double)model->sample->sizes->row_count * read_row_bytes(model, layout, query->scan, 1) +
                 (double)files->cell_count * FILE_OPENING_BYTES);
    return cost;
}
