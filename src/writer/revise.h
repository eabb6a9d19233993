/* Writes files again, one for one, with some of their rows left out or changed. Every other row stays where it is: in
 * the same order, row group and page. Rules 2 and 3 of data_writer.h hold here too.
 *
 * 1. A row group becomes several only if it doesn't fit in memory, or has more rows than the table allows.
 * 2. A file becomes several only if it grows past twice its own size and twice the target. It becomes none if no row
 *    remains.
 */
#pragma once

#include "delta/deletion_vector.h"
#include "writer/data_writer.h"

typedef struct {
    const AddFile *add;
    const DeletedRows *changed; /* live rows, which are left out unless they have a patch */
    bool is_vordered;           /* its columns then get dictionaries as V-Order gives them */

    /* The results. The new files have no tags. */
    WrittenFiles written;
    int64_t patched_count;
} RevisedFile;

typedef struct {
    RevisedFile *files;
    size_t file_count;
    /* Optional, with a split for each file: the new versions of some of its changed rows, in their order. They begin
     * with the columns that data_write takes, and end with the row's position, a long. Each split is read to its end.
     */
    Source *patches;
    const bool *is_assigned; /* for each column of the table: whether a patch may differ from its row there */
} Revision;

/* Advances the current progress stage by the files' size. */
MUST_CHECK Status revise_files(const Revision *revision, const FileOptions *options, Arena *arena, Error *error);
