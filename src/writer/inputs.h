/* A rewrite's input files, as row ranges and as a source. The files are divided into pieces, each of which one thread
 * reads. Footers are not kept from the first look at the files, since there may be very many.
 */
#pragma once

#include "scan/prefetch.h"
#include "writer/inherit.h"
#include "writer/open_files.h"
#include "writer/row_ranges.h"

/* Neighbouring row groups of one file. */
typedef struct {
    const AddFile *add;
    OpenFiles *open_files;
    int64_t first_row, row_count;
    int64_t decoded_bytes;
    size_t first_group;
    int64_t splice_bytes; /* 0 unless it is one row group that is worth copying as it is */
} InputPiece;

typedef struct {
    RowRanges ranges;
    const RowRanges *gathered; /* set if the rows are not files' (inputs_of_gathered); most of the rest is then unset */
    const Snapshot *snapshot;
    const InputPiece *pieces;
    ScanSpec whole_rows; /* what the job's files hold */
    const Type *schema;  /* of those rows */
    LookAhead *ahead;
    const Inheritance *inheritance;
} Inputs;

/* `files` are of `source`, which has the same columns as the job's table, but may differ in its partitioning. */
MUST_CHECK Status inputs_open(const Inputs **out, const FileJob *job, const Snapshot *source, AddFileList files,
                              Arena *arena, Error *error);
/* Rows of the job's schema that a write has gathered, as if they were a rewrite's. It borrows both arguments. */
MUST_CHECK Status inputs_of_gathered(const Inputs **out, const FileJob *job, const RowRanges *rows, Arena *arena,
                                     Error *error);
/* One split a piece. It borrows both arguments. */
MUST_CHECK Status inputs_source(Source **out, const Inputs *inputs, ScanSpec spec, Arena *arena, Error *error);

/* About the memory that a column chunk's values take once they are loaded. */
double chunk_decoded_bytes(const ColumnChunk *chunk);
/* False if the table names a codec, and copying the row group would go against that. */
bool group_has_table_codec(const FileJob *job, const RowGroup *group);
