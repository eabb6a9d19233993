/* Runs one task of an OPTIMIZE: the live rows of some files, written again. The three rules at the top of
 * data_writer.h hold here too.
 * Under row tracking each row keeps its id and commit version.
 */
#pragma once

#include "layout/curve.h"
#include "layout/summary.h"
#include "writer/data_writer.h"

#define TAG_REGION "SHOAL_REGION"

typedef struct {
    AddFileList
        inputs; /* of one partition of the table written to. Without keys or V-Order, the rows keep this order */
    /* The table that they are files of: the one in the options, or that table before it lost its partitions. */
    const Snapshot *source;
    /* None for compaction. A key may be nested, of any type, but is no partition column. */
    const ColumnPath *keys;
    size_t key_count, ranked_count; /* the ranked keys come first */
    const Summary *summary;         /* if set, the rows are cut for these queries, whose columns are the keys */
    Curve curve;
    bool fixed_curve;
    /* Reads the new files back, and compares a checksum of their rows with that of the inputs. */
    bool verify;
    /* With a region count, the rows are only scattered to that many regions of the keys' space, a file or more for
     * each, with the tag TAG_REGION. Tasks that have the same `sampled` files have the same regions. With a
     * summary, the task that lays out one of the regions has those files too, to tell where its rows lie among all.
     */
    size_t region_count;
    AddFileList sampled;
} RewriteTask;

/* The new files have data_change false, and no tags but TAG_VORDER and TAG_REGION. Several tasks may run at once, as
 * items of the runtime's pool. A task advances the current progress stage by the size of its inputs, in bytes.
 */
MUST_CHECK Status rewrite_run(WrittenFiles *out, const RewriteTask *task, const FileOptions *options, Arena *arena,
                              Error *error);
