/* Makes the new form of one of a file's row groups, or of a part of one, in which some rows are left out or have new
 * values. The rows keep their order, and the pages their cuts.
 */
#pragma once

#include "scan/scan.h"
#include "writer/row_group.h"
#include "writer/row_ranges.h"

typedef struct {
    const FileJob *job;
    const DataFile *file;    /* it hides no rows */
    const DeletedRows *gone; /* the rows that are left out, unless they have a patch */
    bool has_same_schema;    /* the file stores just the job's leaves, as the job would */
    size_t number;           /* of the row group */
    RowRange rows;           /* within the file */
    OffsetIndex pages;       /* of one of the row group's chunks, or none */

    /* A patch is the new version of a row. */
    LIST_OF(int64_t) positions; /* of the patched rows, ascending */
    VectorList *patches;        /* for each of the job's columns, their values in parts; none if it keeps its own */
} GroupRevision;

/* The result borrows from the file, but not from the patches. */
MUST_CHECK Status revise_group(ReadyGroup *out, const GroupRevision *revision, Arena *arena, Error *error);
/* About the memory that revising the whole row group takes at the least, without its patches. */
int64_t revise_group_bytes(const GroupRevision *revision);
