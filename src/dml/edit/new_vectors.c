#include "dml/edit/new_vectors.h"

#include "delta/stats.h"
#include "scan/scan.h"

struct NewVectors {
    TableWrite *write;
    LIST_OF(const AddFile *) files;
    LIST_OF(DeletedRows *) rows;
    LIST_OF(int64_t) row_counts;
    const char *path;
};

bool writes_vectors(const Snapshot *table)
{
    return table->properties.deletion_vectors && !table->properties.symlink_manifests;
}

Status file_row_count(int64_t *out, const Snapshot *table, const AddFile *file, Error *error)
{
    *out = stats_row_count(file);
    if (*out >= 0)
        return STATUS_OK;
    Arena scratch = arena_on(table->table.runtime->budget);
    DataFile opened;
    Status status = data_file_open(&opened, table, file, &scratch, error);
    *out = status ? 0 : opened.parquet->metadata.num_rows;
    arena_release(&scratch);
    return status;
}

static void discard_vectors(void *object)
{
    const NewVectors *vectors = object;
    Error ignored;
    if (vectors->path && !vectors->write->keeps_files &&
        store_remove(vectors->write->table.store, vectors->path, &ignored))
        return; /* it is left for VACUUM */
}

Status new_vectors_new(NewVectors **out, TableWrite *write, Error *error)
{
    ALLOC(*out, 1, write->transaction.arena, error);
    (*out)->write = write;
    return arena_defer(write->transaction.arena, discard_vectors, *out, error);
}

Status new_vectors_add(NewVectors *vectors, const AddFile *file, DeletedRows *changed, int64_t row_count, Error *error)
{
    Arena *arena = vectors->write->transaction.arena;
    DeletedRows *all = changed;
    if (file->deletion_vector) {
        TRY(deleted_rows_read(&all, &vectors->write->table, file->deletion_vector, arena, error));
        TRY(deleted_rows_union(all, changed, error));
        /* Only live rows can be changed, so none of them is in the old vector. */
        ASSERT(deleted_rows_count(all) == (uint64_t)file->deletion_vector->cardinality + deleted_rows_count(changed));
    }
    PUSH(vectors->files, arena, error, file);
    PUSH(vectors->rows, arena, error, all);
    PUSH(vectors->row_counts, arena, error, row_count);
    return STATUS_OK;
}

Status new_vectors_write(NewVectors *vectors, Error *error)
{
    TableWrite *write = vectors->write;
    Arena *arena = write->transaction.arena;
    DeletionVector *written = NULL;
    if (!vectors->files.count)
        return STATUS_OK;
    ALLOC(written, vectors->files.count, arena, error);
    TRY(deletion_vectors_write(written, &write->table, vectors->rows.items, vectors->files.count, arena, error));
    TRY(deletion_vector_path(&vectors->path, &write->table, written, arena, error));
    for (size_t i = 0; i < vectors->files.count; i++) {
        AddFile file = *vectors->files.items[i];
        file.deletion_vector = &written[i];
        file.data_change = true;
        TRY(stats_widen(&file.stats, vectors->files.items[i], vectors->row_counts.items[i], arena, error));
        TRY(transaction_add(&write->transaction, &file, error));
    }
    return STATUS_OK;
}
