/* A file is a record of its path, size and time. Two things are known only after a listed file has been added, and hide
 * it when the records are read:
 *
 * 1. A folder above it has a _delta_log, and is another table.
 * 2. It is the object by which some tools mark a folder. A folder's record is its bare path, so it comes first.
 */
#include "maintenance/vacuum/inventory.h"

typedef struct {
    int64_t size_bytes, modified_ms;
} FileFacts;

Status inventory_init(Inventory *out, Runtime *runtime, Arena *arena, Error *error)
{
    *out = (Inventory){0};
    return record_set_new(&out->files, runtime, arena, error);
}

Status inventory_add(Inventory *inventory, const char *path, const StoreEntry *entry, Error *error)
{
    ASSERT(!entry->is_folder && !entry->is_link);
    FileFacts facts = {.size_bytes = entry->size_bytes, .modified_ms = entry->modified_ms};
    inventory->file_count++;
    return record_set_add(inventory->files, record_key(path), (Text){(const char *)&facts, sizeof facts}, error);
}

static Status add_unless_link(void *inventory, const char *path, const StoreEntry *entry, Error *error)
{
    return entry->is_link ? STATUS_OK : inventory_add(inventory, path, entry, error);
}

Status inventory_list(Inventory *inventory, const DeltaTable *root, HiddenTest is_hidden, const void *context,
                      Arena *arena, Error *error)
{
    FolderWalk walk = {
        .root = root, .is_hidden = is_hidden, .context = context, .visit_file = add_unless_link, .visitor = inventory};
    TRY(folder_walk(&inventory->folders, walk, arena, error));
    for (size_t i = 0; i < inventory->folders.count; i++) {
        const TreeItem *folder = &inventory->folders.items[i];
        TRY(record_set_add(inventory->files, record_key(folder->path), (Text){0}, error));
        if (folder->is_table)
            inventory->root = root->path;
    }
    return STATUS_OK;
}

size_t inventory_own_folder_count(const Inventory *inventory)
{
    size_t count = 0;
    for (size_t i = 0; i < inventory->folders.count; i++)
        count += !inventory->folders.items[i].is_table && !inventory->folders.items[i].is_shortcut;
    return count;
}

Status inventory_read(InventoryCursor *out, const Inventory *inventory, Arena *arena, Error *error)
{
    *out = (InventoryCursor){.inventory = inventory};
    TRY(buffer_in(&out->path, arena, error));
    TRY(record_set_read(&out->records, inventory->files, arena, error));
    return inventory_next(out, error);
}

Status inventory_next(InventoryCursor *cursor, Error *error)
{
    Buffer *path = cursor->path;
    cursor->file = (InventoryFile){0};
    for (;;) {
        Text record;
        TRY(record_next(cursor->records, &record, error));
        if (!record.data)
            return STATUS_OK;
        if (path->size && strcmp(record.data, path->data) == 0)
            continue;
        path->size = 0;
        buffer_append(path, record.data, record_key(record.data).size);
        TRY(buffer_check(path, error));
        if (record.size == path->size)
            continue;
        FileFacts facts;
        memcpy(&facts, record_tail(record), sizeof facts);
        const Inventory *inventory = cursor->inventory;
        if (inventory->root && !folder_tree_owns(&inventory->folders, inventory->root, path->data))
            continue;
        cursor->file = (InventoryFile){.path = path->data,
                                       .number = cursor->read_count++,
                                       .size_bytes = facts.size_bytes,
                                       .modified_ms = facts.modified_ms};
        return STATUS_OK;
    }
}
