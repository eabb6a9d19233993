/* Makes a workload's summary (layout/summary.h), and tries it on a sample. */
#pragma once

#include "optimize/advise/sample.h"
#include "table/workload.h"

/* `keys` are the ordinary keys that the table would have with it. *out is NULL if no query has a filter that cuts could
 * serve. The sample has at least one row.
 */
MUST_CHECK Status workload_summarize(const TableWorkload **out, const KeySample *sample, const Workload *workload,
                                     const ColumnPathList *keys, Arena *arena, Error *error);
/* Whether the sample has all the columns that the summary names. */
bool workload_is_sampled(const TableWorkload *workload, const KeySample *sample);
/* Cuts one partition of such a sample much as OPTIMIZE would, and sets its rows' entries of `cell_of_row`, which are
 * numbered from 0. The partition has rows in the even sample.
 */
MUST_CHECK Status workload_cut_partition(uint32_t *cell_of_row, const TableWorkload *workload, const KeySample *sample,
                                         size_t partition, FileShape shape, Arena *scratch, Error *error);
