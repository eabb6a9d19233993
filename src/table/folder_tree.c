#include "table/folder_tree.h"

#include "store/path.h"

bool is_hidden_name(const void *context, const char *name)
{
    (void)context;
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '='));
}

typedef struct {
    FolderTree items;
    Arena *arena;
} TreeFiles;

static Status keep_file(void *context, const char *path, const StoreEntry *entry, Error *error)
{
    TreeFiles *files = context;
    TreeItem item = {.entry = *entry};
    NEED(item.path = arena_strdup(files->arena, path), files->arena, error);
    item.entry.name = path_name(item.path);
    PUSH(files->items, files->arena, error, item);
    return STATUS_OK;
}

Status folder_tree_list(FolderTree *out, const DeltaTable *root, HiddenTest is_hidden, const void *context,
                        Arena *arena, Error *error)
{
    TreeFiles files = {.arena = arena};
    FolderWalk walk = {
        .root = root, .is_hidden = is_hidden, .context = context, .visit_file = keep_file, .visitor = &files};
    TRY(folder_walk(out, walk, arena, error));
    FolderTree folders = *out;
    for (size_t i = 0; i < files.items.count; i++) {
        const TreeItem *file = &files.items.items[i];
        if (folder_tree_owns(&folders, root->path, file->path) && !folder_tree_find(&folders, text_of(file->path)))
            PUSH(*out, arena, error, *file);
    }
    folder_tree_sort(out);
    return STATUS_OK;
}

Status folder_tree_seek_tables(FolderTree *out, const DeltaTable *root, Arena *arena, Error *error)
{
    FolderWalk walk = {.root = root, .is_hidden = is_hidden_name, .seeks_tables = true};
    return folder_walk(out, walk, arena, error);
}

Status folder_tree_refuse_tables(const FolderTree *tree, Error *error)
{
    for (size_t i = 0; i < tree->count; i++) {
        if (tree->items[i].is_shortcut)
            return FAIL(error, STATUS_INVALID,
                        "the folder holds the OneLake shortcut %s, whose files belong elsewhere. Delete the shortcut "
                        "in Fabric first",
                        tree->items[i].path);
        if (tree->items[i].is_table)
            return FAIL(error, STATUS_INVALID, "the folder holds another table, %s. Move that out first",
                        tree->items[i].path);
    }
    return STATUS_OK;
}

Status find_shortcut_below(const char **out, const DeltaTable *root, const char *folder, Arena *arena, Error *error)
{
    bool is_shortcut = false;
    for (size_t size = strlen(root->path); !is_shortcut && folder[size];) {
        size += 1 + strcspn(folder + size + 1, "/");
        NEED(*out = arena_copy(arena, folder, size), arena, error);
        TRY(root->store->is_shortcut(root->store, *out, &is_shortcut, error));
    }
    if (!is_shortcut)
        *out = NULL;
    return STATUS_OK;
}

/* On the disk, whatever lies above a folder and could be a shortcut is on the same mount as the folder. */
Status find_enclosing_shortcut(const char **out, const DeltaTable *folder, Arena *arena, Error *error)
{
    DeltaTable root = *folder;
    Text bucket = path_root(folder->path);
    root.path = bucket.size ? arena_copy(arena, bucket.data, bucket.size) : path_parent(arena, folder->path);
    NEED(root.path, arena, error);
    return find_shortcut_below(out, &root, folder->path, arena, error);
}

Status stat_if_present(bool *is_present, StoreEntry *out, Store *store, const char *path, Error *error)
{
    Status status = store->stat(store, path, out, error);
    *is_present = status == STATUS_OK;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}
