#include "dml/edit/new_vectors.h"

#include "delta/stats.h"

typedef struct {
    const char *name; /* the path_or_inline of each of its vectors */
    const char *path;
} VectorFile;

typedef struct {
    LIST_OF(const AddFile *) files;
    LIST_OF(DeletedRows *) rows;
    LIST_OF(int64_t) row_counts;
} PlannedVectors;

struct NewVectors {
    TableWrite *write;
    PlannedVectors planned;
    Arena *plan_arena;
    LIST_OF(VectorFile) written;
};

static void discard_file(const NewVectors *vectors, VectorFile file)
{
    Error ignored;
    if (store_remove(vectors->write->table.store, file.path, &ignored))
        return; /* it is left for VACUUM */
}

static void discard_unless_committed(void *object)
{
    const NewVectors *vectors = object;
    for (size_t i = 0; !vectors->write->keeps_files && i < vectors->written.count; i++)
        discard_file(vectors, vectors->written.items[i]);
}

static bool names_file(const AddFileList *adds, VectorFile file)
{
    for (size_t i = adds->count; i-- > 0;)
        if (adds->items[i].deletion_vector && strcmp(adds->items[i].deletion_vector->path_or_inline, file.name) == 0)
            return true;
    return false;
}

void new_vectors_discard_unused(NewVectors *vectors)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < vectors->written.count; i++) {
        VectorFile file = vectors->written.items[i];
        if (names_file(&vectors->write->transaction.actions.adds, file))
            vectors->written.items[kept_count++] = file;
        else
            discard_file(vectors, file);
    }
    vectors->written.count = kept_count;
}

Status new_vectors_new(NewVectors **out, TableWrite *write, Error *error)
{
    ALLOC(*out, 1, write->transaction.arena, error);
    (*out)->write = write;
    TRY(arena_defer(write->transaction.arena, discard_unless_committed, *out, error));
    return arena_child(&(*out)->plan_arena, write->transaction.arena, error);
}

Status new_vectors_add(NewVectors *vectors, const AddFile *file, DeletedRows *changed, int64_t row_count, Error *error)
{
    Arena *arena = vectors->plan_arena;
    DeletedRows *all = changed;
    if (file->deletion_vector) {
        TRY(deleted_rows_read(&all, &vectors->write->table, file->deletion_vector, arena, error));
        TRY(deleted_rows_union(all, changed, error));
        /* Only live rows can be changed, so none of them is in the old vector. */
        ASSERT(deleted_rows_count(all) == (uint64_t)file->deletion_vector->cardinality + deleted_rows_count(changed));
    }
    PUSH(vectors->planned.files, arena, error, file);
    PUSH(vectors->planned.rows, arena, error, all);
    PUSH(vectors->planned.row_counts, arena, error, row_count);
    return STATUS_OK;
}

Status new_vectors_write(NewVectors *vectors, Error *error)
{
    TableWrite *write = vectors->write;
    Arena *arena = write->transaction.arena;
    const PlannedVectors *planned = &vectors->planned;
    DeletionVector *written = NULL;
    const char *path = NULL;
    if (!planned->files.count)
        return STATUS_OK;
    ALLOC(written, planned->files.count, arena, error);
    PUSH(vectors->written, arena, error, (VectorFile){0}); /* room is made before the file is */
    vectors->written.count--;
    TRY(deletion_vectors_write(written, &write->table, planned->rows.items, planned->files.count, arena, error));
    TRY(deletion_vector_path(&path, &write->table, written, arena, error));
    vectors->written.items[vectors->written.count++] = (VectorFile){.name = written->path_or_inline, .path = path};
    for (size_t i = 0; i < planned->files.count; i++) {
        AddFile file = *planned->files.items[i];
        file.deletion_vector = &written[i];
        file.data_change = true;
        TRY(stats_widen(&file.stats, planned->files.items[i], planned->row_counts.items[i], arena, error));
        TRY(transaction_add(&write->transaction, &file, error));
    }
    vectors->planned = (PlannedVectors){0};
    arena_release(vectors->plan_arena);
    return STATUS_OK;
}
