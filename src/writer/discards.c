#include "writer/discards.h"

static Status add_path(Discards *discards, const AddFile *file, Error *error)
{
    const char *path = NULL;
    TRY(table_file_path(&path, discards->table, file->path, &discards->arena, error));
    PUSH(discards->paths, &discards->arena, error, path);
    return STATUS_OK;
}

void discards_add(Discards *discards, const AddFileList *files)
{
    const DeltaTable *table = discards->table;
    size_t most = store_traits(table->store, table->path)->removal_batch_files;
    discards->arena.budget = table->runtime->budget;
    for (size_t i = 0; i < files->count; i++) {
        Error ignored;
        if (add_path(discards, &files->items[i], &ignored) || discards->paths.count >= most)
            discards_finish(discards);
    }
}

void discards_finish(Discards *discards)
{
    const DeltaTable *table = discards->table;
    if (discards->paths.count)
        table->store->discard(table->store, discards->paths.items, discards->paths.count, table->path);
    discards->paths = (StringList){0};
    if (discards->arena.budget)
        arena_release(&discards->arena);
}

void data_files_discard(const DeltaTable *table, const AddFileList *files)
{
    Discards discards = {.table = table};
    discards_add(&discards, files);
    discards_finish(&discards);
}
