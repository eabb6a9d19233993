/* Splicing copies an input's row group into an output file without decoding it. This makes one ready for that. */
#pragma once

#include "writer/inputs.h"
#include "writer/row_group.h"

/* Its statistics come from the footer. Only the columns for which that isn't exact are decoded. */
MUST_CHECK Status splice_prepare(ReadyGroup *out, const FileJob *job, const InputPiece *piece, Arena *arena,
                                 Error *error);

/* The statistics of one of the job's columns in a row group that can be spliced. `bounds` are the row group's, for the
 * job's schema, and `leaf` is the number of the column's first leaf.
 */
MUST_CHECK Status splice_column_stats(LeafStats *out, const FileJob *job, const DataFile *file, size_t row_group,
                                      const Bounds *bounds, size_t column, size_t leaf, Arena *arena, Error *error);
