#include "maintenance/difference.h"

#include "delta/deletion_vector.h"
#include "delta/file_index.h"
#include "exec/result.h"
#include "store/requests.h"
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

typedef struct {
    const DeltaTable *table;
    const AddFileList *files;
    atomic_size_t first_lost; /* the count of the files, until one is found */
} LossSearch;

static Status look_for_loss(void *context, size_t item, size_t lane, Error *error)
{
    (void)lane;
    LossSearch *search = context;
    const char *lost = NULL;
    size_t first = search->first_lost;
    if (first < item)
        return STATUS_OK;
    TRY(runtime_check(search->table->runtime, error));
    Arena scratch = arena_on(search->table->runtime->budget);
    Status status = find_lost_part(&lost, search->table, &search->files->items[item], &scratch, error);
    arena_release(&scratch);
    while (lost && item < first && !atomic_compare_exchange_weak(&search->first_lost, &first, item))
        continue;
    return status;
}

Status difference_find_lost(const char **out, const Transaction *transaction, Error *error)
{
    const DeltaTable *table = &transaction->base->table;
    const AddFileList *files = &transaction->actions.adds;
    LossSearch search = {.table = table, .files = files, .first_lost = files->count};
    *out = NULL;
    TRY(requests_run_each(table->store, table->path, table->runtime, files->count, look_for_loss, &search, error));
    if (search.first_lost == files->count)
        return STATUS_OK;
    return find_lost_part(out, table, &files->items[search.first_lost], transaction->arena, error);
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
