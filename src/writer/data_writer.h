/* Turns rows into a table's data files. Nothing is committed here.
 *
 * 1. Files end by the bytes written. They are even, and between half and 1.25 times the target where there is that
 *    much. streaming.h has the one exception.
 * 2. The rows in the files are counted against the rows read.
 * 3. On failure, every file that was begun is deleted.
 */
#pragma once

#include "column/source.h"
#include "delta/snapshot.h"
#include "layout/sizing.h"
#include "parquet/write/writer.h"
#include "writer/discards.h"

#define TAG_VORDER "SHOAL_VORDER"
#define TAG_PAGES "SHOAL_PAGES"
#define CHANGE_TYPE_COLUMN "_change_type"

/* What rows hold after the table's columns. */
typedef enum {
    EXTRA_NONE,
    EXTRA_ROW_IDS,     /* as a scan with_row_ids gives them; NULL stands for a new id, or for this commit's version */
    EXTRA_CHANGE_TYPE, /* the string `_change_type`. The files are the change data feed's, and get no statistics */
} ExtraColumns;

/* The table's own files that the first splits of some rows come from, one a split. */
typedef LIST_OF(const AddFile *) RowOrigins;

/* How data_write clusters the rows of a partition that gets enough of them. Such files get TAG_PAGES. */
typedef struct {
    ColumnPathList keys; /* none for no clustering. The ranked ones come first, and none is a partition column */
    size_t ranked_count;
    const struct Summary *summary; /* as in RewriteTask */
    bool fixed_curve;
    SizeTarget target; /* of the clustered files. Rows that would only make a small one are not clustered */
    int64_t bin_bytes; /* the most decoded bytes that are laid out together, about */
} WriteClustering;

typedef struct {
    /* The table as it will be once the files are committed: its path, runtime, schema and properties. */
    const Snapshot *snapshot;
    ParquetWriteOptions parquet;
    int64_t target_bytes;
    bool vorder;         /* such files get TAG_VORDER */
    size_t memory_bytes; /* what the caller of a rewrite has reserved for it; data_write reserves its own */
    ExtraColumns extra;  /* a rewrite sets this by itself */
    RowOrigins origins;  /* their spelling of partition values, bloom filters and footer keys are kept */
    WriteClustering clustering;
} FileOptions;

typedef struct {
    AddFileList files; /* by partition, then in the order of their rows; with statistics, and data_change true */
    int64_t row_count, size_bytes;
    size_t partition_count;
} WrittenFiles;

/* `rows` has the shape of the table's logical schema and options->extra, and is read once, splits in parallel, coded
 * columns allowed. With `optimize_write`, each partition gets as few files as the target allows; otherwise no two
 * splits share a file, unless the options have clustering keys. Either way rows spill when memory is short, and at most
 * two files a thread are open.
 */
MUST_CHECK Status data_write(WrittenFiles *out, Source *rows, const FileOptions *options, bool optimize_write,
                             Arena *arena, Error *error);
