/* Finding all that lies under a folder, with few requests and many of them at once. */
#pragma once

#include "delta/snapshot.h"

typedef struct {
    const char *path; /* whole */
    StoreEntry entry;
    bool is_table;    /* a folder with a _delta_log. Nothing in it belongs to the tree */
    bool is_shortcut; /* its entry is then a link's, and nothing in it is listed */
} TreeItem;

/* By path, so a folder comes before what it holds. */
typedef LIST_OF(TreeItem) FolderTree;

/* Whether an entry, and all that it holds, is left out. Any thread may call it. */
typedef bool (*HiddenTest)(const void *context, const char *name);

static inline bool is_real_folder(const StoreEntry *entry)
{
    return entry->is_folder && !entry->is_link;
}

typedef struct {
    const DeltaTable *root; /* its folder may be missing */
    HiddenTest is_hidden;   /* optional */
    const void *context;
    /* No folder inside a table is listed, and a _delta_log without a file makes no table. */
    bool seeks_tables;
    /* Optional. It gets each file and link, in no order, one call at a time. Two things are known only when the walk
     * ends, and the caller must then leave the file out: that it lies in another table (folder_tree_owns), and that it
     * is the object by which some tools mark a folder, which has the folder's path.
     */
    Status (*visit_file)(void *visitor, const char *path, const StoreEntry *entry, Error *error);
    void *visitor;
} FolderWalk;

/* Gives the folders below the root. No link is followed, and no OneLake shortcut entered. It fails at a folder of which
 * the store can't tell whether it is a shortcut.
 */
MUST_CHECK Status folder_walk(FolderTree *out, FolderWalk spec, Arena *arena, Error *error);

void folder_tree_sort(FolderTree *tree);
/* NULL when it isn't there. */
const TreeItem *folder_tree_find(const FolderTree *tree, Text path);
/* The same for the folder that holds `path`. */
const TreeItem *folder_tree_find_parent(const FolderTree *tree, const char *path);
/* Whether `path` lies directly in the root, or in a folder of the tree that is neither a table nor a shortcut. */
bool folder_tree_owns(const FolderTree *tree, const char *root, const char *path);
