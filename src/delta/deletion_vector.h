/* The rows that a deletion vector hides, by their physical position in the data file. */
#pragma once

#include "delta/snapshot.h"

/* Whether changed rows may be hidden by deletion vectors. Readers of symlink manifests would not see them. */
static inline bool table_allows_new_vectors(const Snapshot *table)
{
    return table->properties.deletion_vectors && !table->properties.symlink_manifests;
}

static inline int64_t file_hidden_row_count(const AddFile *file)
{
    return file->deletion_vector ? file->deletion_vector->cardinality : 0;
}

/* Released with the arena that it was made in. Many threads may read one at once. */
typedef struct DeletedRows DeletedRows;

MUST_CHECK Status deleted_rows_new(DeletedRows **out, Arena *arena, Error *error);
/* Checks the checksum, the bitmap's structure and the cardinality. */
MUST_CHECK Status deleted_rows_read(DeletedRows **out, const DeltaTable *table, const DeletionVector *vector,
                                    Arena *arena, Error *error);

/* Says that the vectors of these files, of those that have one, are about to be read. */
void deletion_vectors_expect(const DeltaTable *table, const AddFile *const *files, size_t count);

uint64_t deleted_rows_count(const DeletedRows *rows);
bool deleted_rows_contain(const DeletedRows *rows, uint64_t row);
/* One more than the highest deleted row, or 0: it may not pass the file's row count. */
uint64_t deleted_rows_end(const DeletedRows *rows);
/* keep[i] becomes 0 where row first_row + i is deleted and 1 elsewhere. Returns how many are deleted. */
size_t deleted_rows_mask(const DeletedRows *rows, uint64_t first_row, size_t count, uint8_t *keep);

MUST_CHECK Status deleted_rows_add(DeletedRows *rows, uint64_t row, Error *error);
MUST_CHECK Status deleted_rows_union(DeletedRows *rows, const DeletedRows *other, Error *error);
/* A new set of the rows that are in `rows` and not in `other`. Either may be NULL, for none. */
MUST_CHECK Status deleted_rows_difference(DeletedRows **out, const DeletedRows *rows, const DeletedRows *other,
                                          Arena *arena, Error *error);
bool deleted_rows_overlap(const DeletedRows *a, const DeletedRows *b);

/* Writes them all into one new, durable file in the table's folder; out[i] describes rows[i]. */
MUST_CHECK Status deletion_vectors_write(DeletionVector *out, const DeltaTable *table, DeletedRows *const *rows,
                                         size_t count, Arena *arena, Error *error);
/* The whole path of the vector's file; NULL for an inline one. */
MUST_CHECK Status deletion_vector_path(const char **out, const DeltaTable *table, const DeletionVector *vector,
                                       Arena *arena, Error *error);
