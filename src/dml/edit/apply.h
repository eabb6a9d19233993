/* Turns edits into files and actions. Nothing is committed here. */
#pragma once

#include "dml/edit/edits.h"

typedef struct {
    int64_t deleted_rows, updated_rows, inserted_rows, copied_rows;
    int64_t removed_files, removed_bytes; /* not counting those that only gain a deletion vector */
    int64_t vectors_added, vectors_removed, vectors_updated;
} ChangeCounts;

/* `inserts` is optional. Its rows have the table's logical schema, or the clauses' `written` type.
 *
 * If the table allows no new deletion vectors, the unchanged rows of each edited file are copied. With `keeps_apart`
 * they go into files of their own, and otherwise they share files with the updated rows. A file that has a
 * layout keeps it (in_place.h), except in a MERGE without `keeps_apart`.
 */
MUST_CHECK Status edits_apply(ChangeCounts *out, Edits *edits, Source *inserts, bool keeps_apart, Error *error);
