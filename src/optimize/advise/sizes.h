/* How large a table's rows would be if OPTIMIZE wrote them again, and how many files they would make. */
#pragma once

#include "layout/file_shape.h"
#include "scan/scan.h"
#include "table/settings.h"

typedef struct {
    const Snapshot *table;
    AddFileList files;          /* those of one partition are together, oldest first */
    int64_t *first_rows;        /* for each file, and one past the last: the live rows before it */
    LIST_OF(size_t) partitions; /* the first file of each, and then the number of files */
    int64_t row_count;
    double decoded_row_bytes, written_row_bytes;
    int64_t footer_bytes; /* about, for each row group */
    ShapeLimits limits;
    int64_t page_rows;    /* in clustered files */
    int64_t skipped_rows; /* the fewest that a reader can skip in the present files: a page's, or a row group's */
    /* For each of the schema's paths, its bytes in a row: while the rows keep their present neighbours, and once they
     * have lost them. The second is larger for a column such as an id that rises with time.
     */
    double *ordered_bytes, *scattered_bytes;
    const struct WriterSample *writer_sample; /* NULL if it is too large to encode for each trial */
} TableSizes;

MUST_CHECK Status table_sizes_measure(TableSizes *out, const Snapshot *table, const Settings *settings, Arena *arena,
                                      Error *error);

/* The `written_row_bytes` that OPTIMIZE would expect with these keys, of which the ranked ones come first. Many threads
 * may call this at once.
 */
MUST_CHECK Status sizes_with_keys(double *out, const TableSizes *sizes, const ColumnPathList *keys, size_t ranked_count,
                                  Arena *scratch, Error *error);

static inline size_t sizes_partition_count(const TableSizes *sizes)
{
    return sizes->partitions.count - 1;
}

/* The files and row groups that clustering makes of a partition. `growth` is the factor by which the layout changes the
 * rows' size. A `target_bytes` of 0 is the table's present target.
 */
FileShape sizes_shape(const TableSizes *sizes, size_t partition, double growth, int64_t target_bytes);
/* The numbers of files and of row groups in all the partitions, at the present size and target. */
size_t sizes_file_count(const TableSizes *sizes, size_t *group_count);
