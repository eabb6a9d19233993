/* Decides which rows go into which row group, and after which row groups a file should end. */
#pragma once

#include "writer/inputs.h"

/* The rows of one row group. */
typedef struct {
    RowRange rows;
    bool ends_file;
    const InputPiece *splice; /* NULL when the rows are to be encoded */
} PlannedGroup;

typedef LIST_OF(PlannedGroup) RowGroupPlan;

/* About the bytes in a file for each decoded byte of the rows, from an encoded sample. */
MUST_CHECK Status estimate_size_ratio(double *size_ratio, const FileJob *job, const RowRanges *ranges, Error *error);
/* Its two steps, for trying one sample in several orders. Rows that fit in a file as they are give no batches. */
typedef struct {
    VectorList batches;
    int64_t decoded_bytes;
} SizeSample;

MUST_CHECK Status size_sample_load(SizeSample *out, const FileJob *job, const RowRanges *ranges, Arena *arena,
                                   Error *error);
MUST_CHECK Status size_sample_encode(double *size_ratio, const FileJob *job, const SizeSample *sample, Arena *arena,
                                     Error *error);

/* Even row groups in even files. `pieces` is given when `ranges` are an Inputs whose row groups may be spliced. */
MUST_CHECK Status group_plan_make(RowGroupPlan *out, const FileJob *job, const RowRanges *ranges,
                                  const InputPiece *pieces, Arena *arena, Error *error);
/* Appends `rows` as that many groups of even decoded size, none of which ends a file. One that would have more rows
 * than the job allows is divided further.
 */
MUST_CHECK Status group_plan_add(RowGroupPlan *groups, const FileJob *job, const RowRanges *ranges, RowRange rows,
                                 size_t count, Arena *arena, Error *error);
