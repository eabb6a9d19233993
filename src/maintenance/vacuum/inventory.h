/* The files and folders that a VACUUM has found in a table's folder. The files spill, and the folders are in memory.
 * It holds no link, nothing hidden, and nothing behind a link or a shortcut, in another table or outside this one.
 */
#pragma once

#include "exec/record_set.h"
#include "table/folder_tree.h"

typedef struct {
    RecordSet *files;
    size_t file_count;  /* as added, which may be more than are read */
    FolderTree folders; /* below the root. Those that are neither tables nor shortcuts are the table's own */
    const char *root;   /* set if the files include those of another table, which are passed over */
} Inventory;

typedef struct {
    const char *path; /* whole. It lasts until the next file is read, and is NULL after the last */
    size_t number;    /* the same at every reading, and less than file_count */
    int64_t size_bytes, modified_ms;
} InventoryFile;

typedef struct {
    InventoryFile file;
    const Inventory *inventory;
    size_t read_count;
    RecordCursor *records;
    Buffer *path;
} InventoryCursor;

MUST_CHECK Status inventory_init(Inventory *out, Runtime *runtime, Arena *arena, Error *error);
MUST_CHECK Status inventory_add(Inventory *inventory, const char *path, const StoreEntry *entry, Error *error);
/* Adds all that lies under `root->path`. It fails at a folder of which the store can't tell whether it is a shortcut.
 */
MUST_CHECK Status inventory_list(Inventory *inventory, const DeltaTable *root, HiddenTest is_hidden,
                                 const void *context, Arena *arena, Error *error);
/* How many of the folders are the table's own. */
size_t inventory_own_folder_count(const Inventory *inventory);

/* Reads the files by path, each once. The cursor begins at the first. */
MUST_CHECK Status inventory_read(InventoryCursor *out, const Inventory *inventory, Arena *arena, Error *error);
MUST_CHECK Status inventory_next(InventoryCursor *cursor, Error *error);
