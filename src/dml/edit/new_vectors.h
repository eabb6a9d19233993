/* The deletion vectors that a statement writes, and the actions that add their data files again. */
#pragma once

#include "delta/deletion_vector.h"
#include "dml/write/write.h"

typedef struct NewVectors NewVectors;

MUST_CHECK Status new_vectors_new(NewVectors **out, TableWrite *write, Error *error);
/* Plans to hide the live rows `changed` of `file`, as well as those that it hides already. Both are borrowed. */
MUST_CHECK Status new_vectors_add(NewVectors *vectors, const AddFile *file, DeletedRows *changed, int64_t row_count,
                                  Error *error);
/* Writes the vectors that were planned since the last call into one file, and adds their data files to the transaction.
 * That file is deleted again unless the write commits.
 */
MUST_CHECK Status new_vectors_write(NewVectors *vectors, Error *error);
/* Deletes the files that were written here and that the transaction no longer names. */
void new_vectors_discard_unused(NewVectors *vectors);
