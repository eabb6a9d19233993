/* A Delta table's rows as streams and sources.
 *
 * 1. Rows have the table's logical names and types. Partition values come from the log, and deleted rows are left out.
 * 2. A data file whose size or row count disagrees with the log is STATUS_CORRUPT.
 * 3. A predicate is bound to snapshot->schema.logical. It is used only to skip files, row groups and pages, so the
 * caller must still filter the rows that it gets.
 */
#pragma once

#include "delta/deletion_vector.h"
#include "expr/prune.h"
#include "parquet/read/reader.h"

/* An open data file. It holds no handle, and is immutable, so threads may share it. */
typedef struct {
    const Snapshot *snapshot;
    const AddFile *add;
    const ParquetFile *parquet; /* metadata.num_rows is the physical row count */
    const DeletedRows *deleted; /* NULL without a deletion vector */
    int64_t live_row_count;
} DataFile;

/* Reads the footer and the deletion vector. Borrows `snapshot` and `add`. */
MUST_CHECK Status data_file_open(DataFile *out, const Snapshot *snapshot, const AddFile *add, Arena *arena,
                                 Error *error);

/* The file's rows, deleted ones included. Its footer is read if its statistics don't say. */
MUST_CHECK Status file_row_count(int64_t *out, const Snapshot *table, const AddFile *file, Error *error);

/* Makes later reads of `file` leave out `rows` too, all of which must be live. */
MUST_CHECK Status data_file_hide(DataFile *file, const DeletedRows *rows, Arena *arena, Error *error);

typedef struct {
    /* Column numbers in the logical schema, in the order wanted; maybe none. NULL: all, whatever the count. */
    const size_t *columns;
    size_t column_count;
    /* Two more long columns, for a table with schema.row_id_fields: `_row_id` and `_row_commit_version`. */
    bool with_row_ids;
    /* Two more columns at the end: `_file_number` (int) and `_row_index` (long), the row's physical position. */
    bool with_positions;
    const BoundExpr *predicate; /* NULL for none; skips row groups and pages */
    /* Set when the rows are read to be written again, replacing the file. A timestamp with nanoseconds, which a query
     * cuts to microseconds, is then an error, unless the table's drops_nanoseconds allows the loss.
     */
    bool is_rewrite;
    bool skips_unknown; /* a type that Shoal can't read gives NULL, and not an error */
} ScanSpec;

typedef struct {
    int64_t first_row, row_count; /* physical rows, deleted ones included */
    int32_t file_number;          /* for `_file_number` */
    /* As in ParquetReadOptions. Partition columns too come out coded, unless NULL or boolean. */
    bool allow_coded, lasting_batches;
    size_t batch_rows;
    /* NULL, or the positions of the only rows that the caller needs. It may get others too. */
    const DeletedRows *needed_rows;
    bool is_early; /* the stream is opened only so that the store fetches ahead, and must not be read */
} DataFileRange;

/* The live rows of a range. The stream borrows what `file` and `spec` point to. */
MUST_CHECK Status data_file_read(Stream **out, const DataFile *file, ScanSpec spec, DataFileRange range, Arena *arena,
                                 Error *error);

/* One split for each of `files`, whose place there is its `_file_number`. It borrows them, and opens one only when
 * its split is opened. Reading a split to its end advances the current progress stage by the file's size.
 */
MUST_CHECK Status scan_files(Source **out, const Snapshot *snapshot, AddFileList files, ScanSpec spec, Arena *arena,
                             Error *error);

/* Tests files by their partition values and statistics. Immutable, so threads may share it. */
typedef struct {
    const Snapshot *snapshot;
    Pruner pruner;
    size_t *leaves; /* NULL without a predicate: every row matches */
} FilePruner;

MUST_CHECK Status file_pruner_init(FilePruner *out, const Snapshot *snapshot, const BoundExpr *predicate, Arena *arena,
                                   Error *error);
MUST_CHECK Status file_pruner_match(Match *out, const FilePruner *pruner, const AddFile *file, Arena *scratch,
                                    Error *error);

typedef struct {
    AddFileList files; /* those that may hold a match, in the snapshot's order; they borrow from it */
    bool *all_match;   /* for each of them: the predicate is true for every row */
    size_t *numbers;   /* and its place in the snapshot */
    int64_t size_bytes;
    int64_t total_file_count, total_size_bytes; /* before pruning */
} PrunedFiles;

/* Chooses files by their partition values and statistics. A NULL predicate keeps them all. */
MUST_CHECK Status scan_prune(PrunedFiles *out, const Snapshot *snapshot, const BoundExpr *predicate, Arena *arena,
                             Error *error);
