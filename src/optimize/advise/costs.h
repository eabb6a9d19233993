/* The bytes that each query reads under a layout, in an engine that reads only the columns that it needs, and that
 * skips row groups and pages as well as files.
 */
#pragma once

#include "optimize/advise/trial.h"

/* A set of the sample's columns: bit k stands for column k. */
typedef uint32_t ColumnSet;
_Static_assert(MOST_SAMPLED_COLUMNS <= 32, "a ColumnSet has a bit for each");

typedef struct {
    const KeySample *sample;
    const Workload *workload;
    RankQueryList queries;
    size_t group_count;      /* of the table, once it has been rewritten */
    ColumnSet bloom_columns; /* those that have bloom filters now */
    double rows_per_value[MOST_SAMPLED_COLUMNS];
} CostModel;

MUST_CHECK Status cost_model_init(CostModel *out, const KeySample *sample, const Workload *workload, Arena *arena,
                                  Error *error);

typedef struct {
    double bytes;
    double effort; /* those bytes, and more for the joins and groupings that a column's lost order slows down */
} ScanCost;

typedef struct {
    double *shares;          /* for each of the model's queries, of the table's rows */
    const double *row_bytes; /* for each of the schema's paths */
    ColumnSet bloom_columns;
    ScanCost *scans; /* for each of the workload's scans, in one run */
    double cost;     /* of the whole workload, for comparing layouts */
} LayoutCost;

/* Of a layout with these pages, and with whatever further bloom filters would then pay. */
MUST_CHECK Status cost_of_pages(LayoutCost *out, const CostModel *model, TrialCells pages, Arena *arena, Error *error);
/* Of the table as it is, whose files have these bounds. */
MUST_CHECK Status cost_of_present(LayoutCost *out, const CostModel *model, const CellBounds *files, Arena *arena,
                                  Error *error);
/* The same layout with only the table's bloom filters, where no query reads more than these files let it. */
MUST_CHECK Status cost_within_files(LayoutCost *out, const CostModel *model, LayoutCost layout, const CellBounds *files,
                                    Arena *arena, Error *error);
/* The same layout with the bloom filters that it has, and those that would pay. */
MUST_CHECK Status cost_with_bloom_filters(LayoutCost *out, const CostModel *model, const LayoutCost *layout,
                                          Arena *arena, Error *error);
/* The cost to an engine that skips only files, and pays for each one that it opens. For comparing sizes of files. */
double cost_of_files(const CostModel *model, const LayoutCost *layout, const CellBounds *files);
/* Cells of about `cell_rows` rows each, in the table's present order. */
MUST_CHECK Status present_cells(TrialCells *out, const KeySample *sample, int64_t cell_rows, Arena *arena,
                                Error *error);
