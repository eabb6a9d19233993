#include "maintenance/difference.h"

#include "delta/deletion_vector.h"
#include "delta/file_index.h"
#include "exec/result.h"
#include "table/folder_tree.h"

/* The files of `a` that `b` lacks. */
static Status files_missing(AddFileList *out, const AddFileList *a, const AddFileList *b, Arena *arena, Error *error)
{
    FileIndex index;
    FileKey key;
    *out = *a;
    if (!b->count)
        return STATUS_OK;
    *out = (AddFileList){0};
    TRY(file_index_init(&index, b->count, arena, error));
    for (size_t i = 0; i < b->count; i++) {
        TRY(file_index_key(&key, &index, b->items[i].path, error));
        *file_index_put(&index, key, b->items[i].deletion_vector) = i;
    }
    for (size_t i = 0; i < a->count; i++) {
        TRY(file_index_key(&key, &index, a->items[i].path, error));
        if (file_index_get(&index, key, a->items[i].deletion_vector) == NO_FILE)
            PUSH(*out, arena, error, a->items[i]);
    }
    return STATUS_OK;
}

Status difference_stage(Transaction *transaction, const AddFileList *wanted, Error *error)
{
    const AddFileList *present = &transaction->base->files;
    AddFileList files;
    ASSERT(!transaction->base->lacks_files);
    transaction->is_exclusive = true;
    transaction_read_whole_table(transaction);
    TRY(files_missing(&files, present, wanted, transaction->arena, error));
    for (size_t i = 0; i < files.count; i++)
        TRY(transaction_remove(transaction, &files.items[i], true, error));
    TRY(files_missing(&files, wanted, present, transaction->arena, error));
    for (size_t i = 0; i < files.count; i++) {
        AddFile added = files.items[i];
        added.data_change = true;
        TRY(transaction_add(transaction, &added, error));
    }
    return STATUS_OK;
}

static Status find_lost_part(const char **out, const DeltaTable *table, const AddFile *file, Arena *arena, Error *error)
{
    const char *paths[2] = {0};
    TRY(table_file_path(&paths[0], table, file->path, arena, error));
    if (file->deletion_vector)
        TRY(deletion_vector_path(&paths[1], table, file->deletion_vector, arena, error));
    for (size_t i = 0; i < COUNT_OF(paths) && paths[i] && !*out; i++) {
        bool is_present = true;
        StoreEntry entry;
        TRY(stat_if_present(&is_present, &entry, table->store, paths[i], error));
        *out = is_present ? NULL : paths[i];
    }
    return STATUS_OK;
}

Status difference_find_lost(const char **out, const Transaction *transaction, Error *error)
{
    const DeltaTable *table = &transaction->base->table;
    const AddFileList *files = &transaction->actions.adds;
    Arena *scratch = NULL;
    *out = NULL;
    TRY(arena_child(&scratch, transaction->arena, error));
    for (size_t i = 0; i < files->count && !*out; i++) {
        arena_release(scratch);
        TRY(runtime_check(table->runtime, error));
        TRY(find_lost_part(out, table, &files->items[i], scratch, error));
    }
    return STATUS_OK;
}

Status difference_report(Source **out, Transaction *transaction, const char *columns, const DifferenceFigure *figures,
                         size_t count, Error *error)
{
    ResultBuilder *result = NULL;
    TRY(result_new(&result, columns, transaction->arena, error));
    for (size_t i = 0; i < count; i++) {
        result_integer(result, figures[i].value);
        TRY(transaction_metric(transaction, figures[i].metric, figures[i].value, error));
    }
    return result_finish(result, out, error);
}
